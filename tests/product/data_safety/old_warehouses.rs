//! A warehouse of an older schema is changed only by a command that writes, which keeps a copy.

use rusqlite::Connection;

use super::{counting, names_in, stored_with};
use crate::support::warehouse::Stored;

fn of_schema_1() -> Stored {
    let stored = stored_with(&counting("null:", 1));
    stored.folder.write(&stored.place, "");
    let old = Connection::open(stored.folder.path(&stored.place)).unwrap();
    old.execute_batch(include_str!("../../fixtures/warehouse-1.sql")).unwrap();
    stored
}

/// The schema's version, and the number of runs and of samples.
fn contents(stored: &Stored, name: &str) -> (u32, u32, u32) {
    let query = "SELECT user_version, (SELECT count(*) FROM runs), (SELECT count(*) FROM samples)
                 FROM pragma_user_version";
    let file = Connection::open(stored.folder.path(name)).unwrap();
    file.query_row(query, [], |row| row.try_into()).unwrap()
}

#[test]
fn commands_that_read_leave_an_old_warehouse_as_it_is() {
    let stored = of_schema_1();
    let before = stored.folder.bytes(&stored.place);
    assert_eq!(stored.sent(), 500.0);
    assert_eq!(stored.number("SELECT count(*) FROM findings"), 0.0);
    for command in ["runs", "report", "export all.csv", "export all.parquet"] {
        stored.throng(command, &[]).expect(0);
    }
    for command in ["compare latest absent", "report --experiment latest", "remove absent"] {
        stored.throng(command, &[]).expect(2).says("there is no");
    }
    assert!(before == stored.folder.bytes(&stored.place));
    assert_eq!(names_in(&stored.folder, "runs"), ["warehouse.sqlite"]);
}

#[test]
fn reading_an_empty_file_does_not_make_a_warehouse_of_it() {
    let stored = Stored::sqlite();
    stored.folder.write(&stored.place, "");
    assert_eq!(stored.number("SELECT count(*) + 1 FROM runs"), 1.0);
    assert!(stored.folder.bytes(&stored.place).is_empty());
}

#[test]
fn a_migration_keeps_a_copy_and_replaces_no_earlier_one() {
    let stored = of_schema_1();
    let before = contents(&stored, &stored.place);
    stored.folder.write("runs/warehouse.sqlite.schema-1.bak", "an earlier copy");
    let copy = "runs/warehouse.sqlite.schema-1.2.bak";
    stored.throng("run scenario.yaml --fast --out out", &[]).expect(0).says(copy);
    assert_eq!(contents(&stored, copy), before);
    assert_eq!(stored.folder.text("runs/warehouse.sqlite.schema-1.bak"), "an earlier copy");
    assert_eq!((contents(&stored, &stored.place).0, stored.sent()), (3, 600.0));

    stored.folder.run("");
    assert_eq!(names_in(&stored.folder, "runs").len(), 3);
}
