//! The interface between the driver and a protocol.
//!
//! A client knows one protocol and nothing else: it takes requests, and gives a response for each.
//! The [driver](crate::driver) queues, limits, sheds, times out, drains and counts for it. A client
//! never sends a request twice, since that would falsify the counts.
//!
//! The simplest client implements [`Client::limits`] and [`Client::send`]. One that pipelines
//! requests or keeps sessions implements [`Client::start`], [`Client::responses_ready`] and
//! [`Client::collect`] instead, which needs no task for each request. All of a client's methods run
//! on the driver's thread, so it needs no locks.
#![allow(async_fn_in_trait, reason = "a client's futures never leave their thread")]

use std::time::Duration;

use throng_contentmodels::Nanos;

use crate::driver::in_flight::{InFlight, Slot};
use crate::error::TargetError;
use crate::request::{Request, Response};

/// How a client wants to be driven.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The driver spreads requests over this many connections, which the client tells apart by
    /// [`Slot::connection`]. It is 1 where a library keeps its own pool.
    pub connections: usize,
    /// The most requests or batches in flight on each connection.
    pub depth: usize,
    /// The most requests that [`Client::send`] takes at once.
    pub batch: usize,
    /// How long a batch waits to fill.
    pub linger: Duration,
    /// How long the target has to answer.
    pub timeout: Duration,
    /// How long a request of a paced run waits for its turn before it is shed.
    pub longest_wait: Duration,
    /// How long requests go on once the load has ended, if their own time-outs do not bound that.
    pub drain: Option<Duration>,
    /// How long they go on once the run has been stopped.
    pub grace: Duration,
    /// Whether requests reach the target in the order in which they were started.
    pub keeps_order: bool,
}

impl Limits {
    pub fn new(depth: usize, timeout: Duration) -> Self {
        Self {
            connections: 1,
            depth,
            batch: 1,
            linger: Duration::ZERO,
            timeout,
            longest_wait: Duration::from_secs(1),
            drain: None,
            grace: Duration::from_secs(1),
            keeps_order: depth == 1,
        }
    }
}

/// What a client has done with a request that it was offered.
pub enum Start {
    /// Nothing: the driver is to call [`Client::send`].
    AsTask,
    /// It has taken the request, and will complete it in [`Client::collect`].
    Pipelined,
    /// It has no room, so the request goes on waiting.
    Busy,
    /// The request cannot be sent at all.
    Rejected(TargetError),
}

pub trait Client: 'static {
    /// True if [`Client::send`] takes several steps, and gives each a time-out of its own through
    /// [`with_timeout`](crate::driver::with_timeout). Otherwise the driver times the whole.
    const TIMES_EACH_STEP: bool = false;

    fn limits(&self) -> Limits;

    /// Refuses a request that the protocol cannot carry, so that it fails alone and not with its
    /// batch.
    fn check(&self, _request: &Request) -> Result<(), TargetError> {
        Ok(())
    }

    /// Sends the requests as one, and waits for the answer. There is only one unless
    /// [`Limits::batch`] allows more.
    async fn send(&self, _slot: Slot, _requests: &[Request]) -> Response {
        Response::failed(TargetError::new("this client only pipelines", "this is a bug"))
    }

    /// Offers a request to be sent with no task of its own. It must not block.
    fn start(&self, _slot: Slot, _request: &Request) -> Start {
        Start::AsTask
    }

    /// Waits until [`Client::collect`] may have work to do. It can be dropped at any time.
    async fn responses_ready(&self) {
        std::future::pending().await
    }

    /// Calls [`InFlight::complete`] once for each pipelined request that has ended.
    fn collect(&self, _in_flight: &mut InFlight) {}

    /// A request on this connection has passed the time-out. The client drops the connection and
    /// completes what was pipelined on it, unless the protocol has timers of its own.
    fn abandon(&self, _connection: usize) {}

    /// The response to a request that the driver has ended itself, by shedding it or giving up on
    /// it. A client whose actors bind the response fills in its `value` here.
    fn response_to_failure(&self, _request: &Request, error: TargetError) -> Response {
        Response::failed(error)
    }

    /// Work of the client's own, which goes on until the last request has ended.
    async fn background(&self) {}

    /// Called five times a second, with the time at which the oldest request in flight began.
    fn on_tick(&self, _oldest: Option<Nanos>) {}

    /// The run has been stopped, so sessions are to be ended early.
    fn on_cancel(&self) {}

    /// The driver is about to give up on what is in flight. The client has a moment left to say
    /// what it knows of each request.
    fn on_abort(&self) {}

    /// Called after the last request. If the driver gave up on some, `abandoned_from` is when the
    /// oldest of them began.
    async fn finish(&self, _abandoned_from: Option<Nanos>) {}
}
