//! What turns a process's clock into scenario time, which stands still while a run is paused.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI64};

use crate::clock;

#[derive(Clone)]
pub struct Timeline {
    /// Scenario time at the beginning, from the Unix epoch.
    pub start: i64,
    /// The clock's reading at that scenario time, and the time at which it is held, if any.
    shared: Arc<(AtomicI64, AtomicI64)>,
    load_ended: Arc<AtomicBool>,
}

impl Timeline {
    pub fn new(start: i64, zero: i64) -> Self {
        Self { start, shared: Arc::new((zero.into(), i64::MAX.into())), load_ended: Arc::default() }
    }

    /// Scenario time from the beginning.
    pub fn elapsed(&self) -> i64 {
        // In the reverse order of `resume`, so that a released hold is never seen with the old zero.
        let hold = self.shared.1.load(SeqCst);
        (clock() - self.zero()).min(hold)
    }

    /// Scenario time from the Unix epoch.
    pub fn now(&self) -> i64 {
        self.start.saturating_add(self.elapsed())
    }

    pub fn zero(&self) -> i64 {
        self.shared.0.load(SeqCst)
    }

    /// Where it is held, or is about to be.
    pub fn hold(&self) -> Option<i64> {
        Some(self.shared.1.load(SeqCst)).filter(|hold| *hold != i64::MAX)
    }

    pub fn is_held(&self) -> bool {
        self.hold().is_some_and(|hold| self.elapsed() >= hold)
    }

    pub fn pause(&self, at: i64) {
        self.shared.1.store(at, SeqCst);
    }

    pub fn resume(&self, zero: i64) {
        self.shared.0.store(zero, SeqCst);
        self.shared.1.store(i64::MAX, SeqCst);
    }

    /// Notes that every worker of the run has ended its commands to stores.
    pub fn end_load(&self) {
        self.load_ended.store(true, SeqCst);
    }

    pub fn load_has_ended(&self) -> bool {
        self.load_ended.load(SeqCst)
    }

    /// Goes on from where it stands.
    pub fn resume_here(&self) {
        self.resume(self.hold().map_or(i64::MIN, |hold| clock() - hold).max(self.zero()));
    }
}
