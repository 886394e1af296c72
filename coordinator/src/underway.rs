//! A run between its start and the last agent's last report.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use crossbeam_channel::Sender;
use throng_connectors::Counts;
use throng_contentmodels::Nanos;
use throng_contentmodels::units::{SECOND, show};
use throng_datafactories::Mark;
use throng_engine::{Plan, Roster};
use throng_proto::{HEARTBEAT, Stop, clock, from_agent, to_agent};
use throng_scenario::Sources;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::Coordinator;
use crate::books::SharedBooks;
use crate::central::{Central, Input};
use crate::gather::{Gather, Source, Writer};
use crate::launch::Member;
use crate::recorder::Recorder;
use crate::service::{Event, Inlet};

/// Once a run is stopped, a blocked write is given up after the first of these, and whatever has
/// still not ended after the second.
const WRITE_GRACE: Nanos = 2 * SECOND;
const STOP_GRACE: Nanos = 15 * SECOND;

/// Parcels that may wait for the merge, for each worker: enough to keep it busy while a worker that
/// found no room rests.
const PARCELS: usize = 8;

/// How far a run has got.
pub struct Progress {
    /// Scenario time from the beginning that every agent has reached.
    pub reached: Nanos,
    /// Of all outputs together.
    pub counts: Counts,
    pub firings: u64,
}

pub(crate) struct Underway<'a> {
    pub run: &'a str,
    pub plan: &'a Arc<Plan>,
    pub sources: &'a Sources,
    pub books: &'a SharedBooks,
    pub recorder: &'a Recorder,
}

/// The coordinator's own threads.
pub(crate) struct Threads {
    running: JoinSet<()>,
    central: Sender<Input>,
    /// The clock when the run was stopped, or the greatest time until then.
    stopped_at: Arc<AtomicI64>,
}

