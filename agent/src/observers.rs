//! The threads that read results back, the decoding of what they read, and their own health.

mod csv_rows;
mod decoder;
mod health;
mod json_records;
pub(crate) mod threads;
