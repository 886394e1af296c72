//! Pools and remote trees, across agents.

use std::collections::{HashMap, HashSet};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::running::{Running, signal, wait_until};
use crate::support::{Counts, Folder, seconds_of};

fn numbers(folder: &Folder) -> Vec<i64> {
    folder.lines("out/got.jsonl").iter().map(|line| line.as_i64().unwrap()).collect()
}

fn scenario(rest: &str) -> Folder {
    let head = "version: 1\nseed: 4\nstart: 2026-01-01T00:00:00Z\n";
    Folder::with_scenario(&format!("{head}outputs: {{ got: {{ to: 'file:got.jsonl' }} }}\n{rest}"))
}

#[test]
fn three_agents_pass_values_through_a_cluster_pool_with_none_lost_or_taken_twice() {
    let folder = scenario(
        "
pools: { jobs: {} }
load:
  makers: { rate: 50000/s, for: 2s, do: [{ push: { pool: jobs, value: '${index}' } }] }
  takers: { rate: 50000/s, for: 2s, do: [{ emit: { output: got, value: { pop: { pool: jobs } } } }] }",
    );
    let summary = folder.run("--agents 3");
    let mut taken = numbers(&folder);
    taken.sort_unstable();
    assert!(taken.into_iter().eq(0..100_000));
    assert!(
        summary["agents"].as_array().unwrap().iter().all(|a| a["sent"].as_u64() > Some(30_000))
    );
    assert_eq!(summary["reproducible"], false);
}

#[test]
fn each_scope_keeps_each_order() {
    for scope in ["actor", "agent", "cluster"] {
        for (order, expected) in [("fifo", [2, 2, 3, 4, -1]), ("lifo", [4, 4, 3, 2, -1])] {
            let folder = scenario(&format!(
                "
pools: {{ p: {{ scope: {scope}, order: {order}, capacity: 3 }} }}
load:
  one:
    count: 1
    do:
      - {{ each: 5, as: n, do: [{{ push: {{ pool: p, value: '${{n}}' }} }}] }}
      - emit: {{ output: got, value: {{ pick: {{ pool: p }} }} }}
      - {{ each: 4, do: [{{ emit: {{ output: got, value: {{ pop: {{ pool: p, else: -1 }} }} }} }}] }}"
            ));
            let summary = folder.run("--agents 2");
            assert_eq!(numbers(&folder), expected, "{scope} {order}");
            assert_eq!(summary["pools"]["p"]["evicted"], 2, "{scope} {order}");
            assert_eq!(summary["reproducible"], scope == "actor");
        }
    }
}

#[test]
fn a_pool_is_seen_as_far_as_its_scope() {
    for (scope, on_the_same_agent, on_another) in
        [("actor", -1, -1), ("agent", 7, -1), ("cluster", 7, 7)]
    {
        let pick = "do: [{ emit: { output: got, value: { pick: { pool: p, else: -1 } } } }]";
        let folder = scenario(&format!(
            "
pools: {{ p: {{ scope: {scope} }} }}
load:
  maker: {{ count: 1, agent: here, do: [{{ push: {{ pool: p, value: 7 }} }}] }}
  near: {{ count: 2, agent: here, begin: 1s, {pick} }}
  far: {{ count: 1, agent: there, begin: 2s, {pick} }}"
        ));
        folder.run("--agents 2 --threads 2");
        assert_eq!(numbers(&folder), [on_the_same_agent, on_the_same_agent, on_another], "{scope}");
    }
}

#[test]
fn a_taker_waits_for_its_value_and_one_that_waits_in_vain_is_reported() {
    for scope in ["agent", "cluster"] {
        let folder = scenario(&format!(
            "
pools: {{ p: {{ scope: {scope} }} }}
load:
  takers:
    count: 3
    do: [{{ emit: {{ output: got, value: {{ record: {{ n: {{ pop: {{ pool: p }} }}, at: '${{now}}' }} }} }} }}]
  makers: {{ rate: 1/m, begin: 1m, for: 2m, do: [{{ push: {{ pool: p, value: '${{index}}' }} }}] }}"
        ));
        let summary = folder.run("--threads 2");
        let got = folder.lines("out/got.jsonl");
        assert_eq!(got.iter().map(|line| &line["n"]).collect::<Vec<_>>(), [0, 1]);
        let start = seconds_of(&json!("2026-01-01T00:00:00Z"));
        for (line, pushed) in got.iter().zip([60.0, 120.0]) {
            let late = seconds_of(&line["at"]) - start - pushed;
            assert!((0.0..0.11).contains(&late), "{scope}: {line}");
        }
        assert!(summary["warnings"][0].as_str().unwrap().starts_with("1 actor"), "{summary}");
    }
}

/// The pool is of agent scope, so a value tells which agent drew the tree.
const OWNERS: &str = "
pools: { own: { scope: agent } }
content: { who: { pick: { pool: own } } }
load:
  first: { count: 1, agent: agent-1, do: [{ push: { pool: own, value: 1 } }] }
  second: { count: 1, agent: agent-2, do: [{ push: { pool: own, value: 2 } }] }
  third: { count: 1, agent: agent-3, do: [{ push: { pool: own, value: 3 } }] }
  askers:
    agent: agent-1
    rate: 300/s
    for: 1s
    do: [{ emit: { output: got, value: { ref: { tree: who, agent: OWNER } } } }]";

#[test]
fn a_remote_tree_is_drawn_on_the_agent_named_or_spread_over_those_with_the_tag() {
    for (owner, expected) in
        [("agent-2", vec![(2, 300)]), ("all", vec![(1, 100), (2, 100), (3, 100)])]
    {
        let folder = scenario(&OWNERS.replace("OWNER", owner));
        folder.run("--agents 3 --threads 1");
        let mut draws = HashMap::new();
        numbers(&folder).into_iter().for_each(|agent| *draws.entry(agent).or_insert(0) += 1);
        assert_eq!(draws, expected.into_iter().collect());
    }
}

fn asking(length: &str) -> Folder {
    scenario(&format!(
        "
content: {{ id: '${{uuid()}}' }}
load:
  askers:
    agent: agent-1
    rate: 5000/s
    for: {length}
    do: [{{ emit: {{ output: got, value: {{ ref: {{ tree: id, agent: agent-2 }} }} }} }}]"
    ))
}

#[test]
fn remote_draws_in_batches_are_each_used_once() {
    let folder = asking("4s");
    folder.run("--agents 2 --threads 2");
    let ids: HashSet<String> = folder.lines("out/got.jsonl").iter().map(Value::to_string).collect();
    assert_eq!(ids.len(), 20_000);
}

#[test]
fn an_unreachable_owner_is_a_counted_and_named_error() {
    let folder = asking("3s");
    let mut run = Running::start(&folder, "run scenario.yaml --out out --agents 2 --threads 1");
    let size = || folder.path("out/got.jsonl").metadata().map_or(0, |file| file.len());
    wait_until("values are drawn", || size() > 0);
    let is_owner = |process: &u32| {
        let arguments = std::fs::read_to_string(format!("/proc/{process}/cmdline")).unwrap();
        arguments.contains("--name\0agent-2")
    };
    signal(run.agents().into_iter().find(is_owner).unwrap(), Signal::KILL);
    run.wait().expect(3).says("tree `id` cannot be drawn: an agent `agent-2` is unreachable");
    let summary = folder.json("out/summary.json");
    let counts = Counts::of(&summary, "got");
    assert!(counts.planned == 15_000 && counts.sent > 0 && counts.failed > 0, "{counts:?}");
    assert_eq!(summary["errors"][0]["count"], counts.failed);
}
