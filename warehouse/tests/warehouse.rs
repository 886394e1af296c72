use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Barrier;
use std::{env, fs, io, process, thread};

use rusqlite::Connection;
use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
use rusqlite::types::FromSql;
use tempfile::{TempDir, tempdir};
use throng_warehouse::{Histogram, NewRun, Node, Report, Sample, Warehouse};

fn new_run(id: &str) -> NewRun {
    NewRun {
        id: id.into(),
        name: "shop".into(),
        seed: u64::MAX - 1,
        release: "0.1.0".into(),
        started: 10,
        scenario_start: -20,
        paced: true,
        sources: vec![("shop.yaml".into(), "version: 1".into())],
        settings_json: "{}".into(),
        ..NewRun::default()
    }
}

fn report(host: &str, number: u64, value: f64) -> Report {
    let (resource, instance) = ("output", String::from("orders"));
    Report {
        host: host.into(),
        number,
        time: 1_700_000_000_500_000_000,
        samples: vec![Sample { resource, instance: instance.clone(), metric: "sent", value }],
        histograms: vec![Histogram {
            resource,
            instance,
            metric: "lag".into(),
            encoded: vec![0, 255],
        }],
    }
}

/// A warehouse in which the run `r` has begun.
fn started() -> (TempDir, PathBuf, Warehouse) {
    let folder = tempdir().unwrap();
    let path = folder.path().join("runs/warehouse.sqlite");
    let mut warehouse = Warehouse::open(&path).unwrap();
    warehouse.begin_run(&new_run("r")).unwrap();
    (folder, path, warehouse)
}

fn query<T: FromSql>(path: &Path, sql: &str) -> T {
    Connection::open(path).unwrap().query_row(sql, [], |row| row.get(0)).unwrap()
}

fn row(path: &Path, columns: &str, table: &str) -> String {
    query(path, &format!("SELECT concat_ws('|', {columns}) FROM {table}"))
}

fn assert_refused_untouched(path: &Path, expected: &str) {
    let before = fs::read(path).unwrap();
    let error = Warehouse::open(path).unwrap_err().to_string();
    assert!(error.contains(expected) && error.contains(path.to_str().unwrap()), "{error}");
    assert!(fs::read(path).unwrap() == before);
}

#[test]
fn a_run_reads_back_as_it_was_written() {
    let (_folder, path, mut warehouse) = started();
    assert_eq!(row(&path, "status, finished", "runs"), "running");
    let node = Node { name: "a".into(), tags: vec!["eu".into(), "x\"y".into()], workers: 4 };
    warehouse.add_nodes("r", std::slice::from_ref(&node)).unwrap();
    warehouse.add_reports("r", &[report("a", 0, 7.0)]).unwrap();
    drop(warehouse);
    Warehouse::open(&path).unwrap().finish_run("r", "passed", 30, "[1]").unwrap();

    assert_eq!(query::<String>(&path, "SELECT seed FROM runs").parse(), Ok(u64::MAX - 1));
    let columns = "name, release, status, started, finished, scenario_start, paced, summary";
    assert_eq!(row(&path, columns, "runs"), "shop|0.1.0|passed|10|30|-20|1|[1]");
    assert_eq!(row(&path, "run, name, text", "sources"), "r|shop.yaml|version: 1");
    assert_eq!(row(&path, "name, tags ->> 1, workers", "nodes"), "a|x\"y|4");
    let columns = "run, host, resource, instance, metric, value";
    assert_eq!(row(&path, columns, "samples"), "r|a|output|orders|sent|7.0");
    assert_eq!(query::<f64>(&path, "SELECT time FROM samples"), 1_700_000_000.5);
    assert_eq!(query::<Vec<u8>>(&path, "SELECT encoded FROM histograms"), [0, 255]);
    assert_eq!(query::<String>(&path, "PRAGMA journal_mode"), "wal");
    assert_eq!(query::<i32>(&path, "PRAGMA user_version"), 3);
}

#[test]
fn a_repeated_report_changes_nothing() {
    let (_folder, path, mut warehouse) = started();
    for (host, number, value) in [("a", 0, 1.), ("a", 0, 8.), ("a", u64::MAX, 2.), ("b", 0, 4.)] {
        warehouse.add_reports("r", &[report(host, number, value)]).unwrap();
    }
    assert_eq!(query::<f64>(&path, "SELECT sum(value) FROM samples"), 7.0);
    assert_eq!(query::<i64>(&path, "SELECT count(*) FROM histograms"), 3);
}

#[test]
fn samples_of_one_series_in_one_report_add_up() {
    let (_folder, path, mut warehouse) = started();
    let mut twice = report("a", 0, 2.0);
    twice.samples.extend(twice.samples.clone());
    warehouse.add_reports("r", &[twice]).unwrap();
    assert_eq!(row(&path, "count(*), sum(value)", "samples"), "1|4.0");
}

