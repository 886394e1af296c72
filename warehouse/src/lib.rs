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

use std::path::{Path, PathBuf};

use rusqlite::{Connection, Transaction, TransactionBehavior};

use error::Problem;
pub use error::WarehouseError;
pub use model::{Histogram, NewRun, Node, Report, Sample};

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

    /// Records a run with the status `running`.
    pub fn begin_run(&mut self, run: &NewRun) -> Result<(), WarehouseError> {
        self.write(|transaction| runs::begin(transaction, run))
    }

    /// Replaces any node of the same name in that run.
    pub fn add_node(&mut self, run: &str, node: &Node) -> Result<(), WarehouseError> {
        self.write(|transaction| runs::add_node(transaction, run, node))
    }

    /// A second report with the same run, host and number changes nothing, so retrying is safe.
    pub fn add_report(&mut self, run: &str, report: &Report) -> Result<(), WarehouseError> {
        self.write(|transaction| reports::add(transaction, run, report))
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
