//! An engine's side of its dealings with the conductor.

use std::cmp::Reverse;

use throng_contentmodels::{Fault, Nanos, Value};
use throng_datafactories::Mark;
use throng_petrinet::NEVER;

use crate::actor::identity::{Address, Birth, Identity, Role};
use crate::executor::waiting::Claim;
use crate::sync::client::Link;
use crate::sync::messages::{DISPATCHES_PER_REPORT, Mail, QUANTUM, Status};
use crate::{Engine, Load, Plan, Report, Update};

/// Letters that may be on their way before the engine waits for the conductor to read them.
const UNREAD_LETTERS: u64 = 32_768;

impl Engine {
    pub fn receive(&mut self, update: Update) -> Result<(), Fault> {
        self.link.seen += 1;
        if self.stopped {
            return Ok(());
        }
        (self.link.grant, self.link.acknowledged) = (update.grant, update.acknowledged);
        self.dispatched.extend(update.dispatches);
        for letter in update.mail {
            self.read(letter)?;
        }
        self.feed_from_agent_pools();
        while let Some(&Reverse((deadline, alarm))) = self.expiring.peek()
            && deadline <= self.link.grant.floor
        {
            self.expiring.pop();
            if alarm.holds(deadline, &self.actors) {
                self.link.steps += 1;
                self.end(alarm.id(), deadline);
            }
        }
        if update.abandon {
            self.abandon();
        }
        let plan = self.plan.clone();
        for (entry, share) in plan.entries.iter().zip(&mut self.arrivals) {
            let before = entry.after.map(|before| self.link.grant.endings[before]);
            if let Some(ending) = before.filter(|ending| ending.certain && share.begin.is_none()) {
                // A nanosecond on, so that its records sort after all of the other's.
                let at = ending.not_before.saturating_add(1).max(self.published.time);
                share.open(entry, at, plan.end())?;
            }
        }
        self.inherit(&plan)?;
        self.find_next_arrival();
        self.update_bound();
        Ok(())
    }

    fn inherit(&mut self, plan: &Plan) -> Result<(), Fault> {
        while let Some(loss) = self.link.grant.losses.get(self.link.losses) {
            self.link.losses += 1;
            let (from, mut any) = (loss.from.max(self.open_from()).max(self.latest), false);
            for (number, (entry, share)) in plan.entries.iter().zip(&mut self.arrivals).enumerate()
            {
                any |=
                    share.inherit(entry, loss.worker, from, !loss.dwindling.contains(&number))?;
            }
            self.stage.tally.inherited.push((loss.worker, from, any));
        }
        Ok(())
    }

    /// Notes the time of the oldest item that waits for a target, or [`NEVER`].
    pub fn note_queued(&mut self, from: Nanos) {
        self.link.queued_from = from;
    }

    pub fn has_mail(&self) -> bool {
        !(self.stage.mail.is_empty() && self.stage.workspace.pushed.is_empty())
    }

    fn read(&mut self, letter: Mail) -> Result<(), Fault> {
        let (ticket, time, values, lender) = match letter {
            Mail::Answer { to, time, values, lender } => (to.ticket, time, values, lender),
            Mail::Draw { tree, time, count, index, from } => {
                return self.serve(tree, time, count, index, from);
            }
            Mail::Push { .. } | Mail::Take { .. } => return Ok(()),
        };
        match self.stage.waiting.claims.get(&ticket) {
            Some(Claim::Task(_)) => {
                self.answer(ticket, time, values.map(|mut values| values.pop()))
            }
            Some(&Claim::Stock { tree, count }) => self.restock(tree as usize, count, values),
            Some(&Claim::Watch { entry }) => self.leave_entry(entry, time),
            // Its taker has ended meanwhile, so the value goes back.
            None => {
                if let (Some(pool), Some(value)) = (lender, values.ok().and_then(|mut v| v.pop())) {
                    self.stage.post(Mail::Push { pool, time, value });
                }
            }
        }
        self.stage.waiting.claims.remove(&ticket);
        Ok(())
    }

