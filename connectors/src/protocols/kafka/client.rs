//! A producer. A record is sent once the broker has acknowledged it.
//!
//! librdkafka batches records and times them out itself, and reports each on a thread of its own.

use std::cell::{Cell, RefCell};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use rdkafka::ClientContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{DeliveryResult, Header};
use rdkafka::producer::{BaseRecord, Producer, ProducerContext, PurgeConfig, ThreadedProducer};
use throng_contentmodels::Nanos;
use throng_contentmodels::units::MILLISECOND;
use tokio::sync::Notify;

use super::options::KafkaOptions;
use super::topic::{self, LastError};
use crate::crash::Owner;
use crate::driver::{Context, InFlight, Slot};
use crate::net::address::Broker;
use crate::{Client, Driver, Fate, Limits, Request, Response, Start, TargetError};

/// How long acknowledgements are awaited once the run has been stopped.
const GRACE: Duration = Duration::from_secs(2);
/// Delivery reports gather for this long, since waking the driver for each costs more than
/// counting it.
const GATHERING: Duration = Duration::from_millis(1);
/// The library's own queue, which its options size, is the real limit on records in flight.
const MOST_IN_FLIGHT: usize = 10_000_000;
/// librdkafka's default for `batch.size`.
const DEFAULT_BATCH_BYTES: usize = 1_000_000;
const SECONDS_IN_DAY: f64 = 86_400.0;

/// `start` is the scenario time at which the run begins, from the Unix epoch.
pub fn connect(
    broker: &Broker,
    mut options: KafkaOptions,
    start: Nanos,
) -> Result<Driver, TargetError> {
    let mut producer = open_producer(broker, &options)?;
    let topic = topic::describe(broker, &options).unwrap_or_default();
    if let Some(retention) = topic.retention.filter(|_| options.stamps_event_time) {
        check_retention(broker, start, retention)?;
    }
    // A broker applies its limit to a whole batch, however small the records in it are.
    let batch_bytes = options.config.get("batch.size").and_then(|text| text.parse().ok());
    if let Some(limit) = topic.max_message_bytes
        && limit < batch_bytes.unwrap_or(DEFAULT_BATCH_BYTES)
    {
        // The margin is for data that compression makes larger.
        options.config.set("batch.size", (limit - limit / 20).max(1).to_string());
        producer = open_producer(broker, &options)?;
    }
    // To the library, a time-out of zero means none.
    let millis = options.config.get("delivery.timeout.ms").and_then(|text| text.parse().ok());
    let timeout = Duration::from_millis(millis.filter(|millis| *millis > 0).unwrap_or(3_600_000));
    let kept_from =
        topic.retention.and_then(|kept| SystemTime::UNIX_EPOCH.elapsed().ok()?.checked_sub(kept));
    let kept_from = kept_from.map_or(0, |time| time.as_nanos() as Nanos);
    let KafkaOptions { stamps_event_time, is_unacknowledged, .. } = options;
    Driver::connect(broker.to_string(), move |context| async move {
        Ok(KafkaClient {
            producer,
            context,
            timeout,
            stamps_event_time,
            is_unacknowledged,
            kept_from: kept_from.into(),
            spare: RefCell::default(),
        })
    })
}

/// Returns once the topic exists and its partitions have leaders.
fn open_producer(
    broker: &Broker,
    options: &KafkaOptions,
) -> Result<ThreadedProducer<Reports>, TargetError> {
    let reports = Reports {
        broker: broker.clone(),
        delivered: Mutex::default(),
        arrival: Notify::new(),
        last_error: LastError::default(),
        owner: Owner::current(),
    };
    let producer: ThreadedProducer<Reports> = options
        .config
        .create_with_context(reports)
        .map_err(|error| topic::unusable(broker, error))?;
    topic::partitions(broker, options, producer.client(), || producer.context().last_error.get())?;
    Ok(producer)
}

/// Refuses records so old that the broker could delete them before the pipeline has read them.
fn check_retention(broker: &Broker, start: Nanos, retention: Duration) -> Result<(), TargetError> {
    let start = SystemTime::UNIX_EPOCH + Duration::from_nanos(start.max(0) as u64);
    let age = start.elapsed().unwrap_or_default();
    if age <= retention {
        return Ok(());
    }
    let [age, retention] = [age, retention].map(|time| time.as_secs_f64() / SECONDS_IN_DAY);
    let cause = format!(
        "its records would be stamped {age:.1} days back, and {broker} keeps {retention:.1}, so the broker could delete them at once"
    );
    let remedy = "write `start: now`, or give the output `options: {timestamp: send}`, or raise the topic's `retention.ms`";
    Err(TargetError::new(cause, remedy).of_bad_input())
}

struct Delivered {
    tag: usize,
    at: Instant,
    error: Option<Box<TargetError>>,
}

/// Takes the library's delivery reports, and keeps them for the driver's thread.
struct Reports {
    broker: Broker,
    delivered: Mutex<Vec<Delivered>>,
    /// Notified when `delivered` stops being empty.
    arrival: Notify,
    last_error: LastError,
    /// A panic on the library's thread is reported under this owner.
    owner: Owner,
}

