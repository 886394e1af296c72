//! Runs an actor at one instant: its due tasks resume first, and then its transitions fire.

use throng_contentmodels::{Fault, Nanos};
use throng_petrinet::NEVER;

use crate::actor::identity::Role;
use crate::actor::task::Task;
use crate::executor::ops::Flow;
use crate::executor::{Stage, Turn, endless};
use crate::{Kind, Op, limits};

impl Stage {
    /// Does all that the actor has to do at its `instant`, beginning with `first`, and gives the
    /// time of its next turn.
    #[inline]
    pub fn take_turn(&mut self, turn: &mut Turn, first: Option<Box<Task>>) -> Result<Nanos, Fault> {
        let (now, program) = (turn.actor.instant, turn.program);
        if let Some(task) = first {
            self.run(turn, task)?;
        }
        loop {
            let mut next = NEVER;
            if turn.actor.agenda.is_some() {
                self.feed_from_own_pools(turn.actor);
                next = turn.actor.agenda().next_time();
                if let Some(task) = (next <= now).then(|| turn.actor.agenda().pop()).flatten() {
                    self.run(turn, task)?;
                    continue;
                }
            }
            let Some(net) = program.net.as_ref().filter(|_| turn.actor.open) else {
                return Ok(next);
            };
            if !turn.actor.net.may_fire(net, now) {
                return Ok(next.min(turn.actor.net.deadline(net)));
            }
            let (instance, mut cx) = turn.actor.net_and_context(
                turn.program.variables > 0,
                &mut self.guard_locals,
                &mut self.workspace,
            );
            let fired = instance.fire(net, &mut cx, &mut self.bound, &mut self.guard_faults);
            self.note_guard_faults(turn)?;
            let Some(transition) = fired else {
                return Ok(next.min(turn.actor.net.deadline(net)));
            };
            self.tally.firings += u64::from(turn.actor.role != Role::Shadow);
            turn.count_step(limits::ROUNDS_PER_STEP).map_err(|limit| {
                let transition = &net.transitions[transition];
                let doing = format!("transition `{}` of {}", transition.name, program.title);
                endless(&doing, limit, "a `delay` or `hold`").at(transition.span)
            })?;
            let body = program.bodies[transition];
            if let [Op { kind: Kind::Put(tokens), .. }, Op { kind: Kind::End, .. }, ..] =
                &turn.plan.ops[body as usize..]
            {
                self.bound.clear();
                self.put(turn, net, tokens)?;
            } else {
                let mut task = self.new_task(body, now);
                std::mem::swap(&mut task.locals, &mut self.bound);
                self.run(turn, task)?;
            }
        }
    }

    /// Runs a task until it ends or has to wait, and puts it where it waits.
    #[inline]
    fn run(&mut self, turn: &mut Turn, mut task: Box<Task>) -> Result<(), Fault> {
        match self.perform(turn, &mut task)? {
            Flow::Ended => {
                self.retire(task);
                return Ok(());
            }
            Flow::Sleeps => {
                let place = turn.actor.agenda().next_turn();
                turn.actor.agenda().add(place, task);
            }
            Flow::Parks(reason) => self.park(turn, task, reason),
        }
        if turn.actor.agenda().under_way() > limits::UNDER_WAY {
            let (title, limit) = (&turn.program.title, limits::UNDER_WAY);
            return Err(Fault::limit(format!(
                "{title} passed the limit of {limit} firings under way"
            )));
        }
        Ok(())
    }
}
