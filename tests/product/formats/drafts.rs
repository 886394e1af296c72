//! `throng init --from` drafts values that meet the schema, and names what it leaves out.

use std::collections::BTreeSet;

use prost_reflect::DynamicMessage;
use serde_json::{Value, json};

use crate::support::{Folder, text_of};

/// Drafts a scenario and runs it. Gives its folder, and the constraints that were left out.
fn draft(file: &str, schema: &str) -> (Folder, Vec<String>) {
    let folder = Folder::new();
    folder.write(file, schema);
    let said = folder.throng(&format!("init --from {file}")).expect(0).stderr;
    let left_out = said.lines().skip_while(|line| !line.starts_with("warning")).skip(1);
    let left_out = Vec::from_iter(left_out.map(|line| line.trim().to_owned()));
    let scenario = folder.text(&format!("{}.yaml", file.split('.').next().unwrap()));
    assert!(left_out.iter().all(|constraint| scenario.contains(constraint)));
    folder.write("scenario.yaml", scenario);
    assert_eq!(folder.run("--seed 1")["outputs"]["records"]["sent"], 1000);
    (folder, left_out)
}

/// The different values that a field has.
fn values(records: &[Value], field: &str) -> Value {
    let texts = BTreeSet::from_iter(records.iter().map(|record| record[field].to_string()));
    texts.iter().map(|text| text.parse::<Value>().unwrap()).collect()
}

fn avro_records(folder: &Folder, name: &str) -> Vec<Value> {
    let bytes = folder.bytes(name);
    let reader = apache_avro::Reader::new(&bytes[..]).unwrap();
    reader.map(|record| Value::try_from(record.unwrap()).unwrap()).collect()
}

#[test]
fn a_draft_meets_formats_steps_narrow_bounds_tuples_and_unique_items() {
    let (folder, left_out) = draft("gift.json", include_str!("schemas/gift.json"));
    assert_eq!(left_out, [""; 0]);
    for gift in folder.lines("out/gift.jsonl") {
        assert!(gift["card"]["note"].is_string(), "{gift}");
        text_of(&gift["addr"]).parse::<std::net::Ipv6Addr>().unwrap();
        format!("2026-01-01T{}", text_of(&gift["at"])).parse::<jiff::Timestamp>().unwrap();
        let [step, tiny] = ["step", "tiny"].map(|name| gift[name].as_f64().unwrap());
        assert!(step % 0.5 == 0.0 && (0.0..=10.0).contains(&step), "{gift}");
        assert!((0.001..=0.004).contains(&tiny), "{gift}");
        assert!(gift["pair"][0].is_i64() && gift["pair"][1].is_boolean(), "{gift}");
        let tags = gift["tags"].as_array().unwrap();
        let distinct = BTreeSet::from_iter(tags.iter().map(text_of));
        assert!(tags.len() >= 2 && distinct.len() == tags.len(), "{gift}");
        assert!(distinct.is_subset(&["a", "b", "c"].into()), "{gift}");
    }
}

#[test]
fn a_draft_meets_all_parts_of_a_combined_schema() {
    let schema = json!({
        "$defs": { "small": { "type": "integer", "maximum": 13 } },
        "required": ["extra"],
        "additionalProperties": { "const": 7 },
        "properties": {
            "both": { "$ref": "#/$defs/small", "allOf": [{ "minimum": 1, "multipleOf": 2 }, { "multipleOf": 3 }] },
            "old": { "type": "integer", "minimum": 1, "exclusiveMinimum": true, "maximum": 3, "exclusiveMaximum": true },
            "typed": { "type": "string", "enum": ["a", 1, null] },
            "either": { "minimum": 5, "maximum": 6, "oneOf": [{ "type": "null" }, { "type": "integer" }] },
            "set": { "type": "array", "uniqueItems": true, "minItems": 2, "items": { "type": "integer", "minimum": 1, "maximum": 2 } },
            "never": false,
        },
    });
    let (folder, left_out) = draft("all.json", &schema.to_string());
    assert_eq!(left_out, [""; 0]);
    let records = folder.lines("out/all.jsonl");
    let fields = ["both", "old", "typed", "either", "set", "never", "extra"];
    let found = Value::from_iter(fields.map(|field| values(&records, field)));
    assert_eq!(found, json!([[12, 6], [2], ["a"], [5, 6], [[1, 2]], [null], [7]]));
}

