//! Finds a topic before a run, makes it on request, and reads its settings.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::client::{Client, ClientContext, DefaultClientContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use super::options::{CreateOptions, KafkaOptions};
use crate::error::TargetError;
use crate::net::address::Broker;
use crate::runtime::runtime;

/// How long a broker has to answer a question about a topic.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(4);

/// Keeps the last error that a client reported, which says far more than the error of a call.
#[derive(Default)]
pub struct LastError(Mutex<Option<String>>);

impl LastError {
    pub fn get(&self) -> Option<String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl ClientContext for LastError {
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

/// Gives the topic's partitions, once each has a leader. If the broker does not answer,
/// `last_error` is asked for the cause.
pub fn partitions(
    broker: &Broker,
    options: &KafkaOptions,
    client: &Client<impl ClientContext>,
    last_error: impl Fn() -> Option<String>,
) -> Result<Vec<i32>, TargetError> {
    let mut create = options.create.as_ref();
    let mut began = Instant::now();
    loop {
        let metadata = client
            .fetch_metadata(Some(&broker.name), REQUEST_TIMEOUT)
            .map_err(|error| unusable(broker, last_error().unwrap_or(error.to_string())))?;
        let Some(topic) = metadata.topics().first() else {
            return Err(unusable(broker, "it names no topic"));
        };
        let is_overdue = began.elapsed() > REQUEST_TIMEOUT;
        match topic.error().map(Code::from) {
            None if is_overdue
                || topic.partitions().iter().all(|partition| partition.leader() >= 0) =>
            {
                return Ok(topic.partitions().iter().map(|partition| partition.id()).collect());
            }
            Some(Code::UnknownTopicOrPartition) if options.create.is_none() => {
                return Err(TargetError::new(
                    format!("{broker} does not exist"),
                    "make the topic, or add `options: {create: true}`",
                ));
            }
            Some(Code::UnknownTopicOrPartition) if create.is_some() => {
                create.take().map_or(Ok(()), |wanted| create_topic(broker, options, wanted))?;
                began = Instant::now();
            }
            Some(code) if is_overdue || code == Code::TopicAuthorizationFailed => {
                return Err(unusable(broker, code));
            }
            _ => std::thread::sleep(Duration::from_millis(50)),
        }
    }
}

fn create_topic(
    broker: &Broker,
    options: &KafkaOptions,
    wanted: &CreateOptions,
) -> Result<(), TargetError> {
    let admin: AdminClient<DefaultClientContext> =
        options.config.create().map_err(|error| unusable(broker, error))?;
    let timeout = Some(4 * REQUEST_TIMEOUT);
    let timeouts = AdminOptions::new().request_timeout(timeout).operation_timeout(timeout);
    let topic =
        NewTopic::new(&broker.name, wanted.partitions, TopicReplication::Fixed(wanted.replicas));
    let topic = wanted.config.iter().fold(topic, |topic, (name, value)| topic.set(name, value));
    let refused = |cause: String| {
        TargetError::new(format!("cannot make {broker}: {cause}"), "check the `create.` options")
    };
    let created = runtime()?
        .block_on(admin.create_topics([&topic], &timeouts))
        .map_err(|error| refused(error.to_string()))?;
    match created.into_iter().find_map(Result::err) {
        // Another worker may have made it first.
        None | Some((_, Code::TopicAlreadyExists)) => Ok(()),
        Some((_, code)) => Err(refused(code.to_string())),
    }
}

/// The settings of a topic that matter to a producer.
#[derive(Default)]
pub struct TopicConfig {
    /// How long after a producer's timestamp the topic deletes a record, if it does.
    pub retention: Option<Duration>,
    /// The limit on a whole batch of records.
    pub max_message_bytes: Option<usize>,
}

/// Gives `None` if the broker does not tell, as when the user may not describe the topic's settings.
pub fn describe(broker: &Broker, options: &KafkaOptions) -> Option<TopicConfig> {
    let admin: AdminClient<DefaultClientContext> = options.config.create().ok()?;
    let topic = ResourceSpecifier::Topic(&broker.name);
    let timeouts = AdminOptions::new().request_timeout(Some(REQUEST_TIMEOUT));
    let described =
        runtime().ok()?.block_on(admin.describe_configs([&topic], &timeouts)).ok()?.pop()?.ok()?;
    let value =
        |name| described.get(name).and_then(|entry| entry.value.as_deref()).unwrap_or_default();
    let deletes = value("cleanup.policy").contains("delete")
        && value("message.timestamp.type") == "CreateTime";
    Some(TopicConfig {
        retention: value("retention.ms")
            .parse()
            .ok()
            .filter(|_| deletes)
            .map(Duration::from_millis),
        max_message_bytes: value("max.message.bytes").parse().ok(),
    })
}
