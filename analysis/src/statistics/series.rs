//! Measurements in order of time, each of which resembles the one before.
//!
//! Such a series holds less information than as many independent values would. It is treated as a
//! first-order autoregression, which gives the number of independent values that it is worth.

use super::estimate::{mean, squares, t_critical};

/// A run is cut into at most this many windows, so that a long run has long windows.
pub const MOST_WINDOWS: usize = 30;
/// Fewer windows than this do not show how a run varies.
pub const FEWEST_WINDOWS: usize = 5;

/// The correlation of neighbouring values, from 0 to under 1. It errs on the high side.
pub(super) fn autocorrelation(values: &[f64]) -> f64 {
    let (n, mean) = (values.len() as f64, mean(values));
    let total = squares(values, mean).max(f64::MIN_POSITIVE);
    let [first, second, third] = [1, 2, 3].map(|lag| {
        let pairs = values.iter().zip(values.iter().skip(lag));
        pairs.map(|(a, b)| (a - mean) * (b - mean)).sum::<f64>() / total
    });
    // Jitter on top of a slow wander lowers the correlation, but does not make it fade sooner.
    let fading = (second + third) / (first + second).max(f64::MIN_POSITIVE);
    let seen = if first > 2.0 / n.sqrt() { first.max(fading.min(1.0)) } else { first };
    // A short series shows less autocorrelation than it has, by about (1 + 4 rho) / n. One more
    // 1 / n allows for the error of the estimate.
    (seen + (2.0 + 4.0 * seen) / n).min(1.0 - 1.0 / n).max(0.0)
}

/// What to multiply a standard error by, if it was worked out as though the windows were
/// independent, to get the half-width of an interval. The degrees of freedom are those of two such
/// series, because the interval is combined with that of another run.
pub(super) fn critical_value(windows: usize, autocorrelation: f64, alpha: f64) -> f64 {
    let windows = windows as f64;
    let independent = (windows * (1.0 - autocorrelation) / (1.0 + autocorrelation)).max(2.0);
    t_critical(2.0 * (independent - 1.0), alpha) * ((windows - 1.0) / (independent - 1.0)).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::statistics::noise;

    #[test]
    fn the_autocorrelation_of_a_long_series_is_found() {
        let mut noise = noise(3);
        for rho in [0.0, 0.5, 0.9] {
            let mut level = 0.0;
            let values = Vec::from_iter((0..5000).map(|_| {
                level = rho * level + noise();
                level
            }));
            let found = autocorrelation(&values);
            assert!((found - rho).abs() < 0.06, "{found} for {rho}");
        }
    }

    #[test]
    fn independent_windows_get_the_critical_value_of_the_tables() {
        assert!((critical_value(6, 0.0, 0.05) - 2.228).abs() < 5e-4);
    }
}
