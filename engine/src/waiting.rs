//! Tasks that wait for a child, a pool's value, a remote draw or a store's reply.

use std::collections::VecDeque;
use std::sync::PoisonError;

use rustc_hash::FxHashMap;
use throng_contentmodels::{Fault, Journal, Nanos, Need, PoolScope, Random, Seed, Site, Value};

use crate::Plan;
use crate::actor::{Actor, Task};
use crate::messages::{Address, Mail};
use crate::stage::{Stage, Turn};

/// Draws that depend on nothing are fetched in batches, which grow from the first to the second.
const BATCHES: (u32, u32) = (16, 1024);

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
    hungry: Vec<VecDeque<u64>>,
    pub shelves: Vec<Shelf>,
    /// The load entries of watches that have been set since this was last emptied.
    pub new_watches: Vec<usize>,
    random: Random,
}

/// The state of the stock of one remote tree.
#[derive(Default)]
pub(crate) struct Shelf {
    pub hungry: VecDeque<u64>,
    pub on_order: u32,
    batch: u32,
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

    fn claim(&mut self, claim: Claim) -> u64 {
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
    fn queue_for(&mut self, pool: u32, ticket: u64) {
        let queue = &mut self.hungry[pool as usize];
        if queue.len() > 2 * self.claims.len() + 1024 {
            queue.retain(|queued| self.claims.contains_key(queued));
        }
        queue.push_back(ticket);
    }

    /// The pool that a ticket waits for and whether it pops, unless the ticket has lapsed.
    fn wants(&self, ticket: u64) -> Option<(u32, bool)> {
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

impl Stage {
    pub fn park(&mut self, turn: &mut Turn, task: Box<Task>, reason: Reason) {
        let ticket = match reason {
            Reason::Child(ticket) | Reason::Reply { ticket, .. } => ticket,
            Reason::Value(..) => self.waiting.new_ticket(),
        };
        let (time, index) = (task.now, turn.actor.index);
        let (from, agenda) =
            (Address { participant: self.participant, ticket }, turn.actor.agenda());
        match reason {
            Reason::Value(_, Need::Pooled { pool, remove, wait }) => {
                match turn.plan.pools[pool as usize].scope {
                    PoolScope::Actor => agenda.hungry.push(ticket),
                    PoolScope::Agent => self.waiting.queue_for(pool, ticket),
                    PoolScope::Cluster => self.post(Mail::Take { pool, time, remove, wait, from }),
                }
            }
            Reason::Value(_, Need::Remote { tree })
                if turn.plan.remotes[tree as usize].prefetchable =>
            {
                self.waiting.shelves[tree as usize].hungry.push_back(ticket);
                self.order_stock(tree, time);
            }
            Reason::Value(_, Need::Remote { tree }) => {
                self.post(Mail::Draw { tree, time, count: 1, index, from });
            }
            Reason::Reply { .. } => agenda.replies += 1,
            Reason::Value(_, Need::Time(_)) | Reason::Child(_) => {}
        }
        if !matches!(reason, Reason::Reply { .. }) {
            agenda.tickets.insert(ticket);
        }
        let parked = Parked { actor: turn.id, turn: agenda.next_turn(), task, reason };
        self.waiting.claims.insert(ticket, Claim::Task(parked));
    }

    fn order_stock(&mut self, tree: u32, time: Nanos) {
        let shelf = &mut self.waiting.shelves[tree as usize];
        if shelf.hungry.len() > shelf.on_order as usize {
            shelf.batch = (2 * shelf.batch).clamp(BATCHES.0, BATCHES.1);
            shelf.on_order += shelf.batch;
            let count = shelf.batch;
            let ticket = self.waiting.claim(Claim::Stock { tree, count });
            let from = Address { participant: self.participant, ticket };
            self.post(Mail::Draw { tree, time, count, index: 0, from });
        }
    }

    /// Sends a letter, after the pushes that were made before it.
    pub fn post(&mut self, letter: Mail) {
        self.post_pushes();
        self.mail.push(letter);
    }

    pub fn post_pushes(&mut self) {
        let pushes = self.workspace.pushed.drain(..);
        self.mail.extend(pushes.map(|p| Mail::Push { pool: p.pool, time: p.time, value: p.value }));
    }

    /// Resumes the tasks whose actor has since pushed to the pool that they wait for.
    #[inline]
    pub fn feed_from_own_pools(&mut self, actor: &mut Actor) {
        let mut position = 0;
        while let Some(&ticket) = actor.agenda().hungry.get(position) {
            let found = self.waiting.wants(ticket).and_then(|(pool, remove)| {
                actor.memory.pool(pool).take(
                    &self.workspace.pools[pool as usize],
                    remove,
                    &mut actor.random,
                )
            });
            let Some((_, value)) = found else {
                position += 1;
                continue;
            };
            actor.agenda().hungry.remove(position);
            if let Some(Claim::Task(parked)) = self.waiting.claims.remove(&ticket) {
                parked.resume(actor, ticket, actor.instant, Ok(Some(value)));
            }
        }
    }

    /// A ticket that an agent-scope pool can now serve, with the value and the time of its push.
    pub fn next_fed(&mut self) -> Option<(u64, Nanos, Value)> {
        for number in 0..self.waiting.hungry.len() {
            while let Some(&ticket) = self.waiting.hungry[number].front() {
                let found = self.waiting.wants(ticket).map(|(_, remove)| {
                    let pool = self.workspace.agent_pools[number].lock();
                    let spec = &self.workspace.pools[number];
                    pool.unwrap_or_else(PoisonError::into_inner).take(
                        spec,
                        remove,
                        &mut self.waiting.random,
                    )
                });
                if let Some(None) = found {
                    break;
                }
                self.waiting.hungry[number].pop_front();
                if let Some((time, value)) = found.flatten() {
                    return Some((ticket, time, value));
                }
            }
        }
        None
    }

    /// Returns to their pools the values that were popped for a draw that did not use them.
    pub fn give_back(&mut self, actor: &mut Actor, now: Nanos, journal: &mut Journal) {
        for (pool, value) in journal.unused() {
            let task = &mut Task { now, ..Task::default() };
            // There was room for it a moment ago; a pool that is past its limit now says so itself.
            let _ = actor.context(None, task, &mut self.workspace).push(pool, value);
        }
    }

    /// Cancels what an actor that is ending still had to do.
    pub fn cancel_tasks(&mut self, actor: &mut Actor) {
        let Some(mut agenda) = actor.agenda.take() else { return };
        agenda.hungry.clear();
        agenda.replies = 0;
        let mut starved = false;
        for ticket in std::mem::take(&mut agenda.tickets) {
            if let Some(Claim::Task(parked)) = self.waiting.claims.remove(&ticket) {
                starved |= matches!(parked.reason, Reason::Value(_, Need::Pooled { .. }));
                agenda.add(0, parked.task);
            }
        }
        self.tally.starved += u64::from(starved && actor.role != crate::messages::Role::Shadow);
        while let Some(mut task) = agenda.pop() {
            if let Some(retry) = &mut task.retry {
                self.give_back(actor, task.now, &mut retry.journal);
            }
            self.retire(task);
        }
        actor.agenda = Some(agenda);
    }
}
