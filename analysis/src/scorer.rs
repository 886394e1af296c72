//! Puts what was sent and what was found into one order of time, however late each is told.

use std::collections::VecDeque;

use throng_contentmodels::Nanos;

use crate::matching::Matcher;
use crate::windows::Windows;
use crate::{Expected, Found, Rule, Verdicts};

pub struct Scorer {
    judge: Judge,
    within: Nanos,
    /// By how much the two sides' clocks may differ, so a record may seem found before it was sent.
    clock_error: Nanos,
    expected: VecDeque<Expected>,
    found: VecDeque<Found>,
    pub verdicts: Verdicts,
}

enum Judge {
    Matching(Box<Matcher>),
    Windows(Box<Windows>),
}

impl Scorer {
    pub fn new(rule: Rule, within: Nanos, clock_error: Nanos) -> Self {
        let judge = match rule {
            Rule::Windows(length) => Judge::Windows(Windows::new(length).into()),
            _ => Judge::Matching(Matcher::new(rule, within, clock_error).into()),
        };
        let (expected, found, verdicts) = Default::default();
        Self { judge, within, clock_error, expected, found, verdicts }
    }

    pub fn set_clock_error(&mut self, clock_error: Nanos) {
        self.clock_error = clock_error;
        if let Judge::Matching(matcher) = &mut self.judge {
            matcher.clock_error = clock_error;
        }
    }

    /// These may come in any order.
    pub fn expect(&mut self, expected: impl IntoIterator<Item = Expected>) {
        // A window's totals leave out corrupt records.
        let is_matching = matches!(self.judge, Judge::Matching(_));
        self.expected.extend(expected.into_iter().filter(|one| is_matching || !one.is_corrupt));
    }

    /// These must come in order of time.
    pub fn find(&mut self, found: impl IntoIterator<Item = Found>) {
        self.found.extend(found);
    }

    /// The end of the run cut short the story of the label with this key and time from the Unix
    /// epoch, so a detector may miss it. This must be told before the label's time is up.
    pub fn cut_short(&mut self, key: &str, event_time: Nanos) {
        if let Judge::Matching(matcher) = &mut self.judge {
            matcher.cut_short(key, event_time);
        }
    }

    /// When the latest window that it knows of ends, from the Unix epoch.
    pub fn last_window_end(&self) -> Option<Nanos> {
        match &self.judge {
            Judge::Matching(_) => None,
            Judge::Windows(windows) => windows.last_end(),
        }
    }

    /// Decides all that is left. A window that ends after `clock`, a time from the Unix epoch, is
    /// not missing if it has no result yet.
    pub fn finish(&mut self, clock: Nanos) {
        self.expected.make_contiguous().sort_by_key(|expected| expected.at);
        let last_news = self.found.back().map(|found| found.at);
        let last_news = last_news.max(self.expected.back().map(|expected| expected.at));
        last_news.into_iter().for_each(|at| self.advance(Nanos::MAX, at.saturating_add(1)));
        if let Judge::Windows(windows) = &mut self.judge {
            windows.excuse_open_after(clock, &mut self.verdicts);
        }
        self.advance(Nanos::MAX, Nanos::MAX);
    }

    /// How many things it keeps in memory.
    pub fn held(&self) -> usize {
        self.expected.len()
            + self.found.len()
            + match &self.judge {
                Judge::Matching(matcher) => matcher.held(),
                Judge::Windows(windows) => windows.held(),
            }
    }

    /// Decides what can be, given that each side has been told in full up to its time. With
    /// `Nanos::MAX` for both, it decides all.
    pub fn advance(&mut self, expected_until: Nanos, found_until: Nanos) {
        self.expected.make_contiguous().sort_by_key(|expected| expected.at);
        let slack = if expected_until == Nanos::MAX { 0 } else { self.clock_error };
        let until = found_until.min(expected_until.saturating_sub(slack));
        while let Some(found) = self.found.pop_front_if(|found| found.at < until) {
            self.reach(found.at);
            self.verdicts.score.found += 1;
            match &mut self.judge {
                Judge::Matching(matcher) => matcher.find(found, &mut self.verdicts),
                Judge::Windows(windows) => windows.find(found, &mut self.verdicts),
            }
        }
        self.reach(until);
    }

    /// Ends the scoring early. What still had time is counted as unchecked.
    pub fn abandon(&mut self) {
        self.found.clear();
        let expected = std::mem::take(&mut self.expected).into_iter();
        match &mut self.judge {
            Judge::Matching(matcher) => {
                self.verdicts.score.unchecked += expected.len() as u64;
                matcher.abandon(&mut self.verdicts);
            }
            Judge::Windows(windows) => {
                expected.for_each(|expected| windows.expect(expected));
                windows.abandon(&mut self.verdicts);
            }
        }
    }

    fn reach(&mut self, now: Nanos) {
        let known = now.saturating_add(self.clock_error);
        while let Some(expected) = self.expected.pop_front_if(|expected| expected.at <= known) {
            match &mut self.judge {
                Judge::Matching(matcher) => {
                    matcher.expect(expected);
                    matcher.look_ahead(&self.expected);
                }
                Judge::Windows(windows) => {
                    // A window whose time was up is judged first, however the news was batched.
                    let too_old = expected.at.min(now).saturating_sub(self.within);
                    windows.expire(too_old, &mut self.verdicts);
                    windows.expect(expected);
                }
            }
        }
        let too_old = if now == Nanos::MAX { now } else { now.saturating_sub(self.within) };
        match &mut self.judge {
            Judge::Matching(matcher) => matcher.expire(too_old, &mut self.verdicts),
            Judge::Windows(windows) => windows.expire(too_old, &mut self.verdicts),
        }
    }
}

#[cfg(test)]
mod tests;
