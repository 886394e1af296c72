//! From a coordinator's recipe to workers that are running.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::Sender;
use throng_connectors::{Route, Sink};
use throng_engine::{Engine, Roster, agent_pools};
use throng_proto::{FileRequest, FromAgent, Hatch, Parcel, Prepare, Start, clock, unpack};
use throng_scenario::{Recipe, Scenario};
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_stream::wrappers::ReceiverStream;

use crate::Settings;
use crate::courier::Courier;
use crate::gauges::Gauges;
use crate::outlet::{Outlet, Timeline};
use crate::session::connect;
use crate::worker::{Exit, Instruction, Pace, Worker};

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

pub struct Running {
    pub first_worker: u32,
    pub inboxes: Vec<Sender<Instruction>>,
    pub gauges: Vec<Gauges>,
    pub workers: JoinSet<()>,
    pub deliveries: JoinSet<()>,
}

pub async fn prepare(settings: Arc<Settings>, order: Prepare) -> Result<Ready, String> {
    let (recipe, roster): (Recipe, Roster) = (unpack(&order.recipe)?, unpack(&order.roster)?);
    // Compiling reads all that the run needs of its files, so the folder can go after it.
    let folder = (!recipe.files.is_empty()).then(tempfile::tempdir).transpose();
    let folder =
        folder.map_err(|error| format!("cannot make a folder for input files: {error}"))?;
    let files = match &folder {
        Some(folder) => fetch(&settings, &order.run, &recipe, folder.path()).await,
        None => Ok(BTreeMap::new()),
    };
    let (files, own) = (
        files.map_err(|cause| format!("cannot fetch the input files: {cause}"))?,
        settings.clone(),
    );
    let opening = tokio::task::spawn_blocking(move || {
        let scenario = Scenario::follow(&recipe, &files, &own.extensions)
            .map_err(|error| error.to_string())?;
        let sinks: Result<Vec<_>, String> =
            (0..own.threads).map(|_| open_sinks(&scenario)).collect();
        Ok::<_, String>((sinks?, scenario))
    });
    let (sinks, scenario) = opening.await.map_err(|error| error.to_string())??;
    let (mut seats, mut deliveries) = (Vec::new(), JoinSet::new());
    let gathers = scenario.destinations.iter().any(|to| to.route == Route::Gathered);
    for sinks in sinks {
        let mut parcels = None;
        if gathers && settings.hatch.is_none() {
            // A connection of its own, so that a worker that is ahead holds up no other.
            let mut client = connect(&settings).await.map_err(|error| error.to_string())?;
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

/// Files are stored under numbers, so a name cannot lead out of the folder.
async fn fetch(
    settings: &Settings,
    run: &str,
    recipe: &Recipe,
    folder: &Path,
) -> Result<BTreeMap<String, PathBuf>, Box<dyn std::error::Error + Send + Sync>> {
    let (mut client, mut places) = (connect(settings).await?, BTreeMap::new());
    for (number, name) in recipe.files.keys().enumerate() {
        let path = folder.join(number.to_string());
        let mut file = tokio::fs::File::create(&path).await?;
        let mut chunks =
            client.fetch(FileRequest { run: run.into(), name: name.clone() }).await?.into_inner();
        while let Some(chunk) = chunks.message().await? {
            file.write_all(&chunk.content).await?;
        }
        file.flush().await?;
        places.insert(name.clone(), path);
    }
    Ok(places)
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
        uplink: &mpsc::UnboundedSender<FromAgent>,
        hatch: Option<&Hatch>,
    ) -> Result<Running, String> {
        let Scenario { mut plan, destinations, sources, .. } = self.scenario;
        plan.start = start.scenario_start;
        let (pools, plan, sources) = (agent_pools(&plan), Arc::new(plan), Arc::new(sources));
        let timeline = Timeline { zero: start.agent_clock - start.lead, start: plan.start };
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
                    timeline,
                    gauges.clone(),
                )),
                None if destinations[channel].route == Route::Gathered => Exit::Coordinator,
                None => Exit::Discard,
            };
            let mut worker = Worker {
                number,
                engine: engine.map_err(|fault| sources.describe(&fault))?,
                end: plan.end(),
                timeline,
                pace: Pace::Unpaced,
                exits: seat.sinks.into_iter().enumerate().map(exit).collect(),
                courier: (seat.parcels.or_else(|| hatch?(&self.run, number)))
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
            threads.spawn_blocking(move || {
                std::thread::sleep(Duration::from_nanos((begins - clock()).max(0) as u64));
                worker.run();
            });
        }
        let (first_worker, deliveries) = (self.first_worker, self.deliveries);
        Ok(Running { first_worker, inboxes, gauges: all_gauges, workers: threads, deliveries })
    }
}

impl Running {
    pub fn stop(&self) {
        self.inboxes.iter().for_each(|inbox| drop(inbox.send(Instruction::Stop)));
    }
}
