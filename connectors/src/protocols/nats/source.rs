//! A subscription. A server keeps nothing for a subscriber that is not connected, so a lost
//! connection is an error even if it is made again.

use std::convert::Infallible;
use std::time::Duration;

use tokio::time::MissedTickBehavior;

use super::connection::{
    Access, CONNECT_TIMEOUT, Connection, ConnectionError, PING, ServerOp, target_error,
};
use crate::error::TargetError;
use crate::net::address::Broker;
use crate::runtime::runtime;
use crate::source::Source;
use crate::source::inbox::{Inbox, InboxSender};

const PING_INTERVAL: Duration = Duration::from_millis(100);

pub fn open(broker: &Broker, access: Access) -> Result<Box<dyn Source>, TargetError> {
    let runtime = runtime()?;
    let mut connection = runtime.block_on(subscribe(broker, &access))?;
    let broker = broker.clone();
    Ok(Box::new(Inbox::start(runtime, |inbox| async move {
        loop {
            let Err(cause) = receive(&mut connection, &inbox).await;
            let cause = format!("messages may have been missed: {cause}");
            inbox.error(target_error(&broker, cause)).await;
            connection = loop {
                tokio::time::sleep(PING_INTERVAL).await;
                if let Ok(connection) = subscribe(&broker, &access).await {
                    break connection;
                }
            };
        }
    })))
}

async fn subscribe(broker: &Broker, access: &Access) -> Result<Connection, TargetError> {
    let mut connection = Connection::open(broker, access).await?;
    let confirmed = tokio::time::timeout(CONNECT_TIMEOUT, async {
        connection.write(format!("SUB {} 1\r\nPING\r\n", broker.name).as_bytes()).await?;
        connection.wait_for_pong().await
    });
    let confirmed = confirmed.await.unwrap_or(Err(ConnectionError::TimedOut));
    confirmed.map(|()| connection).map_err(|cause| target_error(broker, cause))
}

/// A PONG queues behind the messages that the server has for us, so it shows that we have them all.
async fn receive(
    connection: &mut Connection,
    inbox: &InboxSender,
) -> Result<Infallible, ConnectionError> {
    let mut pings = tokio::time::interval(PING_INTERVAL);
    pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut awaits_pong = false;
    loop {
        let op = tokio::select! {
            op = connection.read() => op?,
            _ = pings.tick(), if !awaits_pong => {
                connection.write(PING).await?;
                awaits_pong = true;
                continue;
            }
        };
        match op {
            ServerOp::Message(payload) => {
                inbox.message(payload).await;
            }
            ServerOp::Pong => {
                awaits_pong = false;
                inbox.caught_up().await;
            }
            ServerOp::Ping => connection.pong().await?,
            ServerOp::Error(text) => return Err(ConnectionError::Refused(text)),
            ServerOp::Info(_) | ServerOp::Ok => {}
        }
    }
}
