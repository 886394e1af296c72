//! Counts the items that a plan asks for, without sending any.
//!
//! The same plan gives the same items on any number of workers, so this tells what a lost agent
//! would have planned. Records are left blank where their content cannot affect what follows.

use std::sync::Arc;

use throng_contentmodels::{Context, Fault, Nanos, Reads, Value};
use throng_datafactories::{Command, Factory, Job, Outputs, Payload, close_envelope};

use super::Simulation;
use crate::{Engine, Kind, Op, Plan};

/// A dry run holds the actors of all agents, so it gives up long before a worker would.
const ACTORS: usize = 1_000_000;

pub struct DryRun {
    plan: Arc<Plan>,
    simulation: Simulation,
    /// The items so far, by channel.
    pub planned: Vec<u64>,
}

impl Simulation {
    /// Gives `None` if the plan does not fix its items, since they depend on how a run goes.
    pub fn dry_run(plan: Arc<Plan>) -> Option<DryRun> {
        if plan.has_feedback() || depends_on_responses(&plan) {
            return None;
        }
        let mut simulation = Self::new(plan.clone(), 1).ok()?;
        for (number, kind) in plan.factories.iter().enumerate() {
            let mut sendings = plan.sendings.iter().filter(|sending| sending.factory == number);
            if kind.action == "emit" && !sendings.any(|sending| sending.reads.any(Reads::STATE)) {
                simulation.engines[0].executor.factories[number] = Box::new(BlankRecords);
            }
        }
        Some(DryRun { planned: vec![0; plan.channels.len()], plan, simulation })
    }
}

impl DryRun {
    /// Does a little of the run, and says whether there is more to do.
    pub fn step(&mut self) -> Result<bool, Fault> {
        let Self { plan, simulation, planned } = self;
        let is_unfinished = simulation.step(|channel, batch| {
            planned[channel] += batch.items.len() as u64;
            planned[channel] -= batch.placeholders(plan.channels[channel].role);
        })?;
        let mut has_replied = false;
        for engine in &mut simulation.engines {
            for request in engine.take_requests() {
                planned[request.channel] += 1;
                // Nothing follows a response in such a plan, so its value does not matter.
                engine.reply(request.ticket, request.time, Value::Null);
                has_replied = true;
            }
            // An action that fails to make its item counts as planned, as in a real run.
            let unmade = engine.take_tally().failed;
            planned.iter_mut().zip(unmade).for_each(|(planned, unmade)| *planned += unmade);
        }
        if simulation.engines.iter().map(Engine::alive).sum::<usize>() > ACTORS {
            return Err(Fault::limit(format!("a dry run holds at most {ACTORS} actors")));
        }
        Ok(is_unfinished || has_replied)
    }
}

/// Whether anything follows a response, and so depends on what that says or when it comes.
fn depends_on_responses(plan: &Plan) -> bool {
    let is_answered =
        |op: &Op| matches!(op.kind, Kind::Send(n) if plan.sendings[n].response.is_some());
    let goes_on = |pair: &[Op]| is_answered(&pair[0]) && !matches!(pair[1].kind, Kind::End);
    let awaits = |op: &Op| matches!(&op.kind, Kind::Spawn(spawn) if spawn.awaits);
    plan.channels.iter().any(|channel| channel.payload == Some(Payload::Requests))
        && (plan.ops.windows(2).any(goes_on)
            || plan.ops.iter().any(awaits)
            || plan.programs.iter().any(|program| program.net.is_some())
            || plan.entries.iter().any(|entry| entry.after.is_some()))
}

/// Stands in for `emit`. A record's faults and truth lines depend on its order, not on its content.
struct BlankRecords;

impl Factory for BlankRecords {
    fn process(
        &mut self,
        command: &dyn Command,
        job: &Job,
        cx: &mut Context,
        outputs: &mut Outputs,
    ) -> Result<Nanos, Fault> {
        let channel = command.channel();
        let is_enveloped = outputs.spec(channel).is_enveloped();
        let out = outputs.buffer(channel);
        let start = out.len();
        out.push(b'\n');
        if is_enveloped {
            close_envelope(out.len(), cx.now(), out);
        }
        outputs.commit(channel, start, job.order, Some(&[]));
        Ok(0)
    }
}
