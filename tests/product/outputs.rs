//! What reaches standard output, sockets and files, and the verdict on it.

use std::io::{BufRead, BufReader, Read};
use std::net::{SocketAddr, TcpListener, UdpSocket};

use rustix::net::{AddressFamily, SocketType};
use serde_json::{Value, json};

use crate::support::running::{PATIENCE, Running};
use crate::support::{Counts, Folder};

/// A hundred records of `value`, in a second.
fn hundred(output: &str, value: &str, more: &str) -> Folder {
    Folder::with_scenario(&format!(
        "version: 1\nduration: 1s\noutputs: {{ feed: {{ {output} }} }}\n\
         load: {{ l: {{ rate: 100/s, do: [emit: {{ output: feed, value: {value} }}] }} }}\n{more}"
    ))
}

fn numbered(to: &str, more: &str) -> Folder {
    hundred(&format!("to: '{to}'"), "{ record: { n: '${index}' } }", more)
}

fn numbers<'a>(records: impl Iterator<Item = &'a str>) -> Vec<u64> {
    records
        .map(|text| serde_json::from_str::<Value>(text).unwrap()["n"].as_u64().unwrap())
        .collect()
}

#[test]
fn standard_output_holds_the_data_in_order_and_nothing_else() {
    let ended = numbered("stdout:", "").throng("run scenario.yaml --fast --agents 2").expect(0);
    assert_eq!(numbers(ended.stdout.lines()), Vec::from_iter(0..100));
    ended.says("passed");
}

