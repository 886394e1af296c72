//! Pairs each result with the earliest unmatched label or sent record that has its key, and its
//! values where those are compared.
//!
//! A further result, while a matched one is still within reach, is a repeat. Of one key the matched
//! ones are always the oldest, so a chain through the queue stands in for a queue for each key.

mod corrupt;
mod expired;
mod values;

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};
use throng_contentmodels::{Nanos, Seed, Text};

use self::corrupt::CorruptRecords;
use self::expired::{Expired, Overdue};
use crate::score::Error;
use crate::{Expected, Found, Mistake, Rule, Verdicts};

const NONE: u64 = u64::MAX;
/// Most of the time goes in cache misses, which overlap if so many keys are looked up together.
const AHEAD: usize = 32;

pub(crate) struct Matcher {
    rule: Rule,
    within: Nanos,
    pub clock_error: Nanos,
    /// In order of time. Entries are numbered from the first that ever came.
    held: VecDeque<Held>,
    first_held: u64,
    /// By a digest of the key and values, so that a lookup follows no pointer.
    chains: FxHashMap<Seed, Chain>,
    expired: Expired,
    corrupt: CorruptRecords,
    /// By sender and partition, the latest in the order of sending that has been found.
    furthest: FxHashMap<(u32, i32), u64>,
    /// Results whose values no record of their key had. Each waits for a record of its key to go
    /// unmatched, which it is then the wrong result of. They are kept by key, and by time.
    strays: FxHashMap<Text, VecDeque<Found>>,
    stray_times: VecDeque<(Nanos, Text)>,
    /// The labels whose stories were cut short, by digest and time from the Unix epoch.
    cut_short: FxHashSet<(Seed, Nanos)>,
}

struct Held {
    expected: Expected,
    digest: Seed,
    /// The number of the next with this digest.
    next: u64,
}

struct Chain {
    first_unmatched: u64,
    last: u64,
    /// Results that were matched to records of unknown fate. Each may have been another's.
    doubtful_matches: u32,
}

fn digest(key: &str, values: &str) -> Seed {
    let digest = Seed::default().with_bytes(key.as_bytes());
    if values.is_empty() { digest } else { values::digest(values, digest) }
}

fn wrong(at: Nanos, key: Text, expected: &str, found: &str, verdicts: &mut Verdicts) {
    verdicts.score.wrong += 1;
    let details = vec![("expected", values::parse(expected)), ("found", values::parse(found))];
    verdicts.mistakes.push(Mistake { details, ..Mistake::new(Error::Wrong, at, key) });
}

fn false_alarm(Found { at, key, values, .. }: Found, verdicts: &mut Verdicts) {
    verdicts.score.false_alarms += 1;
    let details = Vec::from_iter((!values.is_empty()).then(|| ("found", values::parse(&values))));
    verdicts.mistakes.push(Mistake { details, ..Mistake::new(Error::FalseAlarm, at, key) });
}

impl Matcher {
    pub fn new(rule: Rule, within: Nanos, clock_error: Nanos) -> Self {
        Self {
            rule,
            within,
            clock_error,
            held: VecDeque::new(),
            first_held: 0,
            chains: FxHashMap::default(),
            expired: Expired::default(),
            corrupt: CorruptRecords::default(),
            furthest: FxHashMap::default(),
            strays: FxHashMap::default(),
            stray_times: VecDeque::new(),
            cut_short: FxHashSet::default(),
        }
    }

    pub fn held(&self) -> usize {
        self.held.len() + self.stray_times.len()
    }

    pub fn cut_short(&mut self, key: &str, event_time: Nanos) {
        self.cut_short.insert((digest(key, ""), event_time));
    }

    fn fetch(&self, digests: impl Iterator<Item = Seed>) {
        let digests = Vec::from_iter(digests.take(AHEAD));
        std::hint::black_box(
            digests.iter().filter(|digest| self.chains.contains_key(digest)).count(),
        );
    }

    /// Called after each `expect`, with those that will follow.
    pub fn look_ahead(&self, coming: &VecDeque<Expected>) {
        // Working out a digest of values twice would cost more than the cache miss.
        if (self.first_held as usize + self.held.len()).is_multiple_of(AHEAD)
            && !matches!(self.rule, Rule::Fields { .. })
        {
            self.fetch(coming.iter().map(|expected| digest(&expected.key, "")));
        }
    }

    pub fn expect(&mut self, expected: Expected) {
        if expected.is_corrupt {
            return self.corrupt.add(expected.at, expected.key);
        }
        let number = self.first_held + self.held.len() as u64;
        let digest = digest(&expected.key, &expected.values);
        let empty = Chain { first_unmatched: NONE, last: NONE, doubtful_matches: 0 };
        let chain = self.chains.entry(digest).or_insert(empty);
        if chain.last != NONE {
            self.held[(chain.last - self.first_held) as usize].next = number;
        }
        (chain.first_unmatched, chain.last) = (chain.first_unmatched.min(number), number);
        self.held.push_back(Held { expected, digest, next: NONE });
    }

