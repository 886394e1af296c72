//! The functions of records, times and text, where the manual's tables do not reach.

use serde_json::{Value, json};

use crate::support::Folder;

/// One actor with these variables sends the expression to a file with these further keys.
fn sending(output: &str, with: &str, expression: &str) -> Folder {
    let value = json!(format!("${{{expression}}}"));
    Folder::with_scenario(&format!(
        "version: 1\nstart: 2026-01-01T00:00:00Z\noutputs: {{ out: {{ to: 'file:out', {output} }} }}\n\
         load: {{ one: {{ count: 1, with: {{ {with} }}, do: [emit: {{ output: out, value: {value} }}] }} }}"
    ))
}

fn value_of(with: &str, expression: &str) -> Value {
    let folder = sending("", with, expression);
    folder.run("");
    folder.lines("out/out").remove(0)
}

const ORDER: &str = "order: { record: { id: '${index}', paid: null, status: new } }";

#[test]
fn millis_and_micros_are_exact_and_round_down() {
    let times = "[micros(time('2255-06-05T23:47:34.740993Z')), millis(now - 1ns), \
                 millis(time('1969-12-31T23:59:59.9995Z')), micros(1999ns), millis(elapsed + 1d)]";
    // The first is 2^53 + 1, which a float cannot hold.
    let expected = json!([(1_i64 << 53) + 1, 1_767_225_599_999_i64, -1, 1, 86_400_000]);
    assert_eq!(value_of("", times), expected);
}

#[test]
fn the_fields_and_types_of_a_merge_are_known_when_the_file_loads() {
    let merged = "merge(order, {status: 2, paid: now, by: 'card'})";
    let folder = sending("format: csv", ORDER, merged);
    folder.run("");
    assert_eq!(folder.text("out/out"), "id,paid,status,by\n0,2026-01-01T00:00:00.000000Z,2,card\n");
    for (expression, cause) in [
        (format!("{merged}.statos"), "did you mean `status`"),
        (format!("upper({merged}.status)"), "expected a string, found an integer"),
        (format!("upper({merged}.paid)"), "expected a string, found a time"),
        ("upper(get(order, 'id', 5))".into(), "expected a string, found an integer"),
    ] {
        sending("", ORDER, &expression).throng("check scenario.yaml").expect(2).says(cause);
    }
}

#[test]
fn a_merge_never_gives_a_field_of_another_type_than_it_promised() {
    let folder = sending("", ORDER, "merge(order, if(index == 0, {id: 1}, {status: 2}))");
    let ended = folder.throng("run scenario.yaml --fast --out out");
    ended.expect(1).says("`status` should be an integer, but the second record lacks it");
}

#[test]
fn has_and_get_read_the_optional_fields_of_a_trace() {
    let folder = Folder::with_scenario(
        "version: 1\noutputs: { out: { to: 'file:out' } }\nload:\n  all:\n    \
         replay: { file: trace.jsonl, time: at }\n    do:\n      - emit:\n          output: out\n          \
         value: \"${[has(row, 'coupon'), get(row, 'coupon', 'none'), get(row, 'id', 1 / index)]}\"",
    );
    let at = r#""at": "2026-01-01T00:00:00Z""#;
    let rows = [r#""id": 1, "coupon": "x""#, r#""id": 2"#, r#""id": 3, "coupon": null"#];
    folder.write("trace.jsonl", rows.map(|row| format!("{{{at}, {row}}}\n")).concat());
    folder.run("");
    let expected = json!([[true, "x", 1], [false, "none", 2], [false, "none", 3]]);
    assert_eq!(json!(folder.lines("out/out")), expected);
}

#[test]
fn hash_is_blake3_of_the_text_whatever_the_seed_and_the_type() {
    // BLAKE3's published digest of no input begins with these bytes.
    assert_eq!(value_of("", "hash('')"), 0xaf13_49b9_f5f9_a1a6_u64 >> 1);
    assert_eq!(value_of("", "hash(index + 42)"), value_of("", "hash('42')"));
}

#[test]
fn arguments_that_cannot_work_are_refused_with_their_cause() {
    for (expression, cause) in [
        ("merge(order, 1)", "expected a record, found an integer"),
        ("has('text', 'id')", "expected a record, found a string"),
        ("get(order, 1, 2)", "expected a string, found an integer"),
        ("millis(5)", "expected a duration, found an integer"),
        ("replace('abc', '', 'x')", "the text to replace is empty"),
        ("merge(order, {a: 1, a: 2})", "the field `a` is given twice"),
        ("merge(order, {a 1})", "write a record as"),
    ] {
        let ended = sending("", ORDER, expression).throng("check scenario.yaml");
        ended.expect(2).says(cause).says("scenario.yaml:4:");
    }
}

#[test]
fn a_replacement_that_would_be_too_large_fails_before_it_is_made() {
    let with = "long: \"${pad(index, 1000)}\", longer: \"${replace(long, '0', long)}\"";
    let folder = sending("", with, "replace(longer, '0', longer)");
    let ended = folder.throng("run scenario.yaml --fast --out out");
    assert_ne!(ended.status, Some(0));
    ended.says("64 MiB");
}