impl Underway<'_> {
    /// Starts the merge. `zero` is the clock at which scenario time is at its beginning.
    pub fn start_gathering(
        &self,
        coordinator: &Coordinator,
        members: &[Member],
        writers: Vec<Writer>,
        zero: Nanos,
        threads: &mut Threads,
    ) {
        if writers.is_empty() {
            return;
        }
        let mut sources = Vec::new();
        for (member, worker) in members
            .iter()
            .flat_map(|member| member.workers.clone().map(move |worker| (member, worker)))
        {
            let (parcels, receiver) = mpsc::channel(PARCELS);
            coordinator.shared.inlets.insert(
                (self.run.into(), worker as u32),
                Inlet { parcels, from: member.agent.clone() },
            );
            sources.push(Source { parcels: receiver, mark: Mark::default() });
        }
        let (gather, plan) =
            (Gather { sources, writers, start: self.plan.start, zero }, self.plan.clone());
        let (books, events, stopped_at) =
            (self.books.clone(), coordinator.shared.events.clone(), threads.stopped_at.clone());
        threads.running.spawn_blocking(move || {
            let patience = || clock().saturating_sub(stopped_at.load(Relaxed)) < WRITE_GRACE;
            gather.run(&patience, |written| {
                books.lock().add_written(&written);
                if let Some(error) = written.delivery.error {
                    let cause =
                        format!("output `{}`: {error}", plan.channels[written.channel].name);
                    books.lock().abort(cause.clone());
                    let _ = events.send(Event::Abort(cause));
                }
            });
        });
    }

    /// Starts the central engine and the conductor. Agents must have their start before its orders.
    pub fn start_conducting(
        &self,
        coordinator: &Coordinator,
        members: &[Member],
        roster: &Roster,
        zero: Option<Nanos>,
        threads: &mut Threads,
    ) {
        let agents = members
            .iter()
            .flat_map(|member| member.workers.clone().map(|_| member.agent.clone()))
            .collect();
        let (central, (sender, inputs)) =
            (Central::new(self.plan.clone(), roster, agents, zero), crossbeam_channel::unbounded());
        let (books, events, sources) =
            (self.books.clone(), coordinator.shared.events.clone(), self.sources.clone());
        threads.central = sender;
        threads.running.spawn_blocking(move || {
            if let Err(fault) = central.and_then(|central| {
                central.run(&inputs, |tally| books.lock().own.tally.add(&tally))
            }) {
                let _ = events.send(Event::Abort(sources.describe(&fault)));
            }
        });
    }

    pub async fn follow(
        &self,
        coordinator: &mut Coordinator,
        members: &mut [Member],
        mut threads: Threads,
        mut interrupt: Pin<&mut impl Future<Output = ()>>,
        mut show_progress: impl FnMut(Progress),
    ) {
        let mut beats = tokio::time::interval(HEARTBEAT / 4);
        beats.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let (mut beat, mut own_reports) = (0u64, 0);
        let mut enter_own = || {
            own_reports += 1;
            self.recorder.record(
                self.plan,
                "coordinator",
                own_reports,
                &self.books.lock().enter_own(),
            );
        };
        while !(members.iter().all(|member| member.finished) && threads.running.is_empty()) {
            let abort = tokio::select! {
                Some(event) = coordinator.events.recv() => self.handle(event, members, &threads),
                () = &mut interrupt, if !threads.is_stopped() => Some("interrupted".into()),
                Some(ended) = threads.running.join_next() => ended.err().map(|crash| format!("the coordinator crashed, which is a bug: {crash}")),
                _ = beats.tick() => {
                    beat += 1;
                    if beat.is_multiple_of(4) {
                        enter_own();
                    }
                    show_progress(self.progress(members));
                    if clock().saturating_sub(threads.stopped_at.load(Relaxed)) > STOP_GRACE {
                        self.books.lock().abort(format!("the run had not closed {} after it was stopped", show(STOP_GRACE)));
                        break;
                    }
                    None
                }
            };
            if let Some(cause) = abort {
                self.books.lock().abort(cause);
                threads.stopped_at.fetch_min(clock(), Relaxed);
                members
                    .iter()
                    .for_each(|member| member.agent.tell(to_agent::Message::Stop(Stop {})));
            }
            let all_finished = members.iter().all(|member| member.finished);
            if all_finished {
                // A worker that failed to start never opened its stream.
                coordinator.shared.inlets.retain(|(run, _), _| run != self.run);
            }
            if all_finished || threads.is_stopped() {
                let _ = threads.central.send(Input::Stop);
            }
        }
        enter_own();
    }

    /// Gives the cause, if the event ends the run.
    fn handle(&self, event: Event, members: &mut [Member], threads: &Threads) -> Option<String> {
        let seat_of = |members: &[Member], name: &str| {
            members.iter().position(|member| member.name() == name && !member.finished)
        };
        match event {
            Event::Abort(cause)
            | Event::Message(_, from_agent::Message::Abort(throng_proto::Abort { cause })) => {
                return Some(cause);
            }
            Event::Message(_, from_agent::Message::Report(relay)) => {
                drop(threads.central.send(Input::Report(relay)))
            }
            Event::Message(name, from_agent::Message::Metrics(metrics)) => {
                let (seat, mut books) = (seat_of(members, &name)?, self.books.lock());
                let readings = books.ledger.add_report(seat, &metrics)?;
                self.recorder.record(self.plan, &name, metrics.number, &readings);
                metrics
                    .troubles
                    .iter()
                    .for_each(|trouble| books.degrade(format!("{trouble} (on agent `{name}`)")));
                members[seat].finished = metrics.last;
            }
            Event::Lost(name, how) => {
                let (seat, mut books) = (seat_of(members, &name)?, self.books.lock());
                let since = show(books.ledger.agents[seat].reached.min(self.plan.end()));
                books.degrade(format!("agent `{name}` was lost ({how}); its share of the load after {since} may be missing"));
                members[seat].finished = true;
                let _ = threads.central.send(Input::Lost(members[seat].workers.clone()));
            }
            Event::Joined | Event::Message(..) => {}
        }
        None
    }

    fn progress(&self, members: &[Member]) -> Progress {
        let (books, mut counts) = (self.books.lock(), Counts::default());
        for (channel, meter) in self.plan.channels.iter().zip(&books.ledger.totals.meters) {
            if channel.role == throng_datafactories::Role::Output {
                counts += meter.counts;
            }
        }
        let active = books.ledger.agents.iter().zip(members).filter(|(_, member)| !member.finished);
        let reached = active.map(|(account, _)| account.reached).min().unwrap_or(Nanos::MAX);
        Progress { reached, counts, firings: books.ledger.totals.tally.firings }
    }
}

impl Threads {
    pub fn new() -> Self {
        Self {
            running: JoinSet::new(),
            central: crossbeam_channel::unbounded().0,
            stopped_at: Arc::new(AtomicI64::new(Nanos::MAX)),
        }
    }

    fn is_stopped(&self) -> bool {
        self.stopped_at.load(Relaxed) != Nanos::MAX
    }
}
