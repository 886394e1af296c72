//! The agent: workers that make the bytes. Internal to Throng: no stable API.
//!
//! Workers are threads that share nothing but their agent's pools. The async side only carries
//! messages, so a busy worker cannot make the agent miss a heartbeat.
#![doc(hidden)]

mod courier;
mod gauges;
mod outlet;
mod pacer;
mod prepare;
mod session;
mod worker;

pub use session::{AgentError, Settings, serve};
