//! Sinks that carry records and frames out, sources that read results back, and stores.
//! Internal to Throng: no stable API.
//!
//! All I/O blocks the calling thread. To add an outside system, write one file with a `parse`
//! function and a `Connector`, and register it in `schemes.rs`.
#![doc(hidden)]

pub mod crash;
mod error;
mod metrics;
mod net;
mod options;
mod post;
mod protocols;
mod registry;
mod sink;
mod sinks;
mod source;
mod store;
mod target;

pub use error::{BadTarget, Fate, TargetError};
pub use metrics::histogram::Times;
pub use metrics::meter::{Counts, Meter};
pub use net::endpoint::is_loopback;
pub use protocols::http::gate::Gate;
pub use protocols::http::lines::LineServer;
pub use protocols::schema_registry::Registry;
pub use protocols::sip::examine_sip;
pub use sink::{Content, Delivery, Item, Reply, Setup, Sink};
pub use source::{Message, Source};
pub use store::{Clerk, Finished, Office, StoreSetup};
pub use target::{Route, Target};
