//! Writes items to a byte stream and counts exactly which of them it took.
//!
//! When the caller gives up in the middle of an item, the reader already has its start, so it can
//! no longer be withheld. It counts as sent, and its tail is owed: the next `send` or `finish`
//! writes that first. If the tail can never be written, that later call gives an error, as it
//! does for bytes that the kernel took and could not deliver.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::time::{Duration, Instant};

use crate::net::wait::BlockedWait;
use crate::sinks::framing::Framing;
use crate::{Content, Delivery, Item, TargetError};

/// Items are copied into chunks of at most this size. For small items that is cheaper than a
/// vectored write, which takes at most 1024 of them a call.
const CHUNK_BYTES: usize = 1 << 20;
const FINISH_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) trait Writable: Write {
    /// May return early.
    fn wait_until_writable(&mut self, timeout: Duration) -> io::Result<()>;
}

pub(crate) struct Stream<O> {
    pub(crate) writer: O,
    framing: Framing,
    /// What must precede the next item: the header, or the tail of a half-written item.
    owed: Vec<u8>,
    chunk: Vec<u8>,
    staged: Vec<Staged>,
    whole_length: u64,
}

/// An item in the chunk.
struct Staged {
    end: usize,
    item_bytes: usize,
}

enum Interruption {
    GaveUp,
    Failed(io::Error),
}

impl<O: Writable> Stream<O> {
    pub(crate) fn new(writer: O, content: &Content) -> Self {
        Self::framed(writer, content, Framing::of(content))
    }

    pub(crate) fn framed(writer: O, content: &Content, framing: Framing) -> Self {
        let owed = framing.header(content);
        Self { writer, framing, owed, chunk: Vec::new(), staged: Vec::new(), whole_length: 0 }
    }

    /// The stream's length at the end of its header or last sent item, whichever is later.
    pub(crate) fn whole_length(&self) -> u64 {
        self.whole_length
    }

    /// After an error the stream is unusable, and the caller fails the items not yet counted.
    pub(crate) fn send(
        &mut self,
        items: &[Item],
        keep_waiting: &dyn Fn() -> bool,
        delivery: &mut Delivery,
    ) -> io::Result<()> {
        match self.write_items(items, &mut BlockedWait::new(keep_waiting), delivery) {
            Ok(()) => {}
            Err(Interruption::GaveUp) => delivery.shed_rest(items),
            Err(Interruption::Failed(error)) => return Err(error),
        }
        Ok(())
    }

    /// Writes what is still owed, waiting a bounded time.
    pub(crate) fn finish(
        &mut self,
        name: impl Display,
        describe: impl FnOnce(&io::Error) -> TargetError,
    ) -> Result<(), TargetError> {
        let deadline = Instant::now() + FINISH_TIMEOUT;
        match self.write_owed(&mut BlockedWait::new(&|| Instant::now() < deadline)) {
            Ok(()) => Ok(()),
            Err(Interruption::Failed(error)) => Err(describe(&error)),
            Err(Interruption::GaveUp) => Err(TargetError::new(
                format!("{name} stopped reading, so the last item counted as sent is cut short"),
                "lower the rate, or find out why the reader stalled",
            )),
        }
    }

    fn write_items(
        &mut self,
        items: &[Item],
        keep_waiting: &mut BlockedWait,
        delivery: &mut Delivery,
    ) -> Result<(), Interruption> {
        self.write_owed(keep_waiting)?;
        for item in items {
            match self.framing.append(item, &mut self.chunk) {
                Ok(()) => {
                    self.staged.push(Staged { end: self.chunk.len(), item_bytes: item.bytes.len() })
                }
                Err(unfit) => delivery.reject(|| unfit.into()),
            }
            if self.chunk.len() >= CHUNK_BYTES {
                self.write_chunk(keep_waiting, delivery)?;
            }
        }
        self.write_chunk(keep_waiting, delivery)
    }

    fn write_owed(&mut self, keep_waiting: &mut BlockedWait) -> Result<(), Interruption> {
        let (written, outcome) = write_while_waiting(&mut self.writer, &self.owed, keep_waiting);
        self.owed.drain(..written);
        if !matches!(outcome, Err(Interruption::Failed(_))) {
            self.whole_length += written as u64;
        }
        outcome
    }

    fn write_chunk(
        &mut self,
        keep_waiting: &mut BlockedWait,
        delivery: &mut Delivery,
    ) -> Result<(), Interruption> {
        let (written, outcome) = write_while_waiting(&mut self.writer, &self.chunk, keep_waiting);
        let may_resume = matches!(outcome, Err(Interruption::GaveUp));
        let mut counted = 0;
        for Staged { end, item_bytes } in self.staged.drain(..) {
            if end > written {
                if may_resume && counted < written {
                    self.owed.extend_from_slice(&self.chunk[written..end]);
                    delivery.count_sent(item_bytes);
                    counted = written;
                }
                break;
            }
            delivery.count_sent(item_bytes);
            counted = end;
        }
        self.whole_length += counted as u64;
        self.chunk.clear();
        outcome
    }
}

/// Gives the number of bytes written, and the reason if that is not all of them.
fn write_while_waiting(
    writer: &mut impl Writable,
    bytes: &[u8],
    keep_waiting: &mut BlockedWait,
) -> (usize, Result<(), Interruption>) {
    let mut written = 0;
    while written < bytes.len() {
        let step = match writer.write(&bytes[written..]) {
            Ok(0) => Err(ErrorKind::WriteZero.into()),
            Err(error) if error.kind() == ErrorKind::Interrupted => Ok(0),
            Err(error) if error.kind() == ErrorKind::WouldBlock => match keep_waiting.next_wait() {
                Some(timeout) => writer.wait_until_writable(timeout).map(|()| 0),
                None => return (written, Err(Interruption::GaveUp)),
            },
            result => result,
        };
        match step {
            Ok(count) => written += count,
            Err(error) => return (written, Err(Interruption::Failed(error))),
        }
    }
    (written, Ok(()))
}
