//! The runs that have been submitted, which take their turns one at a time.

use std::collections::VecDeque;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use throng_contentmodels::Text;
use throng_proto::control_server::ControlServer;
use throng_proto::{REQUEST_BYTES, Run};
use throng_scenario::{FileCache, Scenario, Sources};
use throng_warehouse::{Lock, Place, Warehouse, WarehouseError};
use tokio::sync::{Notify, watch};

use crate::control::{Control, Steerable};
use crate::run::{RunFolder, SUMMARY_FILE, new_run};
use crate::{Coordinator, RunOptions, Summary, metrics, wall_clock};

const QUEUED_RUNS: usize = 100;

pub struct Queue {
    /// A folder for each run.
    runs: PathBuf,
    place: Place,
    warehouse: Mutex<Warehouse>,
    pub(crate) files: FileCache,
    /// The first is under way, or about to be.
    jobs: Mutex<VecDeque<Arc<Job>>>,
    arrival: Notify,
    /// The ends of runs that the warehouse has not yet taken, as when its disk is full.
    unstored: Mutex<Vec<End>>,
    /// Keeps a second coordinator out of the folder.
    _lock: File,
}

struct End {
    run: String,
    status: &'static str,
    time: i64,
    summary: String,
    /// Keeps other processes from taking the run for interrupted until this is stored.
    _under_way: Arc<Lock>,
}

pub(crate) struct Job {
    pub options: RunOptions,
    pub state: watch::Sender<Run>,
    pub steerable: tokio::sync::Mutex<Steerable>,
    sources: Sources,
    /// Until it starts or is withdrawn.
    scenario: Mutex<Option<Scenario>>,
    /// The agents that it waits for, and for how long.
    agents: usize,
    wait: Duration,
    stop: Notify,
    under_way: Arc<Lock>,
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Queue {
    /// The runs that an earlier coordinator left unfinished in `data` get their summaries.
    pub fn open(data: &Path, place: Place) -> Result<Self, String> {
        let unusable = |error| {
            format!("cannot use `{}`: {error}; choose another with `--data`", data.display())
        };
        let files = FileCache::open(&data.join("files")).map_err(unusable)?;
        let lock = File::create(data.join("lock")).map_err(unusable)?;
        lock.try_lock()
            .map_err(|_| unusable(std::io::Error::other("another coordinator has it")))?;
        let warehouse =
            place.check().and_then(|()| place.open()).map_err(|error| error.to_string())?;
        let interrupted = warehouse.interrupted_runs().map_err(|error| error.to_string())?;
        let (jobs, arrival, unstored) = Default::default();
        let warehouse = Mutex::new(warehouse);
        let queue = Self {
            runs: data.join("runs"),
            place,
            warehouse,
            files,
            jobs,
            arrival,
            unstored,
            _lock: lock,
        };
        // The warehouse may also hold the runs of other processes.
        for run in interrupted {
            let folder = queue.folder(&run.id);
            if folder.is_dir() && !folder.join(SUMMARY_FILE).exists() {
                tracing::warn!(run = run.id, "a run was interrupted");
                queue.write_summary(&run.id, &run.summary_json.unwrap_or_default());
            }
        }
        Ok(queue)
    }

    pub(crate) fn folder(&self, run: &str) -> PathBuf {
        self.runs.join(run)
    }

    pub(crate) fn jobs(&self) -> Vec<Arc<Job>> {
        locked(&self.jobs).iter().cloned().collect()
    }

    pub(crate) fn stored<T>(
        &self,
        read: impl FnOnce(&Warehouse) -> Result<T, WarehouseError>,
    ) -> Result<T, WarehouseError> {
        read(&self.caught_up())
    }

    fn caught_up(&self) -> MutexGuard<'_, Warehouse> {
        let mut warehouse = locked(&self.warehouse);
        locked(&self.unstored).retain(|End { run, status, time, summary, .. }| {
            let stored = warehouse.finish_run(run, status, *time, summary);
            stored
                .inspect_err(|error| tracing::error!(run, %error, "cannot store a run's end"))
                .is_err()
        });
        // Other processes' runs may be in the same warehouse. If this fails, it is tried next time.
        let _ = warehouse.store_interruptions();
        warehouse
    }

