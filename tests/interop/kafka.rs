//! Records sent to a real broker, and read back by Kafka's console consumer.

use std::time::Duration;

use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rustix::process::Signal;
use serde_json::Value;

use crate::kafka_broker::Kafka;
use crate::support::pki::issue;
use crate::support::running::{Running, wait_until};
use crate::support::{Counts, Ended, Folder, figures, free_port, seconds_of};

fn orders(url: &str, options: &str, more: &str) -> String {
    format!(
        "version: 1\nduration: 2s\noutputs: {{ out: {{ to: '{url}', options: {{ {options} }} }} }}\n\
         load: {{ all: {{ rate: 1000/s, do: [emit: {{ output: out, key: 'k${{index % 50}}', headers: {{ n: '${{index}}', b: x }},\n  \
           value: {{ record: {{ n: '${{index}}', at: '${{now}}' }} }} }}] }} }}\n{more}"
    )
}

fn observing(url: &str, within: &str) -> String {
    format!(
        "observe: {{ back: {{ from: '{url}', expect: {{ output: out }}, key: n, within: {within} }} }}"
    )
}

fn lines(printed: Vec<u8>) -> Vec<Vec<String>> {
    String::from_utf8(printed)
        .unwrap()
        .lines()
        .map(|line| line.split('\t').map(String::from).collect())
        .collect()
}

fn every_record_arrives_whole_in_every_compression(kafka: &Kafka) {
    for (codec, acks) in
        [("none", "all"), ("gzip", "1"), ("snappy", "all"), ("lz4", "0"), ("zstd", "all")]
    {
        let options = format!("compression.type: {codec}, acks: {acks}, create.partitions: 7");
        Folder::with_scenario(&orders(&format!("{}/packed-{codec}", kafka.url), &options, ""))
            .run("--agents 2");
    }
    let shown =
        ["print.timestamp=true", "print.partition=true", "print.headers=true", "print.key=true"];
    let (mut seen, mut places) = (vec![0; 2000], std::collections::BTreeMap::new());
    for line in lines(kafka.consume("packed-.*", 10_000, &shown)) {
        let record: Value = line[4].parse().unwrap();
        let (number, millis) = (
            record["n"].as_u64().unwrap(),
            (seconds_of(&record["at"]) * 1e6).round() as u64 / 1000,
        );
        assert_eq!(
            [&line[0], &line[2], &line[3]],
            [
                &format!("CreateTime:{millis}"),
                &format!("n:{number},b:x"),
                &format!("k{}", number % 50)
            ]
        );
        seen[number as usize] += 1;
        places.insert(line[3].clone(), line[1].clone());
    }
    assert!(seen.iter().all(|count| *count == 5));

    // Java's producer puts the same keys in the same partitions.
    let folder =
        Folder::with_scenario(&orders(&format!("{}/java", kafka.url), "create.partitions: 7", ""));
    folder.run("--duration 0s");
    folder.write("keys", String::from_iter(places.keys().map(|key| format!("{key}\t1\n"))));
    let mut producer = kafka.java();
    producer.args([
        "org.apache.kafka.tools.ConsoleProducer",
        "--bootstrap-server",
        &kafka.address,
        "--topic",
        "java",
    ]);
    producer
        .args(["--reader-property", "parse.key=true"])
        .stdin(std::fs::File::open(folder.path("keys")).unwrap());
    crate::tshark::output_of(&mut producer);
    let theirs = lines(kafka.consume("java", 50, &["print.partition=true", "print.key=true"]));
    assert_eq!(
        std::collections::BTreeMap::from_iter(
            theirs.into_iter().map(|line| (line[1].clone(), line[0].clone()))
        ),
        places
    );
}

fn times_older_than_the_topic_keeps_are_refused(kafka: &Kafka) {
    let url = format!("{}/weekly", kafka.url);
    let run = |options| {
        Folder::with_scenario(&orders(&url, options, "start: now - 30d"))
            .throng("run scenario.yaml --fast --duration 1ms")
    };
    run("").expect(3).says("does not exist").says("create: true");
    assert!(
        !run("timestamp: send, create.retention.ms: 604800000")
            .expect(0)
            .stderr
            .contains("warning")
    );
    let refused = run("").expect(2).says("stamped 30.0 days back").says("keeps 7.0");
    refused.says("timestamp: send").says("start: now");
    let folder = Folder::new();
    folder.throng("init").expect(0);
    folder.throng(&format!("run orders.yaml --fast --duration 1ms --to orders={url}")).expect(0);
    let six_days_ago = Folder::with_scenario(&orders(&url, "", "start: now - 6d"));
    six_days_ago.run("--duration 1ms");
    let stamps = lines(kafka.consume("weekly", 3, &["print.timestamp=true"]));
    let days = |line: &Vec<String>| {
        (jiff::Timestamp::now().as_millisecond() - line[0][11..].parse::<i64>().unwrap())
            / 86_400_000
    };
    assert_eq!(Vec::from_iter(stamps.iter().map(days)), [0, 0, 6]);
}

