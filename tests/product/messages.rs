//! Tombstones, partitions, timestamps, encoded keys and JSON Schema's wire format, against
//! librdkafka's mock cluster. `tests/interop` has the real broker and registry.

use serde_json::{Value, json};

use crate::kafka::mock;
use crate::support::kafka_topic::messages;
use crate::support::web::Web;
use crate::support::{Counts, Folder, figures};

const START_MILLIS: i64 = 1_767_225_600_000;
const KEY_SCHEMA: &str = r#"{"type": "record", "name": "K", "fields": [
    {"name": "shop", "type": "string"}, {"name": "id", "type": "long"}]}"#;
const JSON_SCHEMA: &str = r#"{"type": "object", "properties": {"n": {"type": "integer"}}}"#;

/// A hundred actors, one each millisecond, do the `actions`.
fn sending(output: &str, actions: &str, more: &str) -> Folder {
    let folder = Folder::with_scenario(&format!(
        "version: 1\nseed: 1\nstart: 2026-01-01T00:00:00Z\nduration: 100ms\n\
         outputs: {{ out: {{ {output} }} }}\nload: {{ all: {{ rate: 1000/s, do: [{actions}] }} }}\n{more}"
    ));
    folder.write("key.avsc", KEY_SCHEMA);
    folder.write("key.proto", "syntax = \"proto3\"; message K { int64 id = 1; string shop = 2; }");
    folder.write("value.json", JSON_SCHEMA);
    folder
}

const WRITE_AND_DELETE: &str = "emit: { output: out, key: '${index}', value: '${{n: index}}' }, \
                                emit: { output: out, key: '${index}', tombstone: true }";

#[test]
fn a_tombstone_has_no_value_and_a_null_value_stays_the_text_null() {
    let kafka = mock(1);
    let servers = kafka.bootstrap_servers();
    let actions = "emit: { output: out, key: a, tombstone: true }, \
                   emit: { output: out, key: b, value: null }, \
                   emit: { output: out, key: c, value: 1, tombstone: false }";
    let folder = sending(&format!("to: 'kafka://{servers}/orders'"), actions, "");
    assert_eq!(Counts::of(&folder.run("--duration 1ms --threads 1"), "out").sent, 3);
    let found = Vec::from_iter(messages(&servers, "orders").into_iter().map(|m| (m.key, m.value)));
    let some = |text: &str| Some(Vec::from(text));
    assert_eq!(found, [(some("a"), None), (some("b"), some("null")), (some("c"), some("1"))]);
    assert!(folder.throng("preview scenario.yaml -n 3").stdout.starts_with("null\nnull\n1\n"));
}

#[test]
fn no_fault_gives_a_tombstone_a_value() {
    let kafka = mock(1);
    let servers = kafka.bootstrap_servers();
    let faults = "faults: { corrupt: 50%, duplicate: 25%, late: { share: 25%, by: 5ms } }";
    let output = format!("to: 'kafka://{servers}/orders', {faults}, truth: {{ to: 'file:truth' }}");
    let folder = sending(&output, "emit: { output: out, key: '${index}', tombstone: true }", "");
    folder.run("--threads 1");
    let found = messages(&servers, "orders");
    assert!(found.len() > 110 && found.iter().all(|message| message.value.is_none()), "{found:?}");
    assert!(!folder.text("out/truth").contains("corrupt"));

    folder.run("--to out=file:out.jsonl");
    assert_eq!(folder.text("out/out.jsonl"), "null\n".repeat(found.len()));
}

#[test]
fn an_observer_expects_no_result_of_a_tombstone() {
    for matching in ["key: n,", ""] {
        let kafka = mock(2);
        let url = format!("'kafka://{}/orders'", kafka.bootstrap_servers());
        let observe = format!(
            "observe: {{ back: {{ from: {url}, {matching} expect: {{ output: out }}, within: 2s }} }}"
        );
        let summary = sending(&format!("to: {url}"), WRITE_AND_DELETE, &observe).run("--threads 1");
        assert_eq!(Counts::of(&summary, "out").sent, 200);
        assert_eq!(figures(&summary, "back", ["expected", "matched", "lost"]), [100, 100, 0]);
    }
}

