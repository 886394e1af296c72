//! The gRPC service, and the roster of agents that have joined.

use std::sync::Arc;

use dashmap::{DashMap, Entry};
use throng_proto::coordinator_server::{self, CoordinatorServer};
use throng_proto::{
    Chunk, FileRequest, FromAgent, HEARTBEAT, Hatch, Hello, LEASE, MESSAGE_BYTES, Parcel, Ping,
    RELEASE, Receipt, ToAgent, WINDOW_BYTES, clock, from_agent, socket_url, to_agent,
};
use tokio::io::AsyncReadExt;
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::{ReceiverStream, UnboundedReceiverStream, UnixListenerStream};
use tonic::service::interceptor::InterceptedService;
use tonic::transport::server::Server;
use tonic::{Request, Response, Status, Streaming};

const CHUNK_BYTES: usize = 256 << 10;

pub struct Coordinator {
    pub(crate) shared: Arc<Shared>,
    pub(crate) events: mpsc::UnboundedReceiver<Event>,
    url: String,
    server: tokio::task::JoinHandle<()>,
}

pub(crate) struct Shared {
    pub agents: DashMap<String, Agent>,
    /// The input files that agents may fetch, by run and name.
    pub files: dashmap::DashSet<(String, String)>,
    /// Where each worker's parcels go, by run and worker, until its stream has opened.
    pub inlets: DashMap<(String, u32), Inlet>,
    /// Its length is bounded by the protocol: agents pause when their letters go unread.
    pub events: mpsc::UnboundedSender<Event>,
}

#[derive(Clone)]
pub(crate) struct Agent {
    pub hello: Hello,
    downlink: mpsc::UnboundedSender<Result<ToAgent, Status>>,
    /// Closed once the agent is lost.
    present: watch::Receiver<()>,
}

pub(crate) struct Inlet {
    pub parcels: mpsc::Sender<Parcel>,
    pub from: Agent,
}

pub(crate) enum Event {
    Joined,
    Message(String, from_agent::Message),
    /// An agent's name, and how it was lost.
    Lost(String, String),
    /// From the coordinator's own threads.
    Abort(String),
}

impl Agent {
    pub fn tell(&self, message: to_agent::Message) {
        // Its loss is announced by the task that listens to it.
        let _ = self.downlink.send(Ok(message.into()));
    }

    pub fn ping(&self) {
        self.tell(to_agent::Message::Ping(Ping { coordinator_clock: clock() }));
    }
}

impl Coordinator {
    /// Listens on a Unix socket named after `run`, which works even in a network namespace whose
    /// loopback is down. Agents must present `token`, since other users can reach that too.
    pub fn listen_locally(run: &str, token: &str) -> std::io::Result<Self> {
        // Linux's abstract names leave no file behind.
        let place = if cfg!(target_os = "linux") { "@" } else { "/tmp/" };
        let url = format!("unix:{place}throng-{run}");
        let path = socket_url(&url).replacen("unix:", "", 1);
        let incoming = UnixListenerStream::new(tokio::net::UnixListener::bind(path)?);
        let (sender, events) = mpsc::unbounded_channel();
        let (agents, files, inlets) = Default::default();
        let shared = Arc::new(Shared { agents, files, inlets, events: sender });
        // Hashes compare in constant time.
        let expected = blake3::hash(format!("Bearer {token}").as_bytes());
        let check = move |request: Request<()>| match request.metadata().get("authorization") {
            Some(given) if blake3::hash(given.as_bytes()) == expected => Ok(request),
            _ => Err(Status::unauthenticated("the token is wrong or missing")),
        };
        let service = CoordinatorServer::new(Service(shared.clone()))
            .max_decoding_message_size(MESSAGE_BYTES);
        let serving = Server::builder()
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES)
            .max_frame_size(WINDOW_BYTES / 4)
            .serve_with_incoming(InterceptedService::new(service, check), incoming);
        let server = tokio::spawn(async {
            serving.await.unwrap_or_else(|error| tracing::error!(%error, "the server failed"))
        });
        Ok(Self { shared, events, url, server })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn hatch(&self) -> Hatch {
        let shared = self.shared.clone();
        Arc::new(move |run, worker| Some(shared.inlets.remove(&(run.into(), worker))?.1.parcels))
    }

    pub async fn wait_for_agents(&mut self, count: usize) {
        while self.shared.agents.len() < count {
            self.events.recv().await;
        }
    }

    /// Ends the conversation with every agent.
    pub fn dismiss_agents(&self) {
        self.shared.agents.clear();
        self.shared.inlets.clear();
    }
}

