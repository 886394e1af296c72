//! Lock files beside a warehouse, which tell other processes what is under way.
//!
//! The kernel releases a lock when its process ends, however that happens. So a run that is
//! unfinished and unlocked was interrupted, and no clock or heartbeat is needed to tell.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::error::ErrorCause;
use crate::sqlite::open;
use crate::{Warehouse, WarehouseError};

/// How long to wait for a run's lock. Another process may hold it for a moment, just to test it.
const RUN_LOCK_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_PAUSE: Duration = Duration::from_millis(10);

/// Dropping it releases the lock and removes its file.
#[derive(Debug)]
pub struct Lock {
    path: PathBuf,
    _file: File,
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

impl Lock {
    /// Takes the lock. Returns `None` if another process still holds it after `timeout`.
    fn acquire(path: &Path, timeout: Duration) -> io::Result<Option<Self>> {
        let began = Instant::now();
        loop {
            let file = File::options().append(true).create(true).open(path)?;
            match file.try_lock() {
                Ok(()) => {
                    // Its last holder may have removed the file after it was opened here.
                    let inode = file.metadata()?.ino();
                    if fs::metadata(path).is_ok_and(|named| named.ino() == inode) {
                        return Ok(Some(Self { path: path.to_owned(), _file: file }));
                    }
                }
                Err(TryLockError::WouldBlock) if began.elapsed() >= timeout => return Ok(None),
                Err(TryLockError::WouldBlock) => std::thread::sleep(RETRY_PAUSE),
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }
}

/// Returns the path of a run's lock file. An id may be any text, so the file is named by its hash.
fn path_of_run(warehouse: &Path, id: &str) -> PathBuf {
    open::beside(warehouse, &format!("-lock-{}", &blake3::hash(id.as_bytes()).to_hex()[..16]))
}

/// Whether a process has the lock of this run or experiment. A lock that cannot be tested counts
/// as held, so that a live run is never called interrupted.
pub(crate) fn is_held(warehouse: &Path, id: &str) -> bool {
    match File::open(path_of_run(warehouse, id)) {
        Ok(file) => file.try_lock_shared().is_err(),
        Err(error) => error.kind() != ErrorKind::NotFound,
    }
}

/// Removes the file that a killed process has left.
pub(crate) fn remove_stale(warehouse: &Path, id: &str) {
    drop(Lock::acquire(&path_of_run(warehouse, id), Duration::ZERO));
}

impl Warehouse {
    /// Marks a run or an experiment as under way. Hold the lock from before it is first stored
    /// until after its end is, or it is taken for interrupted.
    pub fn lock_run(&self, id: &str) -> Result<Lock, WarehouseError> {
        Lock::acquire(&path_of_run(&self.path, id), RUN_LOCK_TIMEOUT)
            .map_err(ErrorCause::LockFile)
            .and_then(|lock| lock.ok_or_else(|| ErrorCause::UnderWay(id.into())))
            .map_err(|problem| problem.at(self.path.display()))
    }

    /// Waits until no other import or removal is under way, and keeps them out.
    pub(crate) fn lock_imports(&self) -> Result<Lock, WarehouseError> {
        let path = open::beside(&self.path, "-lock-import");
        let mut timeout = Duration::from_secs(1);
        loop {
            match Lock::acquire(&path, timeout) {
                Ok(Some(lock)) => return Ok(lock),
                Ok(None) => tracing::warn!("waiting for another import or removal to end"),
                Err(error) => return Err(ErrorCause::LockFile(error).at(self.path.display())),
            }
            timeout = Duration::from_secs(60);
        }
    }
}
