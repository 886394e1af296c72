//! The ways in which reading a scenario's files can fail.

use std::io;
use std::path::PathBuf;

use throng_contentmodels::limits;

/// Why a file or a folder could not be read. Each message is written to follow "cannot read NAME:".
#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    #[error("there is no such file")]
    NotFound,
    #[error("it is not UTF-8 text; save it as UTF-8")]
    NotUtf8,
    #[error("it is not an ordinary file")]
    NotAFile,
    #[error("it is over the limit of {} MiB", most_bytes >> 20)]
    TooLarge { most_bytes: u64 },
    #[error("it did not come with the scenario")]
    NotInRecipe,
    #[error("nothing built in has that name; there are {}", known.join(", "))]
    UnknownBuiltin { known: Vec<&'static str> },
    #[error("its folders are nested more than {limit} deep")]
    NestedTooDeeply { limit: usize },
    #[error("it has over {} recordings", limits::RECORDINGS)]
    TooManyRecordings,
    #[error(
        "{} outside the folder that is submitted, {}; copy it there, or pass a wider `--root`",
        if *is_link { "it is a link to something" } else { "it is" },
        root.display()
    )]
    OutsideBundle { root: PathBuf, is_link: bool },
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for SourceError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::NotFound,
            io::ErrorKind::InvalidData => Self::NotUtf8,
            _ => Self::Io(error),
        }
    }
}
