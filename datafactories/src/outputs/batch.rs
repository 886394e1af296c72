//! Items on their way to one channel, and the order that they go in.

use serde::{Deserialize, Serialize};
use throng_contentmodels::Nanos;

use super::ChannelRole;

/// An item's place among all the run's, whichever worker makes it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Order {
    /// When it is sent, from the run's start.
    pub time: Nanos,
    /// The load entry and index of the actor, or of its first ancestor.
    pub root: u64,
    /// This is zero for that ancestor, and a hash of the spawn ordinals for a descendant.
    pub lineage: u64,
    /// The action's number within the actor, above [`Order::PART_BITS`] for its items.
    pub ordinal: u64,
}

impl Order {
    pub const PART_BITS: u32 = 8;

    /// The order of another item of the same action. `part` is below 128.
    #[inline]
    pub fn part(self, time: Nanos, part: u8) -> Self {
        // The lowest bit is left for a duplicate.
        Self { time, ordinal: self.ordinal | u64::from(part) << 1, ..self }
    }

    #[inline]
    pub fn mark(&self) -> Mark {
        Mark { time: self.time, root: self.root }
    }
}

/// A watermark: the promise that no item before it is still to come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark {
    pub time: Nanos,
    pub root: u64,
}

impl Mark {
    pub const END: Self = Self { time: Nanos::MAX, root: u64::MAX };

    pub fn at(time: Nanos) -> Self {
        Self { time, root: 0 }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Item {
    pub order: Order,
    /// Its range in the batch's bytes.
    pub start: u32,
    pub end: u32,
}

impl Item {
    /// As it travels in an upload's index.
    pub fn to_bytes(&self) -> [[u8; 8]; 5] {
        let Order { time, root, lineage, ordinal } = self.order;
        let range = u64::from(self.start) | u64::from(self.end) << 32;
        [time as u64, root, lineage, ordinal, range].map(u64::to_le_bytes)
    }

    pub fn from_bytes(words: &[[u8; 8]; 5]) -> Self {
        let [time, root, lineage, ordinal, range] = words.map(u64::from_le_bytes);
        let order = Order { time: time as Nanos, root, lineage, ordinal };
        Self { order, start: range as u32, end: (range >> 32) as u32 }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub bytes: Vec<u8>,
    pub items: Vec<Item>,
}

impl Batch {
    #[inline]
    pub fn bytes_of(&self, item: &Item) -> &[u8] {
        &self.bytes[item.start as usize..item.end as usize]
    }

    /// How many items only keep a place in the numbering of a truth channel. Each is a flag with
    /// no line, so nothing is written for it, and it does not count as planned.
    pub fn placeholders(&self, role: ChannelRole) -> u64 {
        if role != (ChannelRole::Truth { numbered: true }) {
            return 0;
        }
        self.items.iter().filter(|item| item.end - item.start == 1).count() as u64
    }

    /// Makes an item of the bytes from `start` on.
    #[inline]
    pub(super) fn seal(&mut self, start: usize, order: Order) {
        self.items.push(Item { order, start: start as u32, end: self.bytes.len() as u32 });
    }

    pub fn add(&mut self, bytes: &[u8], order: Order) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(bytes);
        self.seal(start, order);
    }

    /// Takes the bytes, and allocates room for the next batch, which is likely to be as large.
    pub fn take_bytes(&mut self) -> Vec<u8> {
        let room = Vec::with_capacity(self.bytes.len() + self.bytes.len() / 8);
        std::mem::replace(&mut self.bytes, room)
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.items.clear();
    }

    /// Sorts the items, and moves those from `mark` on to `rest`.
    pub(super) fn split_off(&mut self, mark: Mark, rest: &mut Batch) {
        if !self.items.is_sorted_by_key(|item| item.order) {
            self.items.sort_by_key(|item| item.order);
        }
        let ready = self.items.partition_point(|item| item.order.mark() < mark);
        for item in &self.items[ready..] {
            rest.add(self.bytes_of(item), item.order);
        }
        self.items.truncate(ready);
        self.bytes.truncate(self.items.iter().map(|item| item.end).max().unwrap_or(0) as usize);
    }
}
