//! A mean with its error, and the difference and ratio of two.

use serde::Serialize;
use statrs::function::beta::beta_reg;

/// The chance of a false alarm.
pub const ALPHA: f64 = 0.05;

/// A name, and independent measurements under it.
pub type Group = (String, Vec<f64>);

/// A bound that does not exist is infinite or NaN, and null in JSON.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Interval {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Interval {
    /// A value whose bounds are not known.
    pub fn unknown(value: f64) -> Self {
        Self { value, low: f64::NAN, high: f64::NAN }
    }

    /// Reaches about `reach` to each side, but is symmetric in logarithms, so it stays above zero.
    pub(super) fn of_positive(value: f64, reach: f64) -> Self {
        let factor = if value > 0.0 { (reach / value).exp() } else { 1.0 };
        Self { value, low: value / factor, high: value * factor }
    }

    /// `change` must keep the order of numbers.
    pub fn map(self, change: impl Fn(f64) -> f64) -> Self {
        Self { value: change(self.value), low: change(self.low), high: change(self.high) }
    }

    /// Of a quantity that is not negative.
    pub fn inverse(self) -> Self {
        Self { value: 1.0 / self.value, low: 1.0 / self.high, high: 1.0 / self.low }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub mean: f64,
    /// The square of its standard error. NaN for a single value.
    pub variance: f64,
    /// Degrees of freedom.
    pub df: f64,
}

impl Estimate {
    /// Of independent values.
    pub fn of(values: &[f64]) -> Self {
        let (count, mean) = (values.len() as f64, mean(values));
        Self { mean, variance: squares(values, mean) / (count - 1.0) / count, df: count - 1.0 }
    }

    pub fn interval(self, alpha: f64) -> Interval {
        let half = t_critical(self.df, alpha) * self.variance.sqrt();
        Interval { value: self.mean, low: self.mean - half, high: self.mean + half }
    }

    /// With the degrees of freedom of Welch and Satterthwaite.
    pub fn minus(self, other: Self) -> Self {
        let variance = self.variance + other.variance;
        let part = |one: Self| (one.variance / variance).powi(2) / one.df;
        let df = if variance == 0.0 { self.df } else { 1.0 / (part(self) + part(other)) };
        Self { mean: self.mean - other.mean, variance, df }
    }

    /// Worked out in logarithms, so that it stays above zero.
    pub fn over(self, base: Self, alpha: f64) -> Interval {
        let log = |one: Self| Self {
            mean: one.mean.ln(),
            variance: one.variance / one.mean.powi(2),
            ..one
        };
        log(self).minus(log(base)).interval(alpha).map(f64::exp)
    }

    /// The chance of so high an estimate, if the truth were `bound`.
    pub(super) fn p_above(self, bound: f64) -> f64 {
        let t = (self.mean - bound) / self.variance.sqrt();
        let tail = f_tail(t * t, 1.0, self.df) / 2.0;
        if t > 0.0 { tail } else { 1.0 - tail }
    }
}

/// Summed from the first value, which keeps the digits of values that share their leading ones.
pub(super) fn mean(values: &[f64]) -> f64 {
    let first = values.first().copied().unwrap_or(f64::NAN);
    first + values.iter().map(|value| value - first).sum::<f64>() / values.len() as f64
}

pub(super) fn squares(values: &[f64], mean: f64) -> f64 {
    values.iter().map(|value| (value - mean).powi(2)).sum()
}

/// The chance that Fisher's F exceeds `f`.
pub(super) fn f_tail(f: f64, between: f64, within: f64) -> f64 {
    let x = within / (within + between * f);
    let is_defined = between > 0.0 && within > 0.0 && (0.0..=1.0).contains(&x);
    if is_defined { beta_reg(within / 2.0, between / 2.0, x) } else { f64::NAN }
}

pub(super) fn f_critical(between: f64, within: f64, alpha: f64) -> f64 {
    let root = boundary(1e-9, 1e18, |f| f_tail(f, between, within) <= alpha);
    if within > 0.0 { root } else { f64::NAN }
}

/// For two tails.
pub(super) fn t_critical(df: f64, alpha: f64) -> f64 {
    f_critical(1.0, df, alpha).sqrt()
}

/// Where `holds` turns true between two positive numbers, or infinity if it does not.
pub(super) fn boundary(mut low: f64, mut high: f64, holds: impl Fn(f64) -> bool) -> f64 {
    if !holds(high) {
        return f64::INFINITY;
    }
    for _ in 0..60 {
        let middle = (low * high).sqrt();
        *if holds(middle) { &mut high } else { &mut low } = middle;
    }
    high
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn critical_values_are_those_of_the_tables() {
        for (df, t) in [(1.0, 12.706), (2.0, 4.303), (10.0, 2.228), (120.0, 1.980)] {
            assert!((t_critical(df, 0.05) - t).abs() < 5e-4, "{df}");
        }
        assert!((f_critical(4.0, 20.0, 0.05) - 2.866).abs() < 5e-4);
    }

    #[test]
    fn the_interval_of_a_ratio_holds_the_truth_19_times_in_20() {
        let mut noise = crate::statistics::noise(1);
        let mut sample = |mean: f64| Estimate::of(&[(); 4].map(|()| mean * (1.0 + 0.1 * noise())));
        let ratios = (0..2000).map(|_| sample(30.0).over(sample(10.0), 0.05));
        let held = ratios.filter(|ratio| (ratio.low..ratio.high).contains(&3.0)).count();
        assert!((1870..1950).contains(&held), "{held}");
    }

    #[test]
    fn one_value_has_no_interval() {
        let interval = Estimate::of(&[2.0]).interval(0.05);
        assert!(interval.value == 2.0 && interval.low.is_nan());
    }
}
