//! The interface that results are read back through.

use std::time::Duration;

use tokio::sync::mpsc;

use crate::SinkError;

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
}

/// It gives only what has come since it was opened.
pub trait Source: Send {
    /// Visits what has come, after a short wait if nothing has, and gives whether more is waiting.
    /// After an error it can be polled again.
    fn poll(&mut self, visit: &mut dyn FnMut(Message)) -> Result<bool, SinkError>;
}

/// A source whose tasks run on its caller's thread, while it is polled.
pub(crate) struct Polled {
    pub runtime: tokio::runtime::Runtime,
    pub arrivals: mpsc::Receiver<Result<bytes::Bytes, SinkError>>,
}

impl Source for Polled {
    fn poll(&mut self, visit: &mut dyn FnMut(Message)) -> Result<bool, SinkError> {
        let mut arrived = Vec::new();
        let _ = self.runtime.block_on(async {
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
