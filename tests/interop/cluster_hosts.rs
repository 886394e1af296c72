//! Hosts whose clocks are wrong, or whose disks fill.

use std::process::Command;

use crate::support::cluster::{Cluster, counting};
use crate::support::pipeline::{Pipeline, ROUND_TRIP};
use crate::support::running::Running;
use crate::support::target::Target;
use crate::support::{Counts, Folder};
use crate::tshark::output_of;

/// libfaketime moves its wall clock, and a time namespace its monotonic one.
fn skewed(folder: &Folder, program: &str) -> Command {
    let library =
        format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
    let mut command = Command::new("unshare");
    command.args(["--time", "--monotonic", "240", program]).env("LD_PRELOAD", library);
    command.env("FAKETIME_TIMESTAMP_FILE", folder.path("offset"));
    command.envs([("FAKETIME_NO_CACHE", "1"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")]);
    command
}

fn set_wall_clock(folder: &Folder, offset: f64) {
    folder.write("next", format!("{offset:+}\n"));
    std::fs::rename(folder.path("next"), folder.path("offset")).unwrap();
    let now = || jiff::Timestamp::now().as_duration().as_secs_f64();
    let (before, shown) = (now(), output_of(skewed(folder, "date").arg("+%s.%N")));
    let shown: f64 = String::from_utf8(shown).unwrap().trim().parse().unwrap();
    assert!((before..now()).contains(&(shown - offset)), "the clock was not moved");
}

fn skewed_agent(cluster: &Cluster, offset: f64, name: &str) -> Running {
    set_wall_clock(&cluster.folder, offset);
    let mut command = skewed(&cluster.folder, env!("CARGO_BIN_EXE_throng"));
    command.args(["agent", "--name", name, "--threads", "1", "--join", &cluster.url]);
    Running::spawn(command, cluster.folder.path("skewed.log"))
}

#[test]
fn an_observer_whose_clock_is_behind_measures_the_true_delay() {
    let echo =
        |record: serde_json::Value| Some(vec![serde_json::json!({ "order_no": record["id"] })]);
    let pipeline = Pipeline::start(std::time::Duration::from_millis(20), echo);
    let apart = ROUND_TRIP
        .replace("within:", "agent: far, within:")
        .replace("    rate:", "    agent: a0\n    rate:");
    let cluster = Cluster::of(1, &apart);
    let _agent = skewed_agent(&cluster, -0.2, "far");
    cluster.run(&pipeline.flags()).expect(0);
    let results = &cluster.folder.json("out/summary.json")["observers"]["results"];
    let [median, error] =
        [&results["latency"]["p50"], &results["clock_error"]].map(|x| x.as_f64().unwrap());
    // Two requests lie on the way besides.
    assert!(error > 0.0 && (0.02 - error..0.035 + error).contains(&median), "{results}");
    assert_eq!([&results["latency"]["samples"], &results["matched"]], [300, 300]);
}

#[test]
fn an_agent_whose_clock_is_ahead_and_steps_still_sends_on_time() {
    let target = Target::new();
    let cluster = Cluster::of(2, &counting(&target.url, 4));
    let folder = &cluster.folder;
    let _agent = skewed_agent(&cluster, 240.0, "a2");
    let run = cluster.detach("--agents 3");
    target.wait_for(150);
    set_wall_clock(folder, -3600.0);
    let (_, summary) = cluster.follow(&run);
    assert!(summary["gaps"][0].is_null() && Counts::of(&summary, "feed").sent == 400);
    assert_eq!(folder.lines("out/kept.jsonl"), Vec::from_iter(0..400));
    let received = target.received();
    let off_time = received.iter().filter(|(at, index)| {
        ((*at - received[0].0).as_secs_f64() - index.as_f64().unwrap() / 100.0).abs() > 0.25
    });
    assert!(off_time.count() < 40, "one agent's 133 are not all on time");
    let span = "SELECT max(time) - min(time) FROM samples";
    assert!(cluster.warehouse().query_row(span, [], |row| row.get::<_, f64>(0)).unwrap() < 10.0);
}

struct Mounted(std::path::PathBuf);

impl Drop for Mounted {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

#[test]
fn a_full_disk_ends_the_run_by_name_and_the_coordinator_goes_on() {
    let folder = Folder::with_scenario(&counting("null:", 1_000_000));
    std::fs::create_dir(folder.path("data")).unwrap();
    output_of(
        Command::new("mount")
            .args(["-t", "tmpfs", "-o", "size=4m", "small"])
            .arg(folder.path("data")),
    );
    let disk = Mounted(folder.path("data"));
    let cluster = Cluster::start(folder, "", &[]).with_agents(2);
    cluster.run("--fast").expect(3).says("output `kept`").says("No space left");
    let summary = cluster.folder.json("out/summary.json");
    let (counts, kept) = (Counts::of(&summary, "kept"), cluster.folder.lines("out/kept.jsonl"));
    assert!(counts.sent > 100_000 && counts.failed > 0, "{counts:?}");
    assert!(kept == Vec::from_iter(0..counts.sent));
    let run = summary["run"].as_str().unwrap();
    std::fs::remove_dir_all(disk.0.join("runs").join(run)).unwrap();
    cluster.run("--fast --duration 1s").expect(0);
    assert_eq!(cluster.status(run), "aborted");
    drop(disk);
}
