//! The threads that run a scenario's checks on what the agents report.
//!
//! `scoring` serves the observers and `verifying` the stores. Both put the agents' times on one
//! clock and add their counts to the run's state. The checks themselves are in `throng_analysis`.

pub(crate) mod drift;
pub(crate) mod error;
pub(crate) mod queries;
pub(crate) mod scoring;
pub(crate) mod sent_values;
pub(crate) mod verifying;
