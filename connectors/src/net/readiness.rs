//! Lets an asynchronous task wait on a descriptor that other code reads.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Instant;

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// A socket has an error when the network says that its peer cannot be reached.
const INPUT_OR_ERROR: Interest = Interest::READABLE.add(Interest::ERROR);

pub(crate) struct Readiness(AsyncFd<OwnedFd>);

impl Readiness {
    pub fn of(descriptor: impl AsFd) -> io::Result<Self> {
        let copy = descriptor.as_fd().try_clone_to_owned()?;
        // SAFETY: An `OwnedFd` stays open, and always gives the same descriptor, until it is dropped.
        #[allow(unsafe_code)]
        let registered = unsafe { AsyncFd::register_with_interest(copy, INPUT_OR_ERROR) };
        Ok(Self(registered?))
    }

    /// Waits for new input or an error, or until `deadline`. Input that was there before the last
    /// call returned is not new, so a caller that has left some unread must not wait.
    pub async fn wait(&self, deadline: Instant) {
        let ready = self.0.ready(INPUT_OR_ERROR);
        if deadline > Instant::now()
            && let Ok(Ok(mut ready)) = tokio::time::timeout_at(deadline.into(), ready).await
        {
            ready.clear_ready();
        }
    }
}
