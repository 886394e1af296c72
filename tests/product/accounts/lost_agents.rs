//! What a run says was planned when one of its agents is lost.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::cluster::Cluster;
use crate::support::running::wait_until;
use crate::support::target::Target;
use crate::support::{Counts, Folder};

/// Runs on three agents, and sends one of them `signal` once a file shows that the run is under way.
fn losing_one(scenario: &str, signal: Signal) -> (Cluster, String, Value) {
    let cluster = Cluster::of(3, scenario);
    let run = cluster.detach("");
    let file = cluster.folder.path(&format!("data/runs/{run}/kept.jsonl"));
    wait_until("it is under way", || file.metadata().is_ok_and(|file| file.len() > 1000));
    cluster.agents[1].signal(signal);
    let (ended, summary) = cluster.follow(&run);
    ended.expect(3).says("agent `a1` was lost");
    (cluster, run, summary)
}

fn twenty_thousand(url: &str) -> String {
    format!(
        "version: 1\nduration: 4s\n\
         outputs: {{ kept: {{ to: 'file:kept.jsonl' }}, feed: {{ to: '{url}' }} }}\n\
         load: {{ users: {{ rate: 5000/s, do: [emit: {{ output: kept, value: '${{index}}' }},\n  \
           emit: {{ output: feed, value: '${{index}}' }}] }} }}\n"
    )
}

fn is_lower_bound(summary: &Value, output: &str) -> bool {
    summary["outputs"][output]["planned_is_lower_bound"] == true
}

#[test]
fn planned_is_20_000_when_one_of_three_agents_is_killed_in_a_run_of_20_000_records() {
    let target = Target::new();
    let (cluster, _, summary) = losing_one(&twenty_thousand(&target.url), Signal::KILL);
    let [kept, feed] = ["kept", "feed"].map(|output| Counts::of(&summary, output));
    assert_eq!([kept.planned, feed.planned], [20_000; 2], "{summary}");
    assert!(!is_lower_bound(&summary, "kept") && !is_lower_bound(&summary, "feed"));

    let written = cluster.folder.lines("out/kept.jsonl").len() as u64;
    assert!(written < 20_000);
    assert_eq!([kept.sent, kept.unsent, kept.unknown], [written, 20_000 - written, 0]);
    assert!(feed.unknown > 0 && target.count() <= feed.sent + feed.unknown, "{feed:?}");
    assert_eq!(summary["outputs"]["feed"]["failures"], json!({ "agent lost": feed.unknown }));

    let query = "SELECT total(value) FROM samples WHERE instance = 'feed' AND metric = ?";
    for (metric, count) in [("planned", feed.planned), ("unknown", feed.unknown)] {
        let stored: f64 = cluster.warehouse().query_row(query, [metric], |row| row.get(0)).unwrap();
        assert_eq!(stored, count as f64, "{metric}");
    }
    let metrics = crate::support::http::ask(&cluster.url, "GET /metrics", "");
    let series = metrics.lines().find(|line| {
        line.starts_with("throng_output_unknown_total{") && line.contains("output=\"feed\"")
    });
    assert!(series.unwrap().ends_with(&format!(" {}", feed.unknown)), "{metrics}");
}

#[test]
fn the_share_of_an_agent_that_leaves_with_its_last_counts_is_unsent() {
    let (_, _, summary) = losing_one(&twenty_thousand("null:"), Signal::TERM);
    let feed = Counts::of(&summary, "feed");
    assert!(feed.unsent > 0, "{feed:?}");
    assert_eq!([feed.planned, feed.unknown], [20_000, 0]);
}

/// Its counts come from random arrivals, waits, branches, faults and the end of the run.
const IRREGULAR: &str = r#"
version: 1
seed: 7
duration: 3s
outputs:
  kept:
    to: "file:kept.jsonl"
    faults: { drop: 5%, duplicate: 10%, corrupt: 5%, late: { share: 5%, by: 100ms } }
    truth: { to: "file:kept.truth.jsonl" }
  tap: { to: "pcap:tap.pcap", truth: { to: "file:tap.truth.jsonl" } }
load:
  users:
    rate: 500/s
    arrivals: poisson
    do:
      - emit: { output: kept, value: "${uuid()}" }
      - wait: uniform(0s, 1s)
      - emit: { output: kept, value: "${uuid()}" }
        when: int(1, 3) == 1
  calls:
    rate: 10/s
    do:
      - call:
          length: 300ms
          caller: { user: a, ip: 198.18.0.1, output: tap }
          callee: { user: b, ip: 198.18.0.2, output: tap }
"#;

#[test]
fn planned_after_a_loss_is_what_a_whole_run_writes_for_outputs_and_truth_alike() {
    let whole = Folder::with_scenario(IRREGULAR);
    let sound = whole.run("");
    let (cluster, _, summary) = losing_one(IRREGULAR, Signal::KILL);
    for output in ["kept", "tap"] {
        assert_eq!(Counts::of(&summary, output).planned, Counts::of(&sound, output).sent);
        let name = format!("{output}.truth");
        let lines = |folder: &Folder| folder.lines(&format!("out/{name}.jsonl")).len();
        let (asked, written) = (lines(&whole), lines(&cluster.folder));
        assert_eq!(sound["truth"][&name]["planned"], asked);
        let truth = ["planned", "sent", "unsent"].map(|count| &summary["truth"][&name][count]);
        assert_eq!(truth, [asked, written, asked - written], "{summary}");
    }
    assert!(Counts::of(&summary, "kept").unsent > 0);
}

/// A rate of writes to a store, each followed by `then`.
fn writing(then: &str) -> String {
    format!(
        "version: 1\nduration: 3s\n\
         outputs: {{ kept: {{ to: 'file:kept.jsonl' }}, db: {{ to: 'dir:db' }} }}\n\
         load:\n  ticks: {{ rate: 1000/s, do: [emit: {{ output: kept, value: '${{index}}' }}] }}\n  \
           users: {{ rate: 100/s, do: [storage: {{ output: db, op: write, size: 10 }}{then}] }}\n"
    )
}

#[test]
fn planned_is_exact_for_a_store_unless_its_replies_decide_what_follows() {
    let (_, _, summary) = losing_one(&writing(""), Signal::KILL);
    assert_eq!((Counts::of(&summary, "db").planned, is_lower_bound(&summary, "db")), (300, false));

    let again = ", storage: { output: db, op: write, size: 10 }";
    let (_, _, summary) = losing_one(&writing(again), Signal::KILL);
    assert!(
        Counts::of(&summary, "db").planned < 600 && is_lower_bound(&summary, "db"),
        "{summary}"
    );
}
