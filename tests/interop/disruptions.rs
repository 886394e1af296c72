//! A real PostgreSQL that a disruption kills and restarts under load, and a disrupted job whose
//! answers DuckDB checks.

use std::path::PathBuf;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::store_servers::Server;
use crate::support::crashing_job::{CrashingJob, Recovery};
use crate::support::pipeline::ROUND_TRIP;
use crate::support::running::{Running, is_alive, wait_until};
use crate::support::stores::{assert_nothing_wrong, found};
use crate::support::{Counts, Folder};

const SCENARIO: &str = "
version: 1
duration: 12s
outputs: { db: { to: 'null:' } }
load:
  writers:
    rate: 200/s
    do: [storage: { output: db, op: write, key: 'k${index}', size: 60 }]
disruptions:
  - { name: crash, at: 3s, run: sh crash.sh, outage: 7s }
phases:
  - { name: before, to: 3s }
  - { name: during, from: 3s, to: 10s }
  - { name: after, from: 10s }
thresholds:
  - crash.recovery < 7s
  - after.db.response.p99 < 2s
";

/// The server is stopped first, so that it starts no process that the list would lack. A new one
/// does not start until the old one has been reaped.
const CRASH: &str = r#"
set -e
server=$(head -n 1 data/postmaster.pid)
kill -STOP "$server"
kill -KILL $(pgrep -P "$server") "$server"
while [ -e "/proc/$server" ]; do sleep 0.05; done
sleep 1
"#;

/// Stops the server that the disruption has started, which is no child of the test's.
struct Restarted(PathBuf);

impl Drop for Restarted {
    fn drop(&mut self) {
        let text = std::fs::read_to_string(&self.0).unwrap_or_default();
        let Some(id) = text.lines().next().and_then(|line| line.parse::<u32>().ok()) else {
            return;
        };
        if kill_process(Pid::from_raw(id as i32).unwrap(), Signal::QUIT).is_ok() {
            wait_until("the server has stopped", || !is_alive(id));
        }
    }
}

/// Returns the run's summary, and how many rows the server itself has afterwards.
fn kill_and_restart(synchronous_commit: &str, status: i32) -> (Value, u64) {
    let mut server = Server::postgres(Folder::new());
    // With its longest delay, the log's writer is sure to have left some commits in memory.
    for setting in
        [&format!("synchronous_commit = {synchronous_commit}"), "wal_writer_delay = '10s'"]
    {
        server.postgres_says(&format!("ALTER SYSTEM SET {setting}"));
    }
    server.postgres_says("SELECT pg_reload_conf()");
    server.postgres_says("CREATE TABLE throng (key TEXT PRIMARY KEY, value BYTEA); CHECKPOINT");
    server.folder.write("scenario.yaml", SCENARIO);
    server.folder.write("crash.sh", format!("{CRASH}{} > restarted.log 2>&1 &\n", server.line));
    let _restarted = Restarted(server.folder.path("data/postmaster.pid"));

    let arguments = format!("run scenario.yaml --allow-commands --out out --to db={}", server.url);
    let mut run = Running::start(&server.folder, &arguments);
    assert_eq!(server.process.wait().status, None, "a signal should end the first server");
    let ended = run.wait().expect(status).says("disruption crash at 3 s: downtime");
    println!("{}", ended.stderr);
    assert!(server.folder.text("restarted.log").contains("automatic recovery in progress"));

    let summary = server.folder.json("out/summary.json");
    let recovery = summary["disruptions"]["crash"]["recovery"].as_f64().unwrap();
    assert!((1.0..7.0).contains(&recovery), "{summary}");
    for (phase, planned) in [("before", 600), ("during", 1400), ("after", 400)] {
        let own = &summary["phases"][phase]["outputs"]["db"];
        assert!(own["planned"] == planned && own["response"]["p99"].as_f64() > Some(0.0), "{own}");
    }
    let rows = server.postgres_says("SELECT count(*) FROM throng").parse().unwrap();
    (summary, rows)
}

#[test]
fn postgres_with_synchronous_commit_survives_a_kill_and_passes() {
    let (summary, rows) = kill_and_restart("on", 0);
    assert_nothing_wrong(&summary);
    assert_eq!(summary["disruptions"]["crash"]["lost"], 0);
    let Counts { sent, failed, unknown, .. } = Counts::of(&summary, "db");
    assert!(failed > 100 && (sent..=sent + unknown).contains(&rows), "{rows} rows: {summary}");
}

#[test]
fn postgres_without_synchronous_commit_fails_with_the_writes_that_a_kill_lost() {
    let (summary, rows) = kill_and_restart("off", 1);
    let [lost] = found(&summary, ["lost_writes"]);
    assert!(lost > 0 && summary["disruptions"]["crash"]["lost"] == lost, "{summary}");
    let Counts { sent, unknown, .. } = Counts::of(&summary, "db");
    assert!((sent..=sent + unknown).contains(&(rows + lost)), "{rows} rows: {summary}");
}

#[test]
fn a_query_gives_a_disruption_its_repeats_and_no_times() {
    let query = "expect: { sql: 'SELECT id AS order_no FROM events' }";
    let scenario = ROUND_TRIP.replace("expect: { output: events }", query).replace("2s }", "4s }")
        + "disruptions: [{ name: crash, at: 1s, run: 'touch down; sleep 1; rm down', outage: 2s }]\n";
    for (recovery, status) in
        [(Recovery::ExactlyOnce, 0), (Recovery::AtLeastOnce, 1), (Recovery::BadGateway, 0)]
    {
        let folder = Folder::with_scenario(&scenario);
        let job = CrashingJob::start(folder.path("down"), recovery);
        let arguments = format!("run scenario.yaml --allow-commands --out out {}", job.flags());
        folder.throng(&arguments).expect(status);
        let crash = &folder.json("out/summary.json")["disruptions"]["crash"];
        assert_eq!([&crash["lost"], &crash["repeated"]], [0, job.log().repeated], "{crash}");
        assert!(crash["downtime"].is_null() && crash["outputs"]["events"]["downtime"].is_f64());
    }
    let folder = Folder::with_scenario(&(scenario + "thresholds: [crash.downtime < 5s]"));
    folder.throng("check scenario.yaml").expect(2).says("does not time its results");
}
