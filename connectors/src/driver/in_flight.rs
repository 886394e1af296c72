//! The requests that a client has taken and not yet answered, and the connections that they are on.

use std::cell::Cell;
use std::rc::Rc;

use smallvec::SmallVec;
use throng_contentmodels::Nanos;

use crate::request::{Completion, Request, Response};

/// No request is started while this many bytes are in flight.
const MOST_BYTES: usize = 256 << 20;

pub(super) type Batch = SmallVec<[Request; 1]>;

/// The place of one request, or of one batch, among those in flight.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    /// A small number that no other request in flight has.
    pub tag: usize,
    pub connection: usize,
    /// When it was started, by the driver's clock.
    pub began: Nanos,
}

pub(super) enum Held {
    Pipelined(Request),
    /// The task that sends them has the only other reference.
    Task(Rc<Batch>),
}

impl Held {
    #[inline]
    fn bytes(&self) -> usize {
        match self {
            Self::Pipelined(request) => request.bytes().len(),
            Self::Task(batch) => batch.iter().map(|request| request.bytes().len()).sum(),
        }
    }
}

pub struct InFlight {
    /// By connection, how many slots are in use.
    loads: Vec<u32>,
    /// The load and the number of the connection that was last found to be the least busy, unless a
    /// request has ended since. The next is looked for from there, so a round of all costs one scan.
    last_choice: Cell<Option<(u32, usize)>>,
    depth: u32,
    bytes: usize,
    /// By tag.
    slots: Vec<Option<(Slot, Held)>>,
    vacant: Vec<usize>,
    /// The time at which the responses that are being collected count as having come.
    pub(super) now: Nanos,
    pub(crate) completed: Vec<Completion>,
}

impl InFlight {
    pub(super) fn new(connections: usize, depth: usize) -> Self {
        Self {
            loads: vec![0; connections],
            last_choice: Cell::new(None),
            depth: depth as u32,
            bytes: 0,
            slots: Vec::new(),
            vacant: Vec::new(),
            now: 0,
            completed: Vec::new(),
        }
    }

    /// The slot that the next request would have, on the least busy connection, unless all are full.
    #[inline]
    pub(crate) fn free_slot(&self, now: Nanos) -> Option<Slot> {
        let first_with = |least: u32, from: usize| {
            Some((least, from + self.loads[from..].iter().position(|load| *load == least)?))
        };
        let (least, connection) = (self.last_choice.get())
            .and_then(|(least, from)| first_with(least, from))
            .or_else(|| first_with(*self.loads.iter().min()?, 0))?;
        self.last_choice.set(Some((least, connection)));
        if least >= self.depth || self.bytes >= MOST_BYTES {
            return None;
        }
        let tag = self.vacant.last().copied().unwrap_or(self.slots.len());
        Some(Slot { tag, connection, began: now })
    }

    /// `slot` must be what [`InFlight::free_slot`] has just given.
    #[inline]
    pub(super) fn insert(&mut self, slot: Slot, held: Held) {
        self.loads[slot.connection] += 1;
        self.bytes += held.bytes();
        match self.vacant.pop() {
            Some(tag) => self.slots[tag] = Some((slot, held)),
            None => self.slots.push(Some((slot, held))),
        }
    }

    /// Ends the request with this tag. `respond` is given it, with the times at which it began and
    /// ended. For a batch it is given the first request, and its response counts for all.
    #[inline]
    pub fn complete(
        &mut self,
        tag: usize,
        respond: impl FnOnce(&Request, (Nanos, Nanos)) -> Response,
    ) {
        let Some((slot, held)) = self.slots.get_mut(tag).and_then(Option::take) else { return };
        self.loads[slot.connection] -= 1;
        self.last_choice.set(None);
        self.bytes -= held.bytes();
        self.vacant.push(tag);
        let times = (slot.began, self.now);
        match held {
            Held::Pipelined(request) => {
                let response = respond(&request, times);
                self.completed.push(Completion::new(request, response, times));
            }
            Held::Task(batch) => {
                let batch = Rc::into_inner(batch).expect("its task should have ended");
                let responses = std::iter::repeat_n(respond(&batch[0], times), batch.len());
                let complete = |(request, response)| Completion::new(request, response, times);
                self.completed.extend(batch.into_iter().zip(responses).map(complete));
            }
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.vacant.len() == self.slots.len()
    }

    pub(super) fn slots(&self) -> impl Iterator<Item = &(Slot, Held)> {
        self.slots.iter().flatten()
    }

    pub(super) fn oldest(&self) -> Option<Nanos> {
        self.slots().map(|(slot, _)| slot.began).min()
    }
}
