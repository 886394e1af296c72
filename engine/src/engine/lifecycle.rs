//! An actor's life on its engine: its start, the alarms that give it turns, and its end.

use std::cmp::Reverse;

use throng_contentmodels::{Fault, Nanos, Reads, Value};
use throng_petrinet::NEVER;

use super::Engine;
use crate::actor::Actor;
use crate::actor::alarm::Alarm;
use crate::actor::identity::{Birth, Role};
use crate::actor::task::Task;
use crate::executor::ops::too_many_actors;
use crate::executor::{Stage, Turn};
use crate::sync::messages::Mail;
use crate::{Load, Plan, limits};

/// So many actors are fetched from memory ahead of their turns. These misses overlap, where those
/// met one turn at a time would not.
const FETCHED_TOGETHER: usize = 64;

impl Engine {
    #[inline]
    pub(crate) fn start(&mut self, plan: &Plan, mut birth: Birth) -> Result<(), Fault> {
        let program = &plan.programs[birth.program as usize];
        let (time, task) = (birth.time, self.stage.new_task(birth.first_op, birth.time));
        self.stage.tally.actors += u64::from(!matches!(birth.role, Role::Shadow | Role::Server));
        if birth.role.counts_for_entry() {
            self.arrivals[birth.identity.entry()].alive += 1;
        }
        let id = match self.vacant.pop() {
            Some(id) => {
                let slot = &mut self.actors[id as usize];
                if birth.variables.capacity() == 0 {
                    birth.variables = std::mem::take(&mut slot.variables);
                }
                *slot = Actor::new(birth, program.net.as_ref(), slot.stamp, slot.agenda.take());
                id
            }
            None if self.actors.len() >= limits::ACTORS => return Err(too_many_actors()),
            None => {
                if self.actors.len() == self.actors.capacity() {
                    self.make_room(plan, birth.identity.entry())?;
                }
                self.actors.push(Actor::new(birth, program.net.as_ref(), 0, None));
                self.actors.len() as u32 - 1
            }
        };
        self.actors[id as usize].variables.resize(program.variables, Value::Null);
        self.give_turn(plan, id, time, Some(task))
    }

    /// The whole life of an actor that only sends one item, which needs none of an actor's state.
    #[inline]
    pub(super) fn live_briefly(&mut self, entry: usize, time: Nanos) {
        self.stage.tally.actors += 1;
        self.link.steps += 1;
        self.latest = self.latest.max(time);
        let share = &mut self.arrivals[entry];
        (share.some_have_ended, share.last_end) = (true, share.last_end.max(time));
    }

    /// Ends the run now, not gigabytes later, if the first actors of a `count` show that the rest
    /// cannot fit.
    #[cold]
    fn make_room(&mut self, plan: &Plan, entry: usize) -> Result<(), Fault> {
        let (share, entry) = (&self.arrivals[entry], &plan.entries[entry]);
        if let (Load::Count(count), limits::FORETELLING.., 1..) =
            (&entry.load, share.alive, share.index)
        {
            let foretold = share.alive as f64 / share.index as f64 * *count as f64;
            // Actors that know their index may behave unlike the first ones.
            let may_differ = plan.ops.iter().any(|op| op.reads.any(Reads::INDEX));
            if foretold > limits::ACTORS as f64 * if may_differ { 20.0 } else { 2.0 } {
                return Err(Fault::limit(format!(
                    "a `count` of {count} would pass the limit of {} actors alive at once on a \
                     worker; lower it, use more agents, or let them arrive at a `rate`",
                    limits::ACTORS
                ))
                .at(entry.span));
            }
        }
        self.actors.try_reserve(1).map_err(|_| {
            let alive = self.actors.len();
            Fault::limit(format!("a worker has no memory for more than {alive} actors"))
        })
    }

    #[inline]
    pub(super) fn wake(&mut self, plan: &Plan) -> Result<(), Fault> {
        let in_hand = self.wheel.upcoming().len();
        let Some((time, alarm)) = self.wheel.pop() else { return Ok(()) };
        let upcoming = self.wheel.upcoming();
        if upcoming.len() > in_hand || upcoming.len().is_multiple_of(FETCHED_TOGETHER) {
            for (_, alarm) in upcoming.iter().rev().take(FETCHED_TOGETHER) {
                self.actors[alarm.id() as usize].prefetch();
            }
        }
        if !alarm.holds(time, &self.actors) {
            return Ok(());
        }
        self.give_turn(plan, alarm.id(), time, None)
    }

