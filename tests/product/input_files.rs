//! Dictionaries and row files, and their text on its way to JSON and CSV.

use serde_json::{Value, json};
use statrs::distribution::{ChiSquared, ContinuousCDF};

use crate::support::{Ended, Folder};

/// So many records of `value`, to `out/feed`.
fn emitting(count: usize, value: &str, output: &str) -> Folder {
    Folder::with_scenario(&format!(
        "version: 1\nseed: 3\noutputs: {{ feed: {{ to: 'file:feed', {output} }} }}\n\
         load: {{ l: {{ count: {count}, do: [emit: {{ output: feed, value: {value} }}] }} }}\n"
    ))
}

/// A tree that gives row `index` of `people.csv`, or something made from that row `p`.
fn person(tree: &str) -> String {
    let vars = "all: { rows: people.csv }, p: '${all[index]}'";
    format!("{{ let: {{ vars: {{ {vars} }}, in: {tree} }} }}")
}

fn write_people(folder: &Folder, header: &str, texts: &[&str]) {
    let mut writer = csv::Writer::from_path(folder.path("people.csv")).unwrap();
    writer.write_record(["n", header]).unwrap();
    texts.iter().enumerate().for_each(|row| writer.serialize(row).unwrap());
}

fn second_column(folder: &Folder) -> Vec<String> {
    let reader = csv::ReaderBuilder::new().has_headers(false).from_path(folder.path("out/feed"));
    reader.unwrap().records().map(|row| row.unwrap()[1].to_owned()).collect()
}

#[test]
fn a_dictionary_is_drawn_by_weight_however_it_was_saved() {
    let folder = emitting(5000, "{ dictionary: colours.tsv }", "");
    folder.write("colours.tsv", "red\t7\ngrün\t2.5\nnever\t0\nblue\t0.5\n");
    folder.run("");
    let drawn = folder.lines("out/feed");
    let count = |word: &str| drawn.iter().filter(|drawn| *drawn == word).count() as f64;
    let expected = [("red", 3500.0), ("grün", 1250.0), ("blue", 250.0)];
    let statistic = expected.iter().map(|(word, e)| (count(word) - e).powi(2) / e).sum();
    assert!(ChiSquared::new(2.0).unwrap().sf(statistic) > 0.001, "{statistic}");
    assert_eq!(count("never"), 0.0);

    let saved = "\u{feff}Farbe;Anteil\r\nred;7\r\ngrün;2,5\r\nnever;0\r\nblue;0,5\r\n;\r\n";
    folder.write("colours.tsv", saved);
    folder.run("--agents 2");
    assert!(folder.lines("out/feed") == drawn);
}

#[test]
fn an_ambiguous_file_is_refused_until_its_option_is_given() {
    let table = "item;price\r\nnail;1.234\r\n";
    let folder = emitting(1, "{ choice: { rows: stock.csv } }", "");
    folder.write("stock.csv", table);
    let ended = folder.throng("run scenario.yaml --fast --out out").expect(2);
    ended.says("stock.csv:2: `1.234` is ambiguous").says("`decimal: \",\"`");

    let folder = emitting(1, "{ choice: { rows: { file: stock.csv, decimal: ',' } } }", "");
    folder.write("stock.csv", table);
    folder.run("");
    assert_eq!(folder.lines("out/feed"), [json!({ "item": "nail", "price": 1234 })]);
}

#[test]
fn a_misspelt_column_is_found_when_the_file_loads() {
    let folder = emitting(1, &person("'${p.nmae}'"), "");
    write_people(&folder, "name", &["Ann"]);
    folder.throng("check scenario.yaml").expect(2).says("`nmae`").says("`name`");
}

const AWKWARD: [&str; 9] = [
    "say \"hi\", twice",
    "two\nlines",
    "\"",
    "back\\slash\ttab\u{1}\u{7f}",
    " spaces ",
    "",
    "Zoë 李雷 مرحبا नमस्ते 🙂\u{2028}",
    "=1+1",
    "${index}",
];

#[test]
fn awkward_text_reaches_json_and_csv_unchanged() {
    // A whole row, a field, and a field within other text are each written by code of their own.
    for (tree, before) in [
        ("'${p}'", ""),
        ("{ record: { n: '${p.n}', text: '${p.text}' } }", ""),
        ("{ record: { n: '${p.n}', text: '>${p.text}' } }", ">"),
    ] {
        let wanted = AWKWARD.map(|text| format!("{before}{text}"));
        let run = |output| {
            let folder = emitting(AWKWARD.len(), &person(tree), output);
            write_people(&folder, "text", &AWKWARD);
            folder.run("");
            folder
        };
        let json = run("").lines("out/feed");
        assert_eq!(Vec::from_iter(json.iter().map(|row| row["text"].as_str().unwrap())), wanted);
        assert_eq!(second_column(&run("format: csv"))[1..], wanted);
    }
}