    pub fn find(&mut self, found: Found, verdicts: &mut Verdicts) {
        let digest = digest(&found.key, &found.values);
        let chain = match self.chains.get_mut(&digest) {
            Some(chain) if chain.first_unmatched != NONE => chain,
            // A detector may raise many alerts for one label.
            Some(_) if self.rule == Rule::Labels => return verdicts.score.repeats += 1,
            chain => {
                let is_within_reach = chain.is_some();
                return self.find_without_match(found, digest, is_within_reach, verdicts);
            }
        };
        let Held { expected, next, .. } =
            &self.held[(chain.first_unmatched - self.first_held) as usize];
        chain.first_unmatched = *next;
        chain.doubtful_matches += u32::from(expected.doubtful);
        if let Rule::Fields { is_csv } = self.rule
            && !values::agree(&expected.values, &found.values, is_csv)
        {
            return wrong(expected.at, found.key, &expected.values, &found.values, verdicts);
        }
        verdicts.score.matched += 1;
        verdicts.latencies.push(found.at.saturating_sub(expected.at).max(0));
        let furthest = self.furthest.entry((expected.sender, found.partition)).or_default();
        verdicts.score.out_of_order += u64::from(expected.sequence < *furthest);
        *furthest = (expected.sequence - u64::from(expected.concurrent)).max(*furthest);
    }

    /// `is_within_reach` says that something with its digest is held, and is matched already.
    fn find_without_match(
        &mut self,
        found: Found,
        digest: Seed,
        is_within_reach: bool,
        verdicts: &mut Verdicts,
    ) {
        match self.expired.take_overdue(digest, found.at) {
            Some(Overdue::Missed) => {
                verdicts.score.late += 1;
                verdicts.mistakes.push(Mistake::new(Error::Late, found.at, found.key));
            }
            Some(Overdue::Excused) => {}
            None if self.corrupt.claim(&found.key) => {}
            None if self.rule == Rule::Labels => match self.expired.last_late(digest) {
                Some(late) if found.at - late <= self.within => verdicts.score.repeats += 1,
                _ => false_alarm(found, verdicts),
            },
            None if is_within_reach || self.expired.contains(digest) => {
                verdicts.score.repeats += 1;
                verdicts.mistakes.push(Mistake::new(Error::Duplicated, found.at, found.key));
            }
            None if self.rule == Rule::Records => false_alarm(found, verdicts),
            None => {
                self.stray_times.push_back((found.at, found.key.clone()));
                self.strays.entry(found.key.clone()).or_default().push_back(found);
            }
        }
    }

    /// Takes the oldest stray result of `key`, if it came at or before `latest`.
    fn take_stray(&mut self, key: &str, latest: Nanos) -> Option<Found> {
        let strays = self.strays.get_mut(key)?;
        let stray = strays.pop_front_if(|stray| stray.at <= latest);
        if strays.is_empty() {
            self.strays.remove(key);
        }
        stray
    }

    /// Gives up on all that is from before `time`.
    pub fn expire(&mut self, time: Nanos, verdicts: &mut Verdicts) {
        self.corrupt.expire(time);
        while let Some(Held { expected, digest, next }) =
            self.held.pop_front_if(|held| held.expected.at < time)
        {
            let number = self.first_held;
            self.first_held += 1;
            if (number as usize).is_multiple_of(AHEAD) {
                self.fetch(self.held.iter().map(|held| held.digest));
            }
            self.expired.add(digest);
            let Entry::Occupied(mut entry) = self.chains.entry(digest) else { continue };
            let chain = entry.get_mut();
            let is_unmatched = chain.first_unmatched == number;
            let mut is_in_doubt = expected.doubtful;
            if is_unmatched {
                chain.first_unmatched = next;
                if !is_in_doubt && chain.doubtful_matches > 0 {
                    chain.doubtful_matches -= 1;
                    is_in_doubt = true;
                }
            }
            if next == NONE {
                entry.remove();
            }
            if is_unmatched {
                self.give_up(expected, digest, is_in_doubt, verdicts);
            }
        }
        self.expire_strays(time.saturating_sub(self.clock_error), verdicts);
    }

    /// A stray that no record has claimed by now had none.
    fn expire_strays(&mut self, time: Nanos, verdicts: &mut Verdicts) {
        while let Some((at, key)) = self.stray_times.pop_front_if(|(at, _)| *at < time) {
            self.take_stray(&key, at).into_iter().for_each(|stray| false_alarm(stray, verdicts));
        }
    }

    fn give_up(
        &mut self,
        Expected { at, key, values, event_time, .. }: Expected,
        digest: Seed,
        is_in_doubt: bool,
        verdicts: &mut Verdicts,
    ) {
        // A result that came before the record was sent cannot be its result.
        self.expire_strays(at.saturating_sub(self.clock_error), verdicts);
        if let Some(stray) = self.take_stray(&key, Nanos::MAX) {
            return wrong(at, key, &values, &stray.values, verdicts);
        }
        let overdue = if is_in_doubt {
            verdicts.score.unchecked += 1;
            Overdue::Excused
        } else if self.cut_short.contains(&(digest, event_time)) {
            verdicts.score.cut_short += 1;
            Overdue::Excused
        } else {
            verdicts.score.missed += 1;
            verdicts.mistakes.push(Mistake::new(Error::Missed, at, key));
            Overdue::Missed
        };
        self.expired.add_overdue(digest, overdue);
    }

    /// Counts what is held and unmatched as unchecked, and forgets it.
    pub fn abandon(&mut self, verdicts: &mut Verdicts) {
        let is_unmatched = |(number, held): &(u64, &Held)| {
            self.chains.get(&held.digest).is_some_and(|chain| chain.first_unmatched <= *number)
        };
        verdicts.score.unchecked +=
            (self.first_held..).zip(&self.held).filter(is_unmatched).count() as u64;
        *self = Self::new(self.rule, self.within, self.clock_error);
    }
}