#[test]
fn a_reader_such_as_head_ends_the_run() {
    let folder = numbered("stdout:", "");
    let mut run = Running::start(&folder, "run scenario.yaml --fast --out out --duration 1000d");
    let first = BufReader::new(run.child.stdout.take().unwrap()).lines().next();
    assert_eq!(first.unwrap().unwrap(), r#"{"n":0}"#);
    let ended = run.wait().expect(3).says("output `feed`");
    assert!(!ended.stderr.contains("panicked"), "{}", ended.stderr);
    assert_eq!(Counts::of(&folder.json("out/summary.json"), "feed").unknown, 0);
}

#[test]
fn ctrl_c_ends_a_run_whose_standard_output_is_not_read() {
    let folder = numbered("stdout:", "");
    let mut run = Running::start(&folder, "run scenario.yaml --fast --out out --duration 1000d");
    run.child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    run.interrupt();
    run.wait().expect(3).says("interrupted");
    Counts::of(&folder.json("out/summary.json"), "feed");
}

#[test]
fn tcp_carries_every_record_once_on_a_connection_for_each_worker() {
    let target = TcpListener::bind("127.0.0.1:0").unwrap();
    let folder = numbered(&format!("tcp://{}", target.local_addr().unwrap()), "");
    let reader = std::thread::spawn(move || {
        let streams: Vec<_> = target.incoming().take(2).collect();
        streams
            .into_iter()
            .map(|s| std::io::read_to_string(s.unwrap()).unwrap())
            .collect::<String>()
    });
    let summary = folder.run("--agents 2 --threads 1");
    let text = reader.join().unwrap();
    let mut found = numbers(text.lines());
    found.sort_unstable();
    assert_eq!(found, Vec::from_iter(0..100));
    assert_eq!(summary["outputs"]["feed"]["bytes"], text.len());
}

#[test]
fn udp_carries_a_record_in_each_datagram() {
    // So few that they fit the socket's buffer, and none is dropped while nobody reads.
    let target = UdpSocket::bind("127.0.0.1:0").unwrap();
    target.set_read_timeout(Some(PATIENCE)).unwrap();
    let folder = numbered(&format!("udp://{}", target.local_addr().unwrap()), "");
    assert_eq!(Counts::of(&folder.run("--threads 1"), "feed").sent, 100);
    let mut buffer = [0; 2000];
    for n in 0..100 {
        let length = target.recv(&mut buffer).unwrap();
        assert_eq!(serde_json::from_slice::<Value>(&buffer[..length]).unwrap(), json!({"n": n}));
    }
}

#[test]
fn csv_has_one_header_and_reads_back() {
    let record =
        r#"{ record: { n: '${index}', "a,b": "say \"hi\",\r\nZoë", none: null, x: 1.5 } }"#;
    let folder = hundred("to: 'file:feed.csv', format: csv", record, "");
    folder.run("--agents 2");
    let mut reader = csv::Reader::from_path(folder.path("out/feed.csv")).unwrap();
    assert_eq!(reader.headers().unwrap(), vec!["n", "a,b", "none", "x"]);
    let rows: Vec<_> = reader.records().map(Result::unwrap).collect();
    assert_eq!(rows.len(), 100);
    for (n, row) in rows.iter().enumerate() {
        assert_eq!(row, vec![&n.to_string(), "say \"hi\",\r\nZoë", "", "1.5"]);
    }
}

#[test]
fn text_is_written_as_it_is() {
    let folder = hundred("to: 'file:feed.log', format: text", r#"'${index} "GET /a b" $${x}'"#, "");
    folder.run("--agents 2");
    let mut reader = csv::ReaderBuilder::new();
    let reader = reader.delimiter(b' ').has_headers(false).from_path(folder.path("out/feed.log"));
    let rows: Vec<(u64, String, String)> =
        reader.unwrap().deserialize().map(Result::unwrap).collect();
    assert_eq!(rows, Vec::from_iter((0..100).map(|n| (n, "GET /a b".into(), "${x}".into()))));
}

/// An address that refuses connections, and that nobody else can take while the socket is kept.
fn refusing() -> (std::os::fd::OwnedFd, SocketAddr) {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    rustix::net::bind(&socket, &SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
    let address = rustix::net::getsockname(&socket).unwrap().try_into().unwrap();
    (socket, address)
}

#[test]
fn a_target_that_is_down_at_the_start_aborts_the_run() {
    let (_kept, address) = refusing();
    let folder = numbered(&format!("tcp://{address}"), "");
    let ended = folder.throng("run scenario.yaml --out out --agents 2").expect(3);
    ended.says("output `feed`").says(&address.to_string());
    let summary = folder.json("out/summary.json");
    assert_eq!(summary["status"], "aborted");
    assert_eq!(Counts::of(&summary, "feed").sent, 0);
}

#[test]
fn thresholds_decide_the_exit_status() {
    let passing = "thresholds:\n- feed.sent == 100\n- feed.failed == 0\n- errors < 1\n";
    assert_eq!(numbered("null:", passing).run("--agents 2")["status"], "passed");

    let folder = numbered("null:", &format!("{passing}- feed.sent > 100\n"));
    let ended = folder.throng("run scenario.yaml --fast --out out").expect(1);
    ended.says("FAILED feed.sent > 100 (100)");
    let summary = folder.json("out/summary.json");
    assert_eq!(summary["status"], "failed");
    let outcomes = summary["thresholds"].as_array().unwrap();
    assert!(outcomes.iter().map(|outcome| &outcome["passed"]).eq(&[true, true, true, false]));
}

#[test]
fn an_action_that_fails_is_counted_with_its_line() {
    let folder = hundred("to: 'null:'", "'${1 / (index % 10)}'", "thresholds: [errors <= 10]");
    let summary = folder.run("--agents 2");
    assert_eq!(Counts::of(&summary, "feed").sent, 90);
    assert_eq!(summary["errors"][0]["at"], "scenario.yaml:4");
    assert_eq!(summary["errors"][0]["count"], 10);
}

#[test]
fn secrets_reach_the_target_and_nowhere_else() {
    const SECRET: &str = "hunter2-made-up";
    let (_kept, address) = refusing();
    let (file, secret) = ("to: 'file:feed.jsonl'", r#"'${env("SECRET")}'"#);
    let url = format!(r#"to: 'nats://me:${{env("SECRET")}}@{address}/subject'"#);
    let failing = r#"'${ip(if(index < 0, "198.18.0.0/15", env("SECRET")))}'"#;
    for (folder, status, delivered) in [
        (hundred(file, secret, &format!("name: {secret}")), 0, true),
        (hundred(file, failing, ""), 1, false),
        (hundred(file, "1", &format!("seed: {secret}")), 2, false),
        (hundred(&url, "1", ""), 3, false),
        (hundred(r#"to: 'file:scenario/${env("SECRET")}/..'"#, "1", ""), 2, false),
    ] {
        let mut command =
            folder.command("run scenario.yaml --fast --out out --agents 2 --log debug");
        let ended = crate::support::Ended::from(command.env("SECRET", SECRET).output().unwrap());
        assert!(!ended.stderr.contains(SECRET), "{}", ended.stderr);
        ended.expect(status);
        let stored = std::fs::read_dir(folder.path("runs")).into_iter().flatten();
        let stored =
            stored.map(|entry| entry.unwrap().path()).chain([folder.path("out/summary.json")]);
        let contents: Vec<_> = stored.filter_map(|path| std::fs::read(path).ok()).collect();
        assert!(status > 1 || contents.len() >= 2, "no summary or no warehouse");
        assert!(contents.iter().all(|bytes| !String::from_utf8_lossy(bytes).contains(SECRET)));
        if delivered {
            assert_eq!(folder.lines("out/feed.jsonl"), vec![SECRET; 100]);
        }
    }
}