#[test]
fn a_record_goes_to_its_partition_with_its_timestamp() {
    for options in ["", "timestamp: send"] {
        let kafka = mock(4);
        let servers = kafka.bootstrap_servers();
        let emit = "emit: { output: out, key: same, value: '${index}', partition: '${index % 4}', \
                    timestamp: '${if(index < 50, now - 1h, millis(now) + 7)}' }";
        let output = format!("to: 'kafka://{servers}/orders', options: {{ {options} }}");
        sending(&output, emit, "").run("--threads 1");
        let found = messages(&servers, "orders");
        assert_eq!(found.len(), 100);
        for message in found {
            let index: i64 = serde_json::from_slice(&message.value.unwrap()).unwrap();
            let millis = START_MILLIS + index + if index < 50 { -3_600_000 } else { 7 };
            assert_eq!((i64::from(message.partition), message.millis), (index % 4, millis));
        }
    }
}

#[test]
fn a_window_counts_a_record_at_its_timestamp() {
    let kafka = mock(1);
    let servers = kafka.bootstrap_servers();
    // The second output plays the pipeline, with the one result that is right.
    kafka.create_topic("totals", 1, 1).unwrap();
    let run = |timestamp: &str| {
        let folder = Folder::with_scenario(&format!(
            "version: 1\nstart: 2026-01-01T00:00:00Z\n\
             outputs: {{ out: {{ to: 'kafka://{servers}/orders' }}, job: {{ to: 'kafka://{servers}/totals' }} }}\n\
             load:\n  all: {{ count: 5, do: [emit: {{ output: out, value: '${{{{n: 1}}}}', timestamp: {timestamp} }}] }}\n  \
               job: {{ count: 1, after: all, do: [emit: {{ output: job, value: '${{{{since: now - 1h - elapsed, n: 5}}}}' }}] }}\n\
             observe: {{ totals: {{ from: 'kafka://{servers}/totals', within: 2s,\n  \
               expect: {{ output: out, window: 1s }}, window_start: since, count: n }} }}"
        ));
        let status = folder.throng("run scenario.yaml --fast --out out --threads 1").status;
        (status, figures(&folder.json("out/summary.json"), "totals", ["correct"]))
    };
    assert_eq!(run("'${now - 1h}'"), (Some(0), [1]));
    assert_eq!(run("null").1, [0]);
}

#[test]
fn a_partition_that_the_topic_lacks_fails_its_records_alone() {
    let kafka = mock(2);
    let output = format!("to: 'kafka://{}/orders'", kafka.bootstrap_servers());
    let folder = sending(&output, "emit: { output: out, value: 1, partition: '${index % 4}' }", "");
    folder
        .throng("run scenario.yaml --fast --out out --threads 1")
        .expect(3)
        .says("no such `partition`");
    let counts = Counts::of(&folder.json("out/summary.json"), "out");
    assert_eq!((counts.sent, counts.failed), (50, 50));
}

#[test]
fn metadata_that_turns_out_wrong_fails_its_action() {
    for (metadata, cause) in [
        ("key: '${if(index == 3, null, 1)}', tombstone: true", "a tombstone's key is null"),
        ("value: 1, partition: '${if(index == 3, -1, 0)}'", "a partition is from 0"),
        ("value: 1, timestamp: '${abs(index - 3)}'", "a timestamp is from 1 ms after 1970"),
    ] {
        let folder = sending("to: 'null:'", &format!("emit: {{ output: out, {metadata} }}"), "");
        folder.throng("run scenario.yaml --fast --out out --threads 1").expect(1).says(cause);
        let counts = Counts::of(&folder.json("out/summary.json"), "out");
        assert_eq!((counts.sent, counts.failed), (99, 1));
    }
}

