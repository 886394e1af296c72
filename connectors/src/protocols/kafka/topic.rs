//! Finding a topic before a run, and making it on request.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::client::{ClientContext, DefaultClientContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::metadata::Metadata;

use super::settings::Settings;
use crate::TargetError;
use crate::net::address::Broker;
use crate::runtime::runtime;

/// For each question before the start.
pub const PATIENCE: Duration = Duration::from_secs(4);

/// What a client last complained of, which says far more than the error of a call.
#[derive(Default)]
pub struct Complaint(Mutex<Option<String>>);

impl Complaint {
    pub fn last(&self) -> Option<String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl ClientContext for Complaint {
    fn error(&self, error: KafkaError, reason: &str) {
        tracing::debug!(%error, reason, "a Kafka client's error");
        if error.rdkafka_error_code() != Some(Code::AllBrokersDown) {
            *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(reason.into());
        }
    }
}

pub fn unusable(broker: &Broker, cause: impl std::fmt::Display) -> TargetError {
    TargetError::new(
        format!("cannot use {broker}: {cause}"),
        "check that the broker is up, and the `security.protocol`, `sasl.` and `ssl.` options",
    )
}

/// The topic's partitions, once each has a leader. `ask` gives its metadata, or why not.
pub fn partitions(
    broker: &Broker,
    settings: &Settings,
    ask: impl Fn() -> Result<Metadata, String>,
) -> Result<Vec<i32>, TargetError> {
    let (mut create, mut began) = (settings.create.as_ref(), Instant::now());
    loop {
        let metadata = ask().map_err(|cause| unusable(broker, cause))?;
        let Some(topic) = metadata.topics().first() else {
            return Err(unusable(broker, "it names no topic"));
        };
        match topic.error().map(Code::from) {
            None if topic.partitions().iter().all(|partition| partition.leader() >= 0)
                || began.elapsed() > PATIENCE =>
            {
                return Ok(topic.partitions().iter().map(|partition| partition.id()).collect());
            }
            Some(Code::UnknownTopicOrPartition) if settings.create.is_none() => {
                return Err(TargetError::new(
                    format!("{broker} does not exist"),
                    "make the topic, or add `options: {create: true}`",
                ));
            }
            Some(Code::UnknownTopicOrPartition) if create.is_some() => {
                create.take().map_or(Ok(()), |wanted| make(broker, settings, wanted))?;
                began = Instant::now();
            }
            Some(code) if began.elapsed() > PATIENCE || code == Code::TopicAuthorizationFailed => {
                return Err(unusable(broker, code));
            }
            _ => std::thread::sleep(Duration::from_millis(50)),
        }
    }
}

fn admin(
    broker: &Broker,
    settings: &Settings,
) -> Result<(AdminClient<DefaultClientContext>, AdminOptions), TargetError> {
    let client = settings.config.create().map_err(|error| unusable(broker, error))?;
    Ok((
        client,
        AdminOptions::new()
            .request_timeout(Some(4 * PATIENCE))
            .operation_timeout(Some(4 * PATIENCE)),
    ))
}

fn make(
    broker: &Broker,
    settings: &Settings,
    wanted: &super::settings::NewTopic,
) -> Result<(), TargetError> {
    let (admin, options) = admin(broker, settings)?;
    let topic =
        NewTopic::new(&broker.name, wanted.partitions, TopicReplication::Fixed(wanted.replicas));
    let topic = wanted.config.iter().fold(topic, |topic, (name, value)| topic.set(name, value));
    let refused = |cause: String| {
        TargetError::new(format!("cannot make {broker}: {cause}"), "check the `create.` options")
    };
    let made = runtime()?
        .block_on(admin.create_topics([&topic], &options))
        .map_err(|error| refused(error.to_string()))?;
    match made.into_iter().find_map(Result::err) {
        // Another worker was first.
        None | Some((_, Code::TopicAlreadyExists)) => Ok(()),
        Some((_, code)) => Err(refused(code.to_string())),
    }
}

/// How long after their timestamps the topic deletes records, if it does and the broker tells.
pub fn retention(broker: &Broker, settings: &Settings) -> Option<Duration> {
    let (admin, options) = admin(broker, settings).ok()?;
    let (topic, options) =
        (ResourceSpecifier::Topic(&broker.name), options.request_timeout(Some(PATIENCE)));
    let described =
        runtime().ok()?.block_on(admin.describe_configs([&topic], &options)).ok()?.pop()?.ok()?;
    let value = |name| described.get(name)?.value.as_deref();
    let deletes = value("cleanup.policy")?.contains("delete")
        && value("message.timestamp.type")? == "CreateTime";
    value("retention.ms")?.parse().ok().filter(|_| deletes).map(Duration::from_millis)
}
