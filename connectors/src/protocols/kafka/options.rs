//! The `options` of a Kafka output or observer. A few are our own, and the rest go to librdkafka.

use rdkafka::ClientConfig;
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaConfRes;

use crate::BadTarget;
use crate::net::address::Broker;
use crate::options::Options;

const PRODUCER: &[(&str, &str)] = &[
    // librdkafka's default would put a key in another partition than Java's client does.
    ("partitioner", "murmur2_random"),
    ("delivery.timeout.ms", "30000"),
    ("queue.buffering.max.kbytes", "65536"),
];

const CONSUMER: &[(&str, &str)] = &[
    // Partitions are assigned and nothing is committed, so the group is never joined.
    ("group.id", "throng"),
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("isolation.level", "read_committed"),
    // After any other reset, records would be skipped or read twice, and the pipeline blamed.
    ("auto.offset.reset", "error"),
    ("fetch.error.backoff.ms", "100"),
    // By default, fetching pauses for a second when the queue is full, which would add to latencies.
    ("fetch.queue.backoff.ms", "5"),
    ("fetch.wait.max.ms", "100"),
];

/// The prefixes of options that would load code, run a command, read an agent's files, connect to
/// other brokers than the URL names, or falsify the counts.
const REFUSED: &[&str] = &[
    "bootstrap.servers",
    "delivery.report.",
    "metadata.broker.list",
    "plugin.",
    "https.",
    "sasl.kerberos.",
    "sasl.oauthbearer.",
    "ssl.crl.",
    "ssl.engine",
    "ssl.keystore.",
    "ssl.providers",
    "test.",
    "transactional.",
];

pub struct KafkaOptions {
    pub config: ClientConfig,
    pub create: Option<CreateOptions>,
    /// Whether a record's timestamp is its scenario time, and not the time of sending.
    pub stamps_event_time: bool,
    /// With `acks: 0`, the broker acknowledges nothing.
    pub is_unacknowledged: bool,
}

/// How to make a missing topic. A count of -1 leaves the choice to the broker.
pub struct CreateOptions {
    pub partitions: i32,
    pub replicas: i32,
    pub config: Vec<(String, String)>,
}

impl KafkaOptions {
    pub fn for_producer(broker: &Broker, given: &[(String, String)]) -> Result<Self, BadTarget> {
        let mut options = Options::new(given);
        let stamps_event_time = options.word("timestamp", &["event", "send"])? == "event";
        let mut parsed = Self::read(broker, options, PRODUCER)?;
        let acks =
            ["acks", "request.required.acks"].iter().find_map(|name| parsed.config.get(name));
        let waits_for_all = matches!(acks, None | Some("all" | "-1"));
        let is_unacknowledged = acks == Some("0");
        match parsed.config.get("enable.idempotence") {
            None => drop(parsed.config.set("enable.idempotence", waits_for_all.to_string())),
            Some("true") if !waits_for_all => {
                return Err(BadTarget::new(
                    "`enable.idempotence` needs `acks: all`",
                    "remove one of them",
                ));
            }
            Some(_) => {}
        }
        if parsed.config.get("enable.idempotence") == Some("false") {
            // A record whose acknowledgement was lost would be in the topic twice, and counted once.
            let retries = ["retries", "message.send.max.retries"];
            if retries.iter().any(|name| parsed.config.get(name).is_some_and(|n| n != "0")) {
                return Err(BadTarget::new(
                    "without idempotence, `retries` could write a record twice",
                    "remove it, or use `acks: all`; to send duplicates, give the output `faults`",
                ));
            }
            parsed.config.set("retries", "0");
        }
        Ok(Self { stamps_event_time, is_unacknowledged, ..parsed })
    }

    /// Refuses the options of a producer under which a key's records could change places.
    pub fn check_order(&self) -> Result<(), BadTarget> {
        // The broker takes an idempotent producer's batches only in sequence. Without that, one on
        // a new connection may overtake one that the broker has yet to read from the old.
        if self.config.get("enable.idempotence") != Some("true") {
            return Err(BadTarget::new(
                "without idempotence, Kafka does not keep records `ordered`",
                "remove the options `acks` and `enable.idempotence`",
            ));
        }
        // The second of these puts an empty key anywhere.
        let spreads = |name: &&str| matches!(*name, "random" | "consistent_random");
        let partitioners = ["partitioner", "topic.partitioner"].map(|name| self.config.get(name));
        match partitioners.into_iter().flatten().find(spreads) {
            Some(name) => Err(BadTarget::new(
                format!("`partitioner: {name}` may put one key in several partitions"),
                "remove it, or write `consistent`, so that the output can be `ordered`",
            )),
            None => Ok(()),
        }
    }

    pub fn for_consumer(broker: &Broker, given: &[(String, String)]) -> Result<Self, BadTarget> {
        Self::read(broker, Options::new(given), CONSUMER)
    }

    fn read(
        broker: &Broker,
        mut options: Options,
        defaults: &[(&str, &str)],
    ) -> Result<Self, BadTarget> {
        let mut count =
            |name| Ok(options.count(name, 1..=100_000)?.map_or(-1, |count| count as i32));
        let partitions = count("create.partitions")?;
        let replicas = count("create.replicas")?;
        let config = Vec::from_iter(
            options.prefixed("create.").into_iter().map(|(n, v)| (n.into(), v.into())),
        );
        let is_wanted =
            options.flag("create")? || partitions.max(replicas) > 0 || !config.is_empty();
        let create = is_wanted.then_some(CreateOptions { partitions, replicas, config });

        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", broker.servers.join(",")).set("client.id", "throng");
        config.set("allow.auto.create.topics", "false").set("reconnect.backoff.max.ms", "1000");
        config.extend(defaults.iter().map(|(name, value)| (name.to_string(), value.to_string())));
        for (name, value) in options.rest() {
            if name.ends_with(".location")
                || REFUSED.iter().any(|refused| name.starts_with(refused))
            {
                return Err(BadTarget::new(
                    format!("the option `{name}` is not allowed"),
                    "docs/streams.md lists those that are not",
                ));
            }
            config.set(
                if name == "message.timeout.ms" { "delivery.timeout.ms" } else { name },
                value,
            );
        }
        // The OpenSSL that is built in does not know where this system keeps its CA certificates.
        let has_override = ["SSL_CERT_FILE", "SSL_CERT_DIR"].map(std::env::var_os) != [None, None];
        if config.get("ssl.ca.pem").is_none() && !has_override {
            config.set("ssl.ca.location", "probe");
        }
        config.create_native_config().map_err(|error| {
            // The error's own text would quote the value.
            let cause = match error {
                KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, cause, name, _) => {
                    format!("unknown option `{name}` ({cause})")
                }
                KafkaError::ClientConfig(_, cause, ..) => cause,
                error => error.to_string(),
            };
            BadTarget::new(cause, "besides `create` and `timestamp`, the options are librdkafka's")
        })?;
        Ok(Self { config, create, stamps_event_time: false, is_unacknowledged: false })
    }
}