/// A registry in which the key's schema has the id 7, and `value.json` has 258.
fn registry() -> Web {
    Web::start(|request| {
        let answer = match &*request.path {
            "/subjects/orders-key/versions" => json!({ "id": 7 }),
            "/subjects/orders-value/versions" => json!({ "id": 258 }),
            "/schemas/ids/7" => json!({ "schema": KEY_SCHEMA }),
            "/schemas/ids/258" => json!({ "schema": JSON_SCHEMA, "schemaType": "JSON" }),
            _ => return (404, json!({ "error_code": 40403 }).to_string()),
        };
        (200, answer.to_string())
    })
}

const KEYED: &str =
    "emit: { output: out, key: \"${{id: index, shop: 'a'}}\", value: '${{n: index}}' }";

#[test]
fn a_registered_key_and_json_value_begin_with_the_ids_of_their_subjects() {
    let (kafka, registry) = (mock(1), registry());
    let servers = kafka.bootstrap_servers();
    let output = format!(
        "to: 'kafka://{servers}/orders', schema: value.json, key_format: avro, key_schema: key.avsc, \
         registry: '{}', faults: {{ corrupt: 20% }}",
        registry.url
    );
    let folder = sending(&output, KEYED, "");
    folder.run("--threads 1");
    let mut damaged = 0;
    for (index, message) in (0_u8..60).zip(messages(&servers, "orders")) {
        // Avro writes a length or a number as twice its value.
        assert_eq!(message.key.unwrap(), [0, 0, 0, 0, 7, 2, b'a', 2 * index]);
        let value = message.value.unwrap();
        assert_eq!(value[..5], [0, 0, 0, 1, 2]);
        match serde_json::from_slice::<Value>(&value[5..]) {
            Ok(record) => assert_eq!(record, json!({ "n": index })),
            Err(_) => damaged += 1,
        }
    }
    assert!((3..30).contains(&damaged), "{damaged}");
    let bodies = Vec::from_iter(registry.requests().iter().map(|request| request.json()));
    let of_value = json!({ "schema": JSON_SCHEMA, "schemaType": "JSON" });
    assert_eq!(bodies, [of_value, json!({ "schema": KEY_SCHEMA })]);

    // A file has no use for a registry.
    folder.write("scenario.yaml", folder.text("scenario.yaml").replace("20%", "0%"));
    assert!(folder.throng("preview scenario.yaml").stdout.starts_with("{\"n\":0}\n"));
    folder.run("--to out=file:out.jsonl");
    assert_eq!(
        (&folder.lines("out/out.jsonl")[1], registry.requests().len()),
        (&json!({ "n": 1 }), 2)
    );
}

/// Sends to one topic, has a second output play a pipeline that writes `result_key` in the format
/// that the observer reads, and gives the exit status, `matched` and `unreadable`.
fn observed(sent: &str, written: &str, result_key: &str, read: &str) -> (Option<i32>, [u64; 2]) {
    let kafka = mock(2);
    kafka.create_topic("input", 2, 1).unwrap();
    let url = format!("kafka://{}", kafka.bootstrap_servers());
    let output = format!("to: '{url}/input', {sent} }}, job: {{ to: '{url}/orders', {written}");
    let actions = format!(
        "{KEYED}, emit: {{ output: job, key: \"${{{result_key}}}\", value: '${{{{n: index}}}}' }}"
    );
    let observe = format!(
        "observe: {{ back: {{ from: '{url}/orders', expect: {{ output: out }}, within: 2s, {read} }} }}"
    );
    let folder = sending(&output, &actions, &observe);
    let ended = folder.throng("run scenario.yaml --fast --out out --threads 1");
    assert_ne!(ended.status, Some(2), "{}", ended.stderr);
    (ended.status, figures(&folder.json("out/summary.json"), "back", ["matched", "unreadable"]))
}

