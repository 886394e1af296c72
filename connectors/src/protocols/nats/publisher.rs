//! Publishing without JetStream. The server confirms each batch by answering the PING behind it.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::connection::{Access, Connection, ConnectionError, PING, target_error};
use super::record;
use crate::client::{Client, Limits};
use crate::driver::{Driver, Slot};
use crate::error::{Fate, TargetError};
use crate::net::address::Broker;
use crate::request::{Request, Response};

const MAX_BATCH: usize = 1000;
const RECONNECT_INTERVAL: Duration = Duration::from_millis(100);

pub fn connect(broker: Broker, access: Access, timeout: Duration) -> Result<Driver, TargetError> {
    Driver::connect(broker.to_string(), move |_| async move {
        let connection = Connection::open(&broker, &access).await?;
        Ok(Publisher {
            broker,
            access,
            timeout,
            max_payload: connection.max_payload.into(),
            idle: Some(connection).into(),
            reconnects_at: Instant::now().into(),
        })
    })
}

struct Publisher {
    broker: Broker,
    access: Access,
    timeout: Duration,
    max_payload: Cell<usize>,
    /// A batch takes the connection, and puts it back once it is confirmed. A batch that times out
    /// drops it, so that its PONG cannot be taken for that of the next.
    idle: Cell<Option<Connection>>,
    reconnects_at: Cell<Instant>,
}

impl Publisher {
    async fn take_connection(&self) -> Option<Connection> {
        if let Some(mut connection) = self.idle.take()
            && connection.check_alive().await.is_ok()
        {
            return Some(connection);
        }
        if Instant::now() < self.reconnects_at.get() {
            return None;
        }
        let Ok(connection) = Connection::open(&self.broker, &self.access).await else {
            self.reconnects_at.set(Instant::now() + RECONNECT_INTERVAL);
            return None;
        };
        self.max_payload.set(connection.max_payload);
        Some(connection)
    }

    async fn publish(&self, records: &[Request]) -> Result<(), TargetError> {
        let Some(mut connection) = self.take_connection().await else {
            return Err(
                target_error(&self.broker, "the connection is down").of_kind("disconnected")
            );
        };
        let mut batch = Vec::new();
        for request in records {
            record::write_publish(&self.broker.name, &request.envelope(), &mut batch);
        }
        batch.extend_from_slice(PING);
        let confirmed = async {
            connection.write(&batch).await?;
            connection.wait_for_pong().await
        };
        match confirmed.await {
            Ok(()) => {
                self.idle.set(Some(connection));
                Ok(())
            }
            // All of a batch goes to one subject, so none of it was delivered.
            Err(ConnectionError::Refused(text)) if text.starts_with("Permissions Violation") => {
                Err(target_error(&self.broker, text).of_kind("permission"))
            }
            Err(cause) => {
                Err(target_error(&self.broker, cause).of_kind("unconfirmed").with(Fate::Unknown))
            }
        }
    }
}

impl Client for Publisher {
    fn limits(&self) -> Limits {
        Limits { batch: MAX_BATCH, ..Limits::new(1, self.timeout) }
    }

    fn check(&self, request: &Request) -> Result<(), TargetError> {
        record::check(&self.broker, &request.envelope(), self.max_payload.get())
    }

    async fn send(&self, _: Slot, records: &[Request]) -> Response {
        self.publish(records).await.into()
    }
}
