//! An agent's session: it joins its coordinator, carries out its orders, and joins again when the
//! connection breaks.

pub(crate) mod dialer;
pub(crate) mod error;
pub(crate) mod inputs;
pub(crate) mod opening;
pub(crate) mod options;
pub(crate) mod prepare;
pub(crate) mod running;
pub(crate) mod uplink;
pub(crate) mod usage;
use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use throng_connectors::crash::Crashes;
use throng_proto::from_agent::Message;
use throng_proto::{
    Abort, HEARTBEAT, Hello, LEASE, Metrics, Pong, Prepared, RELEASE, ToAgent, clock, pack,
    to_agent,
};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, timeout};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;

use crate::observers::threads::Observers;
use crate::session::dialer::{CONNECT_TIMEOUT, ConnectionError};
use crate::session::error::PrepareError;
use crate::session::inputs::Inputs;
use crate::session::options::AgentOptions;
use crate::session::prepare::{Ready, prepare};
use crate::session::running::Running;
use crate::session::uplink::Uplink;
use crate::session::usage::UsageMeter;
use crate::worker_metrics;

/// The wait before joining again doubles from the first of these to the second.
const BACK_OFF: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(5));
/// How long an agent that is shutting down gives its open calls and its last report.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(3);
const TICKS_PER_HEARTBEAT: u32 = 4;

/// Takes part in the coordinator's runs until `shutdown`, or until one side refuses the other.
pub async fn serve(
    settings: AgentOptions,
    shutdown: impl Future<Output = ()>,
) -> Result<(), ConnectionError> {
    let mut shutdown = std::pin::pin!(shutdown);
    let mut agent = Agent {
        inputs: Arc::new(Inputs::new(settings.cache.clone())),
        settings: Arc::new(settings),
        uplink: Uplink { sender: mpsc::unbounded_channel().0, run: String::new() },
        lease: LEASE,
        preparing: JoinSet::new(),
        ready: None,
        running: None,
        observing: None,
        crashes: Crashes::default(),
        usage: None,
        reports: 0,
        unacknowledged: VecDeque::new(),
    };
    let (mut wait, mut last_error) = (Duration::ZERO, String::new());
    for attempt in 1.. {
        let joined = tokio::select! {
            biased;
            () = &mut shutdown => break,
            joined = agent.join(attempt, wait) => joined,
        };
        let error = match joined {
            Ok(incoming) => {
                tracing::info!(agent = agent.settings.name, "joined the coordinator");
                (wait, last_error) = Default::default();
                let ended = agent.serve_session(incoming, shutdown.as_mut()).await;
                agent.abandon().await;
                match ended {
                    Ok(SessionEnd::Shutdown) => break,
                    Ok(SessionEnd::Dismissed) if !agent.settings.rejoins => break,
                    Ok(SessionEnd::Dismissed) => {
                        ConnectionError::passing("the coordinator has shut down")
                    }
                    Err(error) => error,
                }
            }
            Err(error) => error,
        };
        if error.is_refusal || !agent.settings.rejoins {
            return Err(error);
        }
        if std::mem::replace(&mut last_error, error.cause.clone()) != error.cause {
            tracing::warn!(agent = agent.settings.name, "{error}; trying again");
        }
        wait = (2 * wait).clamp(BACK_OFF.0, BACK_OFF.1);
    }
    Ok(())
}

enum SessionEnd {
    Shutdown,
    Dismissed,
}

/// Where the agent's part in a run stands when it reports.
#[derive(Clone, Copy, PartialEq)]
enum ReportKind {
    Running,
    Finished,
    Leaving,
}

struct Agent {
    settings: Arc<AgentOptions>,
    inputs: Arc<Inputs>,
    uplink: Uplink,
    lease: Duration,
    preparing: JoinSet<Result<Ready, PrepareError>>,
    ready: Option<Ready>,
    running: Option<Running>,
    observing: Option<Observers>,
    /// The panics of the threads of the latest run.
    crashes: Crashes,
    usage: Option<UsageMeter>,
    reports: u64,
    /// The reports that the coordinator has not acknowledged, each with the id of its run.
    unacknowledged: VecDeque<(String, Metrics)>,
}

