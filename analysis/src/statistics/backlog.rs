//! Whether a system kept up with its load, judged by how its latencies changed during a run.
//!
//! A queue that grows delays every item, so the test looks at the quickest items late in the run.
//! Latencies that are high, or widely spread, but steady do not count as a backlog.

use super::{Latencies, Statistic};

/// The growth of latency that counts, as a share of the run's length. An overload of 1% gives this.
const GROWTH: f64 = 0.005;
/// A smaller growth, in seconds, is within the jitter of a scheduler.
const LEAST_GROWTH: f64 = 0.01;
/// The share of its length by which a load may end late, and the least such allowance in seconds.
const OVERRUN: f64 = 0.05;
const LEAST_OVERRUN: f64 = 0.1;
/// Each end of the run needs this many samples.
const FEWEST_SAMPLES: f64 = 5.0;

#[derive(Debug, PartialEq)]
pub enum Backlog {
    Steady,
    /// The median latency at the beginning, and what nine in ten exceeded at the end, in seconds.
    Growing {
        early: f64,
        late: f64,
    },
}

impl Latencies {
    /// The windows that hold the first third of the samples, and those that hold the last third.
    fn ends(&self) -> Option<[std::ops::Range<usize>; 2]> {
        let (sizes, third) = (self.sizes(), self.samples() / 3.0);
        let reaches_third = || {
            let mut sum = 0.0;
            move |size: &f64| {
                sum += size;
                sum >= third
            }
        };
        let early = 0..sizes.iter().position(reaches_third())? + 1;
        let late = sizes.iter().rposition(reaches_third())?.max(early.end)..sizes.len();
        let ends = [early, late];
        let has_enough =
            |end: &std::ops::Range<usize>| sizes[end.clone()].iter().sum::<f64>() >= FEWEST_SAMPLES;
        ends.iter().all(has_enough).then_some(ends)
    }

    /// `None` if the run has no separate beginning and end to compare.
    pub fn backlog(&self, run_seconds: f64) -> Option<Backlog> {
        let [early, late] = self.ends()?;
        let (early, late) = (self.quantile_of(early, 0.5), self.quantile_of(late, 0.1));
        let is_growing = late - early > LEAST_GROWTH.max(GROWTH * run_seconds);
        Some(if is_growing { Backlog::Growing { early, late } } else { Backlog::Steady })
    }

    /// The longest latency before any backlog could build up, or else the median of the whole run.
    pub fn longest_at_beginning(&self) -> f64 {
        self.ends().map_or_else(
            || self.value(Statistic::Quantile(0.5)),
            |[early, _]| self.quantile_of(early, 1.0),
        )
    }
}

/// Whether a load of this `duration` was delivered at its rate, given that its last answer came
/// `overrun` seconds after its end, and that an answer may normally take `latency` seconds.
pub fn is_rate_achieved(duration: f64, overrun: f64, latency: f64) -> bool {
    overrun - latency <= LEAST_OVERRUN.max(OVERRUN * duration)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::statistics::noise;

    /// Requests at an even `rate`, each of which is reported in the second in which it ends.
    fn run(rate: u32, seconds: u32, mut ends_at: impl FnMut(f64) -> f64) -> Latencies {
        let mut windows = vec![Vec::new(); 100];
        for number in 0..rate * seconds {
            let begins = f64::from(number) / f64::from(rate);
            let ends = ends_at(begins);
            windows[ends as usize].push((ends - begins, 1));
        }
        Latencies::new(windows)
    }

    #[test]
    fn a_queue_that_serves_50_a_second_has_a_backlog_from_52_a_second() {
        for (rate, seconds) in (40..80).flat_map(|rate| [(rate, 2), (rate, 30)]) {
            let mut free = 0.0_f64;
            let latencies = run(rate, seconds, |begins| {
                free = free.max(begins) + 0.02;
                free
            });
            let is_steady = latencies.backlog(seconds.into()) == Some(Backlog::Steady);
            assert!(rate == 51 || is_steady == (rate <= 50), "{rate}/s for {seconds} s");
        }
    }

    #[test]
    fn latencies_that_are_high_and_scattered_but_steady_are_no_backlog() {
        let mut noise = noise(5);
        for _ in 0..200 {
            let latencies = run(50, 2, |begins| begins + 0.1 * (0.7 * noise()).exp());
            assert_eq!(latencies.backlog(2.0), Some(Backlog::Steady));
        }
    }

    #[test]
    fn one_window_cannot_show_a_backlog() {
        assert_eq!(Latencies::new([vec![(0.1, 50), (0.9, 50)]]).backlog(1.0), None);
    }

    #[test]
    fn a_load_may_end_late_by_the_usual_latency_but_not_by_more() {
        assert!(is_rate_achieved(2.0, 0.45, 0.4));
        assert!(!is_rate_achieved(2.0, 0.45, 0.2));
    }
}
