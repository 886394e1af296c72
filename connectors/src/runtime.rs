//! The single-threaded runtime on which a client or a source does its I/O.

use tokio::runtime::Runtime;

use crate::crash::Owner;
use crate::error::TargetError;

/// A panic on one of its blocking threads is reported under the owner of the calling thread.
pub(crate) fn runtime() -> Result<Runtime, TargetError> {
    let owner = Owner::current();
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let built = builder.enable_all().on_thread_start(move || owner.adopt()).build();
    built.map_err(|error| {
        TargetError::new(format!("cannot start a client: {error}"), "raise `ulimit -n`")
    })
}
