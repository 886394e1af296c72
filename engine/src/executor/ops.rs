//! What each op does.

use throng_contentmodels::{Context, Fault, Nanos, Reads, Tree, Value, WeightedChoice};

use crate::actor::identity::{Address, Birth, Purpose, Role};
use crate::actor::task::{Retry, Task};
use crate::executor::waiting::Reason;
use crate::executor::{Stage, Turn, endless};
use crate::sync::messages::{Dispatch, Mail};
use crate::{Choice, Kind, Op, Spawn, limits};

/// Why a task has stopped.
pub(crate) enum Flow {
    Ended,
    /// Until its `now`.
    Sleeps,
    Parks(Reason),
}

type Step = Result<Option<Flow>, Fault>;

impl Stage {
    /// An error ends the run. An op that merely fails is counted, and the task goes on.
    #[inline]
    pub fn perform(&mut self, turn: &mut Turn, task: &mut Task) -> Result<Flow, Fault> {
        if task.releasing {
            self.release(turn, task)?;
        }
        loop {
            let at = task.op;
            let op = &turn.plan.ops[at as usize];
            if let Kind::End = op.kind {
                return Ok(Flow::Ended);
            }
            task.op += 1;
            self.workspace.rounds = 0;
            let step = if op.reads.any(Reads::WAITS) {
                self.attempt(turn, task, op)
            } else {
                self.step(turn, task, op)
            };
            match step {
                Ok(None) => {}
                Ok(Some(flow)) => return Ok(flow),
                Err(fault) => {
                    task.op = op.on_failure;
                    self.fail(turn, task, op, fault)?;
                }
            }
        }
    }

    #[cold]
    fn fail(&mut self, turn: &mut Turn, task: &Task, op: &Op, fault: Fault) -> Result<(), Fault> {
        if let (Kind::Serve(_), Some(to)) =
            (&op.kind, turn.actor.parent.filter(|_| !fault.ends_run()))
        {
            // It is the asker's action that fails, and is counted there.
            turn.actor.parent = None;
            let values = Err(fault.message().to_owned());
            self.mail.push(Mail::Answer { to, time: task.now, values, lender: None });
            return Ok(());
        }
        if let Kind::Send(sending) = op.kind {
            self.count_unmade(turn.plan.sendings[sending].channel);
        }
        self.note_failure(turn.actor.role, fault, op.span)
    }

    /// Takes an op that may lack a value. If it does, the task parks, and takes the op again later.
    fn attempt(&mut self, turn: &mut Turn, task: &mut Task, op: &Op) -> Step {
        let purpose = if matches!(op.kind, Kind::Send(_)) { Purpose::Send } else { Purpose::Draw };
        let retry = task.retry.get_or_insert_with(|| {
            Box::new(Retry { ordinal: turn.actor.next_ordinal(purpose), ..Retry::default() })
        });
        let failure = retry.failure.take();
        self.workspace.journal = std::mem::take(&mut retry.journal);
        self.workspace.journaling = true;
        let step = failure.map_or_else(|| self.step(turn, task, op), Err);
        self.workspace.journaling = false;
        let mut journal = std::mem::take(&mut self.workspace.journal);
        if let (Some((site, need)), Some(retry)) =
            (step.as_ref().err().and_then(Fault::need), &mut task.retry)
        {
            journal.rewind();
            retry.journal = journal;
            task.op -= 1;
            return Ok(Some(match need {
                throng_contentmodels::Need::Time(time) => {
                    task.now = time;
                    Flow::Sleeps
                }
                _ => Flow::Parks(Reason::Value(site, need)),
            }));
        }
        task.retry = None;
        self.give_back(turn.actor, task.now, &mut journal);
        step
    }

    #[inline]
    fn step(&mut self, turn: &mut Turn, task: &mut Task, op: &Op) -> Step {
        let net = turn.program.net.as_ref();
        match &op.kind {
            Kind::Send(sending) => {
                let sending = &turn.plan.sendings[*sending];
                let lasts = self.send(turn, task, op, sending)?;
                if let Some(wait) = self.await_response(task, sending) {
                    return Ok(Some(Flow::Parks(wait)));
                }
                return Ok(sleep(task, lasts));
            }
            Kind::Put(tokens) => net.map_or(Ok(()), |net| self.put(turn, net, tokens))?,
            _ => return self.other_step(turn, task, op),
        }
        Ok(None)
    }