    pub(crate) fn submit(
        &self,
        scenario: Scenario,
        paced: bool,
        agents: usize,
        wait: Duration,
    ) -> Result<Run, String> {
        if locked(&self.jobs).len() > QUEUED_RUNS {
            return Err(format!("the queue has {QUEUED_RUNS} runs already"));
        }
        let (id, started) = (crate::new_run_id(), wall_clock());
        let (out, warehouse) = (self.folder(&id), self.place.clone());
        let options =
            RunOptions { id: id.clone(), out, warehouse, experiment: None, paced, submitted: true };
        std::fs::create_dir_all(&options.out)
            .map_err(|error| format!("cannot make the run's folder: {error}"))?;
        let record = new_run(&scenario, &options, started, scenario.start.given(started));
        let under_way = locked(&self.warehouse).lock_run(&id).map_err(|error| error.to_string())?;
        locked(&self.warehouse).queue_run(&record).map_err(|error| error.to_string())?;
        let (name, duration) = (record.name, scenario.plan.duration);
        let state = Run {
            id,
            name,
            status: "queued".into(),
            started,
            duration,
            is_in_hand: true,
            ..Run::default()
        };
        tracing::info!(run = state.id, name = state.name, "a run is queued");
        locked(&self.jobs).push_back(Arc::new(Job {
            options,
            state: watch::Sender::new(state.clone()),
            steerable: Steerable::of(&scenario).into(),
            sources: scenario.sources.clone(),
            scenario: Some(scenario).into(),
            agents,
            wait,
            stop: Notify::new(),
            under_way: under_way.into(),
        }));
        self.arrival.notify_one();
        Ok(state)
    }

    pub(crate) fn stop(&self, job: &Job, cause: &str) {
        job.stop.notify_one();
        if locked(&job.scenario).take().is_some() {
            self.refuse(job, cause);
        }
    }

    fn refuse(&self, job: &Job, cause: &str) {
        let summary = Summary::aborted(&job.options.id, &job.state.borrow().name, cause);
        self.write_summary(&summary.run, &summary.json());
        self.store_end(job, &summary);
        self.finish(job, &summary);
    }

    /// Clients get the summary from the warehouse, so a failure here loses nothing.
    fn write_summary(&self, run: &str, json: &str) {
        if let Ok(folder) = RunFolder::claim(&self.folder(run)) {
            let _ = folder.write(SUMMARY_FILE, json);
        }
    }

    fn store_end(&self, job: &Job, summary: &Summary) {
        locked(&self.unstored).push(End {
            run: summary.run.clone(),
            status: summary.status.name(),
            time: wall_clock(),
            summary: summary.json(),
            _under_way: job.under_way.clone(),
        });
        drop(self.caught_up());
    }

    fn finish(&self, job: &Job, summary: &Summary) {
        tracing::info!(run = summary.run, status = summary.status.name(), reasons = ?summary.reasons, "a run has ended");
        job.state.send_modify(|run| {
            (run.status, run.summary) = (summary.status.name().into(), summary.json());
            run.is_in_hand = false;
        });
        locked(&self.jobs).retain(|other| other.options.id != job.options.id);
    }
}

impl Coordinator {
    /// Adds the routes of a long-lived service. This comes before any listening.
    pub fn offer(&mut self, queue: &Arc<Queue>) -> Result<(), String> {
        let control = || Control { queue: queue.clone(), shared: self.shared.clone() };
        let portal =
            throng_portal::routes(control(), queue.place.clone(), self.options.token.is_some());
        let control = ControlServer::new(control());
        self.routes = std::mem::take(&mut self.routes)
            .add_service(control.max_decoding_message_size(REQUEST_BYTES));
        let (queue, shared) = (queue.clone(), self.shared.clone());
        let scrape = axum::routing::get(move || metrics::scrape(queue, shared));
        self.routes = std::mem::take(&mut self.routes)
            .into_axum_router()
            .route("/metrics", scrape)
            .merge(portal)
            .into();
        self.describe_itself().map_err(|error| error.to_string())
    }

