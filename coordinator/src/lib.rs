//! The coordinator: who runs what, when, and how it went. Internal to Throng: no stable API.
#![doc(hidden)]

mod admission;
mod books;
mod central;
mod control;
mod cut_short;
mod drift;
mod gaps;
mod gather;
mod launch;
mod ledger;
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
mod steering;
mod summary;
mod threads;
mod underway;
mod usage;
mod verdict;
mod verified;
mod verifying;

pub use control::listed;
pub use queue::Queue;
pub use run::{
    Draft, ProtectedFiles, REPORT_FILE, RunError, RunFolder, RunOptions, STDOUT_FILE, SUMMARY_FILE,
};
pub use server::{Coordinator, Options, Tls};
pub use summary::{CUT_SHORT_FILE, Status, Summary, Times, times};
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