impl Agent {
    async fn join(
        &mut self,
        attempt: u64,
        wait: Duration,
    ) -> Result<Streaming<ToAgent>, ConnectionError> {
        let AgentOptions { name, tags, threads: workers, incarnation, .. } = &*self.settings;
        // Each agent has its own part of the wait, so that they do not all come back at once.
        tokio::time::sleep(wait.mul_f64(0.5 + f64::from(*incarnation as u8) / 512.0)).await;
        let (sender, outgoing) = mpsc::unbounded_channel();
        self.uplink = Uplink { sender: sender.clone(), run: String::new() };
        let (name, tags, release) = (name.clone(), tags.clone(), RELEASE.into());
        let (workers, incarnation) = (*workers, *incarnation);
        self.uplink.send(Message::Hello(Hello {
            name,
            tags,
            workers,
            release,
            incarnation,
            attempt,
            rejoins: self.settings.rejoins,
        }));
        for (run, metrics) in self.unacknowledged.iter().cloned() {
            Uplink { sender: sender.clone(), run }.send(Message::Metrics(metrics));
        }
        let mut client = self.settings.connect().await?;
        let joined =
            timeout(CONNECT_TIMEOUT, client.join(UnboundedReceiverStream::new(outgoing))).await;
        Ok(joined
            .map_err(|_| ConnectionError::passing("the coordinator does not answer"))??
            .into_inner())
    }

    async fn serve_session(
        &mut self,
        mut incoming: Streaming<ToAgent>,
        mut shutdown: Pin<&mut impl Future<Output = ()>>,
    ) -> Result<SessionEnd, ConnectionError> {
        let tick = HEARTBEAT / TICKS_PER_HEARTBEAT;
        let mut ticks = tokio::time::interval_at(Instant::now() + tick, tick);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        // Silence is counted in ticks, so that a pause of this process is not taken for the other's silence.
        let (mut silence, mut until_report) = (0, TICKS_PER_HEARTBEAT);
        loop {
            tokio::select! {
                biased;
                () = &mut shutdown => {
                    let _ = timeout(SHUTDOWN_GRACE, self.leave(incoming)).await;
                    return Ok(SessionEnd::Shutdown);
                }
                _ = ticks.tick() => {
                    silence += 1;
                    // The agent must stop before the coordinator hands its share to the others.
                    if tick * silence > self.lease - HEARTBEAT {
                        return Err(ConnectionError::passing("the coordinator has been silent for the whole lease"));
                    }
                    self.send_crashes();
                    self.send_observations();
                    until_report -= 1;
                    if until_report == 0 {
                        until_report = TICKS_PER_HEARTBEAT;
                        self.report(ReportKind::Running);
                    }
                }
                Some(prepared) = self.preparing.join_next() => {
                    self.prepared(prepared.unwrap_or_else(|crash| Err(crash.into())));
                }
                finished = Running::finish(self.running.as_mut()) => match finished {
                    Ok(()) => {
                        self.send_crashes();
                        self.report(ReportKind::Finished);
                        self.running = None;
                        self.send_observations();
                    }
                    Err(crash) => {
                        let cause = format!("a worker crashed, which is a bug: {crash}");
                        self.uplink.send(Message::Abort(Abort { cause }));
                    }
                },
                message = incoming.message() => {
                    let Some(message) = message? else { return Ok(SessionEnd::Dismissed) };
                    silence = 0;
                    match message.message {
                        Some(to_agent::Message::Start(_)) if self.ready.is_none() => {}
                        Some(message @ to_agent::Message::Start(_)) => {
                            until_report = TICKS_PER_HEARTBEAT;
                            self.handle(message);
                        }
                        message => message.into_iter().for_each(|message| self.handle(message)),
                    }
                }
            }
        }
    }

