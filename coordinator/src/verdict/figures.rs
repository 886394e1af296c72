//! From a run's totals to the figures that the summary shows and thresholds judge.

use indexmap::IndexMap;
use throng_connectors::{Counts, Meter, Times};
use throng_contentmodels::units::{SECOND, show};
use throng_scenario::{Counter, Metric, Statistic};

use super::Evidence;
use crate::summary;

pub(crate) fn output(meter: &Meter) -> summary::Output {
    let Counts { planned, sent, failed, unsent, unknown, bytes } = meter.counts;
    let [response, service, lag] = [&meter.response, &meter.service, &meter.lag].map(times);
    let mut commands = IndexMap::<String, IndexMap<String, u64>>::new();
    for (operation, outcome, count) in meter.outcomes.iter() {
        commands.entry(operation.into()).or_default().insert(outcome.into(), count);
    }
    summary::Output {
        planned,
        planned_is_lower_bound: false,
        sent,
        failed,
        unsent,
        unknown,
        bytes,
        response,
        service,
        lag,
        timers: meter.timers.iter().map(|(name, timer)| (name.clone(), times(timer))).collect(),
        failures: meter.failures.clone(),
        statuses: meter.statuses.iter().map(|(status, n)| (status.to_string(), *n)).collect(),
        commands,
        via: meter.via.iter().cloned().collect(),
    }
}

pub fn times(Times(histogram): &Times) -> Option<summary::Times> {
    let [p50, p90, p99, p999, max] =
        [0.5, 0.9, 0.99, 0.999, 1.0].map(|q| histogram.value_at_quantile(q) as f64 / SECOND as f64);
    let (samples, mean) = (histogram.len(), histogram.mean().round() / SECOND as f64);
    (samples > 0).then_some(summary::Times { samples, mean, p50, p90, p99, p999, max })
}

pub(crate) fn measure(metric: Metric, evidence: &Evidence) -> Option<f64> {
    let (samples, value, unit, _) = read(metric, evidence);
    (samples > 0).then_some(value / unit)
}

/// Its samples, its value in a threshold's unit, how many of those make the summary's, and its text.
pub(super) fn read(metric: Metric, evidence: &Evidence) -> (u64, f64, f64, String) {
    let Evidence { totals, observed, verified, wall_seconds, .. } = *evidence;
    let tally = &totals.tally;
    let counted = |samples: u64, count: u64| (samples, count as f64, 1.0, count.to_string());
    let timed = |Times(histogram): &Times, statistic| {
        let nanos = match statistic {
            Statistic::Quantile(quantile) => histogram.value_at_quantile(quantile) as f64,
            Statistic::Mean => histogram.mean(),
        };
        (histogram.len(), nanos, SECOND as f64, show(nanos as i64))
    };
    match metric {
        Metric::Errors => counted(tally.actors, tally.errors()),
        Metric::Firings => counted(tally.actors, tally.firings),
        Metric::Count { channel, counter } => {
            let output = output(&totals.meters[channel]);
            counted(
                output.planned,
                match counter {
                    Counter::Planned => output.planned,
                    Counter::Sent => output.sent,
                    Counter::Failed => output.failed,
                    Counter::Unsent => output.unsent,
                    Counter::Unknown => output.unknown,
                    Counter::Bytes => output.bytes,
                },
            )
        }
        Metric::Verified { channel, figure } => {
            let found = verified.get(&channel).map(|one| one.whole).unwrap_or_default();
            counted(found.verified, found.figures()[figure].1)
        }
        Metric::Rate { channel } => {
            let counts = totals.meters[channel].counts;
            let rate = counts.sent as f64 / wall_seconds;
            (counts.planned, rate, 1.0, format!("{rate:.1}/s"))
        }
        Metric::Time { channel, timer, statistic } => {
            let found = totals.meters[channel].times().find(|(name, _)| *name == timer);
            timed(found.map_or(&Times::default(), |(_, times)| times), statistic)
        }
        Metric::Latency { observer, statistic } => timed(&observed[observer].latency, statistic),
        Metric::Score { observer, figure } => {
            let figure =
                observed[observer].score.figures(observed[observer].rule).swap_remove(figure);
            let value = figure.value.unwrap_or_default();
            (
                figure.samples,
                value,
                1.0,
                format!("{value:.0$}", if figure.is_share { 4 } else { 0 }),
            )
        }
    }
}

pub(super) fn is_share(metric: Metric, evidence: &Evidence) -> bool {
    let Metric::Score { observer, figure } = metric else { return false };
    let observed = &evidence.observed[observer];
    observed.score.figures(observed.rule)[figure].is_share
}
