//! Comparing counts, such as lost writes, and shares, such as recall.
//!
//! A count gets the score interval of a Poisson distribution, and a share that of a binomial one
//! (Wilson's). Both are widened where the events came in bursts, or varied from run to run.

use statrs::function::erf::erfc_inv;

use super::{Bound, Change, Criteria, Verdict, subtract};
use crate::statistics::estimate::t_critical;
use crate::statistics::series::{FEWEST_WINDOWS, autocorrelation, critical_value};
use crate::statistics::{Estimate, Interval};

/// A count or a share of one run.
#[derive(Clone, Debug)]
pub struct Counted {
    pub events: f64,
    /// The number of items that the events arose from, which is at least 1.
    pub out_of: f64,
    /// The mistakes in each window of time, which show whether they came in bursts.
    pub windows: Vec<f64>,
}

/// The runs of one side together.
struct Pooled<'a> {
    runs: &'a [Counted],
    events: f64,
    out_of: f64,
    is_share: bool,
}

impl<'a> Pooled<'a> {
    fn of(runs: &'a [Counted], is_share: bool) -> Self {
        let events = runs.iter().map(|run| run.events).sum();
        Self { runs, events, out_of: runs.iter().map(|run| run.out_of).sum(), is_share }
    }

    fn per_item(&self) -> f64 {
        self.events / self.out_of
    }

    /// The variance of one item's events, if items are independent.
    fn item_variance(&self) -> f64 {
        self.per_item() * if self.is_share { 1.0 - self.per_item() } else { 1.0 }
    }

    /// How many standard errors of independent items an interval must reach to each side.
    fn critical_value(&self, alpha: f64) -> f64 {
        let mut critical = std::f64::consts::SQRT_2 * erfc_inv(alpha);
        for Counted { windows, .. } in self.runs {
            let estimate = Estimate::of(windows);
            if windows.len() >= FEWEST_WINDOWS && estimate.mean > 0.0 {
                let dispersion = estimate.variance * windows.len() as f64 / estimate.mean;
                let own = critical_value(windows.len(), autocorrelation(windows), alpha);
                critical = critical.max(own * dispersion.sqrt());
            }
        }
        if self.runs.len() > 1 && self.item_variance() > 0.0 {
            let pearson = |run: &Counted| {
                (run.events - self.per_item() * run.out_of).powi(2)
                    / (self.item_variance() * run.out_of)
            };
            let df = self.runs.len() as f64 - 1.0;
            let dispersion = self.runs.iter().map(pearson).sum::<f64>() / df;
            critical = critical.max(t_critical(df, alpha) * dispersion.sqrt());
        }
        critical
    }

    /// Of the events for each item.
    fn interval(&self, critical: f64) -> Interval {
        let square = critical * critical;
        let middle = self.events + square / 2.0;
        let reach = critical * (self.item_variance() * self.out_of + square / 4.0).sqrt();
        let divisor = self.out_of + if self.is_share { square } else { 0.0 };
        let (low, high) = ((middle - reach) / divisor, (middle + reach) / divisor);
        Interval { value: self.per_item(), low, high }
    }
}

impl Change {
    /// The values are counts for each run. The baseline's is scaled to the candidate's number of
    /// items before it is subtracted, so that runs of different lengths can be compared.
    pub fn of_counts(baseline: &[Counted], candidate: &[Counted], criteria: Criteria) -> Self {
        let (first, second) = (Pooled::of(baseline, false), Pooled::of(candidate, false));
        let per_item = Self::per_item(&first, &second, criteria);
        let items = second.out_of / candidate.len() as f64;
        Self {
            a: first.events / baseline.len() as f64,
            b: second.events / candidate.len() as f64,
            difference: per_item.difference.map(|each| each * items),
            ..per_item
        }
    }

    pub fn of_shares(baseline: &[Counted], candidate: &[Counted], criteria: Criteria) -> Self {
        Self::per_item(&Pooled::of(baseline, true), &Pooled::of(candidate, true), criteria)
    }

    fn per_item(baseline: &Pooled, candidate: &Pooled, criteria: Criteria) -> Self {
        let difference = criteria.bounds(|bound, alpha| {
            let of_baseline = baseline.critical_value(alpha);
            let of_candidate = match bound {
                Bound::Alarm => of_baseline,
                Bound::Pass => of_baseline.max(candidate.critical_value(alpha)),
            };
            subtract(candidate.interval(of_candidate), baseline.interval(of_baseline))
        });
        let (a, b) = (baseline.per_item(), candidate.per_item());
        let verdict = match criteria.verdict(a, difference) {
            // No interval is within a tenth of zero, yet two runs with no mistakes must pass.
            Verdict::CannotTell if criteria.worsening(difference).value <= 0.0 => Verdict::NoWorse,
            verdict => verdict,
        };
        Self { a, b, difference, change: difference.map(|amount| amount / a), verdict }
    }
}
