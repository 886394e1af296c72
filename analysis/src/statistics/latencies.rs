//! The latencies of one run, as a histogram for each window of time.
//!
//! A percentile is that of all the samples together. The windows only show how sure it is.

use super::Interval;
use super::series::{FEWEST_WINDOWS, autocorrelation};

/// With fewer samples than this, a percentile has no interval.
const FEWEST_SAMPLES: f64 = 10.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Statistic {
    /// From 0, the least, to 1, the greatest.
    Quantile(f64),
    Mean,
}

/// One bar of one window's histogram.
#[derive(Clone, Copy, Debug)]
struct Bar {
    seconds: f64,
    window: usize,
    count: f64,
}

#[derive(Clone, Debug, Default)]
pub struct Latencies {
    /// In rising order of latency.
    bars: Vec<Bar>,
    /// The number of samples in each window. No window is empty.
    sizes: Vec<f64>,
}

impl Latencies {
    /// Each window has latencies in seconds, with how often each occurred.
    pub fn new(windows: impl IntoIterator<Item = Vec<(f64, u64)>>) -> Self {
        let mut all = Self::default();
        for histogram in windows.into_iter().filter(|histogram| !histogram.is_empty()) {
            let window = all.sizes.len();
            let bar = |&(seconds, count): &(f64, u64)| Bar { seconds, window, count: count as f64 };
            all.bars.extend(histogram.iter().map(bar));
            all.sizes.push(histogram.iter().map(|(_, count)| *count as f64).sum());
        }
        all.bars.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        all
    }

    pub fn samples(&self) -> f64 {
        self.sizes.iter().sum()
    }

    /// The number of samples in each window that has any.
    pub(super) fn sizes(&self) -> &[f64] {
        &self.sizes
    }

    /// NaN if there are no samples.
    pub fn value(&self, statistic: Statistic) -> f64 {
        match statistic {
            Statistic::Quantile(quantile) => self.quantile_of(0..self.sizes.len(), quantile),
            Statistic::Mean => {
                self.bars.iter().map(|bar| bar.seconds * bar.count).sum::<f64>() / self.samples()
            }
        }
    }

    /// The quantile of some windows' samples together, by HdrHistogram's rule for the rank.
    pub(super) fn quantile_of(&self, windows: std::ops::Range<usize>, quantile: f64) -> f64 {
        let rank = (quantile * self.sizes[windows.clone()].iter().sum::<f64>()).ceil();
        let mut below = 0.0;
        let found = self.bars.iter().filter(|bar| windows.contains(&bar.window)).find(|bar| {
            below += bar.count;
            below >= rank
        });
        found.map_or(f64::NAN, |bar| bar.seconds)
    }

    /// How much the median of one window resembles that of the next.
    pub(super) fn autocorrelation(&self) -> f64 {
        let mut below = vec![0.0; self.sizes.len()];
        let mut medians = vec![0.0; self.sizes.len()];
        for bar in &self.bars {
            if 2.0 * below[bar.window] < self.sizes[bar.window] {
                medians[bar.window] = bar.seconds.max(1e-9).ln();
            }
            below[bar.window] += bar.count;
        }
        autocorrelation(&medians)
    }

    pub(super) fn has_interval(&self) -> bool {
        self.sizes.len() >= FEWEST_WINDOWS && self.samples() >= FEWEST_SAMPLES
    }

    /// The interval that reaches `critical` standard errors to each side.
    pub(super) fn interval(&self, statistic: Statistic, critical: f64) -> Interval {
        match statistic {
            Statistic::Quantile(quantile) => self.quantile_interval(quantile, critical),
            Statistic::Mean => self.mean_interval(critical),
        }
    }

    /// Turns a sum of the windows' squared residuals into the variance of a mean over all samples.
    fn variance_factor(&self) -> f64 {
        let windows = self.sizes.len() as f64;
        windows / (windows - 1.0) / self.samples().powi(2)
    }

    fn mean_interval(&self, critical: f64) -> Interval {
        let (value, mut residuals) = (self.value(Statistic::Mean), vec![0.0; self.sizes.len()]);
        for bar in &self.bars {
            residuals[bar.window] += (bar.seconds - value) * bar.count;
        }
        let squares: f64 = residuals.iter().map(|residual| residual * residual).sum();
        Interval::of_positive(value, critical * (squares * self.variance_factor()).sqrt())
    }

    /// Holds every latency whose share of samples below it is within `critical` standard errors of
    /// the quantile. The error comes from how that share varies among the windows, so samples that
    /// are slow together, as in a stall, count as one event.
    fn quantile_interval(&self, quantile: f64, critical: f64) -> Interval {
        let (samples, factor) = (self.samples(), self.variance_factor());
        // The windows cannot vary less than independent samples would.
        let least_variance = (quantile * (1.0 - quantile)).max(1.0 / samples) / samples;
        let value = self.value(Statistic::Quantile(quantile));
        let mut interval = Interval { value, low: value, high: value };

        // The sum of (below - share * size)^2 over the windows is kept as its three terms.
        let size_squares: f64 = self.sizes.iter().map(|size| size * size).sum();
        let (mut below_squares, mut products, mut total) = (0.0, 0.0, 0.0);
        let mut below = vec![0.0; self.sizes.len()];
        let mut groups = self.bars.chunk_by(|a, b| a.seconds == b.seconds).peekable();
        while let Some(equal) = groups.next() {
            for bar in equal {
                below_squares += bar.count * (2.0 * below[bar.window] + bar.count);
                products += bar.count * self.sizes[bar.window];
                below[bar.window] += bar.count;
                total += bar.count;
            }
            let share = total / samples;
            let squares = below_squares - 2.0 * share * products + share * share * size_squares;
            let variance = least_variance.max(squares * factor);
            if (share - quantile).powi(2) <= critical * critical * variance {
                // The share stays the same up to the next latency that occurred.
                let next = groups.peek().copied().unwrap_or(equal);
                interval.low = interval.low.min(equal[0].seconds);
                interval.high = interval.high.max(next[0].seconds);
            }
        }
        interval
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_of_all_samples_and_not_a_mean_of_windows() {
        let window = |at| if at == 4 { vec![(0.002, 35), (0.502, 15)] } else { vec![(0.002, 50)] };
        let latencies = Latencies::new((0..10).map(window));
        assert_eq!(latencies.value(Statistic::Quantile(0.99)), 0.502);
        assert_eq!(latencies.value(Statistic::Quantile(0.97)), 0.002);
        assert!((latencies.value(Statistic::Mean) - 0.017).abs() < 1e-12);
    }

    /// Tables of the sign test give the 40th and 61st of 100 values as a median's 95% interval.
    #[test]
    fn windows_that_are_alike_give_the_interval_of_independent_samples() {
        let window = |first: u32| (0..20).map(|at| (f64::from(first + 5 * at), 1)).collect();
        let found = Latencies::new((1..=5).map(window)).interval(Statistic::Quantile(0.5), 2.01);
        assert_eq!((found.low, found.value, found.high), (40.0, 50.0, 61.0));
    }
}
