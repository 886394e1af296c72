//! Avro and Protobuf, judged by the libraries of each, and drafts made from schemas.

use apache_avro::types::Value as Avro;
use prost_reflect::DynamicMessage;
use serde_json::{Value, json};

use crate::support::web::Web;
use crate::support::{Counts, Folder};

const START: i64 = 1_767_225_600;

#[test]
fn an_avro_file_is_a_container_that_the_library_reads() {
    let folder = Folder::with_schemas();
    folder.run("");
    let bytes = folder.bytes("out/orders.avro");
    let records = Vec::from_iter(apache_avro::Reader::new(&bytes[..]).unwrap().map(Result::unwrap));
    assert_eq!(records.len(), 1000);
    for (index, record) in (0..).zip(records) {
        let Avro::Record(fields) = record else { panic!("{record:?}") };
        let decimal =
            |units: i64| Avro::Decimal(apache_avro::Decimal::new(units.to_be_bytes()).unwrap());
        let note = [Avro::Null, Avro::Double(1.5), Avro::Long(2), "three".into()]
            [index as usize % 4]
            .clone();
        let line = Avro::Record(vec![
            ("sku".into(), format!("é{index}").into()),
            ("count".into(), Avro::Int(1)),
        ]);
        let expected = [
            Avro::Long(index),
            Avro::TimestampMicros(START * 1_000_000 + index * 1000),
            Avro::Date((START / 86_400) as i32),
            decimal((index - 500) * 128),
            decimal(-1),
            Avro::Enum(1, "CASH".into()),
            Avro::Union(index as u32 % 4, note.into()),
            Avro::Array(vec![line]),
            Avro::Map(Default::default()),
            Avro::Union(0, Avro::Null.into()),
        ];
        assert_eq!(Vec::from_iter(fields.into_iter().skip(1).map(|(_, value)| value)), expected);
    }
}

#[test]
fn a_protobuf_file_has_each_message_after_its_length() {
    let folder = Folder::with_schemas();
    folder.run("");
    let pool = protox::Compiler::new([folder.path("")])
        .unwrap()
        .open_file("shop/order.proto")
        .unwrap()
        .descriptor_pool();
    let (bytes, mut numbers) = (folder.bytes("out/orders.pb"), Vec::new());
    let mut rest = &bytes[..];
    while let Some((length, after)) = rest.split_first() {
        let (own, next) = after.split_at(usize::from(*length));
        let order =
            DynamicMessage::decode(pool.get_message_by_name("shop.Order").unwrap(), own).unwrap();
        numbers.push(order.get_field_by_name("number").unwrap().as_i32().unwrap());
        rest = next;
    }
    assert_eq!(numbers, Vec::from_iter(-500..500));
    let shown = folder.throng("preview scenario.yaml -n 2").expect(0).stdout;
    let shown = Vec::from_iter(shown.lines().map(|line| line.parse::<Value>().unwrap()));
    assert_eq!([&shown[1]["amount"], &shown[1]["fee"]], [-638.72, -0.0001]);
    let expected = json!({
        "id": "o1", "number": -499, "at": "2026-01-01T00:00:00.001000Z", "amount": { "cents": -1, "currency": "EUR" },
        "method": "CASH", "counts": [1, 1], "tags": { "7": 0.5 }, "note": "hello", "online": true, "parts": [],
    });
    assert_eq!(shown[3], expected);
}

#[test]
fn a_tree_that_does_not_fit_is_refused_before_the_run() {
    for (file, old, new, cause) in [
        ("scenario.yaml", "number: ${index}\n", "numbr: ${index}\n", "did you mean `number`"),
        ("scenario.yaml", "              day: ${now}\n", "", "`day` is missing"),
        (
            "scenario.yaml",
            "number: ${index}\n",
            "number: ${index / 2}\n",
            "wants an integer, not a number",
        ),
        ("scenario.yaml", "[CASH]", "[CASH, CHEQUE]", "one of CARD, CASH, not `CHEQUE`"),
        ("scenario.yaml", "-0.0001", "0.00001", "4 of them after the point"),
        ("scenario.yaml", "{ sku:", "{ count: x, sku:", "wants an integer"),
        ("scenario.yaml", "currency: EUR", "currency: 5", "wants a string"),
        ("scenario.yaml", "method: CASH", "method: cash", "one of CARD, CASH"),
        ("scenario.yaml", "message: Order", "message: Ordr", "did you mean `Order`"),
        ("scenario.yaml", "format: avro, ", "", "add `format: avro`"),
        ("order.avsc", "\"long\" },", "\"lng\" },", "lng"),
        ("shop/money.proto", "cents = 1;", "cents = ;", "shop/money.proto:5:"),
        ("shop/order.proto", "shop/money", "shop/mony", "imports `shop/mony.proto`"),
    ] {
        let folder = Folder::with_schemas();
        folder.write(file, folder.text(file).replacen(old, new, 1));
        folder.throng("run scenario.yaml --out out").expect(2).says(cause).says("scenario.yaml:");
        assert!(!folder.path("out").exists());
    }
}

