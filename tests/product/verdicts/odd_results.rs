//! Results that are easy to misjudge: of windows that are still open, in CSV, or half written.

use std::io::Write;
use std::time::Duration;

use serde_json::json;

use super::{PAYMENTS, summary, through};
use crate::support::web::Web;
use crate::support::{Ended, Folder, figures};

/// As `through`, for a pipeline that appends what `work` gives for each request's body.
fn through_text(
    scenario: &str,
    work: impl Fn(&str) -> String + Send + Sync + 'static,
) -> (Folder, Ended) {
    let folder = Folder::with_scenario(scenario);
    let file = std::fs::File::create(folder.path("results.jsonl")).unwrap();
    let web = Web::start(move |request| {
        (&file).write_all(work(str::from_utf8(&request.body).unwrap()).as_bytes()).unwrap();
        (200, String::new())
    });
    let ended =
        folder.throng(&format!("run scenario.yaml --fast --out out --to events={}", web.url));
    (folder, ended)
}

/// One sale, at the beginning of a window of this length.
fn one_sale(window: &str) -> String {
    format!(
        "version: 1\nstart: 2026-01-01T00:00:00Z\noutputs: {{ events: {{ to: 'null:' }} }}\n\
         load: {{ one: {{ count: 1, do: [emit: {{ output: events, value: {{ record: {{ amount: 5 }} }} }}] }} }}\n\
         observe: {{ results: {{ from: 'file:results.jsonl', within: 2s, window_start: since, sum: total,\n  \
           expect: {{ output: events, window: {window}, sum: amount }} }} }}"
    )
}

#[test]
fn a_paced_run_waits_for_its_last_window_to_end() {
    for (running_total, last_total, status) in [(false, 5, 0), (true, -1, 1)] {
        let folder = Folder::with_scenario(&one_sale("3s"));
        let file = std::fs::File::create(folder.path("results.jsonl")).unwrap();
        let (arrived, arrival) = std::sync::mpsc::channel();
        let web = Web::start(move |_| {
            arrived.send(()).unwrap();
            (200, String::new())
        });
        std::thread::spawn(move || {
            let write = |total: i32| {
                writeln!(&file, "{}", json!({ "since": "2026-01-01T00:00:00Z", "total": total }))
            };
            arrival.recv().unwrap();
            if running_total {
                write(5).unwrap();
            }
            std::thread::sleep(Duration::from_secs(3));
            write(last_total).unwrap();
        });
        folder
            .throng(&format!("run scenario.yaml --out out --to events={}", web.url))
            .expect(status);
    }
}

#[test]
fn a_window_that_outlasts_the_run_is_unchecked_and_not_missing() {
    let (folder, ended) = through(&one_sale("1h"), "", |_| Vec::new());
    ended.expect(3).says("1 window(s), which had not ended");
    assert_eq!(figures(&summary(&folder), "results", ["missing", "unchecked"]), [0, 1]);
}

#[test]
fn a_compared_field_that_no_sent_record_has_degrades_the_run() {
    let scenario = "version: 1\noutputs: { events: { to: 'null:' } }\npools: { orders: { scope: actor } }\n\
        load: { all: { count: 5, do: [push: { pool: orders, value: { record: { id: '${index}', amount: 5 } } },\n  \
          emit: { output: events, value: { pop: { pool: orders } } }] } }\n\
        observe: { results: { from: 'file:results.jsonl', key: id, within: 2s, expect: { output: events, fields: [FIELD] } } }";
    let run = |field| through(&scenario.replace("FIELD", field), "--fast", |one| vec![one]).1;
    run("amount").expect(0);
    run("amout").expect(3).says("no sent record has a value to hold `amout` against");
}

#[test]
fn a_detector_is_not_blamed_for_the_records_that_the_scenario_dropped() {
    let scenario = "version: 1\nseed: 1\noutputs: { events: { to: 'null:', faults: { drop: 30% } } }\n\
        load: { all: { count: 20, do: [label: { kind: odd, key: '${index}' },\n  \
          emit: { output: events, value: { record: { id: '${index}' } } }] } }\n\
        observe: { results: { from: 'file:results.jsonl', key: id, within: 2s, expect: { label: odd } } }\n";
    for (thresholds, status) in
        [("", 3), ("results.recall >= 0.3", 0), ("results.recall >= 0.99", 1)]
    {
        let scenario = format!("{scenario}thresholds: [{thresholds}]");
        through(&scenario, "--fast", |one| vec![one]).1.expect(status);
    }
}

#[test]
fn csv_results_are_compared_letter_for_letter() {
    let scenario = r#"
version: 1
outputs: { events: { to: "null:", format: csv, columns: [id, padded, nested, lines] } }
load:
  all:
    count: 5
    do:
      - emit:
          output: events
          value: { record: { id: "${index}", padded: " é ", nested: { record: { a: 1 } }, lines: "a\n\nb" } }
observe:
  results:
    from: "file:results.jsonl"
    format: csv
    columns: [id, padded, nested, lines]
    key: id
    within: 2s
    expect: { output: events, fields: [padded, nested, lines] }
"#;
    let copy = |body: &str| format!("{}\n", body.trim_end());
    through_text(scenario, copy).1.expect(0);
    for (sent, changed) in [(" é ", "é"), (":1}", ":2}"), ("a\n\nb", "a\nb")] {
        let (folder, ended) = through_text(scenario, move |body| copy(body).replace(sent, changed));
        ended.expect(1);
        assert_eq!(figures(&summary(&folder), "results", ["wrong"]), [5], "{sent}");
    }
}

#[test]
fn a_last_line_with_no_end_degrades_the_run() {
    let scenario = PAYMENTS.replace("count: 200", "count: 1");
    for rest in ["", "\n{\"id\": 999}"] {
        let (_, ended) = through_text(&scenario, move |body| format!("{}{rest}", body.trim_end()));
        ended.expect(3).says("has no end, and was not read");
    }
}
