//! The mean of measurements in order of time, each of which resembles the one before.
//!
//! Its error comes from the slowest cosine waves in the series, which are nearly independent. The
//! more that neighbours are alike, the fewer waves are used, and the wider the interval.

use std::f64::consts::PI;

use super::Estimate;
use super::estimate::{mean, squares};

pub const SHORTEST_SERIES: usize = 5;
/// A wave is used while a first-order autoregression would weaken it by less than this factor.
const WEAKENING: f64 = 1.5;

/// `None` if it is too short.
pub fn mean_of_series(values: &[f64]) -> Option<Estimate> {
    let (n, mean) = (values.len() as f64, mean(values));
    let [first, second, third] = [1, 2, 3].map(|lag| {
        let pairs = values.iter().zip(values.iter().skip(lag));
        pairs.map(|(a, b)| (a - mean) * (b - mean)).sum::<f64>()
            / squares(values, mean).max(f64::MIN_POSITIVE)
    });
    // Jitter on top of a slow drift makes neighbours less alike, but not the likeness fade sooner.
    let fading = (second + third) / (first + second).max(f64::MIN_POSITIVE);
    let alike = if first > 2.0 / n.sqrt() { first.max(fading.min(1.0)) } else { first };
    // A short series shows less autocorrelation than it has.
    let rho = (alike + (1.0 + 4.0 * alike) / n).min(1.0 - 1.0 / n).max(0.0);
    let weakening =
        |wave: f64| 1.0 + 2.0 * rho / (1.0 - rho).powi(2) * (1.0 - (PI * wave / n).cos());
    let most = (0.4 * n.powf(2.0 / 3.0)).min(100.0);
    let waves = (1..)
        .map(f64::from)
        .take_while(|wave| *wave <= 2.0 || (*wave <= most && weakening(*wave) <= WEAKENING));
    let power = |wave: f64| {
        let terms = values
            .iter()
            .zip(0..)
            .map(|(value, at)| (value - mean) * (PI * wave * (f64::from(at) + 0.5) / n).cos());
        2.0 / n * terms.sum::<f64>().powi(2) * weakening(wave)
    };
    (values.len() >= SHORTEST_SERIES).then(|| {
        let df = waves.clone().count() as f64;
        Estimate { mean, variance: waves.map(power).sum::<f64>() / df / n, df }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::statistics::{ALPHA, noise};

    /// The share of 1,500 pairs of runs that are said to differ.
    fn alarms(
        seconds: usize,
        rho: f64,
        shift: f64,
        estimate: fn(&[f64]) -> Estimate,
        shape: fn(f64, f64) -> f64,
    ) -> f64 {
        let mut noise = noise(3);
        let mut run = |shift: f64| {
            let mut level = noise();
            estimate(&Vec::from_iter((0..seconds).map(|_| {
                level = rho * level + (1.0 - rho * rho).sqrt() * noise();
                shape(level, noise()) + shift
            })))
        };
        let differences = (0..1500).map(|_| run(shift).minus(run(0.0)).interval(ALPHA));
        differences.filter(|one| one.low > 0.0 || one.high < 0.0).count() as f64 / 1500.0
    }

    #[test]
    fn equal_runs_raise_false_alarms_at_about_the_stated_level() {
        let ours = |values: &[f64]| mean_of_series(values).unwrap();
        let shapes: [fn(f64, f64) -> f64; 3] = [
            |level, _| level,
            |level, _| (0.7 * level).exp(),
            |level, jitter| level + 0.7 * jitter,
        ];
        for (seconds, rho) in [(20, 0.0), (20, 0.5), (60, 0.0), (60, 0.8), (300, 0.9), (400, 0.95)]
        {
            for shape in shapes {
                let share = alarms(seconds, rho, 0.0, ours, shape);
                println!("{seconds} s, autocorrelation {rho}: {share}");
                assert!((0.015..0.09).contains(&share), "{seconds} {rho} {share}");
            }
        }
        assert!(alarms(60, 0.8, 0.0, Estimate::of, shapes[0]) > 0.4, "taking them as independent");
        assert!(alarms(60, 0.5, 1.5, ours, shapes[0]) > 0.9, "a real difference");
    }
}