#[test]
fn a_value_that_turns_out_too_large_fails_its_action_alone() {
    let folder = Folder::with_schemas();
    folder.write(
        "scenario.yaml",
        folder.text("scenario.yaml").replace("(index - 500) * 1.28", "index * 100000"),
    );
    folder.throng("run scenario.yaml --fast --out out").expect(1);
    let summary = folder.json("out/summary.json");
    let counts = Counts::of(&summary, "avro");
    assert_eq!((counts.sent, counts.failed), (100, 900));
    assert!(
        summary["errors"][0]["message"]
            .as_str()
            .unwrap()
            .starts_with("field `amount`: the schema wants a decimal")
    );
    assert_eq!(
        apache_avro::Reader::new(&folder.bytes("out/orders.avro")[..]).unwrap().flatten().count(),
        100
    );
}

#[test]
fn the_registry_is_asked_once_and_if_it_fails_nothing_is_sent() {
    let (folder, kafka) = (Folder::with_schemas(), crate::kafka::mock(1));
    let registry = Web::start(|_| (200, r#"{"id": 258}"#.into()));
    let to = format!("--to avro=kafka://{}/orders --to proto=null:", kafka.bootstrap_servers());
    let failing =
        Web::start(|_| (500, r#"{"error_code": 50001, "message": "the store is down"}"#.into()));
    let refused =
        folder.throng(&format!("run scenario.yaml --fast {to} --set registry={}", failing.url));
    refused.expect(3).says("answered 500").says("the store is down");
    assert_eq!(crate::kafka::held(&kafka), [0]);

    let summary =
        folder.run(&format!("--duration 100s --threads 2 {to} --set registry={}", registry.url));
    assert_eq!(
        (Counts::of(&summary, "avro").sent, crate::kafka::held(&kafka)),
        (100_000, vec![100_000])
    );
    let calls = registry.requests();
    assert_eq!((calls.len(), &*calls[0].path), (1, "/subjects/orders-value/versions"));
    assert_eq!(calls[0].json(), json!({ "schema": folder.text("order.avsc") }));
}

#[test]
fn a_draft_from_each_kind_of_schema_runs() {
    let schema = json!({
        "$defs": { "node": { "properties": { "next": { "$ref": "#/$defs/node" }, "ok": { "type": "boolean" } } } },
        "type": "object",
        "properties": {
            "a b": { "enum": ["${x}", "42", 7] },
            "age": { "type": ["null", "integer"], "minimum": 18, "exclusiveMaximum": 21 },
            "code": { "type": "string", "minLength": 3, "maxLength": 3 },
            "seen": { "type": "array", "maxItems": 2, "items": { "type": "string", "format": "date-time" } },
            "chain": { "$ref": "#/$defs/node" },
        },
    });
    for (from, draft) in [
        ("order.avsc", "order"),
        ("shop/order.proto --message Order", "order"),
        ("user.schema.json", "user"),
    ] {
        let folder = Folder::with_schemas();
        folder.write("user.schema.json", schema.to_string());
        folder.throng(&format!("init --from {from}")).expect(0);
        folder.write("scenario.yaml", folder.text(&format!("{draft}.yaml")));
        assert_eq!(
            Counts::of(&folder.run(""), "records").sent,
            1000,
            "{}",
            folder.text("scenario.yaml")
        );
        folder.throng(&format!("init --from {from}")).expect(2).says("exists already");
        for user in (draft == "user").then(|| folder.lines("out/user.jsonl")).into_iter().flatten()
        {
            assert!(
                schema["properties"]["a b"]["enum"].as_array().unwrap().contains(&user["a b"]),
                "{user}"
            );
            assert!(
                (18..21).contains(&user["age"].as_u64().unwrap())
                    && user["code"].as_str().unwrap().len() == 3
            );
            assert!(
                user["seen"].as_array().unwrap().len() <= 2 && user["chain"]["ok"].is_boolean()
            );
        }
    }
}
