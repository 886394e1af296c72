//! One worker's event loop: arrivals, timers, dispatches and factories, in order of time.

pub(crate) mod apply_changes;
mod lifecycle;
mod responses;
pub(crate) mod synchronise;
mod watermarks;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;

use throng_contentmodels::{AgentPools, Fault, Nanos};
use throng_datafactories::Mark;
use throng_petrinet::{NEVER, Wheel};

use crate::actor::Actor;
use crate::actor::alarm::Alarm;
use crate::actor::identity::{Birth, Identity, Role};
use crate::executor::Stage;
use crate::load::arrivals::Arrivals;
use crate::load::changes::Steering;
use crate::load::tournament::Tournament;
use crate::sync::client::Link;
use crate::sync::messages::Dispatch;
use crate::{Load, Plan, Roster, Tally};

/// Events in one call of [`Engine::advance`], so that its caller can look up now and then.
const EVENTS_PER_CALL: u32 = 2048;
const COUNTED_ACTORS: usize = 2048;

pub struct Engine {
    pub(crate) plan: Arc<Plan>,
    pub(crate) stage: Stage,
    pub(crate) link: Link,
    pub(crate) actors: Vec<Actor>,
    pub(crate) vacant: Vec<u32>,
    pub(crate) wheel: Wheel<Alarm>,
    /// Actors at their deadline that may yet get an answer for an earlier time.
    pub(crate) expiring: BinaryHeap<Reverse<(Nanos, Alarm)>>,
    pub(crate) arrivals: Vec<Arrivals>,
    next_arrivals: Tournament,
    pub(crate) dispatched: VecDeque<Dispatch>,
    /// Nothing before this can be sent any more.
    pub(crate) published: Mark,
    /// The time of the latest event.
    pub(crate) latest: Nanos,
    pub(crate) stopped: bool,
    pub(crate) steering: Steering,
}

impl Engine {
    pub fn new(
        plan: Arc<Plan>,
        roster: &Roster,
        participant: usize,
        pools: Arc<AgentPools>,
    ) -> Result<Self, Fault> {
        let stage = Stage::new(&plan, participant, pools);
        let mut arrivals = Vec::new();
        for entry in &plan.entries {
            let mut share = Arrivals::new(entry, stage.workspace.seed, roster, participant);
            share.lone_send = plan.lone_send(entry);
            if entry.after.is_none() {
                share.open(entry, 0, plan.end())?;
            }
            arrivals.push(share);
        }
        let mut engine = Self {
            link: Link::new(&plan, participant == roster.central()),
            steering: Steering::new(&plan),
            plan,
            stage,
            actors: Vec::new(),
            vacant: Vec::new(),
            wheel: Wheel::default(),
            expiring: BinaryHeap::new(),
            arrivals,
            next_arrivals: Tournament::default(),
            dispatched: VecDeque::new(),
            published: Mark::default(),
            latest: -1,
            stopped: false,
        };
        engine.find_next_arrival();
        engine.update_bound();
        Ok(engine)
    }

    /// Does some of what is due before `limit`. An error ends the run; [`Engine::stop`] follows.
    pub fn advance(&mut self, limit: Nanos) -> Result<(), Fault> {
        self.make_changes(limit)?;
        let plan = &*self.plan.clone();
        self.feed_from_agent_pools();
        let next_change = self.steering.next_time();
        for _ in 0..EVENTS_PER_CALL {
            let limit = limit.min(self.link.bound).min(next_change);
            let (timer, dispatch) = (self.wheel.next_time(), self.next_dispatch());
            let (others, sends) = (timer.min(dispatch), self.next_send());
            let actors = others.min(self.next_arrivals.winner().0);
            if actors.min(sends) >= limit {
                break;
            } else if sends <= actors {
                self.send_due(actors.min(limit - 1));
            } else if actors < others {
                self.arrive(plan)?;
            } else if timer <= dispatch {
                self.wake(plan)?;
            } else {
                self.start_dispatch(plan)?;
            }
            while let Some(birth) = self.stage.births.pop() {
                self.start(plan, birth)?;
            }
            if self.link.gated {
                self.count_watches();
                self.update_bound();
            }
            if self.stage.outputs.is_full() {
                break;
            }
        }
        self.feed_from_agent_pools();
        if self.wheel.len() > 2 * self.alive() + 4096 {
            self.wheel.retain(|time, alarm| alarm.holds(time, &self.actors));
        }
        self.stage.outputs.check_room()
    }

    #[inline]
    fn next_dispatch(&self) -> Nanos {
        self.dispatched.front().map_or(NEVER, Dispatch::time)
    }

    #[inline]
    pub(crate) fn next_send(&self) -> Nanos {
        self.stage.factories_due.min(self.stage.outputs.next_late().unwrap_or(NEVER))
    }

    /// When an actor next acts, unless an answer comes first.
    pub(crate) fn next_action(&self) -> Nanos {
        self.wheel.next_time().min(self.next_dispatch()).min(self.next_arrivals.winner().0)
    }

    /// When there is next something to do, or [`NEVER`] if that waits for the conductor.
    pub fn next_time(&self) -> Nanos {
        Some(self.next_action().min(self.next_send()).min(self.steering.next_time()))
            .filter(|next| *next < self.link.bound)
            .unwrap_or(NEVER)
    }

