//! The coordinator: who runs what, when, and how it went. Internal to Throng: no stable API.
#![doc(hidden)]

mod admission;
mod books;
mod central;
mod change;
mod check_error;
mod control;
mod cut_short;
mod drift;
mod gaps;
mod gather;
mod latest;
mod launch;
mod ledger;
mod lock;
mod member;
mod metrics;
mod observed;
mod queue;
mod recorder;
mod remarks;
mod roster;
mod run;
mod scoring;
mod sent_values;
mod server;
mod service;
mod spawn;
mod steerable;
mod steering;
mod summary;
mod threads;
mod underway;
mod usage;
mod verdict;
mod verified;
mod verifying;

pub use control::listed;
pub use queue::{Queue, QueueError};
pub use run::{Draft, ProtectedFiles, RunError, RunFolder, RunOptions, STDOUT_FILE};
pub use server::{Coordinator, ListenError, Options, Tls};
pub use summary::{CUT_SHORT_FILE, REPORT_FILE, SUMMARY_FILE, Status, Summary, Times, times};
pub use underway::Progress;

pub fn new_run_id() -> String {
    format!(
        "{}-{:06x}",
        jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"),
        rand::random::<u32>() >> 8
    )
}

/// The wall clock, in nanoseconds from the Unix epoch.
fn wall_clock() -> i64 {
    jiff::Timestamp::now().as_nanosecond() as i64
}