#[test]
fn unknown_and_repeated_runs_are_errors() {
    let (_folder, _path, mut warehouse) = started();
    let node = Node { name: "a".into(), tags: Vec::new(), workers: 1 };
    for (outcome, expected) in [
        (warehouse.begin_run(&new_run("r")), "already has a run `r`"),
        (warehouse.add_nodes("x", std::slice::from_ref(&node)), "no run `x`"),
        (warehouse.add_reports("x", &[report("a", 0, 1.0)]), "no run `x`"),
        (warehouse.finish_run("x", "passed", 0, "{}"), "no run `x`"),
    ] {
        assert!(outcome.unwrap_err().to_string().contains(expected), "{expected}");
    }
}

#[test]
fn one_runs_samples_are_found_without_a_scan() {
    let (_folder, path, _warehouse) = started();
    let connection = Connection::open(path).unwrap();
    let sql = "EXPLAIN QUERY PLAN SELECT * FROM samples WHERE run = 'r' AND metric = 'sent'";
    let mut plan = connection.prepare(sql).unwrap();
    let steps: Vec<String> =
        plan.query_map([], |row| row.get(3)).unwrap().map(Result::unwrap).collect();
    assert!(steps.len() == 2 && steps.iter().all(|step| step.starts_with("SEARCH")), "{steps:?}");
}

#[test]
fn a_newer_store_is_refused() {
    let (_folder, path, warehouse) = started();
    drop(warehouse);
    Connection::open(&path).unwrap().execute_batch("PRAGMA user_version = 4").unwrap();
    assert_refused_untouched(&path, "version 4");
}

#[test]
fn another_programs_database_is_refused() {
    for setup in [
        "CREATE TABLE t (x)",
        "CREATE TABLE runs (x); PRAGMA user_version = 1",
        "PRAGMA application_id = 5",
        "PRAGMA journal_mode = WAL; CREATE TABLE t (x)",
    ] {
        let folder = tempdir().unwrap();
        let path = folder.path().join("other.db");
        let other = Connection::open(&path).unwrap();
        other.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
        other.execute_batch(setup).unwrap();
        drop(other);
        assert_refused_untouched(&path, "another program's database");
    }
}

#[test]
fn a_file_that_is_no_database_is_refused() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("notes.txt");
    for text in ["\n".to_owned(), "notes".to_owned(), "notes\n".repeat(2000)] {
        fs::write(&path, text).unwrap();
        assert_refused_untouched(&path, "not a SQLite database");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}

fn record_whole_run(path: &Path, id: &str) {
    let mut warehouse = Warehouse::open(path).unwrap();
    warehouse.begin_run(&new_run(id)).unwrap();
    warehouse.add_reports(id, &[report("a", 0, 1.0)]).unwrap();
    warehouse.finish_run(id, "passed", 0, "{}").unwrap();
}

#[test]
fn threads_create_one_warehouse_together() {
    for _ in 0..20 {
        let folder = tempdir().unwrap();
        let (path, barrier) = (&folder.path().join("new/w.sqlite"), &Barrier::new(6));
        thread::scope(|scope| {
            for id in 0..6 {
                scope.spawn(move || {
                    barrier.wait();
                    record_whole_run(path, &id.to_string());
                });
            }
        });
        assert_eq!(query::<i64>(path, "SELECT count(*) FROM samples"), 6);
    }
}

/// Runs copies of itself, which all start writing when their standard input closes.
#[test]
fn processes_create_one_warehouse_together() {
    const SHARED_PATH: &str = "THRONG_TEST_SHARED_WAREHOUSE";
    if let Some(path) = env::var_os(SHARED_PATH) {
        println!("ready");
        io::stdin().read_to_end(&mut Vec::new()).unwrap();
        return record_whole_run(Path::new(&path), &process::id().to_string());
    }
    for _ in 0..5 {
        let folder = tempdir().unwrap();
        let path = folder.path().join("new/w.sqlite");
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", "processes_create_one_warehouse_together", "--nocapture"]);
        command.env(SHARED_PATH, &path).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut children: Vec<_> = (0..6).map(|_| command.spawn().unwrap()).collect();
        for child in &mut children {
            let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
            assert!(lines.any(|line| line.unwrap().ends_with("ready")));
        }
        children.iter_mut().for_each(|child| drop(child.stdin.take()));
        assert!(children.iter_mut().all(|child| child.wait().unwrap().success()));
        assert_eq!(query::<i64>(&path, "SELECT count(*) FROM runs WHERE status = 'passed'"), 6);
    }
}
