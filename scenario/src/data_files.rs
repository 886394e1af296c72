//! Reads the data files that `throng analyze` and `throng score` are given.

pub(crate) mod columns;
pub(crate) mod json_rows;
pub(crate) mod recorded;
