//! Writes a run to the warehouse, on a thread of its own so that a slow disk delays no heartbeat.

use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
use throng_connectors::Counts;
use throng_datafactories::Role;
use throng_engine::Plan;
use throng_warehouse::{Histogram, Report, Sample, Warehouse, WarehouseError};

use crate::ledger::Entry;

/// Reports are held back this long for each agent, and then stored together. Every series has its
/// own page, which a transaction writes whole however little it adds.
const LINGER_PER_AGENT: Duration = Duration::from_millis(5);
const LONGEST_LINGER: Duration = Duration::from_secs(5);
const HELD_REPORTS: usize = 100_000;

enum Write {
    Start { started: i64, scenario_start: i64 },
    Change { time: i64, at: i64, change: String },
    Report(Report),
}

pub(crate) struct Recorder {
    writes: Sender<Write>,
    thread: JoinHandle<(Warehouse, Result<(), WarehouseError>)>,
}

impl Recorder {
    pub fn start(mut warehouse: Warehouse, run: String, agents: usize) -> Self {
        let (writes, waiting) = crossbeam_channel::unbounded();
        let linger = LONGEST_LINGER.min(LINGER_PER_AGENT * agents as u32);
        let thread = std::thread::spawn(move || {
            // One write that fails is no reason to lose the rest.
            let (mut outcome, mut reports) = (Ok(()), Vec::new());
            for first in &waiting {
                let deadline = Instant::now() + linger;
                let more = std::iter::from_fn(|| {
                    waiting.recv_timeout(deadline.checked_duration_since(Instant::now())?).ok()
                });
                for write in std::iter::once(first).chain(more) {
                    match write {
                        Write::Report(report) => reports.push(report),
                        Write::Start { started, scenario_start } => {
                            outcome =
                                outcome.and(warehouse.set_start(&run, started, scenario_start));
                        }
                        Write::Change { time, at, change } => {
                            outcome = outcome.and(warehouse.add_change(&run, time, at, &change));
                        }
                    }
                }
                // A long import holds the lock, and what waits for it is tried again.
                match warehouse.add_reports(&run, &reports) {
                    Err(error) if error.is_busy() && reports.len() < HELD_REPORTS => continue,
                    added => outcome = outcome.and(added),
                }
                reports.clear();
            }
            if !reports.is_empty() {
                outcome = outcome.and(warehouse.add_reports(&run, &reports));
            }
            (warehouse, outcome)
        });
        Self { writes, thread }
    }

    pub fn record_start(&self, started: i64, scenario_start: i64) {
        let _ = self.writes.send(Write::Start { started, scenario_start });
    }

    pub fn record_change(&self, at: i64, change: String) {
        let _ = self.writes.send(Write::Change { time: crate::wall_clock(), at, change });
    }

    pub fn record(&self, plan: &Plan, host: &str, number: u64, entry: Entry) {
        let ((mut samples, mut histograms), tally) = (entry.scores, &entry.tally);
        let mut sample = |resource, instance: &str, metric, value: u64| {
            samples.push(Sample {
                resource,
                instance: instance.into(),
                metric,
                value: value as f64,
            });
        };
        for (channel, counts) in
            plan.channels.iter().zip(&entry.counts).filter(|(c, _)| c.role == Role::Output)
        {
            let Counts { planned, sent, failed, unsent, unknown, bytes } = *counts;
            let counts = [
                ("planned", planned),
                ("sent", sent),
                ("failed", failed),
                ("unsent", unsent),
                ("unknown", unknown),
                ("bytes", bytes),
            ];
            counts
                .into_iter()
                .for_each(|(metric, count)| sample("output", &channel.name, metric, count));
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
        for (program, counts) in tally.tokens.values().flat_map(|own| plan.programs.iter().zip(own))
        {
            let Some((name, net)) = program.net_name.as_ref().zip(program.net.as_ref()) else {
                continue;
            };
            samples.extend(net.places.iter().zip(counts).map(|(place, &value)| Sample {
                resource: "place",
                instance: format!("{name}/{}", place.name),
                metric: "tokens",
                value,
            }));
        }
        samples.extend(entry.usage.iter().flat_map(crate::usage::samples));
        let histogram = |(channel, metric, encoded): (usize, _, _)| {
            let (channel, resource) = (&plan.channels[channel], "output");
            let instance = (channel.role == Role::Output).then(|| channel.name.to_string())?;
            Some(Histogram { resource, instance, metric, encoded })
        };
        histograms.extend(entry.histograms.into_iter().filter_map(histogram));
        let report =
            Report { host: host.into(), number, time: crate::wall_clock(), samples, histograms };
        let _ = self.writes.send(Write::Report(report));
    }

    /// Gives the warehouse back, with the first error in writing to it.
    pub fn finish(self) -> (Warehouse, Result<(), WarehouseError>) {
        drop(self.writes);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