    #[inline]
    fn give_turn(
        &mut self,
        plan: &Plan,
        id: u32,
        time: Nanos,
        first: Option<Box<Task>>,
    ) -> Result<(), Fault> {
        let actor = &mut self.actors[id as usize];
        self.link.steps += 1;
        self.latest = self.latest.max(time);
        let waits = |actor: &Actor| actor.agenda.as_ref().is_some_and(|a| a.waits_for_others());
        // A reply always comes, and sets an alarm.
        let is_owed = |actor: &Actor| actor.agenda.as_ref().is_some_and(|a| a.replies > 0);
        if time >= actor.deadline {
            if is_owed(actor) {
                actor.wake = NEVER;
            } else if self.link.coupled && waits(actor) {
                self.expiring.push(Reverse((time, Alarm::new(actor, id))));
            } else {
                self.end(id, time);
            }
            return Ok(());
        }
        actor.wake = NEVER;
        if time > actor.instant {
            (actor.instant, actor.steps, actor.generation) = (time, 0, 0);
        }
        let program = &plan.programs[actor.program as usize];
        let unborn = self.stage.births.len();
        let next = self.stage.take_turn(&mut Turn { plan, program, actor, id }, first)?;
        let actor = &self.actors[id as usize];
        if !self.stage.stories.is_empty() {
            self.stage.stories.inherit(&actor.identity, &self.stage.births[unborn..]);
        }
        if next == NEVER && !waits(actor) {
            self.end(id, actor.instant);
        } else if next != NEVER || !is_owed(actor) {
            self.set_alarm(id, next);
        }
        Ok(())
    }

    /// Wakes the actor at `time`, unless its deadline or another alarm comes first.
    #[inline]
    pub(crate) fn set_alarm(&mut self, id: u32, time: Nanos) {
        let actor = &mut self.actors[id as usize];
        let time = time.min(actor.deadline);
        if time < actor.wake {
            (actor.wake, actor.stamp) = (time, actor.stamp.wrapping_add(1));
            self.wheel.insert(time, Alarm::new(actor, id));
        }
    }

    #[inline]
    pub(crate) fn end(&mut self, id: u32, time: Nanos) {
        let actor = &mut self.actors[id as usize];
        if !self.stage.stories.is_empty() {
            self.stage.stories.end(&self.plan, actor, time, &mut self.stage.tally.cut_short);
        }
        if actor.agenda.is_some() {
            self.stage.cancel_tasks(actor);
        }
        if self.stage.keeps_connections {
            let Stage { factories, outputs, .. } = &mut self.stage;
            factories.iter_mut().for_each(|factory| factory.release(id, time, outputs));
        }
        actor.wake = NEVER;
        actor.open = false;
        actor.variables.clear();
        self.vacant.push(id);
        let (entry, counts, parent) =
            (actor.identity.entry(), actor.role.counts_for_entry(), actor.parent.take());
        if counts && actor.depth == 0 {
            self.arrivals[entry].some_have_ended = true;
        }
        match parent {
            Some(to) if to.participant == self.stage.participant => {
                self.answer(to.ticket, time, Ok(None))
            }
            Some(to) => {
                self.stage.post(Mail::Answer { to, time, values: Ok(Vec::new()), lender: None })
            }
            None => {}
        }
        if counts {
            self.leave_entry(entry, time);
        }
    }

    #[inline]
    pub(crate) fn leave_entry(&mut self, entry: usize, time: Nanos) {
        let share = &mut self.arrivals[entry];
        share.alive -= 1;
        share.last_end = share.last_end.max(time);
    }

    pub(super) fn count_watches(&mut self) {
        self.stage.waiting.new_watches.drain(..).for_each(|entry| self.arrivals[entry].alive += 1);
    }

    pub fn alive(&self) -> usize {
        self.actors.len() - self.vacant.len()
    }
}
