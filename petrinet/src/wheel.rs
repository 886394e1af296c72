//! A hierarchical timer wheel: constant time per timer, however many there are.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use throng_contentmodels::Nanos;

/// The time of an event that will never happen.
pub const NEVER: Nanos = Nanos::MAX;

/// A tick is 2^18 ns, about a quarter of a millisecond.
const TICK_BITS: u32 = 18;
const SLOT_BITS: u32 = 8;
const SLOTS: usize = 1 << SLOT_BITS;
const LEVELS: usize = (63 - TICK_BITS).div_ceil(SLOT_BITS) as usize;
/// An emptied slot keeps its allocation up to this capacity. Keeping larger ones would take many
/// times the memory of the live timers.
const KEPT_CAPACITY: usize = 1024;

/// Gives timers back in order of time, and those of one time in order of `T`.
///
/// A timer's level is the highest byte in which its tick differs from the cursor's. When the cursor
/// reaches a slot, its timers are inserted again at lower levels.
pub struct Wheel<T> {
    cursor: u64,
    len: usize,
    /// The timers of the cursor's tick, latest first.
    current: Vec<(Nanos, T)>,
    /// Timers that were added at or behind the cursor.
    added: BinaryHeap<Reverse<(Nanos, T)>>,
    slots: Vec<Slot<T>>,
    occupied: [u64; LEVELS * SLOTS / 64],
}

struct Slot<T> {
    earliest: Nanos,
    timers: Vec<(Nanos, T)>,
}

impl<T: Ord> Default for Wheel<T> {
    fn default() -> Self {
        Self {
            cursor: 0,
            len: 0,
            current: Vec::new(),
            added: BinaryHeap::new(),
            slots: (0..LEVELS * SLOTS)
                .map(|_| Slot { earliest: NEVER, timers: Vec::new() })
                .collect(),
            occupied: [0; _],
        }
    }
}

impl<T: Ord + Copy> Wheel<T> {
    /// Adds a timer. `time` must not be negative.
    #[inline]
    pub fn insert(&mut self, time: Nanos, timer: T) {
        self.len += 1;
        if !self.insert_in_slot(time, timer) {
            self.added.push(Reverse((time, timer)));
        }
    }

    /// Puts a timer into its slot. Returns false if it is not ahead of the cursor.
    #[inline]
    fn insert_in_slot(&mut self, time: Nanos, timer: T) -> bool {
        let tick = time as u64 >> TICK_BITS;
        if tick <= self.cursor {
            return false;
        }
        let level = (tick ^ self.cursor).ilog2() / SLOT_BITS;
        let number = level as usize * SLOTS + (tick >> (level * SLOT_BITS)) as usize % SLOTS;
        let slot = &mut self.slots[number];
        slot.earliest = slot.earliest.min(time);
        slot.timers.push((time, timer));
        self.occupied[number / 64] |= 1 << (number % 64);
        true
    }

    fn first_slot(&self) -> Option<usize> {
        let (word, bits) = self.occupied.iter().enumerate().find(|(_, bits)| **bits != 0)?;
        Some(word * 64 + bits.trailing_zeros() as usize)
    }

    /// The time of the next timer. Looking does not move the cursor, so one far timer does not
    /// send all the nearer ones that follow it to the heap.
    #[inline]
    pub fn next_time(&self) -> Nanos {
        match (self.current.last(), self.added.peek()) {
            (Some(a), Some(Reverse(b))) => a.0.min(b.0),
            (Some(first), None) | (None, Some(Reverse(first))) => first.0,
            (None, None) if self.len == 0 => NEVER,
            (None, None) => self.first_slot().map_or(NEVER, |slot| self.slots[slot].earliest),
        }
    }

    #[inline]
    pub fn pop(&mut self) -> Option<(Nanos, T)> {
        self.len = self.len.checked_sub(1)?;
        match (self.current.last(), self.added.peek()) {
            (Some(a), Some(Reverse(b))) if a <= b => self.current.pop(),
            (_, Some(_)) => self.added.pop().map(|Reverse(first)| first),
            (Some(_), None) => self.current.pop(),
            (None, None) => self.advance().and_then(|()| self.current.pop()),
        }
    }

    /// The timers that come next, soonest last, so that their owners can be fetched early.
    pub fn upcoming(&self) -> &[(Nanos, T)] {
        &self.current
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Drops the timers that `keep` refuses.
    pub fn retain(&mut self, keep: impl Fn(Nanos, T) -> bool) {
        let old = std::mem::replace(self, Self { cursor: self.cursor, ..Self::default() });
        let filed = old.slots.into_iter().flat_map(|slot| slot.timers);
        for (time, timer) in filed.chain(old.current).chain(old.added.into_iter().map(|t| t.0)) {
            if keep(time, timer) {
                self.insert(time, timer);
            }
        }
    }

    fn advance(&mut self) -> Option<()> {
        let number = self.first_slot()?;
        self.occupied[number / 64] &= !(1 << (number % 64));
        let slot = &mut self.slots[number];
        self.cursor = std::mem::replace(&mut slot.earliest, NEVER) as u64 >> TICK_BITS;
        let mut timers = std::mem::take(&mut slot.timers);
        for (time, timer) in timers.drain(..) {
            if !self.insert_in_slot(time, timer) {
                self.current.push((time, timer));
            }
        }
        if timers.capacity() <= KEPT_CAPACITY {
            self.slots[number].timers = timers;
        }
        // Sorting by time alone needs no branch, and is usually enough, since times mostly differ.
        self.current.sort_unstable_by_key(|(time, _)| Reverse(*time));
        if !self.current.is_sorted_by(|a, b| a >= b) {
            self.current.sort_unstable_by(|a, b| b.cmp(a));
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use throng_contentmodels::Seed;

    use super::*;

    #[test]
    fn timers_come_out_in_the_order_of_a_binary_heap() {
        let mut random = Seed::new(1).stream();
        let mut wheel = Wheel::default();
        let mut heap = BinaryHeap::new();
        let mut now = 0;
        for number in 0..200_000u32 {
            if random.random_range(0..100) < if number < 100_000 { 55 } else { 40 } {
                let ahead = random.random_range(0..1i64 << 44) >> random.random_range(0..44);
                // Some are in the past, as after a reply from the coordinator.
                let time = (now + ahead - 1000).max(0);
                wheel.insert(time, number);
                heap.push(Reverse((time, number)));
            } else {
                let first = heap.pop().map(|Reverse(first)| first);
                assert_eq!(wheel.next_time(), first.map_or(NEVER, |(time, _)| time));
                assert_eq!(wheel.pop(), first);
                now = first.map_or(now, |(time, _)| time);
            }
        }
    }
}
