//! The coordinator's part of a run: it routes dispatches and mail, holds the cluster's pools, and
//! tells engines how far they may go.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use throng_contentmodels::{Fault, Nanos, Seed, Value};
use throng_petrinet::NEVER;

use crate::actor::identity::Address;
use crate::sync::messages::{DISPATCHES_PER_REPORT, Dispatch, Ending, Grant, Loss, Mail, Status};
use crate::sync::pool_server::{ClusterPools, Taker};
use crate::{Plan, Report, Roster, Tally, Update};

/// Dispatches that one worker may have waiting before the central engine pauses.
const BACKLOG: u64 = 8 * DISPATCHES_PER_REPORT;

pub struct SyncServer {
    plan: Arc<Plan>,
    coupled: bool,
    /// The load entries that another waits for.
    awaited: Vec<usize>,
    /// The workers, and then the central engine.
    peers: Vec<Peer>,
    /// The workers that each selector matches, and last all of them, in the order of their turns.
    rotas: Vec<VecDeque<usize>>,
    pools: ClusterPools,
    grant: Grant,
    /// Who owes each waiting task its answer, and the remote tree that it is for, if any.
    debts: FxHashMap<Address, (usize, Option<u32>)>,
    /// Some engine has acted since all were last asked to look at their agent's pools.
    stirred: bool,
    abandoned: bool,
}

#[derive(Default)]
struct Peer {
    status: Status,
    lost: bool,
    outbox: Update,
    /// What it was last told.
    told: Option<Grant>,
    must_hear: bool,
    /// How many orders it has been sent, and those of them that it has not yet read.
    sent: u64,
    unread: VecDeque<Unread>,
    /// The dispatches that it has been given, and how many of them it is free to start.
    given: u64,
    startable: u64,
}

struct Unread {
    number: u64,
    /// The earliest time that they may make an actor act at.
    earliest: Nanos,
    /// Popped values, which go back if the engine is lost before it has read them.
    leases: Vec<(u32, Nanos, Value)>,
}

impl SyncServer {
    pub fn new(plan: Arc<Plan>, roster: &Roster) -> Self {
        let selectors = (0..plan.selectors.len()).map(Some).chain([None]);
        Self {
            coupled: plan.has_feedback(),
            awaited: (0..plan.entries.len()).filter(|entry| plan.is_awaited(*entry)).collect(),
            peers: (0..=roster.workers).map(|_| Peer::default()).collect(),
            rotas: selectors.map(|selector| roster.members(selector).into()).collect(),
            pools: ClusterPools::new(plan.pools.clone(), Seed::new(plan.seed).with(u64::MAX)),
            grant: Grant::first(&plan),
            debts: FxHashMap::default(),
            stirred: true,
            abandoned: false,
            plan,
        }
    }

    /// An error ends the run.
    pub fn receive(&mut self, from: usize, report: Report) -> Result<(), Fault> {
        let (Report { status, mail, dispatches }, central) = (report, self.peers.len() - 1);
        let peer = &mut self.peers[from];
        if peer.lost {
            return Ok(());
        }
        self.stirred |= status.steps != peer.status.steps;
        peer.unread.retain(|unread| unread.number > status.seen);
        peer.outbox.acknowledged += mail.len() as u64;
        peer.must_hear |= !mail.is_empty();
        let until = status.dispatched_until;
        peer.status = status;
        if from == central && until > self.grant.dispatched_until {
            self.grant.dispatched_until = until;
            self.peers.iter_mut().for_each(|peer| peer.startable = peer.given);
        }
        dispatches.into_iter().for_each(|(selector, dispatch)| self.dispatch(selector, dispatch));
        mail.into_iter().try_for_each(|letter| self.route(letter))
    }

    fn next_worker(&mut self, selector: Option<usize>) -> Option<usize> {
        let rota = &mut self.rotas[selector.unwrap_or(self.plan.selectors.len())];
        let worker = rota.pop_front()?;
        rota.push_back(worker);
        Some(worker)
    }

