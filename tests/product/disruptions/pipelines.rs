//! A job that is killed and restarted, behind a queue that stays up.

use serde_json::json;

use super::{broken, crash, figure, run};
use crate::support::crashing_job::{CrashingJob, Recovery};
use crate::support::pipeline::ROUND_TRIP;
use crate::support::{Folder, figures};

/// Starts a job, and writes a scenario for it that ends with `rest`.
fn job(recovery: Recovery, rest: &str) -> (Folder, CrashingJob) {
    let scenario =
        ROUND_TRIP.replace("duration: 3s", "duration: 6s").replace("within: 2s", "within: 4s");
    let folder = Folder::with_scenario(&(scenario + rest));
    let job = CrashingJob::start(folder.path("down"), recovery);
    (folder, job)
}

#[test]
fn a_job_that_resumes_where_it_stopped_passes_with_its_downtime_backlog_and_catch_up() {
    let rest = "phases: [{ name: before, to: 1s }, { name: during, from: 1600ms, to: 2s }]\n\
                thresholds: [crash.lost == 0, crash.repeated == 0, crash.results.backlog > 50, \
                during.results.latency.p50 > 400ms, before.results.lost == 0]";
    let (folder, job) = job(Recovery::ExactlyOnce, &(crash("0s") + rest));
    let (ended, summary) = run(&folder, &job.flags(), 0);
    ended.says("phase during, from 1.6 s to 2 s").says("  results: downtime");
    // The job has timed its own pause, and counted what then waited for it.
    let (own, [downtime, backlog]) =
        (job.log(), ["downtime", "backlog"].map(|name| figure(&summary, name)));
    assert!((downtime - own.pause.as_secs_f64()).abs() < 0.3, "{own:?} {summary}");
    assert!((backlog - own.waiting as f64).abs() < 30.0, "{own:?} {summary}");
    // It does at most twice as many records a second as come, so it catches up no faster than that.
    assert!(figure(&summary, "catch_up") > 0.5, "{summary}");
    let phases = &summary["phases"];
    let samples = ["before", "during"]
        .map(|name| &phases[name]["observers"]["results"]["latency"]["samples"]);
    assert_eq!(samples, [100, 40]);
}

#[test]
fn a_job_that_replays_from_its_checkpoint_fails_with_as_many_repeats_as_it_made() {
    let (folder, job) = job(Recovery::AtLeastOnce, &crash("3s"));
    let (_, summary) = run(&folder, &job.flags(), 1);
    assert_eq!(broken(&summary), ["results.duplicated == 0"]);
    assert!(job.log().repeated > 0);
    assert_eq!(
        [figure(&summary, "repeated"), figure(&summary, "lost")],
        [job.log().repeated as f64, 0.0]
    );
}

#[test]
fn a_job_that_skips_what_came_while_it_was_down_fails_with_as_many_lost() {
    let calm = ", { name: calm, at: 5s, run: 'true' }]";
    let (folder, job) = job(Recovery::AtMostOnce, &crash("3s").replace(']', calm));
    let (_, summary) = run(&folder, &job.flags(), 1);
    assert_eq!(broken(&summary), ["results.lost == 0"]);
    assert!(job.log().waiting > 50);
    assert_eq!(figure(&summary, "lost"), job.log().waiting as f64);
    assert_eq!(summary["disruptions"]["calm"]["lost"], 0);
}

#[test]
fn records_of_unknown_fate_degrade_the_run_only_outside_the_outage() {
    for (outage, status) in [("3s", 0), ("0s", 3)] {
        let rest = crash(outage) + "thresholds: [events.failed >= 0]";
        let (folder, job) = job(Recovery::BadGateway, &rest);
        let (_, summary) = run(&folder, &job.flags(), status);
        let [lost, unchecked] = figures(&summary, "results", ["lost", "unchecked"]);
        assert!(lost == 0 && unchecked > 50, "{summary}");
    }
}

#[test]
fn a_job_that_its_command_failed_to_restart_is_not_blamed() {
    let rest = "disruptions: [{ name: crash, at: 1s, run: 'touch down; exit 7' }]";
    let (folder, job) = job(Recovery::ExactlyOnce, rest);
    let (ended, summary) = run(&folder, &format!("{} --duration 2s", job.flags()), 3);
    ended.says("its command exited with status 7").says("unsure results.lost == 0");
    assert_eq!(summary["disruptions"]["crash"]["recovered"], json!(false));
}
