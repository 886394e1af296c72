//! `tcp://HOST:PORT` writes one stream for each connection, and reconnects when it breaks.
//!
//! "Sent" means that the kernel took the bytes. Those in flight when a connection breaks are lost
//! without TCP saying which; the break itself is always reported.

mod connection;

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fmt, io, thread};

use crate::endpoint::Endpoint;
use crate::patience::WAKE_INTERVAL;
use crate::stream::Stream;
use crate::target::Connector;
use crate::{BadTarget, Content, Delivery, Item, Route, Setup, Sink, SinkError, Target, chat};
use connection::Connection;

const RECONNECT_INTERVAL: Duration = Duration::from_millis(500);

pub(crate) fn parse(rest: &str) -> Result<Target, BadTarget> {
    Ok(Target::new(Tcp(Endpoint::parse("tcp", rest)?)))
}

/// Checks that something listens there.
pub(crate) fn probe(endpoint: &Endpoint) -> Result<(), SinkError> {
    Connection::open(endpoint).map(drop)
}

#[derive(Debug)]
struct Tcp(Endpoint);

impl fmt::Display for Tcp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Connector for Tcp {
    fn route(&self) -> Route {
        Route::Network
    }

    fn hosts_chat(&self) -> bool {
        true
    }

    fn timers(&self, content: &Content) -> &'static [&'static str] {
        if matches!(content, Content::Chat) { chat::TIMERS } else { &[] }
    }

    fn check_options(&self, options: &[(String, String)]) -> Result<(), BadTarget> {
        chat::Settings::read(options).map(drop)
    }

    fn open(&self, setup: &Setup) -> Result<Box<dyn Sink>, SinkError> {
        if matches!(setup.content, Content::Chat) {
            let address = Connection::open(&self.0)?.address();
            return chat::open(&self.0, address, setup.options);
        }
        let mut sink = TcpSink {
            endpoint: self.0.clone(),
            content: setup.content.clone(),
            state: State::Connected(Stream::new(Connection::open(&self.0)?, setup.content)),
        };
        // Sending nothing writes the header.
        match sink.send(&[], &|| false).error {
            None => Ok(Box::new(sink)),
            Some(error) => Err(error),
        }
    }
}

struct TcpSink {
    endpoint: Endpoint,
    content: Content,
    state: State,
}

enum State {
    Connected(Stream<Connection>),
    Broken(Outage),
    Closed,
}

impl Sink for TcpSink {
    fn send(&mut self, items: &[Item], patience: &dyn Fn() -> bool) -> Delivery {
        if let State::Broken(outage) = &mut self.state
            && let Some(connection) = outage.try_to_reconnect(&self.endpoint)
        {
            self.state = State::Connected(Stream::new(connection, &self.content));
        }
        let stream = match &mut self.state {
            State::Connected(stream) => stream,
            State::Broken(outage) => return Delivery::all_failed(items, outage.error.clone()),
            State::Closed => return Delivery::all_failed(items, SinkError::closed(&self.endpoint)),
        };
        let mut delivery = Delivery::default();
        let drained = stream.outlet.discard_replies();
        if let Err(cause) = drained.and_then(|_| stream.send(items, patience, &mut delivery)) {
            let error = SinkError::network("send to", &self.endpoint, &cause);
            delivery.fail_rest(items, error.clone());
            self.state = State::Broken(Outage::new(error));
        }
        delivery
    }

    fn close(&mut self) -> Result<(), SinkError> {
        let State::Connected(mut stream) = std::mem::replace(&mut self.state, State::Closed) else {
            return Ok(());
        };
        let describe =
            |cause: &io::Error| SinkError::network("finish sending to", &self.endpoint, cause);
        let finished = stream.finish(&self.endpoint, describe);
        finished.and(stream.outlet.close().map_err(|cause| describe(&cause)))
    }
}

/// The time between one connection and the next.
struct Outage {
    error: SinkError,
    retry_at: Instant,
    attempt: Option<Receiver<Result<Connection, SinkError>>>,
}

impl Outage {
    fn new(error: SinkError) -> Self {
        Self { error, retry_at: Instant::now() + RECONNECT_INTERVAL, attempt: None }
    }

    /// Connects on another thread, so that a silent host or a slow resolver cannot stall a worker.
    fn try_to_reconnect(&mut self, endpoint: &Endpoint) -> Option<Connection> {
        let mut wait = Duration::ZERO;
        if self.attempt.is_none() && Instant::now() >= self.retry_at {
            self.retry_at = Instant::now() + RECONNECT_INTERVAL;
            let (outcome, attempt) = mpsc::channel();
            let endpoint = endpoint.clone();
            let connect = move || _ = outcome.send(Connection::open(&endpoint));
            thread::Builder::new().name("tcp-reconnect".into()).spawn(connect).ok()?;
            self.attempt = Some(attempt);
            wait = WAKE_INTERVAL;
        }
        match self.attempt.as_ref()?.recv_timeout(wait) {
            Ok(Ok(connection)) => return Some(connection),
            Ok(Err(error)) => *self = Self::new(error),
            Err(RecvTimeoutError::Disconnected) => self.attempt = None,
            Err(RecvTimeoutError::Timeout) => {}
        }
        None
    }
}
