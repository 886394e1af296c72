//! `nats://HOST:PORT/SUBJECT`, with or without JetStream.

mod client;
mod connection;
mod source;

use std::fmt;

use async_nats::{Client, ConnectOptions, Event, RequestErrorKind};
use tokio::sync::watch;

use self::connection::{Access, CONNECT_TIMEOUT};
use crate::net::address::Broker;
use crate::options::Options;
use crate::target::Connector;
use crate::{BadTarget, ClientSetup, Driver, Source, Target, TargetError};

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
        source::open(&self.0, Access::read(&mut Options::new(options))?)
    }
}