#[test]
fn awkward_words_of_a_dictionary_are_escaped() {
    let words = "{ repeat: { times: 2, of: { dictionary: d.csv }, join: ' ' } }";
    let record = format!("{{ record: {{ one: {{ dictionary: d.csv }}, two: {words} }} }}");
    let run = |output| {
        let folder = emitting(1, &record, output);
        folder.write("d.csv", "\"李,\"\"\\\r\nx\",1\r\n");
        folder.run("");
        folder
    };
    let (one, two) = ("李,\"\\\nx", "李,\"\\\nx 李,\"\\\nx");
    assert_eq!(run("").lines("out/feed"), [json!({ "one": one, "two": two })]);
    assert_eq!(second_column(&run("format: csv")), ["two", two]);
}

#[test]
fn escape_formulas_marks_just_what_a_spreadsheet_would_compute() {
    let texts = ["=1+1", "+49 30", "-2+3", "@A1", "\t=SUM(1,2)", "-1.5", "a=b"];
    let folder = emitting(texts.len(), &person("'${p}'"), "format: csv, escape_formulas: true");
    write_people(&folder, "=total", &texts);
    folder.run("");
    let wanted = ["'=total", "'=1+1", "'+49 30", "'-2+3", "'@A1", "'\t=SUM(1,2)", "-1.5", "a=b"];
    assert_eq!(second_column(&folder), wanted);
}

#[test]
fn json_lines_are_rows_too() {
    let rows: [Value; 2] = [json!({ "a": { "b": ["x\r\n", 1.5] } }), json!({ "c": null })];
    let folder = emitting(1, "{ rows: people.jsonl }", "");
    folder.write("people.jsonl", format!("{}\r\n{}\r\n", rows[0], rows[1]));
    folder.run("");
    assert_eq!(folder.lines("out/feed"), [json!(rows)]);
}

/// All that `tree` gives once, where it reads `content` as the file `data`.
fn read(tree: &str, content: &str) -> Value {
    let folder = emitting(1, tree, "");
    folder.write("data", content);
    folder.run("");
    folder.lines("out/feed").remove(0)
}

#[track_caller]
fn refused(tree: &str, content: &str) -> Ended {
    let folder = emitting(1, tree, "");
    folder.write("data", content);
    folder.throng("check scenario.yaml").expect(2)
}

const LONG_IDS: [&str; 2] = ["123456789012345678901234567890", "123456789012345678901234567891"];

#[test]
fn identifiers_of_thirty_digits_keep_their_digits() {
    let [one, other] = LONG_IDS;
    let wanted = json!([{ "id": one }, { "id": other }]);
    assert_eq!(read("{ rows: data }", &format!("{{\"id\":{one}}}\n{{\"id\":{other}}}\n")), wanted);
    assert_eq!(read("{ rows: data }", &format!("[{{\"id\":{one}}},{{\"id\":{other}}}]")), wanted);
    assert_eq!(read("{ rows: data }", &format!("id\n{one}\n{other}\n")), wanted);
}

#[test]
fn a_json_array_is_rows_too() {
    let rows = json!([{ "a": { "b": ["x", 1.5] } }, { "a": null }]);
    assert_eq!(read("{ rows: data }", &format!("{rows:#}")), rows);
}

#[test]
fn a_first_row_that_looks_like_the_others_is_not_taken_for_the_header() {
    let phones = "+4930123\n+4930124\n";
    refused("{ rows: data }", phones).says("data:1").says("`+4930123`").says("`header: false`");
    assert_eq!(
        read("{ rows: { file: data, header: false } }", phones),
        json!([{ "column1": "+4930123" }, { "column1": "+4930124" }])
    );
}

#[test]
fn a_dictionary_whose_values_are_all_empty_is_refused() {
    for content in ["\t5\n\t3\n", ",5\n,3\n", "never\t0\n\t3\n"] {
        refused("{ dictionary: data }", content).says("every value that can be drawn is empty");
    }
}

#[test]
fn a_title_above_rows_with_no_header_is_left_out() {
    let users = "SEQUENTIAL\n1001;pbx.example;5060\n1002;pbx.example;5060\n";
    refused("{ rows: data }", users).says("data:2").says("`header: false`");
    let row = |user: i64| json!({ "column1": user, "column2": "pbx.example", "column3": 5060 });
    let tree = "{ rows: { file: data, header: false } }";
    assert_eq!(read(tree, users), json!([row(1001), row(1002)]));
    assert_eq!(read(tree, "RANDOM\n1001;pbx.example;5060\n"), json!([row(1001)]));
}

#[test]
fn a_scenario_pasted_from_a_page_runs_or_names_the_cause() {
    let folder = emitting(1, "'${max(1,\u{a0}2)\u{a0}}'", "");
    folder.run("");
    assert_eq!(folder.lines("out/feed"), [2]);
    for (text, cause, place) in [
        ("version: 1\nseed:\u{a0}1\nname: a\n", "no-break space", "scenario.yaml:2:6"),
        ("version:\u{a0}1\nseed: 1\n", "no-break space", "scenario.yaml:1:9"),
        ("```yaml\nversion: 1\n```\n", "Markdown", "scenario.yaml:1:1"),
    ] {
        Folder::with_scenario(text).throng("check scenario.yaml").expect(2).says(cause).says(place);
    }
}
