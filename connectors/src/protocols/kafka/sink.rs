//! A producer. A record is sent once the broker has acknowledged it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use crossbeam_channel::{Receiver, Sender};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{DeliveryResult, Header};
use rdkafka::producer::{BaseRecord, Producer, ProducerContext, PurgeConfig, ThreadedProducer};
use rdkafka::{ClientContext, Message};
use throng_contentmodels::units::MILLISECOND;
use throng_datafactories::Envelope;

use super::settings::Settings;
use super::topic::{self, Complaint, PATIENCE};
use crate::crash::Owner;
use crate::net::address::Broker;
use crate::net::wait::{Patience, WAKE_INTERVAL};
use crate::{Delivery, Fate, Item, Reply, Sink, TargetError};

/// How long acknowledgements are awaited once the run has been stopped.
const GRACE: Duration = Duration::from_secs(2);
const DAY: f64 = 86_400.0;

pub fn open(broker: &Broker, settings: Settings) -> Result<Box<dyn Sink>, TargetError> {
    let (told, replies) = crossbeam_channel::unbounded();
    let context = Context {
        broker: broker.clone(),
        told,
        complaint: Complaint::default(),
        owner: Owner::current(),
    };
    let producer: ThreadedProducer<Context> = settings
        .config
        .create_with_context(context)
        .map_err(|error| topic::unusable(broker, error))?;
    topic::partitions(broker, &settings, || {
        let metadata = producer.client().fetch_metadata(Some(&broker.name), PATIENCE);
        metadata.map_err(|error| producer.context().complaint.last().unwrap_or(error.to_string()))
    })?;
    let retention =
        settings.stamps_event_time.then(|| topic::retention(broker, &settings)).flatten();
    let warning = settings
        .is_unacknowledged
        .then(|| "with `acks: 0`, `sent` means only that a record has left".into());
    let (stamps_event_time, hurry) = (settings.stamps_event_time, Arc::default());
    Ok(Box::new(KafkaSink {
        producer,
        replies,
        taken: 0,
        stamps_event_time,
        retention,
        warning,
        hurry,
    }))
}

struct Ticket {
    number: u64,
    time: i64,
    began: Instant,
}

struct Context {
    broker: Broker,
    told: Sender<Reply>,
    complaint: Complaint,
    /// For the library's thread, which calls this context.
    owner: Owner,
}

impl Context {
    fn settle(&self, Ticket { number, time, began }: Ticket, outcome: Result<u64, TargetError>) {
        let _ =
            self.told.send(Reply { number, ..Reply::new(time, began, Instant::now(), outcome) });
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
            Code::MessageSizeTooLarge => {
                (Fate::Refused, "raise `message.max.bytes`, here and on the broker")
            }
            // The protocol's own codes are positive, and the library's are negative.
            _ if code as i32 > 0 => (Fate::Refused, "look in the broker's log"),
            _ => (Fate::Failed, "look in the broker's log"),
        };
        let detail = self
            .complaint
            .last()
            .filter(|_| fate == Fate::Unknown)
            .map(|last| format!(" ({last})"));
        let cause = format!(
            "{} did not acknowledge a record: {code}{}",
            self.broker,
            detail.unwrap_or_default()
        );
        TargetError::new(cause, remedy).of_kind(format!("{code:?}")).with(fate)
    }
}

impl ClientContext for Context {
    fn error(&self, error: KafkaError, reason: &str) {
        self.complaint.error(error, reason);
    }
}

impl ProducerContext for Context {
    type DeliveryOpaque = Box<Ticket>;

    fn delivery(&self, result: &DeliveryResult, ticket: Box<Ticket>) {
        self.owner.adopt();
        let outcome = match result {
            Ok(message) => Ok(message.payload().map_or(0, <[u8]>::len) as u64),
            Err((error, _)) => Err(self.explain(error)),
        };
        self.settle(*ticket, outcome);
    }
}

