//! What an actor is started from. Its identity fixes its random streams and the order of its
//! items, on whichever worker it runs.

use serde::{Deserialize, Serialize};
use throng_contentmodels::{Nanos, Seed, Value};
use throng_datafactories::{Job, Order};

use crate::limits::INDEX_BITS;

/// Everything that makes an actor what it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Birth {
    pub identity: Identity,
    pub program: u32,
    pub first_op: u32,
    pub variables: Vec<Value>,
    pub time: Nanos,
    pub deadline: Nanos,
    pub role: Role,
    /// Who is told of its end.
    pub parent: Option<Address>,
    /// How many ancestors it has, and how many of them were born at this same instant.
    pub depth: u16,
    pub generation: u16,
}

/// A waiting task: its engine's number in the roster, and its ticket there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Address {
    pub participant: usize,
    pub ticket: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Role {
    /// An actor of a load entry that workers share, or its descendant.
    #[default]
    Own,
    Central,
    /// A central actor's descendant, on a worker.
    Dispatched,
    /// The same on the coordinator, where it sends nothing and only shows when it ends.
    Shadow,
    /// Draws a tree for another agent.
    Server,
}

impl Role {
    /// A dispatched child is accounted for by its shadow, or by a watch.
    #[inline]
    pub fn counts_for_entry(self) -> bool {
        matches!(self, Self::Own | Self::Central | Self::Shadow)
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub seed: Seed,
    /// As in [`throng_datafactories::Order`].
    pub root: u64,
    pub lineage: u64,
    pub serial: u32,
}

/// The streams that derive from an actor's seed, besides the one that its control flow uses.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    /// The content of an action that sends.
    Send,
    /// A variable or a token.
    Draw,
    Spawn,
}

impl Identity {
    #[inline]
    pub fn of_entry(entry_seed: Seed, entry: usize, index: u64) -> Self {
        Self {
            seed: entry_seed.with(index),
            root: (entry as u64) << INDEX_BITS | index,
            lineage: 0,
            serial: (entry as u32).wrapping_mul(0x3c6e_f372).wrapping_add(index as u32),
        }
    }

    #[inline]
    pub fn seed_for(&self, purpose: Purpose, ordinal: u64) -> Seed {
        self.seed.with(ordinal << 2 | purpose as u64)
    }

    pub fn child(&self, ordinal: u64) -> Self {
        let seed = self.seed_for(Purpose::Spawn, ordinal);
        let serial = (self.seed.short() as u32).wrapping_add(ordinal as u32);
        Self { seed, root: self.root, lineage: seed.short() | 1, serial }
    }

    /// Distinct for a million neighbouring actors and the first 255 actions of each, and for the
    /// first 2^28 actions of any one.
    #[inline]
    fn serial_of(&self, action: u64) -> u32 {
        self.serial.wrapping_add((action as u32).wrapping_mul((1 << 20) + 1))
    }

    /// The actor's action number `ordinal` among those that send.
    #[inline]
    pub fn job(&self, ordinal: u64, time: Nanos, deadline: Nanos, actor: u32) -> Job {
        let (root, lineage) = (self.root, self.lineage);
        Job {
            order: Order { time, root, lineage, ordinal: ordinal << Order::PART_BITS },
            seed: self.seed_for(Purpose::Send, ordinal),
            serial: self.serial_of(ordinal),
            deadline,
            actor,
        }
    }

    #[inline]
    pub fn entry(&self) -> usize {
        (self.root >> INDEX_BITS) as usize
    }
}

#[inline]
pub(crate) fn index_of(root: u64) -> i64 {
    (root & ((1 << INDEX_BITS) - 1)) as i64
}
