//! Schemas as other tools write them, and expectations that follow what an encoding has carried.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use apache_avro::types::Value as Avro;
use prost_reflect::DynamicMessage;
use rdkafka::ClientConfig;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Message, Offset, TopicPartitionList};
use serde_json::{Value, json};

use crate::support::http::post;
use crate::support::web::Web;
use crate::support::{Counts, Folder, figures, free_port};

const SALE: &str = r#"{"type": "record", "name": "Sale", "fields": [
    {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    {"name": "f", "type": "float"},
    {"name": "d", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}}]}"#;
const SALE_VALUE: &str = "{ record: { at: '${now + index * 1500us}', f: '${uniform(1, 1000)}', d: '${uniform(1, 1000)}' } }";

/// A scenario in which `count` actors each send `value` to the output `o`.
fn scenario(output: &str, count: u32, value: &str) -> String {
    format!(
        "version: 1\nseed: 1\nstart: 2026-01-01T00:00:00Z\noutputs: {{ o: {{ {output} }} }}\n\
         load: {{ all: {{ count: {count}, do: [{{ emit: {{ output: o, value: {value} }} }}] }} }}\n"
    )
}

/// A folder whose scenario sends `value` once, in the schema of the file `name`.
fn sending(name: &str, schema: &str, output: &str, value: &str) -> Folder {
    let format = if name.ends_with(".avsc") { "avro" } else { "protobuf" };
    let output = format!("{output}, format: {format}, schema: {name}");
    let folder = Folder::with_scenario(&scenario(&output, 1, value));
    folder.write(name, schema);
    folder
}

/// The bytes of `value` in an Avro file, which the reference library must be able to read.
#[track_caller]
fn avro_bytes(schema: &str, value: &str) -> Vec<u8> {
    let folder = sending("s.avsc", schema, "to: 'file:o'", value);
    folder.run("");
    let file = folder.bytes("out/o");
    assert_eq!(apache_avro::Reader::new(&file[..]).unwrap().map(Result::unwrap).count(), 1);
    let (block, sync) = file.split_at(file.len() - 16);
    let header_end = block.windows(16).position(|bytes| bytes == sync).unwrap() + 16;
    // The block begins with its count and its size, which take a byte each here.
    block[header_end + 2..].to_vec()
}

fn record_of(field_type: &str) -> String {
    format!(
        r#"{{"type": "record", "name": "R", "fields": [{{"name": "v", "type": {field_type}}}]}}"#
    )
}

#[test]
fn decimals_of_more_than_38_digits_load_and_keep_every_digit() {
    let schema =
        record_of(r#"{"type": "bytes", "logicalType": "decimal", "precision": 64, "scale": 2}"#);
    assert_eq!(avro_bytes(&schema, "{ record: { v: 19.99 } }"), [0x04, 0x07, 0xcf]);
    // This is minus 2 to the power of 160, in hundredths.
    let long = "-14615016373309029182036848327162830196559325429.76";
    let value = format!("{{ record: {{ v: '{long}' }} }}");
    assert_eq!(avro_bytes(&schema, &value), [&[42, 0xff][..], &[0; 20]].concat());
    let preview =
        sending("s.avsc", &schema, "to: 'file:o'", &value).throng("preview scenario.yaml");
    assert_eq!(preview.expect(0).stdout.parse::<Value>().unwrap(), json!({ "v": long }));
    let too_long = format!("{{ record: {{ v: '{}.5' }} }}", "9".repeat(63));
    let folder = sending("s.avsc", &schema, "to: 'file:o'", &too_long);
    folder.throng("check scenario.yaml").expect(2).says("at most 64 digits");
}

#[test]
fn an_avro_schema_may_have_comments() {
    let schema = format!("/* A licence header. */\n{} // The end.", record_of(r#""int""#));
    assert_eq!(avro_bytes(&schema, "{ record: { v: 1 } }"), [2]);
}

#[test]
fn a_branch_of_a_union_can_be_named() {
    let schema = record_of(
        r#"[{"type": "record", "name": "Opened", "fields": [{"name": "door", "type": "string"}]},
            {"type": "record", "name": "a.Closed", "fields": [{"name": "door", "type": "string"}]},
            "int", "long"]"#,
    );
    for (value, bytes) in [
        ("{ record: { door: a } }", &[0x00, 0x02, 0x61][..]),
        ("{ record: { Closed: { record: { door: a } } } }", &[0x02, 0x02, 0x61]),
        ("{ record: { a.Closed: { record: { door: 'a${index}' } } } }", &[0x02, 0x04, 0x61, 0x30]),
        ("{ record: { long: '${index + 1}' } }", &[0x06, 0x02]),
    ] {
        assert_eq!(avro_bytes(&schema, &format!("{{ record: {{ v: {value} }} }}")), bytes);
    }
    let wrong = "{ record: { v: { record: { Closed: { record: { dor: 'a${index}' } } } } } }";
    let folder = sending("s.avsc", &schema, "to: 'file:o'", wrong);
    folder.throng("check scenario.yaml").expect(2).says("did you mean `door`");
}

const DEFAULTS: &str = r#"{"type": "record", "name": "R", "fields": [
    {"name": "day", "type": {"type": "int", "logicalType": "date"}},
    {"name": "tod", "type": {"type": "int", "logicalType": "time-millis"}},
    {"name": "n", "default": {"b": "\u00ff"},
     "type": {"type": "record", "name": "N", "fields": [{"name": "b", "type": "bytes"}]}},
    {"name": "l", "type": {"type": "array", "items": "bytes"}, "default": ["\u00ff"]},
    {"name": "u", "type": ["double", "long"], "default": 1}]}"#;

