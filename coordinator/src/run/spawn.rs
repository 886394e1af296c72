//! Starts the threads that the coordinator needs for a run.

use throng_contentmodels::Nanos;
use throng_contentmodels::units::SECOND;
use throng_datafactories::Mark;
use throng_engine::Roster;
use throng_scenario::Sources;
use tokio::sync::mpsc;

use crate::checks::error::CheckError;
use crate::checks::scoring::Scoring;
use crate::checks::verifying::Verifying;
use crate::cluster::roster::{Event, Shared, UploadRoute};
use crate::results::state::SharedRunState;
use crate::run::active::ActiveRun;
use crate::run::central::Central;
use crate::run::merge::{FileMerge, WorkerStream, Writer};

/// Once a run is stopped, a blocked write is given up after this.
const WRITE_GRACE: Nanos = 2 * SECOND;
/// Uploads that may wait for the merge, for each worker: enough to keep it busy while a worker that
/// found no room rests.
const UPLOADS: usize = 8;

impl ActiveRun<'_> {
    pub fn start_merging(&mut self, shared: &Shared, writers: Vec<Writer>) {
        if writers.is_empty() {
            return;
        }
        let mut sources = Vec::new();
        for member in &*self.members {
            for worker in member.workers.clone() {
                let (uploads, receiver) = mpsc::channel(UPLOADS);
                let route = UploadRoute {
                    uploads,
                    from: member.agent.clone(),
                    delivered: member.delivered.clone(),
                };
                shared.upload_routes.insert((self.run.into(), worker as u32), route);
                sources.push(WorkerStream { uploads: receiver, mark: Mark::default() });
            }
        }
        let (gather, plan) = (
            FileMerge { sources, writers, timeline: self.control.timeline.clone() },
            self.control.plan.clone(),
        );
        let (state, events, run) = (self.state.clone(), shared.events.clone(), self.run.to_owned());
        let stopped_at = self.threads.stopped_at.clone();
        self.threads.running.spawn_blocking(move || {
            let gathered = gather.run(&|| stopped_at.since() < Some(WRITE_GRACE), |written| {
                state.lock().add_written(&written, plan.start);
                if let Some(error) = written.delivery.error {
                    let cause =
                        format!("output `{}`: {error}", plan.channels[written.channel].name);
                    state.lock().abort(cause.clone());
                    let _ = events.send(Event::Abort { run: run.clone(), cause });
                }
            });
            state.lock().files_written_at = throng_proto::clock();
            state.lock().gaps.gathered = gathered;
        });
    }

    pub fn start_scoring(&mut self, shared: &Shared, scoring: Scoring) {
        let ((sender, inputs), timeline) =
            (crossbeam_channel::unbounded(), self.control.timeline.clone());
        self.threads.scoring = Some(sender);
        self.start_judging(shared, move |state| scoring.run(&inputs, &timeline, state));
    }

    /// `wall` is the wall time of the run's beginning.
    pub fn start_verifying(&mut self, shared: &Shared, verifying: Verifying, wall: Nanos) {
        let (sender, inputs) = crossbeam_channel::unbounded();
        self.threads.verifying = Some(sender);
        self.start_judging(shared, move |state| verifying.run(&inputs, wall, state));
    }

    /// An error of `judge` ends the run.
    fn start_judging(
        &mut self,
        shared: &Shared,
        judge: impl FnOnce(&SharedRunState) -> Result<(), CheckError> + Send + 'static,
    ) {
        let (state, events, run) = (self.state.clone(), shared.events.clone(), self.run.to_owned());
        self.threads.running.spawn_blocking(move || {
            if let Err(error) = judge(&state) {
                let cause = error.to_string();
                state.lock().abort(cause.clone());
                let _ = events.send(Event::Abort { run, cause });
            }
        });
    }

    /// Starts the central engine and the conductor. Agents must have their start before its orders.
    pub fn start_central(
        &mut self,
        shared: &Shared,
        roster: &Roster,
        sources: Sources,
        inline: bool,
    ) {
        let agents = self
            .members
            .iter()
            .flat_map(|member| member.workers.clone().map(|_| member.agent.clone()));
        let timeline = self.control.paced.then(|| self.control.timeline.clone());
        let central = Central::new(self.control.plan.clone(), roster, agents.collect(), timeline);
        let (state, events, run) = (self.state.clone(), shared.events.clone(), self.run.to_owned());
        let (sender, inputs) = mpsc::unbounded_channel();
        self.threads.central = Some(sender);
        let conducting = async move {
            let outcome =
                async { central?.run(inputs, |tally| state.lock().own.tally.add(&tally)).await };
            if let Err(fault) = outcome.await {
                let _ = events.send(Event::Abort { run, cause: sources.describe(&fault) });
            }
        };
        if inline {
            self.threads.running.spawn(conducting);
        } else {
            // A thread of its own, so that a long instant of a net delays no heartbeat.
            let runtime = tokio::runtime::Handle::current();
            self.threads.running.spawn_blocking(move || runtime.block_on(conducting));
        }
    }
}
