//! `/metrics`, for Prometheus. Nothing is worked out until it is asked for.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{
    DescriptorEncoder, EncodeMetric, MetricEncoder, NoLabelSet, text,
};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use throng_connectors::{Counts, Times};
use throng_warehouse::WarehouseError;

use crate::cluster::roster::Shared;
use crate::lock::locked;
use crate::results::latest::{LatestRun, SharedLatestRun};
use crate::results::state::RunState;
use crate::service::queue::Queue;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const UNFINISHED: [&str; 4] = ["queued", "waiting", "running", "paused"];
const FINISHED: [&str; 5] = ["passed", "failed", "degraded", "aborted", "interrupted"];
/// Upper bounds, in seconds.
const BUCKETS: [f64; 19] = [
    0.0001,
    0.00025,
    0.0005,
    0.001,
    0.0025,
    0.005,
    0.01,
    0.025,
    0.05,
    0.1,
    0.25,
    0.5,
    1.0,
    2.5,
    5.0,
    10.0,
    25.0,
    60.0,
    f64::INFINITY,
];

pub(crate) async fn scrape(
    queue: Arc<Queue>,
    shared: Arc<Shared>,
    latest: SharedLatestRun,
) -> Response {
    // Off the thread that keeps the agents' leases.
    let page = tokio::task::spawn_blocking(move || {
        let mut families = Families::default();
        families.add_service(&queue, &shared).map_err(|error| error.to_string())?;
        let latest = locked(&latest).clone();
        latest.iter().for_each(|latest| families.add_run(latest, &latest.state.lock()));
        let (mut registry, mut page) = (Registry::with_prefix("throng"), String::new());
        registry.register_collector(Box::new(families));
        text::encode(&mut page, &registry).map(|()| page).map_err(|error| error.to_string())
    });
    match page.await.unwrap_or_else(|crash| Err(crash.to_string())) {
        Ok(page) => ([(header::CONTENT_TYPE, OPEN_METRICS)], page).into_response(),
        Err(cause) => (StatusCode::INTERNAL_SERVER_ERROR, cause).into_response(),
    }
}

