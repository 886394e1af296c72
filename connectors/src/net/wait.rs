//! Waiting on a blocked descriptor without losing touch with the caller.

use std::io;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

pub(crate) const WAKE_INTERVAL: Duration = Duration::from_millis(50);

/// Asks the caller whether to go on, once for each `WAKE_INTERVAL` since the first blocked write.
/// Progress does not reset the interval, so a reader that takes a trickle cannot hold `send`.
pub(crate) struct BlockedWait<'a> {
    ask: &'a dyn Fn() -> bool,
    next_question: Option<Instant>,
}

impl<'a> BlockedWait<'a> {
    pub(crate) fn new(ask: &'a dyn Fn() -> bool) -> Self {
        Self { ask, next_question: None }
    }

    /// How long the next wait may last, or `None` when the caller has given up.
    pub(crate) fn next_wait(&mut self) -> Option<Duration> {
        let now = Instant::now();
        let due = *self.next_question.get_or_insert(now + WAKE_INTERVAL);
        if now < due {
            return Some(due - now);
        }
        self.next_question = Some(now + WAKE_INTERVAL);
        (self.ask)().then_some(WAKE_INTERVAL)
    }
}

/// Returns on readiness, a timeout or a signal alike: the next read or write tells them apart.
pub(crate) fn wait_for(fd: &impl AsFd, events: PollFlags, timeout: Duration) -> io::Result<()> {
    let timeout = Timespec::try_from(timeout).map_err(io::Error::other)?;
    match poll(&mut [PollFd::new(fd, events)], Some(&timeout)) {
        Ok(_) | Err(Errno::INTR) => Ok(()),
        Err(errno) => Err(errno.into()),
    }
}
