//! The thread of one network output: it hands items to the sink, and counts what becomes of them.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvError, RecvTimeoutError, never, select};
use throng_connectors::{Delivery, Fate, Item, Reply, Sink};
use throng_contentmodels::Nanos;
use throng_contentmodels::units::{SECOND, show};
use throng_datafactories::{Batch, Envelope};

use crate::outputs::live_truth::Endings;
use crate::outputs::sink_queue::{Duties, Shared, weight};
use crate::worker::pacer::{HEAD_START, MAX_LAG, TICK};

/// The most replies that are counted at once.
const REPLIES: usize = 16_384;
/// Replies gather for this long, since waking the thread for each costs more than counting it.
const GATHERING: Duration = Duration::from_millis(1);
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

/// A request that fails after a status of success may well have reached the target.
fn fate_for_observers(reply: &Reply) -> Option<Fate> {
    let is_accepted = matches!(reply.status, Some(200..300));
    reply.outcome.as_ref().err().map(|error| if is_accepted { Fate::Unknown } else { error.fate })
}

pub struct Pump {
    sink: Box<dyn Sink>,
    duties: Duties,
    shared: Arc<Shared>,
    /// The kinds of failure that have been reported, each with the fate of its items.
    told: Vec<(String, Fate)>,
    given_up: bool,
    /// The time of the first item that was made to the wall clock.
    paced_from: Nanos,
}

impl Pump {
    pub fn new(sink: Box<dyn Sink>, duties: Duties, shared: Arc<Shared>) -> Self {
        Self { sink, duties, shared, told: Vec::new(), given_up: false, paced_from: Nanos::MAX }
    }

