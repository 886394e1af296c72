//! Recognises a warehouse, and brings its tables up to date.

use rusqlite::{Connection, TransactionBehavior};

use crate::error::ErrorCause;

pub(crate) const APPLICATION_ID: i32 = i32::from_be_bytes(*b"THRG");

/// Entry N takes a store from version N to N + 1. Append; never edit one that was released.
const MIGRATIONS: &[&str] = &[
    include_str!("../migrations/1_runs.sql"),
    include_str!("../migrations/2_imports.sql"),
    include_str!("../migrations/3_experiments.sql"),
];

pub(crate) const VERSION: usize = MIGRATIONS.len();

/// Returns the schema's version, or 0 for an empty database. It changes nothing.
pub(crate) fn version(connection: &Connection) -> Result<usize, ErrorCause> {
    // One statement sees one snapshot, even while another process is creating the tables.
    let (application, version, has_tables): (i32, i32, bool) = connection.query_row(
        "SELECT application_id, user_version, EXISTS (SELECT 1 FROM sqlite_schema)
         FROM pragma_application_id, pragma_user_version",
        [],
        |row| row.try_into(),
    )?;
    match (application, usize::try_from(version), has_tables) {
        (0, Ok(0), false) => Ok(0),
        (APPLICATION_ID, Ok(found @ 1..=VERSION), _) => Ok(found),
        (APPLICATION_ID, Ok(found @ 1..), _) => Err(ErrorCause::Newer { found, known: VERSION }),
        _ => Err(ErrorCause::Foreign),
    }
}

/// Brings the tables up to date. If existing tables must change, `before` is first called with the
/// old version, under the write lock.
pub(crate) fn migrate(
    connection: &mut Connection,
    before: impl FnOnce(usize) -> Result<(), ErrorCause>,
) -> Result<(), ErrorCause> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Another process may have done some or all of this while we waited for the lock.
    let version = version(&transaction)?;
    if (1..VERSION).contains(&version) {
        before(version)?;
    }
    for migration in &MIGRATIONS[version..] {
        transaction.execute_batch(migration)?;
    }
    transaction.execute_batch(&format!(
        "PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION}"
    ))?;
    Ok(transaction.commit()?)
}
