//! Live chat with a small IRC server that misbehaves on request.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::support::{Counts, Folder};

const PASSWORD: &str = "hunter2-hunter2";

type Users = Arc<Mutex<HashMap<String, TcpStream>>>;

/// A message's text says what becomes of it, and a user's name what becomes of its login.
fn serve(mut socket: TcpStream, users: &Users) {
    let (mut nick, mut password) = (String::new(), String::new());
    for line in BufReader::new(socket.try_clone().unwrap()).lines().map_while(Result::ok) {
        let (command, rest) = line.split_once(' ').unwrap();
        let mut answer = String::new();
        match (command, rest.split_once(" :")) {
            ("PASS", _) => password = rest.into(),
            ("NICK", _) => nick = rest.into(),
            ("USER", _) if nick == "ignored" => {}
            ("USER", _) if nick == "banned" => answer = format!(":s 464 * :{password} is wrong"),
            ("USER", _) => answer = "PING :cookie".into(),
            ("PONG", _) if rest == ":cookie" => {
                users.lock().unwrap().insert(nick.clone(), socket.try_clone().unwrap());
                answer = format!(":s 001 {nick} :Welcome");
            }
            ("PING", _) => answer = format!(":s PONG s {rest}"),
            ("PRIVMSG", Some((_, "lose"))) => {}
            ("PRIVMSG", Some((to, "refuse"))) => {
                answer = format!(":s 401 {nick} {to} :No such nick")
            }
            ("PRIVMSG", Some((_, "crash"))) | ("QUIT", _) => break,
            ("PRIVMSG", Some((to, text))) => {
                std::thread::sleep(Duration::from_millis(if text == "slow" { 300 } else { 0 }));
                let passed = format!(":{nick}!u@h {line}\r\n");
                users.lock().unwrap().get_mut(to).unwrap().write_all(passed.as_bytes()).unwrap();
            }
            _ => {}
        }
        let _ = socket.write_all((answer + "\r\n").as_bytes());
    }
    let _ = socket.shutdown(Shutdown::Both);
}

/// A scenario in which each of `messages` goes from its user to a peer of its own.
fn scenario(messages: &[(&str, &str)], timeout: &str) -> Folder {
    let (listener, users) = (TcpListener::bind("127.0.0.1:0").unwrap(), Users::default());
    let mut text = format!(
        "version: 1\noutputs:\n  chat:\n    to: 'tcp://{}'\n    \
         options: {{ password: {PASSWORD}, timeout: {timeout} }}\nload:\n  one:\n    count: 1\n    do:\n",
        listener.local_addr().unwrap()
    );
    for (user, message) in messages {
        text += &format!(
            "      - chat: {{ output: chat, protocol: irc, op: send, text: {message}, \
             user: {{ name: {user}, ip: 198.18.0.1 }}, peer: {{ name: to-{user}, ip: 198.18.0.2 }} }}\n"
        );
    }
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let users = users.clone();
            std::thread::spawn(move || serve(socket, &users));
        }
    });
    Folder::with_scenario(&text)
}

#[test]
fn delivery_lasts_until_the_recipient_has_read_the_message() {
    let folder = scenario(&[("ann", "slow"), ("ann", "\"two\\nlines\"")], "40s");
    let summary = folder.run_paced("");
    assert_eq!(Counts::of(&summary, "chat").sent, 6);
    let delivery = &summary["outputs"]["chat"]["delivery"];
    assert_eq!(delivery["samples"], 2);
    assert!(delivery["p50"].as_f64().unwrap() >= 0.3, "{delivery}");
    let shown = folder.throng("preview scenario.yaml").expect(0).stdout;
    assert!(shown.contains("ann > to-ann  irc send \"slow\""), "{shown}");
}

#[test]
fn each_failure_is_counted_and_named_and_the_password_is_kept() {
    let messages = [
        ("ann", "lose"),
        ("ann", "fine"),
        ("bob", "refuse"),
        ("cat", "crash"),
        ("banned", "fine"),
        ("ignored", "fine"),
    ];
    let folder = scenario(&messages, "3s");
    let mut command = folder.command("run scenario.yaml --fast --out out");
    let ended = crate::support::Ended::from(command.env("THRONG_LOG", "debug").output().unwrap())
        .expect(1)
        .says("message lost: one from `ann` did not reach `to-ann` in 3 s")
        .says("message refused: `bob` to `to-bob`: 401 to-bob No such nick")
        .says("connection lost: the server dropped `cat`")
        .says("login refused: the server turned `banned` away: 464 :*** is wrong")
        .says("no answer: the irc login of `ignored` took over 3 s");
    // Five messages, two logins, and the logouts of those two and of `cat`. Of those, the server may have
    // acted on the lost message, the one that met the crash, and the ignored login.
    let counts = Counts::of(&folder.json("out/summary.json"), "chat");
    assert_eq!((counts.planned, counts.failed, counts.unknown, counts.sent), (26, 7, 3, 16));
    let mut written = vec![ended.stderr.into_bytes()];
    let mut folders = vec![folder.path("")];
    while let Some(next) = folders.pop() {
        for path in std::fs::read_dir(next).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else if !path.ends_with("scenario.yaml") {
                written.push(std::fs::read(path).unwrap());
            }
        }
    }
    assert!(written.len() > 2);
    assert!(written.iter().all(|bytes| !String::from_utf8_lossy(bytes).contains(PASSWORD)));
}

#[test]
fn the_truth_of_a_live_chat_says_which_items_failed() {
    let folder = scenario(&[("ann", "fine"), ("bob", "refuse")], "3s");
    let truth = "    truth: { to: 'file:truth.jsonl', fields: [op, user] }\n    options";
    folder.write("scenario.yaml", folder.text("scenario.yaml").replace("    options", truth));
    folder.throng("run scenario.yaml --fast --out out").expect(1);
    let lines = folder.lines("out/truth.jsonl");
    assert_eq!(lines.len() as u64, Counts::of(&folder.json("out/summary.json"), "chat").planned);
    let failed = Vec::from_iter(lines.iter().filter(|line| !line["failure"].is_null()));
    assert_eq!(failed.len(), 1, "{lines:?}");
    assert!(failed[0]["user"] == "bob" && failed[0]["failure"] == "message refused", "{lines:?}");
}

#[test]
fn what_a_real_server_cannot_have_is_refused_when_the_file_loads() {
    let folder = scenario(&[("ann", "hello")], "1s");
    let sound = folder.text("scenario.yaml");
    for (from, to, words) in [
        ("timeout: 1s", "timeout: 0s", "option `timeout` has a bad value"),
        ("timeout: 1s", "password.ann: \"a\\r\\nQUIT\"", "a password is one line"),
        ("timeout: 1s", "timeout: [1s]", "expected a name or a string"),
        ("timeout: 1s", "pasword: x", "unknown option `pasword`"),
        ("    options", "    faults: { drop: 1% }\n    options", "is a live chat server"),
        ("do:\n", "do:\n      - emit: { output: chat, value: 1 }\n", "a live chat and other items"),
    ] {
        folder.write("scenario.yaml", sound.replace(from, to));
        let ended = folder.throng("check scenario.yaml").expect(2).says(words);
        assert!(!ended.stderr.contains(PASSWORD));
    }
}
