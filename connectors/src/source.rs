//! The interface that results are read back through.

use std::time::Duration;

use tokio::runtime::Runtime;
use tokio::sync::mpsc;

use crate::TargetError;

/// The longest that a source waits for a message before it returns.
pub(crate) const WAIT: Duration = Duration::from_millis(20);
/// The most messages in one poll.
pub(crate) const AT_ONCE: usize = 2000;
/// The most bytes in a line of a file or the body of a callback.
pub(crate) const MESSAGE_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct Message<'a> {
    pub value: &'a [u8],
    pub key: Option<&'a [u8]>,
    pub partition: i32,
    /// It has no value at all, which deletes what its key held.
    pub is_tombstone: bool,
}

/// It gives only what has come since it was opened.
pub trait Source: Send {
    /// Visits what has come, after a short wait if nothing has, and gives whether more is waiting.
    /// After an error it can be polled again.
    fn poll(&mut self, visit: &mut dyn FnMut(Message)) -> Result<bool, TargetError>;

    /// What it would have failed to read if the run ended now. Its silence then shows nothing.
    fn unread(&self) -> Option<TargetError> {
        None
    }
}

/// A source whose tasks run on its caller's thread, while it is polled.
pub(crate) struct Polled {
    /// `None` once it is being dropped.
    runtime: Option<Runtime>,
    arrivals: Arrivals,
}

type Arrivals = mpsc::Receiver<Result<bytes::Bytes, TargetError>>;

impl Polled {
    pub fn new(runtime: Runtime, arrivals: Arrivals) -> Self {
        Self { runtime: Some(runtime), arrivals }
    }
}

/// An agent's async side drops the sources of a run that never starts, and there a runtime that
/// waits for its threads would panic.
impl Drop for Polled {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

impl Source for Polled {
    fn poll(&mut self, visit: &mut dyn FnMut(Message)) -> Result<bool, TargetError> {
        let Some(runtime) = &self.runtime else { return Ok(false) };
        let mut arrived = Vec::new();
        let _ = runtime.block_on(async {
            tokio::time::timeout(WAIT, self.arrivals.recv_many(&mut arrived, AT_ONCE)).await
        });
        let mut outcome = Ok(!self.arrivals.is_empty());
        for arrival in arrived {
            match arrival {
                Ok(value) => visit(Message { value: &value, ..Message::default() }),
                Err(error) => outcome = Err(error),
            }
        }
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::runtime;

    #[test]
    fn a_polled_source_may_be_dropped_by_a_task() {
        let source = Polled::new(runtime().unwrap(), mpsc::channel(1).1);
        runtime().unwrap().block_on(async move { drop(source) });
    }
}
