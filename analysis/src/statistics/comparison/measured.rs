//! Comparing latencies and rates. They are positive and vary in proportion to their size, so the
//! work is done in logarithms.

use super::{Bound, Change, Criteria, subtract};
use crate::statistics::series::{FEWEST_WINDOWS, autocorrelation, critical_value};
use crate::statistics::{Estimate, Interval, Latencies, Statistic};

/// Stands in for zero, which has no logarithm.
const TINY: f64 = 1e-12;

/// A latency or a rate of one run.
#[derive(Clone, Debug)]
pub struct Measured {
    value: f64,
    windows: Windows,
    window_seconds: f64,
}

#[derive(Clone, Debug)]
enum Windows {
    Latencies(Latencies, Statistic),
    Rates(Vec<f64>),
    None,
}

fn logarithm(value: f64) -> f64 {
    value.max(TINY).ln()
}

impl Measured {
    pub fn latency(latencies: Latencies, statistic: Statistic, window_seconds: f64) -> Self {
        let value = latencies.value(statistic);
        Self { value, windows: Windows::Latencies(latencies, statistic), window_seconds }
    }

    /// `value` is the rate of the whole run, and `windows` has that of each window.
    pub fn rate(value: f64, windows: Vec<f64>, window_seconds: f64) -> Self {
        Self { value, windows: Windows::Rates(windows), window_seconds }
    }

    /// A figure that a run measures only once, such as a downtime. It has no interval of its own.
    pub fn once(value: f64) -> Self {
        Self { value, windows: Windows::None, window_seconds: 1.0 }
    }

    /// The autocorrelation that this run's noise would have in the windows of `other`.
    fn autocorrelation_in(&self, other: &Self) -> f64 {
        let own = match &self.windows {
            Windows::Latencies(latencies, _) => latencies.autocorrelation(),
            Windows::Rates(rates) => autocorrelation(rates),
            Windows::None => 0.0,
        };
        own.powf(other.window_seconds / self.window_seconds)
    }

    /// The interval of its logarithm, or `None` if the run is too short to have one.
    fn interval(&self, autocorrelation: f64, alpha: f64) -> Option<Interval> {
        let critical = |windows| critical_value(windows, autocorrelation, alpha);
        let interval = match &self.windows {
            Windows::Latencies(latencies, statistic) if latencies.has_interval() => {
                latencies.interval(*statistic, critical(latencies.sizes().len()))
            }
            Windows::Rates(rates) if rates.len() >= FEWEST_WINDOWS => {
                let error = Estimate::of(rates).variance.sqrt();
                Interval::of_positive(self.value, critical(rates.len()) * error)
            }
            _ => return None,
        };
        Some(interval.map(logarithm))
    }

    /// The interval of its logarithm, if runs vary as much as `others` do.
    fn interval_among(&self, others: Estimate, autocorrelation: f64, alpha: f64) -> Interval {
        let value = logarithm(self.value);
        let one_run = others.variance * (others.df + 1.0);
        let between = Estimate { mean: value, variance: one_run, df: others.df }.interval(alpha);
        let Some(within) = self.interval(autocorrelation, alpha) else { return between };
        Interval { value, low: within.low.min(between.low), high: within.high.max(between.high) }
    }
}

/// The mean of the runs' logarithms.
fn across(runs: &[Measured]) -> Estimate {
    Estimate::of(&Vec::from_iter(runs.iter().map(|run| logarithm(run.value))))
}

/// The interval of the logarithm of the candidate over the baseline.
fn log_ratio(baseline: &[Measured], candidate: &[Measured], bound: Bound, alpha: f64) -> Interval {
    let (first, second) = (across(baseline), across(candidate));
    let autocorrelation_of = |run: &Measured| {
        let of_baseline = baseline.iter().map(|one| one.autocorrelation_in(run)).sum::<f64>()
            / baseline.len() as f64;
        match bound {
            Bound::Alarm => of_baseline,
            Bound::Pass => of_baseline.max(run.autocorrelation_in(run)),
        }
    };
    match (baseline, candidate) {
        ([a], [b]) => {
            let [a, b] = [a, b].map(|run| run.interval(autocorrelation_of(run), alpha));
            b.zip(a).map_or(Interval::unknown(second.mean - first.mean), |(b, a)| subtract(b, a))
        }
        (_, [b]) => {
            subtract(b.interval_among(first, autocorrelation_of(b), alpha), first.interval(alpha))
        }
        ([a], _) => {
            subtract(second.interval(alpha), a.interval_among(second, autocorrelation_of(a), alpha))
        }
        _ => second.minus(first).interval(alpha),
    }
}

impl Change {
    /// Each side has at least one run. The value of several is their geometric mean.
    pub fn of_measured(baseline: &[Measured], candidate: &[Measured], criteria: Criteria) -> Self {
        let [a, b] = [baseline, candidate].map(|runs| match runs {
            [run] => run.value,
            _ => across(runs).mean.exp(),
        });
        let change = criteria
            .bounds(|bound, alpha| log_ratio(baseline, candidate, bound, alpha).map(f64::exp_m1));
        let difference = change.map(|share| share * a.max(TINY));
        Self { a, b, difference, change, verdict: criteria.verdict(a.max(TINY), difference) }
    }
}
