//! A worker's connection to one network output, on a thread of its own.
//!
//! A slow target holds up only this thread. A paced run then sheds what has grown too old, as
//! `unsent`; an unpaced one waits, unless the target takes nothing at all for a long time.

use std::sync::Arc;
use std::sync::atomic::{
    AtomicBool, AtomicI64, AtomicUsize,
    Ordering::{Acquire, Relaxed, Release},
};
use std::thread::JoinHandle;

use crossbeam_channel::{Receiver, Sender, never, select};
use throng_connectors::{Delivery, Item, Reply, Sink};
use throng_contentmodels::Nanos;
use throng_contentmodels::units::{SECOND, show};
use throng_datafactories::Batch;
use throng_proto::Timeline;

use crate::gauges::Gauges;
use crate::pacer::{HEAD_START, MAX_LAG, TICK};

/// The most that waits for one connection. An unpaced worker has no need to get far ahead, and what
/// it has made is sent faster while it is still in the cache.
const QUEUE_BYTES: usize = 16 << 20;
const UNPACED_QUEUE_BYTES: usize = 1 << 20;
/// Waiting batches are joined into one send up to this size.
const SEND_BYTES: usize = 256 << 10;
/// An unpaced run gives up on a target that takes nothing for this long.
const STALL: Nanos = 5 * SECOND;

fn items_of(batch: &Batch, start: Nanos) -> impl Iterator<Item = Item<'_>> {
    let items = batch.items.iter();
    items.map(move |item| Item {
        time: start.saturating_add(item.order.time),
        bytes: batch.bytes_of(item),
    })
}

pub struct Outlet {
    queue: Sender<(Batch, bool)>,
    shared: Arc<Shared>,
    thread: JoinHandle<()>,
}

#[derive(Default)]
struct Shared {
    queued_bytes: AtomicUsize,
    /// The time of the last item that has left the queue.
    sent_until: AtomicI64,
    /// Items that the sink has taken, and will tell the fate of in a reply.
    unanswered: AtomicUsize,
    /// The run has been stopped, so what waits is not worth a long wait.
    hurry: Arc<AtomicBool>,
    /// The queue has been full in a paced run.
    overflowed: AtomicBool,
}

fn weight(batch: &Batch) -> usize {
    batch.bytes.capacity() + size_of_val(&batch.items[..])
}

impl Outlet {
    pub fn start(
        sink: Box<dyn Sink>,
        name: &str,
        channel: usize,
        timeline: Timeline,
        gauges: Gauges,
    ) -> Self {
        let (queue, waiting) = crossbeam_channel::unbounded();
        let hurry = sink.hurry_flag().unwrap_or_default();
        let shared = Arc::new(Shared { hurry, ..Shared::default() });
        let name = name.to_owned();
        let pump = Pump {
            sink,
            name,
            channel,
            timeline,
            gauges,
            shared: shared.clone(),
            told: Vec::new(),
            given_up: false,
            paced_from: Nanos::MAX,
        };
        Self { queue, shared, thread: std::thread::spawn(move || pump.run(&waiting)) }
    }

    pub fn is_full(&self, paced: bool) -> bool {
        self.shared.queued_bytes.load(Relaxed)
            > if paced { QUEUE_BYTES } else { UNPACED_QUEUE_BYTES }
    }

    pub fn is_half_full(&self) -> bool {
        self.shared.queued_bytes.load(Relaxed) > QUEUE_BYTES / 2
    }

    /// No item in the queue is from before this time. `None` if it is empty.
    pub fn queued_from(&self) -> Option<Nanos> {
        (self.shared.queued_bytes.load(Acquire) > 0).then(|| self.shared.sent_until.load(Relaxed))
    }

    /// Whether the fate of some item is still open.
    pub fn is_busy(&self) -> bool {
        self.shared.queued_bytes.load(Acquire) + self.shared.unanswered.load(Relaxed) > 0
    }

    /// Takes the batch, unless it is `paced` and there is no room.
    pub fn offer(&self, batch: &mut Batch, paced: bool) -> bool {
        if paced && self.is_full(paced) {
            self.shared.overflowed.store(true, Relaxed);
            return false;
        }
        let taken = Batch { bytes: batch.take_bytes(), items: batch.items.clone() };
        self.shared.queued_bytes.fetch_add(weight(&taken), Relaxed);
        self.queue.send((taken, paced)).is_ok()
    }

    pub fn hurry(&self) {
        self.shared.hurry.store(true, Relaxed);
    }

    /// Lets the thread finish what waits and close the connection.
    pub fn close(&mut self) {
        self.queue = crossbeam_channel::bounded(0).0;
    }

    pub fn has_closed(&self) -> bool {
        self.thread.is_finished()
    }
}

struct Pump {
    sink: Box<dyn Sink>,
    name: String,
    channel: usize,
    timeline: Timeline,
    gauges: Gauges,
    shared: Arc<Shared>,
    /// The kinds of trouble that have been reported, each once.
    told: Vec<String>,
    given_up: bool,
    /// The time of the first item that was made to the wall clock.
    paced_from: Nanos,
}

