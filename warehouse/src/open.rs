//! Opens the file safely while other processes may be doing the same.

use std::path::{self, Path};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rusqlite::Connection;
use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;

use crate::error::Problem;
use crate::schema;

const BUSY_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_PAUSE: Duration = Duration::from_millis(2);

pub(crate) fn connect(path: &Path) -> Result<Connection, Problem> {
    // SQLite gives special meanings to `:memory:` and `file:...`, but not to absolute paths.
    let path = path::absolute(path).map_err(Problem::Folder)?;
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).map_err(Problem::Folder)?;
    }
    // SQLite takes a file of one byte for an empty one, and would overwrite it.
    if fs::metadata(&path).is_ok_and(|file| file.len() == 1 || !file.is_file()) {
        return Err(Problem::NotADatabase);
    }
    let mut connection = Connection::open(&path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;

    // Until the file is known to be ours, even closing must not fold a leftover log into it.
    let has_log = path.with_file_name(log_name(&path)).exists();
    connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log)?;
    let version = schema::version(&connection)?;
    connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;

    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")?;
    use_write_ahead_log(&connection)?;
    if version < schema::VERSION {
        schema::migrate(&mut connection)?;
    }
    Ok(connection)
}

fn log_name(path: &Path) -> std::ffi::OsString {
    let mut name = path.file_name().unwrap_or_default().to_owned();
    name.push("-wal");
    name
}

/// The switch upgrades a read lock, and for that SQLite ignores the busy timeout.
fn use_write_ahead_log(connection: &Connection) -> Result<(), Problem> {
    let deadline = Instant::now() + BUSY_TIMEOUT;
    loop {
        match connection.query_row("PRAGMA journal_mode = WAL", [], |_| Ok(())).map_err(Into::into)
        {
            Err(Problem::Busy) if Instant::now() < deadline => thread::sleep(RETRY_PAUSE),
            outcome => return outcome,
        }
    }
}
