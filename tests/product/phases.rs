//! Spans of a run with figures of their own.

use std::time::Duration;

use serde_json::Value;

use crate::support::Folder;
use crate::support::target::Target;
use crate::support::web::Web;

#[test]
fn each_kind_of_output_counts_an_item_in_the_phases_in_which_it_fell_due() {
    let (socket, web) = (Target::new(), Web::start(|_| (200, String::new())));
    let folder = Folder::with_scenario(&format!(
        "version: 1
duration: 10s
outputs:
  file: {{ to: 'file:all.jsonl' }}
  nowhere: {{ to: 'null:' }}
  socket: {{ to: '{}' }}
  web: {{ to: '{}' }}
  db: {{ to: 'memory:' }}
load:
  all:
    rate: 20/s
    do:
      - emit: {{ output: file, value: 1 }}
      - emit: {{ output: nowhere, value: 1 }}
      - emit: {{ output: socket, value: 1 }}
      - emit: {{ output: web, value: 1 }}
      - storage: {{ output: db, op: write, size: 10 }}
phases:
  - {{ name: first, to: 1250ms }}
  - {{ name: overlapping, from: 1s, to: 4s }}
  - {{ name: last, from: 9500ms }}
  - {{ name: never, from: 1h }}
",
        socket.url, web.url
    ));
    let summary = folder.run("--agents 2 --measure first.db.write.p50");
    for (phase, count) in [("first", 25), ("overlapping", 60), ("last", 10), ("never", 0)] {
        for output in ["file", "nowhere", "socket", "web", "db"] {
            let own = &summary["phases"][phase]["outputs"][output];
            assert_eq!([&own["planned"], &own["sent"]], [count; 2], "{phase}.{output}");
            let timed = if output == "nowhere" { 0 } else { count };
            assert_eq!(own["service"]["samples"].as_u64().unwrap_or(0), timed, "{phase}.{output}");
        }
    }
    let median = &summary["phases"]["first"]["outputs"]["db"]["write"]["p50"];
    assert!(median.is_f64() && summary["measures"]["first.db.write.p50"] == *median, "{summary}");

    let text = folder.text("scenario.yaml") + "thresholds: [never.web.failed == 0]";
    folder.write("scenario.yaml", text);
    folder.throng("run scenario.yaml --fast").expect(1).says("never.web.failed == 0 (0 samples)");
}

/// Runs ten records a second for twelve seconds, to a target that takes `delay` for each in the
/// second half. The first of those it refuses.
fn run_with_slow_half(folder: &Folder, out: &str, delay: Duration, status: i32) -> Value {
    let web = Web::start(move |request| {
        let index = request.json().as_u64().unwrap();
        std::thread::sleep(if index >= 60 { delay } else { Duration::ZERO });
        (if index == 60 { 500 } else { 200 }, String::new())
    });
    folder.throng(&format!("run scenario.yaml --to api={} --out {out}", web.url)).expect(status);
    folder.json(&format!("{out}/summary.json"))
}

#[test]
fn thresholds_and_compare_judge_one_phase_apart_from_the_rest() {
    let folder = Folder::with_scenario(
        "version: 1
duration: 12s
outputs: { api: { to: 'null:' } }
load: { all: { rate: 10/s, do: [emit: { output: api, value: '${index}' }] } }
phases: [{ name: early, to: 6s }, { name: late, from: 6s }, { name: brief, to: 1s }]
thresholds:
  - api.failed <= 1
  - early.api.failed == 0
  - early.api.rate == 10/s
  - early.api.response.p50 < 80ms
  - late.api.response.p50 < 80ms
",
    );
    let quick = run_with_slow_half(&folder, "a", Duration::ZERO, 0);
    let slow = run_with_slow_half(&folder, "b", Duration::from_millis(85), 1);
    let passed = slow["thresholds"].as_array().unwrap().iter().map(|one| &one["passed"]);
    assert_eq!(Vec::from_iter(passed), [true, true, true, true, false]);
    let late = &slow["phases"]["late"]["outputs"]["api"];
    assert_eq!([&late["sent"], &late["failed"], &late["response"]["samples"]], [59, 1, 59]);

    // On a busy machine, six seconds may give too wide an interval to say more than "cannot tell".
    let compared = folder.throng("compare a/ b/ --json --metric late.api.response.p50");
    assert!(matches!(compared.status, Some(1 | 3)), "{}", compared.stderr);
    let compared: Value = serde_json::from_str(&compared.stdout).unwrap();
    let p50 = &compared["metrics"][0];
    assert_eq!(p50["a"], quick["phases"]["late"]["outputs"]["api"]["response"]["p50"]);
    assert_eq!(p50["b"], late["response"]["p50"]);
    assert!(
        p50["difference"]["low"].is_f64(),
        "the phase's seconds should give an interval: {p50}"
    );
    let usual = folder.throng("compare a/ b/").stdout;
    assert!(usual.contains("early.api.response.p99") && !usual.contains("brief"), "{usual}");
}
