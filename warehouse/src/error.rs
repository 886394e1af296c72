//! What goes wrong with a warehouse, and what to do about it.

use std::io;
use std::path::PathBuf;

use rusqlite::ErrorCode;

#[derive(Debug)]
pub struct WarehouseError {
    place: String,
    problem: ErrorCause,
}

impl std::error::Error for WarehouseError {}

impl std::fmt::Display for WarehouseError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.problem {
            ErrorCause::Log(cause) => f.write_str(cause),
            problem => write!(f, "the warehouse {} {problem}", self.place),
        }
    }
}

impl WarehouseError {
    pub(crate) fn is_absent(&self) -> bool {
        matches!(self.problem, ErrorCause::Absent)
    }

    pub fn is_unreachable(&self) -> bool {
        matches!(self.problem, ErrorCause::Unreachable(_))
    }
}

const URL_USAGE: &str = "write it like `clickhouse://USER:PASSWORD@HOST:8123/DATABASE`";

/// Why a URL does not name a warehouse.
#[derive(Debug, thiserror::Error)]
pub enum UrlError {
    #[error("the warehouse's URL is malformed ({0}); {URL_USAGE}")]
    Malformed(url::ParseError),
    #[error("the warehouse's database is named with letters, digits and `_`; {URL_USAGE}")]
    InvalidDatabase,
    #[error("a warehouse is a file or a ClickHouse server; {URL_USAGE}")]
    UnsupportedScheme,
}

/// Each message continues "the warehouse PATH ...".
#[derive(Debug, thiserror::Error)]
pub(crate) enum ErrorCause {
    #[error("cannot be created: {0}; choose another path with --warehouse")]
    Folder(io::Error),
    #[error("is not a SQLite database, and was left as it is; choose another with --warehouse")]
    NotADatabase,
    #[error(
        "is another program's database, and was left as it is; choose another with --warehouse"
    )]
    Foreign,
    #[error(
        "has schema version {found}, newer than this release's {known}, and was left as it is; \
         upgrade Throng, or choose another with --warehouse"
    )]
    Newer { found: usize, known: usize },
    #[error(
        "is locked by another program; end its transaction, or choose another with --warehouse"
    )]
    Busy,
    #[error(
        "has an older schema, and was left as it is, since no copy of it could be made in {}: {cause}",
        folder.display()
    )]
    Uncopied { folder: PathBuf, cause: String },
    #[error("cannot have a lock file beside it: {0}; check its folder's permissions and disk")]
    LockFile(io::Error),
    #[error("has `{0}` under way; stop it, or wait until it has ended")]
    UnderWay(String),
    #[error("already has a run `{0}`; give each run its own id")]
    DuplicateRun(String),
    #[error("has no run `{0}`; check that nothing deleted it while it ran")]
    UnknownRun(String),
    #[error("cannot be used: {0}; check the file, its permissions and the free space on its disk")]
    Database(rusqlite::Error),
    #[error("does not exist; make a run, or pass `--warehouse`")]
    Absent,
    #[error("cannot be reached: {0}")]
    Unreachable(String),
    #[error("refuses: {0}")]
    Refused(String),
    #[error("would pass its limit of {0} resources; import logs of one kind with one `--resource`")]
    Resources(i64),
    /// The input of an import is at fault. Unlike the others, this message is a complete one.
    #[error("{0}")]
    Log(String),
}

impl ErrorCause {
    pub(crate) fn at(self, place: impl std::fmt::Display) -> WarehouseError {
        WarehouseError { place: place.to_string(), problem: self }
    }
}

impl From<rusqlite::Error> for ErrorCause {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase) => Self::NotADatabase,
            Some(ErrorCode::DatabaseBusy) => Self::Busy,
            _ => Self::Database(error),
        }
    }
}
