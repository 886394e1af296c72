//! The container behind pools and places.

use rand::RngExt;

use crate::Random;

/// A list of items in order of arrival, with constant-time access to the oldest, the newest or a
/// random one.
///
/// Removal leaves a gap, and gaps are closed once they outnumber the items. An item's serial number
/// never changes. Its position is valid until [`Bag::generation`] changes.
#[derive(Clone, Debug)]
pub struct Bag<T> {
    slots: Vec<(u64, Option<T>)>,
    /// The position of the oldest item.
    head: usize,
    len: usize,
    next_serial: u64,
    generation: u64,
}

impl<T> Default for Bag<T> {
    fn default() -> Self {
        Self { slots: Vec::new(), head: 0, len: 0, next_serial: 0, generation: 0 }
    }
}

impl<T> Bag<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// The serial number that the next item will get.
    pub fn next_serial(&self) -> u64 {
        self.next_serial
    }

    /// Adds an item. This may move positions; removal never does.
    pub fn push(&mut self, item: T) {
        if self.slots.len() > 2 * self.len {
            self.close_gaps();
        }
        self.slots.push((self.next_serial, Some(item)));
        self.next_serial += 1;
        self.len += 1;
    }

    pub fn get(&self, position: usize) -> Option<&T> {
        self.slots.get(position)?.1.as_ref()
    }

    pub fn serial(&self, position: usize) -> u64 {
        self.slots[position].0
    }

    /// The positions, gaps included, of the items whose serial number is `serial` or later.
    pub fn since(&self, serial: u64) -> std::ops::Range<usize> {
        let live = &self.slots[self.head..];
        let older = if serial == 0 { 0 } else { live.partition_point(|slot| slot.0 < serial) };
        self.head + older..self.slots.len()
    }

    /// The position of the item with this serial number, if it is still here.
    pub fn find(&self, serial: u64) -> Option<usize> {
        let position = self.since(serial).start;
        self.slots.get(position).filter(|slot| slot.0 == serial && slot.1.is_some())?;
        Some(position)
    }

    pub fn remove(&mut self, position: usize) -> Option<T> {
        let item = self.slots.get_mut(position)?.1.take()?;
        self.len -= 1;
        while self.slots.get(self.head).is_some_and(|slot| slot.1.is_none()) {
            self.head += 1;
        }
        Some(item)
    }

    /// Closes the gaps if they have come to slow a search down. This moves positions.
    pub fn tidy(&mut self) {
        if self.slots.len() - self.head > 4 * self.len + 8 {
            self.close_gaps();
        }
    }

    fn close_gaps(&mut self) {
        self.slots.retain(|(_, item)| item.is_some());
        self.head = 0;
        self.generation += 1;
    }

    pub fn oldest(&self) -> Option<usize> {
        (self.len > 0).then_some(self.head)
    }

    /// Drops the gaps at the end, so a stack stays constant-time. This moves positions.
    pub fn newest(&mut self) -> Option<usize> {
        self.oldest()?;
        while self.slots.pop_if(|slot| slot.1.is_none()).is_some() {
            self.generation += 1;
        }
        Some(self.slots.len() - 1)
    }

    pub fn random(&self, random: &mut Random) -> Option<usize> {
        self.oldest()?;
        loop {
            let position = random.random_range(self.head..self.slots.len());
            if self.slots[position].1.is_some() {
                return Some(position);
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.slots[self.head..].iter().filter_map(|slot| slot.1.as_ref())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Seed;

    #[test]
    fn a_bag_behaves_as_a_plain_list_does() {
        let mut random = Seed::new(1).stream();
        let mut bag = Bag::default();
        let mut list = Vec::new();
        for step in 0..20_000 {
            let growing = step / 500 % 2 == 0;
            let position = match random.random_range(0..if growing { 8 } else { 4 }) {
                0 => bag.oldest().inspect(|&at| assert_eq!(bag.get(at), list.first())),
                1 => bag.newest().inspect(|&at| assert_eq!(bag.get(at), list.last())),
                2 => bag.random(&mut random),
                _ => {
                    list.push(bag.next_serial());
                    bag.push(bag.next_serial());
                    None
                }
            };
            if let Some(serial) = position.and_then(|at| bag.remove(at)) {
                list.retain(|kept| *kept != serial);
                assert_eq!(bag.find(serial), None);
                bag.tidy();
            }
            assert!(bag.iter().eq(&list));
            assert!(list.last().is_none_or(|last| bag.get(bag.find(*last).unwrap()) == Some(last)));
        }
    }
}
