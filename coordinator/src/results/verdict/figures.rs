//! Finds the value of the metric that a threshold names.

use throng_connectors::Times;
use throng_contentmodels::units::{SECOND, show};
use throng_scenario::{Counter, Metric, Statistic};

use super::evidence::Evidence;

pub(super) struct Measurement {
    pub samples: u64,
    /// The value in the unit of a threshold's limit, which for a time is nanoseconds.
    pub value: f64,
    /// How many of that unit make one of the summary's, which for a time is a second.
    scale: f64,
    /// The value as people read it.
    pub text: String,
}

impl Measurement {
    fn count(count: u64, samples: u64) -> Self {
        Self { samples, value: count as f64, scale: 1.0, text: count.to_string() }
    }

    fn time(times: Option<&Times>, statistic: Statistic) -> Self {
        let Some(Times(histogram)) = times else { return Self::count(0, 0) };
        let nanos = match statistic {
            Statistic::Quantile(quantile) => histogram.value_at_quantile(quantile) as f64,
            Statistic::Mean => histogram.mean(),
        };
        let text = show(nanos as i64);
        Self { samples: histogram.len(), value: nanos, scale: SECOND as f64, text }
    }

    /// Returns the value in the summary's unit, unless it has no samples.
    pub fn for_summary(&self) -> Option<f64> {
        (self.samples > 0).then_some(self.value / self.scale)
    }
}

pub(crate) fn measure(metric: &Metric, evidence: &Evidence) -> Option<f64> {
    read(metric, evidence).for_summary()
}

pub(super) fn read(metric: &Metric, evidence: &Evidence) -> Measurement {
    let meters = &evidence.totals.meters;
    let tally = &evidence.totals.tally;
    match *metric {
        Metric::Errors => Measurement::count(tally.errors(), tally.actors),
        Metric::Firings => Measurement::count(tally.firings, tally.actors),
        Metric::Count { channel, counter } => {
            let counts = meters[channel].counts;
            let count = match counter {
                Counter::Planned => counts.planned,
                Counter::Sent => counts.sent,
                Counter::Failed => counts.failed,
                Counter::Unsent => counts.unsent,
                Counter::Unknown => counts.unknown,
                Counter::Bytes => counts.bytes,
            };
            Measurement::count(count, counts.planned)
        }
        Metric::Rate { channel } => {
            let counts = meters[channel].counts;
            let rate = counts.sent as f64 / evidence.wall_seconds;
            let text = format!("{rate:.1}/s");
            Measurement { samples: counts.planned, value: rate, scale: 1.0, text }
        }
        Metric::Time { channel, timer, statistic } => {
            let found = meters[channel].times().find(|(name, _)| *name == timer);
            Measurement::time(found.map(|(_, times)| times), statistic)
        }
        Metric::Latency { ref check, statistic } => {
            Measurement::time(evidence.check(check).and_then(|check| check.latency), statistic)
        }
        Metric::Figure { ref check, figure, is_share } => {
            // A check that never started has no figures, so a threshold on one has no samples.
            let mut figures = evidence.check(check).into_iter().flat_map(|c| &c.report.figures);
            let Some(found) = figures.find(|one| one.name == figure) else {
                return Measurement::count(0, 0);
            };
            let value = found.value.unwrap_or_default();
            let text = format!("{value:.0$}", if is_share { 4 } else { 0 });
            Measurement { samples: found.samples, value, scale: 1.0, text }
        }
    }
}