#[test]
fn defaults_have_one_byte_for_each_character_and_take_a_unions_first_branch() {
    let bytes = avro_bytes(DEFAULTS, "{ record: { day: 1, tod: 2ms } }");
    assert_eq!(bytes, [&[2, 4, 2, 0xff, 2, 2, 0xff, 0, 0][..], &1f64.to_le_bytes()].concat());
}

#[test]
fn a_date_or_a_time_of_day_that_is_out_of_range_fails_its_action() {
    for (fields, cause) in [
        ("day: '${1767225600000 + index}', tod: 0", "field `day`"),
        ("day: 0, tod: '${30d + elapsed}'", "field `tod`"),
        ("day: 0, tod: '${index - 1}'", "field `tod`"),
    ] {
        let folder =
            sending("s.avsc", DEFAULTS, "to: 'file:o'", &format!("{{ record: {{ {fields} }} }}"));
        folder.throng("run scenario.yaml --fast --out out").expect(1).says(cause);
        let counts = Counts::of(&folder.json("out/summary.json"), "o");
        assert_eq!((counts.sent, counts.failed), (0, 1));
    }
}

/// Runs `scenario.yaml` with its output `o` on a mock broker, and with an observer that reads the
/// same topic with these keys. Gives the summary and the first message.
#[track_caller]
fn through_kafka(folder: &Folder, observer: &str) -> (Value, Vec<u8>) {
    let kafka = crate::kafka::mock(1);
    let url = format!("kafka://{}/orders", kafka.bootstrap_servers());
    let observe = format!("observe: {{ back: {{ from: '{url}', within: 4s, {observer} }} }}");
    let scenario = folder.text("scenario.yaml").replace("start: 2026-01-01T00:00:00Z\n", "");
    folder.write("scenario.yaml", scenario + &observe);
    let summary = folder.run(&format!("--to o={url}"));
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", kafka.bootstrap_servers()).set("group.id", "test");
    let consumer: BaseConsumer = config.create().unwrap();
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_offset("orders", 0, Offset::Beginning).unwrap();
    consumer.assign(&partitions).unwrap();
    let first = consumer.poll(std::time::Duration::from_secs(30)).unwrap().unwrap();
    (summary, first.payload().unwrap().to_vec())
}

