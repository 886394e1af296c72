//! The coordinator's own part of a run: the merge of file outputs, the central engine, and judging.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use throng_contentmodels::Nanos;
use throng_contentmodels::units::SECOND;
use throng_datafactories::Mark;
use throng_engine::Roster;
use throng_proto::clock;
use throng_scenario::Sources;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::books::SharedBooks;
use crate::central::{Central, Input};
use crate::gather::{Gather, Source, Writer};
use crate::roster::{Event, Inlet, Shared};
use crate::scoring::{News, Scoring};
use crate::underway::Underway;
use crate::verifying::{self, Verifying};

/// Once a run is stopped, a blocked write is given up after this.
const WRITE_GRACE: Nanos = 2 * SECOND;
/// Uploads that may wait for the merge, for each worker: enough to keep it busy while a worker that
/// found no room rests.
const UPLOADS: usize = 8;

#[derive(Default)]
pub(crate) struct Threads {
    pub running: JoinSet<()>,
    central: Option<mpsc::UnboundedSender<Input>>,
    scoring: Option<crossbeam_channel::Sender<News>>,
    verifying: Option<crossbeam_channel::Sender<verifying::News>>,
    stopped_at: StopTime,
}

/// The clock when the run was stopped, or the greatest time until then.
#[derive(Clone)]
struct StopTime(Arc<AtomicI64>);

impl Default for StopTime {
    fn default() -> Self {
        Self(Arc::new(Nanos::MAX.into()))
    }
}

impl StopTime {
    fn since(&self) -> Option<Nanos> {
        Some(self.0.load(Relaxed)).filter(|at| *at != Nanos::MAX).map(|at| clock() - at)
    }
}

impl Threads {
    pub fn tell_central(&self, input: Input) {
        // Once it has ended, it needs to hear nothing more.
        let _ = self.central.as_ref().map(|central| central.send(input).is_ok());
    }

    pub fn is_scoring(&self) -> bool {
        self.scoring.is_some()
    }

    pub fn tell_scoring(&self, news: News) {
        let _ = self.scoring.as_ref().map(|scoring| scoring.send(news).is_ok());
    }

    pub fn tell_verifying(&self, news: verifying::News) {
        let _ = self.verifying.as_ref().map(|verifying| verifying.send(news).is_ok());
    }

    pub fn stop(&self) {
        self.tell_scoring(News::Stop);
        self.stopped_at.0.fetch_min(clock(), Relaxed);
        self.tell_central(Input::Stop);
    }

    pub fn since_stop(&self) -> Option<Nanos> {
        self.stopped_at.since()
    }
}

impl Underway<'_> {
    pub fn start_gathering(&mut self, shared: &Shared, writers: Vec<Writer>) {
        if writers.is_empty() {
            return;
        }
        let mut sources = Vec::new();
        for member in &*self.members {
            for worker in member.workers.clone() {
                let (uploads, receiver) = mpsc::channel(UPLOADS);
                let inlet = Inlet {
                    uploads,
                    from: member.agent.clone(),
                    delivered: member.delivered.clone(),
                };
                shared.inlets.insert((self.run.into(), worker as u32), inlet);
                sources.push(Source { uploads: receiver, mark: Mark::default() });
            }
        }
        let (gather, plan) = (
            Gather { sources, writers, timeline: self.helm.timeline.clone() },
            self.helm.plan.clone(),
        );
        let (books, events, run) = (self.books.clone(), shared.events.clone(), self.run.to_owned());
        let stopped_at = self.threads.stopped_at.clone();
        self.threads.running.spawn_blocking(move || {
            let gathered = gather.run(&|| stopped_at.since() < Some(WRITE_GRACE), |written| {
                books.lock().add_written(&written);
                if let Some(error) = written.delivery.error {
                    let cause =
                        format!("output `{}`: {error}", plan.channels[written.channel].name);
                    books.lock().abort(cause.clone());
                    let _ = events.send(Event::Abort { run: run.clone(), cause });
                }
            });
            books.lock().files_written_at = clock();
            books.lock().gaps.gathered = gathered;
        });
    }

    pub fn start_scoring(&mut self, shared: &Shared, scoring: Scoring) {
        let ((sender, news), timeline) =
            (crossbeam_channel::unbounded(), self.helm.timeline.clone());
        self.threads.scoring = Some(sender);
        self.start_judging(shared, move |books| scoring.run(&news, &timeline, books));
    }

    /// `wall` is the wall time of the run's beginning.
    pub fn start_verifying(&mut self, shared: &Shared, verifying: Verifying, wall: Nanos) {
        let (sender, news) = crossbeam_channel::unbounded();
        self.threads.verifying = Some(sender);
        self.start_judging(shared, move |books| verifying.run(&news, wall, books));
    }

    /// An error of `judge` ends the run.
    fn start_judging(
        &mut self,
        shared: &Shared,
        judge: impl FnOnce(&SharedBooks) -> Result<(), String> + Send + 'static,
    ) {
        let (books, events, run) = (self.books.clone(), shared.events.clone(), self.run.to_owned());
        self.threads.running.spawn_blocking(move || {
            if let Err(cause) = judge(&books) {
                books.lock().abort(cause.clone());
                let _ = events.send(Event::Abort { run, cause });
            }
        });
    }

    /// Starts the central engine and the conductor. Agents must have their start before its orders.
    pub fn start_conducting(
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
        let timeline = self.helm.paced.then(|| self.helm.timeline.clone());
        let central = Central::new(self.helm.plan.clone(), roster, agents.collect(), timeline);
        let (books, events, run) = (self.books.clone(), shared.events.clone(), self.run.to_owned());
        let (sender, inputs) = mpsc::unbounded_channel();
        self.threads.central = Some(sender);
        let conducting = async move {
            let outcome =
                async { central?.run(inputs, |tally| books.lock().own.tally.add(&tally)).await };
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