#[test]
fn an_observer_compares_keys_as_they_decode_whatever_their_formats() {
    let avro = "key_format: avro, key_schema: key.avsc";
    let protobuf = "key_format: protobuf, key_schema: key.proto";
    let json = "key_format: json";
    let right = "{shop: 'a', id: index}";
    let one_wrong = "{shop: if(index == 9, 'b', 'a'), id: index}";
    let cases = [
        (avro, protobuf, right, protobuf, (Some(0), [100, 0])),
        (protobuf, json, right, json, (Some(0), [100, 0])),
        (json, avro, right, avro, (Some(0), [100, 0])),
        (avro, avro, one_wrong, avro, (Some(1), [99, 0])),
        (avro, avro, right, json, (Some(3), [0, 100])),
    ];
    // Each run spends most of its time waiting.
    std::thread::scope(|scope| {
        for (sent, written, key, read, expected) in cases {
            scope.spawn(move || {
                assert_eq!(
                    observed(sent, written, key, read),
                    expected,
                    "{sent}; {written}; {read}"
                );
            });
        }
    });
}

#[test]
fn an_observer_reads_registered_keys_and_json_and_finds_a_field_that_only_the_key_has() {
    let registry = registry();
    let read = format!("key_format: avro, registry: '{}'", registry.url);
    let written = format!("{read}, key_schema: key.avsc, schema: value.json");
    let right = "{shop: 'a', id: index}";
    std::thread::scope(|scope| {
        for matching in ["", "key: n", "key: id"] {
            let (written, read) = (&written, format!("{read}, {matching}"));
            scope.spawn(move || {
                assert_eq!(
                    observed("key_format: json", written, right, &read),
                    (Some(0), [100, 0])
                );
            });
        }
        assert_eq!(observed("", &written, right, "key: n").1, [0, 100]);
    });
}

#[test]
fn what_cannot_be_sent_or_compared_is_refused_when_the_file_loads() {
    let kafka = "to: 'kafka://localhost:1/orders'";
    let registered = format!("{kafka}, registry: 'http://localhost:1'");
    let avro = format!("{kafka}, key_format: avro, key_schema: key.avsc");
    let tombstone = "key: a, tombstone: true";
    for (output, emit, cause) in [
        (kafka, "key: a", "`value` is missing"),
        (kafka, "tombstone: true", "a tombstone needs a `key`"),
        (kafka, "key: a, value: 1, tombstone: true", "a tombstone has no `value`"),
        ("to: 'nats://localhost:1/a'", tombstone, "cannot carry a tombstone"),
        ("to: 'http://localhost:1'", tombstone, "cannot carry a tombstone"),
        ("to: 'file:a', format: csv", tombstone, "cannot carry a tombstone"),
        (kafka, "value: 1, partition: -1", "a partition is from 0"),
        (kafka, "value: 1, partition: first", "expected an integer"),
        (kafka, "value: 1, timestamp: 5s", "expected a time"),
        (&avro, "value: 1, key: '${{id: index}}'", "`shop` is missing"),
        (&format!("{kafka}, key_schema: key.avsc"), "value: 1", "add `key_format: avro`"),
        (&format!("{kafka}, key_format: avro"), "value: 1", "`key_schema` is missing"),
        (&format!("{kafka}, schema: value.json"), "value: 1", "only with a `registry`"),
        (&registered, "value: 1", "no schema for this `registry`"),
        (&format!("{registered}, schema: far.json"), "value: 1", "`$ref` to `other.json`"),
        (
            "to: 'http://localhost:1', registry: 'http://localhost:1', schema: value.json, options: { batch: 2 }",
            "value: 1",
            "cannot be told apart in a `batch`",
        ),
    ] {
        let folder = sending(output, &format!("emit: {{ output: out, {emit} }}"), "");
        folder.write("far.json", r#"{"items": [{"$ref": "other.json"}]}"#);
        folder.throng("check scenario.yaml").expect(2).says(cause).says("scenario.yaml:");
    }
    let observe = "observe: { back: { from: 'kafka://localhost:1/a', expect: { output: out } } }";
    let ended = sending(&avro, KEYED, observe).throng("check scenario.yaml");
    ended.expect(2).says("must both have a `key_format`, or neither");
}
