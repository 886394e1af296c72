//! Opens the file safely while other processes may be doing the same.

use std::io::{self, Read};
use std::path::{self, Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
use rusqlite::{Connection, OpenFlags};
use tempfile::{NamedTempFile, TempPath};

use crate::error::ErrorCause;
use crate::sqlite::schema;

const BUSY_TIMEOUT: Duration = Duration::from_secs(10);
pub(crate) const RETRY_PAUSE: Duration = Duration::from_millis(2);

/// What SQLite adds to a database's name for the files that it keeps beside it.
pub(crate) const JOURNALS: [&str; 3] = ["-wal", "-shm", "-journal"];

/// Creates the file or migrates it, as needed.
pub(crate) fn for_writing(path: &Path) -> Result<Connection, ErrorCause> {
    // SQLite gives special meanings to `:memory:` and `file:...`, but not to absolute paths.
    let path = path::absolute(path).map_err(ErrorCause::Folder)?;
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).map_err(ErrorCause::Folder)?;
    }
    let (mut connection, version) = connect(&path, OpenFlags::default())?;
    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")?;
    use_write_ahead_log(&connection)?;
    if version < schema::VERSION {
        schema::migrate(&mut connection, |version| keep_copy(&path, version))?;
    }
    Ok(connection)
}

/// Opens the file without changing it. A file with an older schema is read through a migrated copy,
/// which is deleted when the returned path is dropped.
pub(crate) fn for_reading(path: &Path) -> Result<(Connection, Option<TempPath>), ErrorCause> {
    let path = path::absolute(path).ok().filter(|path| path.exists()).ok_or(ErrorCause::Absent)?;
    // A connection that is opened read-only would leave the log's files behind when it closes.
    let (connection, version) =
        connect(&path, OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE)?;
    if version == schema::VERSION {
        return Ok((connection, None));
    }
    let copy = copy_into(&connection, &std::env::temp_dir())?.into_temp_path();
    let mut connection = Connection::open(&copy)?;
    schema::migrate(&mut connection, |_| Ok(()))?;
    Ok((connection, Some(copy)))
}

/// Returns a connection and the schema's version. It refuses any file that is not a warehouse of a
/// known version.
fn connect(path: &Path, flags: OpenFlags) -> Result<(Connection, usize), ErrorCause> {
    // SQLite takes a file of one byte for an empty one, and would overwrite it.
    if fs::metadata(path).is_ok_and(|file| file.len() == 1 || !file.is_file()) {
        return Err(ErrorCause::NotADatabase);
    }
    let mut connection = Connection::open_with_flags(path, flags)?;
    // SQLite's own handler tries only ten times a second, and would miss the short pauses between
    // the transactions of an import.
    connection.busy_handler(Some(|attempt: i32| {
        thread::sleep(RETRY_PAUSE);
        RETRY_PAUSE * attempt.unsigned_abs() < BUSY_TIMEOUT
    }))?;

    // Until the file is known to be ours, even closing must not fold a leftover log into it.
    connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, beside(path, "-wal").exists())?;
    let version = schema::version(&connection)?;
    connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    Ok((connection, version))
}

/// Returns the canonical path of the file, with `suffix` added.
pub(crate) fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.canonicalize().unwrap_or_else(|_| path.to_owned()).into_os_string();
    name.push(suffix);
    name.into()
}

/// Whether the file's header says that it is a warehouse, of any version.
///
/// Closing a file drops all the locks that SQLite has on it in this process, so do not ask this of
/// a warehouse that is open here.
pub fn is_warehouse(path: &Path) -> bool {
    let mut header = [0; 72];
    path.is_file()
        && fs::File::open(path).and_then(|mut file| file.read_exact(&mut header)).is_ok()
        && header.starts_with(b"SQLite format 3\0")
        && header.ends_with(&schema::APPLICATION_ID.to_be_bytes())
}

fn uncopied(folder: &Path, cause: impl ToString) -> ErrorCause {
    ErrorCause::Uncopied { folder: folder.to_owned(), cause: cause.to_string() }
}

fn copy_into(connection: &Connection, folder: &Path) -> Result<NamedTempFile, ErrorCause> {
    let copy = NamedTempFile::new_in(folder).map_err(|error| uncopied(folder, error))?;
    // The name is bound as bytes, since it need not be UTF-8.
    connection
        .execute("VACUUM INTO CAST(? AS TEXT)", [copy.path().as_os_str().as_encoded_bytes()])
        .map_err(|error| uncopied(folder, error))?;
    Ok(copy)
}

/// Keeps a backup of the file before a migration. The caller holds the write lock, so the backup
/// has all that the migration will see.
fn keep_copy(path: &Path, version: usize) -> Result<(), ErrorCause> {
    let mut kept = beside(path, &format!(".schema-{version}.bak"));
    let mut number = 1;
    while kept.exists() {
        number += 1;
        kept = beside(path, &format!(".schema-{version}.{number}.bak"));
    }
    let folder = kept.parent().unwrap_or(path);
    let copy = copy_into(&connect(path, OpenFlags::default())?.0, folder)?;
    let keep = || -> io::Result<()> {
        copy.as_file().set_permissions(fs::metadata(path)?.permissions())?;
        copy.as_file().sync_all()?;
        copy.persist_noclobber(&kept)?;
        Ok(())
    };
    keep().map_err(|error| uncopied(folder, error))?;
    tracing::warn!(
        "migrating the warehouse from schema {version} to {}; a copy of it as it was is kept in {}",
        schema::VERSION,
        kept.display()
    );
    Ok(())
}

/// Turns the write-ahead log on. This retries by itself, because SQLite ignores the busy timeout
/// when it upgrades a read lock.
fn use_write_ahead_log(connection: &Connection) -> Result<(), ErrorCause> {
    let deadline = Instant::now() + BUSY_TIMEOUT;
    loop {
        match connection.query_row("PRAGMA journal_mode = WAL", [], |_| Ok(())).map_err(Into::into)
        {
            Err(ErrorCause::Busy) if Instant::now() < deadline => thread::sleep(RETRY_PAUSE),
            outcome => return outcome,
        }
    }
}
