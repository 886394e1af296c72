//! Scoring what a system gave against the truth, and statistics. Internal to Throng: no stable API.
//!
//! It is handed the time, so a live run and `throng score` share it.
#![doc(hidden)]

mod history;
mod matching;
mod number;
mod observations;
mod score;
mod scorer;
pub mod statistics;
mod verifier;
mod windows;

pub use history::{Access, AccessKind, History, Version};
pub use observations::{Expected, Findings, Found, Observations, Outage, Totals, WindowResult};
pub use score::{Error as MistakeKind, Figure, Mistake, MistakeCount, Rule, Score, Verdicts};
pub use scorer::Scorer;
pub use verifier::{Verification, Verifier};
