//! The tables of imported values: one for each resource, made when it is first met, and one view
//! of all.

use rusqlite::Connection;

use crate::error::ErrorCause;

const RESOURCES: i64 = 10_000;
/// SQLite joins at most 500 queries in one union.
const UNION: usize = 400;

/// The SQL condition that an imported value is visible. An import's `samples` is negative until all
/// of it is stored, and again while it is being deleted.
pub(crate) const SHOWN: &str = "import IN (SELECT id FROM imports WHERE samples >= 0)";

/// Returns the name of a resource's table, which is the same in SQLite and in ClickHouse.
pub(crate) fn table_of(resource: &str) -> String {
    let plain = resource
        .chars()
        .take(24)
        .map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' });
    format!(
        "resource_{}_{}",
        String::from_iter(plain),
        &blake3::hash(resource.as_bytes()).to_hex()[..12]
    )
}

pub(crate) fn make_table(connection: &Connection, resource: &str) -> Result<(), ErrorCause> {
    let table = table_of(resource);
    if connection
        .prepare_cached("INSERT INTO resources VALUES (?, ?) ON CONFLICT DO NOTHING")?
        .execute([resource, &table])?
        == 0
    {
        return Ok(());
    } else if connection
        .query_row("SELECT count(*) FROM resources", [], |row| row.get::<_, i64>(0))?
        > RESOURCES
    {
        return Err(ErrorCause::Resources(RESOURCES));
    }
    Ok(connection.execute_batch(&format!(
        "CREATE TABLE {table} (
            series INTEGER NOT NULL REFERENCES series ON DELETE CASCADE,
            time INTEGER NOT NULL, import INTEGER NOT NULL, number INTEGER NOT NULL, value REAL,
            PRIMARY KEY (series, time, import, number)
        ) WITHOUT ROWID"
    ))?)
}

fn tables(connection: &Connection) -> rusqlite::Result<Vec<String>> {
    connection
        .prepare("SELECT table_name FROM resources")?
        .query_map([], |row| row.get(0))?
        .collect()
}

pub(crate) fn drop_empty_tables(connection: &Connection) -> Result<(), ErrorCause> {
    for table in tables(connection)? {
        if !connection.prepare(&format!("SELECT 1 FROM {table}"))?.exists([])? {
            connection.execute("DELETE FROM resources WHERE table_name = ?", [&table])?;
            connection.execute_batch(&format!("DROP TABLE {table}"))?;
        }
    }
    remake_view(connection)
}

pub(crate) fn remake_view(connection: &Connection) -> Result<(), ErrorCause> {
    let part = |table: &String| {
        format!(
            "SELECT s.run, s.host, s.resource, s.instance, s.metric, m.time / 1e9, m.value FROM series AS s CROSS JOIN {table} AS m \
             ON m.series = s.id WHERE s.resource = (SELECT name FROM resources WHERE table_name = '{table}') AND m.{SHOWN}"
        )
    };
    let unions = tables(connection)?;
    let unions = unions.chunks(UNION).map(|tables| {
        format!(
            " UNION ALL SELECT * FROM ({})",
            Vec::from_iter(tables.iter().map(part)).join(" UNION ALL ")
        )
    });
    Ok(connection.execute_batch(&format!(
        "DROP VIEW samples; CREATE VIEW samples (run, host, resource, instance, metric, time, value) AS SELECT * FROM measured{}",
        String::from_iter(unions)
    ))?)
}