impl Reports {
    fn delivered(&self) -> MutexGuard<'_, Vec<Delivered>> {
        self.delivered.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn explain(&self, error: &KafkaError) -> TargetError {
        let code = error.rdkafka_error_code().unwrap_or(Code::Unknown);
        let (fate, remedy) = match code {
            Code::PurgeQueue => (Fate::Unsent, "the run ended before the broker was ready for it"),
            // The broker may have written it and not been heard.
            Code::MessageTimedOut
            | Code::RequestTimedOut
            | Code::OperationTimedOut
            | Code::PurgeInflight
            | Code::BrokerTransportFailure
            | Code::NetworkException
            | Code::NotEnoughReplicasAfterAppend => {
                (Fate::Unknown, "look at the broker, or raise `delivery.timeout.ms`")
            }
            Code::InvalidTimestamp => (
                Fate::Refused,
                "the topic refuses times so far from its clock; add `options: {timestamp: send}`",
            ),
            Code::MessageSizeTooLarge => (
                Fate::Refused,
                "raise `message.max.bytes`, here and on the broker; if the records are small, lower `batch.size`",
            ),
            Code::UnknownPartition => (
                Fate::Failed,
                "the topic has no such `partition`; they count from 0, and `create.partitions` sets how many a new topic has",
            ),
            // The protocol's own codes are positive, and the library's are negative.
            _ if code as i32 > 0 => (Fate::Refused, "look in the broker's log"),
            _ => (Fate::Failed, "look in the broker's log"),
        };
        let detail = self
            .last_error
            .get()
            .filter(|_| fate == Fate::Unknown)
            .map(|last| format!(" ({last})"));
        let cause = format!(
            "{} did not acknowledge a record: {code}{}",
            self.broker,
            detail.unwrap_or_default()
        );
        let error = TargetError::new(cause, remedy).with(fate);
        let error = if code == Code::MessageTimedOut { error.timed_out() } else { error };
        error.of_kind(format!("{code:?}"))
    }
}

impl ClientContext for Reports {
    fn error(&self, error: KafkaError, reason: &str) {
        self.last_error.error(error, reason);
    }
}

impl ProducerContext for Reports {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult, tag: usize) {
        self.owner.adopt();
        let error = result.as_ref().err().map(|(error, _)| self.explain(error).into());
        let report = Delivered { tag, at: Instant::now(), error };
        let mut delivered = self.delivered();
        delivered.push(report);
        if delivered.len() == 1 {
            self.arrival.notify_one();
        }
    }
}

struct KafkaClient {
    producer: ThreadedProducer<Reports>,
    context: Context,
    timeout: Duration,
    stamps_event_time: bool,
    is_unacknowledged: bool,
    /// The broker may at once delete a record with an earlier timestamp. This is zero if the topic
    /// keeps everything, and once the user has been warned.
    kept_from: Cell<Nanos>,
    /// An empty list, which takes turns with the one that the library's thread fills.
    spare: RefCell<Vec<Delivered>>,
}

impl Client for KafkaClient {
    fn limits(&self) -> Limits {
        Limits {
            drain: Some(2 * self.timeout + GRACE),
            grace: GRACE,
            keeps_order: true,
            ..Limits::new(MOST_IN_FLIGHT, self.timeout)
        }
    }

    #[inline]
    fn start(&self, slot: Slot, request: &Request) -> Start {
        let reports = self.producer.context();
        let envelope = request.envelope();
        let mut record =
            BaseRecord::<[u8], [u8], _>::with_opaque_to(&reports.broker.name, slot.tag);
        record.payload = (!envelope.is_tombstone).then_some(envelope.record);
        record.key = envelope.key();
        record.partition = envelope.partition();
        // To the library, a timestamp of zero means now.
        record.timestamp = (self.stamps_event_time || envelope.has_given_time())
            .then(|| (envelope.time / MILLISECOND).max(1));
        if envelope.time < self.kept_from.get() && envelope.has_given_time() {
            self.kept_from.set(0);
            let warning = "a `timestamp` is older than the topic keeps records, so the broker could delete them before they are read";
            self.context.warn(warning.into());
        }
        for (key, value) in envelope.headers() {
            let headers = record.headers.unwrap_or_default();
            record.headers = Some(headers.insert(Header { key, value: Some(value) }));
        }
        let Err((error, _)) = self.producer.send(record) else { return Start::Pipelined };
        match error.rdkafka_error_code() {
            Some(Code::QueueFull) => Start::Busy,
            // This is the library's own limit, so the broker has refused nothing.
            Some(Code::MessageSizeTooLarge) => {
                Start::Rejected(reports.explain(&error).with(Fate::Failed))
            }
            _ => Start::Rejected(reports.explain(&error)),
        }
    }

    async fn responses_ready(&self) {
        let reports = self.producer.context();
        loop {
            let first = reports.delivered().first().map(|first| first.at);
            match first {
                Some(at) => return tokio::time::sleep_until((at + GATHERING).into()).await,
                None => reports.arrival.notified().await,
            }
        }
    }

    fn collect(&self, in_flight: &mut InFlight) {
        let mut reports = self.spare.borrow_mut();
        std::mem::swap(&mut *reports, &mut *self.producer.context().delivered());
        let time_of = self.context.time_of_instant();
        for Delivered { tag, at, error } in reports.drain(..) {
            in_flight.complete(tag, |_, (began, _)| Response {
                error: error.map(Into::into),
                times: Some((began, time_of(at))),
                ..Response::default()
            });
        }
    }

    async fn background(&self) {
        if self.is_unacknowledged {
            self.context.warn("with `acks: 0`, `sent` means only that a record has left".into());
        }
    }

    /// The library then says of each record whether it had left its queue.
    fn on_abort(&self) {
        self.producer.purge(PurgeConfig::default().queue().inflight());
    }
}