impl Pump {
    fn run(mut self, waiting: &Receiver<(Batch, bool)>) {
        self.gauges.lock().meters[self.channel].via.extend(self.sink.via().map(String::from));
        let mut replies = self.sink.replies().unwrap_or_else(never);
        loop {
            let next = select! {
                recv(waiting) -> next => next,
                recv(replies) -> reply => {
                    reply.map_or_else(|_| replies = never(), |reply| self.answer(reply));
                    continue;
                }
            };
            let Ok((first, mut paced)) = next else { break };
            let (mut bytes, mut batches) = (weight(&first), vec![first]);
            while bytes < SEND_BYTES
                && let Ok((next, next_paced)) = waiting.try_recv()
            {
                (bytes, paced) = (bytes + weight(&next), paced && next_paced);
                batches.push(next);
            }
            let items: Vec<Item> =
                batches.iter().flat_map(|batch| items_of(batch, self.timeline.start)).collect();
            let rest = if paced { self.send_head_start(&items) } else { &items };
            self.send(rest, paced);
            let last = batches.last().and_then(|batch| batch.items.last());
            self.shared.sent_until.fetch_max(last.map_or(0, |item| item.order.time), Relaxed);
            self.shared.queued_bytes.fetch_sub(bytes, Release);
            if self.shared.overflowed.load(Relaxed) {
                self.too_slow();
            }
        }
        if let Err(error) = self.sink.close() {
            self.tell("error", &error.to_string());
        }
        replies.try_iter().for_each(|reply| self.answer(reply));
    }

    fn answer(&mut self, reply: Reply) {
        let now = (reply.time >= self.paced_from).then(|| self.timeline.now());
        self.gauges.lock().meters[self.channel].answer(&reply, now);
        self.shared.unanswered.fetch_sub(1, Relaxed);
        if let Err(error) = reply.outcome {
            self.tell(error.kind(), &error.to_string());
        }
    }

    /// Sends each item that was made ahead at its time, and gives the others.
    fn send_head_start<'a>(&mut self, mut items: &'a [Item<'a>]) -> &'a [Item<'a>] {
        while self.timeline.elapsed() < HEAD_START && !items.is_empty() {
            let now = self.timeline.now();
            let (due, rest) = items.split_at(items.partition_point(|item| item.time <= now));
            if due.is_empty() {
                std::thread::sleep(std::time::Duration::from_nanos(TICK as u64));
            }
            self.send(due, true);
            items = rest;
        }
        items
    }

    fn send(&mut self, mut items: &[Item], paced: bool) {
        let timeline = self.timeline.clone();
        let now = || timeline.now();
        if let Some(first) = items.first().filter(|_| paced) {
            self.paced_from = self.paced_from.min(first.time);
        }
        while !items.is_empty() {
            let began = now();
            let stale = match () {
                () if self.given_up => items.len(),
                () if paced => items.partition_point(|item| began - item.time > MAX_LAG),
                () => 0,
            };
            if stale > 0 {
                self.gauges.lock().meters[self.channel].counts.unsent += stale as u64;
                items = &items[stale..];
                self.too_slow();
                continue;
            }
            let (first, hurry) = (items[0].time.min(began), &self.shared.hurry);
            let patience = || match () {
                () if paced => now() - first <= MAX_LAG,
                () => now() - began <= if hurry.load(Relaxed) { MAX_LAG } else { STALL },
            };
            let delivery = self.sink.send(items, &patience);
            let (ended, settled) = (now(), items.len() - delivery.unsent as usize);
            let unanswered = settled - (delivery.sent + delivery.failed) as usize;
            self.shared.unanswered.fetch_add(unanswered, Relaxed);
            // What the sink has not touched is tried again, or shed above.
            let done = Delivery { unsent: 0, error: None, ..delivery };
            self.gauges.lock().meters[self.channel].deliver(
                items,
                &done,
                ended - began,
                paced.then_some(ended),
            );
            let impatient = settled < items.len();
            self.given_up |= impatient
                && (self.shared.hurry.load(Relaxed) || (settled == 0 && ended - began > STALL));
            if paced && impatient && items[settled].time > ended - MAX_LAG && settled == 0 {
                // Only late records, flushed ahead of their time, are this young after such a wait.
                self.given_up = true;
            }
            if let Some(error) = delivery.error {
                self.tell("error", &error.to_string());
            }
            items = &items[settled..];
        }
    }

    fn too_slow(&mut self) {
        let cause = format!(
            "the target did not take items as fast as they came, so some are unsent (they wait at most {} in a paced run)",
            show(MAX_LAG)
        );
        self.tell("slow", &cause);
    }

    fn tell(&mut self, kind: &str, cause: &str) {
        if !self.told.iter().any(|told| told == kind) {
            self.told.push(kind.into());
            self.gauges.lock().troubles.push(format!("output `{}`: {cause}", self.name));
        }
    }
}
