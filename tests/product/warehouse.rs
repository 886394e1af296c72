//! The warehouse's commands, on SQLite.

use crate::support::warehouse::Stored;

#[test]
fn runs_and_logs_are_stored_queried_exported_and_removed() {
    Stored::sqlite().exercise();
}

#[test]
fn a_killed_run_keeps_what_was_stored() {
    Stored::sqlite().kill_a_run();
}

#[test]
fn a_query_only_reads_and_has_a_time_limit() {
    let stored = Stored::sqlite();
    stored.folder.write("a.csv", "time,x\n1767344400,1\n");
    stored.throng("import a.csv --run a", &[]).expect(0);
    for query in [
        "DELETE FROM runs",
        "ATTACH 'other.db' AS other",
        "VACUUM INTO 'other.db'",
        "PRAGMA user_version = 9",
    ] {
        stored.throng("sql", &[query]).expect(2);
    }
    assert!(!stored.folder.path("other.db").exists());
    let endless =
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n";
    stored.throng("sql --timeout 100ms", &[endless]).expect(2);
    assert_eq!(
        stored.throng("sql --csv", &["SELECT metric, '@x' AS y FROM samples"]).expect(0).stdout,
        "metric,y\nx,'@x\n"
    );
}

#[test]
fn a_newer_store_is_refused_untouched() {
    let stored = Stored::sqlite();
    stored.folder.write("a.csv", "time,x\n1767344400,1\n");
    stored.throng("import a.csv --run a", &[]).expect(0);
    rusqlite::Connection::open(stored.folder.path(&stored.place))
        .unwrap()
        .execute_batch("PRAGMA user_version = 99")
        .unwrap();
    let before = stored.folder.bytes(&stored.place);
    for command in ["import a.csv --run b", "runs", "report a", "export a.parquet", "remove a"] {
        stored.throng(command, &[]).expect(2).says("99");
    }
    assert!(before == stored.folder.bytes(&stored.place));
}

#[test]
fn a_store_of_schema_1_opens_whole() {
    let stored = Stored::sqlite();
    stored.folder.write(&stored.place, "");
    let old = rusqlite::Connection::open(stored.folder.path(&stored.place)).unwrap();
    old.execute_batch(include_str!("../fixtures/warehouse-1.sql")).unwrap();
    let samples: u32 = old.query_row("SELECT count(*) FROM samples", [], |row| row.get(0)).unwrap();
    drop(old);
    assert_eq!(stored.sent(), 500.0);
    assert_eq!(stored.number("SELECT count(*) FROM samples"), f64::from(samples));
    stored.folder.write("a.csv", "time,x\n1767344400,1\n");
    stored.throng("import a.csv --run latest", &[]).expect(0);
    assert_eq!(stored.number("SELECT count(*) FROM samples"), f64::from(samples + 1));
    stored.throng("report", &[]).expect(0);
}

#[test]
fn an_experiment_is_stored_reported_and_removed() {
    Stored::sqlite().exercise_an_experiment();
}
