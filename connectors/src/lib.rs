//! Sinks that carry records and frames to files and sockets. Internal to Throng: no stable API.
//!
//! All I/O blocks the calling thread. To add an outside system, write one file with a `parse`
//! function and a `Connector`, and register it in `schemes.rs`.
#![doc(hidden)]

mod chat;
mod endpoint;
mod error;
mod file;
mod framing;
#[cfg(target_os = "linux")]
mod iface;
mod meter;
#[cfg(target_os = "linux")]
mod mmsg;
mod null;
mod patience;
mod pcap;
mod schemes;
mod sink;
mod sip;
mod stdout;
mod stream;
mod target;
mod tcp;
mod udp;

pub use error::{BadTarget, SinkError};
pub use meter::{Counts, Meter, Times};
pub use sink::{Content, Delivery, Item, Reply, Setup, Sink};
pub use target::{Route, Target};
