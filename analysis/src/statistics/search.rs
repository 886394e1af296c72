//! The search for the highest of a ladder of loads that holds.
//!
//! Single trials find a step between holding and failing, and both sides of it are then repeated.
//! A load is judged by most of its trials, so if repeating overturns one the search goes on.

use std::collections::BTreeMap;

pub struct Search {
    pub rungs: usize,
    /// How far it climbs at a time, until a load fails.
    pub stride: usize,
    pub repetitions: usize,
}

/// Rungs. There is no `low` if the lowest failed, and no `high` if the highest held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bracket {
    pub low: Option<usize>,
    pub high: Option<usize>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Next {
    Try(usize),
    Done(Bracket),
}

impl Search {
    /// `trials` are rungs, each with whether it held.
    pub fn next(&self, trials: &[(usize, bool)]) -> Next {
        let mut counts = BTreeMap::<usize, [usize; 2]>::new();
        trials
            .iter()
            .for_each(|(rung, held)| counts.entry(*rung).or_default()[usize::from(*held)] += 1);
        let high = counts.iter().find(|(_, [failed, held])| failed >= held).map(|(rung, _)| *rung);
        let low = counts.range(..high.unwrap_or(usize::MAX)).next_back().map(|(rung, _)| *rung);
        match (low, high) {
            (None, None) => Next::Try(0),
            (Some(low), None) if low + 1 < self.rungs => {
                Next::Try((low + self.stride).min(self.rungs - 1))
            }
            (Some(low), Some(high)) if low + 1 < high => Next::Try(low.midpoint(high)),
            _ => {
                let tried = |rung: &usize| counts[rung].iter().sum::<usize>();
                let unsure =
                    high.into_iter().chain(low).filter(|rung| tried(rung) < self.repetitions);
                unsure.min_by_key(tried).map_or(Next::Done(Bracket { low, high }), Next::Try)
            }
        }
    }

    /// How many more trials it would take, if the capacity is halfway across what is still open.
    pub fn remaining(&self, trials: &[(usize, bool)]) -> usize {
        let rungs = |held| trials.iter().filter(move |one| one.1 == held).map(|one| one.0);
        let guess =
            rungs(true).max().unwrap_or(0).midpoint(rungs(false).min().unwrap_or(self.rungs));
        let mut imagined = trials.to_vec();
        while let Next::Try(rung) = self.next(&imagined) {
            imagined.push((rung, rung <= guess));
        }
        imagined.len() - trials.len()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn one_wrong_trial_does_not_move_the_answer(rungs in 1..200_usize, holding in 0..200_usize, wrong in 0..25_usize) {
            let (search, holding, mut trials) = (Search { rungs, stride: 14, repetitions: 3 }, holding.min(rungs), Vec::new());
            let bracket = loop {
                match search.next(&trials) {
                    Next::Try(rung) => trials.push((rung, (rung < holding) != (trials.len() == wrong))),
                    Next::Done(bracket) => break bracket,
                }
            };
            prop_assert_eq!(bracket, Bracket { low: holding.checked_sub(1), high: (holding < rungs).then_some(holding) });
            prop_assert!(trials.len() < 35 && search.remaining(&trials) == 0);
        }
    }
}