#[test]
fn each_constraint_that_a_draft_leaves_out_is_named_with_its_field() {
    let schema = json!({ "type": "object", "properties": {
        "code": { "type": "string", "pattern": "^[A-Z]{3}$" },
        "inner": { "properties": { "list": { "items": { "format": "iban" } } } },
        "odd": { "type": "integer", "not": { "multipleOf": 2 } },
        "twice": { "oneOf": [{ "type": "integer" }, { "type": "number" }] },
        "line\nbreak": { "type": "integer", "minimum": 2, "maximum": 1 },
    } });
    assert_eq!(
        draft("hard.json", &schema.to_string()).1,
        [
            "code: `pattern`",
            "inner.list[]: `format: iban`",
            "odd: `not`",
            "twice: `oneOf`: a value may fit more than one branch",
            "line break: its bounds, which no number of up to 15 digits fits",
        ]
    );
}

#[test]
fn an_avro_draft_meets_datagens_properties() {
    let (folder, left_out) = draft("trade.avsc", include_str!("schemas/trade.avsc"));
    let records = avro_records(&folder, "out/trade.avro");
    assert_eq!(values(&records, "stars"), json!([1, 2, 3, 4, 5]));
    assert_eq!(values(&records, "via"), json!(["app", "web"]));
    assert_eq!(left_out, [""; 0]);

    let field = |name: &str, kind: &str, properties: Value| json!({ "name": name, "type": ["null", { "type": kind, "arg.properties": properties }] });
    let schema = json!({ "type": "record", "name": "R", "fields": [
        field("down", "long", json!({ "iteration": { "start": 9, "restart": 3, "step": -2 } })),
        field("sure", "boolean", json!({ "odds": 1 })),
        field("tag", "string", json!({ "length": { "min": 2, "max": 3 }, "prefix": "t-" })),
        field("user", "string", json!({ "regex": "User_[1-9]" })),
    ] });
    let (folder, left_out) = draft("more.avsc", &schema.to_string());
    let records = avro_records(&folder, "out/more.avro");
    assert_eq!(
        Value::from_iter(records[..4].iter().map(|r| r["down"].clone())),
        json!([9, 7, 5, 9])
    );
    assert_eq!(values(&records, "sure"), json!([true]));
    assert!(
        records.iter().map(|r| text_of(&r["tag"])).all(|t| t.len() == 4 && t.starts_with("t-"))
    );
    assert_eq!(left_out, ["user: `arg.properties.regex`"]);
}

#[test]
fn a_drafted_any_holds_a_message_of_the_type_that_it_names() {
    let (folder, left_out) = draft("any.proto", include_str!("schemas/any.proto"));
    assert_eq!(left_out, [""; 0]);
    let mut compiler = protox::Compiler::new([folder.path("")]).unwrap();
    compiler.open_files(["any.proto", "google/protobuf/wrappers.proto"]).unwrap();
    let (pool, bytes) = (compiler.descriptor_pool(), folder.bytes("out/any.pb"));
    // Each message is under 128 bytes long, so its length is one byte.
    let first = &bytes[1..=usize::from(bytes[0])];
    let event = DynamicMessage::decode(pool.get_message_by_name("Ev").unwrap(), first).unwrap();
    let body = event.get_field_by_name("body").unwrap();
    let [url, value] = ["type_url", "value"]
        .map(|name| body.as_message().unwrap().get_field_by_name(name).unwrap());
    let name = url.as_str().unwrap().strip_prefix("type.googleapis.com/").unwrap();
    let packed = &value.as_bytes().unwrap()[..];
    let inner = DynamicMessage::decode(pool.get_message_by_name(name).unwrap(), packed).unwrap();
    assert!(inner.get_field_by_name("value").unwrap().as_str().unwrap().starts_with("text-"));
}

#[test]
fn a_protobuf_draft_has_boolean_keys_and_names_custom_options() {
    let schema = r#"syntax = "proto3";
        import "google/protobuf/descriptor.proto";
        extend google.protobuf.FieldOptions { int32 most = 50000; }
        message M { map<bool, string> flags = 1; int32 age = 2 [(most) = 120]; }"#;
    assert_eq!(draft("rules.proto", schema).1, ["age: the option `(most)`"]);
}
