//! From a coordinator's recipe to workers that are running.

use std::path::Path;
use std::sync::Arc;

use throng_connectors::{Route, Sink};
use throng_engine::{Engine, Roster, agent_pools};
use throng_proto::{Parcel, Prepare, Start, Timeline, unpack};
use throng_scenario::{Recipe, Scenario};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_stream::wrappers::ReceiverStream;

use crate::courier::Courier;
use crate::gauges::Gauges;
use crate::inputs::Inputs;
use crate::outlet::Outlet;
use crate::running::{Amender, Running};
use crate::session::Uplink;
use crate::worker::{Exit, Pace, Worker};
use crate::{Allowance, Settings};

/// Parcels that may wait to be sent, for each worker.
const PARCELS: usize = 8;

/// A run that lacks only its start.
pub struct Ready {
    pub hash: String,
    run: String,
    scenario: Scenario,
    roster: Roster,
    first_worker: u32,
    seats: Vec<Seat>,
    /// The streams that carry parcels.
    deliveries: JoinSet<()>,
}

/// What one worker has opened.
struct Seat {
    /// By channel.
    sinks: Vec<Option<Box<dyn Sink>>>,
    parcels: Option<mpsc::Sender<Parcel>>,
}

pub async fn prepare(
    settings: Arc<Settings>,
    inputs: Arc<Inputs>,
    order: Prepare,
) -> Result<Ready, String> {
    let (recipe, roster): (Recipe, Roster) = (unpack(&order.recipe)?, unpack(&order.roster)?);
    let files = inputs.fetch(&settings, &order.run, &recipe).await;
    let (files, own) = (
        files.map_err(|cause| format!("cannot fetch the input files: {cause}"))?,
        settings.clone(),
    );
    let opening = tokio::task::spawn_blocking(move || {
        let mut scenario = Scenario::follow(&recipe, &files, &own.extensions)
            .map_err(|error| error.to_string())?;
        // Other params may need any of them.
        scenario.places = files;
        let redact = |cause: String| scenario.sources.redact(&cause);
        check_allowed(&scenario, &own.allowed).map_err(redact)?;
        let sinks: Result<Vec<_>, String> =
            (0..own.threads).map(|_| open_sinks(&scenario)).collect();
        Ok::<_, String>((sinks.map_err(redact)?, scenario))
    });
    let (sinks, scenario) = opening.await.map_err(|error| error.to_string())??;
    let (mut seats, mut deliveries) = (Vec::new(), JoinSet::new());
    let gathers = scenario.destinations.iter().any(|to| to.route == Route::Gathered);
    for sinks in sinks {
        let mut parcels = None;
        if gathers && settings.hatch.is_none() {
            // A connection of its own, so that a worker that is ahead holds up no other.
            let mut client = settings.connect().await.map_err(|error| error.to_string())?;
            let (sender, receiver) = mpsc::channel(PARCELS);
            deliveries
                .spawn(async move { drop(client.deliver(ReceiverStream::new(receiver)).await) });
            parcels = Some(sender);
        }
        seats.push(Seat { sinks, parcels });
    }
    let Prepare { run, first_worker, .. } = order;
    Ok(Ready { hash: scenario.hash(), run, scenario, roster, first_worker, seats, deliveries })
}

/// Also of the targets that the coordinator sends to for this agent.
fn check_allowed(scenario: &Scenario, allowed: &[Allowance]) -> Result<(), String> {
    for (destination, channel) in scenario.destinations.iter().zip(scenario.plan.channels.iter()) {
        let target = destination.target.to_string();
        let is_checked = !allowed.is_empty() && destination.target.route() == Route::Network;
        if is_checked && destination.options.contains(&("media_elsewhere".into(), "true".into())) {
            return Err(format!(
                "output `{}`: `media_elsewhere` would go past the agent's `--allow` list",
                channel.name
            ));
        } else if is_checked && !allowed.iter().any(|allowance| allowance.covers(&target)) {
            return Err(format!(
                "output `{}`: {target} is not on the agent's `--allow` list",
                channel.name
            ));
        }
    }
    Ok(())
}

fn open_sinks(scenario: &Scenario) -> Result<Vec<Option<Box<dyn Sink>>>, String> {
    let channels = scenario.destinations.iter().zip(scenario.plan.channels.iter());
    channels
        .map(|(destination, channel)| {
            let sink =
                (destination.route == Route::Network).then(|| destination.open(Path::new("")));
            sink.transpose().map_err(|error| format!("output `{}`: {error}", channel.name))
        })
        .collect()
}

impl Ready {
    pub fn start(
        self,
        start: &Start,
        uplink: &Uplink,
        settings: &Settings,
    ) -> Result<Running, String> {
        let Scenario { mut plan, destinations, sources, places, .. } = self.scenario;
        plan.start = start.scenario_start;
        let (pools, plan, sources) = (agent_pools(&plan), Arc::new(plan), Arc::new(sources));
        let timeline = Timeline::new(plan.start, start.agent_clock - start.lead);
        let (mut inboxes, mut all_gauges, mut workers) = (Vec::new(), Vec::new(), Vec::new());
        for (number, seat) in (self.first_worker..).zip(self.seats) {
            let engine = Engine::new(plan.clone(), &self.roster, number as usize, pools.clone());
            let (gauges, (instructions, inbox)) =
                (Gauges::new(destinations.len()), crossbeam_channel::unbounded());
            let exit = |(channel, sink): (usize, Option<Box<dyn Sink>>)| match sink {
                Some(sink) => Exit::Network(Outlet::start(
                    sink,
                    &plan.channels[channel].name,
                    channel,
                    timeline.clone(),
                    gauges.clone(),
                )),
                None if destinations[channel].route == Route::Gathered => Exit::Coordinator,
                None => Exit::Discard,
            };
            let mut worker = Worker {
                number,
                engine: engine.map_err(|fault| sources.describe(&fault))?,
                end: plan.end(),
                timeline: timeline.clone(),
                bounds_skew: plan.skew.is_some(),
                pace: Pace::Unpaced,
                exits: seat.sinks.into_iter().enumerate().map(exit).collect(),
                courier: (seat.parcels.or_else(|| settings.hatch.as_ref()?(&self.run, number)))
                    .map(|stream| Courier::new(stream, self.run.clone(), number)),
                inbox,
                uplink: uplink.clone(),
                gauges: gauges.clone(),
                sources: sources.clone(),
                progress: Default::default(),
            };
            if start.paced {
                worker.pace = if start.lead > 0 {
                    Pace::Backfill
                } else {
                    Pace::Paced(worker.new_pacer(start.lead))
                };
            }
            inboxes.push(instructions);
            all_gauges.push(gauges);
            workers.push(worker);
        }
        let (begins, mut threads) = (start.agent_clock, JoinSet::new());
        for worker in workers {
            if settings.inline {
                threads.spawn(worker.run_as_task(begins));
            } else {
                threads.spawn_blocking(move || worker.run(begins));
            }
        }
        let (extensions, uplink) = (settings.extensions.clone(), uplink.clone());
        let amender =
            Amender { inboxes: inboxes.clone(), places, extensions, start: plan.start, uplink };
        Ok(Running {
            first_worker: self.first_worker,
            timeline,
            inboxes,
            gauges: all_gauges,
            workers: threads,
            deliveries: self.deliveries,
            amendments: amender.start(),
        })
    }
}
