//! NATS and JetStream, with Debian's server, whose own monitor is the judge.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::Command;

use serde_json::Value;

use crate::support::http::ask;
use crate::support::pki::issue;
use crate::support::running::{PATIENCE, Running, wait_until};
use crate::support::{Counts, Folder, figures, free_port};

struct Nats {
    process: Running,
    port: u16,
    monitor: u16,
}

impl Nats {
    fn start(folder: &Folder, settings: &str) -> Self {
        let [port, monitor] = [(); 2].map(|()| free_port());
        folder.write("nats.conf", format!("listen: 127.0.0.1:{port}\nhttp: 127.0.0.1:{monitor}\njetstream {{ store_dir: store }}\n{settings}"));
        Self { process: Self::launch(folder), port, monitor }
    }

    fn launch(folder: &Folder) -> Running {
        let mut command = Command::new("nats-server");
        command.args(["--config", "nats.conf"]).current_dir(folder.path(""));
        let process = Running::spawn(command, folder.path("nats.log"));
        process.wait_for("Server is ready");
        process
    }

    fn stored(&self) -> u64 {
        let answer = ask(&format!("http://127.0.0.1:{}", self.monitor), "GET /jsz", "");
        answer.split_once("\r\n\r\n").unwrap().1.parse::<Value>().unwrap()["messages"]
            .as_u64()
            .unwrap()
    }

    fn scenario(&self, folder: &Folder, user: &str, shared: &str, options: &str) {
        let url = format!("nats://{user}127.0.0.1:{}/shop", self.port);
        folder.write("scenario.yaml", format!(
            "version: 1\nduration: 5s\noutputs: {{ out: {{ to: '{url}.orders', options: {{ {shared} {options} }} }} }}\n\
             load: {{ all: {{ rate: 1000/s, do: [emit: {{ output: out, headers: {{ n: '${{index}}' }}, value: {{ record: {{ n: '${{index}}' }} }} }}] }} }}\n\
             observe: {{ back: {{ from: '{url}.*', options: {{ {shared} }}, expect: {{ output: out }}, key: n, within: 3s }} }}\n"
        ));
    }
}

#[test]
fn records_are_published_stored_and_observed_over_tls() {
    let folder = Folder::new();
    issue(&folder, "our", "127.0.0.1");
    let users = "authorization { users: [{ user: ann, password: 's@same' }, { user: bob, password: other, permissions: { publish: { deny: 'shop.>' } } }] }";
    let nats = Nats::start(
        &folder,
        &format!("tls {{ cert_file: our-server.pem, key_file: our-server.key }}\n{users}"),
    );
    let run = |user, options| {
        nats.scenario(&folder, user, "ssl.ca.location: our-ca.pem,", options);
        folder.throng("run scenario.yaml --fast --out out")
    };
    run("ann:wrong@", "").expect(3).says("authorization violation");
    run("ann:s%40same@", "jetstream: true").expect(3).says("no stream");
    run("bob:other@", "").expect(3).says("Permissions Violation");
    assert_eq!(Counts::of(&folder.json("out/summary.json"), "out").sent, 0);
    for (options, stored) in [("", 0), ("create: ORDERS", 5000)] {
        run("ann:s%40same@", options).expect(0);
        let summary = folder.json("out/summary.json");
        assert_eq!(figures(&summary, "back", ["matched", "lost", "out_of_order"]), [5000, 0, 0]);
        assert_eq!((Counts::of(&summary, "out").sent, nats.stored()), (5000, stored));
    }
    run("ann:s%40same@", "").expect(0);
    let two_lines = r#"headers: { n: '${if(index == 7, "a\nb", "a")}' }"#;
    folder.write(
        "scenario.yaml",
        folder.text("scenario.yaml").replace("headers: { n: '${index}' }", two_lines),
    );
    folder
        .throng("run scenario.yaml --fast")
        .expect(3)
        .says("1 failed: header")
        .says("4,999 matched");
}

#[test]
fn the_counts_agree_with_the_stream_when_the_server_is_restarted() {
    let folder = Folder::new();
    let mut nats = Nats::start(&folder, "");
    nats.scenario(&folder, "", "", "create: ORDERS, timeout: 1s");
    let mut run = Running::start(&folder, "run scenario.yaml --out out");
    wait_until("records are stored", || nats.stored() > 500);
    nats.process.interrupt();
    nats.process.wait();
    std::thread::sleep(std::time::Duration::from_millis(300));
    nats.process = Nats::launch(&folder);
    run.wait().expect(3).says("the connection is down").says("may have been missed");
    let counts = Counts::of(&folder.json("out/summary.json"), "out");
    assert!(counts.failed > 100 && counts.sent > 2000, "{counts:?}");
    assert!((counts.sent..=counts.sent + counts.unknown).contains(&nats.stored()), "{counts:?}");
}

