//! The scenarios that are the format's contract load and run as they are.

use serde_json::Value;

use crate::support::{Counts, Ended, Folder, shared};

pub fn run(name: &str, arguments: &str) -> (Folder, Value) {
    let (folder, scenario) = (Folder::new(), shared(&format!("scenarios/{name}.yaml")));
    let mut command = folder.command(&format!("run --fast --out out --agents 2 {arguments}"));
    Ended::from(command.arg(scenario).output().unwrap()).expect(0);
    let summary = folder.json("out/summary.json");
    assert_eq!(summary["errors"], serde_json::json!([]));
    (folder, summary)
}

#[test]
fn the_orders_scenario_writes_all_its_records() {
    let (folder, _) = run("orders", "");
    assert_eq!(folder.lines("out/orders.jsonl").len(), 10_000);
}

#[test]
fn bench_events_makes_fresh_records() {
    let (folder, summary) = run("bench-events", "--duration 20ms --to payments=file:p.jsonl");
    let records = folder.lines("out/p.jsonl");
    for field in ["id", "at", "note"] {
        let distinct: std::collections::HashSet<_> = records.iter().map(|r| &r[field]).collect();
        assert_eq!(distinct.len(), 20_000, "{field}");
    }
    assert!(records.iter().all(|record| record["note"].as_str().unwrap().split(' ').count() == 8));

    // What the benchmark discards is what a file gets.
    let (_, discarded) = run("bench-events", "--duration 20ms");
    assert_eq!(discarded["outputs"]["payments"]["bytes"], summary["outputs"]["payments"]["bytes"]);
}

#[test]
fn bench_calls_makes_every_frame() {
    let (_, summary) = run("bench-calls", "--set calls=200");
    // Five seconds each way at fifty packets a second, and seven SIP messages.
    assert_eq!(Counts::of(&summary, "tap").sent, 200 * (2 * 250 + 7));
}

#[test]
fn bench_actors_fire_once_a_second() {
    let (_, summary) = run("bench-actors", "--set actors=2000");
    // A Poisson count with a mean of 100,000 has a standard deviation of 316.
    let firings = summary["firings"].as_u64().unwrap();
    assert!(firings.abs_diff(100_000) < 4 * 316, "{firings}");
}
