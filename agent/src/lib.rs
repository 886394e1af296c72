//! The agent: workers that make the bytes. Internal to Throng: no stable API.
//!
//! Workers are threads that share nothing but their agent's pools. The async side only carries
//! messages, so a busy worker cannot make the agent miss a heartbeat.
#![doc(hidden)]

mod allowance;
mod courier;
mod csv_rows;
mod dialer;
mod exits;
mod expectations;
mod gauges;
mod inputs;
mod live_truth;
mod opening;
mod outlet;
mod pacer;
mod prepare;
mod pump;
mod reader;
mod running;
mod session;
mod stores;
mod usage;
mod watching;
mod worker;

pub use allowance::Allowance;
pub use dialer::{Connecting, Credentials, Dialer, Line, LineError};
pub use session::{Settings, serve};
