//! One run from end to end: prepare, start together, follow, and write the verdict.

use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;

use throng_connectors::Route;
use throng_contentmodels::Nanos;
use throng_contentmodels::units::{MILLISECOND, seconds};
use throng_datafactories::Role;
use throng_proto::{RELEASE, Start, Stop, clock, to_agent};
use throng_scenario::Scenario;
use throng_warehouse::{NewRun, Node, Warehouse, WarehouseError};

use crate::books::{Facts, SharedBooks};
use crate::gather::Writer;
use crate::launch::Member;
use crate::recorder::Recorder;
use crate::underway::{Progress, Threads, Underway};
use crate::{Coordinator, Summary, wall_clock};

/// A paced run starts this long after the order is given, besides the time that takes to arrive.
const RUN_UP: Nanos = 30 * MILLISECOND;

pub struct RunOptions {
    pub id: String,
    pub out: PathBuf,
    pub warehouse: PathBuf,
    pub paced: bool,
}

/// Why a run has no summary.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Warehouse(#[from] WarehouseError),
    #[error("cannot write `{0}`: {1}; choose another folder with `--out`")]
    Out(PathBuf, std::io::Error),
}

impl Coordinator {
    /// Runs the scenario on every agent that has joined. `interrupt` ends it early and in order.
    pub async fn run(
        &mut self,
        scenario: Scenario,
        options: &RunOptions,
        mut interrupt: Pin<&mut impl Future<Output = ()>>,
        show: impl FnMut(Progress),
    ) -> Result<Summary, RunError> {
        let RunOptions { id, out, paced, .. } = options;
        let (mut members, roster) =
            self.seat(&scenario.plan.selectors).map_err(RunError::Refused)?;
        std::fs::create_dir_all(out).map_err(|error| RunError::Out(out.clone(), error))?;
        let mut warehouse = Warehouse::open(&options.warehouse)?;
        let prepared = tokio::select! {
            prepared = self.prepare(id, &scenario, &mut members, &roster) => prepared,
            () = &mut interrupt => Err("interrupted".into()),
        };
        self.shared.files.retain(|(run, _)| run != id);
        // Only now, so that a target that is down costs the user no file of an earlier run.
        let writers = prepared
            .is_ok()
            .then(|| open_writers(&scenario, options, roster.workers))
            .transpose()?;

        let round_trip = members
            .iter()
            .map(|member| member.round_trip)
            .max()
            .filter(|_| *paced && prepared.is_ok());
        let run_up = round_trip.map_or(0, |longest| RUN_UP + 2 * longest);
        let (begins, wall) = (clock() + run_up, wall_clock() + run_up);
        let start = scenario.start.given(wall);
        warehouse.begin_run(&new_run(&scenario, options, wall, start))?;
        members.iter().try_for_each(|member| warehouse.add_node(id, &node(member)))?;
        let Scenario { name, mut plan, sources, thresholds, backfill, warnings, .. } = scenario;
        plan.start = start;
        let (plan, recorder) = (Arc::new(plan), Recorder::start(warehouse, id.clone()));
        let books = SharedBooks::new(&plan, &members);

        match prepared {
            Ok(()) => {
                let lead = if backfill { wall.saturating_sub(start) } else { 0 };
                let underway = Underway {
                    run: id,
                    plan: &plan,
                    sources: &sources,
                    books: &books,
                    recorder: &recorder,
                };
                let (mut threads, zero) = (Threads::new(), begins - lead);
                underway.start_gathering(
                    self,
                    &members,
                    writers.unwrap_or_default(),
                    zero,
                    &mut threads,
                );
                for member in &members {
                    let order = Start {
                        agent_clock: begins + member.offset,
                        scenario_start: start,
                        paced: *paced,
                        lead,
                    };
                    member.agent.tell(to_agent::Message::Start(order));
                }
                underway.start_conducting(
                    self,
                    &members,
                    &roster,
                    paced.then_some(zero),
                    &mut threads,
                );
                underway.follow(self, &mut members, threads, interrupt, show).await;
            }
            Err(cause) => {
                members
                    .iter()
                    .for_each(|member| member.agent.tell(to_agent::Message::Stop(Stop {})));
                books.lock().abort(cause);
            }
        }

        let wall_seconds = seconds((clock() - begins).max(1));
        let facts = Facts {
            run: id,
            name: &name,
            plan: &plan,
            sources: &sources,
            thresholds: &thresholds,
            members: &members,
            paced: *paced,
            wall_seconds,
        };
        let mut summary = books.lock().summarise(&facts);
        summary.warnings.extend(warnings.iter().map(|warning| sources.redact(warning)));
        Ok(store(summary, recorder, options))
    }
}

fn open_writers(
    scenario: &Scenario,
    options: &RunOptions,
    workers: usize,
) -> Result<Vec<Writer>, RunError> {
    let channels = scenario.destinations.iter().zip(scenario.plan.channels.iter()).enumerate();
    channels
        .filter(|(_, (destination, _))| destination.route == Route::Gathered)
        .map(|(number, (destination, channel))| {
            let refused = |error| {
                RunError::Refused(
                    scenario.sources.redact(&format!("output `{}`: {error}", channel.name)),
                )
            };
            let sink = destination.open(&options.out).map_err(refused)?;
            Ok(Writer::new(number, sink, channel.role == Role::Truth { numbered: true }, workers))
        })
        .collect()
}

fn new_run(
    scenario: &Scenario,
    options: &RunOptions,
    started: Nanos,
    scenario_start: Nanos,
) -> NewRun {
    let (sources, overrides) = (&scenario.sources, &scenario.recipe.overrides);
    let pairs = |pairs: &[(String, String)]| -> serde_json::Map<_, _> {
        pairs.iter().map(|(name, value)| (name.clone(), sources.redact(value).into())).collect()
    };
    let settings = serde_json::json!({
        "set": pairs(&overrides.set),
        "to": pairs(&overrides.to),
        "duration": overrides.duration.map(seconds),
        "files": scenario.recipe.files,
    });
    NewRun {
        id: options.id.clone(),
        name: sources.redact(&scenario.name),
        seed: scenario.plan.seed,
        release: RELEASE.into(),
        started,
        scenario_start,
        paced: options.paced,
        sources: sources.storable().collect(),
        settings_json: settings.to_string(),
    }
}

fn node(member: &Member) -> Node {
    Node {
        name: member.name().into(),
        tags: member.agent.hello.tags.clone(),
        workers: member.agent.hello.workers,
    }
}

/// The traffic has been sent, so a failure to store the run is told in its summary.
fn store(mut summary: Summary, recorder: Recorder, options: &RunOptions) -> Summary {
    let json = |summary: &Summary| serde_json::to_string_pretty(summary).unwrap_or_default() + "\n";
    let (mut warehouse, recorded) = recorder.finish();
    let finished =
        warehouse.finish_run(&options.id, summary.status.name(), wall_clock(), &json(&summary));
    summary.warnings.extend(
        recorded.and(finished).err().map(|error| format!("the run is not wholly stored: {error}")),
    );
    let path = options.out.join("summary.json");
    if let Err(error) = std::fs::write(&path, json(&summary)) {
        summary.status = crate::Status::Aborted;
        summary.reasons.push(RunError::Out(path, error).to_string());
    }
    summary
}
