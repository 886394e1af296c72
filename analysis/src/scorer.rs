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
    Matching(Matcher),
    Windows(Windows),
}

impl Scorer {
    pub fn new(rule: Rule, within: Nanos, clock_error: Nanos) -> Self {
        let judge = match rule {
            Rule::Windows(length) => Judge::Windows(Windows::new(length)),
            _ => Judge::Matching(Matcher::default()),
        };
        let (expected, found, verdicts) = Default::default();
        Self { judge, within, clock_error, expected, found, verdicts }
    }

    pub fn clock_error(&self) -> Nanos {
        self.clock_error
    }

    /// These may come in any order.
    pub fn expect(&mut self, expected: impl IntoIterator<Item = Expected>) {
        self.expected.extend(expected);
    }

    /// These must come in order of time.
    pub fn find(&mut self, found: impl IntoIterator<Item = Found>) {
        self.found.extend(found);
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

    fn reach(&mut self, now: Nanos) {
        let known = now.saturating_add(self.clock_error);
        while let Some(expected) = self.expected.pop_front_if(|expected| expected.at <= known) {
            match &mut self.judge {
                Judge::Matching(matcher) => {
                    matcher.expect(expected);
                    matcher.look_ahead(&self.expected);
                }
                Judge::Windows(windows) => windows.expect(expected),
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
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::{Score, Totals};

    const END: Nanos = Nanos::MAX;

    fn sent((at, key): (Nanos, u8)) -> Expected {
        Expected { at, key: key.to_string().into(), event_time: at, ..Expected::default() }
    }

    fn seen((at, key): (Nanos, u8)) -> Found {
        Found { at, key: key.to_string().into(), ..Found::default() }
    }

    /// The rule as the manual words it.
    fn by_the_book(labels: &[(Nanos, u8)], found: &[(Nanos, u8)], within: Nanos) -> Score {
        let (mut taken, mut score) = (vec![false; labels.len()], Score::default());
        for (at, key) in found {
            let reachable =
                |n: &usize| labels[*n].1 == *key && (0..=within).contains(&(at - labels[*n].0));
            let near = Vec::from_iter((0..labels.len()).filter(reachable));
            match near.iter().find(|n| !taken[**n]) {
                Some(n) => (taken[*n], score.matched) = (true, score.matched + 1),
                None if near.is_empty() => score.false_alarms += 1,
                None => score.repeats += 1,
            }
        }
        Score { found: found.len() as u64, missed: labels.len() as u64 - score.matched, ..score }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn it_scores_by_the_book_however_the_news_is_batched(
            mut labels in vec((0..100i64, 0..4u8), 0..30),
            mut found in vec((0..100i64, 0..5u8), 0..30),
            within in 0..30i64,
            cuts in vec((0..120i64, 0..120i64), 0..6),
        ) {
            labels.sort();
            found.sort();
            let (mut scorer, mut told) = (Scorer::new(Rule::Labels, within, 0), (0, 0));
            for cut in cuts.into_iter().chain([(END, END)]) {
                let cut = (cut.0.max(told.0), cut.1.max(told.1));
                scorer.expect(labels.iter().rev().copied().filter(|l| (told.0..cut.0).contains(&l.0)).map(sent));
                scorer.find(found.iter().copied().filter(|f| (told.1..cut.1).contains(&f.0)).map(seen));
                scorer.advance(cut.0, cut.1);
                told = cut;
            }
            let Verdicts { score, latencies, mistakes } = &scorer.verdicts;
            prop_assert_eq!(*score, by_the_book(&labels, &found, within));
            prop_assert_eq!(latencies.len() as u64, score.matched);
            prop_assert_eq!(mistakes.len() as u64, score.missed + score.false_alarms);
            prop_assert_eq!(scorer.held(), 0);
        }
    }

    #[test]
    fn it_holds_only_what_is_within_reach() {
        let mut scorer = Scorer::new(Rule::Records, 100, 0);
        for at in 0..10_000 {
            scorer.expect([Expected { key: at.to_string().into(), ..sent((at, 0)) }]);
            scorer.advance(at, at);
            assert!(scorer.held() <= 101);
        }
    }

    #[test]
    fn a_record_that_seems_early_by_the_clocks_error_is_kept_as_a_sample() {
        let mut scorer = Scorer::new(Rule::Records, 100, 5);
        scorer.expect([sent((10, 1)), sent((12, 2)), Expected { doubtful: true, ..sent((12, 3)) }]);
        scorer.find([seen((6, 1)), seen((6, 2))]);
        scorer.advance(END, END);
        let Score { matched, missed, false_alarms, .. } = scorer.verdicts.score;
        assert_eq!(
            ([matched, missed, false_alarms], scorer.verdicts.latencies),
            ([1, 1, 1], vec![0])
        );
    }

    #[test]
    fn order_is_judged_for_one_sender_in_one_partition() {
        let mut scorer = Scorer::new(Rule::Records, 100, 0);
        let sequenced =
            |n: u8| Expected { sequence: n.into(), sender: (n / 4).into(), ..sent((0, n)) };
        scorer.expect((0..5).map(sequenced));
        scorer.find(
            [(4, 0), (3, 1), (1, 0), (0, 0), (2, 0)]
                .map(|(n, partition)| Found { partition, ..seen((1, n)) }),
        );
        scorer.advance(END, END);
        assert_eq!(scorer.verdicts.score.out_of_order, 1);
    }

    #[test]
    fn a_window_is_judged_by_its_last_result_and_counts_its_late_records() {
        let mut scorer = Scorer::new(Rule::Windows(10), 20, 0);
        let paid = |at, key, event_time| Expected { amount: 0.1, event_time, ..sent((at, key)) };
        scorer.expect([
            paid(1, 1, 1),
            paid(2, 1, 2),
            paid(3, 2, 3),
            paid(4, 3, 4),
            paid(14, 1, 14),
            paid(15, 1, 5),
        ]);
        let result = |at, key, start, count, sum| {
            let totals = Totals { count: Some(count), sum: Some(sum) };
            Found { window: Some(Box::new((start, totals))), ..seen((at, key)) }
        };
        scorer.find([
            result(11, 1, 0, 2, 0.2),
            result(12, 2, 0, 1, 0.1001),
            result(12, 4, 0, 0, 0.0),
            result(12, 5, 0, 1, 0.1),
            result(17, 1, 0, 3, 0.3),
            result(21, 1, 10, 1, 0.1),
        ]);
        scorer.advance(35, 35);
        assert_eq!(scorer.verdicts.score.matched, 0);
        scorer.advance(36, 36);
        scorer.verdicts.latencies.sort();
        assert_eq!(scorer.verdicts.latencies, [2, 7]);
        scorer.advance(END, END);
        let expected = Score {
            found: 6,
            matched: 2,
            missed: 1,
            wrong: 1,
            false_alarms: 1,
            repeats: 1,
            ..Score::default()
        };
        assert_eq!(scorer.verdicts.score, expected);
    }
}
