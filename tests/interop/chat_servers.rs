//! Live chat with Debian's ngircd and prosody, each started on loopback for one test.

use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::chat::AWKWARD;
use crate::support::running::{Running, wait_until};
use crate::support::{Counts, Folder, free_port};

const PASSWORD: &str = "op3n:ses<ame";

struct Server {
    process: Child,
    port: u16,
    protocol: &'static str,
    _folder: Folder,
}

impl Server {
    /// `prepare` writes its files for a port, and gives its command.
    fn start(protocol: &'static str, prepare: impl Fn(&Folder, u16) -> Command) -> Self {
        let port = free_port();
        let folder = Folder::new();
        let process = prepare(&folder, port).stdout(Stdio::null()).spawn();
        let process = process.expect("tests/interop/run installs the server");
        let mut server = Self { process, port, protocol, _folder: folder };
        wait_until("the server listens", || {
            assert!(server.process.try_wait().unwrap().is_none(), "the server has ended");
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        server
    }

    fn ngircd() -> Self {
        Self::start("irc", |folder, port| {
            let settings = format!(
                "[Global]\nName = chat.example\nInfo = test\nListen = 127.0.0.1\nPorts = {port}\n\
                 MotdPhrase = hello\nPassword = {PASSWORD}\n\
                 [Limits]\nMaxConnectionsIP = 0\nMaxPenaltyTime = 0\nMaxNickLength = 12\n\
                 [Options]\nDNS = no\nIdent = no\nPAM = no\nRequireAuthPing = yes\n"
            );
            folder.write("ngircd.conf", settings);
            let mut command = Command::new("/usr/sbin/ngircd");
            command.args(["--nodaemon", "--config"]).arg(folder.path("ngircd.conf"));
            command
        })
    }

    fn prosody() -> Self {
        Self::start("xmpp", |folder, port| {
            let data = folder.path("data");
            let settings = format!(
                "run_as_root = true\ndata_path = {data:?}\ncertificates = {data:?}\n\
                 interfaces = {{ '127.0.0.1' }}\nc2s_ports = {{ {port} }}\nlog = {{ warn = '*console' }}\n\
                 modules_enabled = {{ 'roster', 'saslauth', 'ping' }}\n\
                 modules_disabled = {{ 's2s', 'offline' }}\nc2s_require_encryption = false\n\
                 allow_unencrypted_plain_auth = true\nauthentication = 'internal_plain'\n\
                 VirtualHost 'chat.example'\nComponent 'conference.chat.example' 'muc'\n\
                 VirtualHost 'guests.example'\nauthentication = 'anonymous'\n\
                 VirtualHost 'strict.example'\nallow_unencrypted_plain_auth = false\n"
            );
            folder.write("prosody.cfg.lua", settings);
            for name in ["ann", "bob", "cat", "user"] {
                for number in 0..8 {
                    let account = format!("data/chat%2eexample/accounts/{name}{number}.dat");
                    folder.write(&account, format!("return {{ password = {PASSWORD:?} }}"));
                }
            }
            std::fs::set_permissions(data, PermissionsExt::from_mode(0o700)).unwrap();
            let mut command = Command::new("prosody");
            command.args(["-F", "--config"]).arg(folder.path("prosody.cfg.lua"));
            command
        })
    }

    /// A folder with `scenario`, whose capture is replaced by this server.
    fn folder(&self, scenario: &str, options: &str) -> Folder {
        let target = format!("\"tcp://127.0.0.1:{}\"\n    options: {{ {options} }}", self.port);
        let scenario = scenario.replace("\"pcap:chat.pcap\"", &target);
        Folder::with_scenario(
            &scenario.replace("protocol: xmpp", &format!("protocol: {}", self.protocol)),
        )
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

const PAIRS: &str = r#"
version: 1
seed: 1
duration: 2s
include: ["builtin:conversations"]
params: { chat_protocol: xmpp, chat_think: 200ms, chat_start: 10ms, chat_keystroke: 1ms }
outputs:
  chat:
    to: "pcap:chat.pcap"
    truth: { to: "file:truth.jsonl", fields: [op] }
load:
  pairs: { count: 4, net: conversations.coupled }
"#;

fn right_password() -> String {
    format!("password: '{PASSWORD}', timeout: 40s")
}

#[track_caller]
fn delivered_everything(folder: &Folder, summary: &Value) {
    let (truth, counts) = (folder.lines("out/truth.jsonl"), Counts::of(summary, "chat"));
    assert_eq!((counts.sent, counts.planned), (truth.len() as u64, truth.len() as u64));
    for (timer, op) in [("delivery", "send"), ("login", "login")] {
        let planned = truth.iter().filter(|line| line["op"] == op).count();
        assert!(planned >= 8);
        assert_eq!(summary["outputs"]["chat"][timer]["samples"], planned, "{summary}");
    }
}

fn carries_awkward_text_and_conversations(server: &Server) {
    let folder = server.folder(AWKWARD, &right_password());
    delivered_everything(&folder, &folder.run("--agents 2"));
    let folder = server.folder(PAIRS, &right_password());
    delivered_everything(&folder, &folder.run_paced("--agents 2 --set chat_room=hall"));
}

#[test]
fn ngircd_carries_awkward_text_and_conversations() {
    carries_awkward_text_and_conversations(&Server::ngircd());
}

#[test]
fn prosody_carries_awkward_text_and_conversations() {
    carries_awkward_text_and_conversations(&Server::prosody());
}

#[test]
fn a_wrong_password_is_a_refused_login() {
    for (server, words) in [(Server::ngircd(), "password"), (Server::prosody(), "not-authorized")] {
        let folder = server.folder(PAIRS, &format!("{}, password.user0: wr0ng", right_password()));
        let ended = folder.throng("run scenario.yaml --fast --out out").expect(1);
        ended.says("login refused: the server turned `user0` away").says(words);
        let counts = Counts::of(&folder.json("out/summary.json"), "chat");
        assert!(counts.failed > 0 && counts.sent > counts.failed, "{counts:?}");
    }
}

#[test]
fn prosody_lets_guests_in_and_is_understood_when_it_says_no() {
    let server = Server::prosody();
    let folder = server.folder(PAIRS, "domain: guests.example");
    delivered_everything(&folder, &folder.run(""));
    for (options, words) in [
        ("domain: nowhere.example".to_owned(), "host-unknown"),
        ("timeout: 40s".to_owned(), "it wants a password"),
        (format!("{}, domain: strict.example", right_password()), "TLS is not supported"),
        (format!("{}, rooms: nowhere.example", right_password()), "join refused"),
    ] {
        let folder = server.folder(PAIRS, &options);
        folder
            .throng("run scenario.yaml --fast --out out --set chat_room=hall")
            .expect(1)
            .says(words);
    }
}

#[test]
fn a_server_that_is_killed_is_a_lost_connection() {
    for server in [Server::ngircd(), Server::prosody()] {
        let scenario = PAIRS.replace("duration: 2s", "duration: 5m");
        // The second entry starts once the server has acknowledged the first.
        let scenario = scenario
            + "  first: { count: 1, do: [{ wait: 3s }] }\n  \
               then: { count: 1, after: first, do: [{ emit: { output: sign, value: go } }] }\n";
        let scenario = scenario.replace("outputs:", "outputs:\n  sign: { to: 'file:sign.jsonl' }");
        let folder = server.folder(&scenario, &right_password());
        let mut running = Running::start(&folder, "run scenario.yaml --out out --threads 1");
        wait_until("users chat", || {
            std::fs::read(folder.path("out/sign.jsonl")).is_ok_and(|sign| !sign.is_empty())
        });
        drop(server);
        running.interrupt();
        running.wait().expect(3).says("connection lost: the server dropped `user");
        let counts = Counts::of(&folder.json("out/summary.json"), "chat");
        // Only what was under way at the kill is unknown, which is an item or two of each pair.
        assert!(counts.sent >= 8 && counts.failed >= 8 && counts.unknown <= 8, "{counts:?}");
    }
}
