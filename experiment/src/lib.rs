//! Experiments: a scenario run many times, with the system under test deployed for each trial.
//! Internal to Throng: no stable API.
//!
//! An experiment becomes lists of steps, which are either carried out or written as scripts. A
//! trial is a `throng run` of its own, and its folder is the only record of how far it has come.
#![doc(hidden)]

mod backlog;
mod definition;
mod error;
mod files;
mod folder;
mod lifecycle;
mod procedure;
mod results;
mod schedule;
mod steps;
pub mod wording;

pub use error::Error;
pub use lifecycle::{Experiment, ExperimentOptions};
pub use results::findings::Findings;
