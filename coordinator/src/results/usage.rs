//! What agents use of their machines.

use std::collections::BTreeMap;

use throng_proto::Usage;
use throng_warehouse::Sample;

/// What one agent has used since the start of a run.
#[derive(Clone, Default)]
pub(crate) struct Used {
    pub cpu_seconds: f64,
    /// The resident bytes at its last report.
    pub memory: u64,
    /// Bytes sent and received, by interface.
    pub network: BTreeMap<String, [u64; 2]>,
}

impl Used {
    pub fn add(&mut self, usage: &Usage) {
        self.cpu_seconds += usage.cpu as f64 / 1e9;
        self.memory = usage.memory;
        for interface in &usage.interfaces {
            let [sent, received] = self.network.entry(interface.name.clone()).or_default();
            (*sent, *received) = (*sent + interface.sent, *received + interface.received);
        }
    }
}

pub(crate) fn samples(usage: &Usage) -> impl Iterator<Item = Sample> {
    let sample = |resource, instance: &str, metric, value| Sample {
        resource,
        instance: instance.into(),
        metric,
        value,
    };
    let network = usage.interfaces.iter().flat_map(move |interface| {
        [("sent_bytes", interface.sent), ("received_bytes", interface.received)]
            .map(|(metric, bytes)| sample("network", &interface.name, metric, bytes as f64))
    });
    network.chain([
        sample("cpu", "", "seconds", usage.cpu as f64 / 1e9),
        sample("memory", "", "resident_bytes", usage.memory as f64),
    ])
}