    fn dispatch(&mut self, selector: Option<usize>, dispatch: Dispatch) {
        let parent = if let Dispatch::Child(birth) = &dispatch { birth.parent } else { None };
        let Some(worker) = self.next_worker(selector) else {
            // The loss of the last such agent has degraded the run already.
            return parent.into_iter().for_each(|to| self.excuse(to, dispatch.time(), None));
        };
        self.debts.extend(parent.map(|parent| (parent, (worker, None))));
        let peer = &mut self.peers[worker];
        peer.given += 1;
        peer.startable += u64::from(dispatch.time() < self.grant.dispatched_until);
        peer.outbox.dispatches.push(dispatch);
    }

    fn route(&mut self, letter: Mail) -> Result<(), Fault> {
        let mut answers = Vec::new();
        match letter {
            Mail::Push { pool, time, value } => self.pools.push(pool, time, value, &mut answers)?,
            Mail::Take { pool, time, remove, wait, from } => {
                self.pools.take(pool, Taker { from, time, remove }, wait, &mut answers);
            }
            Mail::Draw { tree, time, from, .. } => {
                match self.next_worker(Some(self.plan.remotes[tree as usize].selector)) {
                    Some(worker) => {
                        self.debts.insert(from, (worker, Some(tree)));
                        self.peers[worker].outbox.mail.push(letter);
                    }
                    None => self.excuse(from, time, Some(tree)),
                }
            }
            Mail::Answer { to, .. } => {
                self.debts.remove(&to);
                answers.push(letter);
            }
        }
        for answer in answers {
            if let Mail::Answer { to, .. } = &answer {
                self.peers[to.participant].outbox.mail.push(answer);
            }
        }
        Ok(())
    }

    /// Answers in the place of an agent that is not there: a child has ended, a draw has failed.
    fn excuse(&mut self, to: Address, time: Nanos, tree: Option<u32>) {
        let values = match tree.map(|tree| &self.plan.remotes[tree as usize]) {
            Some(remote) => Err(format!(
                "tree `{}` cannot be drawn: an agent `{}` is unreachable",
                remote.name, self.plan.selectors[remote.selector]
            )),
            None => Ok(Vec::new()),
        };
        self.peers[to.participant].outbox.mail.push(Mail::Answer {
            to,
            time,
            values,
            lender: None,
        });
    }

    /// Carries on without a worker, whose actors from the time `from` on go to the others. An error
    /// ends the run.
    pub fn lose(&mut self, worker: usize, from: Nanos) -> Result<(), Fault> {
        self.rotas.iter_mut().for_each(|rota| rota.retain(|member| *member != worker));
        self.pools.forget_takers(|participant| participant == worker);
        let peer =
            std::mem::replace(&mut self.peers[worker], Peer { lost: true, ..Peer::default() });
        self.grant.losses.push(Loss { worker, from, dwindling: peer.status.dwindling });
        let owed: Vec<_> = self.debts.extract_if(|_, (debtor, _)| *debtor == worker).collect();
        owed.into_iter().for_each(|(to, (_, tree))| self.excuse(to, self.grant.floor, tree));
        let leases = peer.unread.into_iter().flat_map(|unread| unread.leases);
        leases
            .chain(leases_in(&peer.outbox.mail))
            .try_for_each(|(pool, time, value)| self.route(Mail::Push { pool, time, value }))
    }

    /// Whether the workers have so many dispatches in hand that the central engine should pause.
    pub fn is_ahead(&self) -> bool {
        self.live().any(|peer| peer.startable.saturating_sub(peer.status.consumed) > BACKLOG)
    }

    fn live(&self) -> impl Iterator<Item = &Peer> {
        self.peers.iter().filter(|peer| !peer.lost)
    }

    pub fn take_tally(&mut self) -> Tally {
        Tally { evicted: std::mem::take(&mut self.pools.evicted), ..Tally::default() }
    }

