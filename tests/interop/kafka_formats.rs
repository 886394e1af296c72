//! Avro and Protobuf through a real broker and Apicurio's registry, decoded by Apache's Python
//! library and by protoc.

use std::process::Command;

use serde_json::{Value, json};

use crate::kafka_broker::Kafka;
use crate::support::http::ask;
use crate::support::running::{Running, wait_until};
use crate::support::{Folder, figures, free_port};
use crate::tshark::output_of;

pub const API: &str = "/apis/ccompat/v7";
const BETWEEN: &str = "<end of record>";

pub fn registry(folder: &Folder) -> (Running, String) {
    let (home, port) =
        (std::env::var("THRONG_APICURIO").expect("tests/interop/run installs it"), free_port());
    let mut command = Command::new("java");
    command.args([
        "-XX:TieredStopAtLevel=1",
        "-Dquarkus.http.host=127.0.0.1",
        "-Dquarkus.log.level=ERROR",
    ]);
    command
        .arg(format!("-Dquarkus.http.port={port}"))
        .arg("-jar")
        .arg(format!("{home}/apicurio-registry-app-2.6.13.Final-runner.jar"));
    let (server, url) =
        (Running::spawn(command, folder.path("registry.log")), format!("http://127.0.0.1:{port}"));
    wait_until("the registry answers", || {
        std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
            && ask(&url, &format!("GET {API}/subjects"), "").contains(" 200 ")
    });
    (server, url)
}

/// Each record without its first five bytes, and the schema that the registry has for their id.
fn records(kafka: &Kafka, topic: &str, registry: &str) -> (Vec<Vec<u8>>, String) {
    let printed = kafka.consume(topic, 1000, &[&format!("line.separator={BETWEEN}")]);
    let (mut rest, mut records) = (&printed[..], Vec::new());
    while let Some(end) = rest.windows(BETWEEN.len()).position(|bytes| bytes == BETWEEN.as_bytes())
    {
        assert_eq!(rest[..5], [0, printed[1], printed[2], printed[3], printed[4]]);
        records.push(rest[5..end].to_vec());
        rest = &rest[end + BETWEEN.len()..];
    }
    let id = u32::from_be_bytes(printed[1..5].try_into().unwrap());
    let answer = ask(registry, &format!("GET {API}/schemas/ids/{id}"), "");
    let answer: Value = answer.split_once("\r\n\r\n").unwrap().1.parse().unwrap();
    (records, answer["schema"].as_str().unwrap().into())
}

#[test]
fn the_reference_libraries_and_an_observer_decode_every_record() {
    let (folder, kafka) = (Folder::with_schemas(), Kafka::plain());
    let (_server, registry) = registry(&folder);
    let observer = |name: &str, format: &str| {
        let from =
            format!("from: '{}/{name}', format: {format}, registry: '${{registry}}'", kafka.url);
        format!("  {name}-back: {{ {from}, expect: {{ output: {name} }}, key: id, within: 8s }}\n")
    };
    let scenario = folder
        .text("scenario.yaml")
        .replace(", format:", ", options: { create: true, timestamp: send }, format:");
    folder.write(
        "scenario.yaml",
        format!(
            "{scenario}observe:\n{}{}",
            observer("avro", "avro"),
            observer("proto", "protobuf")
        ),
    );
    let flags = format!(
        "--threads 1 --to avro={0}/avro --to proto={0}/proto --set registry={registry}{API}",
        kafka.url
    );
    let summary = folder.run(&flags);
    assert_eq!(
        ["avro-back", "proto-back"].map(|name| figures(&summary, name, ["matched"])),
        [[1000]; 2],
        "{summary}"
    );

    let (avro, schema) = records(&kafka, "avro", &registry);
    folder.write("registered.avsc", schema);
    folder.write("avro.bin", avro.concat());
    let mut python = Command::new("/usr/bin/python3");
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/read_avro.py"));
    folder.write(
        "avro.jsonl",
        output_of(python.args(["registered.avsc", "avro.bin"]).current_dir(folder.path(""))),
    );
    let decoded = folder.lines("avro.jsonl");
    assert!(decoded.iter().map(|record| record["number"].as_u64().unwrap()).eq(0..1000));
    let fields = ["at", "day", "amount", "fee", "method", "note", "lines"]
        .map(|name| decoded[1][name].clone());
    let expected = json!(["2026-01-01 00:00:00.001000+00:00", "2026-01-01", "-638.72", "-0.0001", "CASH", 1.5, [{ "sku": "é1", "count": 1 }]]);
    assert_eq!(json!(fields), expected);

    // As the `parts` of one order, since protoc decodes one message. Each begins with the way to the second of its file.
    let (proto, schema) = records(&kafka, "proto", &registry);
    assert!(proto.iter().all(|record| record[..2] == [2, 2]) && schema.contains("message Order"));
    folder.write(
        "proto.bin",
        Vec::from_iter(
            proto
                .iter()
                .flat_map(|record| [&[11 << 3 | 2, record.len() as u8 - 2], &record[2..]].concat()),
        ),
    );
    let mut protoc = Command::new("protoc");
    protoc.args(["--decode=shop.Order", "shop/order.proto"]).current_dir(folder.path(""));
    let text = String::from_utf8(output_of(
        protoc.stdin(std::fs::File::open(folder.path("proto.bin")).unwrap()),
    ))
    .unwrap();
    let parts = Vec::from_iter(
        text.split("parts ").skip(1).map(|part| Vec::from_iter(part.split_whitespace()).join(" ")),
    );
    let expected = "{ id: \"o1\" number: -499 at { seconds: 1767225600 nanos: 1000000 } amount { cents: -1 currency: \"EUR\" } \
                    method: CASH counts: 1 counts: 1 tags { key: 7 value: 0.5 } note { value: \"hello\" } online: true }";
    assert_eq!((parts.len(), &*parts[1]), (1000, expected));

    let strict = scenario.replacen(
        "registry: \"${registry}\"",
        "registry: { url: \"${registry}\", register: false }",
        1,
    );
    folder.write("scenario.yaml", &strict);
    folder.run(&flags);
    folder.write(
        "scenario.yaml",
        strict.replace("register: false", "register: false, subject: unknown"),
    );
    folder.throng(&format!("run scenario.yaml {flags}")).expect(3).says("404");
}
