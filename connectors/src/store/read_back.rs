//! Chooses the reads that Throng makes for itself, so that a loss shows even if the scenario never
//! reads, or writes the key again.
//!
//! A key is read back at three times: at random during the run, before its first change after the
//! connection has broken, and at the end.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use throng_contentmodels::units::{MILLISECOND, SECOND};
use throng_contentmodels::{Nanos, Seed, Text};

use crate::{Fate, TargetError};

/// With no new writes, a key is read back only this often.
const IDLE_SAMPLE_GAP: Nanos = 100 * MILLISECOND;
/// After such a read has failed, the next one waits for this long.
const FAILED_SAMPLE_GAP: Nanos = SECOND;
/// A larger value is not read back at random, since that would weigh on the load.
const SAMPLED_BYTES: u64 = 1 << 20;
/// The final read-back tries for this long while no read succeeds, or for the store's `timeout`.
const RETRY_TIME: Nanos = 2 * SECOND;

struct KeyState {
    /// The count of outages when the key was first changed or last read back after one.
    outages: u64,
    is_large: bool,
}

/// The keys that one worker has changed.
#[derive(Default)]
pub(crate) struct ChangedKeys {
    limit: usize,
    keys: Vec<Text>,
    states: FxHashMap<Text, KeyState>,
    has_overflowed: bool,
    has_changed_since_sample: bool,
    sampled_at: Nanos,
    samples_resume_at: Nanos,
}

impl ChangedKeys {
    pub fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    /// The store has acknowledged a change of `bytes` to this key.
    #[inline]
    pub fn add(&mut self, key: &Text, bytes: u64, outages: u64) {
        if self.limit == 0 {
            return;
        }
        let is_large = bytes > SAMPLED_BYTES;
        self.has_changed_since_sample = true;
        if let Some(state) = self.states.get_mut(key) {
            state.is_large |= is_large;
        } else if self.keys.len() < self.limit {
            self.states.insert(key.clone(), KeyState { outages, is_large });
            self.keys.push(key.clone());
        } else {
            self.has_overflowed = true;
        }
    }

    pub fn contains(&self, key: &Text) -> bool {
        self.states.contains_key(key)
    }

    /// Whether the store may have lost this key in an outage, and no read has looked since.
    #[inline]
    pub fn is_in_doubt(&self, key: &Text, outages: u64) -> bool {
        outages > 0 && self.states.get(key).is_some_and(|state| state.outages < outages)
    }

    pub fn note_read_back(&mut self, key: &Text, outages: u64) {
        if let Some(state) = self.states.get_mut(key) {
            state.outages = outages;
        }
    }

    /// A key to read back now, if one is due. It is drawn at random, since a fixed order could keep
    /// step with the writers and always come just after them.
    pub fn sample(&mut self, now: Nanos) -> Option<Text> {
        let is_due = self.has_changed_since_sample || now - self.sampled_at >= IDLE_SAMPLE_GAP;
        if !is_due || now < self.samples_resume_at {
            return None;
        }
        (self.has_changed_since_sample, self.sampled_at) = (false, now);
        let at = Seed::new(now as u64).short().checked_rem(self.keys.len() as u64)?;
        Some(&self.keys[at as usize]).filter(|key| !self.states[*key].is_large).cloned()
    }

    pub fn note_failed_sample(&mut self, now: Nanos) {
        self.samples_resume_at = now + FAILED_SAMPLE_GAP;
    }

    pub fn into_final_read_back(self, timeout: Nanos) -> FinalReadBack {
        let overflow =
            format!("each worker reads back at most {} keys (raise `verify.audit`)", self.limit);
        FinalReadBack {
            keys: self.keys.into(),
            retry_time: timeout.min(RETRY_TIME),
            outage: None,
            overflow: self.has_overflowed.then_some(overflow),
            refusal: None,
        }
    }
}

/// The reading of every key that one worker has changed, once the load has ended.
pub(crate) struct FinalReadBack {
    keys: VecDeque<Text>,
    retry_time: Nanos,
    /// When the first read began of those that have failed since one succeeded, and why it failed.
    outage: Option<(Nanos, String)>,
    overflow: Option<String>,
    refusal: Option<String>,
}

impl FinalReadBack {
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    pub fn next_key(&mut self, now: Nanos) -> Option<Text> {
        let has_given_up =
            self.outage.as_ref().is_some_and(|(since, _)| now - since >= self.retry_time);
        self.keys.pop_front_if(|_| !has_given_up)
    }

    /// A read that got no answer is tried again, as the store may be on its way back.
    pub fn note_outcome(&mut self, key: Text, began: Nanos, error: Option<&TargetError>) {
        match error {
            None => self.outage = None,
            Some(error) if error.fate == Fate::Refused => {
                self.refusal.get_or_insert_with(|| format!("a read failed ({})", error.cause()));
            }
            Some(error) => {
                self.outage
                    .get_or_insert_with(|| (began, format!("a read failed ({})", error.cause())));
                self.keys.push_back(key);
            }
        }
    }

    /// Why some keys were not read back. Each follows "as".
    pub fn into_failures(self, was_stopped: bool) -> Vec<String> {
        let stop = was_stopped.then(|| "the run was stopped".to_owned());
        let outage = self.outage.map(|(_, cause)| cause);
        [stop, outage, self.refusal, self.overflow].into_iter().flatten().collect()
    }
}
