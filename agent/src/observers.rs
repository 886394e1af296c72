//! The threads that read results back, the decoding of what they read, and their own health.

mod csv_rows;
mod decode_error;
mod decoder;
mod health;
mod json_records;
mod matching;
mod record;
mod recording;
pub(crate) mod threads;
