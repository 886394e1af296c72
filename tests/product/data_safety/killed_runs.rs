//! A run whose process is gone is `interrupted`, with its counts so far. A live one is left alone.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{counting, kill, names_in, stored_with, wait_for_sent};
use crate::support::http::{ask, post_to};
use crate::support::running::Running;
use crate::support::warehouse::Stored;
use crate::support::{Counts, text_of};

fn only_summary(stored: &Stored) -> Value {
    let rows = stored.rows("SELECT summary FROM runs WHERE status = 'interrupted'");
    assert_eq!(rows.as_array().unwrap().len(), 1);
    serde_json::from_str(text_of(&rows[0][0])).unwrap()
}

/// The first run's status as any SQLite client sees it.
fn status_in_file(stored: &Stored) -> String {
    let file = rusqlite::Connection::open(stored.folder.path(&stored.place)).unwrap();
    file.query_row("SELECT status FROM runs ORDER BY started", [], |row| row.get(0)).unwrap()
}

#[test]
fn a_killed_local_run_is_interrupted_with_its_counts_so_far() {
    let stored = stored_with(&counting("null:", 600));
    let run = Running::start(&stored.folder, "run scenario.yaml");
    wait_for_sent(&stored, 100);
    kill(run);

    assert!(stored.throng("runs", &[]).expect(0).stdout.contains("interrupted"));
    let shown = only_summary(&stored);
    assert_eq!(Counts::of(&shown, "feed").sent as f64, stored.sent());
    assert_eq!(shown["status"], "aborted");
    assert!(shown["wall_seconds"].as_f64().unwrap() > 0.5, "{shown}");
    let report = stored.throng("report --out -", &[]).expect(0).stdout;
    assert!(report.contains("<h1>counting: interrupted</h1>"));

    // Those commands only read. The next one that writes stores what they showed.
    assert_eq!(status_in_file(&stored), "running");
    stored.folder.run("--duration 1s");
    assert_eq!(status_in_file(&stored), "interrupted");
    assert_eq!(only_summary(&stored), shown);
    assert!(names_in(&stored.folder, "runs").iter().all(|name| !name.contains("lock")));
}

#[test]
fn a_suspended_run_is_neither_interrupted_nor_removed() {
    let stored = stored_with(&counting("null:", 600));
    let mut run = Running::start(&stored.folder, "run scenario.yaml --out first");
    wait_for_sent(&stored, 1);
    // With the write lock held here, the run cannot be stopped inside a transaction.
    let file = rusqlite::Connection::open(stored.folder.path(&stored.place)).unwrap();
    file.execute_batch("BEGIN IMMEDIATE").unwrap();
    run.signal(Signal::STOP);
    drop(file);

    let id = stored.rows("SELECT id FROM runs")[0][0].clone();
    std::os::unix::fs::symlink(&stored.place, stored.folder.path("link.sqlite")).unwrap();
    for command in ["remove", "remove --force", "remove --warehouse link.sqlite"] {
        stored.throng(command, &[text_of(&id)]).expect(2).says("under way");
    }
    assert_eq!(stored.rows("SELECT status, summary FROM runs"), json!([["running", null]]));

    run.signal(Signal::CONT);
    run.interrupt();
    run.wait().expect(3);
    let summary = stored.folder.json("first/summary.json");
    assert_eq!(stored.sent(), Counts::of(&summary, "feed").sent as f64);
    stored.throng("remove", &[text_of(&id)]).expect(0);
    assert_eq!(stored.number("SELECT count(*) FROM runs"), 0.0);
}

#[test]
fn a_killed_portal_shows_its_run_as_interrupted_with_the_counts_so_far() {
    let stored = Stored::sqlite();
    let start = || {
        let portal = Running::start(&stored.folder, "portal --listen 127.0.0.1:0");
        let url = portal.wait_for("the portal is at ");
        (portal, url)
    };
    let (portal, url) = start();
    let host = url.trim_start_matches("http://");
    let headers = format!("Host: {host}\r\nOrigin: {url}\r\nContent-Type: application/json\r\n");
    let body = json!({ "text": counting("null:", 600) }).to_string();
    assert!(post_to(&url, "/api/runs", &headers, &body).contains(" 200 "));
    wait_for_sent(&stored, 100);
    assert_eq!(stored.rows("SELECT status FROM runs"), json!([["running"]]));
    kill(portal);

    let (_portal, url) = start();
    let answer = ask(&url, "GET /api/runs", "");
    let listed: Value = serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap();
    let run = &listed["runs"][0];
    assert_eq!(run["status"], "interrupted");
    assert_eq!(run["sent"].as_f64(), Some(stored.sent()));
    let summary =
        stored.folder.json(&format!("runs/portal/runs/{}/summary.json", text_of(&run["id"])));
    assert_eq!(summary, only_summary(&stored));
}