    /// The orders that are to be sent now, each with the participant that it is for.
    pub fn take_updates(&mut self) -> Vec<(usize, Update)> {
        let opened = self.settle_endings();
        if self.coupled && self.grant.floor != NEVER {
            self.settle_floor(opened);
        }
        if let Some(skew) = self.plan.skew {
            let workers = self.peers[..self.peers.len() - 1].iter().filter(|peer| !peer.lost);
            let slowest = workers.map(|peer| peer.status.sent_until).min().unwrap_or(NEVER);
            self.grant.horizon = self.grant.horizon.max(slowest.saturating_add(skew));
        }
        let mut all = Vec::new();
        for (number, peer) in self.peers.iter_mut().enumerate() {
            let Update { mail, dispatches, acknowledged, .. } = &peer.outbox;
            let news = !mail.is_empty()
                || !dispatches.is_empty()
                || peer.told.as_ref() != Some(&self.grant);
            if !(news || std::mem::take(&mut peer.must_hear)) {
                continue;
            }
            peer.must_hear = false;
            let next = Update { acknowledged: *acknowledged, ..Update::default() };
            let update =
                Update { grant: self.grant.clone(), ..std::mem::replace(&mut peer.outbox, next) };
            peer.told = Some(self.grant.clone());
            peer.sent += 1;
            if self.coupled && !peer.lost {
                let (earliest, leases) =
                    (update.earliest().min(opened), leases_in(&update.mail).collect());
                peer.unread.push_back(Unread { number: peer.sent, earliest, leases });
            }
            all.extend((!peer.lost).then_some((number, update)));
        }
        all
    }

    /// Gives the earliest time at which an entry has just been let begin.
    fn settle_endings(&mut self) -> Nanos {
        let mut opened = NEVER;
        for &entry in &self.awaited {
            let known = self.grant.endings[entry];
            let told = || {
                self.live().map(|peer| peer.status.endings.get(entry).copied().unwrap_or_default())
            };
            if !known.certain {
                let not_before =
                    told().map(|ending| ending.not_before).fold(known.not_before, Nanos::max);
                let certain = told().all(|ending| ending.certain);
                self.grant.endings[entry] = Ending { not_before, certain };
                opened = opened.min(if certain { not_before } else { NEVER });
            }
        }
        opened
    }

    fn settle_floor(&mut self, opened: Nanos) {
        let earliest = |peer: &Peer| {
            let unread = peer.unread.iter().map(|unread| unread.earliest);
            unread.fold(peer.status.next.min(peer.outbox.earliest()), Nanos::min)
        };
        let floor = self.live().map(earliest).fold(opened, Nanos::min);
        if floor != NEVER {
            self.grant.floor = self.grant.floor.max(floor);
            self.abandoned = false;
            return;
        }
        if self.live().any(|peer| !peer.unread.is_empty()) {
            return;
        }
        // All is quiet. A push to an agent's pool is seen by its other workers only when they next
        // look, so they are asked to, until a whole round passes in which nobody acts.
        self.peers.iter_mut().for_each(|peer| peer.must_hear = true);
        if std::mem::take(&mut self.stirred) {
            return;
        }
        if std::mem::replace(&mut self.abandoned, true) && self.all_entries_begun() {
            self.grant.floor = NEVER;
        }
        self.pools.forget_takers(|_| true);
        self.peers.iter_mut().for_each(|peer| peer.outbox.abandon = true);
    }

    fn all_entries_begun(&self) -> bool {
        self.plan
            .entries
            .iter()
            .filter_map(|entry| entry.after)
            .all(|before| self.grant.endings[before].certain)
    }
}

impl Update {
    fn earliest(&self) -> Nanos {
        self.mail
            .iter()
            .map(Mail::time)
            .chain(self.dispatches.iter().map(Dispatch::time))
            .min()
            .unwrap_or(NEVER)
    }
}

fn leases_in(mail: &[Mail]) -> impl Iterator<Item = (u32, Nanos, Value)> {
    mail.iter().filter_map(|letter| match letter {
        Mail::Answer { time, values: Ok(values), lender: Some(pool), .. } => {
            Some((*pool, *time, values.first()?.clone()))
        }
        _ => None,
    })
}
