//! Checks of what a system gave back, and statistics. Internal to Throng: no stable API.
//!
//! The crate has no clock and does no I/O, so a live run and `throng score` share it.
#![doc(hidden)]

mod checks;
pub mod statistics;

pub use checks::*;
