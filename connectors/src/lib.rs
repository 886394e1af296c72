//! Sinks that carry records and frames out, sources that read results back, and stores.
//! Internal to Throng: no stable API.
//!
//! All I/O blocks the calling thread. To add an outside system, write one file with a `parse`
//! function and a `Connector`, and register it in `schemes.rs`.
#![doc(hidden)]

mod broker;
mod chat;
pub mod crash;
mod endpoint;
mod error;
mod file;
mod framing;
mod http;
#[cfg(target_os = "linux")]
mod iface;
#[cfg(feature = "kafka")]
mod kafka;
mod meter;
#[cfg(target_os = "linux")]
mod mmsg;
mod nats;
mod null;
mod options;
mod patience;
mod pcap;
mod post;
mod registry;
mod schemes;
mod sink;
mod sip;
mod source;
mod stdout;
mod store;
mod stream;
mod tail;
mod target;
mod tcp;
mod times;
mod tls;
mod udp;

pub use endpoint::is_loopback;
pub use error::{BadTarget, Fate, SinkError};
pub use http::gate::Gate;
pub use http::lines::LineServer;
pub use meter::{Counts, Meter};
pub use registry::Registry;
pub use sink::{Content, Delivery, Item, Reply, Setup, Sink};
pub use sip::examine_sip;
pub use source::{Message, Source};
pub use store::{Clerk, Finished, Office, StoreSetup};
pub use target::{Route, Target};
pub use times::Times;