    /// Runs what is submitted until `shutdown`, which ends a run that is under way in order.
    pub async fn work_through(&mut self, queue: &Queue, shutdown: impl Future<Output = ()>) {
        const CLOSING: &str = "the coordinator was shut down";
        let (mut shutdown, mut is_open) = (pin!(shutdown), true);
        while is_open {
            let Some(job) = locked(&queue.jobs).front().cloned() else {
                tokio::select! {
                    () = queue.arrival.notified() => {}
                    _ = self.events.recv() => {}
                    () = &mut shutdown => is_open = false,
                }
                continue;
            };
            let interrupt = async {
                tokio::select! {
                    () = job.stop.notified() => "stopped on request".into(),
                    () = &mut shutdown => {
                        is_open = false;
                        CLOSING.into()
                    }
                }
            };
            self.take_turn(queue, &job, interrupt).await;
            if locked(&queue.jobs).is_empty() {
                queue.files.remove_unused();
            }
        }
        queue.jobs().iter().for_each(|job| queue.stop(job, CLOSING));
    }

    async fn take_turn(
        &mut self,
        queue: &Queue,
        job: &Job,
        interrupt: impl Future<Output = String>,
    ) {
        let mut interrupt = pin!(interrupt);
        let selectors =
            locked(&job.scenario).as_ref().map(|scenario| scenario.plan.selectors.clone());
        let gathered = tokio::select! {
            gathered = self.gather_agents(job, selectors.as_deref().unwrap_or_default()) => gathered,
            cause = &mut interrupt => Err(cause),
        };
        if let Err(cause) = gathered {
            return queue.stop(job, &cause);
        }
        let Some(scenario) = locked(&job.scenario).take() else { return };
        tracing::info!(run = job.options.id, agents = self.shared.agents.len(), "a run begins");
        job.state.send_modify(|run| {
            (run.status, run.awaits, run.started) = ("running".into(), String::new(), wall_clock())
        });
        let show = |progress: crate::Progress| job.state.send_modify(|run| progress.update(run));
        match self.run(scenario, &job.options, interrupt, show).await {
            Ok(summary) => {
                let stored = queue.stored(|warehouse| warehouse.run(&summary.run)).ok().flatten();
                if stored.is_some_and(|run| run.summary_json.is_none()) {
                    queue.store_end(job, &summary);
                }
                queue.finish(job, &summary)
            }
            Err(error) => queue.refuse(job, &error.to_string()),
        }
    }

    async fn gather_agents(&mut self, job: &Job, selectors: &[Text]) -> Result<(), String> {
        let mut patience = pin!(tokio::time::sleep(job.wait));
        loop {
            let (agents, wanted) = (&self.shared.agents, job.agents.max(1));
            let awaits = match selectors
                .iter()
                .find(|name| !agents.iter().any(|agent| agent.answers_to(name)))
            {
                _ if agents.len() < wanted => {
                    format!("{wanted} agent(s), of which {} have joined", agents.len())
                }
                Some(selector) => {
                    job.sources.redact(&format!("an agent with the name or tag `{selector}`"))
                }
                None => return Ok(()),
            };
            job.state.send_if_modified(|run| {
                run.status = "waiting".into();
                std::mem::replace(&mut run.awaits, awaits.clone()) != awaits
            });
            tokio::select! {
                () = &mut patience => return Err(format!("it waited {} s in vain for {awaits}", job.wait.as_secs())),
                _ = self.events.recv() => {}
            }
        }
    }
}
