//! Keeps the engines of a run in step.
//!
//! Each engine sends the sync server reports, and gets updates back. An update carries a barrier,
//! which says how far in scenario time the engine may go, and any messages and dispatched work.
//! Engines never talk to each other directly.

pub(crate) mod client;
pub(crate) mod messages;
pub(crate) mod pool_server;
pub(crate) mod server;
