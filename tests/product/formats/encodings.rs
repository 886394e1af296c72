//! Bytes stay bytes, and CSV tells null from empty text.

use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::support::Folder;

fn emitting(format: &str, values: &[&str]) -> Folder {
    let emits =
        values.iter().map(|value| format!("      - emit: {{ output: o, value: {value} }}\n"));
    Folder::with_scenario(&format!(
        "version: 1\noutputs: {{ o: {{ to: 'file:o', format: {format} }} }}\n\
         load:\n  a:\n    count: 1\n    do:\n{}",
        String::from_iter(emits)
    ))
}

#[test]
fn repeated_and_listed_bytes_are_written_as_bytes() {
    // The first is folded when the file loads, the second is drawn, and the third has no known type.
    let parts = [
        "{ pack: [{ u16be: 258 }] }",
        "{ pack: [{ u16be: '${258 + index}' }] }",
        "{ select: { value: '${index}', cases: { 0: { pack: [{ hex: '0102' }] } }, else: text } }",
    ];
    let cases: [(&str, &[u8]); 12] = [
        ("{ repeat: { times: 2, of: PART, join: '' } }", &[1, 2, 1, 2]),
        ("{ repeat: { times: 2, of: PART, join: ',' } }", &[1, 2, b',', 1, 2]),
        ("LIST", &[1, 2, 1, 2]),
        ("{ pack: [{ bytes: LIST }] }", &[1, 2, 1, 2]),
        ("{ pack: [{ bytes: { list: [1, 2, PART] } }] }", &[1, 2, 1, 2]),
        ("{ pack: [{ bytes: [1, 2, 1, 2] }] }", &[1, 2, 1, 2]),
        ("{ pack: [{ prefixed: { length: u8, of: LIST } }] }", &[4, 1, 2, 1, 2]),
        (
            "{ pack: [{ prefixed: { length: u8, of: { repeat: { times: '${index}', of: PART } } } }] }",
            &[0],
        ),
        ("{ pack: [{ fixed: { size: 5, of: LIST } }] }", &[1, 2, 1, 2, 0]),
        ("{ concat: [x, LIST] }", &[b'x', 1, 2, 1, 2]),
        ("{ let: { vars: { all: LIST }, in: \"${join(all, '')}\" } }", &[1, 2, 1, 2]),
        ("{ pack: [{ prefixed: { length: u8, of: { list: [1, 2] } } }] }", b"\x05[1,2]"),
    ];
    for part in parts {
        let values = cases.map(|(value, _)| {
            value.replace("LIST", "{ repeat: { times: 2, of: PART } }").replace("PART", part)
        });
        let folder = emitting("bytes", &values.each_ref().map(String::as_str));
        folder.run("");
        assert_eq!(folder.bytes("out/o"), cases.map(|(_, bytes)| bytes).concat(), "{part}");
    }
}

#[test]
fn a_list_that_cannot_be_bytes_is_refused() {
    for (list, cause) in [("[256]", "not from 0 to 255"), ("[1.5]", "in a list of bytes")] {
        let folder = emitting("bytes", &[&format!("{{ pack: [{{ bytes: {list} }}] }}")]);
        folder.throng("check scenario.yaml").expect(2).says(cause);
    }
}

#[test]
fn a_csv_output_quotes_empty_text_and_leaves_null_empty() {
    let folder = emitting(
        "csv",
        &[
            "{ record: { a: null, b: '', c: 'null' } }",
            "{ record: { a: \"${if(index == 0, null, 'x')}\", b: \"${if(index == 0, '', null)}\", c: '${bytes(index)}' } }",
            "{ record: { c: '', a: '${index}' } }",
            "{ list: ['', null, '${index}'] }",
        ],
    );
    folder.run("");
    assert_eq!(folder.text("out/o"), "a,b,c\n,\"\",null\n,\"\",\"\"\n0,,\"\"\n\"\",,0\n");
    let folder = emitting(
        "csv",
        &["{ record: { a: null } }", "{ record: { a: '' } }", "{ record: { a: '\\.' } }"],
    );
    folder.run("");
    assert_eq!(folder.text("out/o"), "a\n\n\"\"\n\"\\.\"\n");
}

#[test]
fn any_text_in_a_csv_output_is_read_back_as_it_was() {
    let alphabet = ['"', ',', '\\', '\n', '\r', '\t', '\u{1}', '\u{1f}', 'n', 'u', '0', 'é', ' '];
    let mut random = rand::rngs::StdRng::seed_from_u64(1);
    let texts = Vec::from_iter((0..300).map(|length| {
        String::from_iter((0..length % 9).map(|_| alphabet[random.random_range(0..alphabet.len())]))
    }));
    let value = |text| format!("{{ record: {{ n: '${{index}}', text: {} }} }}", json!(text));
    let values = Vec::from_iter(texts.iter().map(value));
    let folder = emitting("csv", &Vec::from_iter(values.iter().map(String::as_str)));
    folder.run("");
    let rows = csv::Reader::from_path(folder.path("out/o")).unwrap().into_records();
    assert_eq!(Vec::from_iter(rows.map(|row| row.unwrap()[1].to_owned())), texts);
}

#[test]
fn sql_as_csv_quotes_empty_text_and_leaves_null_empty() {
    let folder = emitting("json", &["1"]);
    folder.run("");
    for (query, expected) in [
        ("SELECT NULL AS a, '' AS b, 'x,\"y' AS c", "a,b,c\n,\"\",\"x,\"\"y\"\n"),
        ("SELECT NULL AS a UNION ALL SELECT ''", "a\n\n\"\"\n"),
    ] {
        let output = folder.command("sql --csv").arg(query).output().unwrap();
        assert_eq!(crate::support::Ended::from(output).expect(0).stdout, expected);
    }
}
