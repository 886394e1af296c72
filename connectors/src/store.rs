//! Stores: targets that answer `storage` commands. Each is one file that implements [`Store`].
//!
//! A worker has a [`Clerk`] for each, on a thread of its own, which pipelines, times and checks.

pub(crate) mod address;
mod clerk;
mod desk;
mod flights;
pub(crate) mod guard;
mod history;
pub(crate) mod objects;
mod read_back;
pub(crate) mod transfer;

use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use throng_contentmodels::units::MILLISECOND;
use throng_contentmodels::{Nanos, Text};
use throng_datafactories::storage::{Layout, Request, Status};

pub use self::clerk::{Clerk, Finished, Office};
pub(crate) use self::guard::ClaimedKeys;
pub(crate) use self::transfer::{Inbound, Outbound};
use crate::options::Options;
use crate::{BadTarget, Fate, TargetError};

/// The kind of error that a read gets if its key holds another type of value than the output's.
pub(crate) const WRONG_TYPE: &str = "wrong type";

pub struct StoreSetup<'a> {
    /// A relative `dir:` is under this folder.
    pub folder: &'a Path,
    pub layout: &'a Layout,
    pub options: &'a [(String, String)],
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
    pub(crate) lanes: (usize, usize),
    pub(crate) largest_value: u64,
}

impl Abilities {
    pub(crate) const DATABASE: Self = Self {
        keeps_retention: false,
        has_retention_per_field: false,
        early_expiry: 50 * MILLISECOND,
        keeps_importance: false,
        is_per_agent: false,
        lanes: (8, 32),
        largest_value: 64 << 20,
    };
}

/// The options that every store takes.
#[derive(Clone, Copy)]
pub(crate) struct Terms {
    pub connections: usize,
    pub pipeline: usize,
    pub timeout: Duration,
    pub delete_any: bool,
    pub abilities: Abilities,
}

impl Terms {
    pub(crate) fn read(options: &mut Options, abilities: Abilities) -> Result<Self, BadTarget> {
        Ok(Self {
            connections: options.count("connections", 1..=10_000)?.unwrap_or(abilities.lanes.0),
            pipeline: options.count("pipeline", 1..=10_000)?.unwrap_or(abilities.lanes.1),
            timeout: options
                .duration("timeout", Duration::from_secs(10))?
                .max(Duration::from_millis(1)),
            delete_any: options.flag("delete_any")?,
            abilities,
        })
    }

    /// The scenario's connections, and one more for the keys that are read back during the run.
    pub(crate) fn lanes(self) -> usize {
        self.connections + 1
    }
}

/// One command at work, on the connection numbered `lane`.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub lane: usize,
    pub request: &'a Request,
}

/// `Ok`, `NotFound` or `Exists`; or an error whose [`Fate`] says whether it may have taken effect.
pub(crate) type Answer = Result<Status, TargetError>;

