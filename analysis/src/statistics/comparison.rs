//! Whether one figure of a candidate is worse than that of a baseline, no worse, or not known to be
//! either.
//!
//! Each side gets an interval, and the two are combined by the method of variance estimates
//! recovery (MOVER), which keeps a lopsided interval lopsided. The two bounds of the result serve
//! different decisions, so they are worked out differently:
//!
//! - The *alarm* bound shows that the candidate is worse. Any figure can raise an alarm, so the
//!   chance of error is divided among the figures. How long noise lasts is taken from the baseline
//!   alone, so that a trend, a step or a burst in the candidate is not mistaken for noise.
//! - The *pass* bound shows that it is no worse. Every figure must pass, so the chance of error
//!   need not be divided. The noise is that of whichever side has more.

mod counted;
mod measured;

use serde::Serialize;

pub use self::counted::Counted;
pub use self::measured::Measured;
use super::Interval;

/// A change that may be larger than this share, or than the tolerance, is not passed.
pub const WIDEST_PASS: f64 = 0.1;
/// Times are kept to three digits, so a smaller change is none.
const RESOLUTION: f64 = 0.001;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
pub enum Verdict {
    Better,
    NoWorse,
    /// The figure is not shown to be worse, and other figures decide whether the candidate passes.
    NotJudged,
    CannotTell,
    Worse,
}

impl From<Verdict> for &str {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Better => "better",
            Verdict::NoWorse => "no worse",
            Verdict::NotJudged => "not judged",
            Verdict::CannotTell => "cannot tell",
            Verdict::Worse => "worse",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Criteria {
    /// The share of the baseline by which the candidate may be worse.
    pub tolerance: f64,
    /// The chance of any false alarm, over all figures together.
    pub alpha: f64,
    /// How many figures are compared.
    pub figures: usize,
    pub is_more_better: bool,
}

/// A bound that too little data leaves unknown is NaN.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Change {
    pub a: f64,
    pub b: f64,
    /// The candidate less the baseline, and that as a share of the baseline.
    pub difference: Interval,
    pub change: Interval,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, PartialEq)]
enum Bound {
    Alarm,
    Pass,
}

impl Criteria {
    /// Takes each bound from the interval that `interval` gives for it and its chance of error.
    fn bounds(&self, interval: impl Fn(Bound, f64) -> Interval) -> Interval {
        let alarm = interval(Bound::Alarm, self.alpha / self.figures.max(1) as f64);
        let pass = interval(Bound::Pass, self.alpha);
        if self.is_more_better {
            Interval { high: alarm.high, ..pass }
        } else {
            Interval { low: alarm.low, ..pass }
        }
    }

    /// The least, the observed and the greatest amount by which the candidate is worse.
    fn worsening(&self, Interval { value, low, high }: Interval) -> Interval {
        if self.is_more_better {
            Interval { value: -value, low: -high, high: -low }
        } else {
            Interval { value, low, high }
        }
    }

    /// The most by which a figure that passes may be worse.
    fn widest_pass(&self, baseline: f64) -> f64 {
        self.tolerance.max(WIDEST_PASS) * baseline
    }

    fn verdict(&self, baseline: f64, difference: Interval) -> Verdict {
        let worsening = self.worsening(difference);
        let margin = self.tolerance.max(RESOLUTION) * baseline;
        if worsening.low > margin {
            Verdict::Worse
        } else if worsening.high < -margin {
            Verdict::Better
        } else if worsening.high <= self.widest_pass(baseline) {
            Verdict::NoWorse
        } else {
            Verdict::CannotTell
        }
    }
}

/// The interval of `b - a`, from the intervals of two independent estimates.
fn subtract(b: Interval, a: Interval) -> Interval {
    let value = b.value - a.value;
    Interval {
        value,
        low: value - (b.value - b.low).hypot(a.high - a.value),
        high: value + (b.high - b.value).hypot(a.value - a.low),
    }
}

impl Change {
    /// Of a figure that one side lacks, whose value is then NaN.
    pub fn unknown(a: f64, b: f64) -> Self {
        let difference = Interval::unknown(f64::NAN);
        Self { a, b, difference, change: difference, verdict: Verdict::CannotTell }
    }

    /// Whether the change that was measured is small enough to pass, however wide its interval is.
    pub fn is_small(&self, criteria: Criteria) -> bool {
        criteria.worsening(self.difference).value <= criteria.widest_pass(self.a)
    }
}

#[cfg(test)]
mod tests;