    pub fn run(mut self, waiting: &Receiver<(Batch, bool)>) {
        self.duties.gauges.lock().meters[self.duties.channel]
            .via
            .extend(self.sink.via().map(String::from));
        let mut replies = self.sink.replies().unwrap_or_else(never);
        loop {
            let next = select! {
                recv(waiting) -> next => next,
                recv(replies) -> reply => {
                    match reply {
                        Ok(first) => self.answer([first].into_iter().chain(replies.try_iter().take(REPLIES))),
                        Err(_) => replies = never(),
                    }
                    match waiting.recv_timeout(GATHERING) {
                        Err(RecvTimeoutError::Timeout) => continue,
                        next => next.map_err(|_| RecvError),
                    }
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
            let items: Vec<Item> = batches
                .iter()
                .flat_map(|batch| items_of(batch, self.duties.timeline.start))
                .collect();
            let rest = if paced { self.send_head_start(&items) } else { &items };
            self.send(rest, paced);
            let last = batches.last().and_then(|batch| batch.items.last());
            self.shared.sent_until.fetch_max(last.map_or(0, |item| item.order.time), Relaxed);
            self.shared.queued_bytes.fetch_sub(bytes, Release);
            if self.shared.overflowed.load(Relaxed) {
                self.too_slow();
            }
        }
        if self.duties.takes_messages && self.told.iter().any(|(kind, _)| kind == "slow") {
            // Working off all that such a target has let pile up could take hours.
            self.shared.hurry.store(true, Relaxed);
        }
        if let Err(error) = self.sink.close() {
            self.tell("close", Fate::Failed, &error);
        }
        self.answer(replies.try_iter());
    }

    fn answer(&mut self, replies: impl Iterator<Item = Reply>) {
        let (replies, duties) = (Vec::from_iter(replies), &self.duties);
        let (mut readings, now) = (duties.gauges.lock(), (Instant::now(), duties.timeline.now()));
        for reply in &replies {
            readings.meters[duties.channel]
                .answer(reply, (reply.time >= self.paced_from).then_some(now));
        }
        drop(readings);
        if let Some(mut pending) = duties.expectations.as_ref().map(|all| all.lock()) {
            replies
                .iter()
                .for_each(|reply| pending.settle(reply.number, fate_for_observers(reply)));
        }
        if let Some(mut items) = duties.endings.as_ref().map(Endings::lock) {
            replies.iter().for_each(|reply| items.settle(reply));
        }
        self.shared.unanswered.fetch_sub(replies.len(), Relaxed);
        for error in replies.into_iter().filter_map(|reply| reply.outcome.err()) {
            self.tell(error.kind(), error.fate, &error);
        }
    }

    /// Sends, with a note for observers of each item that the sink takes.
    fn deliver(&mut self, items: &[Item], paced: bool, patience: &dyn Fn() -> bool) -> Delivery {
        let Duties { expectations: Some(expectations), timeline, takes_messages, .. } =
            &self.duties
        else {
            return self.sink.send(items, patience);
        };
        let (mut pending, now, mut bare) = (expectations.lock(), timeline.elapsed(), Vec::new());
        let first = pending.next();
        for item in items {
            let envelope = Envelope::open(item.bytes);
            pending.enter(&envelope, if paced { now.min(item.time - timeline.start) } else { now });
            bare.extend((!takes_messages).then_some(Item { bytes: envelope.record, ..*item }));
        }
        drop(pending);
        let delivery = self.sink.send(if *takes_messages { items } else { &bare }, patience);
        let mut pending = expectations.lock();
        pending.withdraw(delivery.unsent as usize);
        // A socket does not tell which of them failed.
        let failure = (delivery.failed > 0).then_some(if delivery.sent > 0 {
            Fate::Unknown
        } else {
            Fate::Failed
        });
        (first..first + delivery.sent + delivery.failed)
            .for_each(|number| pending.settle(number, failure));
        delivery
    }

    /// Sends each item that was made ahead at its time, and gives the others.
    fn send_head_start<'a>(&mut self, mut items: &'a [Item<'a>]) -> &'a [Item<'a>] {
        while self.duties.timeline.elapsed() < HEAD_START && !items.is_empty() {
            let now = self.duties.timeline.now();
            let (due, rest) = items.split_at(items.partition_point(|item| item.time <= now));
            if due.is_empty() {
                std::thread::sleep(Duration::from_nanos(TICK as u64));
            }
            self.send(due, true);
            items = rest;
        }
        items
    }

    fn send(&mut self, mut items: &[Item], paced: bool) {
        let timeline = self.duties.timeline.clone();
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
                self.duties.gauges.lock().meters[self.duties.channel].counts.unsent += stale as u64;
                self.duties.endings.iter().for_each(|all| all.lock().shed_oldest(stale));
                items = &items[stale..];
                self.too_slow();
                continue;
            }
            let (first, hurry) = (items[0].time.min(began), self.shared.hurry.clone());
            let patience = || match () {
                () if paced => now() - first <= MAX_LAG,
                () => now() - began <= if hurry.load(Relaxed) { MAX_LAG } else { STALL },
            };
            let delivery = self.deliver(items, paced, &patience);
            let (ended, settled) = (now(), items.len() - delivery.unsent as usize);
            self.duties.endings.iter().for_each(|all| all.lock().take_oldest(settled));
            let unanswered = settled - (delivery.sent + delivery.failed) as usize;
            self.shared.unanswered.fetch_add(unanswered, Relaxed);
            // What the sink has not touched is tried again, or shed above.
            let done = Delivery { unsent: 0, ..delivery };
            self.duties.gauges.lock().meters[self.duties.channel].deliver(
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
            if let Some(error) = done.error {
                self.tell(error.kind(), Fate::Failed, &error);
            }
            if let Some(warning) = self.sink.take_warning() {
                self.duties
                    .gauges
                    .lock()
                    .warnings
                    .push(format!("output `{}`: {warning}", self.duties.name));
            }
            items = &items[settled..];
        }
    }

    fn too_slow(&mut self) {
        let cause = format!(
            "the target did not take items as fast as they came, so some are unsent (they wait at most {} in a paced run)",
            show(MAX_LAG)
        );
        self.tell("slow", Fate::Unsent, &cause);
    }

    /// Reports the first failure of each kind. A refusal is the target's mistake, which the verdict
    /// judges by its count, so its words are a warning. Any other failure degrades the run.
    fn tell(&mut self, kind: &str, fate: Fate, cause: &dyn std::fmt::Display) {
        if self.told.iter().any(|told| told.0 == kind && told.1 == fate) {
            return;
        }
        self.told.push((kind.into(), fate));
        let mut readings = self.duties.gauges.lock();
        let remarks =
            if fate == Fate::Refused { &mut readings.warnings } else { &mut readings.troubles };
        remarks.push(format!("output `{}`: {cause}", self.duties.name));
    }
}