    fn handle(&mut self, message: to_agent::Message) {
        match message {
            to_agent::Message::Ping(ping) => {
                self.lease = Duration::from_nanos(ping.lease as u64).max(2 * HEARTBEAT);
                self.unacknowledged.retain(|(_, metrics)| metrics.number > ping.acknowledged);
                let pong = Pong { coordinator_clock: ping.coordinator_clock, agent_clock: clock() };
                self.uplink.send(Message::Pong(pong));
            }
            to_agent::Message::Prepare(order) => {
                // The coordinator has given up on any run that is still here.
                self.running.take().iter_mut().for_each(Running::abandon);
                (self.observing, self.uplink.run) = (None, order.run.clone());
                self.preparing = JoinSet::new();
                self.crashes = Crashes::default();
                let (settings, inputs) = (self.settings.clone(), self.inputs.clone());
                self.preparing.spawn(prepare(settings, inputs, self.crashes.clone(), order));
            }
            to_agent::Message::Start(start) => {
                tracing::info!(run = self.uplink.run, "starting");
                // A simulated agent has no process of its own.
                self.usage = (!self.settings.inline).then(UsageMeter::start).flatten();
                let begin = |ready: Ready| ready.start(&start, &self.uplink, &self.settings);
                match self.crashes.watch(|| self.ready.take().map(begin)) {
                    Some(Ok((running, observing))) => {
                        (self.running, self.observing) = (Some(running), observing)
                    }
                    Some(Err(error)) => {
                        self.uplink.send(Message::Abort(Abort { cause: error.to_string() }));
                        self.send_metrics(&[], ReportKind::Finished);
                    }
                    None => {}
                }
            }
            message => {
                if matches!(message, to_agent::Message::Stop(_)) {
                    (self.preparing, self.ready, self.observing) = (JoinSet::new(), None, None);
                }
                self.running.iter().for_each(|running| running.handle(message.clone()));
            }
        }
    }

    fn prepared(&mut self, outcome: Result<Ready, PrepareError>) {
        let prepared = match outcome {
            Ok(ready) => {
                Prepared { plan_hash: self.ready.insert(ready).hash.clone(), ..Prepared::default() }
            }
            Err(error) => {
                let refusal = error.to_string();
                let is_bad_input = error.is_bad_input();
                tracing::info!(run = self.uplink.run, refusal, "refused a run");
                Prepared { refusal, is_bad_input, ..Prepared::default() }
            }
        };
        self.uplink.send(Message::Prepared(prepared));
    }

    /// Aborts the run if a thread of an output, a store or an observer has panicked.
    fn send_crashes(&self) {
        // Before the start the coordinator listens for no abort, so an early panic is kept until then.
        if self.running.is_some() || self.observing.is_some() {
            for cause in self.crashes.take() {
                self.uplink.send(Message::Abort(Abort { cause }));
            }
        }
    }

    fn send_observations(&self) {
        if let Some(observing) = &self.observing {
            self.uplink.send(Message::Observations(pack(
                &observing.take_observations(self.running.is_none()),
            )));
        }
    }

    fn report(&mut self, kind: ReportKind) {
        if let Some(worker_metrics) =
            self.running.as_ref().map(|running| running.worker_metrics.clone())
        {
            self.send_metrics(&worker_metrics, kind);
        }
    }

    fn send_metrics(&mut self, worker_metrics: &[worker_metrics::WorkerMetrics], kind: ReportKind) {
        self.reports += 1;
        let usage = self.usage.as_mut().and_then(UsageMeter::read);
        let (last, parting) = (kind == ReportKind::Finished, kind == ReportKind::Leaving);
        let metrics = Metrics {
            number: self.reports,
            last,
            parting,
            usage,
            ..worker_metrics::collect(worker_metrics)
        };
        self.unacknowledged.push_back((self.uplink.run.clone(), metrics.clone()));
        self.uplink.send(Message::Metrics(metrics));
    }

    /// Closes what is open and hands in its counts. Its share then moves, as a lost agent's does.
    async fn leave(&mut self, mut incoming: Streaming<ToAgent>) {
        if let Some(running) = &mut self.running {
            running.stop();
            let _ = Running::finish(Some(running)).await;
            self.report(ReportKind::Leaving);
            self.running = None;
            self.send_observations();
        }
        self.uplink.sender = mpsc::unbounded_channel().0;
        while incoming.message().await.is_ok_and(|message| message.is_some()) {}
    }

    /// Stops sending, and keeps the last counts for the next connection.
    async fn abandon(&mut self) {
        (self.preparing, self.ready, self.observing) = (JoinSet::new(), None, None);
        self.uplink.sender = mpsc::unbounded_channel().0;
        if let Some(running) = &mut self.running {
            running.abandon();
            while Running::finish(Some(running)).await.is_err() {}
            self.report(ReportKind::Leaving);
            self.running = None;
        }
    }
}
