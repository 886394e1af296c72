//! `nats://HOST:PORT/SUBJECT`, with or without JetStream.

mod client;

use std::fmt;
use std::time::Duration;

use async_nats::{Client, ConnectOptions, Event, RequestErrorKind};
use tokio::sync::{mpsc, watch};
use tokio_stream::StreamExt;

use crate::net::address::Broker;
use crate::net::tls::Tls;
use crate::options::Options;
use crate::runtime::runtime;
use crate::source::{AT_ONCE, Polled};
use crate::target::Connector;
use crate::{BadTarget, ClientSetup, Driver, Source, Target, TargetError};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) fn parse(rest: &str) -> Result<Target, BadTarget> {
    let broker = Broker::parse("nats://localhost:4222/SUBJECT", rest)?;
    if broker.name.split('.').any(|part| part.is_empty() || part.contains(|c: char| c <= ' ')) {
        return Err(BadTarget::new(
            format!("`{}` is no subject", broker.name),
            "write words with dots between them",
        ));
    }
    Ok(Target::new(Nats(broker)))
}

#[derive(Clone)]
struct Nats(Broker);

struct Access {
    token: Option<String>,
    tls: Option<Tls>,
}

impl Access {
    fn read(options: &mut Options) -> Result<Self, BadTarget> {
        Ok(Self { token: options.text("token").map(String::from), tls: Tls::if_wanted(options)? })
    }
}

/// A connection, and the latest thing that has gone wrong with it.
struct Line {
    client: Client,
    trouble: watch::Receiver<String>,
}

impl Nats {
    fn error(&self, cause: impl fmt::Display) -> TargetError {
        TargetError::new(
            format!("{self}: {cause}"),
            "check the address and the credentials, and look in the server's log",
        )
    }

    async fn connect(&self, access: &Access) -> Result<Line, TargetError> {
        let (troubles, trouble) = watch::channel(String::new());
        let note = move |event| {
            if matches!(event, Event::Disconnected | Event::SlowConsumer(_) | Event::ServerError(_))
            {
                troubles.send_replace(event.to_string());
            }
            std::future::ready(())
        };
        let mut options = ConnectOptions::new()
            .name("throng")
            .connection_timeout(CONNECT_TIMEOUT)
            .request_timeout(None)
            // Others would be past an agent's list of targets.
            .ignore_discovered_servers()
            .event_callback(note);
        if let Some(tls) = &access.tls {
            options = options.require_tls(true).tls_client_config(tls.config()?);
        }
        if let Some((user, password)) = self.0.credentials.clone() {
            options = options.user_and_password(user, password);
        }
        if let Some(token) = access.token.clone() {
            options = options.token(token);
        }
        let client = options.connect(&self.0.servers).await;
        Ok(Line {
            client: client.map_err(|error| self.error(format!("cannot connect: {error}")))?,
            trouble,
        })
    }
}

impl Line {
    /// Waits until the server has dealt with all that was sent before. It answers a request that
    /// nobody hears, and the library's `flush` waits only for the socket.
    async fn round_trip(&self) -> Result<(), String> {
        let mut trouble = self.trouble.clone();
        tokio::select! {
            biased;
            Ok(()) = async { trouble.mark_unchanged(); trouble.changed().await } => Err(self.trouble.borrow().clone()),
            answer = self.client.request(self.client.new_inbox(), Default::default()) => match answer {
                Err(error) if error.kind() != RequestErrorKind::NoResponders => Err(error.to_string()),
                _ => Ok(()),
            },
        }
    }
}

impl fmt::Display for Nats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Connector for Nats {
    fn broker(&self) -> Option<&Broker> {
        Some(&self.0)
    }

    fn check_options(&self, options: &[(String, String)]) -> Result<(), BadTarget> {
        if self.0.name.split('.').any(|part| matches!(part, "*" | ">")) {
            return Err(BadTarget::new("nothing can be sent to a wildcard", "write one subject"));
        }
        client::Settings::read(options).map(drop)
    }

    fn connect(&self, setup: &ClientSetup) -> Result<Option<Driver>, TargetError> {
        client::connect(self, client::Settings::read(setup.options)?).map(Some)
    }

    fn check_source(&self, options: &[(String, String)]) -> Result<(), BadTarget> {
        let mut options = Options::new(options);
        Access::read(&mut options).and_then(|_| options.finish())
    }

    fn listen(&self, options: &[(String, String)]) -> Result<Box<dyn Source>, TargetError> {
        let (access, runtime, own) =
            (Access::read(&mut Options::new(options))?, runtime()?, self.clone());
        let (mut line, mut messages) = runtime.block_on(async {
            let line = self.connect(&access).await?;
            let messages = line
                .client
                .subscribe(self.0.name.clone())
                .await
                .map_err(|error| self.error(error))?;
            // One that has not answered by then will have the subscription soon enough.
            let subscribed = tokio::time::timeout(CONNECT_TIMEOUT, line.round_trip()).await;
            subscribed
                .unwrap_or(Ok(()))
                .map_err(|cause| self.error(cause))
                .map(|()| (line, messages))
        })?;
        let (arrived, arrivals) = mpsc::channel(2 * AT_ONCE);
        runtime.spawn(async move {
            loop {
                let arrival = tokio::select! {
                    Some(message) = messages.next() => Ok(message.payload),
                    Ok(()) = line.trouble.changed() => {
                        Err(own.error(format!("messages may have been missed: {}", *line.trouble.borrow())))
                    }
                    else => break,
                };
                let _ = arrived.send(arrival).await;
            }
        });
        Ok(Box::new(Polled::new(runtime, arrivals)))
    }
}
