//! Publishing. JetStream acknowledges each record; a plain server vouches for a batch by
//! answering a request that follows it.

use std::time::Duration;

use async_nats::connection::State;
use async_nats::jetstream::{self, stream};
use async_nats::{HeaderMap, HeaderName, HeaderValue, RequestErrorKind, Subject};
use bytes::Bytes;

use super::{Access, Line, Nats};
use crate::driver::Slot;
use crate::options::Options;
use crate::{BadTarget, Client, Driver, Fate, Limits, Request, Response, TargetError};

const PLAIN_BATCH: usize = 1000;

pub struct Settings {
    access: Access,
    limits: Limits,
    jetstream: bool,
    /// The stream to make if it is missing.
    create: Option<String>,
}

impl Settings {
    pub fn read(given: &[(String, String)]) -> Result<Self, BadTarget> {
        let mut options = Options::new(given);
        let (access, create) =
            (Access::read(&mut options)?, options.text("create").map(String::from));
        let jetstream = options.flag("jetstream")? || create.is_some();
        let (batch, in_flight) = match jetstream {
            true => (1, options.count("in_flight", 1..=100_000)?.unwrap_or(1000)),
            false => (PLAIN_BATCH, 1),
        };
        let timeout = options.duration("timeout", Duration::from_secs(10))?;
        // All go over one connection, so they arrive in order.
        let limits = Limits { batch, keeps_order: true, ..Limits::new(in_flight, timeout) };
        options.finish().map(|()| Self { access, limits, jetstream, create })
    }
}

pub fn connect(
    nats: &Nats,
    Settings { access, limits, jetstream, create }: Settings,
) -> Result<Driver, TargetError> {
    let nats = nats.clone();
    Driver::connect(nats.to_string(), move |_| async move {
        let subject = nats.0.name.clone();
        let line = nats.connect(&access).await?;
        let streams = jetstream::new(line.client.clone());
        if let Some(name) = create {
            let config =
                stream::Config { name, subjects: vec![subject.clone()], ..Default::default() };
            streams
                .get_or_create_stream(config)
                .await
                .map_err(|error| nats.error(format!("cannot make the stream: {error}")))?;
        }
        if jetstream {
            streams.stream_by_subject(&subject).await.map_err(|error| {
                let remedy = "start the server with `-js`, and make a stream or name one in the option `create`";
                TargetError::new(format!("no stream of {nats} takes its subject: {error}"), remedy)
            })?;
        }
        Ok(Publisher { nats, line, limits, subject: subject.into(), jetstream })
    })
}

struct Publisher {
    nats: Nats,
    line: Line,
    limits: Limits,
    subject: Subject,
    jetstream: bool,
}

fn header(name: &str, value: &[u8]) -> Option<(HeaderName, HeaderValue)> {
    name.parse().ok().zip(str::from_utf8(value).ok()?.parse().ok())
}

fn message(record: &Request) -> (HeaderMap, Bytes) {
    let (envelope, mut headers) = (record.envelope(), HeaderMap::new());
    for (name, value) in envelope.headers().filter_map(|(name, value)| header(name, value)) {
        headers.append(name, value);
    }
    (headers, Bytes::copy_from_slice(envelope.record))
}

impl Publisher {
    fn doubt(&self, cause: impl std::fmt::Display) -> TargetError {
        self.nats.error(cause).of_kind("unconfirmed").with(Fate::Unknown)
    }

    async fn store(&self, record: &Request) -> Result<(), TargetError> {
        let (headers, payload) = message(record);
        let request = async_nats::Request::new().headers(headers).payload(payload);
        let answer = self.line.client.send_request(self.subject.clone(), request).await.map_err(
            |error| match error.kind() {
                RequestErrorKind::TimedOut | RequestErrorKind::Other => self.doubt(error),
                _ => self.nats.error(error).of_kind("no stream"),
            },
        )?;
        let answer: serde_json::Value = serde_json::from_slice(&answer.payload).unwrap_or_default();
        match answer["error"]["description"].as_str() {
            Some(cause) => {
                // What follows a colon is particular to the message, such as its sequence number.
                let kind = cause.split(':').next().unwrap_or(cause).to_owned();
                Err(self.nats.error(cause).of_kind(kind).with(Fate::Refused))
            }
            None if answer["stream"].is_string() => Ok(()),
            None => Err(self.doubt("something other than a stream answered")),
        }
    }

    async fn publish(&self, records: &[Request]) -> Result<(), TargetError> {
        let mut trouble = self.line.trouble.clone();
        trouble.mark_unchanged();
        for (headers, payload) in records.iter().map(message) {
            let published =
                self.line.client.publish_with_headers(self.subject.clone(), headers, payload);
            published.await.map_err(|error| self.doubt(error))?;
        }
        if trouble.has_changed().unwrap_or(false) {
            return Err(self.doubt(trouble.borrow().clone()));
        }
        self.line.round_trip().await.map_err(|cause| self.doubt(cause))
    }
}

impl Client for Publisher {
    fn limits(&self) -> Limits {
        self.limits
    }

    fn check(&self, record: &Request) -> Result<(), TargetError> {
        let envelope = record.envelope();
        if let Some((name, _)) =
            envelope.headers().find(|(name, value)| header(name, value).is_none())
        {
            return Err(self
                .nats
                .error(format!("the header `{name}` is not one line of text"))
                .of_kind("header"));
        }
        let too_large = || {
            self.nats
                .error("a record is larger than the server's `max_payload`")
                .of_kind("too large")
        };
        if envelope.record.len() > self.line.client.max_payload() {
            Err(too_large())
        } else {
            Ok(())
        }
    }

    async fn send(&self, _: Slot, records: &[Request]) -> Response {
        let outcome = match records {
            // The library would keep them, and send them long after their time.
            _ if self.line.client.connection_state() != State::Connected => {
                Err(self.nats.error("the connection is down").of_kind("disconnected"))
            }
            [record] if self.jetstream => self.store(record).await,
            _ => self.publish(records).await,
        };
        outcome.into()
    }
}
