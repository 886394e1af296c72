//! How many repetitions an experiment needs, from a pilot's noise.

use serde::Serialize;
use statrs::function::beta::beta_reg;
use statrs::function::gamma::ln_gamma;

use super::estimate::{boundary, f_critical, t_critical};
use super::margin::largest;
use super::{ALPHA, Estimate, Group, Margin};

const POWER: f64 = 0.8;
const MOST: f64 = 1e6;

/// Values in each group. `None` if more than a million would be needed.
#[derive(Debug, Serialize)]
pub struct SampleSize {
    /// A share of a mean, unless `absolute`.
    pub margin: f64,
    pub absolute: bool,
    /// For the interval of every group's mean to lie within the margin of that mean.
    pub to_estimate: Option<u64>,
    /// For ANOVA to find, four times in five, that two groups differ by the margin of the first.
    pub to_detect: Option<u64>,
}

/// `None` if no group has two values that differ. A share of a mean that cannot be told from 0 is no
/// margin, so if there is such a mean, the margin is that share of the largest value.
pub fn sample_size(pilot: &[Group], margin: Margin) -> Option<SampleSize> {
    let means = Vec::from_iter(pilot.iter().map(|(_, values)| Estimate::of(values)));
    let is_zero = |one: &Estimate| one.mean == 0.0 || one.mean.abs() <= one.variance.sqrt();
    let margin = match margin {
        Margin::Share(share) if means.iter().any(is_zero) => {
            Margin::Absolute(share * largest(pilot))
        }
        margin => margin,
    };
    let delta = margin.size() * margin.scale(means.first()?.mean);
    let k = means.len().max(2) as f64;
    let spread = || means.iter().filter(|one| one.df > 0.0);
    let variance = |one: &Estimate| one.variance * (one.df + 1.0);
    let pooled = spread().map(|one| variance(one) * one.df).sum::<f64>()
        / spread().map(|one| one.df).sum::<f64>();
    let widest =
        spread().map(|one| variance(one) / margin.scale(one.mean).powi(2)).fold(0.0, f64::max);
    let least = |is_enough: &dyn Fn(f64) -> bool| {
        let count = boundary(2.0, MOST, |count| is_enough(count.floor()));
        count.is_finite().then_some(count as u64)
    };
    (widest > 0.0).then(|| SampleSize {
        margin: margin.size(),
        absolute: margin.is_absolute(),
        to_estimate: least(&|n| t_critical(n - 1.0, ALPHA) * (widest / n).sqrt() <= margin.size()),
        to_detect: least(&|n| power(k, n, n * delta * delta / (2.0 * pooled)) >= POWER),
    })
}

/// The noncentral F distribution is a Poisson mixture of central ones.
fn power(groups: f64, each: f64, noncentrality: f64) -> f64 {
    let (between, within, half) = (groups - 1.0, groups * (each - 1.0), noncentrality / 2.0);
    if half > 500.0 {
        return 1.0;
    }
    let critical = f_critical(between, within, ALPHA);
    let x = within / (within + between * critical);
    let term = |j: f64| {
        (j * half.ln() - half - ln_gamma(j + 1.0)).exp()
            * beta_reg(within / 2.0, between / 2.0 + j, x)
    };
    (0..(2.0 * half) as u32 + 40).map(|j| term(j.into())).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::statistics::groups;

    /// The expected values are those of statsmodels' `FTestAnovaPower`, for an effect of f = 0.25.
    #[test]
    fn sizes_agree_with_statsmodels() {
        for (count, expected) in [(2, 64), (3, 53), (4, 45)] {
            let pilot = groups(&vec![&[9.0, 10.0, 11.0][..]; count]);
            let margin = Margin::Share(0.25 * (2.0 * count as f64).sqrt() / 10.0);
            assert_eq!(sample_size(&pilot, margin).unwrap().to_detect, Some(expected));
        }
        // 2.110 / √18 is the first such half-width under 0.5.
        let estimate = |pilot: &[&[f64]]| {
            sample_size(&groups(pilot), Margin::Share(0.05)).unwrap().to_estimate
        };
        assert_eq!(estimate(&[&[9.0, 10.0, 11.0]]), Some(18));
        assert_eq!(estimate(&[&[9.0, 10.0, 11.0], &[95.0, 100.0, 105.0]]), Some(18));
    }
}
