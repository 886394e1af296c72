//! Publishing to a JetStream stream, which acknowledges each record.

use std::cell::Cell;
use std::time::Duration;

use async_nats::connection::State;
use async_nats::jetstream::{self, stream};
use async_nats::{ConnectOptions, HeaderMap, RequestErrorKind, Subject};
use bytes::Bytes;
use serde_json::Value;

use super::connection::{Access, CONNECT_TIMEOUT, target_error};
use super::record;
use crate::client::{Client, Limits};
use crate::driver::{Context, Driver, Slot};
use crate::error::{Fate, TargetError};
use crate::net::address::Broker;
use crate::request::{Request, Response};

pub struct JetStreamOptions {
    /// The name of the stream to make if it is missing.
    pub create: Option<String>,
    pub in_flight: usize,
}

pub fn connect(
    broker: Broker,
    access: Access,
    timeout: Duration,
    options: JetStreamOptions,
) -> Result<Driver, TargetError> {
    Driver::connect(broker.to_string(), move |context| async move {
        let client = open_client(&broker, access).await?;
        let streams = jetstream::new(client.clone());
        if let Some(name) = options.create {
            let config =
                stream::Config { name, subjects: vec![broker.name.clone()], ..Default::default() };
            // Another worker may make it at the same moment, and the server then refuses one of the two.
            if streams.get_or_create_stream(config.clone()).await.is_err() {
                streams.get_or_create_stream(config).await.map_err(|error| {
                    target_error(&broker, format!("cannot make the stream: {error}"))
                })?;
            }
        }
        streams.stream_by_subject(&broker.name).await.map_err(|error| {
            let remedy =
                "start the server with `-js`, and make a stream or name one in the option `create`";
            TargetError::new(format!("no stream of {broker} takes its subject: {error}"), remedy)
        })?;
        // All records go over one connection, so they arrive in order.
        let limits = Limits { keeps_order: true, ..Limits::new(options.in_flight, timeout) };
        let subject = broker.name.clone().into();
        Ok(JetStreamClient { broker, client, context, limits, subject, has_warned: false.into() })
    })
}

async fn open_client(broker: &Broker, access: Access) -> Result<async_nats::Client, TargetError> {
    let mut options = ConnectOptions::new()
        .name("throng")
        .connection_timeout(CONNECT_TIMEOUT)
        .request_timeout(None)
        // The servers that a cluster advertises may not be on an agent's list of allowed targets.
        .ignore_discovered_servers();
    if let Some(tls) = &access.tls {
        options = options.require_tls(true).tls_client_config(tls.config()?);
    }
    if let Some((user, password)) = broker.credentials.clone() {
        options = options.user_and_password(user, password);
    }
    if let Some(token) = access.token {
        options = options.token(token);
    }
    let client = options.connect(&broker.servers).await;
    client.map_err(|error| target_error(broker, format!("cannot connect: {error}")))
}

struct JetStreamClient {
    broker: Broker,
    client: async_nats::Client,
    context: Context,
    limits: Limits,
    subject: Subject,
    /// Whether the user has been warned of duplicates.
    has_warned: Cell<bool>,
}

impl JetStreamClient {
    fn unconfirmed(&self, cause: impl std::fmt::Display) -> TargetError {
        target_error(&self.broker, cause).of_kind("unconfirmed").with(Fate::Unknown)
    }

    /// Gives the stream's acknowledgement.
    async fn store(&self, request: &Request) -> Result<Value, TargetError> {
        // The library would keep the record, and send it long after its time.
        if self.client.connection_state() != State::Connected {
            return Err(
                target_error(&self.broker, "the connection is down").of_kind("disconnected")
            );
        }
        let envelope = request.envelope();
        let mut headers = HeaderMap::new();
        for (name, value) in
            envelope.headers().filter_map(|(name, value)| record::parse_header(name, value))
        {
            headers.append(name, value);
        }
        let payload = Bytes::copy_from_slice(envelope.record);
        let message = async_nats::Request::new().headers(headers).payload(payload);
        let answer = self.client.send_request(self.subject.clone(), message).await;
        let answer = answer.map_err(|error| match error.kind() {
            RequestErrorKind::TimedOut | RequestErrorKind::Other => self.unconfirmed(error),
            _ => target_error(&self.broker, error).of_kind("no stream"),
        })?;
        let answer: Value = serde_json::from_slice(&answer.payload).unwrap_or_default();
        match answer["error"]["description"].as_str() {
            Some(cause) => {
                // What follows a colon is particular to the message, such as its sequence number.
                let kind = cause.split(':').next().unwrap_or(cause).to_owned();
                Err(target_error(&self.broker, cause).of_kind(kind).with(Fate::Refused))
            }
            None if answer["stream"].is_string() => Ok(answer),
            None => Err(self.unconfirmed("something other than a stream answered")),
        }
    }
}

impl Client for JetStreamClient {
    fn limits(&self) -> Limits {
        self.limits
    }

    fn check(&self, request: &Request) -> Result<(), TargetError> {
        record::check(&self.broker, &request.envelope(), self.client.max_payload())
    }

    async fn send(&self, _: Slot, records: &[Request]) -> Response {
        let is_duplicate = match self.store(&records[0]).await {
            Ok(acknowledgement) => acknowledgement["duplicate"] == true,
            Err(error) => return Response::failed(error),
        };
        if is_duplicate && !self.has_warned.replace(true) {
            self.context.warn(
                "the stream did not store records whose `Nats-Msg-Id` it had seen, perhaps in an \
                 earlier run; the summary counts them as `duplicates`"
                    .into(),
            );
        }
        Response { is_duplicate, ..Response::sent() }
    }
}
