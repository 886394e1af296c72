//! Writes a run to the warehouse, on a thread of its own so that a slow disk delays no heartbeat.

use std::thread::JoinHandle;

use crossbeam_channel::Sender;
use throng_connectors::Counts;
use throng_datafactories::Role;
use throng_engine::Plan;
use throng_warehouse::{Histogram, Report, Sample, Warehouse, WarehouseError};

use crate::ledger::Readings;

type Write = Box<dyn FnOnce(&mut Warehouse, &str) -> Result<(), WarehouseError> + Send>;

pub(crate) struct Recorder {
    writes: Sender<Write>,
    thread: JoinHandle<(Warehouse, Result<(), WarehouseError>)>,
}

impl Recorder {
    pub fn start(mut warehouse: Warehouse, run: String) -> Self {
        let (writes, waiting) = crossbeam_channel::unbounded::<Write>();
        let thread = std::thread::spawn(move || {
            // One report that cannot be stored is no reason to lose the rest.
            let outcomes = waiting.iter().map(|write| write(&mut warehouse, &run));
            let outcome = outcomes.fold(Ok(()), Result::and);
            (warehouse, outcome)
        });
        Self { writes, thread }
    }

    pub fn record_start(&self, started: i64, scenario_start: i64) {
        let _ = self
            .writes
            .send(Box::new(move |store, run| store.set_start(run, started, scenario_start)));
    }

    pub fn record_change(&self, at: i64, change: String) {
        let time = crate::wall_clock();
        let _ =
            self.writes.send(Box::new(move |store, run| store.add_change(run, time, at, &change)));
    }

    pub fn record(&self, plan: &Plan, host: &str, number: u64, readings: &Readings) {
        let (mut samples, mut histograms, tally) = (Vec::new(), Vec::new(), &readings.tally);
        let mut sample = |resource, instance: &str, metric, value: u64| {
            samples.push(Sample {
                resource,
                instance: instance.into(),
                metric,
                value: value as f64,
            });
        };
        for (channel, meter) in
            plan.channels.iter().zip(&readings.meters).filter(|(c, _)| c.role == Role::Output)
        {
            let Counts { planned, sent, failed, unsent, bytes } = meter.counts;
            let counts = [
                ("planned", planned),
                ("sent", sent),
                ("failed", failed),
                ("unsent", unsent),
                ("bytes", bytes),
            ];
            counts
                .into_iter()
                .for_each(|(metric, count)| sample("output", &channel.name, metric, count));
            for (metric, times) in meter.times() {
                let histogram = || Histogram {
                    resource: "output",
                    instance: channel.name.to_string(),
                    metric: metric.into(),
                    encoded: times.encode(),
                };
                histograms.extend((!times.0.is_empty()).then(histogram));
            }
        }
        for (metric, count) in
            [("firings", tally.firings), ("actors", tally.actors), ("errors", tally.errors())]
        {
            sample("engine", "", metric, count);
        }
        plan.pools
            .iter()
            .zip(&tally.evicted)
            .for_each(|(pool, count)| sample("pool", &pool.name, "evicted", *count));
        let report =
            Report { host: host.into(), number, time: crate::wall_clock(), samples, histograms };
        let _ = self.writes.send(Box::new(move |store, run| store.add_report(run, &report)));
    }

    /// Gives the warehouse back, with the first error in writing to it.
    pub fn finish(self) -> (Warehouse, Result<(), WarehouseError>) {
        drop(self.writes);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