fn an_observer_sees_only_what_is_written_and_committed_during_the_run(kafka: &Kafka) {
    let observe = format!(
        "observe: {{ back: {{ from: '{}/results', options: {{ create: true }}, expect: {{ output: out }}, key: n, within: 8s }} }}",
        kafka.url
    );
    let folder = Folder::with_scenario(&orders("file:sent.jsonl", "", &observe));
    let mut config = rdkafka::ClientConfig::new();
    let producer: BaseProducer = config
        .set("bootstrap.servers", &kafka.address)
        .set("transactional.id", "job")
        .create()
        .unwrap();
    let timeout = Duration::from_secs(30);
    producer.init_transactions(timeout).unwrap();
    // This transaction is open before the run, and commits during it.
    Folder::with_scenario(&orders(&format!("{}/results", kafka.url), "create: true", ""))
        .run("--duration 0s");
    producer.begin_transaction().unwrap();
    producer.send(BaseRecord::<(), _>::to("results").payload("{\"n\":100}")).unwrap();
    producer.flush(timeout).unwrap();
    let mut run = Running::start(&folder, "run scenario.yaml --fast --duration 10ms --out out");
    wait_until("all is sent", || {
        folder.path("out/sent.jsonl").metadata().is_ok_and(|file| file.len() > 400)
    });
    producer.commit_transaction(timeout).unwrap();
    for (numbers, commits) in [(0..4, true), (4..7, false), (7..10, true)] {
        producer.begin_transaction().unwrap();
        numbers.for_each(|n| {
            producer
                .send(BaseRecord::<(), _>::to("results").payload(&format!("{{\"n\":{n}}}")))
                .unwrap()
        });
        producer.flush(timeout).unwrap();
        if commits {
            producer.commit_transaction(timeout)
        } else {
            producer.abort_transaction(timeout)
        }
        .unwrap();
    }
    run.wait().expect(1).says("FAILED back.lost == 0 (3)");
    assert_eq!(
        figures(&folder.json("out/summary.json"), "back", ["found", "matched", "lost"]),
        [7, 7, 3]
    );
}

fn an_observer_reads_partitions_that_are_added_during_the_run(kafka: &Kafka) {
    let url = format!("{}/growing", kafka.url);
    let options = "create.partitions: 1, topic.metadata.refresh.interval.ms: 200";
    let folder = Folder::with_scenario(&orders(&url, options, &observing(&url, "5s")));
    let mut run = Running::start(&folder, "run scenario.yaml --duration 6s --out out --threads 1");
    wait_until("records arrive", || kafka.end_of("growing", 0) > 0);
    let admin: AdminClient<_> =
        rdkafka::ClientConfig::new().set("bootstrap.servers", &kafka.address).create().unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let partitions = [NewPartitions::new("growing", 4)];
    let grown = runtime.block_on(admin.create_partitions(&partitions, &AdminOptions::new()));
    assert!(grown.unwrap()[0].is_ok());
    run.wait();
    let summary = folder.json("out/summary.json");
    assert!(kafka.end_of("growing", 3) > 0);
    let sent = Counts::of(&summary, "out").sent;
    assert_eq!(figures(&summary, "back", ["matched", "lost", "unexpected"]), [sent, 0, 0]);
}

fn tiny_records_fit_a_topic_with_a_limit_of_100_kb(kafka: &Kafka) {
    let options = "create.partitions: 1, create.max.message.bytes: 100000, linger.ms: 200";
    let folder = Folder::with_scenario(&orders(&format!("{}/small", kafka.url), options, ""));
    assert_eq!(Counts::of(&folder.run("--duration 50s"), "out").sent, 50_000);
    assert_eq!(kafka.end_of("small", 0), 50_000);
}

/// They share a broker, which takes long to start.
#[test]
fn records_keys_headers_times_and_transactions() {
    let kafka = Kafka::plain();
    every_record_arrives_whole_in_every_compression(&kafka);
    times_older_than_the_topic_keeps_are_refused(&kafka);
    an_observer_sees_only_what_is_written_and_committed_during_the_run(&kafka);
    an_observer_reads_partitions_that_are_added_during_the_run(&kafka);
    tiny_records_fit_a_topic_with_a_limit_of_100_kb(&kafka);
}

