//! Pairs each found record with the earliest unmatched label or sent record of its key.
//!
//! A further one, while a matched one is still within reach, is a repeat. Of one key the matched
//! ones are always the oldest, so a chain through the queue stands in for a queue for each key.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use throng_contentmodels::{Nanos, Seed, Text};

use crate::score::Error;
use crate::{Expected, Found, Mistake, Verdicts};

const NONE: u64 = u64::MAX;
/// Most of the time goes in cache misses, which overlap if so many keys are looked up together.
const AHEAD: usize = 32;

#[derive(Default)]
pub(crate) struct Matcher {
    /// In order of time. Entries are numbered from the first that ever came.
    held: VecDeque<Held>,
    expired: u64,
    /// By a digest of the key, so that a lookup follows no pointer.
    chains: FxHashMap<Seed, Chain>,
    /// By sender and partition, the latest in the order of sending that has been found.
    furthest: FxHashMap<(u32, i32), u64>,
}

struct Held {
    at: Nanos,
    key: Text,
    digest: Seed,
    /// The number of the next with this key.
    next: u64,
    sequence: u64,
    sender: u32,
    doubtful: bool,
}

struct Chain {
    first_unmatched: u64,
    last: u64,
}

fn digest(key: &str) -> Seed {
    Seed::default().with_bytes(key.as_bytes())
}

impl Matcher {
    pub fn held(&self) -> usize {
        self.held.len()
    }

    fn fetch(&self, digests: impl Iterator<Item = Seed>) {
        let digests = Vec::from_iter(digests.take(AHEAD));
        std::hint::black_box(
            digests.iter().filter(|digest| self.chains.contains_key(digest)).count(),
        );
    }

    /// Called after each `expect`, with those that will follow.
    pub fn look_ahead(&self, coming: &VecDeque<Expected>) {
        if (self.expired as usize + self.held.len()).is_multiple_of(AHEAD) {
            self.fetch(coming.iter().map(|expected| digest(&expected.key)));
        }
    }

    pub fn expect(&mut self, Expected { at, key, doubtful, sender, sequence, .. }: Expected) {
        let (number, digest) = (self.expired + self.held.len() as u64, digest(&key));
        let chain =
            self.chains.entry(digest).or_insert(Chain { first_unmatched: NONE, last: NONE });
        if chain.last != NONE {
            self.held[(chain.last - self.expired) as usize].next = number;
        }
        (chain.first_unmatched, chain.last) = (chain.first_unmatched.min(number), number);
        self.held.push_back(Held { at, key, digest, next: NONE, sequence, sender, doubtful });
    }

    pub fn find(&mut self, Found { at, key, partition, .. }: Found, verdicts: &mut Verdicts) {
        let Some(chain) = self.chains.get_mut(&digest(&key)) else {
            verdicts.score.false_alarms += 1;
            return verdicts.mistakes.push(Mistake {
                what: Error::FalseAlarm,
                at,
                key,
                window: None,
            });
        };
        if chain.first_unmatched == NONE {
            return verdicts.score.repeats += 1;
        }
        let held = &self.held[(chain.first_unmatched - self.expired) as usize];
        chain.first_unmatched = held.next;
        verdicts.score.matched += 1;
        verdicts.latencies.push(at.saturating_sub(held.at).max(0));
        let furthest = self.furthest.entry((held.sender, partition)).or_default();
        verdicts.score.out_of_order += u64::from(held.sequence < *furthest);
        *furthest = held.sequence.max(*furthest);
    }

    /// Gives up on all that is from before `time`.
    pub fn expire(&mut self, time: Nanos, verdicts: &mut Verdicts) {
        while let Some(Held { at, key, digest, next, doubtful, .. }) =
            self.held.pop_front_if(|held| held.at < time)
        {
            let number = self.expired;
            self.expired += 1;
            if (number as usize).is_multiple_of(AHEAD) {
                self.fetch(self.held.iter().map(|held| held.digest));
            }
            let Entry::Occupied(mut chain) = self.chains.entry(digest) else { continue };
            if chain.get().first_unmatched == number {
                chain.get_mut().first_unmatched = next;
                if !doubtful {
                    verdicts.score.missed += 1;
                    verdicts.mistakes.push(Mistake { what: Error::Missed, at, key, window: None });
                }
            }
            if next == NONE {
                chain.remove();
            }
        }
    }
}
