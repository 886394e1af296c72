//! With `THRONG_COORDINATOR` set, nothing is sent from this machine unless that is asked for.

use super::counting;
use crate::support::Ended;
use crate::support::cluster::Cluster;

#[test]
fn run_uses_the_coordinator_that_the_variable_names() {
    let cluster = Cluster::of(1, &counting("file:feed.jsonl", 1));
    let agent = || cluster.folder.json("out/summary.json")["agents"][0]["name"].clone();
    cluster.throng("run scenario.yaml --fast --out out").expect(0).says("THRONG_COORDINATOR");
    assert_eq!(agent(), "a0");
    assert_eq!(cluster.folder.lines("out/feed.jsonl").len(), 100);
    assert!(!cluster.folder.path("runs").exists());

    cluster.throng("run scenario.yaml --fast --threads 1").expect(2).says("`--local`");
    cluster.throng("run scenario.yaml --detach --local").expect(2).says("`--coordinator`");
    cluster.run("--local").expect(2);
    cluster.throng("run scenario.yaml --fast --out out --threads 1 --local").expect(0);
    assert_eq!(agent(), "agent-1");
    let mut unset = cluster.command("run scenario.yaml --fast --out out");
    Ended::from(unset.env("THRONG_COORDINATOR", "").output().unwrap()).expect(0);
    assert_eq!(agent(), "agent-1");
    assert_eq!(cluster.list("runs").len(), 1);
}

#[test]
fn ycsb_sends_from_here_only_with_local_when_the_variable_is_set() {
    let cluster = Cluster::of(1, "");
    let load = "ycsb load file:keys.jsonl -p recordcount=5 --out out";
    cluster.throng(load).expect(2).says("THRONG_COORDINATOR").says("`--local`");
    assert!(!cluster.folder.path("out").exists());
    cluster.throng(&format!("{load} --local")).expect(0);
    assert_eq!(cluster.folder.lines("out/keys.jsonl").len(), 5);
}
