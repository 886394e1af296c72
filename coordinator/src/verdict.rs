//! From a run's totals to its figures and its thresholds' outcomes.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use throng_connectors::{Counts, Meter, Times};
use throng_contentmodels::units::{SECOND, show};
use throng_datafactories::storage::{Op, Status};
use throng_engine::Plan;
use throng_scenario::{Counter, Metric, Statistic, Threshold};

use crate::ledger::Readings;
use crate::observed::Observed;
use crate::summary::{self, Outcome};
use crate::verifying::Verified;

pub(crate) fn output(meter: &Meter) -> summary::Output {
    let Counts { planned, sent, failed, unsent, bytes, .. } = meter.counts;
    // A lost agent may have delivered items that it never got to report as planned.
    let planned = planned.max(sent + failed + unsent);
    let [response, service, lag] = [&meter.response, &meter.service, &meter.lag].map(times);
    summary::Output {
        planned,
        sent,
        failed,
        unsent,
        unknown: planned - sent - failed - unsent,
        bytes,
        response,
        service,
        lag,
        timers: meter.timers.iter().map(|(name, timer)| (name.clone(), times(timer))).collect(),
        failures: meter.failures.clone(),
        statuses: meter.statuses.iter().map(|(status, n)| (status.to_string(), *n)).collect(),
        commands: (Op::NAMES.into_iter().zip(meter.outcomes))
            .map(|(op, counts)| {
                let counts = Status::NAMES.into_iter().zip(counts).filter(|(_, count)| *count > 0);
                (
                    op.to_owned(),
                    IndexMap::from_iter(counts.map(|(status, n)| (status.to_owned(), n))),
                )
            })
            .filter(|(_, counts)| !counts.is_empty())
            .collect(),
        via: meter.via.iter().cloned().collect(),
    }
}

pub fn times(Times(histogram): &Times) -> Option<summary::Times> {
    let [p50, p90, p99, p999, max] =
        [0.5, 0.9, 0.99, 0.999, 1.0].map(|q| histogram.value_at_quantile(q) as f64 / SECOND as f64);
    let (samples, mean) = (histogram.len(), histogram.mean().round() / SECOND as f64);
    (samples > 0).then_some(summary::Times { samples, mean, p50, p90, p99, p999, max })
}

/// A store's failed commands and wrong reads fail the run, unless a threshold says how many may be.
pub(crate) fn implied(
    plan: &Plan,
    written: &[Threshold],
    totals: &Readings,
    verified: &BTreeMap<usize, Verified>,
) -> Vec<Threshold> {
    let mut implied = Vec::new();
    for (channel, spec) in plan.channels.iter().enumerate().filter(|(_, spec)| spec.is_store) {
        let failed = Metric::Count { channel, counter: Counter::Failed };
        if totals.meters[channel].counts.failed > 0 && !written.iter().any(|t| t.metric == failed) {
            implied.push(Threshold::none_of(&format!("{}.failed", spec.name), failed));
        }
        // The figures from `wrong` to `lost_writes`.
        let is_judged =
            |figure| written.iter().any(|t| t.metric == Metric::Verified { channel, figure });
        if verified.get(&channel).is_some_and(|one| one.whole.wrong() > 0)
            && !(1..=6).any(is_judged)
        {
            implied.push(Threshold::none_of(
                &format!("{}.wrong", spec.name),
                Metric::Verified { channel, figure: 1 },
            ));
        }
    }
    implied
}

/// All that metrics are read from.
pub(crate) struct Evidence<'a> {
    pub totals: &'a Readings,
    pub observed: &'a [Observed],
    pub verified: &'a BTreeMap<usize, Verified>,
    pub wall_seconds: f64,
}

/// A threshold with no samples fails: a check that had nothing to look at has shown nothing.
pub(crate) fn judge(threshold: &Threshold, evidence: &Evidence) -> Outcome {
    let (samples, value, unit, found) = read(threshold.metric, evidence);
    Outcome {
        threshold: threshold.text.clone(),
        passed: samples > 0 && threshold.comparison.holds(value, threshold.limit),
        value: (samples > 0).then_some(value / unit),
        samples,
        found: if samples > 0 { found } else { "0 samples".into() },
    }
}

pub(crate) fn measure(metric: Metric, evidence: &Evidence) -> Option<f64> {
    let (samples, value, unit, _) = read(metric, evidence);
    (samples > 0).then_some(value / unit)
}

/// Its samples, its value in a threshold's unit, how many of those make the summary's, and its text.
fn read(metric: Metric, evidence: &Evidence) -> (u64, f64, f64, String) {
    let Evidence { totals, observed, verified, wall_seconds } = *evidence;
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
