//! Counts and sums for each key and window, worked out from what was sent.
//!
//! A pipeline may correct a result, so a window is judged by the last, once its time is up.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use throng_contentmodels::{Nanos, Text};

use crate::score::Error;
use crate::{Expected, Found, Mistake, Totals, Verdicts};

/// Sums of floats differ by this share of their terms' size, when added in another order.
const ROUNDING: f64 = 1e-9;

pub(crate) struct Windows {
    length: Nanos,
    /// By start.
    open: BTreeMap<Nanos, Window>,
    /// Every window that begins before this has ended.
    ended_before: Nanos,
    held: usize,
}

#[derive(Default)]
struct Window {
    /// When the sending passed its end, and when its last record was sent.
    ended: Option<Nanos>,
    last_sent: Nanos,
    keys: FxHashMap<Text, Tally>,
}

#[derive(Default)]
struct Tally {
    count: u64,
    doubtful: u64,
    sum: f64,
    magnitude: f64,
    result: Option<(Nanos, Totals)>,
}

impl Tally {
    fn agrees_with(&self, Totals { count, sum }: Totals) -> bool {
        count.is_none_or(|count| (self.count..=self.count + self.doubtful).contains(&count))
            && sum.is_none_or(|sum| {
                self.doubtful > 0 || (sum - self.sum).abs() <= ROUNDING * self.magnitude
            })
    }
}

impl Windows {
    pub fn new(length: Nanos) -> Self {
        Self { length, open: BTreeMap::new(), ended_before: Nanos::MIN, held: 0 }
    }

    pub fn held(&self) -> usize {
        self.held
    }

    pub fn expect(&mut self, Expected { at, key, doubtful, event_time, amount, .. }: Expected) {
        let start = event_time.saturating_sub(event_time.rem_euclid(self.length));
        if start > self.ended_before {
            for (earlier, window) in self.open.range_mut(self.ended_before..start) {
                // In a paced run this is the window's very end, however sparse the records.
                let past = event_time.saturating_sub(earlier + self.length);
                window.ended = Some(at.saturating_sub(past).max(window.last_sent));
            }
            self.ended_before = start;
        }
        let window = self.open.entry(start).or_default();
        window.last_sent = at;
        window.ended = window.ended.or((start < self.ended_before).then_some(at));
        let tally = window.keys.entry(key).or_default();
        self.held += usize::from(tally.count + tally.doubtful == 0);
        if doubtful {
            tally.doubtful += 1;
        } else {
            tally.count += 1;
            tally.sum += amount;
            tally.magnitude += amount.abs();
        }
    }

    pub fn find(&mut self, Found { at, key, window, .. }: Found, verdicts: &mut Verdicts) {
        let (start, totals) = *window.unwrap_or_default();
        match self.open.get_mut(&start).and_then(|window| window.keys.get_mut(&key)) {
            Some(tally) => {
                verdicts.score.repeats += u64::from(tally.result.replace((at, totals)).is_some())
            }
            // It says, rightly, that nothing came.
            None if Tally::default().agrees_with(totals) => {}
            None => {
                verdicts.score.false_alarms += 1;
                let window = Some((start, [None, Some(totals)]));
                verdicts.mistakes.push(Mistake { what: Error::FalseAlarm, at, key, window });
            }
        }
    }

    /// Judges, oldest first, the windows that had ended and had all their records before `time`.
    pub fn expire(&mut self, time: Nanos, verdicts: &mut Verdicts) {
        let is_due = |window: &Window| {
            time == Nanos::MAX
                || window.ended.is_some_and(|ended| ended.max(window.last_sent) < time)
        };
        while let Some(oldest) = self.open.first_entry().filter(|oldest| is_due(oldest.get())) {
            let (start, Window { ended, last_sent, keys }) = oldest.remove_entry();
            let ended = ended.unwrap_or(last_sent);
            self.held -= keys.len();
            for (key, tally) in keys {
                verdicts
                    .latencies
                    .extend(tally.result.map(|(at, _)| at.saturating_sub(ended).max(0)));
                let (result, score) = (tally.result.map(|(_, totals)| totals), &mut verdicts.score);
                let (what, counter) = match result {
                    None if tally.count == 0 => continue,
                    None => (Error::Missed, &mut score.missed),
                    Some(totals) if !tally.agrees_with(totals) => (Error::Wrong, &mut score.wrong),
                    Some(_) => {
                        score.matched += 1;
                        continue;
                    }
                };
                *counter += 1;
                let expected = Totals { count: Some(tally.count), sum: Some(tally.sum) };
                let window = Some((start, [Some(expected), result]));
                verdicts.mistakes.push(Mistake { what, at: ended, key, window });
            }
        }
    }
}