    fn other_step(&mut self, turn: &mut Turn, task: &mut Task, op: &Op) -> Step {
        let net = turn.program.net.as_ref();
        match &op.kind {
            Kind::Set { variable, value } => {
                turn.actor.variables[*variable] = self.draw(turn, task, value)?;
                if let Some(net) = net {
                    turn.actor.net.variable_changed(net);
                    self.settle(turn, net)?;
                }
            }
            Kind::Let { slot, value } => {
                let value = self.draw(turn, task, value)?;
                task.bind(*slot, value);
            }
            Kind::Draw(tree) => drop(self.draw(turn, task, tree)?),
            Kind::Wait(delay) => {
                let delay = self.decide(turn, task, |cx| delay.delay(cx))?;
                return Ok(sleep(task, delay));
            }
            Kind::MakeToken { place, token } => {
                let token = token.as_ref().map(|token| self.draw(turn, task, token)).transpose()?;
                task.staged.push((*place, token.unwrap_or_default()));
            }
            Kind::Release { hold } => {
                let hold = hold.as_ref().map(|hold| self.decide(turn, task, |cx| hold.delay(cx)));
                if let Some(flow) = sleep(task, hold.transpose()?.unwrap_or(0)) {
                    task.releasing = true;
                    return Ok(Some(flow));
                }
                self.release(turn, task)?;
            }
            Kind::Open => {
                turn.actor.open = true;
                net.map_or(Ok(()), |net| self.settle(turn, net))?;
            }
            Kind::Unless { condition, to } => {
                if !self.decide(turn, task, |cx| condition.get(cx, Value::as_bool))? {
                    task.op = *to;
                }
            }
            Kind::Jump(to) => task.op = *to,
            Kind::Start => task.op = turn.program.first_op,
            Kind::Again(to) => {
                count_round(turn, limits::ROUNDS_PER_STEP)?;
                task.op = *to;
            }
            Kind::Next { slot, done } => {
                count_round(turn, 1)?;
                if !next_item(&mut task.locals, *slot)? {
                    task.op = *done;
                }
            }
            Kind::Branch(choices) => {
                if let Some(choice) = self.decide(turn, task, |cx| choose(choices, cx))? {
                    task.op = choices[choice].to;
                }
            }
            Kind::Spawn(spawn) => return self.spawn(turn, task, spawn),
            Kind::Serve(tree) => self.serve(turn, task, tree)?,
            Kind::Send(_) | Kind::Put(_) | Kind::End => {}
        }
        Ok(None)
    }

    /// Draws a variable or token from a stream of its own, so that its fields move no timing.
    fn draw(&mut self, turn: &mut Turn, task: &mut Task, tree: &Tree) -> Result<Value, Fault> {
        let ordinal = task.ordinal(turn.actor, Purpose::Draw);
        let seed = turn.actor.identity.seed_for(Purpose::Draw, ordinal);
        let mut cx = turn.actor.context(turn.program.net.as_ref(), task, &mut self.workspace);
        cx.aside(seed, |cx| tree.value(cx)).map_err(|fault| fault.at(tree.span))
    }

    /// Draws from the actor's control stream, or from one that can be wound back if it may block.
    fn decide<T>(
        &mut self,
        turn: &mut Turn,
        task: &mut Task,
        draw: impl FnOnce(&mut Context) -> T,
    ) -> T {
        let seed =
            task.retry.as_ref().map(|r| turn.actor.identity.seed_for(Purpose::Draw, r.ordinal));
        let mut cx = turn.actor.context(turn.program.net.as_ref(), task, &mut self.workspace);
        match seed {
            Some(seed) => cx.aside(seed, draw),
            None => draw(&mut cx),
        }
    }

    fn release(&mut self, turn: &mut Turn, task: &mut Task) -> Result<(), Fault> {
        task.releasing = false;
        let Some(net) = &turn.program.net else { return Ok(()) };
        for (number, token) in task.staged.drain(..) {
            let place = &net.places[number];
            if place.coloured && turn.actor.net.counts(net)[number] >= limits::TOKENS {
                return Err(Fault::limit(format!(
                    "place `{}` of {} passed the limit of {} tokens",
                    place.name,
                    turn.program.title,
                    limits::TOKENS
                )));
            }
            turn.actor.net.put(net, number, 1, &token);
        }
        self.settle(turn, net)
    }

