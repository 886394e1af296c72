//! `tcp://HOST:PORT` for `chat`: each user has a connection of its own to a real server.
//!
//! The sink only passes requests to a thread that holds the connections. A message is `sent` once
//! every recipient's connection has read it.

mod client;
mod dialect;
mod failure;
mod irc;
mod settings;
mod stanza;
mod switchboard;
mod xmpp;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use mio::{Poll, Waker};
use throng_datafactories::live_chat::Request;

pub(crate) use self::settings::Settings;
use self::switchboard::{Switchboard, WAKER};
use crate::net::endpoint::Endpoint;
use crate::net::wait::Patience;
use crate::{Delivery, Item, Reply, Sink, TargetError, crash};

pub(crate) const TIMERS: &[&str] = &["delivery", "login"];
/// The most that waits for the server on one worker, each request counting for at least
/// [`REQUEST_BYTES`].
const OPEN_BYTES: usize = 32 << 20;
const REQUEST_BYTES: usize = 1024;

/// A request on its way to the switchboard.
struct Incoming {
    time: i64,
    /// As in [`Reply`].
    number: u64,
    request: Request,
    _room: Room,
}

/// A share of [`OPEN_BYTES`], until it is dropped.
struct Room(Arc<AtomicUsize>, usize);

impl Drop for Room {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Relaxed);
    }
}

struct ChatSink {
    endpoint: Endpoint,
    /// `None` once it is closed.
    running: Option<(Sender<Incoming>, JoinHandle<()>)>,
    waker: Waker,
    open_bytes: Arc<AtomicUsize>,
    replies: Receiver<Reply>,
    taken: u64,
}

pub(crate) fn open(
    endpoint: &Endpoint,
    address: SocketAddr,
    options: &[(String, String)],
) -> Result<Box<dyn Sink>, TargetError> {
    let failed = |error| TargetError::network("start a chat with", endpoint, &error);
    let poll = Poll::new().map_err(failed)?;
    let waker = Waker::new(poll.registry(), WAKER).map_err(failed)?;
    let (requests, incoming) = crossbeam_channel::unbounded();
    let (answers, replies) = crossbeam_channel::unbounded();
    let switchboard = Switchboard::new(poll, address, Settings::read(options)?, answers);
    let thread = std::thread::Builder::new().name("chat".into());
    let thread =
        thread.spawn(crash::inherit(move || switchboard.run(&incoming))).map_err(failed)?;
    Ok(Box::new(ChatSink {
        endpoint: endpoint.clone(),
        running: Some((requests, thread)),
        waker,
        open_bytes: Arc::default(),
        replies,
        taken: 0,
    }))
}

impl Sink for ChatSink {
    fn send(&mut self, items: &[Item], patience: &dyn Fn() -> bool) -> Delivery {
        let Some((requests, _)) = &self.running else {
            return Delivery::all_failed(items, TargetError::closed(&self.endpoint));
        };
        let (mut delivery, mut patience) = (Delivery::default(), Patience::new(patience));
        for (position, item) in items.iter().enumerate() {
            while self.open_bytes.load(Relaxed) > OPEN_BYTES {
                // The switchboard also looks for requests unprompted.
                let _ = self.waker.wake();
                if patience.next_wait().is_none() {
                    return Delivery { unsent: (items.len() - position) as u64, ..delivery };
                }
                std::thread::sleep(Duration::from_millis(1));
            }
            let size = item.bytes.len() + REQUEST_BYTES;
            self.open_bytes.fetch_add(size, Relaxed);
            let (time, _room) = (item.time, Room(self.open_bytes.clone(), size));
            let number = self.taken;
            let incoming = Request::decode(item.bytes).map(|request| Incoming {
                time,
                number,
                request,
                _room,
            });
            self.taken += 1;
            if incoming.is_none_or(|incoming| requests.send(incoming).is_err()) {
                delivery.reject(|| TargetError::closed(&self.endpoint));
            }
        }
        let _ = self.waker.wake();
        delivery
    }

    fn replies(&self) -> Option<Receiver<Reply>> {
        Some(self.replies.clone())
    }

    fn close(&mut self) -> Result<(), TargetError> {
        let Some((requests, thread)) = self.running.take() else { return Ok(()) };
        drop(requests);
        let _ = self.waker.wake();
        thread.join().map_err(|_| TargetError::closed(&self.endpoint))
    }
}
