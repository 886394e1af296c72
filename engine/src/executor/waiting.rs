//! Tasks that wait for a child, a pool's value, a remote draw or a store's reply.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use throng_contentmodels::{Fault, Nanos, Need, Random, Seed, Site, Value};

use crate::Plan;
use crate::actor::Actor;
use crate::actor::task::Task;

#[derive(Clone, Copy)]
pub(crate) enum Reason {
    Value(Site, Need),
    /// The child has been told this ticket.
    Child(u64),
    /// The request holds the ticket, and the reply goes in the local slot.
    Reply {
        ticket: u64,
        slot: Option<usize>,
    },
}

/// What a ticket stands for.
pub(crate) enum Claim {
    Task(Parked),
    /// A batch of `count` draws.
    Stock {
        tree: u32,
        count: u32,
    },
    /// A child on an agent, whose end counts towards the end of this load entry.
    Watch {
        entry: usize,
    },
}

pub(crate) struct Parked {
    pub actor: u32,
    pub turn: u64,
    pub task: Box<Task>,
    pub reason: Reason,
}

pub(crate) struct Waiting {
    pub claims: FxHashMap<u64, Claim>,
    tickets: u64,
    /// For each agent-scope pool, the tickets that wait for it. Some may have lapsed.
    pub hungry: Vec<VecDeque<u64>>,
    pub shelves: Vec<Shelf>,
    /// The load entries of watches that have been set since this was last emptied.
    pub new_watches: Vec<usize>,
    pub random: Random,
}

/// The state of the stock of one remote tree.
#[derive(Default)]
pub(crate) struct Shelf {
    pub hungry: VecDeque<u64>,
    pub on_order: u32,
    pub batch: u32,
}

impl Waiting {
    pub fn new(plan: &Plan, seed: Seed) -> Self {
        Self {
            claims: FxHashMap::default(),
            tickets: 0,
            hungry: vec![VecDeque::new(); plan.pools.len()],
            shelves: plan.remotes.iter().map(|_| Shelf::default()).collect(),
            new_watches: Vec::new(),
            random: seed.stream(),
        }
    }

    pub fn new_ticket(&mut self) -> u64 {
        self.tickets += 1;
        self.tickets
    }

    pub fn claim(&mut self, claim: Claim) -> u64 {
        let ticket = self.new_ticket();
        self.claims.insert(ticket, claim);
        ticket
    }

    pub fn watch(&mut self, entry: usize) -> u64 {
        self.new_watches.push(entry);
        self.claim(Claim::Watch { entry })
    }

    /// Queues a ticket for an agent-scope pool. Lapsed ones leave only from the front, so behind a
    /// task that waits for long they are swept out once they are the greater part.
    pub fn queue_for(&mut self, pool: u32, ticket: u64) {
        let queue = &mut self.hungry[pool as usize];
        if queue.len() > 2 * self.claims.len() + 1024 {
            queue.retain(|queued| self.claims.contains_key(queued));
        }
        queue.push_back(ticket);
    }

    /// The pool that a ticket waits for and whether it pops, unless the ticket has lapsed.
    pub fn wants(&self, ticket: u64) -> Option<(u32, bool)> {
        match self.claims.get(&ticket)? {
            Claim::Task(Parked {
                reason: Reason::Value(_, Need::Pooled { pool, remove, .. }),
                ..
            }) => Some((*pool, *remove)),
            _ => None,
        }
    }
}

impl Parked {
    /// Puts the task back on its actor's agenda with what it waited for, at `time` or its own.
    pub fn resume(
        mut self,
        actor: &mut Actor,
        ticket: u64,
        time: Nanos,
        answer: Result<Option<Value>, String>,
    ) {
        match (self.reason, &mut self.task.retry, answer) {
            (Reason::Value(site, need), Some(retry), Ok(value)) => {
                retry.journal.answer(site, need, value)
            }
            (Reason::Value(..), Some(retry), Err(message)) => {
                retry.failure = Some(Fault::new(message))
            }
            (Reason::Reply { slot, .. }, _, reply) => {
                actor.agenda().replies -= 1;
                if let (Some(slot), Ok(Some(reply))) = (slot, reply) {
                    self.task.bind(slot, reply);
                }
            }
            _ => {}
        }
        self.task.now = self.task.now.max(time);
        if !matches!(self.reason, Reason::Reply { .. }) {
            actor.agenda().tickets.remove(&ticket);
        }
        actor.agenda().add(self.turn, self.task);
    }
}
