//! The records that the scenario's `corrupt` fault has damaged.
//!
//! No result is expected of such a record. But a damaged line of CSV or text may still parse, so
//! each excuses one result that has its key, or what the damage left of its key.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Bound;

use throng_contentmodels::{Nanos, Text};

/// The fault cuts a line short, and ends it with this character.
const CUT_MARK: char = char::REPLACEMENT_CHARACTER;

#[derive(Default)]
pub(super) struct CorruptRecords {
    /// When each record that has had no result was sent, by key.
    unclaimed: BTreeMap<Text, VecDeque<Nanos>>,
    in_order: VecDeque<(Nanos, Text)>,
}

impl CorruptRecords {
    pub fn add(&mut self, at: Nanos, key: Text) {
        self.in_order.push_back((at, key.clone()));
        self.unclaimed.entry(key).or_default().push_back(at);
    }

    /// Uses up a record that could have given a result with this key, if there is one.
    pub fn claim(&mut self, key: &str) -> bool {
        let Some(prefix) = key.strip_suffix(CUT_MARK) else {
            return self.take(key, Nanos::MAX);
        };
        // Many keys may begin alike, so no one of them is used up.
        let mut from_prefix =
            self.unclaimed.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        from_prefix.next().is_some_and(|(whole, _)| whole.starts_with(prefix))
    }

    /// Forgets the records that were sent before `time`.
    pub fn expire(&mut self, time: Nanos) {
        while let Some((at, key)) = self.in_order.pop_front_if(|(at, _)| *at < time) {
            self.take(&key, at);
        }
    }

    fn take(&mut self, key: &str, latest: Nanos) -> bool {
        let Some(times) = self.unclaimed.get_mut(key) else { return false };
        let taken = times.pop_front_if(|at| *at <= latest);
        if times.is_empty() {
            self.unclaimed.remove(key);
        }
        taken.is_some()
    }
}