/// A registry that gives the id 1 to any schema, and answers for it with `schema`. It has each of
/// the `subjects` at version 1.
fn registry(schema: Value, subjects: Value) -> Web {
    Web::start(move |request| match Vec::from_iter(request.path.split('/'))[..] {
        ["", "schemas", "ids", "1"] => (200, schema.to_string()),
        ["", "subjects", subject, "versions", "1"] => (200, subjects[subject].to_string()),
        _ => (200, r#"{"id": 1, "version": 1}"#.into()),
    })
}

/// Sends `value` in Confluent's wire format, and checks that an observer reads it by the
/// registry's schema. Gives what follows the schema's id.
#[track_caller]
fn registered(name: &str, schema: &str, more: &str, value: &str, registry: &Web) -> Vec<u8> {
    let output = format!("to: 'null:', registry: '{}'{more}", registry.url);
    let format = if name.ends_with(".avsc") { "avro" } else { "protobuf" };
    let observer =
        format!("format: {format}, registry: '{}', key: id, expect: {{ output: o }}", registry.url);
    let (summary, message) = through_kafka(&sending(name, schema, &output, value), &observer);
    assert_eq!(figures(&summary, "back", ["matched"]), [1]);
    message[5..].to_vec()
}

fn protobuf_registry(schema: &str) -> Web {
    registry(json!({ "schemaType": "PROTOBUF", "schema": schema }), Value::Null)
}

#[test]
fn message_indexes_do_not_count_map_entries() {
    let schema = "syntax = 'proto3';
        message R { map<string, string> tags = 1; Inner i = 2; message Inner { int64 id = 1; } }";
    let registry = protobuf_registry(schema);
    let bytes =
        registered("s.proto", schema, ", message: Inner", "{ record: { id: 7 } }", &registry);
    assert_eq!(bytes, [4, 0, 0, 0x08, 7]);
}

#[test]
fn an_avro_schema_in_a_registry_may_have_references() {
    let reference = |name: &str| json!({ "name": name, "subject": name, "version": 1 });
    let record = |name: &str, fields: Value| {
        json!({ "type": "record", "name": name, "fields": fields }).to_string()
    };
    let id = json!({ "type": "enum", "name": "shop.Id", "symbols": ["A", "B"] });
    let order = record("shop.Order", json!([{ "name": "id", "type": "Id" }]));
    // Both the union and the order refer to `shop.Id`, which must be defined only once.
    let registry = registry(
        json!({
            "schema": r#"["shop.Id", "shop.Order"]"#,
            "references": [reference("shop.Id"), reference("shop.Order")],
        }),
        json!({
            "shop.Id": { "schema": id.to_string() },
            "shop.Order": { "schema": order, "references": [reference("shop.Id")] },
        }),
    );
    let inlined =
        format!(r#"["null", {}]"#, record("Order", json!([{ "name": "id", "type": id }])));
    assert_eq!(registered("s.avsc", &inlined, "", "{ record: { id: B } }", &registry), [2, 2]);
}

#[test]
fn the_imports_that_a_registry_has_built_in_need_no_file() {
    let google = "calendar_period color date datetime dayofweek decimal expr fraction interval \
                  latlng localized_text money month phone_number postal_address quaternion timeofday";
    let imports = google.split(' ').map(|name| format!("import 'google/type/{name}.proto';"));
    let schema = format!(
        "syntax = 'proto3'; import 'confluent/meta.proto'; import 'confluent/type/decimal.proto'; {}
        message Sale {{
            int32 id = 1 [(confluent.field_meta) = {{ params: [{{ key: 'a', value: 'b' }}] }}];
            confluent.type.Decimal price = 2;
            google.type.Date day = 3;
        }}",
        String::from_iter(imports)
    );
    let value =
        "{ record: { id: 7, price: { record: { scale: 2 } }, day: { record: { month: 5 } } } }";
    let registry = protobuf_registry(&schema);
    let bytes = registered("s.proto", &schema, "", value, &registry);
    assert_eq!(bytes, [0, 0x08, 7, 0x12, 2, 0x18, 2, 0x1a, 2, 0x10, 5]);
    assert!(registry.requests().iter().all(|request| !request.path.contains("proto")));
}

#[test]
fn a_file_of_edition_2023_is_encoded_as_its_features_say() {
    let schema = r#"// A comment may come first.
        edition = "2023";
        import "google/protobuf/java_features.proto";
        option features.utf8_validation = NONE;
        message R {
            int32 id = 1 [features.field_presence = LEGACY_REQUIRED];
            repeated int32 packed = 2;
            repeated int32 expanded = 3 [features.repeated_field_encoding = EXPANDED];
            Part part = 4 [features.message_encoding = DELIMITED];
            int32 explicit = 5 [default = 9];
            int32 implicit = 6 [features = { field_presence: IMPLICIT }];
            map<string, Kind> kinds = 7;
            reserved old, older;
            extensions 100 to 200;
            message Part { int32 n = 1; }
            enum Kind { option features.enum_type = CLOSED; ONE = 1; }
        }"#;
    let value = "{ record: { id: 7, packed: { list: [1, 2] }, expanded: { list: [1, 2] }, part: { record: { n: 3 } } } }";
    let bytes = registered("s.proto", schema, "", value, &protobuf_registry(schema));
    assert_eq!(bytes, [0, 0x08, 7, 0x12, 2, 1, 2, 0x18, 1, 0x18, 2, 0x23, 0x08, 3, 0x24]);
    let preview = sending("s.proto", schema, "to: 'file:o'", value).throng("preview scenario.yaml");
    let read: Value = preview.expect(0).stdout.parse().unwrap();
    assert_eq!((read.get("explicit"), &read["implicit"]), (None, &json!(0)));
    let without_id = sending("s.proto", schema, "to: 'file:o'", "{ record: { explicit: 1 } }");
    without_id.throng("check scenario.yaml").expect(2).says("field `id`: it is missing");
}

#[test]
fn a_binary_message_key_matches_when_it_is_read_back() {
    // About half of the one-byte keys are valid UTF-8, and hardly any of the longer ones.
    for key in ["${bytes(16)}", "${bytes(1)}"] {
        let text = scenario("to: 'null:'", 200, &format!("1, key: '{key}'"));
        let (summary, _) = through_kafka(&Folder::with_scenario(&text), "expect: { output: o }");
        assert_eq!(figures(&summary, "back", ["matched", "lost", "unexpected"]), [200, 0, 0]);
    }
}

/// Sends 20 records over HTTP to a pipeline. Once it has them all, `work` makes its results from
/// their bodies. Gives the summary.
fn through_pipeline(
    folder: &Folder,
    output: &str,
    value: &str,
    observer: &str,
    work: impl Fn(&[Vec<u8>]) -> Vec<Value> + Send + Sync + 'static,
) -> Value {
    let callback = format!("http://127.0.0.1:{}", free_port());
    let observe = format!("observe: {{ back: {{ from: '{callback}', within: 3s, {observer} }} }}");
    let bodies = Arc::new(Mutex::new(Vec::new()));
    let pipeline = Web::start(move |request| {
        let mut bodies = bodies.lock().unwrap();
        bodies.push(request.body.to_vec());
        if bodies.len() == 20 {
            assert!(post(&callback, "", &Value::from(work(&bodies)).to_string()).contains(" 204 "));
        }
        (200, String::new())
    });
    let output = format!("to: '{}', {output}", pipeline.url);
    folder.write("scenario.yaml", scenario(&output, 20, value) + &observe);
    let ended = folder.throng("run scenario.yaml --fast --out out");
    assert!(matches!(ended.status, Some(0 | 1)), "{}", ended.stderr);
    folder.json("out/summary.json")
}

/// The milliseconds, the float and the cents of a sale, as the reference library decodes them.
fn decode_sale(mut body: &[u8]) -> (i64, f32, i64) {
    let schema = apache_avro::Schema::parse_str(SALE).unwrap();
    let reader = apache_avro::reader::datum::GenericDatumReader::builder(&schema).build().unwrap();
    let Avro::Record(fields) = reader.read_value(&mut body).unwrap() else { panic!() };
    let [(_, Avro::TimestampMillis(at)), (_, Avro::Float(f)), (_, Avro::Decimal(d))] = &fields[..]
    else {
        panic!("{fields:?}")
    };
    let cents = Vec::<u8>::try_from(d).unwrap().iter().fold(0, |n, byte| n << 8 | i64::from(*byte));
    (*at, *f, cents)
}

fn through_sales_pipeline(
    observer: &str,
    work: impl Fn(Vec<(i64, f32, i64)>) -> Vec<Value> + Send + Sync + 'static,
) -> Value {
    let folder = Folder::new();
    folder.write("sale.avsc", SALE);
    let decoding = move |bodies: &[Vec<u8>]| work(bodies.iter().map(|b| decode_sale(b)).collect());
    through_pipeline(&folder, "format: avro, schema: sale.avsc", SALE_VALUE, observer, decoding)
}

fn summing(field: &str) -> String {
    format!("expect: {{ output: o, window: 1h, sum: {field} }}, window_start: since, sum: total")
}

fn total(sum: f64) -> Vec<Value> {
    vec![json!({ "since": "2026-01-01T00:00:00Z", "total": sum })]
}

#[test]
fn a_sum_is_expected_of_the_floats_and_decimals_that_avro_carried() {
    for (field, error, expected) in [("f", 0.0, [1, 0]), ("d", 0.0, [1, 0]), ("d", 0.01, [0, 1])] {
        let summary = through_sales_pipeline(&summing(field), move |sales| {
            let floats: f64 = sales.iter().map(|sale| f64::from(sale.1)).sum();
            let cents: i64 = sales.iter().map(|sale| sale.2).sum();
            total(error + if field == "f" { floats } else { cents as f64 / 100.0 })
        });
        assert_eq!(figures(&summary, "back", ["correct", "wrong"]), expected, "{field}");
    }
}

#[test]
fn keys_and_fields_match_in_any_correct_spelling_of_what_avro_carried() {
    let observer = "key: at, expect: { output: o, fields: [f, d] }";
    let summary = through_sales_pipeline(observer, |sales| {
        let result = |(number, (at, f, cents)): (usize, (i64, f32, i64))| {
            let date = jiff::Timestamp::from_millisecond(at).unwrap().to_string();
            let decimal = format!("{}.{:02}", cents / 100, cents % 100);
            match number {
                0 => json!({ "at": at, "f": f64::from(f.next_up()), "d": decimal }),
                1..10 => json!({ "at": at, "f": f64::from(f), "d": cents as f64 / 100.0 }),
                _ => {
                    json!({ "at": date, "f": f.to_string().parse::<f64>().unwrap(), "d": decimal })
                }
            }
        };
        sales.into_iter().enumerate().map(result).collect()
    });
    assert_eq!(figures(&summary, "back", ["matched", "wrong", "lost"]), [19, 1, 0]);
}

#[test]
fn a_sum_is_expected_of_the_floats_and_zeros_that_protobuf_carried() {
    let folder = Folder::new();
    folder.write("s.proto", "syntax = 'proto3'; message Sale { float f = 1; sint32 shop = 2; }");
    let mut compiler = protox::Compiler::new([folder.path("")]).unwrap();
    let pool = compiler.open_file("s.proto").unwrap().descriptor_pool();
    // A null shop is not sent, so every reader sees shop 0.
    let value = "{ record: { f: '${uniform(1, 1000)}', shop: '${if(index < 10, null, -1)}' } }";
    let observer = format!("key: shop, {}", summing("f"));
    let output = "format: protobuf, schema: s.proto";
    let summary = through_pipeline(&folder, output, value, &observer, move |bodies| {
        let mut sums = BTreeMap::<i32, f64>::new();
        for body in bodies {
            let sale = pool.get_message_by_name("Sale").unwrap();
            let sale = DynamicMessage::decode(sale, &body[..]).unwrap();
            let field = |name| sale.get_field_by_name(name).unwrap();
            *sums.entry(field("shop").as_i32().unwrap()).or_default() +=
                f64::from(field("f").as_f32().unwrap());
        }
        let result =
            |(shop, sum)| json!({ "since": "2026-01-01T00:00:00Z", "shop": shop, "total": sum });
        sums.into_iter().map(result).collect()
    });
    assert_eq!(figures(&summary, "back", ["correct", "wrong", "missing"]), [2, 0, 0]);
}

#[test]
fn an_escaped_formula_is_expected_back_with_its_quote() {
    let value = "{ record: { id: '+${index}', note: '=A${index}', n: '${-1 - index}' } }";
    let observer = "key: id, expect: { output: o, fields: [note, n] }";
    let output = "format: csv, escape_formulas: true";
    let summary = through_pipeline(&Folder::new(), output, value, observer, |bodies| {
        let result = |body: &Vec<u8>| {
            let cells =
                Vec::from_iter(str::from_utf8(body).unwrap().lines().last().unwrap().split(','));
            json!({ "id": cells[0], "note": cells[1], "n": cells[2] })
        };
        bodies.iter().map(result).collect()
    });
    assert_eq!(figures(&summary, "back", ["matched", "wrong", "lost"]), [20, 0, 0]);
}
