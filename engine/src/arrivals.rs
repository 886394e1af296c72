//! One engine's share of a load entry's actors. The shares need no talk to add up to the whole.

use std::sync::Arc;

use rand::RngExt;
use rand_distr::{Exp1, Gamma};
use throng_contentmodels::{Fault, Nanos, Seed, Value};
use throng_petrinet::{NEVER, Rate};

use crate::limits::INDEX_BITS;
use crate::messages::Ending;
use crate::{Entry, Load, Roster};

/// A recorded trace, in order of time.
pub trait Trace: Send + Sync {
    fn rows(self: Arc<Self>) -> Box<dyn Rows>;
}

pub trait Rows: Send {
    /// Moves to the next row, and gives how long after the first it is to be replayed.
    fn next_offset(&mut self) -> Result<Option<Nanos>, Fault>;
    /// The row last moved to. Rows of other workers are never asked for.
    fn row(&mut self) -> Result<Value, Fault>;
}

/// Poisson arrivals come in blocks. Every worker draws each block's length, which is a sum of so
/// many exponentials, and only its owner draws the arrivals within it.
const BLOCK: u64 = 32;

pub(crate) struct Arrivals {
    pub seed: Seed,
    /// This engine's rank among those that share the entry, and their number.
    share: Option<(u64, u64)>,
    /// `None` while the entry waits for another to end.
    pub begin: Option<Nanos>,
    /// No actor arrives from this time on.
    until: Nanos,
    /// The next actor.
    pub time: Nanos,
    pub index: u64,
    blocks: Blocks,
    rows: Option<Box<dyn Rows>>,
    /// The entry's actors and their descendants that are alive here.
    pub alive: u64,
    pub last_end: Nanos,
}

#[derive(Default)]
struct Blocks {
    /// The number of the next block, and the expected count of arrivals at which it starts.
    next: u64,
    start: f64,
    /// The expected count at each arrival of the block in hand.
    counts: Vec<f64>,
}

impl Arrivals {
    pub fn new(entry: &Entry, run_seed: Seed, roster: &Roster, participant: usize) -> Self {
        let members = match entry.load {
            Load::Central => vec![roster.central()],
            _ => roster.members(entry.selector),
        };
        let rank = members.iter().position(|member| *member == participant);
        Self {
            // By name, so that adding an entry changes no other.
            seed: run_seed.with_bytes(entry.name.as_bytes()),
            share: rank.map(|rank| (rank as u64, members.len() as u64)),
            begin: None,
            until: NEVER,
            time: NEVER,
            index: 0,
            blocks: Blocks::default(),
            rows: None,
            alive: 0,
            last_end: 0,
        }
    }

    /// Lets actors arrive from `at`, plus the entry's `begin`, until `end`.
    pub fn open(&mut self, entry: &Entry, at: Nanos, end: Nanos) -> Result<(), Fault> {
        let begin = at.saturating_add(entry.begin);
        let closes = entry.window.map(|window| begin.saturating_add(window));
        self.begin = Some(begin);
        self.until = closes.unwrap_or(NEVER).min(end);
        let counted = matches!(entry.load, Load::Count(_) | Load::Central);
        self.last_end = closes.filter(|_| !counted).unwrap_or(begin).min(end);
        let Some((rank, _)) = self.share else { return Ok(()) };
        if let Load::Replay(trace) = &entry.load {
            self.rows = Some(trace.clone().rows());
        }
        let poisson = matches!(&entry.load, Load::Rate(rate) if rate.poisson);
        self.seek(entry, if poisson { rank * BLOCK } else { rank }, rank + 1)
    }

    pub fn close(&mut self) {
        self.begin.get_or_insert(NEVER);
        self.time = NEVER;
    }

    pub fn row(&mut self) -> Result<Option<Value>, Fault> {
        self.rows.as_mut().map(|rows| rows.row()).transpose()
    }

    /// Moves on to this engine's next actor.
    #[inline]
    pub fn step(&mut self, entry: &Entry) -> Result<(), Fault> {
        let sharers = self.share.map_or(1, |(_, sharers)| sharers);
        let index = match &entry.load {
            Load::Rate(rate) if rate.poisson => {
                let next = self.index + 1;
                if next.is_multiple_of(BLOCK) { next + (sharers - 1) * BLOCK } else { next }
            }
            _ => self.index + sharers,
        };
        self.seek(entry, index, sharers)
    }

    /// Makes actor `index` the next. In a trace it is `rows_ahead` on.
    #[inline]
    fn seek(&mut self, entry: &Entry, index: u64, rows_ahead: u64) -> Result<(), Fault> {
        let offset = match (&entry.load, &mut self.rows) {
            (Load::Rate(rate), _) if rate.poisson => self.poisson_offset(rate, index),
            (Load::Rate(rate), _) => rate.time_of(index),
            (Load::Count(count), _) if index < *count => 0,
            (Load::Central, _) if index == 0 => 0,
            (_, Some(rows)) => {
                (0..rows_ahead).try_fold(None, |_, _| rows.next_offset())?.unwrap_or(NEVER)
            }
            _ => NEVER,
        };
        let time = self.begin.unwrap_or(NEVER).saturating_add(offset);
        self.time = if time < self.until && index >> INDEX_BITS == 0 { time } else { NEVER };
        self.index = index;
        Ok(())
    }

    fn poisson_offset(&mut self, rate: &Rate, index: u64) -> Nanos {
        let (blocks, block) = (&mut self.blocks, index / BLOCK);
        while blocks.next <= block {
            let random = &mut self.seed.with(u64::MAX).with(blocks.next).stream();
            let length = Gamma::new(BLOCK as f64, 1.0).map_or(0.0, |gamma| random.sample(gamma));
            if blocks.next == block {
                // Given their sum, exponentials are fresh ones scaled to that sum.
                let mut total = 0.0;
                blocks.counts.clear();
                blocks.counts.extend((0..BLOCK).map(|_| {
                    total += random.sample::<f64, _>(Exp1);
                    total
                }));
                blocks.counts.iter_mut().for_each(|at| *at = blocks.start + length * (*at / total));
            }
            blocks.start += length;
            blocks.next += 1;
        }
        rate.time_at(blocks.counts[(index % BLOCK) as usize])
    }

    pub fn has_ended(&self) -> bool {
        self.begin.is_some() && self.time == NEVER && self.alive == 0
    }

    /// `earliest` is the first time at which this engine may still act.
    pub fn ending(&self, earliest: Nanos) -> Ending {
        match self.begin {
            None => Ending::default(),
            Some(_) if self.has_ended() => Ending { not_before: self.last_end, certain: true },
            Some(_) => Ending { not_before: earliest, certain: false },
        }
    }
}
