//! `where` and keys of several fields, and what a SQL check says when DuckDB is not there.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::pipeline::Pipeline;
use crate::support::{Ended, Folder, figures};

/// Sends each of five lines of ten orders, with a label for each.
fn lines(observer: &str) -> Folder {
    Folder::with_scenario(&format!(
        "version: 1\noutputs: {{ events: {{ to: 'null:' }} }}
load:
  all:
    count: 50
    with: {{ order: '${{index % 10}}', line: '${{floor(index / 10)}}' }}
    do:
      - label: {{ kind: sold, key: {{ list: ['${{order}}', '${{line}}'] }} }}
      - emit: {{ output: events, value: {{ record: {{ order: '${{order}}', line: '${{line}}' }} }} }}
observe: {{ results: {{ from: 'file:none', within: 2s, {observer} }} }}"
    ))
}

/// Gives each line of an order with a heartbeat. With `has_bug` the last line has the first's number.
fn pipeline(has_bug: bool) -> Pipeline {
    Pipeline::start(Duration::ZERO, move |record| {
        let line = if has_bug && record["line"] == 4 { json!(0) } else { record["line"].clone() };
        let result = json!({ "kind": "line", "order": record["order"].to_string(), "line": line });
        Some(vec![result, json!({ "kind": "heartbeat" })])
    })
}

fn run(folder: &Folder, pipeline: &Pipeline, status: i32) -> Value {
    folder
        .throng(&format!("run scenario.yaml --fast --out out {}", pipeline.flags()))
        .expect(status);
    folder.json("out/summary.json")
}

#[test]
fn a_key_of_two_fields_matches_records_and_labels_among_results_that_where_keeps() {
    for (expect, missed) in [("output: events", "lost"), ("label: sold", "missed")] {
        let folder = lines(&format!(
            "expect: {{ {expect} }}, key: [order, line], where: result.kind == 'line'"
        ));
        for (has_bug, counts) in [(false, [50, 0, 50]), (true, [40, 10, 50])] {
            let summary = run(&folder, &pipeline(has_bug), has_bug.into());
            assert_eq!(figures(&summary, "results", ["matched", missed, "ignored"]), counts);
        }
        let mistakes = folder.lines("out/results.mistakes.jsonl");
        assert!(
            mistakes.iter().any(|line| line["mistake"] == missed && line["key"] == r#"["3","4"]"#)
        );
    }
}

#[test]
fn a_where_that_fails_or_keeps_nothing_is_no_pass() {
    let observer = "expect: { output: events }, key: [order, line], where:";
    let summary = run(&lines(&format!("{observer} result.line >= 0")), &pipeline(false), 3);
    assert_eq!(figures(&summary, "results", ["matched", "unreadable"]), [50, 50]);
    let summary = run(&lines(&format!("{observer} result.kind == 'Line'")), &pipeline(false), 1);
    assert_eq!(figures(&summary, "results", ["lost", "ignored"]), [50, 100]);
}

#[test]
fn keys_and_options_that_cannot_work_are_refused() {
    for (observer, said) in [
        ("expect: { output: events, key: order }, key: [order, line]", "as many fields"),
        ("expect: { output: events }, key: [order, order]", "twice"),
        ("expect: { output: events }, key: order, where: 'int(0, 1) == 0'", "the result alone"),
        ("expect: { label: sold }, key: order, upsert: true", "`expect.sql`"),
        ("expect: { sql: FROM events }, upsert: true", "`key` is missing"),
        ("expect: { sql: FROM events, output: events }", "does not go with `sql`"),
    ] {
        lines(observer).throng("check scenario.yaml").expect(2).says(said);
    }
    let folder = lines("expect: { output: events }, key: order, upsert: true");
    folder
        .throng("check scenario.yaml --to events=tcp://127.0.0.1:9")
        .expect(2)
        .says("`ordered: true`");
}

#[test]
fn without_duckdb_a_sql_check_is_refused_before_anything_is_sent() {
    let folder = lines("expect: { sql: FROM events }");
    let output =
        folder.command("run scenario.yaml --out out").env("PATH", folder.path("none")).output();
    Ended::from(output.unwrap()).expect(2).says("pip install duckdb-cli");
    assert!(!folder.path("out").exists());
}
