//! The threads that read results back, and the decoding of what they read.

pub(crate) mod csv_rows;
pub(crate) mod reader;
pub(crate) mod threads;
