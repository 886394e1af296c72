//! The coordinator: who runs what, when, and how it went. Internal to Throng: no stable API.
#![doc(hidden)]

mod books;
mod central;
mod gather;
mod launch;
mod ledger;
mod recorder;
mod run;
mod service;
mod summary;
mod underway;
mod verdict;

pub use run::{RunError, RunOptions};
pub use service::Coordinator;
pub use summary::{Status, Summary};
pub use underway::Progress;

/// The wall clock, in nanoseconds from the Unix epoch.
fn wall_clock() -> i64 {
    jiff::Timestamp::now().as_nanosecond() as i64
}
