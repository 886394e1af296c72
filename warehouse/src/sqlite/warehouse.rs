//! A SQLite file that is open for writing, and its transactions. The other files of this folder add
//! the methods that write each kind of row.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::{Connection, TransactionBehavior};

use crate::error::{ErrorCause, WarehouseError};
use crate::sqlite::open;
use crate::sqlite::transaction::WriteTransaction;

/// How long an import or a removal holds the write lock before it lets other writers in.
const LOCK_SLICE: Duration = Duration::from_millis(200);

/// How many rows an import or a removal adds or deletes in one step.
pub(crate) const STEP_ROWS: usize = 5000;

/// A warehouse file that is open for writing. Several processes may have it open, and each method
/// is one transaction.
#[derive(Debug)]
pub struct Warehouse {
    pub(crate) connection: Connection,
    pub(crate) path: PathBuf,
    /// Whether this file is a spool for ClickHouse, so that every write also goes into the outbox.
    pub(crate) is_spool: bool,
}

impl Warehouse {
    /// Creates the file, its folders and its tables as needed. A file that is not a warehouse,
    /// or that a later release wrote, is refused and left untouched. An older one is copied, and
    /// then migrated.
    pub fn open(path: &Path) -> Result<Self, WarehouseError> {
        let connection = open::for_writing(path).map_err(|problem| problem.at(path.display()))?;
        Ok(Self { connection, path: path.to_owned(), is_spool: false })
    }

    pub(crate) fn write<T>(
        &mut self,
        make: impl FnOnce(&WriteTransaction) -> Result<T, ErrorCause>,
    ) -> Result<T, WarehouseError> {
        self.transact(make).map_err(|problem| problem.at(self.path.display()))
    }

    pub(crate) fn transact<T>(
        &mut self,
        make: impl FnOnce(&WriteTransaction) -> Result<T, ErrorCause>,
    ) -> Result<T, ErrorCause> {
        // A transaction that began by reading would fail, not wait, on meeting another writer.
        let transaction =
            self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let change = WriteTransaction { transaction, is_spool: self.is_spool };
        let made = make(&change)?;
        change.transaction.commit()?;
        Ok(made)
    }

    /// Calls `step` until it gives `false`, in many short transactions. SQLite has one writer at a
    /// time, so one long transaction would keep every run out.
    pub(crate) fn write_in_slices(
        &mut self,
        mut step: impl FnMut(&WriteTransaction) -> Result<bool, ErrorCause>,
    ) -> Result<(), ErrorCause> {
        loop {
            let has_more = self.transact(|change| {
                let began = Instant::now();
                while step(change)? {
                    if began.elapsed() >= LOCK_SLICE {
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
