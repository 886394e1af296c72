//! Reads what a scenario is compiled from: its YAML files, the input files that they name, and the
//! recipe in which a coordinator passes all of these to its agents.

pub(crate) mod bundle;
pub(crate) mod cache;
pub(crate) mod error;
pub(crate) mod files;
pub(crate) mod loader;
pub(crate) mod recipe;
pub(crate) mod speech;
pub(crate) mod yaml;
