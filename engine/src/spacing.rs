//! When a rate's actors are due: evenly or at random, and at a rate that may be changed on the way.

use rand::RngExt;
use rand_distr::{Exp1, Gamma};
use throng_contentmodels::{Nanos, Seed};
use throng_petrinet::{NEVER, Rate};

/// Poisson arrivals come in blocks. Every worker draws each block's length, which is a sum of so
/// many exponentials, and only its owner draws the arrivals within it.
pub(crate) const BLOCK: u64 = 32;

/// Times count from the entry's beginning.
#[derive(Default)]
pub(crate) struct Spacing {
    /// The block in hand, and the one after it.
    pub in_hand: Block,
    next: Block,
    /// The expected count at each arrival of the block in hand.
    counts: Vec<f64>,
    change: Option<RateChange>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Block {
    number: u64,
    /// The expected count of arrivals at which it starts.
    start: f64,
}

/// From `at` on, the expected count goes on from `count`, `scale` times as fast as the rate's own
/// goes on from `base`. So a ramp keeps its shape in time.
struct RateChange {
    at: Nanos,
    count: f64,
    base: f64,
    scale: f64,
}

impl Spacing {
    #[inline]
    pub fn time_of(&mut self, rate: &Rate, seed: Seed, index: u64) -> Nanos {
        let count = match self.change {
            _ if rate.poisson => self.poisson_count(seed, index),
            None => return rate.time_of(index),
            Some(_) => index as f64,
        };
        match self.change {
            None => rate.time_at(count),
            Some(RateChange { scale: 0.0, .. }) => NEVER,
            Some(RateChange { at, count: then, base, scale }) => {
                rate.time_at(base + (count - then).max(0.0) / scale).max(at)
            }
        }
    }

    pub fn change(&mut self, at: Nanos, old: &Rate, new: &Rate, scale: f64) {
        let count = match &self.change {
            Some(last) => last.count + last.scale * (old.count_at(at) - last.base),
            None => old.count_at(at),
        };
        self.change = Some(RateChange { at, count, base: new.count_at(at), scale });
    }

    pub fn is_changed(&self) -> bool {
        self.change.is_some()
    }

    /// Goes back to a block that was in hand earlier.
    pub fn rewind(&mut self, block: Block) {
        self.next = block;
    }

    fn poisson_count(&mut self, seed: Seed, index: u64) -> f64 {
        while self.next.number <= index / BLOCK {
            let Block { number, start } = self.next;
            let random = &mut seed.with(u64::MAX).with(number).stream();
            let length = Gamma::new(BLOCK as f64, 1.0).map_or(0.0, |gamma| random.sample(gamma));
            if number == index / BLOCK {
                // Given their sum, exponentials are fresh ones scaled to that sum.
                let mut total = 0.0;
                self.counts.clear();
                self.counts.extend((0..BLOCK).map(|_| {
                    total += random.sample::<f64, _>(Exp1);
                    total
                }));
                self.counts.iter_mut().for_each(|at| *at = start + length * (*at / total));
                self.in_hand = self.next;
            }
            self.next = Block { number: number + 1, start: start + length };
        }
        self.counts[(index % BLOCK) as usize]
    }
}
