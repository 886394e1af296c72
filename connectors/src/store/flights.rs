//! The commands that a clerk has in flight, and the connections that they are on.

use smallvec::SmallVec;
use throng_analysis::Version;
use throng_contentmodels::Nanos;
use throng_datafactories::storage::Request;

pub(crate) struct Flight {
    pub lane: usize,
    pub began: Nanos,
    /// Of one that was posted: what it asked, and the digests of what it wrote.
    pub posted: Option<(Request, SmallVec<[Version; 1]>)>,
}

pub(crate) struct Flights {
    loads: Vec<u16>,
    depth: u16,
    slots: Vec<Option<Flight>>,
    vacant: Vec<usize>,
}

impl Flights {
    pub fn new(connections: usize, depth: usize) -> Self {
        Self {
            loads: vec![0; connections],
            depth: depth as u16,
            slots: Vec::new(),
            vacant: Vec::new(),
        }
    }

    /// The least busy connection, unless all are full, and the tag that the next flight will have.
    #[inline]
    pub fn free(&self) -> Option<(usize, usize)> {
        let least = self.loads.iter().fold(u16::MAX, |least, load| least.min(*load));
        let lane =
            self.loads.iter().position(|load| *load == least).filter(|_| least < self.depth)?;
        Some((lane, self.vacant.last().copied().unwrap_or(self.slots.len())))
    }

    #[inline]
    pub fn enter(&mut self, flight: Flight) {
        self.loads[flight.lane] += 1;
        match self.vacant.pop() {
            Some(tag) => self.slots[tag] = Some(flight),
            None => self.slots.push(Some(flight)),
        }
    }

    #[inline]
    pub fn leave(&mut self, tag: usize) -> Option<Flight> {
        let flight = self.slots[tag].take()?;
        self.loads[flight.lane] -= 1;
        self.vacant.push(tag);
        Some(flight)
    }

    pub fn is_empty(&self) -> bool {
        self.vacant.len() == self.slots.len()
    }

    pub fn all(&self) -> impl Iterator<Item = &Flight> {
        self.slots.iter().flatten()
    }

    pub fn oldest(&self) -> Option<Nanos> {
        self.all().map(|flight| flight.began).min()
    }
}
