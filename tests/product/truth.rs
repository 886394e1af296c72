//! Faults, the truth channel and labels.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::support::{Counts, Folder, seconds_of, text_of};

/// Within four standard deviations of a binomial count.
#[track_caller]
fn is_share(count: usize, of: usize, share: f64) {
    let (mean, spread) = (of as f64 * share, (of as f64 * share * (1.0 - share)).sqrt());
    assert!((count as f64 - mean).abs() < 4.0 * spread, "{count} of {of} is not {share}");
}

fn with_fault<'a>(truth: &'a [Value], fault: &str) -> Vec<&'a Value> {
    truth.iter().filter(|line| line["fault"] == fault).collect()
}

#[test]
fn the_truth_of_fraud_joins_its_output_and_is_kept_out_of_it() {
    let folder = Folder::with_example("fraud");
    folder.run("--agents 3 --duration 2m");
    let (payments, truth) =
        (folder.lines("out/payments.jsonl"), folder.lines("out/payments.truth.jsonl"));
    assert_eq!(payments.len(), truth.len());
    let mut ids = HashMap::new();
    for (seq, (payment, line)) in payments.iter().zip(&truth).enumerate() {
        assert_eq!((&line["seq"], &line["time"]), (&json!(seq), &payment["at"]));
        let first = ids.insert(text_of(&line["id"]), payment);
        assert_eq!(first, (line["fault"] == "duplicate").then_some(payment));
    }
    is_share(with_fault(&truth, "late").len(), ids.len(), 0.02);
    is_share(with_fault(&truth, "duplicate").len(), ids.len(), 0.005);

    let stolen = payments.iter().zip(&truth).filter(|(_, line)| line["story"] == "takeover");
    let stolen = stolen.filter(|(_, line)| line["fault"] != "duplicate");
    let mut stolen: Vec<_> = stolen
        .map(|(payment, _)| json!({"time": payment["at"], "kind": "takeover", "key": payment["account"]}))
        .collect();
    stolen.sort_by_key(|label| text_of(&label["time"]).to_owned());
    assert!(stolen.len() > 30 && stolen == folder.lines("out/labels.jsonl"));
    for payload in ["out/payments.jsonl", "out/logins.jsonl"].map(|name| folder.text(name)) {
        assert!(["story", "takeover", "ordinary"].iter().all(|word| !payload.contains(word)));
    }
}

fn numbered(faults: &str) -> Folder {
    Folder::with_scenario(&format!(
        "
version: 1
seed: 9
start: 2026-01-01T00:00:00Z
duration: 20s
outputs:
  out: {{ to: 'file:out.jsonl', faults: {{ {faults} }}, truth: {{ to: 'file:truth.jsonl', fields: [n] }} }}
load:
  all:
    rate: 1000/s
    do:
      - emit:
          output: out
          value: {{ annotate: {{ n: '${{index}}' }}, record: {{ n: '${{index}}', id: '${{uuid()}}', note: é水 }} }}"
    ))
}

#[test]
fn each_fault_does_what_its_truth_line_says_and_changes_no_other_record() {
    let clean = numbered("");
    clean.run("");
    let clean = clean.text("out/out.jsonl");
    let clean: Vec<&str> = clean.lines().collect();
    let faulty = numbered(
        "late: { share: 10%, by: 'uniform(1s, 3s)' }, duplicate: 5%, drop: 3%, corrupt: 2%",
    );
    let summary = faulty.run("--agents 3");
    let (sent, truth) = (faulty.text("out/out.jsonl"), faulty.lines("out/truth.jsonl"));
    let sent: Vec<&str> = sent.lines().collect();
    assert_eq!(Counts::of(&summary, "out").planned, sent.len() as u64);
    for (fault, share) in [("late", 0.1), ("duplicate", 0.05), ("drop", 0.03), ("corrupt", 0.02)] {
        is_share(with_fault(&truth, fault).len(), clean.len(), share);
    }
    assert_eq!(truth.len(), clean.len() + with_fault(&truth, "duplicate").len());
    assert_eq!(sent.len(), truth.len() - with_fault(&truth, "drop").len());
    for line in &truth {
        let made = clean[line["n"].as_u64().unwrap() as usize];
        match (line["fault"].as_str(), line["seq"].as_u64().map(|seq| sent[seq as usize])) {
            (Some("drop"), found) => assert_eq!(found, None),
            (Some("corrupt"), found) => {
                assert!(serde_json::from_str::<Value>(found.unwrap()).is_err());
            }
            (_, found) => assert_eq!(found, Some(made)),
        }
    }
    let sending = |line: &Value| seconds_of(line.get("sent").unwrap_or(&line["time"]));
    assert!(truth.iter().map(sending).is_sorted());
    let mut lateness =
        with_fault(&truth, "late").into_iter().map(|l| sending(l) - seconds_of(&l["time"]));
    assert!(lateness.all(|late| (0.999..3.001).contains(&late)));
}

#[test]
fn the_deepest_annotation_wins_then_the_last_and_variables_carry_none() {
    let folder = Folder::with_scenario(
        "
version: 1
outputs:
  out: { to: 'file:out.jsonl', truth: { to: 'file:truth.jsonl', fields: [deep, last, held] } }
load:
  one:
    count: 1
    with: { x: { annotate: { held: variable }, choice: [1] } }
    do:
      - emit:
          output: out
          value:
            annotate: { deep: outer }
            list:
              - { annotate: { last: first }, list: [{ annotate: { deep: inner }, choice: [1] }] }
              - { annotate: { last: second, deep: middle }, choice: ['${x}'] }",
    );
    folder.run("");
    let line = &folder.lines("out/truth.jsonl")[0];
    assert_eq!(json!([line["deep"], line["last"], line["held"]]), json!(["inner", "second", null]));
}