    fn send_due(&mut self, until: Nanos) {
        let Stage { factories, outputs, factories_due, .. } = &mut self.stage;
        outputs.release_late(until);
        factories.iter_mut().for_each(|factory| factory.advance(until, outputs));
        *factories_due = factories.iter().filter_map(|f| f.next_due()).min().unwrap_or(NEVER);
    }

    /// Follows a change to any entry's arrivals.
    pub(crate) fn find_next_arrival(&mut self) {
        self.next_arrivals = Tournament::new(self.arrivals.iter().map(|share| share.time));
    }

    #[inline]
    fn arrive(&mut self, plan: &Plan) -> Result<(), Fault> {
        let (time, number) = self.next_arrivals.winner();
        let (entry, share) = (&plan.entries[number], &mut self.arrivals[number]);
        if share.is_spent {
            share.run_out();
            self.next_arrivals.set(number, share.time);
            return Ok(());
        }
        let identity = Identity::of_entry(share.next_seed(), number, share.index);
        if let Some(op) = share.lone_send.filter(|_| !self.stage.muted.contains(&number)) {
            share.step(entry)?;
            self.next_arrivals.set(number, share.time);
            self.live_briefly(number, time);
            return self.stage.send_alone(plan, op, &identity.job(0, time, plan.end(), 0));
        }
        let mut birth = Birth {
            identity,
            program: entry.program as u32,
            first_op: entry.first_op,
            variables: Vec::new(),
            time,
            deadline: plan.end(),
            role: Role::Own,
            parent: None,
            depth: 0,
            generation: 0,
        };
        match entry.load {
            Load::Replay(_) => birth.variables.extend(share.row()?),
            // It has no arrivals to stop, so `for` ends the actor itself.
            Load::Central => {
                birth.role = Role::Central;
                birth.deadline = time.saturating_add(entry.window.unwrap_or(NEVER)).min(plan.end());
            }
            Load::Rate(_) | Load::Count(_) => {}
        }
        share.step(entry)?;
        self.next_arrivals.set(number, share.time);
        self.start(plan, birth)
    }

    fn start_dispatch(&mut self, plan: &Plan) -> Result<(), Fault> {
        self.link.consumed += 1;
        match self.dispatched.pop_front() {
            Some(Dispatch::Child(birth)) => self.start(plan, birth),
            Some(Dispatch::Action(errand)) => {
                self.latest = self.latest.max(errand.job.order.time);
                self.stage.run_errand(plan, *errand)
            }
            None => Ok(()),
        }
    }

    /// Ends every actor at the first instant that is still open. Open calls close at that instant,
    /// and with late records are left for [`Engine::advance`] to send.
    pub fn stop(&mut self) {
        if std::mem::replace(&mut self.stopped, true) {
            return;
        }
        let at = self.open_from().max(self.latest + 1).min(NEVER - 1);
        self.arrivals.iter_mut().for_each(Arrivals::close);
        self.find_next_arrival();
        (self.actors, self.vacant, self.wheel, self.expiring, self.dispatched) = Default::default();
        self.stage.births.clear();
        self.steering.pending.clear();
        self.stage.waiting.claims.clear();
        self.stage.factories.iter_mut().for_each(|factory| factory.finish(at));
        self.stage.factories_due = self.stage.factories_due.min(at);
        self.update_bound();
    }

    /// How many items of each named operation have been written to a channel since the last call.
    pub fn take_operations(&mut self, channel: usize) -> impl Iterator<Item = (&'static str, u64)> {
        self.stage.outputs.take_operations(channel)
    }

    /// Notes in the tally how many tokens each place has. Of many actors it looks at a sample, since
    /// a visit to each of a million would hold up the load.
    pub fn count_tokens(&mut self) {
        let places = |program: &crate::Program| {
            vec![0.0; program.net.as_ref().map_or(0, |net| net.places.len())]
        };
        let mut tokens = Vec::from_iter(self.plan.programs.iter().map(places));
        if self.alive() == 0 || tokens.iter().all(Vec::is_empty) {
            return;
        }
        // Odd, so that it does not fall in step with two entries that take turns.
        let stride = self.actors.len().div_ceil(COUNTED_ACTORS) | 1;
        for actor in self
            .actors
            .iter()
            .step_by(stride)
            .filter(|actor| actor.open && actor.role != Role::Shadow)
        {
            let Some(net) = &self.plan.programs[actor.program as usize].net else { continue };
            let counts = tokens[actor.program as usize].iter_mut().zip(actor.net.counts(net));
            counts.for_each(|(all, own)| *all += *own as f64 * stride as f64);
        }
        self.stage.tally.tokens.insert(self.stage.participant, tokens);
    }

    pub fn take_tally(&mut self) -> Tally {
        let mut tally = std::mem::take(&mut self.stage.tally);
        tally.evicted = std::mem::take(&mut self.stage.workspace.evicted);
        self.stage
            .outputs
            .failures
            .drain(..)
            .for_each(|fault| tally.note(&fault, Default::default()));
        tally
    }
}
