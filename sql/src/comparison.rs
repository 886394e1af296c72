//! Compares a query's rows with the recorded results.
//!
//! DuckDB runs twice. The first run only describes the columns of the query and of the results.
//! The second evaluates the query, reads each result's fields as the types of the query's columns,
//! and cancels the rows that are equal. The rows that remain come back in order of key, and
//! [`Differences`] decides what kind of mistake each is, if any.

mod casts;
mod inputs;
mod script;
mod worlds;

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use throng_analysis::Judgements;
use throng_analysis::sql::{Column, Difference, Differences, Query, Uncertainty};

use self::casts::{Described, Shape};
pub use self::inputs::{Deadlines, Table};
use self::worlds::Worlds;
use crate::duckdb::DuckDb;
use crate::error::SqlError;

/// Describing a query evaluates nothing, so it needs no longer than this.
const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Comparison<'a> {
    pub query: &'a Query,
    pub tables: &'a [Table],
    /// The parts of the results' recording, of which there is at least one.
    pub results: &'a [PathBuf],
    pub deadlines: Option<Deadlines>,
    /// The folder that takes what does not fit in memory.
    pub spill_in: &'a Path,
    /// The most mistakes that are listed. All are counted.
    pub most_listed: usize,
}

pub struct Outcome {
    /// Their times count from the Unix epoch.
    pub judgements: Judgements,
    /// The names of the columns that were compared.
    pub compared: Vec<String>,
    /// What the query has and the comparison did not use, in words.
    pub left_out: Vec<String>,
}

/// A line that one of the scripts prints.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    QueryColumn(Described),
    ResultColumn(Described),
    /// How many rows of unknown fate the next table has.
    Unknown(u64),
    Totals {
        found: u64,
        kept: u64,
        updates: u64,
        differing: u64,
        replaces_rows: bool,
    },
    /// A latency in microseconds, and how many of the correct rows had it.
    Latency(i64, u64),
    Difference(Difference),
    /// The script has run to its end.
    End(()),
}

#[derive(Default)]
struct Description {
    query: Vec<Described>,
    results: Vec<Described>,
    unknown: Vec<u64>,
}

fn absolute(files: &[PathBuf]) -> std::io::Result<Vec<PathBuf>> {
    files.iter().map(|file| file.canonicalize()).collect()
}

/// Checks that DuckDB is there and accepts the query. The tables need no rows. Returns the columns
/// that would be compared.
pub fn check_query(
    query: &Query,
    tables: &[Table],
    spill_in: &Path,
) -> Result<Vec<Column>, SqlError> {
    let comparison =
        Comparison { query, tables, results: &[], deadlines: None, spill_in, most_listed: 0 };
    let shape = Shape::new(query, &comparison.describe(&|| false)?.query, &[])?;
    Ok(shape.columns.into_iter().map(|column| column.judged).collect())
}

impl Comparison<'_> {
    /// Runs the script with a view of each table and of the results.
    fn run(
        &self,
        script: &str,
        timeout: Duration,
        is_cancelled: &dyn Fn() -> bool,
        visit: &mut dyn FnMut(Line) -> Result<(), SqlError>,
    ) -> Result<(), SqlError> {
        let tables = self.tables.iter().map(|table| absolute(&table.files));
        let (tables, results) = (tables.collect::<Result<Vec<_>, _>>()?, absolute(self.results)?);
        let script = [&script::views(&tables, &results), script, script::END].concat();
        let duckdb = DuckDb {
            files: [tables.concat(), results].concat(),
            spill_in: self.spill_in,
            memory: self.query.memory,
            timeout,
            query_length: self.query.sql.len(),
        };
        let mut has_ended = false;
        duckdb.run(&script, is_cancelled, &mut |line| match serde_json::from_str(line)? {
            Line::End(()) => {
                has_ended = true;
                Ok(())
            }
            line => visit(line),
        })?;
        has_ended.then_some(()).ok_or_else(|| SqlError::Crashed("its answer is cut short".into()))
    }

    fn describe(&self, is_cancelled: &dyn Fn() -> bool) -> Result<Description, SqlError> {
        let script = script::describe(self.query, self.tables, !self.results.is_empty());
        let timeout = if self.results.is_empty() { DESCRIBE_TIMEOUT } else { self.query.timeout };
        let mut description = Description::default();
        self.run(&script, timeout, is_cancelled, &mut |line| {
            match line {
                Line::QueryColumn(column) => description.query.push(column),
                Line::ResultColumn(column) => description.results.push(column),
                Line::Unknown(count) => description.unknown.push(count),
                _ => {}
            }
            Ok(())
        })?;
        Ok(description)
    }

    pub fn judge(&self, is_cancelled: &dyn Fn() -> bool) -> Result<Outcome, SqlError> {
        let description = self.describe(is_cancelled)?;
        let shape = Shape::new(self.query, &description.query, &description.results)?;
        let worlds = Worlds::new(description.unknown);
        let script = script::compare(self.query, self.tables, &shape, &worlds, self.deadlines);
        let columns = Vec::from_iter(shape.columns.iter().map(|column| column.judged.clone()));
        let compared = columns.iter().map(|column| column.name.clone()).collect();
        let mut differences = Differences::new(self.query, columns, self.most_listed);
        self.run(&script, self.query.timeout, is_cancelled, &mut |line| {
            let Judgements { score, counted_latencies, .. } = &mut differences.judgements;
            match line {
                Line::Totals { found, kept, updates, differing, replaces_rows } => {
                    score.found = found;
                    score.matched = kept - differing;
                    score.add_custom(throng_analysis::sql::UPDATES, updates);
                    differences.uncertainty =
                        Uncertainty { is_exhaustive: worlds.are_exhaustive(), replaces_rows };
                }
                Line::Latency(micros, count) => {
                    counted_latencies.push((micros.saturating_mul(1000), count))
                }
                Line::Difference(difference) => differences.add(difference)?,
                _ => {}
            }
            Ok(())
        })?;
        let unused =
            shape.unused.iter().map(|name| format!("`{name}`, as its name begins with `_`"));
        let mut left_out = Vec::from_iter(unused);
        if shape.has_due && self.deadlines.is_none_or(|deadlines| deadlines.within.is_none()) {
            left_out.push("`_due`, which needs a paced run and a `within`".into());
        }
        Ok(Outcome { judgements: differences.finish(), compared, left_out })
    }
}
