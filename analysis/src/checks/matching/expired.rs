//! The labels and records whose time is up, so that a result which comes long afterwards is known
//! to be late or a duplicate.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use throng_contentmodels::{Nanos, Seed};

/// How many are remembered, at 8 bytes each. The result of an older one counts as unexpected.
const REMEMBERED: usize = 1 << 24;

/// Why something expired with no result.
#[derive(Clone, Copy)]
pub(super) enum Overdue {
    Missed,
    /// It was not held against the system under test, so neither is its result.
    Excused,
}

#[derive(Default)]
pub(super) struct Expired {
    /// Oldest first.
    digests: VecDeque<u64>,
    /// How often each of the first `indexed` digests occurs. Only a result with no match needs
    /// this, so the scoring of a sound pipeline never pays for it.
    index: FxHashMap<u64, u32>,
    indexed: usize,
    overdue: FxHashMap<u64, Debt>,
}

/// The results that one digest is still owed.
#[derive(Default)]
struct Debt {
    missed: u32,
    excused: u32,
    last_paid: Option<Nanos>,
}

impl Expired {
    pub fn add(&mut self, digest: Seed) {
        if self.digests.len() == REMEMBERED {
            self.forget_oldest();
        }
        self.digests.push_back(digest.short());
    }

    fn forget_oldest(&mut self) {
        // A debt is forgotten with the last occurrence of its digest, which only the index tells.
        if !self.overdue.is_empty() {
            self.update_index();
        }
        let Some(oldest) = self.digests.pop_front().filter(|_| self.indexed > 0) else { return };
        self.indexed -= 1;
        if let Entry::Occupied(mut occurrences) = self.index.entry(oldest) {
            *occurrences.get_mut() -= 1;
            if *occurrences.get() == 0 {
                occurrences.remove();
                self.overdue.remove(&oldest);
            }
        }
    }

    fn update_index(&mut self) {
        for digest in self.digests.range(self.indexed..) {
            *self.index.entry(*digest).or_default() += 1;
        }
        self.indexed = self.digests.len();
    }

    pub fn contains(&mut self, digest: Seed) -> bool {
        self.update_index();
        self.index.contains_key(&digest.short())
    }

    /// Notes that the one that was added last had no result.
    pub fn add_overdue(&mut self, digest: Seed, overdue: Overdue) {
        let debt = self.overdue.entry(digest.short()).or_default();
        let count = match overdue {
            Overdue::Missed => &mut debt.missed,
            Overdue::Excused => &mut debt.excused,
        };
        *count = count.saturating_add(1);
    }

    /// Takes a result that came at `at` for one that had none, if there is such a one.
    pub fn take_overdue(&mut self, digest: Seed, at: Nanos) -> Option<Overdue> {
        let debt = self.overdue.get_mut(&digest.short())?;
        let (count, overdue) = match debt.missed {
            0 => (&mut debt.excused, Overdue::Excused),
            _ => (&mut debt.missed, Overdue::Missed),
        };
        *count = count.checked_sub(1)?;
        debt.last_paid = Some(at);
        Some(overdue)
    }

    /// When the last late result with this digest came.
    pub fn last_late(&self, digest: Seed) -> Option<Nanos> {
        self.overdue.get(&digest.short())?.last_paid
    }
}
