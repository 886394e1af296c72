//! An import is stored whole or not at all, and keeps no run out of the warehouse.

use std::fmt::Write;

use rusqlite::Connection;
use rustix::process::Signal;
use serde_json::json;

use super::{counting, kill, stored_with};
use crate::support::running::{PATIENCE, Running, wait_until};
use crate::support::warehouse::Stored;

const ROWS: u32 = 15_000;
const COLUMNS: u32 = 30;

/// Has `big.csv`, in which each value is the number of its row.
fn with_big_log() -> Stored {
    let stored = stored_with(&counting("null:", 6));
    let mut log = String::from("time");
    (0..COLUMNS).for_each(|column| write!(log, ",m{column}").unwrap());
    for row in 0..ROWS {
        write!(log, "\n{}{}", 1_767_344_400 + row, format!(",{row}").repeat(COLUMNS as usize))
            .unwrap();
    }
    stored.folder.write("big.csv", log + "\n");
    stored.folder.run("");
    stored
}

/// Counts the imported values in the file, whether they show or not.
fn values_in(file: &Connection) -> u32 {
    let mut query = file.prepare("SELECT table_name FROM resources").unwrap();
    let tables = query.query_map([], |row| row.get::<_, String>(0)).unwrap();
    let count = |table| {
        let query = format!("SELECT count(*) FROM {table}");
        file.query_row(&query, [], |row| row.get::<_, u32>(0)).unwrap()
    };
    tables.map(|table| count(table.unwrap())).sum()
}

fn open(stored: &Stored) -> Connection {
    let file = Connection::open(stored.folder.path(&stored.place)).unwrap();
    file.busy_timeout(PATIENCE).unwrap();
    file
}

/// Starts the import, and suspends it between two transactions, with part of the log written.
fn suspended_import(stored: &Stored) -> Running {
    let import = Running::start(&stored.folder, "import big.csv --run latest");
    let file = open(stored);
    wait_until("part of the log is written", || values_in(&file) > 0);
    file.execute_batch("BEGIN IMMEDIATE").unwrap();
    import.signal(Signal::STOP);
    assert!(values_in(&file) < ROWS * COLUMNS, "the import kept the lock until its end");
    import
}

#[track_caller]
fn assert_log_shows(stored: &Stored, is_whole: bool) {
    let found = stored.rows("SELECT count(*), total(value) FROM samples WHERE resource = 'big'");
    let rows = if is_whole { u64::from(ROWS) } else { 0 };
    let values = rows * u64::from(COLUMNS);
    assert_eq!(found, json!([[values, (values * rows.saturating_sub(1) / 2) as f64]]));
    assert_eq!(stored.number("SELECT total(samples) FROM imported"), values as f64);
}

#[test]
fn a_run_and_a_long_import_beside_it_are_both_stored_whole() {
    let stored = with_big_log();
    let mut import = suspended_import(&stored);
    stored.folder.run("");
    assert_log_shows(&stored, false);
    import.signal(Signal::CONT);
    import.wait().expect(0);

    assert_log_shows(&stored, true);
    assert_eq!(stored.sent(), 1200.0);
    assert_eq!(stored.rows("SELECT status FROM runs"), json!([["passed"], ["passed"]]));
    let first = stored.rows("SELECT id FROM runs ORDER BY started")[0][0].clone();
    stored.throng("remove", &[first.as_str().unwrap()]).expect(0);
    assert_eq!((values_in(&open(&stored)), stored.sent()), (0, 600.0));
}

#[test]
fn a_killed_import_shows_nothing_and_can_be_repeated() {
    let stored = with_big_log();
    kill(suspended_import(&stored));
    assert_log_shows(&stored, false);
    stored.throng("import big.csv --run latest", &[]).expect(0);
    assert_log_shows(&stored, true);
    assert_eq!(values_in(&open(&stored)), ROWS * COLUMNS);
}

#[test]
fn a_failed_import_leaves_nothing_and_replaces_nothing() {
    let stored = Stored::sqlite();
    let folder = &stored.folder;
    folder.write("disk.csv", "time,used\n1767344400,1\n");
    stored.throng("import disk.csv --run kept", &[]).expect(0);
    folder.write("disk.csv", "time,used\n1767344400,1\n1767344401,2\n");
    folder.write("fan.csv", "time,speed\n1767344400,9\n");
    folder.write("wrong.csv", "time,used\n04/08/17 10:00:00,1\n");
    for run in ["kept", "other"] {
        stored.throng("import disk.csv fan.csv wrong.csv --run", &[run]).expect(2);
        for table in ["runs", "imports", "series", "resources", "samples"] {
            assert_eq!(stored.number(&format!("SELECT count(*) FROM {table}")), 1.0, "{table}");
        }
        assert_eq!(values_in(&open(&stored)), 1);
    }
    stored.throng("import disk.csv --run kept", &[]).expect(0).says("in place of");
    assert_eq!(stored.rows("SELECT value FROM samples ORDER BY time"), json!([[1.0], [2.0]]));
    assert_eq!(values_in(&open(&stored)), 2);
}

#[test]
fn a_name_that_is_near_a_stored_one_makes_a_new_run_only_when_asked() {
    let stored = stored_with(&counting("null:", 1));
    let folder = &stored.folder;
    folder.write("cpu.csv", "time,load\n1767344400,1\n1767344401,2\n");
    folder.run("");
    folder.throng("import cpu.csv --run lastest").expect(2).says("did you mean `latest`");
    folder.throng("import cpu.csv --run countign").expect(2).says("did you mean `counting`");
    let runs = "SELECT count(*) FROM runs";
    assert_eq!(open(&stored).query_row(runs, [], |row| row.get(0)), Ok(1));
    for name in ["day1", "day2", "lastest --new"] {
        folder.throng(&format!("import cpu.csv --run {name}")).expect(0);
    }
}
