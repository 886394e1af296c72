//! Reads an experiment's file: its factors, its commands, its platform and its analysis.

pub(crate) mod command;
pub(crate) mod design;
pub(crate) mod environment;
pub(crate) mod factors;
pub(crate) mod platform;
