//! Hosts whose clocks are wrong, or whose disks fill.

use std::process::Command;

use crate::support::cluster::{Cluster, counting};
use crate::support::running::Running;
use crate::support::target::Target;
use crate::support::{Counts, Folder};
use crate::tshark::output_of;

#[test]
fn c4_an_agents_clock_is_ahead_and_steps() {
    let target = Target::new();
    let cluster = Cluster::of(2, &counting(&target.url, 4));
    let folder = &cluster.folder;
    // libfaketime moves its wall clock, and a time namespace its monotonic one.
    let library =
        format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
    let skewed = |program: &str| {
        let mut command = Command::new("unshare");
        command.args(["--time", "--monotonic", "240", program]).env("LD_PRELOAD", &library);
        command.env("FAKETIME_TIMESTAMP_FILE", folder.path("offset"));
        command.envs([("FAKETIME_NO_CACHE", "1"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")]);
        command
    };
    let set_offset = |offset: i64| {
        folder.write("next", format!("{offset:+}\n"));
        std::fs::rename(folder.path("next"), folder.path("offset")).unwrap();
        let shown = String::from_utf8(output_of(skewed("date").arg("+%s"))).unwrap();
        let ahead = shown.trim().parse::<i64>().unwrap() - jiff::Timestamp::now().as_second();
        assert!((ahead - offset).abs() < 5, "the clock is {ahead} s ahead");
    };
    set_offset(240);
    let mut command = skewed(env!("CARGO_BIN_EXE_throng"));
    command.args(["agent", "--name", "a2", "--threads", "1", "--join", &cluster.url]);
    let _agent = Running::spawn(command, folder.path("a2.log"));
    let run = cluster.detach("--agents 3");
    target.wait_for(150);
    set_offset(-3600);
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