impl Drop for Coordinator {
    fn drop(&mut self) {
        self.server.abort();
        if let Some(path) = self.url.strip_prefix("unix:").filter(|path| path.starts_with('/')) {
            let _ = std::fs::remove_file(path);
        }
    }
}

struct Service(Arc<Shared>);

#[tonic::async_trait]
impl coordinator_server::Coordinator for Service {
    type JoinStream = UnboundedReceiverStream<Result<ToAgent, Status>>;
    type FetchStream = ReceiverStream<Result<Chunk, Status>>;

    async fn join(
        &self,
        request: Request<Streaming<FromAgent>>,
    ) -> Result<Response<Self::JoinStream>, Status> {
        let mut uplink = request.into_inner();
        let Some(from_agent::Message::Hello(hello)) =
            uplink.message().await?.and_then(|first| first.message)
        else {
            return Err(Status::invalid_argument("an agent begins with hello"));
        };
        let name = hello.name.clone();
        if hello.release != RELEASE {
            let theirs = hello.release;
            return Err(Status::failed_precondition(format!(
                "agent `{name}` is release {theirs}, and the coordinator {RELEASE}"
            )));
        }
        let ((downlink, outgoing), (presence, present)) =
            (mpsc::unbounded_channel(), watch::channel(()));
        match self.0.agents.entry(name.clone()) {
            Entry::Occupied(_) => {
                return Err(Status::already_exists(format!("an agent is called `{name}` already")));
            }
            Entry::Vacant(seat) => drop(seat.insert(Agent { hello, downlink, present })),
        }
        let shared = self.0.clone();
        let _ = shared.events.send(Event::Joined);
        tokio::spawn(async move {
            let how = listen(&shared, &name, uplink).await;
            shared.agents.remove(&name);
            shared.inlets.retain(|_, inlet| inlet.from.hello.name != name);
            drop(presence);
            let _ = shared.events.send(Event::Lost(name, how));
        });
        Ok(Response::new(UnboundedReceiverStream::new(outgoing)))
    }

    async fn fetch(
        &self,
        request: Request<FileRequest>,
    ) -> Result<Response<Self::FetchStream>, Status> {
        let FileRequest { run, name } = request.into_inner();
        if !self.0.files.contains(&(run, name.clone())) {
            return Err(Status::not_found("the run has no such input file"));
        }
        let (mut file, (chunks, outgoing)) = (tokio::fs::File::open(name).await?, mpsc::channel(4));
        tokio::spawn(async move {
            loop {
                let mut content = Vec::with_capacity(CHUNK_BYTES);
                let chunk = match file.read_buf(&mut content).await {
                    Ok(0) => break,
                    read => read.map(|_| Chunk { content: content.into() }).map_err(Status::from),
                };
                if chunks.send(chunk).await.is_err() {
                    break;
                }
            }
        });
        Ok(Response::new(ReceiverStream::new(outgoing)))
    }

    async fn deliver(
        &self,
        request: Request<Streaming<Parcel>>,
    ) -> Result<Response<Receipt>, Status> {
        let mut stream = request.into_inner();
        let Some(first) = stream.message().await? else { return Ok(Response::new(Receipt {})) };
        let claimed = self.0.inlets.remove(&(first.run.clone(), first.worker));
        let (_, Inlet { parcels, mut from }) =
            claimed.ok_or_else(|| Status::not_found("no such worker is expected"))?;
        let mut next = Some(first);
        while let Some(parcel) = next {
            parcels.send(parcel).await.map_err(|_| Status::aborted("the run has ended"))?;
            next = tokio::select! {
                biased;
                parcel = stream.message() => parcel?,
                _ = from.present.changed() => None,
            };
        }
        Ok(Response::new(Receipt {}))
    }
}

/// Passes on what an agent says and keeps its lease, and gives how it was lost.
async fn listen(shared: &Shared, name: &str, mut uplink: Streaming<FromAgent>) -> String {
    let mut beats = tokio::time::interval(HEARTBEAT);
    beats.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let mut silence = 0;
    loop {
        tokio::select! {
            message = uplink.message() => {
                let Ok(Some(FromAgent { message })) = message else { return "its connection closed".into() };
                silence = 0;
                if let Some(message) = message {
                    let _ = shared.events.send(Event::Message(name.into(), message));
                }
            }
            _ = beats.tick() => {
                silence += 1;
                if HEARTBEAT * silence > LEASE {
                    return format!("it was silent for {} s", LEASE.as_secs());
                }
                shared.agents.get(name).as_deref().map(Agent::ping);
            }
        }
    }
}
