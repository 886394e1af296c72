//! Applies changes of load and of params to a running engine.

use std::sync::Arc;

use throng_contentmodels::{Fault, Nanos};

use crate::executor::CurrentActor;
use crate::{Change, Engine, Load, Plan};

impl Engine {
    /// Schedules a change for the time `at`. If the engine is already past that, it is applied as
    /// soon as possible.
    pub fn schedule(&mut self, at: Nanos, change: Change) {
        if !self.stopped && !self.is_done() {
            self.changes.pending.push_back((at, change));
        }
    }

    pub(crate) fn apply_due_changes(&mut self, limit: Nanos) -> Result<(), Fault> {
        while self.changes.next_time() < limit.min(self.sync.bound)
            && self.changes.next_time() <= self.next_action().min(self.next_send())
            && let Some((at, change)) = self.changes.pending.pop_front()
        {
            let old = self.plan.clone();
            let before = self.changes.settings.clone();
            let now = at.max(self.open_from()).max(self.latest);
            match change {
                Change::Load(settings) => self.changes.settings = settings,
                Change::Plan(plan) => self.replan(plan, now)?,
            }
            self.executor.muted.clear();
            for (number, entry) in self.plan.entries.iter().enumerate() {
                let setting = self.changes.settings[number];
                let was = &old.entries[number];
                match (&entry.load, &was.load) {
                    (Load::Rate(a), Load::Rate(b)) if a == b && setting == before[number] => {}
                    (Load::Rate(_), _) => {
                        let scale = if setting.on { setting.scale } else { 0.0 };
                        self.arrivals[number].change_rate(at, now, was, entry, scale)?;
                    }
                    _ => self.executor.muted.extend((!setting.on).then_some(number)),
                }
            }
            self.find_next_arrival();
        }
        Ok(())
    }

    /// Switches to a new plan, and wakes every actor with a net, since its guards may now give
    /// other answers.
    fn replan(&mut self, plan: Arc<Plan>, now: Nanos) -> Result<(), Fault> {
        let old = std::mem::replace(&mut self.plan, plan.clone());
        self.executor.outputs.respecify(plan.channels.clone());
        let mut alive = vec![true; self.actors.len()];
        self.free_slots.iter().for_each(|id| alive[*id as usize] = false);
        for id in (0..).zip(alive).filter_map(|(id, alive)| alive.then_some(id)) {
            let actor = &mut self.actors[id as usize];
            let was = &old.programs[actor.program as usize];
            let program = &plan.programs[actor.program as usize];
            if let (Some(before), Some(net)) = (&was.net, &program.net)
                && now < actor.deadline
            {
                actor.net.replan(before, net, now);
                actor.instant = actor.instant.max(now);
                self.executor.settle(&mut CurrentActor { plan: &plan, program, actor, id }, net)?;
                self.set_alarm(id, now);
            }
        }
        Ok(())
    }
}
