//! An agent's conversation with its coordinator.

use std::sync::Arc;

use throng_proto::coordinator_client::CoordinatorClient;
use throng_proto::{
    Abort, FromAgent, HEARTBEAT, Hatch, Hello, LEASE, MESSAGE_BYTES, Pong, Prepared, RELEASE,
    clock, from_agent, socket_url, to_agent,
};
use throng_scenario::Extensions;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::metadata::AsciiMetadataValue;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Channel, Endpoint};
use tonic::{Request, Status};

use crate::gauges;
use crate::prepare::{Ready, Running, prepare};
use crate::worker::Instruction;

pub struct Settings {
    /// The coordinator's URL.
    pub join: String,
    pub token: String,
    pub name: String,
    pub tags: Vec<String>,
    pub threads: u32,
    pub extensions: Extensions,
    pub hatch: Option<Hatch>,
}

#[derive(Debug, thiserror::Error)]
pub enum AgentError {
    #[error("cannot reach the coordinator ({0}); check the URL, and that it is running")]
    Unreachable(#[from] tonic::transport::Error),
    #[error("the token has a character that a header cannot hold")]
    Token,
    #[error("the coordinator refused or dropped this agent: {}", .0.message())]
    Refused(#[from] Status),
    #[error("the coordinator has been silent for {} s", LEASE.as_secs())]
    Silent,
}

#[derive(Clone)]
pub struct Bearer(AsciiMetadataValue);

impl tonic::service::Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert("authorization", self.0.clone());
        Ok(request)
    }
}

pub async fn connect(
    settings: &Settings,
) -> Result<CoordinatorClient<InterceptedService<Channel, Bearer>>, AgentError> {
    let bearer =
        Bearer(format!("Bearer {}", settings.token).parse().map_err(|_| AgentError::Token)?);
    let channel =
        Endpoint::from_shared(socket_url(&settings.join))?.connect_timeout(LEASE).connect().await?;
    Ok(CoordinatorClient::with_interceptor(channel, bearer)
        .max_decoding_message_size(MESSAGE_BYTES))
}

/// Takes part in the coordinator's runs until it ends the conversation.
pub async fn serve(settings: Settings) -> Result<(), AgentError> {
    let (uplink, outgoing) = mpsc::unbounded_channel();
    let (name, tags) = (settings.name.clone(), settings.tags.clone());
    let hello = Hello { name, tags, workers: settings.threads, release: RELEASE.into() };
    let mut session = Session {
        settings: Arc::new(settings),
        uplink,
        preparing: JoinSet::new(),
        ready: None,
        running: None,
        reports: 0,
    };
    session.tell(from_agent::Message::Hello(hello));
    let mut client = connect(&session.settings).await?;
    let incoming = client.join(UnboundedReceiverStream::new(outgoing)).await?.into_inner();
    let result = session.converse(incoming).await;
    if let Some(mut running) = session.running {
        running.stop();
        running.deliveries.abort_all();
        running.workers.join_all().await;
    }
    result
}

struct Session {
    settings: Arc<Settings>,
    uplink: mpsc::UnboundedSender<FromAgent>,
    preparing: JoinSet<Result<Ready, String>>,
    ready: Option<Ready>,
    running: Option<Running>,
    reports: u64,
}

impl Session {
    fn tell(&self, message: from_agent::Message) {
        // A closed stream shows on the receiving side, which ends the conversation.
        let _ = self.uplink.send(message.into());
    }

    async fn converse(
        &mut self,
        mut incoming: tonic::Streaming<throng_proto::ToAgent>,
    ) -> Result<(), AgentError> {
        let mut beats = tokio::time::interval_at(Instant::now() + HEARTBEAT, HEARTBEAT);
        beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        // Counted in beats, so that a pause of this process is not taken for the other's silence.
        let mut silence = 0;
        loop {
            tokio::select! {
                message = incoming.message() => {
                    let Some(message) = message? else { return Ok(()) };
                    silence = 0;
                    message.message.into_iter().for_each(|message| self.obey(message));
                }
                Some(prepared) = self.preparing.join_next() => {
                    self.prepared(prepared.unwrap_or_else(|crash| Err(crash.to_string())));
                }
                finished = finish(&mut self.running) => {
                    if let Err(cause) = finished {
                        self.tell(from_agent::Message::Abort(Abort { cause }));
                        continue;
                    }
                    self.report(true);
                    self.running = None;
                }
                _ = beats.tick() => {
                    silence += 1;
                    if HEARTBEAT * silence > LEASE {
                        return Err(AgentError::Silent);
                    }
                    self.report(false);
                }
            }
        }
    }

    fn obey(&mut self, message: to_agent::Message) {
        match message {
            to_agent::Message::Ping(ping) => {
                let pong = Pong { coordinator_clock: ping.coordinator_clock, agent_clock: clock() };
                self.tell(from_agent::Message::Pong(pong));
            }
            to_agent::Message::Prepare(order) => {
                drop(self.preparing.spawn(prepare(self.settings.clone(), order)))
            }
            to_agent::Message::Start(start) => {
                self.reports = 0;
                match self
                    .ready
                    .take()
                    .map(|ready| ready.start(&start, &self.uplink, self.settings.hatch.as_ref()))
                {
                    Some(Ok(running)) => self.running = Some(running),
                    Some(Err(cause)) => {
                        self.tell(from_agent::Message::Abort(Abort { cause }));
                        self.tell(from_agent::Message::Metrics(gauges::collect(&[], 1, true)));
                    }
                    None => {}
                }
            }
            to_agent::Message::Orders(relay) => {
                let inbox = |running: &Running| {
                    running
                        .inboxes
                        .get(relay.worker.checked_sub(running.first_worker)? as usize)
                        .cloned()
                };
                // A worker that has finished needs no more orders.
                let _ = self
                    .running
                    .as_ref()
                    .and_then(inbox)
                    .map(|inbox| inbox.send(Instruction::Orders(relay.body)));
            }
            to_agent::Message::Stop(_) => {
                self.preparing.abort_all();
                self.ready = None;
                self.running.iter().for_each(Running::stop);
            }
        }
    }

    fn prepared(&mut self, outcome: Result<Ready, String>) {
        let prepared = match outcome {
            Ok(ready) => {
                Prepared { plan_hash: self.ready.insert(ready).hash.clone(), ..Prepared::default() }
            }
            Err(refusal) => Prepared { refusal, ..Prepared::default() },
        };
        self.tell(from_agent::Message::Prepared(prepared));
    }

    fn report(&mut self, last: bool) {
        if let Some(running) = &self.running {
            self.reports += 1;
            self.tell(from_agent::Message::Metrics(gauges::collect(
                &running.gauges,
                self.reports,
                last,
            )));
        }
    }
}

/// Waits until every worker has ended and its parcels have arrived, or until one has crashed.
async fn finish(running: &mut Option<Running>) -> Result<(), String> {
    let Some(running) = running else { return std::future::pending().await };
    while let Some(ended) = running.workers.join_next().await {
        ended.map_err(|crash| format!("a worker crashed, which is a bug: {crash}"))?;
    }
    while running.deliveries.join_next().await.is_some() {}
    Ok(())
}
