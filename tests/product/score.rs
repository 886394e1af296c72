//! `throng score`

use serde_json::{Value, json};

use crate::support::{Ended, Folder};

const LABELS: &str = r#"{"time":"2026-01-13T00:00:00.000000Z","kind":"takeover","key":1}
{"time":"2026-01-13T00:00:05.000000Z","kind":"takeover","key":1}
{"time":"2026-01-13T00:00:06.000000Z","kind":"other","key":3}
{"time":"2026-01-13T00:00:10.000000Z","kind":"takeover","key":2}
{"time":"2026-01-13T00:00:20.000000Z","kind":"takeover","key":4}
"#;
/// Seconds and keys: two matches, a repeat, one of another kind, one too early, one at the last moment.
const FOUND: [(i64, i64); 6] = [(8, 1), (7, 1), (9, 1), (7, 3), (9, 2), (30, 4)];

fn score(name: &str, found: &str, more: &str) -> Ended {
    let folder = Folder::new();
    folder.write("labels.jsonl", LABELS);
    folder.write(name, found);
    folder.throng(&format!("score --labels labels.jsonl --found {name} --key account --time at --within 10s --json {more}"))
}

fn figures(ended: Ended) -> Value {
    let all: Value = ended.expect(0).stdout.parse().unwrap();
    ["precision", "recall", "matched", "missed", "false_alarms", "repeats"]
        .iter()
        .map(|name| all[name].clone())
        .collect()
}

fn rows(row: impl Fn(i64, i64) -> String) -> String {
    FOUND.map(|(second, key)| row(second, key)).concat()
}

#[test]
fn results_score_alike_however_they_are_saved() {
    for (name, found) in [
        (
            "a.jsonl",
            rows(|s, k| format!("{{\"at\":\"2026-01-13T00:00:{s:02}Z\",\"account\":{k}}}\n")),
        ),
        (
            "a.jsonl",
            rows(|s, k| {
                format!("{{\"at\":{},\"account\":\"{k}\"}}\r\n\r\n", (1_768_262_400 + s) * 1000)
            }),
        ),
        (
            "a.csv",
            "Alerts\n\nAt;Account\n".to_owned()
                + &rows(|s, k| format!("13.01.2026 00:00:{s:02};{k}\n")),
        ),
        (
            "a.csv",
            "at,account,risk\n".to_owned()
                + &rows(|s, k| {
                    format!("{},{k},{}\n", 1_768_262_400 + s, if k == 4 { "n/a" } else { "0.5" })
                }),
        ),
        (
            "a.csv",
            "\u{feff}account,at\n".to_owned()
                + &rows(|s, k| format!("{k}.0,2026-01-13 01:00:{s:02}+01:00\n")),
        ),
    ] {
        assert_eq!(
            figures(score(name, &found, "--kind takeover")),
            json!([0.6, 0.75, 3, 1, 2, 1]),
            "{found}"
        );
    }
}

#[test]
fn nothing_found_is_no_error_and_has_no_precision() {
    for (name, found) in [("a.jsonl", ""), ("a.csv", "at,account\n")] {
        assert_eq!(figures(score(name, found, "")), json!([null, 0.0, 0, 5, 0, 0]));
    }
}

#[test]
fn what_cannot_be_scored_is_named() {
    for (found, more, cause) in [
        ("at,acount\n2026-01-13,1\n", "", "did you mean `acount`"),
        ("at,account\n2026-01-13,1\n", "--kind takeovr", "did you mean `takeover`"),
        ("at,account\n2026-01-13,1\n2026-01-13,\n", "", "a.csv:3: the row has no `account`"),
        ("at,account\n04/08/2026 10:00,1\n", "", "`--time-format day-first`"),
        ("at,account\n10:00:01,1\n", "", "has no date"),
    ] {
        score("a.csv", found, more).expect(2).says(cause);
    }
}
