//! Stores: targets that answer `storage` commands. Each is one file that implements [`Store`].
//!
//! A worker has a [`Clerk`] for each, on a thread of its own, which pipelines, times and checks.

mod address;
#[cfg(feature = "cassandra")]
pub(crate) mod cassandra;
mod clerk;
mod desk;
pub(crate) mod dir;
mod flights;
pub(crate) mod memory;
#[cfg(feature = "mongodb")]
pub(crate) mod mongo;
mod objects;
pub(crate) mod postgres;
pub(crate) mod redis;
#[cfg(feature = "s3")]
pub(crate) mod s3;
mod transfer;

use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use throng_datafactories::storage::{Layout, Request, Status};

pub use self::clerk::{Clerk, Finished, Office};
use self::transfer::{Inbound, Outbound};
use crate::options::Options;
use crate::{BadTarget, Fate, SinkError};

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
    pub keeps_importance: bool,
    /// Each agent has one of its own.
    pub is_per_agent: bool,
    /// The default `connections` and `pipeline`.
    pub(crate) lanes: (usize, usize),
    pub(crate) largest_value: u64,
}

impl Abilities {
    const DATABASE: Self = Self {
        keeps_retention: false,
        keeps_importance: false,
        is_per_agent: false,
        lanes: (8, 32),
        largest_value: 64 << 20,
    };
}

/// The options that every store takes.
#[derive(Clone, Copy)]
pub(crate) struct Terms {
    connections: usize,
    pipeline: usize,
    timeout: Duration,
    delete_any: bool,
    largest_value: u64,
}

impl Terms {
    fn read(options: &mut Options, abilities: Abilities) -> Result<Self, BadTarget> {
        Ok(Self {
            connections: options.count("connections", 1..=10_000)?.unwrap_or(abilities.lanes.0),
            pipeline: options.count("pipeline", 1..=10_000)?.unwrap_or(abilities.lanes.1),
            timeout: options
                .duration("timeout", Duration::from_secs(10))?
                .max(Duration::from_millis(1)),
            delete_any: options.flag("delete_any")?,
            largest_value: abilities.largest_value,
        })
    }
}

/// One command at work, on the connection numbered `lane`.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    lane: usize,
    request: &'a Request,
}

/// `Ok`, `NotFound` or `Exists`; or an error whose [`Fate`] says whether it may have taken effect.
type Answer = Result<Status, SinkError>;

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

    async fn is_empty(&self) -> Result<bool, SinkError>;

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

fn found(is_there: bool) -> Status {
    if is_there { Status::Ok } else { Status::NotFound }
}

/// The store has answered with an error.
fn refusal(cause: impl Display) -> SinkError {
    SinkError::new(format!("the store refused a command: {cause}"), "look in its log")
        .with(Fate::Refused)
}

/// The command was never sent.
fn unreachable(cause: impl Display) -> SinkError {
    SinkError::new(
        format!("cannot reach the store: {cause}"),
        "check its address and that it is up",
    )
}

/// The command was sent, and no answer came.
fn broken(cause: impl Display) -> SinkError {
    SinkError::new(format!("the store's connection broke: {cause}"), "look in its log")
        .with(Fate::Unknown)
}

/// The innermost cause, since clients wrap theirs in words that say little.
fn root_cause<'a>(error: &'a (dyn std::error::Error + 'static)) -> &'a dyn std::error::Error {
    std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error)
}

/// A name in SQL or CQL. It is folded to lower case, as YCSB's unquoted ones are.
fn quoted(name: &str) -> String {
    format!("\"{}\"", name.to_lowercase().replace('"', "\"\""))
}

/// Implements `Connector` for a type that has `ABILITIES`, `settings(&self, &mut Options)` and
/// `async connect(self, settings, Terms, Layout, PathBuf)`, the last being the run's folder. More
/// of the trait's items may follow.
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
                &$crate::meter::STORE_TIMERS
            }

            fn open(&self, _: &$crate::Setup) -> Result<Box<dyn $crate::Sink>, $crate::SinkError> {
                Err($crate::SinkError::new(format!("`{self}` is a store"), "send it `storage` commands"))
            }

            fn check_options(&self, given: &[(String, String)]) -> Result<(), $crate::BadTarget> {
                let mut options = $crate::options::Options::new(given);
                $crate::store::Terms::read(&mut options, Self::ABILITIES)?;
                self.settings(&mut options)?;
                options.finish()
            }

            fn open_store(&self, setup: &$crate::StoreSetup) -> Result<$crate::Clerk, $crate::SinkError> {
                let mut options = $crate::options::Options::new(setup.options);
                let terms = $crate::store::Terms::read(&mut options, Self::ABILITIES)?;
                let (settings, layout) = (self.settings(&mut options)?, setup.layout.clone());
                let (target, folder) = (self.clone(), setup.folder.to_owned());
                $crate::Clerk::start(terms, layout.clone(), move || target.connect(settings, terms, layout, folder))
            }

            $($more)*
        }
    };
}
use connector;

/// Declares a store that is named by its servers and a database, with `connector!` for it.
macro_rules! database {
    ($name:ident) => {
        #[derive(Clone)]
        struct $name($crate::broker::Broker);

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(&self.0, f)
            }
        }

        $crate::store::connector!($name {
            fn addresses(&self) -> Vec<String> {
                self.0.addresses()
            }
        });
    };
}
use database;
