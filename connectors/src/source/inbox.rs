//! A source whose messages are pushed to us, as those of HTTP and NATS are.
//!
//! A thread of its own receives the messages and notes when each arrived. The time that the
//! observer takes to decode them is therefore not added to the pipeline's latency.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use tokio::runtime::Runtime;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::{MAX_MESSAGE_BYTES, MAX_POLL_MESSAGES, Message, POLL_TIMEOUT, Progress, Source};
use crate::crash;
use crate::error::TargetError;

/// The most bytes that wait to be decoded. Beyond them, the receiving thread waits too.
const CAPACITY: usize = 4 * MAX_MESSAGE_BYTES;
/// What an entry takes of the capacity besides its message.
const ENTRY_BYTES: usize = 128;

enum Event {
    Message(Bytes),
    CaughtUp,
    /// Only moves the time on, so that a run can end while its source is silent.
    Tick,
    Error(TargetError),
}

struct Entry {
    event: Event,
    at: Instant,
    _room: Option<OwnedSemaphorePermit>,
}

/// The receiving thread's end of an [`Inbox`].
#[derive(Clone)]
pub(crate) struct InboxSender {
    entries: crossbeam_channel::Sender<Entry>,
    room: Arc<Semaphore>,
}

impl InboxSender {
    /// Returns false if the observer has stopped reading.
    pub async fn message(&self, value: Bytes) -> bool {
        self.push(value.len(), Event::Message(value)).await
    }

    /// Records that nothing is waiting to be received. This queues behind any message that waits
    /// for room, so a full inbox shows as a time in which the source was not up to date.
    pub async fn caught_up(&self) {
        self.push(0, Event::CaughtUp).await;
    }

    pub async fn error(&self, error: TargetError) {
        self.push(0, Event::Error(error)).await;
    }

    async fn push(&self, bytes: usize, event: Event) -> bool {
        let size = (bytes + ENTRY_BYTES).min(CAPACITY) as u32;
        let room = self.room.clone().acquire_many_owned(size).await.ok();
        self.entries.send(Entry { event, at: Instant::now(), _room: room }).is_ok()
    }
}

pub(crate) struct Inbox {
    entries: crossbeam_channel::Receiver<Entry>,
    progress: Progress,
    /// Dropping this ends the receiving thread.
    _stop: oneshot::Sender<()>,
}

impl Inbox {
    /// Runs the future that `receive` gives on a new thread, until the inbox is dropped.
    pub fn start<F>(runtime: Runtime, receive: impl FnOnce(InboxSender) -> F) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (sender, entries) = crossbeam_channel::unbounded();
        let (stop, stopped) = oneshot::channel();
        let progress = Progress::starting_now();
        let sender = InboxSender { entries: sender, room: Semaphore::new(CAPACITY).into() };
        let receiving = receive(sender.clone());
        let ticking = async move {
            while sender.push(0, Event::Tick).await {
                tokio::time::sleep(POLL_TIMEOUT).await;
            }
        };
        crash::spawn(move || {
            runtime.block_on(async {
                tokio::select! {
                    _ = async { tokio::join!(receiving, ticking) } => {}
                    _ = stopped => {}
                }
            });
        });
        Self { entries, progress, _stop: stop }
    }
}

impl Source for Inbox {
    fn poll(&mut self, visit: &mut dyn FnMut(Message)) -> Result<(), TargetError> {
        let first = self.entries.recv_timeout(POLL_TIMEOUT).ok();
        for entry in first.into_iter().chain(self.entries.try_iter()).take(MAX_POLL_MESSAGES) {
            self.progress.read_until = entry.at;
            match entry.event {
                Event::Message(value) => {
                    visit(Message {
                        value: &value,
                        received_at: Some(entry.at),
                        ..Message::default()
                    });
                }
                Event::CaughtUp => {
                    // The caller measures the time from each of these to the next.
                    self.progress.caught_up_at = entry.at;
                    break;
                }
                Event::Tick => {}
                Event::Error(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn progress(&self) -> Progress {
        self.progress
    }
}