    /// Resumes the task that holds `ticket`, if it still waits.
    pub(crate) fn answer(
        &mut self,
        ticket: u64,
        time: Nanos,
        answer: Result<Option<Value>, String>,
    ) {
        let Some(Claim::Task(parked)) = self.stage.waiting.claims.remove(&ticket) else { return };
        let (id, time) = (parked.actor, time.max(parked.task.now));
        // A child that ends here does so at a time that is still open.
        let time = if self.link.coupled { time.max(self.open_from()) } else { time };
        parked.resume(&mut self.actors[id as usize], ticket, time, answer);
        self.set_alarm(id, time);
    }

    fn restock(&mut self, tree: usize, count: u32, values: Result<Vec<Value>, String>) {
        self.stage.waiting.shelves[tree].on_order -= count;
        if let Ok(values) = &values {
            self.stage.workspace.prefetched[tree].extend(values.iter().cloned());
        }
        let mut left = count;
        while left > 0
            && let Some(ticket) = self.stage.waiting.shelves[tree].hungry.pop_front()
        {
            if self.stage.waiting.claims.contains_key(&ticket) {
                let value =
                    values.as_ref().map(|_| self.stage.workspace.prefetched[tree].pop_front());
                self.answer(ticket, 0, value.map_err(String::clone));
                left -= 1;
            }
        }
    }

    /// Draws a tree for another engine, at once and whatever this one's own time is.
    fn serve(
        &mut self,
        tree: u32,
        time: Nanos,
        count: u32,
        index: i64,
        from: Address,
    ) -> Result<(), Fault> {
        let plan = self.plan.clone();
        let program = plan.remotes[tree as usize].program;
        self.link.served += 1;
        // A value that is fetched ahead may end up in any output.
        let wanted = (0..plan.channels.len()).map(|channel| self.stage.outputs.wanted(channel));
        self.stage.workspace.wanted_remotely = wanted.fold(0, |all, fields| all | fields);
        let seed =
            self.stage.workspace.seed.with(!(self.stage.participant as u64)).with(self.link.served);
        let birth = Birth {
            identity: Identity { seed, root: index as u64, ..Identity::default() },
            program: program as u32,
            first_op: plan.programs[program].first_op,
            variables: vec![Value::Int(count.into())],
            time,
            deadline: NEVER,
            role: Role::Server,
            parent: Some(from),
            depth: 0,
            generation: 0,
        };
        self.start(&plan, birth)
    }

    pub(crate) fn feed_from_agent_pools(&mut self) {
        while let Some((ticket, time, value)) = self.stage.next_fed() {
            self.answer(ticket, time, Ok(Some(value)));
        }
    }

    fn abandon(&mut self) {
        let waiting = |(id, actor): (u32, &mut crate::actor::Actor)| {
            actor.parent = None;
            actor.agenda.as_ref().filter(|agenda| !agenda.tickets.is_empty()).map(|_| id)
        };
        for id in (0..).zip(&mut self.actors).filter_map(waiting).collect::<Vec<_>>() {
            self.end(id, self.published.time.min(self.link.grant.floor).min(NEVER - 2));
        }
        self.stage.waiting.claims.clear();
        self.arrivals.iter_mut().for_each(|share| share.alive = 0);
    }

    /// The earliest time for which a waiting task may still get its answer.
    pub(crate) fn answers_from(&self) -> Nanos {
        if self.stage.waiting.claims.is_empty() {
            return NEVER;
        }
        self.link.grant.floor.min(self.first_expiry()).min(self.link.replies_from)
    }

    fn first_expiry(&self) -> Nanos {
        self.expiring.peek().map_or(NEVER, |Reverse((deadline, _))| *deadline)
    }