struct KafkaSink {
    producer: ThreadedProducer<Context>,
    replies: Receiver<Reply>,
    taken: u64,
    stamps_event_time: bool,
    /// Until it has been warned of.
    retention: Option<Duration>,
    warning: Option<String>,
    hurry: Arc<AtomicBool>,
}

impl KafkaSink {
    fn check_age(&mut self, item: &Item) {
        let made = SystemTime::UNIX_EPOCH
            + Duration::from_nanos(Envelope::open(item.bytes).time.max(0) as u64);
        let age = made.elapsed().unwrap_or_default();
        if let Some(kept) = self.retention.take_if(|kept| age > *kept) {
            self.warning = Some(format!(
                "records are stamped {:.1} days back, and the topic keeps {:.1}, so the broker may delete them at any time; \
                 add `options: {{timestamp: send}}`, or raise its `retention.ms`",
                age.as_secs_f64() / DAY,
                kept.as_secs_f64() / DAY
            ));
        }
    }

    fn record<'a>(
        &'a self,
        item: &Item<'a>,
        began: Instant,
    ) -> BaseRecord<'a, [u8], [u8], Box<Ticket>> {
        let (envelope, ticket) =
            (Envelope::open(item.bytes), Ticket { number: self.taken, time: item.time, began });
        let mut record =
            BaseRecord::with_opaque_to(&self.producer.context().broker.name, Box::new(ticket));
        (record.payload, record.key) = (Some(envelope.record), envelope.key());
        // To the library, zero means now.
        record.timestamp = self.stamps_event_time.then(|| (envelope.time / MILLISECOND).max(1));
        for (key, value) in envelope.headers() {
            let headers = record.headers.unwrap_or_default();
            record.headers = Some(headers.insert(Header { key, value: Some(value) }));
        }
        record
    }
}

impl Sink for KafkaSink {
    fn send(&mut self, items: &[Item], patience: &dyn Fn() -> bool) -> Delivery {
        items.iter().take(1).for_each(|first| self.check_age(first));
        let (mut patience, mut began) = (Patience::new(patience), Instant::now());
        for (done, item) in items.iter().enumerate() {
            while let Err((error, record)) = self.producer.send(self.record(item, began)) {
                if error.rdkafka_error_code() != Some(Code::QueueFull) {
                    let context = self.producer.context();
                    let mut failure = context.explain(&error);
                    if error.rdkafka_error_code() == Some(Code::MessageSizeTooLarge) {
                        // This is the client's own limit, so the broker has refused nothing.
                        failure = failure.with(Fate::Failed);
                    }
                    context.settle(*record.delivery_opaque, Err(failure));
                    break;
                } else if patience.next_wait().is_none() {
                    return Delivery { unsent: (items.len() - done) as u64, ..Delivery::default() };
                }
                std::thread::sleep(Duration::from_millis(2));
                began = Instant::now();
            }
            self.taken += 1;
        }
        Delivery::default()
    }

    fn replies(&self) -> Option<Receiver<Reply>> {
        Some(self.replies.clone())
    }

    fn cancel_flag(&self) -> Option<Arc<AtomicBool>> {
        Some(self.hurry.clone())
    }

    fn take_warning(&mut self) -> Option<String> {
        self.warning.take()
    }

    /// Each record has the library's own timeout, so this ends.
    fn close(&mut self) -> Result<(), TargetError> {
        let mut hurried = None;
        while self.producer.in_flight_count() > 0 {
            let waited = self
                .hurry
                .load(Relaxed)
                .then(|| hurried.get_or_insert_with(Instant::now).elapsed());
            if waited > Some(2 * GRACE) {
                return Err(TargetError::new("its client has stopped working", "this is a bug"));
            } else if waited > Some(GRACE) {
                self.producer.purge(PurgeConfig::default().queue().inflight());
            }
            std::thread::sleep(WAKE_INTERVAL / 10);
        }
        Ok(())
    }
}
