//! The ways in which an experiment can fail to be carried out.

use throng_scenario::LoadError;
use throng_warehouse::WarehouseError;

use crate::files::WriteError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The experiment's file or its scenario has a mistake.
    #[error(transparent)]
    Load(#[from] LoadError),
    /// The experiment cannot be run as it was asked for. Nothing has been started.
    #[error("{0}")]
    Refused(String),
    /// Something failed on this machine, possibly after trials had begun.
    #[error("{0}")]
    Broken(String),
}

impl From<WarehouseError> for Error {
    fn from(error: WarehouseError) -> Self {
        Self::Broken(error.to_string())
    }
}

impl From<WriteError> for Error {
    fn from(error: WriteError) -> Self {
        Self::Broken(error.to_string())
    }
}
