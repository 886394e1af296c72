//! The run's totals. Percentiles come from the merged histograms, never from agents' percentiles.

use throng_connectors::{Counts, Meter, Times};
use throng_contentmodels::Nanos;
use throng_engine::Tally;
use throng_proto::{Metrics, unpack};

/// What one host has counted in one interval, or all have in the whole run.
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

    pub fn add(&mut self, other: &Self) {
        self.meters.iter_mut().zip(&other.meters).for_each(|(ours, theirs)| ours.add(theirs));
        self.tally.add(&other.tally);
    }

    /// An action that fails to make its item counts as planned, and as failed.
    fn count_unmade(&mut self) {
        for (meter, failed) in self.meters.iter_mut().zip(&self.tally.failed) {
            meter.counts += Counts { planned: *failed, failed: *failed, ..Counts::default() };
        }
    }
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
    pub fn add_report(&mut self, agent: usize, metrics: &Metrics) -> Option<Readings> {
        if metrics.number <= self.agents[agent].reports {
            return None;
        }
        let mut readings = Readings::new(self.outputs.len());
        readings.tally = unpack(&metrics.tally).unwrap_or_default();
        for channel in &metrics.channels {
            let throng_proto::Channel { planned, sent, failed, unsent, bytes, .. } = *channel;
            let [response, service, lag] =
                [&channel.response, &channel.service, &channel.lag].map(|h| Times::decode(h));
            let meter = readings.meters.get_mut(channel.number as usize)?;
            *meter = Meter {
                counts: Counts { planned, sent, failed, unsent, bytes },
                response,
                service,
                lag,
                timers: channel.timers.iter().map(|(n, h)| (n.clone(), Times::decode(h))).collect(),
                failures: channel.failures.clone().into_iter().collect(),
                via: channel.via.iter().cloned().collect(),
            };
            self.credit(agent, channel.number as usize, sent);
        }
        readings.count_unmade();
        self.totals.add(&readings);
        let account = &mut self.agents[agent];
        (account.reports, account.reached) = (metrics.number, metrics.reached);
        account.firings += readings.tally.firings;
        account.actors += readings.tally.actors;
        Some(readings)
    }

    /// Adds what the coordinator's own threads have counted.
    pub fn add_own(&mut self, readings: &mut Readings) {
        readings.count_unmade();
        self.totals.add(readings);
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
