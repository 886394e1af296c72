//! Runs an actor at one instant: its due tasks resume first, and then its transitions fire.

use throng_contentmodels::{Fault, Nanos};
use throng_petrinet::NEVER;

use crate::actor::identity::ActorRole;
use crate::actor::task::Task;
use crate::executor::ops::Flow;
use crate::executor::{CurrentActor, Executor, endless};
use crate::{Kind, Op, limits};

impl Executor {
    /// Does all that the actor has to do at its `instant`, beginning with `first`, and returns when
    /// it next has to act.
    #[inline]
    pub fn run_actor(
        &mut self,
        current: &mut CurrentActor,
        first: Option<Box<Task>>,
    ) -> Result<Nanos, Fault> {
        let now = current.actor.instant;
        let program = current.program;
        if let Some(task) = first {
            self.run(current, task)?;
        }
        loop {
            let mut next = NEVER;
            if current.actor.tasks.is_some() {
                self.resume_from_own_pools(current.actor);
                next = current.actor.tasks().next_time();
                if let Some(task) = (next <= now).then(|| current.actor.tasks().pop()).flatten() {
                    self.run(current, task)?;
                    continue;
                }
            }
            let Some(net) = program.net.as_ref().filter(|_| current.actor.open) else {
                return Ok(next);
            };
            if !current.actor.net.may_fire(net, now) {
                return Ok(next.min(current.actor.net.deadline(net)));
            }
            let (instance, mut cx) = current.actor.net_and_context(
                current.program.variables > 0,
                &mut self.guard_locals,
                &mut self.workspace,
            );
            let fired = instance.fire(net, &mut cx, &mut self.bound, &mut self.guard_faults);
            self.note_guard_faults(current)?;
            let Some(transition) = fired else {
                return Ok(next.min(current.actor.net.deadline(net)));
            };
            self.tally.firings += u64::from(current.actor.role != ActorRole::Shadow);
            current.count_step(limits::ROUNDS_PER_STEP).map_err(|limit| {
                let transition = &net.transitions[transition];
                let doing = format!("transition `{}` of {}", transition.name, program.title);
                endless(&doing, limit, "a `delay` or `hold`").at(transition.span)
            })?;
            let body = program.bodies[transition];
            if let [Op { kind: Kind::Put(tokens), .. }, Op { kind: Kind::End, .. }, ..] =
                &current.plan.ops[body as usize..]
            {
                self.bound.clear();
                self.put(current, net, tokens)?;
            } else {
                let mut task = self.new_task(body, now);
                std::mem::swap(&mut task.locals, &mut self.bound);
                self.run(current, task)?;
            }
        }
    }

    /// Runs a task until it ends or has to wait, and puts it where it waits.
    #[inline]
    fn run(&mut self, current: &mut CurrentActor, mut task: Box<Task>) -> Result<(), Fault> {
        match self.perform(current, &mut task)? {
            Flow::Ended => {
                self.retire(task);
                return Ok(());
            }
            Flow::Sleeps => {
                let place = current.actor.tasks().next_sequence();
                current.actor.tasks().add(place, task);
            }
            Flow::Parks(reason) => self.park(current, task, reason),
        }
        if current.actor.tasks().under_way() > limits::UNDER_WAY {
            let title = &current.program.title;
            let limit = limits::UNDER_WAY;
            return Err(Fault::limit(format!(
                "{title} passed the limit of {limit} firings under way"
            )));
        }
        Ok(())
    }
}
