//! The one driver of every target that answers.
//!
//! Each worker has a driver for each such output, on a thread of its own. The worker submits
//! requests in batches through a [`Driver`]. They wait in the [queue](queue), which sheds those that
//! have waited too long. The [dispatcher](dispatcher) hands them to the protocol's
//! [client](crate::Client) within its limits, and times them out. Every request then comes back to
//! the [`Host`] as exactly one [`Completion`](crate::Completion), whatever the target does.
//!
//! A slow target holds up only its own driver. In a paced run the worker never waits for it, and in
//! virtual time the worker waits until the target has gone silent.

pub(crate) mod context;
pub(crate) mod dispatcher;
mod event_loop;
mod handle;
pub(crate) mod in_flight;
mod queue;
#[cfg(test)]
mod tests;

pub use self::context::{Context, Host};
pub use self::dispatcher::with_timeout;
pub use self::handle::Driver;
pub use self::in_flight::{InFlight, Slot};
pub use self::queue::{Requests, Submission};
