//! What each kind of store can do, and the options that all of them take.

use std::time::Duration;

use throng_contentmodels::Nanos;
use throng_contentmodels::units::MILLISECOND;

use crate::BadTarget;
use crate::options::Options;

const TIMEOUT: Duration = Duration::from_secs(10);
/// Connecting may take several round trips and make a table. It has `timeout` but at least the
/// first of these, and the second if no `timeout` is given.
const CONNECT_TIMEOUT: (Duration, Duration) = (Duration::from_secs(2), Duration::from_secs(30));

/// How a worker checks what it has written.
#[derive(Clone, Copy)]
pub struct ReadBackOptions {
    /// The most keys that it reads back.
    pub most_keys: usize,
    /// The store is a cache, which may drop any key.
    pub evicts: bool,
}

/// What a kind of store can do, and how it is best driven.
#[derive(Clone, Copy)]
pub struct Abilities {
    pub keeps_retention: bool,
    /// A write sets or clears the retention of the fields that it writes, and of no others.
    pub(crate) has_retention_per_field: bool,
    /// How long before the end of its retention a value may be dropped.
    pub(crate) early_expiry: Nanos,
    pub keeps_importance: bool,
    /// Each agent has one of its own.
    pub is_per_agent: bool,
    /// The default `connections` and `pipeline`.
    pub(crate) default_connections: usize,
    pub(crate) default_pipeline: usize,
    pub(crate) largest_value: u64,
}

impl Abilities {
    pub(crate) const DATABASE: Self = Self {
        keeps_retention: false,
        has_retention_per_field: false,
        early_expiry: 50 * MILLISECOND,
        keeps_importance: false,
        is_per_agent: false,
        default_connections: 8,
        default_pipeline: 32,
        largest_value: 64 << 20,
    };
}

/// The options that every store takes.
#[derive(Clone, Copy)]
pub(crate) struct StoreOptions {
    pub connections: usize,
    pub pipeline: usize,
    pub timeout: Duration,
    /// How long connecting may take.
    pub connect_timeout: Duration,
    pub delete_any: bool,
    pub abilities: Abilities,
}

impl StoreOptions {
    pub(crate) fn read(options: &mut Options, abilities: Abilities) -> Result<Self, BadTarget> {
        let given = options.optional_duration("timeout")?;
        Ok(Self {
            connections: options
                .count("connections", 1..=10_000)?
                .unwrap_or(abilities.default_connections),
            pipeline: options.count("pipeline", 1..=10_000)?.unwrap_or(abilities.default_pipeline),
            timeout: given.unwrap_or(TIMEOUT).max(Duration::from_millis(1)),
            connect_timeout: given.map_or(CONNECT_TIMEOUT.1, |given| given.max(CONNECT_TIMEOUT.0)),
            delete_any: options.flag("delete_any")?,
            abilities,
        })
    }

    /// The scenario's connections, and one more for the keys that are read back during the run.
    pub(crate) fn total_connections(self) -> usize {
        self.connections + 1
    }
}
