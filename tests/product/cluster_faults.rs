//! Processes of a cluster that die, stall or lag. Field cases go by their names.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::cluster::{Cluster, counting, whole_but_for_gaps};
use crate::support::running::wait_until;
use crate::support::target::Target;
use crate::support::{Counts, Folder, seconds_of, text_of};

const LEASE: Duration = Duration::from_secs(3);

fn with_short_lease(agents: usize, scenario: &str) -> Cluster {
    Cluster::start(Folder::with_scenario(scenario), "--lease 3s", &[]).with_agents(agents)
}

fn values(target: &Target) -> impl Iterator<Item = Value> {
    target.received().into_iter().map(|(_, value)| value)
}

#[test]
fn an_agent_killed_mid_call_degrades_the_run_and_can_join_again() {
    let scenario = Folder::with_example("call-centre").text("scenario.yaml");
    let short_calls = scenario.replace("int(100, 400)", "int(10, 20)").replace(", fr: 1", "");
    let mut cluster = Cluster::of(3, &short_calls);
    let run = cluster.detach("--duration 8s --set people=12 --set gap=10ms");
    let capture = cluster.folder.path(&format!("data/runs/{run}/calls.pcap"));
    wait_until("calls are under way", || capture.metadata().is_ok_and(|file| file.len() > 100_000));
    let before = cluster.list("agents")[1]["incarnation"].clone();
    cluster.agents[1].signal(Signal::KILL);
    cluster.agents[1] = cluster.agent("a1", "--threads 1");
    let (ended, summary) = cluster.follow(&run);
    ended.expect(3).says("agent `a1` was lost").says("leaving a gap");
    assert_eq!([&summary["status"], &summary["gaps"][0]["agent"]], ["degraded", "a1"]);
    let agents = cluster.list("agents");
    assert!(agents.len() == 3 && agents[1]["incarnation"] != before, "{agents:?}");

    let (records, mut free_from) = (cluster.folder.lines("out/calls.jsonl"), BTreeMap::new());
    assert_eq!(Counts::of(&summary, "records").sent, records.len() as u64);
    for record in &records {
        let at = seconds_of(&record["at"]) - seconds_of(&summary["start"]);
        for person in [&record["caller"], &record["callee"]].map(text_of) {
            let busy_until = free_from.insert(person, at + record["seconds"].as_f64().unwrap());
            assert!(busy_until < Some(at + 1e-4), "{person} is in two calls at {at}");
        }
    }
    assert!(free_from.len() == 12 && free_from.values().all(|at| *at > 6.0), "{free_from:?}");
}

#[test]
fn the_others_take_over_a_lost_agents_arrivals() {
    for signal in [Signal::KILL, Signal::TERM, Signal::STOP] {
        let target = Target::new();
        let cluster = with_short_lease(3, &counting(&target.url, 8));
        let run = cluster.detach("");
        target.wait_for(120);
        cluster.agents[0].signal(signal);
        let (ended, summary) = cluster.follow(&run);
        ended.expect(3).says("when the others took it up");
        let kept = cluster.folder.lines("out/kept.jsonl");
        assert!(kept.len() < 800 && kept.len() as u64 == Counts::of(&summary, "kept").sent);
        whole_but_for_gaps(kept, 8, &summary);
        if signal == Signal::TERM {
            assert_eq!(Counts::of(&summary, "feed").sent, target.count());
            whole_but_for_gaps(values(&target), 8, &summary);
        }
    }
}

/// Checks that nothing is sent from a lease after now on.
fn falls_silent(target: &Target) {
    let due = Instant::now() + LEASE;
    sleep(LEASE + Duration::from_secs(1));
    assert!(target.received().iter().all(|(at, _)| *at < due));
}

#[test]
fn agents_stop_when_the_coordinator_is_killed_and_it_keeps_its_runs() {
    let target = Target::new();
    let mut cluster = with_short_lease(2, &counting(&target.url, 600));
    let past = cluster.detach("--fast --duration 100ms");
    cluster.follow(&past).0.expect(0);
    let [cut, queued] = ["", ""].map(|more| cluster.detach(more));
    let mut client = cluster.spawn("client", &format!("follow {cut}"));
    target.wait_for(200);
    cluster.coordinator.signal(Signal::KILL);
    client.wait().expect(3).says("tells what became of the run");
    falls_silent(&target);

    cluster.restart("");
    let statuses = [&past, &cut, &queued].map(|run| cluster.status(run));
    assert_eq!(statuses, ["passed", "interrupted", "interrupted"]);
    cluster.follow(&cut).0.expect(3).says("the coordinator stopped");
    let kept = cluster.folder.lines("out/kept.jsonl");
    assert!(kept.len() > 50 && kept == Vec::from_iter(0..kept.len()));
    assert_eq!(Counts::of(&cluster.follow(&past).1, "kept").sent, 10);
    cluster.run("--fast --duration 1s --agents 2").expect(0);
}

