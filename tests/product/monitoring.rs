//! What logs, `/metrics` and the warehouse tell, and the secrets that they do not.

use std::net::UdpSocket;
use std::path::Path;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::Folder;
use crate::support::cluster::Cluster;
use crate::support::http::{ask, bearer};
use crate::support::pki::{TOKEN, issue};
use crate::support::running::{signal, wait_until};

fn sending(target: &UdpSocket) -> String {
    format!(
        "version: 1\nduration: 1s\noutputs: {{ feed: {{ to: 'udp://{}' }} }}\n\
         load: {{ few: {{ rate: 100/s, do: [emit: {{ output: feed, value: 12345 }}] }} }}\n",
        target.local_addr().unwrap()
    )
}

#[track_caller]
fn value(page: &str, series: &str) -> f64 {
    let found = page.lines().find_map(|line| line.strip_prefix(&format!("throng_{series} ")));
    found.unwrap_or_else(|| panic!("no {series} in {page}")).parse().unwrap()
}

#[test]
fn metrics_follow_the_queue_and_agree_with_the_summary() {
    let target = UdpSocket::bind("127.0.0.1:0").unwrap();
    let cluster = Cluster::of(2, &sending(&target));
    let scrape = || ask(&cluster.url, "GET /metrics", "");
    let [waiting, run] = ["--agents 3", ""].map(|arguments| cluster.detach(arguments));
    let page = scrape();
    for (series, count) in
        [("agents", 2.0), ("queue_length", 2.0), (r#"runs{status="waiting"}"#, 1.0)]
    {
        assert_eq!(value(&page, series), count, "{series}");
    }
    cluster.throng(&format!("stop {waiting}"));
    let (summary, page) = (cluster.follow(&run).1, scrape());
    assert_eq!(value(&page, "queue_length"), 0.0);
    assert_eq!(value(&page, r#"runs{status="aborted"}"#), 1.0);
    assert_eq!(value(&page, &format!("runs{{status={}}}", summary["status"])), 1.0);
    let (feed, labels) = (&summary["outputs"]["feed"], format!(r#"run="{run}",output="feed""#));
    for count in ["planned", "sent", "failed", "unsent", "bytes"] {
        assert_eq!(
            Some(value(&page, &format!("output_{count}_total{{{labels}}}"))),
            feed[count].as_f64()
        );
    }
    let timed =
        value(&page, &format!(r#"output_latency_seconds_count{{{labels},timer="response"}}"#));
    assert!(timed > 0.0 && Some(timed) == feed["sent"].as_f64());
    let sql = "SELECT sum(value) FROM samples WHERE host = 'a1' AND resource = 'cpu'";
    let stored: f64 = cluster.warehouse().query_row(sql, [], |row| row.get(0)).unwrap();
    let labels = format!(r#"run="{run}",agent="a1""#);
    assert!((value(&page, &format!("agent_cpu_seconds_total{{{labels}}}")) - stored).abs() < 1e-6);
    assert!(value(&page, &format!("agent_memory_bytes{{{labels}}}")) > 1e6);
}

#[test]
fn a_local_run_stores_what_its_agent_used() {
    let target = UdpSocket::bind("127.0.0.1:0").unwrap();
    let folder = Folder::with_scenario(&sending(&target).replace("100/s", "50000/s"));
    let summary = folder.run("--threads 1");
    let warehouse = rusqlite::Connection::open(folder.path("runs/warehouse.sqlite")).unwrap();
    let sum = |how: &str, filter: &str| -> f64 {
        let sql = format!("SELECT {how}(value) FROM samples WHERE {filter}");
        warehouse.query_row(&sql, [], |row| row.get(0)).unwrap()
    };
    let (cores, wall) =
        (std::thread::available_parallelism().unwrap().get(), &summary["wall_seconds"]);
    let cpu = sum("sum", "resource = 'cpu' AND metric = 'seconds'");
    assert!(cpu > 0.0 && cpu < (wall.as_f64().unwrap() + 1.0) * cores as f64, "{cpu}");
    assert!((1e6..1e9).contains(&sum("max", "resource = 'memory' AND metric = 'resident_bytes'")));
    // Other tests use the loopback too.
    let carried = sum("sum", "resource = 'network' AND instance = 'lo' AND metric = 'sent_bytes'");
    assert!(carried >= summary["outputs"]["feed"]["bytes"].as_f64().unwrap());
}

#[test]
fn a_json_log_has_nothing_but_json_from_start_to_end() {
    let target = UdpSocket::bind("127.0.0.1:0").unwrap();
    let variables =
        [("THRONG_LOG_FORMAT", "json"), ("THRONG_LOG", "trace"), ("THRONG_TOKEN", TOKEN)];
    let folder = Folder::with_scenario(&sending(&target));
    let mut cluster = Cluster::start(folder, "", &variables).with_agents(1);
    cluster.run("--fast").expect(0);
    cluster.folder.write("wrong", "not-the-token");
    let mut logs =
        vec![(cluster.agent("a1", "--token-file wrong").wait().expect(2), "the token is")];
    logs.push((cluster.throng("coordinator --data data").expect(2), "another coordinator"));
    for (process, line) in
        [(&mut cluster.coordinator, "a run has ended"), (&mut cluster.agents[0], "joined")]
    {
        signal(process.child.id(), Signal::TERM);
        logs.push((process.wait().expect(0), line));
        assert_eq!(std::io::read_to_string(process.child.stdout.take().unwrap()).unwrap(), "");
    }
    for (ended, expected) in logs {
        for line in ended.says(expected).stderr.lines() {
            let line: Value = serde_json::from_str(line).expect(line);
            assert!(["timestamp", "level", "target"].iter().all(|key| line[key].is_string()));
        }
    }
}

/// Every password, and every value of the client's environment, has this in it.
const MARK: &str = "hunter2";
const SECRETIVE: &str = r#"
version: 1
name: '${env("LABEL")}'
params: { word: hunter2-param, given: none }
outputs:
  literal: { to: 'http://me:hunter2-url@WEB' }
  param: { to: 'http://me:${word}@WEB' }
  set: { to: 'http://me:${given}@WEB' }
  moved: { to: 'null:' }
  env: { to: 'http://me:${env("WORD")}@WEB' }
  feed: { to: 'udp://TARGET' }
load:
  one:
    count: 1
    do:
      - emit: { output: feed, value: '${env("WORD")}' }
      - emit: { output: feed, value: '${ip(if(index < 0, "198.18.0.0/15", env("WORD")))}' }
"#;
const CHAT: &str = r#"
version: 1
duration: 1s
include: ["builtin:conversations"]
outputs:
  chat: { to: 'tcp://TARGET', options: { password: hunter2-option, password.ann: '${env("WORD")}' } }
load: { pairs: { count: 1, net: conversations.coupled } }
"#;

/// Submits scenarios that end in every way, and gives all that the client printed.
fn submit_secrets(cluster: &Cluster) -> String {
    let target = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = target.local_addr().unwrap().to_string();
    // Nothing is sent to the outputs that have passwords, but each checks that something listens.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let web = listener.local_addr().unwrap().to_string();
    let _agent = cluster.agent("a0", "--threads 1 --allow 127.0.0.1");
    cluster.throng("agents --wait-for 1").expect(0);
    let given = format!("--set given=hunter2-set --to moved=http://me:hunter2-to@{web}");
    let mut printed = String::new();
    for (scenario, arguments, status, cause) in [
        (SECRETIVE.into(), &*given, 1, "env(\"WORD\")"),
        (SECRETIVE.replace("-url@WEB", "-url@localhost:65536"), "", 2, "malformed"),
        (SECRETIVE.replace("null:", "udp://${env(\"HOST\")}:9"), "", 3, "`--allow` list"),
        (
            SECRETIVE.replace("count: 1", "count: 1\n    agent: '${env(\"WORD\")}'"),
            "--wait 1ms",
            3,
            "in vain",
        ),
        (CHAT.into(), "", 3, "refused"),
    ] {
        cluster
            .folder
            .write("scenario.yaml", scenario.replace("TARGET", &address).replace("WEB", &web));
        let mut command = cluster.command(&cluster.submission(&format!("--fast {arguments}")));
        // The first is the beginning of the second.
        command.envs([("LABEL", "label"), ("WORD", "label-hunter2"), ("HOST", "Hunter2.invalid")]);
        let ended = crate::support::Ended::from(command.output().unwrap()).expect(status);
        let text = ended.stdout + &ended.stderr;
        assert!(text.contains(cause), "{text}");
        printed += &text;
    }
    printed + &cluster.throng("runs").expect(0).stdout
}

#[track_caller]
fn has_none(place: &str, text: &str, secrets: &[&str]) {
    let shown = text.lines().find(|line| secrets.iter().any(|secret| line.contains(secret)));
    assert_eq!(shown, None, "in {place}");
}

fn holds_none(path: &Path, secrets: &[&str]) {
    if path.is_dir() {
        path.read_dir().unwrap().for_each(|entry| holds_none(&entry.unwrap().path(), secrets));
    } else {
        has_none(
            path.to_str().unwrap(),
            &String::from_utf8_lossy(&std::fs::read(path).unwrap()),
            secrets,
        );
    }
}

#[test]
fn no_secret_reaches_a_log_a_summary_a_table_or_the_metrics() {
    for is_tls in [false, true] {
        let folder = Folder::new();
        issue(&folder, "our", "127.0.0.1");
        let keys = ["our-server.key", "our-client.key"].map(|name| folder.text(name));
        let [server, client] = keys.each_ref().map(|key| key.lines().nth(2).unwrap());
        let secrets = [MARK, "Hunter2", TOKEN, server, client];
        let (mut variables, mut arguments) =
            (vec![("THRONG_LOG", "trace"), ("THRONG_TOKEN", TOKEN)], "");
        if is_tls {
            arguments = "--tls-cert our-server.pem --tls-key our-server.key --client-ca our-ca.pem";
            variables.extend([
                ("THRONG_TLS_CA", "our-ca.pem"),
                ("THRONG_TLS_CERT", "our-client.pem"),
                ("THRONG_TLS_KEY", "our-client.key"),
            ]);
        }
        let cluster = Cluster::start(folder, arguments, &variables);
        has_none("the client", &submit_secrets(&cluster), &secrets);
        if !is_tls {
            has_none("a refusal", &ask(&cluster.url, "GET /metrics", &bearer(MARK)), &secrets);
            has_none("the metrics", &ask(&cluster.url, "GET /metrics", &bearer(TOKEN)), &secrets);
        }
        wait_until("the log is whole", || {
            cluster.folder.text("coordinator.log").contains("an agent has left")
        });
        for name in ["coordinator.log", "a0.log", "data", "runs"] {
            holds_none(&cluster.folder.path(name), &secrets);
        }
    }
}
