//! The plan, and the actors that carry it out. Internal to Throng: no stable API.
//!
//! A run is a set of [`Engine`]s, one for each worker and one for central nets, with a
//! [`SyncServer`] between them. None has a clock or a socket: an engine is told how far it may go,
//! and fills output buffers; [`Report`]s and [`Update`] are carried by whoever hosts them.
#![doc(hidden)]

mod actor;
mod engine;
mod executor;
mod explore;
pub mod limits;
mod load;
mod plan;
mod simulation;
mod sync;
mod tally;

pub use engine::Engine;
pub use executor::stories::CutShort;
pub use explore::{Explored, Subject};
pub use load::changes::{Change, LoadSetting};
pub use plan::roster::Roster;
pub use plan::trace::{Rows, Trace};
pub use plan::{Choice, Entry, Kind, Load, Op, Plan, Program, Remote, Sending, Spawn, agent_pools};
pub use simulation::Simulation;
pub use sync::messages::{Report, Update};
pub use sync::server::SyncServer;
pub use tally::{Failure, Tally};

/// How often a host has its engine count tokens: twice between two reports.
pub const TOKEN_COUNT_GAP: throng_contentmodels::Nanos = 450_000_000;
