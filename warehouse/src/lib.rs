//! The store of runs and their measurements, in SQLite. Internal to Throng: no stable API.
//!
//! All SQL stays in this crate, so that another database can stand behind the same calls.
#![doc(hidden)]

mod error;
mod model;
mod open;
mod reports;
mod runs;
mod schema;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, Transaction, TransactionBehavior};

use error::Problem;
pub use error::WarehouseError;
pub use model::{Histogram, NewRun, Node, Report, Sample, StoredRun};

/// Several processes may have one warehouse open. Each call is one transaction.
#[derive(Debug)]
pub struct Warehouse {
    connection: Connection,
    path: PathBuf,
}

impl Warehouse {
    /// Creates the file, its folders and its tables as needed. A file that is not a warehouse,
    /// or that a later release wrote, is refused and left untouched.
    pub fn open(path: &Path) -> Result<Self, WarehouseError> {
        let connection = open::connect(path).map_err(|problem| problem.at(path))?;
        Ok(Self { connection, path: path.to_owned() })
    }

    pub fn queue_run(&mut self, run: &NewRun) -> Result<(), WarehouseError> {
        self.write(|transaction| runs::begin(transaction, run, "queued"))
    }

    /// Records a run with the status `running`, in the place of its record as `queued`.
    pub fn begin_run(&mut self, run: &NewRun) -> Result<(), WarehouseError> {
        self.write(|transaction| runs::begin(transaction, run, "running"))
    }

    /// Replaces any node of the same name in that run.
    pub fn add_nodes(&mut self, run: &str, nodes: &[Node]) -> Result<(), WarehouseError> {
        self.write(|transaction| {
            nodes.iter().try_for_each(|node| runs::add_node(transaction, run, node))
        })
    }

    /// Corrects a run's wall time and scenario time at the beginning, once they are chosen.
    pub fn set_start(
        &mut self,
        run: &str,
        started: i64,
        scenario_start: i64,
    ) -> Result<(), WarehouseError> {
        let sql = "UPDATE runs SET started = ?, scenario_start = ? WHERE id = ?";
        self.write(|transaction| {
            Ok(transaction.execute(sql, (started, scenario_start, run)).map(drop)?)
        })
    }

    /// A second report with the same run, host and number changes nothing, so retrying is safe.
    pub fn add_report(&mut self, run: &str, report: &Report) -> Result<(), WarehouseError> {
        self.add_reports(run, std::slice::from_ref(report))
    }

    /// Adds all or none, which is far cheaper than adding each.
    pub fn add_reports(&mut self, run: &str, reports: &[Report]) -> Result<(), WarehouseError> {
        self.write(|transaction| reports::add_all(transaction, run, reports))
    }

    /// `time` is wall time, and `elapsed` scenario time from the run's beginning.
    pub fn add_change(
        &mut self,
        run: &str,
        time: i64,
        elapsed: i64,
        change: &str,
    ) -> Result<(), WarehouseError> {
        self.write(|transaction| runs::add_change(transaction, run, time, elapsed, change))
    }

    /// Newest first.
    pub fn latest_runs(&self, limit: u32) -> Result<Vec<StoredRun>, WarehouseError> {
        self.select("ORDER BY started DESC LIMIT ?", [limit])
    }

    pub fn run(&self, id: &str) -> Result<Option<StoredRun>, WarehouseError> {
        Ok(self.select("WHERE id = ?", [id])?.pop())
    }

    pub fn unfinished_runs(&self) -> Result<Vec<StoredRun>, WarehouseError> {
        self.select("WHERE finished IS NULL", [])
    }

    /// How many runs have ended with each status.
    pub fn ended_by_status(&self) -> Result<BTreeMap<String, u32>, WarehouseError> {
        runs::ended_by_status(&self.connection).map_err(|problem| problem.at(&self.path))
    }

    fn select(
        &self,
        rest: &str,
        values: impl rusqlite::Params,
    ) -> Result<Vec<StoredRun>, WarehouseError> {
        runs::select(&self.connection, rest, values).map_err(|problem| problem.at(&self.path))
    }

    /// `finished` is wall time, in nanoseconds since the Unix epoch.
    pub fn finish_run(
        &mut self,
        run: &str,
        status: &str,
        finished: i64,
        summary_json: &str,
    ) -> Result<(), WarehouseError> {
        self.write(|transaction| runs::finish(transaction, run, status, finished, summary_json))
    }

    fn write(
        &mut self,
        change: impl FnOnce(&Transaction) -> Result<(), Problem>,
    ) -> Result<(), WarehouseError> {
        // A transaction that began by reading would fail, not wait, on meeting another writer.
        self.connection
            .transaction_with_behavior(TransactionBehavior::Immediate)
            .map_err(Problem::from)
            .and_then(|transaction| {
                change(&transaction)?;
                Ok(transaction.commit()?)
            })
            .map_err(|problem| problem.at(&self.path))
    }
}
