//! What a worker and the threads of its outputs have counted since the agent last reported.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use throng_connectors::Meter;
use throng_contentmodels::Nanos;
use throng_engine::Tally;
use throng_proto::{Channel, Metrics, Outcome, pack};

/// Locked once for a batch, and once a second by the agent.
#[derive(Clone)]
pub struct WorkerMetrics(Arc<Mutex<Readings>>);

#[derive(Default)]
pub struct Readings {
    /// By channel.
    pub meters: Vec<Meter>,
    pub tally: Tally,
    pub reached: Nanos,
    /// The last time at which the worker made an item or learned the fate of one, in real time from
    /// the beginning of the run.
    pub busy_until: Nanos,
    pub troubles: Vec<String>,
    pub warnings: Vec<String>,
}

impl WorkerMetrics {
    pub fn new(channels: usize) -> Self {
        Self(Arc::new(Mutex::new(Readings {
            meters: vec![Meter::default(); channels],
            ..Readings::default()
        })))
    }

    pub fn lock(&self) -> MutexGuard<'_, Readings> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Empties the workers' metrics into one report.
pub fn collect(all: &[WorkerMetrics]) -> Metrics {
    let mut total = Readings { reached: Nanos::MAX, ..Readings::default() };
    for worker_metrics in all {
        let mut readings = worker_metrics.lock();
        let meters = readings.meters.iter_mut().map(std::mem::take);
        if total.meters.is_empty() {
            total.meters.extend(meters);
        } else {
            total.meters.iter_mut().zip(meters).for_each(|(total, meter)| total.add(&meter));
        }
        total.warnings.append(&mut readings.warnings);
        total.tally.add(&std::mem::take(&mut readings.tally));
        total.troubles.append(&mut readings.troubles);
        total.busy_until = total.busy_until.max(readings.busy_until);
        total.reached = total.reached.min(readings.reached);
    }
    let channel = |(number, meter): (u32, &Meter)| Channel {
        number,
        planned: meter.counts.planned,
        sent: meter.counts.sent,
        failed: meter.counts.failed,
        unsent: meter.counts.unsent,
        unknown: meter.counts.unknown,
        refused: meter.refused,
        duplicates: meter.duplicates,
        bytes: meter.counts.bytes,
        response: meter.response.encode().into(),
        service: meter.service.encode().into(),
        lag: meter.lag.encode().into(),
        timers: meter.timers.iter().map(|(name, t)| (name.clone(), t.encode().into())).collect(),
        failures: meter.failures.clone().into_iter().collect(),
        statuses: meter.statuses.clone().into_iter().collect(),
        outcomes: (meter.outcomes.iter())
            .map(|(operation, outcome, count)| Outcome {
                operation: operation.into(),
                outcome: outcome.into(),
                count,
            })
            .collect(),
        via: meter.via.iter().cloned().collect(),
    };
    let channels = (0..).zip(&total.meters).map(channel).collect();
    Metrics {
        reached: total.reached,
        busy_until: total.busy_until,
        channels,
        tally: pack(&total.tally),
        troubles: total.troubles,
        warnings: total.warnings,
        ..Metrics::default()
    }
}
