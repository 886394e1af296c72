//! Kafka, against librdkafka's mock cluster. `tests/interop` has the real broker.

use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;

use crate::support::{Counts, Folder, figures, free_port};

type Mock = MockCluster<'static, DefaultProducerContext>;

/// It has the topic `orders`.
pub fn mock(partitions: i32) -> Mock {
    let cluster = MockCluster::new(1).unwrap();
    cluster.create_topic("orders", partitions, 1).unwrap();
    cluster
}

/// How many records each partition has taken.
pub fn held(cluster: &Mock) -> Vec<i64> {
    let consumer: BaseConsumer =
        ClientConfig::new().set("bootstrap.servers", cluster.bootstrap_servers()).create().unwrap();
    let patience = Duration::from_secs(10);
    let partitions =
        consumer.fetch_metadata(Some("orders"), patience).unwrap().topics()[0].partitions().len();
    (0..partitions as i32)
        .map(|partition| consumer.fetch_watermarks("orders", partition, patience).unwrap().1)
        .collect()
}

fn sending(servers: &str, options: &str, key: &str, more: &str) -> Folder {
    Folder::with_scenario(&format!(
        "version: 1\noutputs: {{ out: {{ to: 'kafka://{servers}/orders', options: {{ {options} }} }} }}\n\
         load: {{ all: {{ count: 500, do: [emit: {{ output: out, key: '{key}', value: 1 }}] }} }}\n{more}"
    ))
}

#[test]
fn a_key_goes_to_the_partition_that_javas_client_gives() {
    let kafka = mock(32);
    sending(&kafka.bootstrap_servers(), "", "fd7af248-ce5c-46a5-93d7-1c0c9005b99d", "").run("");
    assert_eq!(held(&kafka)[26], 500);
}

#[test]
fn an_observer_with_no_key_matches_by_the_messages_own() {
    let kafka = mock(3);
    let servers = kafka.bootstrap_servers();
    let observe = format!(
        "observe: {{ back: {{ from: 'kafka://{servers}/orders', expect: {{ output: out }}, within: 3s }} }}"
    );
    let folder = sending(&servers, "compression.type: zstd", "${index}", &observe);
    // The second does not see the records of the first.
    for _ in 0..2 {
        assert_eq!(
            figures(&folder.run(""), "back", ["found", "matched", "out_of_order"]),
            [500, 500, 0]
        );
    }
}

#[test]
fn a_broker_that_is_down_is_named_and_one_that_stays_down_leaves_records_unknown() {
    let down = sending(&format!("127.0.0.1:{}", free_port()), "", "a", "");
    down.throng("run scenario.yaml").expect(3).says("Connection refused");

    let kafka = mock(1);
    let folder = sending(&kafka.bootstrap_servers(), "delivery.timeout.ms: 500", "a", "");
    folder.write(
        "scenario.yaml",
        folder.text("scenario.yaml").replace("count: 500", "rate: 100/s, for: 3s"),
    );
    let mut run = crate::support::running::Running::start(&folder, "run scenario.yaml --out out");
    crate::support::running::wait_until("some have arrived", || held(&kafka)[0] > 20);
    kafka.broker_down(1).unwrap();
    run.wait().expect(3).says("did not acknowledge a record");
    kafka.broker_up(1).unwrap();
    let (counts, held) =
        (Counts::of(&folder.json("out/summary.json"), "out"), held(&kafka)[0] as u64);
    assert!(
        counts.unknown > 0 && (counts.sent..=counts.sent + counts.unknown).contains(&held),
        "{counts:?} {held}"
    );
}

#[test]
fn options_that_are_wrong_or_dangerous_are_refused_when_the_file_loads() {
    for (options, cause) in [
        ("lingre.ms: 5", "lingre.ms"),
        ("compression.type: zip", "compression"),
        ("acks: 1, enable.idempotence: true", "needs `acks: all`"),
        ("acks: 1, retries: 3", "could write a record twice"),
        ("timestamp: now", "one of `event`, `send`"),
        ("plugin.library.paths: a.so", "is not allowed"),
        ("bootstrap.servers: 'localhost:1'", "is not allowed"),
        ("ssl.ca.location: scenario.yaml", "not a PEM file"),
    ] {
        sending("localhost:1", options, "a", "")
            .throng("check scenario.yaml")
            .expect(2)
            .says(cause);
    }
}

#[test]
fn every_format_is_read_back_as_it_was_sent() {
    let (kafka, folder) = (mock(2), Folder::with_schemas());
    let (url, record) = (
        format!("'kafka://{}/orders'", kafka.bootstrap_servers()),
        "{ record: { cents: '${index}', currency: 'a,\"b' } }",
    );
    folder.write("money.avsc", r#"{"type": "record", "name": "M", "fields": [{"name": "cents", "type": "long"}, {"name": "currency", "type": "string"}]}"#);
    for (format, reading, value) in [
        ("csv, columns: [cents, currency]", "key: cents", record),
        ("avro, schema: money.avsc", "key: cents", record),
        ("protobuf, schema: shop/money.proto", "key: cents", record),
        ("text", "", "'line ${index}'"),
    ] {
        folder.write("scenario.yaml", format!(
            "version: 1\noutputs: {{ out: {{ to: {url}, format: {format}, faults: {{ duplicate: 10% }} }} }}\n\
             load: {{ all: {{ count: 200, do: [emit: {{ output: out, key: 'line ${{index}}', value: {value} }}] }} }}\n\
             observe: {{ back: {{ from: {url}, format: {format}, expect: {{ output: out, distinct: true }}, within: 2s, {reading} }} }}\n\
             thresholds: [back.duplicated > 0]"
        ));
        let summary = folder.run("");
        let copies = Counts::of(&summary, "out").sent - 200;
        assert_eq!(
            figures(&summary, "back", ["matched", "lost", "duplicated"]),
            [200, 0, copies],
            "{summary}"
        );
    }
}

#[test]
fn truth_and_damaged_records_are_messages_too() {
    let kafka = mock(1);
    let url = format!("'kafka://{}/orders'", kafka.bootstrap_servers());
    let folder = Folder::with_scenario(&format!(
        "version: 1\noutputs: {{ out: {{ to: {url}, faults: {{ corrupt: 20% }}, truth: {{ to: {url} }} }} }}\n\
         load: {{ all: {{ count: 200, do: [emit: {{ output: out, value: {{ record: {{ id: '${{index}}' }} }} }}] }} }}\n\
         observe: {{ back: {{ from: {url}, expect: {{ output: out }}, key: id, within: 2s }} }}\n\
         thresholds: [back.unreadable > 0, back.unexpected == 200]"
    ));
    let [matched, lost, unreadable, truths] =
        figures(&folder.run(""), "back", ["matched", "lost", "unreadable", "unexpected"]);
    assert!(
        unreadable > 10 && (matched + unreadable, lost, truths) == (200, 0, 200),
        "{matched} {unreadable} {truths}"
    );
}
