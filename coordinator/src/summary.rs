//! `summary.json`. Scripts depend on these names, so none is ever removed or changes its meaning.

use serde::Serialize;

pub const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Passed,
    Failed,
    Degraded,
    Aborted,
}

impl Status {
    pub fn name(self) -> &'static str {
        ["passed", "failed", "degraded", "aborted"][self as usize]
    }
}

#[derive(Debug, Serialize)]
pub struct Summary {
    pub version: u32,
    pub run: String,
    pub name: String,
    pub release: &'static str,
    pub status: Status,
    /// Why the run is degraded or aborted.
    pub reasons: Vec<String>,
    pub warnings: Vec<String>,
    pub seed: u64,
    /// Scenario time at the beginning, to the nanosecond.
    pub start: String,
    pub paced: bool,
    pub reproducible: bool,
    pub wall_seconds: f64,
    pub firings: u64,
    pub actors: u64,
    #[serde(serialize_with = "by_name")]
    pub outputs: Vec<(String, Output)>,
    /// Truth channels and labels.
    #[serde(serialize_with = "by_name")]
    pub truth: Vec<(String, Output)>,
    #[serde(serialize_with = "by_name")]
    pub pools: Vec<(String, Pool)>,
    pub errors: Vec<ActionError>,
    pub agents: Vec<Agent>,
    pub thresholds: Vec<Outcome>,
}

fn by_name<S: serde::Serializer, T: Serialize>(
    entries: &[(String, T)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(entries.iter().map(|(name, entry)| (name, entry)))
}

#[derive(Clone, Debug, Serialize)]
pub struct Output {
    pub planned: u64,
    pub sent: u64,
    pub failed: u64,
    pub unsent: u64,
    pub unknown: u64,
    pub bytes: u64,
    pub response: Option<Times>,
    pub service: Option<Times>,
    pub lag: Option<Times>,
    /// What its connector times besides, such as `delivery`.
    #[serde(flatten)]
    pub timers: std::collections::BTreeMap<String, Option<Times>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub via: Vec<String>,
    /// Of the items that the target had to answer, those that failed, by kind.
    #[serde(skip_serializing_if = "std::collections::BTreeMap::is_empty")]
    pub failures: std::collections::BTreeMap<String, u64>,
}

/// In seconds.
#[derive(Clone, Debug, Serialize)]
pub struct Times {
    pub samples: u64,
    pub mean: f64,
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
    pub p999: f64,
    pub max: f64,
}

#[derive(Debug, Serialize)]
pub struct Pool {
    pub evicted: u64,
}

/// The actions that failed at one place in the scenario.
#[derive(Debug, Serialize)]
pub struct ActionError {
    pub at: String,
    pub message: String,
    pub count: u64,
}

#[derive(Debug, Serialize)]
pub struct Agent {
    pub name: String,
    pub sent: u64,
    pub firings: u64,
    pub actors: u64,
}

#[derive(Debug, Serialize)]
pub struct Outcome {
    pub threshold: String,
    pub passed: bool,
    /// A count, a rate a second, or seconds. Null with no samples.
    pub value: Option<f64>,
    pub samples: u64,
    /// The value as people read it, or "0 samples".
    pub found: String,
}