/// A client of one store. It tries nothing twice, since that would falsify counts and times.
pub(crate) trait Store: 'static {
    /// Gives `into` the fields that the request reads.
    async fn read(&self, call: Call<'_>, into: &mut Inbound<'_>) -> Answer;

    /// A write, an insert or an update, as the request says.
    async fn write(&self, call: Call<'_>, from: &mut Outbound<'_>) -> Answer;

    async fn delete(&self, call: Call<'_>) -> Answer;

    /// Gives `into` each record, after [`Inbound::begin`].
    async fn scan(&self, call: Call<'_>, into: &mut Inbound<'_>) -> Answer;

    /// Sends something that the store must refuse.
    async fn provoke(&self, call: Call<'_>) -> Answer;

    async fn is_empty(&self) -> Result<bool, TargetError>;

    /// All its keys, or `None` if there are more than `limit`.
    async fn keys(&self, limit: usize) -> Result<Option<Vec<Text>>, TargetError>;

    /// Whether an insert may replace some of what its key holds, as a write does.
    fn insert_replaces(&self) -> bool {
        false
    }

    /// Bytes that sort as the key does in a scan, and that no other key has. `None` if the order of
    /// scans is not known.
    fn scan_position(&self, key: &str) -> Option<Vec<u8>> {
        Some(key.into())
    }

    /// How many of its connections have ended, whether or not a command was on them.
    fn disconnections(&self) -> u64 {
        0
    }

    /// Queues a read or a write with no task of its own, if it can. A task costs more than Redis
    /// takes to answer. The reply comes by [`Store::collect`], with the same `tag`.
    fn post(&self, _call: Call, _tag: usize, _from: &mut Outbound) -> bool {
        false
    }

    /// Waits until there may be something to collect.
    async fn mail(&self) {
        std::future::pending().await
    }

    /// Gives `each` the tag of each reply that has come, and the means to read it.
    fn collect(&self, _each: impl FnMut(usize, &dyn Fn(&Request, &mut Inbound) -> Answer)) {}

    /// Drops a connection that has not answered in time.
    fn abandon(&self, _lane: usize) {}

    /// Whether it may drop any key to make room.
    fn evicts(&self) -> bool {
        false
    }
}

pub(crate) fn found(is_there: bool) -> Status {
    if is_there { Status::Ok } else { Status::NotFound }
}

/// What [`Store::keys`] gives for a listing that asked for one key more than `limit`.
pub(crate) fn unless_over(limit: usize, keys: Vec<Text>) -> Option<Vec<Text>> {
    (keys.len() <= limit).then_some(keys)
}

/// The position of a key in a store whose scans go by a hash of it, and then by the key itself.
pub(crate) fn hashed_position(hash: i64, key: &str) -> Vec<u8> {
    // With its sign bit flipped, a number's bytes sort as the number does.
    [&(hash ^ i64::MIN).to_be_bytes(), key.as_bytes()].concat()
}

/// The store has answered with an error.
pub(crate) fn refusal(cause: impl Display) -> TargetError {
    TargetError::new(format!("the store refused a command: {cause}"), "look in its log")
        .with(Fate::Refused)
}

/// The command was never sent.
pub(crate) fn unreachable(cause: impl Display) -> TargetError {
    TargetError::new(
        format!("cannot reach the store: {cause}"),
        "check its address and that it is up",
    )
}

/// The command was sent, and no answer came.
pub(crate) fn broken(cause: impl Display) -> TargetError {
    TargetError::new(format!("the store's connection broke: {cause}"), "look in its log")
        .with(Fate::Unknown)
}

/// The innermost cause, since clients wrap theirs in words that say little.
pub(crate) fn root_cause<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> &'a dyn std::error::Error {
    std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error)
}

/// A name in SQL or CQL. It is folded to lower case, as YCSB's unquoted ones are.
pub(crate) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.to_lowercase().replace('"', "\"\""))
}

/// Implements `Connector` for a type that has a field `claimed`, `ABILITIES`,
/// `settings(&self, &mut Options)` and `async connect(self, settings, Terms, Layout, PathBuf)`, the
/// last being the run's folder. More of the trait's items may follow.
macro_rules! connector {
    ($target:ty { $($more:item)* }) => {
        impl $crate::target::Connector for $target {
            fn route(&self) -> $crate::Route {
                $crate::Route::Store
            }

            fn abilities(&self) -> Option<$crate::store::Abilities> {
                Some(Self::ABILITIES)
            }

            fn timers(&self, _: &$crate::Content) -> &'static [&'static str] {
                &$crate::metrics::meter::STORE_TIMERS
            }

            fn open(&self, _: &$crate::Setup) -> Result<Box<dyn $crate::Sink>, $crate::TargetError> {
                Err($crate::TargetError::new(format!("`{self}` is a store"), "send it `storage` commands"))
            }

            fn check_options(&self, given: &[(String, String)]) -> Result<(), $crate::BadTarget> {
                let mut options = $crate::options::Options::new(given);
                $crate::store::Terms::read(&mut options, Self::ABILITIES)?;
                self.settings(&mut options)?;
                options.finish()
            }

            fn open_store(&self, setup: &$crate::StoreSetup) -> Result<$crate::Clerk, $crate::TargetError> {
                let mut options = $crate::options::Options::new(setup.options);
                let terms = $crate::store::Terms::read(&mut options, Self::ABILITIES)?;
                let (settings, layout) = (self.settings(&mut options)?, setup.layout.clone());
                let (target, folder) = (self.clone(), setup.folder.to_owned());
                $crate::Clerk::start(terms, layout.clone(), self.claimed.clone(), move || target.connect(settings, terms, layout, folder))
            }

            $($more)*
        }
    };
}
pub(crate) use connector;

/// Declares a store that is named by its servers and a database, with `connector!` for it.
macro_rules! database {
    ($name:ident) => {
        #[derive(Clone)]
        struct $name {
            address: $crate::net::address::Broker,
            claimed: $crate::store::ClaimedKeys,
        }

        impl $name {
            fn at(address: $crate::net::address::Broker) -> Self {
                Self { address, claimed: Default::default() }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(&self.address, f)
            }
        }

        $crate::store::connector!($name {
            fn addresses(&self) -> Vec<String> {
                self.address.addresses()
            }
        });
    };
}
pub(crate) use database;