/// A name and its help.
type Family = (&'static str, &'static str);
type Series = (Vec<(&'static str, String)>, Box<dyn Metric>);

trait Metric: EncodeMetric + fmt::Debug + Send + Sync {}
impl<M: EncodeMetric + fmt::Debug + Send + Sync> Metric for M {}

#[derive(Debug, Default)]
struct Families(BTreeMap<Family, Vec<Series>>);

impl Families {
    fn add(
        &mut self,
        family: Family,
        labels: &[(&'static str, &str)],
        metric: impl Metric + 'static,
    ) {
        let labels = labels.iter().map(|(name, value)| (*name, value.to_string())).collect();
        self.0.entry(family).or_default().push((labels, Box::new(metric)));
    }

    fn add_service(&mut self, queue: &Queue, shared: &Shared) -> Result<(), WarehouseError> {
        let workers: u32 = shared.agents.iter().map(|agent| agent.hello.workers).sum();
        self.add(("agents", "Agents that have joined."), &[], ConstGauge::new(shared.agents.len()));
        self.add(("workers", "Workers of those agents."), &[], ConstGauge::new(workers));
        let ended = queue.stored(|store| store.ended_by_status())?;
        let jobs = queue.jobs();
        let having = |status| jobs.iter().filter(|job| job.state.borrow().status == status).count();
        let length = ConstGauge::new(having("queued") + having("waiting"));
        self.add(("queue_length", "Runs that have not begun."), &[], length);
        let finished =
            FINISHED.map(|status| (status, ended.get(status).map_or(0, |n| *n as usize)));
        for (status, count) in UNFINISHED.map(|s| (s, having(s))).into_iter().chain(finished) {
            self.add(("runs", "Runs, by status."), &[("status", status)], ConstGauge::new(count));
        }
        Ok(())
    }

    fn add_run(&mut self, latest: &LatestRun, state: &RunState) {
        let (run, totals) = (("run", &*latest.run), &state.ledger.totals);
        let (firings, errors) = (totals.tally.firings, totals.tally.errors());
        self.add(("firings", "Firings of transitions."), &[run], ConstCounter::new(firings));
        self.add(("action_errors", "Actions that failed."), &[run], ConstCounter::new(errors));
        for (channel, name) in &latest.outputs {
            let (meter, output) = (&totals.meters[*channel], ("output", &**name));
            let Counts { planned, sent, failed, unsent, unknown, bytes } = meter.counts;
            for (family, count) in [
                (("output_planned", "Items that were due."), planned),
                (("output_sent", "Items that the target took."), sent),
                (("output_failed", "Items that could not be made or delivered."), failed),
                (("output_unsent", "Items that were shed."), unsent),
                (("output_unknown", "Items that the target may or may not have."), unknown),
                (("output_bytes", "Bytes that the target took."), bytes),
            ] {
                self.add(family, &[run, output], ConstCounter::new(count));
            }
            for (timer, times) in meter.times() {
                let family = ("output_latency_seconds", "Times of an output's items, by timer.");
                self.add(family, &[run, output, ("timer", timer)], Buckets::of(times));
            }
        }
        for observed in &state.observed {
            let observer = ("observer", &*observed.name);
            for figure in observed.figures() {
                let (family, labels) = (
                    ("observer_score", "An observer's figures so far."),
                    [run, observer, ("figure", figure.name)],
                );
                figure
                    .value
                    .into_iter()
                    .for_each(|value| self.add(family, &labels, ConstGauge::new(value)));
            }
            let family =
                ("observer_latency_seconds", "From the intended send until a result was read.");
            self.add(family, &[run, observer], Buckets::of(&observed.latency));
        }
        for (name, account) in latest.agents.iter().zip(&state.ledger.agents) {
            let agent = ("agent", &**name);
            let family = ("agent_sent", "Items of all outputs that an agent has sent.");
            self.add(family, &[run, agent], ConstCounter::new(account.sent));
            let Some(used) = &account.used else { continue };
            let family = ("agent_cpu_seconds", "User and system time of an agent's process.");
            self.add(family, &[run, agent], ConstCounter::new(used.cpu_seconds));
            let family = ("agent_memory_bytes", "Resident memory of an agent's process.");
            self.add(family, &[run, agent], ConstGauge::new(used.memory));
            for (interface, bytes) in &used.network {
                for (direction, bytes) in ["sent", "received"].into_iter().zip(bytes) {
                    let family = ("agent_network_bytes", "All traffic of an agent's interfaces.");
                    let labels = [run, agent, ("interface", interface), ("direction", direction)];
                    self.add(family, &labels, ConstCounter::new(*bytes));
                }
            }
        }
    }
}

impl Collector for Families {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        for ((name, help), series) in &self.0 {
            let mut family =
                encoder.encode_descriptor(name, help, None, series[0].1.metric_type())?;
            match &series[..] {
                [(labels, metric)] if labels.is_empty() => metric.encode(family)?,
                _ => series.iter().try_for_each(|(labels, metric)| {
                    metric.encode(family.encode_family(labels)?)
                })?,
            }
        }
        Ok(())
    }
}

/// The library's own histogram takes one sample at a time.
#[derive(Debug)]
struct Buckets {
    sum: f64,
    counts: [(f64, u64); BUCKETS.len()],
}

impl Buckets {
    fn of(Times(times): &Times) -> Self {
        let mut buckets = Self { sum: 0.0, counts: BUCKETS.map(|bound| (bound, 0)) };
        for step in times.iter_recorded() {
            let seconds = times.lowest_equivalent(step.value_iterated_to()) as f64 / 1e9;
            buckets.sum += seconds * step.count_at_value() as f64;
            buckets.counts[BUCKETS.partition_point(|bound| *bound < seconds)].1 +=
                step.count_at_value();
        }
        buckets
    }
}

impl EncodeMetric for Buckets {
    fn encode(&self, mut encoder: MetricEncoder) -> fmt::Result {
        let count = self.counts.iter().map(|(_, count)| count).sum();
        encoder.encode_histogram::<NoLabelSet>(self.sum, count, &self.counts, None)
    }

    fn metric_type(&self) -> MetricType {
        MetricType::Histogram
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_goes_in_the_first_bucket_whose_bound_it_does_not_pass() {
        let mut times = Times::default();
        for (nanos, count) in [(0, 1), (1_000_000, 2), (1_010_000, 3), (100_000_000_000, 4)] {
            times.record(nanos, count);
        }
        let Buckets { sum, counts } = Buckets::of(&times);
        let filled = Vec::from_iter(counts.into_iter().filter(|(_, count)| *count > 0));
        assert_eq!(filled, [(0.0001, 1), (0.001, 2), (0.0025, 3), (f64::INFINITY, 4)]);
        assert!((sum / 400.005 - 1.0).abs() < 0.001, "{sum}");
    }
}
