//! Experiments: a scenario run many times, with the system under test deployed for each trial.
//! Internal to Throng: no stable API.
//!
//! An experiment becomes lists of steps, which are either carried out or written as scripts. A
//! trial is a `throng run` of its own, and its folder is the only record of how far it has come.
#![doc(hidden)]

mod backlog;
mod command;
mod conduct;
mod design;
mod emit;
mod environment;
mod factors;
mod findings;
mod folder;
mod kubernetes;
mod platform;
mod procedure;
mod publish;
mod runner;
mod schedule;
mod step;
pub mod wording;

pub use conduct::{Experiment, Request};
pub use findings::Findings;

#[derive(Debug)]
pub enum Error {
    Load(throng_scenario::LoadError),
    /// Nothing has been started.
    Refused(String),
    Broken(String),
}

impl From<throng_scenario::LoadError> for Error {
    fn from(error: throng_scenario::LoadError) -> Self {
        Self::Load(error)
    }
}

impl From<throng_warehouse::WarehouseError> for Error {
    fn from(error: throng_warehouse::WarehouseError) -> Self {
        Self::Broken(error.to_string())
    }
}

/// Makes the file's folders too.
fn write_file(path: &std::path::Path, content: impl AsRef<[u8]>) -> Result<(), String> {
    let made = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    made.and_then(|()| std::fs::write(path, content))
        .map_err(|error| format!("cannot write `{}`: {error}", path.display()))
}
