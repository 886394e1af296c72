//! What change streams need, on a real broker and Apicurio's registry. Kafka's console consumer,
//! Apache's Python library and protoc read what was sent.

use std::collections::HashMap;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::kafka_broker::Kafka;
use crate::kafka_formats::{API, registry};
use crate::support::http::ask;
use crate::support::kafka_proxy::KafkaProxy;
use crate::support::kafka_topic::{by_key, messages, values};
use crate::support::running::{Running, wait_until};
use crate::support::{Counts, Folder, figures};
use crate::tshark::output_of;

/// The console consumer's lines, split at tabs. It prints a missing value as `NONE`.
fn printed(kafka: &Kafka, topic: &str, count: u64, shown: &[&str]) -> Vec<Vec<String>> {
    let printed = kafka.consume(topic, count, &[shown, &["null.literal=NONE"]].concat());
    let text = String::from_utf8(printed).unwrap();
    text.lines().map(|line| line.split('\t').map(String::from).collect()).collect()
}

fn the_change_stream_example_is_a_valid_history_of_each_row(kafka: &Kafka) {
    let folder = Folder::with_example("change-stream");
    let options = "orders.jsonl\", options: { create.partitions: 5, timestamp: send }";
    folder.write("scenario.yaml", folder.text("scenario.yaml").replace("orders.jsonl\"", options));
    let summary = folder
        .run(&format!("--duration 40s --agents 2 --threads 2 --to orders={}/rows", kafka.url));
    let mut rows = HashMap::new();
    let mut tombstones = 0;
    for line in printed(kafka, "rows", Counts::of(&summary, "orders").sent, &["print.key=true"]) {
        if line[1] == "NONE" {
            assert_eq!(rows.remove(&line[0]), Some(Value::Null), "{line:?}");
            tombstones += 1;
        } else {
            let change: Value = line[1].parse().unwrap();
            let before = rows.insert(line[0].clone(), change["after"].clone());
            assert_eq!(before.unwrap_or_default(), change["before"], "{line:?}");
        }
    }
    assert!(tombstones > 100 && rows.len() > 1000, "{tombstones} {}", rows.len());
}

fn a_record_has_its_own_partition_and_timestamp(kafka: &Kafka) {
    let folder = Folder::with_scenario(&format!(
        "version: 1\noutputs: {{ out: {{ to: '{}/placed', options: {{ create.partitions: 3, create.retention.ms: 7200000 }} }} }}\n\
         params: {{ age: 1h }}\nload: {{ all: {{ count: 30, do: [emit: {{ output: out, key: same, partition: '${{index % 3}}',\n  \
           timestamp: '${{now - age - index * 1s}}', value: '${{[index % 3, millis(now - age) - index * 1000]}}' }}] }} }}",
        kafka.url
    ));
    assert_eq!(folder.run("")["warnings"], json!([]));
    let lines = printed(kafka, "placed", 30, &["print.timestamp=true", "print.partition=true"]);
    assert_eq!(lines.len(), 30);
    for line in lines {
        let value: Value = line[2].parse().unwrap();
        assert_eq!(
            line[..2],
            [format!("CreateTime:{}", value[1]), format!("Partition:{}", value[0])]
        );
    }
    let ended = folder.throng("run scenario.yaml --fast --set age=3h");
    ended.expect(0).says("older than the topic keeps records");
}

fn keys_stay_in_order_while_connections_are_cut_and_batches_are_sent_again(kafka: &Kafka) {
    let proxy = KafkaProxy::start(&kafka.address);
    let folder = Folder::with_scenario(&format!(
        "version: 1\nseed: 1\nduration: 6s\n\
         outputs: {{ out: {{ to: 'kafka://{}/cut', ordered: true, options: {{ create.partitions: 3 }} }} }}\n\
         load: {{ all: {{ rate: 2000/s, do: [emit: {{ output: out, key: '${{index % 7}}', value: '${{{{key: index % 7, n: index}}}}' }}] }} }}",
        proxy.servers
    ));
    let mut run = Running::start(&folder, "run scenario.yaml --out out --agents 2 --threads 2");
    wait_until("records arrive", || (0..3).any(|partition| kafka.end_of("cut", partition) > 0));
    for _ in 0..4 {
        proxy.brokers[0].cut_after(Duration::from_millis(300));
        std::thread::sleep(Duration::from_millis(600));
    }
    let ended = run.wait();
    let counts = Counts::of(&folder.json("out/summary.json"), "out");
    let found = values(&kafka.address, "cut");
    // A busy machine may shed some, which leaves gaps and no disorder.
    assert!(counts.sent > 6000 && counts.sent == found.len() as u64, "{}", ended.stderr);
    for versions in by_key(found).values() {
        assert!(versions.is_sorted_by(|a, b| a["n"].as_u64() < b["n"].as_u64()));
    }
}

#[test]
fn tombstones_partitions_timestamps_and_order_reach_the_broker() {
    let kafka = Kafka::plain();
    the_change_stream_example_is_a_valid_history_of_each_row(&kafka);
    a_record_has_its_own_partition_and_timestamp(&kafka);
    keys_stay_in_order_while_connections_are_cut_and_batches_are_sent_again(&kafka);
}

