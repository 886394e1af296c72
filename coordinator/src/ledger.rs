//! The run's totals. Percentiles come from the merged histograms, never from agents' percentiles.

use throng_connectors::{Counts, Meter, Times};
use throng_contentmodels::Nanos;
use throng_engine::Tally;
use throng_proto::{Metrics, Usage, unpack};
use throng_warehouse::{Histogram, Sample};

use crate::usage::Used;

/// What the coordinator has counted in one interval, or all hosts have in the whole run.
#[derive(Clone, Default)]
pub(crate) struct Readings {
    /// By channel.
    pub meters: Vec<Meter>,
    pub tally: Tally,
}

impl Readings {
    pub fn new(channels: usize) -> Self {
        Self { meters: vec![Meter::default(); channels], tally: Tally::default() }
    }
}

/// What one host has counted in one interval, with its histograms left encoded for the warehouse.
#[derive(Default)]
pub(crate) struct Entry {
    /// By channel.
    pub counts: Vec<Counts>,
    /// Each with its channel and name. None is empty.
    pub histograms: Vec<(usize, String, Vec<u8>)>,
    pub tally: Tally,
    pub usage: Option<Usage>,
    /// The observers', ready to store.
    pub scores: (Vec<Sample>, Vec<Histogram>),
}

pub(crate) struct Ledger {
    pub totals: Readings,
    pub agents: Vec<Account>,
    /// Whether each channel is an output, as opposed to truth or labels.
    outputs: Vec<bool>,
}

#[derive(Clone, Default)]
pub(crate) struct Account {
    /// The number of its last report.
    reports: u64,
    pub sent: u64,
    pub firings: u64,
    pub actors: u64,
    pub reached: Nanos,
    pub used: Option<Used>,
}

impl Ledger {
    pub fn new(outputs: Vec<bool>, agents: usize) -> Self {
        Self {
            totals: Readings::new(outputs.len()),
            agents: vec![Account::default(); agents],
            outputs,
        }
    }

    /// Adds an agent's report and gives what it held, unless it has been added before.
    pub fn add_report(&mut self, agent: usize, metrics: &Metrics) -> Option<Entry> {
        if metrics.number <= self.agents[agent].reports {
            return None;
        }
        let (mut counts, mut histograms) = (vec![Counts::default(); self.outputs.len()], vec![]);
        for channel in &metrics.channels {
            let throng_proto::Channel { planned, sent, failed, unsent, bytes, .. } = *channel;
            let number = channel.number as usize;
            let Some(total) = self.totals.meters.get_mut(number) else { continue };
            counts[number] = Counts { planned, sent, failed, unsent, bytes, ..Counts::default() };
            let mut add = |name: &str, total: &mut Times, encoded: &[u8]| {
                total.add_encoded(encoded);
                histograms
                    .extend((!encoded.is_empty()).then(|| (number, name.into(), encoded.into())));
            };
            add("response", &mut total.response, &channel.response);
            add("service", &mut total.service, &channel.service);
            add("lag", &mut total.lag, &channel.lag);
            for (name, encoded) in &channel.timers {
                add(name, total.timers.entry(name.clone()).or_default(), encoded);
            }
            for (kind, count) in &channel.failures {
                *total.failures.entry(kind.clone()).or_default() += count;
            }
            for (status, count) in &channel.statuses {
                *total.statuses.entry(*status).or_default() += count;
            }
            total.add_outcomes(&channel.outcomes);
            total.via.extend(channel.via.iter().cloned());
            self.credit(agent, number, sent);
        }
        let tally: Tally = unpack(&metrics.tally).unwrap_or_default();
        let account = &mut self.agents[agent];
        (account.reports, account.reached) = (metrics.number, metrics.reached);
        account.firings += tally.firings;
        account.actors += tally.actors;
        let usage = metrics.usage.clone();
        usage.iter().for_each(|usage| account.used.get_or_insert_default().add(usage));
        Some(self.count(Entry { counts, histograms, tally, usage, ..Entry::default() }))
    }

    /// Adds what the coordinator's own threads have counted.
    pub fn add_own(&mut self, Readings { meters, tally }: Readings) -> Entry {
        let mut entry = Entry { tally, ..Entry::default() };
        for (number, mut meter) in meters.into_iter().enumerate() {
            entry.counts.push(std::mem::take(&mut meter.counts));
            let times = meter.times().filter(|(_, times)| !times.0.is_empty());
            entry.histograms.extend(times.map(|(name, t)| (number, name.into(), t.encode())));
            self.totals.meters[number].add(&meter);
        }
        self.count(entry)
    }

    /// An action that fails to make its item counts as planned, and as failed.
    fn count(&mut self, mut entry: Entry) -> Entry {
        for (counts, failed) in entry.counts.iter_mut().zip(&entry.tally.failed) {
            *counts += Counts { planned: *failed, failed: *failed, ..Counts::default() };
        }
        for (total, counts) in self.totals.meters.iter_mut().zip(&entry.counts) {
            total.counts += *counts;
        }
        self.totals.tally.add(&entry.tally);
        entry
    }

    pub fn credit(&mut self, agent: usize, channel: usize, sent: u64) {
        self.agents[agent].sent += if self.outputs[channel] { sent } else { 0 };
    }
}

#[cfg(test)]
mod tests {
    use throng_contentmodels::units::{MILLISECOND, SECOND};

    use super::*;

    fn report(samples: u64, each: Nanos) -> Metrics {
        let mut response = Times::default();
        response.record(each, samples);
        let channel = throng_proto::Channel {
            planned: samples,
            sent: samples,
            response: response.encode().into(),
            ..Default::default()
        };
        Metrics { number: 1, channels: vec![channel], ..Metrics::default() }
    }

    #[test]
    fn c1_percentiles_are_of_the_merged_samples_and_a_repeat_changes_nothing() {
        let mut ledger = Ledger::new(vec![true], 2);
        assert!(ledger.add_report(0, &report(9900, MILLISECOND)).is_some());
        assert!(ledger.add_report(1, &report(100, SECOND)).is_some());
        assert!(ledger.add_report(1, &report(100, SECOND)).is_none());
        let Meter { counts, response, .. } = &ledger.totals.meters[0];
        assert_eq!((counts.sent, response.0.len(), ledger.agents[1].sent), (10_000, 10_000, 100));
        assert!(response.0.equivalent(response.0.value_at_quantile(0.95), MILLISECOND as u64));
        assert!(response.0.equivalent(response.0.value_at_quantile(0.995), SECOND as u64));
    }
}
