//! Which trials there are, in which order and with which seeds. It depends only on the experiment's
//! seed and on how the trials so far went, so a resumed experiment finds the same ones.

use throng_analysis::statistics::{Bracket, Next, Search};
use throng_contentmodels::Seed;
use throng_coordinator::{Status, Summary};

use crate::backlog::BacklogCheck;
use crate::definition::design::Design;

/// A search is given up after this many trials that could not be carried out.
pub const MOST_ABORTED_TRIALS: usize = 3;

#[derive(Clone, Copy)]
pub struct Trial {
    /// The trial's position in the order of running, from 1.
    pub number: usize,
    pub point: usize,
    /// In a capacity search, the index of the trial's load in the ladder.
    pub rung: Option<usize>,
    pub seed: u64,
}

pub struct FinishedTrial {
    pub trial: Trial,
    pub summary: Option<Summary>,
    /// The error of a step before or after the run, if one failed.
    pub failure: Option<String>,
    /// Whether the system kept up. This is checked only in a capacity search.
    pub backlog: BacklogCheck,
}

impl FinishedTrial {
    pub fn number(&self) -> usize {
        self.trial.number
    }

    pub fn status(&self) -> Status {
        match self.summary.as_ref().filter(|_| self.failure.is_none()) {
            None => Status::Aborted,
            Some(_) if self.backlog.fell_behind.is_some() => Status::Failed,
            Some(summary) => summary.status,
        }
    }

    pub fn is_limited_by_generator(&self) -> bool {
        self.backlog.by_generator
            || self.summary.as_ref().is_some_and(Summary::is_limited_by_generator)
    }

    pub fn reason(&self) -> String {
        self.failure.clone().or(self.backlog.fell_behind.clone()).unwrap_or_else(|| {
            self.summary.iter().flat_map(Summary::complaints).collect::<Vec<_>>().join("; ")
        })
    }

    /// Whether the system sustained the trial's load, or `None` if the trial does not show that. If
    /// the overload ended a service, the load was not sustained.
    pub fn held(&self) -> Option<bool> {
        match self.summary.as_ref().filter(|summary| summary.gaps.is_empty())?.status {
            Status::Passed if self.backlog.fell_behind.is_some() => Some(false),
            Status::Passed => self.failure.is_none().then_some(true),
            Status::Failed | Status::Degraded => Some(false),
            Status::Aborted => None,
        }
    }
}

/// How far an experiment has come.
#[derive(Default)]
pub struct Schedule {
    pub done: Vec<FinishedTrial>,
    /// The trials that are still to run, as far as they are known. A search knows only its next
    /// one.
    pub pending: Vec<Trial>,
    /// The number of trials that are left. In a search this is an estimate.
    pub remaining: usize,
    /// Each point whose search has ended, with its bracket unless it was given up.
    pub brackets: Vec<(usize, Option<Bracket>)>,
}

impl Schedule {
    pub fn of(
        design: &Design,
        seed: u64,
        mut outcome: impl FnMut(Trial) -> Option<FinishedTrial>,
    ) -> Self {
        let seed = Seed::new(seed);
        let mut schedule = Self::default();
        let mut number = 0;
        let mut trial = |point, rung| {
            number += 1;
            // The seed has 48 bits, so that it survives a JSON reader that has only floats.
            Trial { number, point, rung, seed: seed.with(0).with(number as u64).short() >> 16 }
        };
        let shuffled = |round: usize| {
            let mut points = Vec::from_iter(0..design.factors.points());
            points.sort_by_key(|point| seed.with(1 + round as u64).with(*point as u64).short());
            points
        };
        let Some(ladder) = &design.factors.ladder else {
            // Each round has every point once, so a drift in the machine falls on all alike.
            for trial in (0..design.repetitions).flat_map(shuffled).map(|point| trial(point, None))
            {
                match outcome(trial) {
                    Some(done) => schedule.done.push(done),
                    None => schedule.pending.push(trial),
                }
            }
            return Self { remaining: schedule.pending.len(), ..schedule };
        };
        let search = Search {
            rungs: ladder.rungs.len(),
            stride: ladder.stride,
            repetitions: design.repetitions,
        };
        let whole = search.remaining(&[]);
        for point in shuffled(0) {
            let mut tried = Vec::new();
            let mut aborted = 0;
            while schedule.pending.is_empty() {
                let rung = match search.next(&tried) {
                    Next::Try(rung) if aborted < MOST_ABORTED_TRIALS => rung,
                    next => {
                        schedule.brackets.push((
                            point,
                            if let Next::Done(bracket) = next { Some(bracket) } else { None },
                        ));
                        break;
                    }
                };
                let trial = trial(point, Some(rung));
                let Some(done) = outcome(trial) else {
                    schedule.pending.push(trial);
                    schedule.remaining = search.remaining(&tried)
                        + whole * (design.factors.points() - schedule.brackets.len() - 1);
                    break;
                };
                tried.extend(done.held().map(|held| (rung, held)));
                aborted += usize::from(done.held().is_none());
                schedule.done.push(done);
            }
        }
        schedule.brackets.sort_by_key(|(point, _)| *point);
        schedule
    }
}
