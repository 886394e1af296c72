//! A warehouse or a folder that cannot be written for a while, or at the end.

use std::process::Command;
use std::time::Duration;

use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::json;

use super::{counting, stored_with, wait_for_sent};
use crate::support::running::Running;
use crate::support::warehouse::Stored;
use crate::support::{Counts, text_of};

/// Starts a run whose writes fail, and do not kill it, when they pass its limit on a file's size.
fn start(stored: &Stored) -> Running {
    let mut shell = Command::new("sh");
    shell
        .args(["-c", "trap '' XFSZ; exec \"$0\" run scenario.yaml --out out --local"])
        .arg(env!("CARGO_BIN_EXE_throng"))
        .env("THRONG_WAREHOUSE", &stored.place)
        .current_dir(stored.folder.path(""));
    let run = Running::spawn(shell, stored.folder.path("stderr.txt"));
    wait_for_sent(stored, 1);
    run
}

/// The limit is too small for one page of SQLite's log, and leaves room for the summary.
fn set_disk_full(run: &Running, is_full: bool) {
    let limit = Rlimit { current: is_full.then_some(4096), maximum: None };
    prlimit(Some(Pid::from_child(&run.child)), Resource::Fsize, limit).unwrap();
}

#[test]
fn reports_that_a_full_warehouse_refuses_are_stored_later() {
    // In the first case there is room again during the run, and in the second after its end.
    for (seconds, outage) in [(8, 2), (4, 4)] {
        let stored = stored_with(&counting("null:", seconds));
        let mut run = start(&stored);
        set_disk_full(&run, true);
        run.wait_for("the run's reports are kept");
        std::thread::sleep(Duration::from_secs(outage));
        set_disk_full(&run, false);
        let ended = run.wait();

        let summary = stored.folder.json("out/summary.json");
        let reasons = summary["reasons"].as_array().unwrap();
        assert!(reasons.iter().all(|one| text_of(one).contains("rate was not")), "{summary}");
        ended.expect(if reasons.is_empty() { 0 } else { 3 });
        assert_eq!(stored.rows("SELECT status FROM runs"), json!([[summary["status"]]]));
        let planned = "SELECT sum(value) FROM samples WHERE metric = 'planned'";
        assert_eq!(stored.number(planned), f64::from(100 * seconds));
        assert_eq!(stored.sent(), Counts::of(&summary, "feed").sent as f64);
    }
}

#[test]
fn a_run_that_the_warehouse_never_takes_passes_nowhere() {
    let stored = stored_with(&counting("null:", 4));
    let mut run = start(&stored);
    set_disk_full(&run, true);
    run.wait().expect(3).says("the run is not wholly stored").says("report(s) are missing");
    assert_eq!(stored.folder.json("out/summary.json")["status"], "degraded");
    assert_eq!(stored.rows("SELECT status FROM runs"), json!([["interrupted"]]));
}

#[test]
fn a_summary_that_cannot_be_written_aborts_the_run_in_the_warehouse_too() {
    let stored = stored_with(&counting("null:", 4));
    let mut run = start(&stored);
    // As on a full disk, every write to this fails.
    std::os::unix::fs::symlink("/dev/full", stored.folder.path("out/summary.json")).unwrap();
    run.wait().expect(3).says("No space left");
    let row = &stored.rows("SELECT status, summary ->> 'status', summary FROM runs")[0];
    assert_eq!([&row[0], &row[1]], ["aborted"; 2]);
    assert!(text_of(&row[2]).contains("No space left"));
    assert!(stored.folder.text("out/report.html").contains("<h1>counting: aborted</h1>"));
}
