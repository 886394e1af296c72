//! Parks tasks that must wait, asks for what they need, and resumes or cancels them.

use std::sync::PoisonError;

use throng_contentmodels::{Journal, Nanos, Need, PoolScope, Value};

use crate::actor::Actor;
use crate::actor::identity::{Address, Role};
use crate::actor::task::Task;
use crate::executor::waiting::{Claim, Parked, Reason};
use crate::executor::{Stage, Turn};
use crate::sync::messages::Mail;

/// Draws that depend on nothing are fetched in batches, which grow from the first to the second.
const BATCHES: (u32, u32) = (16, 1024);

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
        self.tally.starved += u64::from(starved && actor.role != Role::Shadow);
        while let Some(mut task) = agenda.pop() {
            if let Some(retry) = &mut task.retry {
                self.give_back(actor, task.now, &mut retry.journal);
            }
            self.retire(task);
        }
        actor.agenda = Some(agenda);
    }
}
