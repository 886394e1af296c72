//! The times in which Throng itself stood still, which are not held against a system's deadlines.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use throng_contentmodels::Nanos;
use throng_contentmodels::units::MILLISECOND;

/// A time in which a worker sent nothing although items were due, or an observer read nothing.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Stall {
    pub end: Nanos,
    pub length: Nanos,
}

impl Stall {
    /// A shorter delay is ordinary scheduling. A longer one is not made up for: late items are then
    /// shed, and an observer has an outage.
    const LENGTHS: std::ops::RangeInclusive<Nanos> = 50 * MILLISECOND..=1000 * MILLISECOND;

    /// Returns the stall between these times, if they are far enough apart.
    pub fn between(start: Nanos, end: Nanos) -> Option<Self> {
        let length = end.saturating_sub(start);
        Self::LENGTHS.contains(&length).then_some(Self { end, length })
    }
}

#[derive(Default)]
pub(super) struct Stalls {
    recent: VecDeque<Stall>,
    pub longest: Nanos,
}

impl Stalls {
    pub fn add(&mut self, stall: Stall) {
        self.longest = self.longest.max(stall.length);
        // A worker that stays behind reports a stall with every batch, and those become one.
        match self.recent.back_mut() {
            Some(last) if (stall.end - last.end).abs() <= stall.length.min(last.length) => {
                *last =
                    Stall { end: stall.end.max(last.end), length: stall.length.max(last.length) };
            }
            _ => self.recent.push_back(stall),
        }
    }

    /// Returns how much longer than `within` a result may take if it is due about `now`.
    #[inline]
    pub fn allowance(&mut self, now: Nanos, within: Nanos) -> Nanos {
        let is_over =
            |stall: &Stall| stall.end.saturating_add(within).saturating_add(stall.length) < now;
        while self.recent.pop_front_if(|stall| is_over(stall)).is_some() {}
        let current = self.recent.iter().filter(|stall| !is_over(stall));
        current.map(|stall| stall.length).max().unwrap_or(0)
    }
}