#[test]
fn agents_stop_when_the_coordinator_is_paused_and_hand_in_every_count() {
    let target = Target::new();
    let cluster = with_short_lease(2, &counting(&target.url, 600));
    let run = cluster.detach("");
    target.wait_for(120);
    cluster.coordinator.signal(Signal::STOP);
    falls_silent(&target);
    cluster.coordinator.signal(Signal::CONT);
    let (ended, summary) = cluster.follow(&run);
    ended.expect(3).says("was lost");
    assert_eq!(Counts::of(&summary, "feed").sent, target.count());
    let kept = cluster.folder.lines("out/kept.jsonl");
    assert_eq!(Counts::of(&summary, "kept").sent, kept.len() as u64);
    whole_but_for_gaps(kept, 600, &summary);
}

#[test]
fn all_wait_for_an_agent_that_is_slow_to_prepare() {
    let target = Target::new();
    let cluster = Cluster::of(3, &counting(&target.url, 2));
    cluster.agents[2].signal(Signal::STOP);
    let run = cluster.detach("");
    sleep(Duration::from_millis(500));
    assert_eq!(target.count(), 0);
    cluster.agents[2].signal(Signal::CONT);
    assert_eq!(Counts::of(&cluster.follow(&run).1, "feed").sent, 200);
    // The start that each item implies. The median of an agent's is safe from a busy machine.
    let received = target.received();
    let starts = [0, 1, 2].map(|agent| {
        let indices = received.iter().map(|(at, index)| (*at, index.as_u64().unwrap()));
        let own = indices.filter(|(_, index)| index % 3 == agent);
        let mut starts = Vec::from_iter(own.map(|(at, n)| at - Duration::from_millis(10 * n)));
        starts.sort();
        starts[starts.len() / 2]
    });
    let spread = *starts.iter().max().unwrap() - *starts.iter().min().unwrap();
    assert!(spread < Duration::from_millis(100), "{spread:?}");
}

#[test]
fn an_agent_at_full_cpu_is_not_taken_for_dead() {
    let scenario = "version: 1\nload: { crowd: { count: 100000000000000, do: [set: { x: 1 }] } }";
    let cluster = with_short_lease(0, scenario);
    let threads = 2 * std::thread::available_parallelism().unwrap().get().min(64);
    let _agent = cluster.agent("busy", &format!("--threads {threads}"));
    let run = cluster.detach("--fast");
    wait_until("it runs", || cluster.status(&run) == "running");
    sleep(LEASE + Duration::from_secs(2));
    cluster.throng("stop").expect(0);
    let (_, summary) = cluster.follow(&run);
    assert_eq!(summary["reasons"], json!(["stopped on request"]));
    assert!(summary["actors"].as_u64() > Some(100_000));
}

#[test]
fn no_record_of_a_backfill_trails_the_newest_by_more_than_the_skew() {
    let target = Target::new();
    let scenario = format!(
        "version: 1\nstart: now - 7d\nbackfill: true\nduration: 30m\nskew: 5s\n\
         outputs: {{ feed: {{ to: '{}' }} }}\n\
         load: {{ all: {{ rate: 5/s, do: [emit: {{ output: feed, value: '${{elapsed}}' }}] }} }}\n",
        target.url
    );
    let cluster = Cluster::of(3, &scenario);
    let run = cluster.detach("");
    target.wait_for(1);
    for _ in 0..3 {
        cluster.agents[1].signal(Signal::STOP);
        sleep(Duration::from_millis(300));
        cluster.agents[1].signal(Signal::CONT);
        sleep(Duration::from_millis(10));
    }
    assert!(target.count() < 9000, "it was not slowed while it ran");
    let (ended, summary) = cluster.follow(&run);
    ended.expect(0);
    assert_eq!(Counts::of(&summary, "feed").sent, 9000);
    let mut newest = 0f64;
    for elapsed in values(&target).map(|value| value.as_f64().unwrap()) {
        newest = newest.max(elapsed);
        assert!(newest - elapsed <= 5.0 + 1e-9, "{elapsed} came after {newest}");
    }
}
