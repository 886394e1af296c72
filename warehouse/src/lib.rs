//! The store of runs and their measurements, in SQLite or ClickHouse. Internal to Throng: no stable API.
//!
//! Everything is written to a SQLite file first. For ClickHouse that file is a spool, whose
//! outbox is delivered whenever the server can be reached.
#![doc(hidden)]

mod clickhouse;
mod error;
mod experiments;
mod export;
mod import;
mod imports;
mod interrupted;
mod locks;
mod model;
mod open;
mod outbox;
mod place;
mod reader;
mod removal;
mod reports;
mod resources;
mod run_names;
mod runs;
mod schema;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::{Connection, Transaction, TransactionBehavior};

use error::Problem;
pub use error::WarehouseError;
pub use experiments::{StoredExperiment, StoredTrial};
pub use export::{Csv, Export, Parquet};
pub use import::{Outcome, Settings};
pub use locks::Lock;
pub use model::{Histogram, NewRun, Node, Report, Sample, StoredRun, Workload};
pub use open::is_warehouse;
pub use place::Place;
pub use reader::{Answer, Reader, Row, Visit};

/// How long a long job keeps the write lock before it lets other writers in.
const TURN: Duration = Duration::from_millis(200);
/// The rows that such a job adds or deletes in one step.
const STEP_ROWS: usize = 5000;

/// The wall clock, in nanoseconds from the Unix epoch.
fn now() -> i64 {
    jiff::Timestamp::now().as_nanosecond() as i64
}

/// Several processes may have one warehouse open. Each call is one transaction.
#[derive(Debug)]
pub struct Warehouse {
    connection: Connection,
    path: PathBuf,
    /// What is written also goes into the outbox.
    is_spool: bool,
}

impl Warehouse {
    /// Creates the file, its folders and its tables as needed. A file that is not a warehouse,
    /// or that a later release wrote, is refused and left untouched. An older one is copied, and
    /// then migrated.
    pub fn open(path: &Path) -> Result<Self, WarehouseError> {
        let connection = open::for_writing(path).map_err(|problem| problem.at(path.display()))?;
        Ok(Self { connection, path: path.to_owned(), is_spool: false })
    }

    pub fn queue_run(&mut self, run: &NewRun) -> Result<(), WarehouseError> {
        self.write(|change| runs::begin(change, run, "queued"))
    }

    /// Records a run with the status `running`, in the place of its record as `queued`.
    pub fn begin_run(&mut self, run: &NewRun) -> Result<(), WarehouseError> {
        self.write(|change| runs::begin(change, run, "running"))
    }

    /// Replaces any node of the same name in that run.
    pub fn add_nodes(&mut self, run: &str, nodes: &[Node]) -> Result<(), WarehouseError> {
        self.write(|change| runs::add_nodes(change, run, nodes))
    }

    /// Corrects a run's wall time and scenario time at the beginning, once they are chosen.
    pub fn set_start(
        &mut self,
        run: &str,
        started: i64,
        scenario_start: i64,
    ) -> Result<(), WarehouseError> {
        self.write(|change| runs::set_start(change, run, started, scenario_start))
    }

    /// Adds all or none. A second report with the same run, host and number changes nothing, so
    /// retrying is safe.
    pub fn add_reports(&mut self, run: &str, reports: &[Report]) -> Result<(), WarehouseError> {
        self.write(|change| reports::add_all(change, run, reports))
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

    /// Newest first, and from this file alone: unlike a [`Reader`], it never waits for a server.
    pub fn latest_runs(&self, limit: u32) -> Result<Vec<StoredRun>, WarehouseError> {
        self.select(&runs::latest(limit), [])
    }

    pub fn run(&self, id: &str) -> Result<Option<StoredRun>, WarehouseError> {
        Ok(self.select("WHERE id = ?", [id])?.pop())
    }

    pub fn interrupted_runs(&self) -> Result<Vec<StoredRun>, WarehouseError> {
        self.select("WHERE status = 'interrupted'", [])
    }

    /// How many runs have ended with each status.
    pub fn ended_by_status(&self) -> Result<BTreeMap<String, u32>, WarehouseError> {
        runs::ended_by_status(&self.connection).map_err(|problem| problem.at(self.path.display()))
    }

    fn select(
        &self,
        rest: &str,
        values: impl rusqlite::Params,
    ) -> Result<Vec<StoredRun>, WarehouseError> {
        runs::select(&self.connection, rest, values)
            .map_err(|problem| problem.at(self.path.display()))
    }

    /// `finished` is wall time, in nanoseconds since the Unix epoch.
    pub fn finish_run(
        &mut self,
        run: &str,
        status: &str,
        finished: i64,
        summary_json: &str,
    ) -> Result<(), WarehouseError> {
        self.write(|transaction| {
            runs::finish(transaction, run, status, finished, Some(summary_json))
        })
    }

    fn write<T>(
        &mut self,
        make: impl FnOnce(&Change) -> Result<T, Problem>,
    ) -> Result<T, WarehouseError> {
        self.transact(make).map_err(|problem| problem.at(self.path.display()))
    }

    fn transact<T>(
        &mut self,
        make: impl FnOnce(&Change) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        // A transaction that began by reading would fail, not wait, on meeting another writer.
        let transaction =
            self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let change = Change { transaction, is_spool: self.is_spool };
        let made = make(&change)?;
        change.transaction.commit()?;
        Ok(made)
    }

    /// Calls `step` until it gives `false`, in many short transactions. SQLite has one writer at a
    /// time, so one long transaction would keep every run out.
    fn write_in_turns(
        &mut self,
        mut step: impl FnMut(&Change) -> Result<bool, Problem>,
    ) -> Result<(), Problem> {
        loop {
            let has_more = self.transact(|change| {
                let began = Instant::now();
                while step(change)? {
                    if began.elapsed() >= TURN {
                        return Ok(true);
                    }
                }
                Ok(false)
            })?;
            if !has_more {
                return Ok(());
            }
            std::thread::sleep(5 * open::RETRY_PAUSE);
        }
    }
}

/// One transaction, and whether what it writes also goes into the outbox.
struct Change<'a> {
    transaction: Transaction<'a>,
    is_spool: bool,
}

impl<'a> std::ops::Deref for Change<'a> {
    type Target = Transaction<'a>;

    fn deref(&self) -> &Self::Target {
        &self.transaction
    }
}

impl Change<'_> {
    fn batch(&self, run: &str, name: &str) -> Result<Option<outbox::Batch<'_>>, Problem> {
        self.is_spool.then(|| outbox::Batch::begin(self, run, name)).transpose()
    }
}
