//! The outbox holds rows for ClickHouse. They are added in the transaction that stores them
//! locally, and are delivered later.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Transaction};

use crate::clickhouse::Server;
use crate::clock;
use crate::error::ErrorCause;

/// The most batches in one round of delivery. Rows are sent whenever `INSERT_BYTES` of them have
/// been collected.
const BATCHES: usize = 1000;
const INSERT_BYTES: usize = 8 << 20;
/// A delivered run's measurements stay this long, for the report that its process may be writing.
const KEPT_NANOS: i64 = 600_000_000_000;

/// Rows in ClickHouse's TabSeparated format. Each ends with a tab, after which delivery adds the
/// number of its attempt.
#[derive(Default)]
pub(crate) struct Rows(String);

impl Rows {
    pub fn text(&mut self, text: &str) -> &mut Self {
        for letter in text.chars() {
            match letter {
                '\\' => self.0 += "\\\\",
                '\t' => self.0 += "\\t",
                '\n' => self.0 += "\\n",
                '\r' => self.0 += "\\r",
                '\0' => self.0 += "\\0",
                _ => self.0.push(letter),
            }
        }
        self.0.push('\t');
        self
    }

    pub fn texts(&mut self, texts: impl IntoIterator<Item = impl AsRef<str>>) -> &mut Self {
        texts.into_iter().fold(self, |rows, text| rows.text(text.as_ref()))
    }

    pub fn number(&mut self, number: impl Display) -> &mut Self {
        let _ = write!(self.0, "{number}\t");
        self
    }

    pub fn end(&mut self) {
        self.0.push('\n');
    }
}

/// Rows that become visible together or not at all. If several batches have the same run and name,
/// only one becomes visible.
pub(crate) struct Batch<'a> {
    transaction: &'a Transaction<'a>,
    pub id: i64,
}

impl<'a> Batch<'a> {
    pub fn begin(transaction: &'a Transaction, run: &str, name: &str) -> Result<Self, ErrorCause> {
        let id = transaction
            .prepare_cached("INSERT INTO outbox (run, batch) VALUES (?, ?)")?
            .insert([run, name])?;
        Ok(Self { transaction, id })
    }

    /// Continues a batch that an earlier transaction began. Nobody may deliver the spool in the
    /// meantime.
    pub fn resume(transaction: &'a Transaction, id: i64) -> Self {
        Self { transaction, id }
    }

    pub fn add(&self, table: &str, rows: Rows) -> Result<(), ErrorCause> {
        if !rows.0.is_empty() {
            self.transaction
                .prepare_cached("INSERT INTO outbox_rows VALUES (?, ?, ?)")?
                .execute((self.id, table, rows.0))?;
        }
        Ok(())
    }

    /// Runs `query` on the spool, and adds its rows to the batch.
    pub fn copy(
        &self,
        table: &str,
        query: &str,
        values: impl rusqlite::Params,
    ) -> Result<(), ErrorCause> {
        let mut statement = self.transaction.prepare_cached(query)?;
        let mut rows = Rows::default();
        let columns = statement.column_count();
        let mut found = statement.query(values)?;
        while let Some(row) = found.next()? {
            for column in 0..columns {
                match row.get_ref(column)? {
                    ValueRef::Integer(number) => rows.number(number),
                    ValueRef::Real(number) => rows.number(number),
                    ValueRef::Text(text) => rows.text(&String::from_utf8_lossy(text)),
                    ValueRef::Null | ValueRef::Blob(_) => rows.number("\\N"),
                };
            }
            rows.end();
        }
        self.add(table, rows)
    }
}

/// Sends everything in the outbox. Each batch becomes visible exactly once, even after failures or
/// if several processes deliver at once.
pub(crate) fn deliver(spool: &mut Connection, server: &Server) -> Result<(), ErrorCause> {
    loop {
        // All reads use one snapshot, so that a batch which another process has just delivered is
        // still complete here.
        let snapshot = spool.transaction()?;
        let batches: Vec<(i64, String, String)> = snapshot
            .prepare("SELECT id, run, batch FROM outbox ORDER BY id LIMIT ?")?
            .query_map([BATCHES as i64], |row| row.try_into())?
            .collect::<Result<_, _>>()?;
        let Some(&(last, ..)) = batches.last() else { return Ok(()) };
        server.prepare()?;
        let base = rand::random::<u64>() >> 1;
        let mut waiting = BTreeMap::<String, String>::new();
        let mut statement = snapshot
            .prepare("SELECT outbox, target, content FROM outbox_rows WHERE outbox <= ?")?;
        for chunk in statement.query_map([last], |row| row.try_into())? {
            let (id, table, rows): (i64, String, String) = chunk?;
            *waiting.entry(table).or_default() +=
                &rows.replace('\n', &format!("{}\n", base + id as u64));
            if waiting.values().map(String::len).sum::<usize>() > INSERT_BYTES {
                std::mem::take(&mut waiting)
                    .iter()
                    .try_for_each(|(table, rows)| server.insert(table, rows))?;
            }
        }
        waiting.iter().try_for_each(|(table, rows)| server.insert(table, rows))?;
        let mut commits = Rows::default();
        batches.iter().for_each(|(id, run, batch)| {
            commits.texts([run, batch]).number(base + *id as u64).end()
        });
        server.insert("commits", &commits.0.replace("\t\n", "\n"))?;
        drop(statement);
        drop(snapshot);
        spool.execute("DELETE FROM outbox WHERE id <= ?", [last])?;
        for table in ["series", "reports"] {
            spool.execute(
                &format!(
                    "DELETE FROM {table} WHERE run IN (SELECT id FROM runs WHERE finished < ?)"
                ),
                [clock::now() - KEPT_NANOS],
            )?;
        }
    }
}