    fn spawn(&mut self, turn: &mut Turn, task: &mut Task, spawn: &Spawn) -> Step {
        let lifetime = spawn.lifetime.as_ref().map(|t| self.decide(turn, task, |cx| t.delay(cx)));
        let lifetime = lifetime.transpose()?.unwrap_or(Nanos::MAX);
        let (parent, program) = (&mut *turn.actor, &turn.plan.programs[spawn.program]);
        if parent.generation >= limits::GENERATIONS_PER_INSTANT {
            let doing = format!("the spawning of {}", program.title);
            return Err(endless(&doing, parent.generation.into(), "a `wait` or `delay`"));
        }
        let ordinal = parent.next_ordinal(Purpose::Spawn);
        let mut birth = Birth {
            identity: parent.identity.child(ordinal),
            program: spawn.program as u32,
            first_op: program.first_op,
            variables: spawn
                .with
                .clone()
                .map(|slot| std::mem::take(&mut task.locals[slot]))
                .collect(),
            time: task.now,
            deadline: task.now.saturating_add(lifetime).min(parent.deadline),
            role: parent.role,
            parent: None,
            depth: parent.depth.saturating_add(1),
            generation: parent.generation + 1,
        };
        let ticket = spawn.awaits.then(|| self.waiting.new_ticket());
        let address = |ticket| Address { participant: self.participant, ticket };
        let entry = parent.identity.entry();
        let watched = || spawn.awaits || turn.plan.is_awaited(entry);
        match parent.role {
            Role::Central if program.feedback => {
                let watch = || watched().then(|| self.waiting.watch(entry));
                birth.parent = ticket.or_else(watch).map(address);
                self.dispatch_child(spawn, birth);
            }
            Role::Central | Role::Shadow => {
                if watched() {
                    let parent = ticket.map(address);
                    self.births.push(Birth { role: Role::Shadow, parent, ..birth.clone() });
                }
                if parent.role == Role::Central {
                    self.dispatch_child(spawn, birth);
                }
            }
            _ => self.births.push(Birth { parent: ticket.map(address), ..birth }),
        }
        if self.births.len() + self.dispatches.len() > limits::ACTORS {
            return Err(too_many_actors());
        }
        Ok(ticket.map(|ticket| Flow::Parks(Reason::Child(ticket))))
    }

    fn dispatch_child(&mut self, spawn: &Spawn, birth: Birth) {
        self.dispatches
            .push((spawn.selector, Dispatch::Child(Birth { role: Role::Dispatched, ..birth })));
    }

    fn serve(&mut self, turn: &mut Turn, task: &mut Task, tree: &Tree) -> Result<(), Fault> {
        std::mem::swap(&mut turn.actor.memory, &mut self.served);
        let values: Result<Vec<_>, _> = (0..turn.actor.variables[0].as_int()?)
            .map(|_| {
                self.workspace.rounds = 0;
                self.draw(turn, task, tree)
            })
            .collect();
        std::mem::swap(&mut turn.actor.memory, &mut self.served);
        let values = Ok(values?);
        if let Some(to) = turn.actor.parent.take() {
            self.mail.push(Mail::Answer { to, time: task.now, values, lender: None });
        }
        Ok(())
    }
}

#[inline]
fn sleep(task: &mut Task, length: Nanos) -> Option<Flow> {
    task.now = task.now.saturating_add(length).min(Nanos::MAX - 1);
    (length > 0).then_some(Flow::Sleeps)
}

fn count_round(turn: &mut Turn, rounds: u64) -> Result<(), Fault> {
    turn.count_step(rounds).map_err(|limit| {
        let limit = limit * limits::ROUNDS_PER_STEP / rounds;
        endless(&turn.program.title, limit, "a `wait`")
    })
}

pub(crate) fn next_item(locals: &mut Vec<Value>, slot: usize) -> Result<bool, Fault> {
    locals.resize(locals.len().max(slot + 3), Value::Null);
    let round = locals[slot + 1].as_int()?;
    let item = match &locals[slot] {
        Value::List(items) => items.get(round as usize).cloned(),
        other => {
            let count = other.as_int().map_err(|_| other.mismatch("a list or a whole number"))?;
            (round < count).then_some(Value::Int(round))
        }
    };
    locals[slot + 1] = Value::Int(round + 1);
    Ok(item.map(|item| locals[slot + 2] = item).is_some())
}

fn choose(choices: &[Choice], cx: &mut Context) -> Result<Option<usize>, Fault> {
    let mut weighted = WeightedChoice::default();
    for (position, choice) in choices.iter().enumerate() {
        if choice.when.as_ref().map_or(Ok(true), |when| when.get(cx, Value::as_bool))? {
            weighted.offer(position, choice.weight.weight(cx)?, cx.random);
        }
    }
    Ok(weighted.chosen())
}

#[cold]
pub(crate) fn too_many_actors() -> Fault {
    Fault::limit(format!(
        "a worker passed the limit of {} actors alive at once; use more agents or threads",
        limits::ACTORS
    ))
}
