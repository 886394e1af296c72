//! The plan, and the actors that carry it out. Internal to Throng: no stable API.
//!
//! A run is a set of [`Engine`]s, one for each worker and one for central nets, with a
//! [`SyncServer`] between them. None has a clock or a socket: an engine is told how far it may go,
//! and fills output buffers; [`Report`]s and [`Update`] are carried by whoever hosts them.
#![doc(hidden)]

mod actor;
mod arrivals;
mod changes;
mod cluster_pools;
mod engine;
mod exchange;
pub mod limits;
mod messages;
mod perform;
mod plan;
mod send;
mod share;
mod simulation;
mod spacing;
mod stage;
mod steering;
mod stories;
mod sync_client;
mod sync_server;
mod tally;
mod untimed;
mod waiting;

pub use changes::{Change, LoadSetting};
pub use engine::Engine;
pub use messages::{Report, Update};
pub use plan::roster::Roster;
pub use plan::trace::{Rows, Trace};
pub use plan::{Choice, Entry, Kind, Load, Op, Plan, Program, Remote, Sending, Spawn, agent_pools};
pub use simulation::Simulation;
pub use stories::CutShort;
pub use sync_server::SyncServer;
pub use tally::{Failure, Tally};
pub use untimed::{Explored, Subject};

/// How often a host has its engine count tokens: twice between two reports.
pub const TOKEN_COUNT_GAP: throng_contentmodels::Nanos = 450_000_000;