#[test]
fn one_user_may_only_publish_and_another_only_subscribe_to_everything() {
    let folder = Folder::new();
    let nats = Nats::start(
        &folder,
        "authorization { users: [\n\
         { user: writer, password: a, permissions: { publish: 'shop.>', subscribe: { deny: '>' } } },\n\
         { user: reader, password: b, permissions: { publish: { deny: '>' }, subscribe: '>' } } ] }",
    );
    nats.scenario(&folder, "writer:a@", "", "");
    let scenario = folder.text("scenario.yaml").replace("shop.*", ">");
    folder.write(
        "scenario.yaml",
        scenario.replace("from: 'nats://writer:a", "from: 'nats://reader:b"),
    );
    let summary = folder.run("");
    assert_eq!(Counts::of(&summary, "out").sent, 5000);
    assert_eq!(figures(&summary, "back", ["found", "matched"]), [5000, 5000]);
}

#[test]
fn a_record_whose_headers_take_it_past_max_payload_fails_alone() {
    let folder = Folder::new();
    let nats = Nats::start(&folder, "max_payload: 100");
    // With `{"n":7}` or `{"n":8}` and the framing of the headers, 76 letters make 100 bytes.
    let (fits, too_long) = ("x".repeat(76), "x".repeat(77));
    let header = format!(
        r#"headers: {{ n: '${{if(index == 7, "{too_long}", if(index == 8, "{fits}", "a"))}}' }}"#
    );
    nats.scenario(&folder, "", "", "");
    folder.write(
        "scenario.yaml",
        folder.text("scenario.yaml").replace("headers: { n: '${index}' }", &header),
    );
    folder.throng("run scenario.yaml --fast --out out").expect(3).says("1 failed: too large");
    let counts = Counts::of(&folder.json("out/summary.json"), "out");
    assert_eq!((counts.sent, counts.failed), (4999, 1));
}

#[test]
fn records_that_a_stream_drops_as_duplicates_are_counted_apart() {
    let folder = Folder::new();
    let nats = Nats::start(&folder, "");
    folder.write("scenario.yaml", format!(
        "version: 1\noutputs: {{ out: {{ to: 'nats://127.0.0.1:{}/orders', options: {{ create: ORDERS }} }} }}\n\
         load: {{ all: {{ count: 100, do: [emit: {{ output: out, headers: {{ Nats-Msg-Id: '${{index % 60}}' }}, value: {{ record: {{ id: '${{index % 60}}' }} }} }}] }} }}\n\
         observe: {{ back: {{ from: 'nats://127.0.0.1:{0}/orders', expect: {{ output: out }}, key: id, within: 2s }} }}\n\
         thresholds: [back.duplicated == 40]",
        nats.port
    ));
    folder
        .throng("run scenario.yaml --fast --out out")
        .expect(0)
        .says("warning")
        .says("Nats-Msg-Id");
    let summary = folder.json("out/summary.json");
    assert_eq!((&summary["outputs"]["out"]["duplicates"], nats.stored()), (&40.into(), 60));
    // A plain subscriber hears all 100, but only those that the stream has stored are expected.
    assert_eq!(Counts::of(&summary, "out").sent, 100);
    assert_eq!(crate::support::figures(&summary, "back", ["expected", "lost"]), [60, 0]);
}

#[test]
fn an_observer_whose_server_has_stopped_degrades_the_run() {
    let folder = Folder::new();
    let nats = Nats::start(&folder, "");
    folder.write("scenario.yaml", format!(
        "version: 1\noutputs: {{ out: {{ to: 'file:sent' }} }}\n\
         load: {{ all: {{ count: 1, do: [emit: {{ output: out, value: {{ record: {{ n: 1 }} }} }}] }} }}\n\
         observe: {{ back: {{ from: 'nats://127.0.0.1:{}/results', expect: {{ output: out }}, key: n, within: 4s }} }}",
        nats.port
    ));
    folder.throng("run scenario.yaml --fast").expect(1).says("FAILED back.lost == 0 (1)");
    let mut run = Running::start(&folder, "run scenario.yaml --fast --out out");
    wait_until("all is sent", || {
        folder.path("out/sent").metadata().is_ok_and(|file| file.len() > 0)
    });
    nats.process.signal(rustix::process::Signal::STOP);
    run.wait().expect(3).says("observer `back`: for the last");
}

#[test]
fn an_ordered_output_of_several_workers_arrives_in_order_with_and_without_jetstream() {
    let folder = Folder::new();
    let nats = Nats::start(&folder, "");
    for options in ["", "create: ORDERS"] {
        nats.scenario(&folder, "", "", options);
        let scenario =
            folder.text("scenario.yaml").replace(".orders',", ".orders', ordered: true,");
        folder.write("scenario.yaml", scenario);
        let mut subscriber = TcpStream::connect(("127.0.0.1", nats.port)).unwrap();
        subscriber.set_read_timeout(Some(PATIENCE)).unwrap();
        let hello = "CONNECT {\"verbose\":false,\"headers\":true}\r\nSUB shop.orders 1\r\nPING\r\n";
        subscriber.write_all(hello.as_bytes()).unwrap();
        let mut lines = BufReader::new(subscriber).lines().map(Result::unwrap);
        assert!(lines.any(|line| line == "PONG"));
        folder.run("--agents 2 --threads 2");
        let records = lines.filter(|line| line.starts_with('{')).take(5000);
        assert!(records.eq((0..5000).map(|n| format!("{{\"n\":{n}}}"))), "{options}");
    }
}
