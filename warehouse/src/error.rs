//! What goes wrong with a warehouse, and what to do about it.

use std::io;
use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

#[derive(Debug, thiserror::Error)]
#[error("the warehouse {} {problem}", path.display())]
pub struct WarehouseError {
    path: PathBuf,
    problem: Problem,
}

/// Each message continues "the warehouse PATH ...".
#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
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
    #[error("already has a run `{0}`; give each run its own id")]
    DuplicateRun(String),
    #[error("has no run `{0}`; check that nothing deleted it while it ran")]
    UnknownRun(String),
    #[error("cannot be used: {0}; check the file, its permissions and the free space on its disk")]
    Database(rusqlite::Error),
}

impl Problem {
    pub(crate) fn at(self, path: &Path) -> WarehouseError {
        WarehouseError { path: path.to_owned(), problem: self }
    }
}

impl From<rusqlite::Error> for Problem {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase) => Self::NotADatabase,
            Some(ErrorCode::DatabaseBusy) => Self::Busy,
            _ => Self::Database(error),
        }
    }
}