    pub(crate) fn update_bound(&mut self) {
        let Link { grant, central, posted, acknowledged, .. } = &self.link;
        let mut bound = grant.floor.saturating_add(QUANTUM);
        if !central {
            bound = bound.min(grant.dispatched_until);
        }
        if posted - acknowledged > UNREAD_LETTERS {
            bound = bound.min(self.published.time);
        }
        for (entry, share) in self.plan.entries.iter().zip(&self.arrivals) {
            // While the earlier entry has work here, its end is later than any event here.
            if let Some(before) = entry.after.filter(|_| share.begin.is_none())
                && self.arrivals[before].has_ended()
            {
                let end = grant.endings[before].not_before.max(self.arrivals[before].last_end);
                bound = bound.min(end.saturating_add(1));
            }
        }
        let undecided = self.arrivals.iter().any(|share| share.begin.is_none());
        let horizon = if *central || self.stopped { NEVER } else { grant.horizon };
        self.link.free_bound = match () {
            () if self.stopped => NEVER,
            () if undecided => bound.min(NEVER - 1),
            () => bound,
        };
        self.link.bound = self.link.free_bound.min(horizon);
    }

    /// Whether the next report would tell of the end of an entry that another waits for.
    pub fn has_ending_to_tell(&self) -> bool {
        let told =
            |entry: usize| self.link.reported.as_ref().is_some_and(|s| s.endings[entry].certain);
        let mut awaited = self.plan.entries.iter().filter_map(|entry| entry.after);
        self.link.gated && awaited.any(|entry| self.arrivals[entry].has_ended() && !told(entry))
    }

    /// What the conductor has not heard yet, if anything. `limit` is as for [`Engine::advance`].
    pub fn report(&mut self, limit: Nanos) -> Option<Report> {
        self.stage.post_pushes();
        let (talkative, next) = (self.link.coupled || self.link.gated, self.next_action());
        let mut status = Status { consumed: self.link.consumed, ..Status::default() };
        if talkative {
            status.seen = self.link.seen;
            status.steps = self.link.steps;
            let expiry = self.first_expiry().saturating_add(QUANTUM);
            status.next = next.min(expiry).min(self.link.replies_from);
            let earliest = next.min(self.answers_from()).min(NEVER - 2);
            status.endings = self.arrivals.iter().map(|share| share.ending(earliest)).collect();
        } else {
            status.consumed -= status.consumed % DISPATCHES_PER_REPORT;
        }
        let dwindles = |entry: &usize| {
            self.arrivals[*entry].some_have_ended
                && matches!(self.plan.entries[*entry].load, Load::Count(_))
        };
        status.dwindling = (0..self.arrivals.len()).filter(dwindles).collect();
        if let Some(step) = self.plan.skew.map(|skew| (skew / 4).max(1)) {
            let until =
                next.min(self.next_send()).min(self.link.free_bound).min(self.link.queued_from);
            // In steps, or it would be news at every round.
            status.sent_until = if until == NEVER { NEVER } else { until / step * step };
        }
        if self.link.central {
            // An answer or a change may wake an actor at any time that has not been promised away.
            let waits = self.link.coupled && !self.stage.waiting.claims.is_empty();
            let may_wake = waits || self.alive() > 0;
            let open = if may_wake { limit.min(self.steering.next_time()) } else { NEVER };
            let until = next.min(self.link.bound).min(open);
            self.published = self.published.max(Mark::at(until));
            status.dispatched_until = self.published.time;
        }
        let silent = self.stage.mail.is_empty() && self.stage.dispatches.is_empty();
        if silent && self.link.reported.as_ref() == Some(&status) {
            return None;
        }
        self.link.reported = Some(status.clone());
        self.link.posted += self.stage.mail.len() as u64;
        self.update_bound();
        let mail = std::mem::take(&mut self.stage.mail);
        Some(Report { status, mail, dispatches: std::mem::take(&mut self.stage.dispatches) })
    }
}