#[test]
fn sasl_works_over_tls_with_given_or_system_ca_certificates() {
    let (folder, port) = (Folder::new(), free_port());
    issue(&folder, "our", "127.0.0.1");
    issue(&folder, "other", "127.0.0.1");
    folder.write("both.pem", folder.text("our-server.key") + &folder.text("our-server.pem"));
    let kafka = Kafka::start(|plain| {
        let users = "org.apache.kafka.common.security.plain.PlainLoginModule required user_ann=\"op3n-sesame\";";
        vec![
            format!("listeners={plain},SASL_SSL://127.0.0.1:{port}"),
            "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512".into(),
            "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL".into(),
            format!("listener.name.sasl_ssl.plain.sasl.jaas.config={users}"),
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;".into(),
            "ssl.keystore.type=PEM".into(),
            format!("ssl.keystore.location={}", folder.path("both.pem").display()),
        ]
    });
    let mut add_user = kafka.java();
    add_user.args([
        "kafka.admin.ConfigCommand",
        "--bootstrap-server",
        &kafka.address,
        "--alter",
        "--user",
        "ann",
    ]);
    crate::tshark::output_of(
        add_user.args(["--add-config", "SCRAM-SHA-512=[password=op3n-sesame]"]),
    );
    let run = |mechanism: &str, password: &str, authority: &str| {
        let url = format!("kafka://127.0.0.1:{port}/secured");
        let options = format!(
            "create: true, security.protocol: sasl_ssl, sasl.mechanism: {mechanism}, sasl.username: ann, \
             sasl.password: {password}, ssl.ca.location: {authority}-ca.pem"
        );
        let observe = format!(
            "observe: {{ back: {{ from: '{url}', options: {{ {options} }}, expect: {{ output: out }}, key: n, within: 4s }} }}"
        );
        folder.write("scenario.yaml", orders(&url, &options, &observe));
        let ended = folder.throng("run scenario.yaml --fast --out out --log trace --threads 1");
        assert!(!ended.stderr.contains(password));
        ended
    };
    run("PLAIN", "not-sesame", "our").expect(3).says("Authentication failed");
    run("PLAIN", "op3n-sesame", "other").expect(3).says("certificate verify failed");
    for mechanism in ["PLAIN", "SCRAM-SHA-512"] {
        run(mechanism, "op3n-sesame", "our").expect(0).says("2,000 matched");
    }
    assert_eq!(kafka.held("secured"), 4000);

    // In a mount namespace of its own, our authority stands in for the system's CA certificates.
    let scenario = folder.text("scenario.yaml").replace(", ssl.ca.location: our-ca.pem", "");
    folder.write("scenario.yaml", scenario);
    folder.write("certs/ca-certificates.crt", folder.text("our-ca.pem"));
    let script = "mount --bind certs /etc/ssl/certs && exec \"$0\" run scenario.yaml --fast";
    let mut command = std::process::Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", script, env!("CARGO_BIN_EXE_throng")]);
    command.current_dir(folder.path("")).env_remove("SSL_CERT_FILE").env_remove("SSL_CERT_DIR");
    Ended::from(command.output().unwrap()).expect(0).says("2,000 matched");
    assert!(!String::from_utf8_lossy(&folder.bytes("runs/warehouse.sqlite")).contains("sesame"));
}

#[test]
fn the_counts_agree_with_the_topic_when_the_broker_is_killed_and_restarted() {
    let mut kafka = Kafka::plain();
    let folder = Folder::with_scenario(&orders(
        &format!("{}/steady", kafka.url),
        "create.partitions: 3, delivery.timeout.ms: 120000",
        "",
    ));
    folder.run("--duration 0s");
    let observer = observing(&format!("{}/steady", kafka.url), "60s");
    folder.write("scenario.yaml", folder.text("scenario.yaml") + &observer);
    let mut run = Running::start(&folder, "run scenario.yaml --duration 20s --out out --agents 2");
    wait_until("records arrive", || kafka.held("steady") > 0);
    kafka.process.signal(Signal::KILL);
    kafka.restart();
    // The run waits out its `within`, which is longer than `wait` allows.
    run.child.wait().unwrap();
    let ended = run.wait();
    let summary = folder.json("out/summary.json");
    let counts = Counts::of(&summary, "out");
    assert!(
        counts.planned == 20_000 && counts.failed + counts.unknown == 0 && counts.sent > 15_000,
        "{counts:?}"
    );
    assert!(
        summary["outputs"]["out"]["response"]["max"].as_f64() > Some(2.0),
        "the outage was missed"
    );
    assert_eq!(kafka.held("steady"), counts.sent);
    let distinct =
        std::collections::BTreeSet::from_iter(lines(kafka.consume("steady", counts.sent, &[])));
    assert_eq!(distinct.len() as u64, counts.sent);
    assert_eq!(figures(&summary, "back", ["matched", "unexpected"]), [counts.sent, 0]);
    ended.expect(0).says("warning: observer `back`: in an outage of");
}