/// The latest version of a subject, and the five bytes that begin a message of it.
fn latest(registry: &str, subject: &str) -> (Value, Vec<u8>) {
    let answer = ask(registry, &format!("GET {API}/subjects/{subject}/versions/latest"), "");
    let version: Value = answer.split_once("\r\n\r\n").unwrap().1.parse().unwrap();
    let id = version["id"].as_u64().unwrap() as u32;
    (version, [&[0][..], &id.to_be_bytes()].concat())
}

#[test]
fn registered_keys_and_json_are_decoded_by_the_reference_libraries_and_by_observers() {
    let (folder, kafka) = (Folder::new(), Kafka::plain());
    let (_server, registry) = registry(&folder);
    folder.write(
        "key.avsc",
        r#"{"type": "record", "name": "K", "fields": [{"name": "id", "type": "long"}]}"#,
    );
    folder.write("long.avsc", r#""long""#);
    folder.write("key.proto", "syntax = \"proto3\";\nmessage K { int64 id = 1; }\n");
    folder.write("key.json", r#"{"type": "object", "properties": {"id": {"type": "integer"}}}"#);
    folder.write("value.json", r#"{"type": "object", "properties": {"n": {"type": "integer"}}}"#);
    let topics = [
        ("avro", "avro", "key.avsc", "{id: index + 1}"),
        ("long", "avro", "long.avsc", "index + 1"),
        ("proto", "protobuf", "key.proto", "{id: index + 1}"),
        ("json", "json", "key.json", "{id: index + 1}"),
    ];
    let [mut outputs, mut actions, mut observers] = [const { String::new() }; 3];
    for (name, format, schema, key) in topics {
        let url = format!("'{}/{name}'", kafka.url);
        let shared = format!("key_format: {format}, registry: '{registry}{API}'");
        outputs += &format!(
            "  {name}: {{ to: {url}, {shared}, key_schema: {schema}, schema: value.json, options: {{ create: true }} }}\n"
        );
        actions +=
            &format!("emit: {{ output: {name}, key: '${{{key}}}', value: '${{{{n: index}}}}' }}, ");
        observers += &format!(
            "  {name}-back: {{ from: {url}, {shared}, expect: {{ output: {name}, fields: [n] }}, within: 8s }}\n"
        );
    }
    let scenario = format!(
        "version: 1\noutputs:\n{outputs}load: {{ all: {{ count: 100, do: [{actions}] }} }}\nobserve:\n{observers}"
    );
    folder.write("scenario.yaml", &scenario);
    let summary = folder.run("--threads 1");

    let mut keys = HashMap::new();
    for (name, ..) in topics {
        assert_eq!(figures(&summary, &format!("{name}-back"), ["matched"]), [100], "{summary}");
        let (of_value, value_id) = latest(&registry, &format!("{name}-value"));
        let (of_key, key_id) = latest(&registry, &format!("{name}-key"));
        assert_eq!(of_value["schemaType"], "JSON");
        let unframed =
            messages(&kafka.address, name).into_iter().enumerate().map(|(n, message)| {
                let json = format!("{{\"n\":{n}}}");
                assert_eq!(message.value.unwrap(), [&value_id, json.as_bytes()].concat());
                message.key.unwrap().strip_prefix(&key_id[..]).unwrap().to_vec()
            });
        keys.insert(name, Vec::from_iter(unframed));
        folder.write(&format!("{name}.schema"), of_key["schema"].as_str().unwrap());
    }
    assert_eq!(keys["json"][41], b"{\"id\":42}");
    for (name, last) in [("avro", "{\"id\": 100}"), ("long", "100")] {
        folder.write("keys.bin", keys[name].concat());
        let mut python = Command::new("/usr/bin/python3");
        python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/read_avro.py"));
        python.arg(format!("{name}.schema")).arg("keys.bin").current_dir(folder.path(""));
        let text = String::from_utf8(output_of(&mut python)).unwrap();
        assert_eq!((text.lines().count(), text.lines().last()), (100, Some(last)));
    }
    // The zero stands for the first message of the file.
    folder.write("key.bin", keys["proto"][41].strip_prefix(&[0]).unwrap());
    let mut protoc = Command::new("protoc");
    protoc.args(["--decode=K", "proto.schema"]).current_dir(folder.path(""));
    assert_eq!(
        output_of(protoc.stdin(std::fs::File::open(folder.path("key.bin")).unwrap())),
        b"id: 42\n"
    );

    let outputs_only = scenario.split("observe:").next().unwrap();
    let strict = |more: &str| {
        let strict = format!("registry: {{ url: '{registry}{API}', register: false, {more} }}");
        folder.write(
            "scenario.yaml",
            outputs_only.replace(&format!("registry: '{registry}{API}'"), &strict),
        );
        folder.throng("run scenario.yaml --fast --threads 1")
    };
    strict("").expect(0);
    strict("key_subject: unknown").expect(3).says("404");
}
