//! A consumer of every partition from its present end, which sees committed records only.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::{Message as _, Offset, TopicPartitionList};

use super::settings::Settings;
use super::topic::{self, Complaint, PATIENCE};
use crate::net::address::Broker;
use crate::source::{AT_ONCE, WAIT};
use crate::{Message, Source, TargetError};

impl ConsumerContext for Complaint {}

pub fn open(broker: &Broker, settings: &Settings) -> Result<Box<dyn Source>, TargetError> {
    let unusable = |error| topic::unusable(broker, error);
    let consumer: BaseConsumer<Complaint> =
        settings.config.create_with_context(Complaint::default()).map_err(unusable)?;
    let partitions = topic::partitions(broker, settings, || {
        consumer.fetch_metadata(Some(&broker.name), PATIENCE).map_err(|error| {
            // Complaints come only to one who polls.
            (0..16).for_each(|_| drop(consumer.poll(Duration::ZERO)));
            consumer.context().last().unwrap_or(error.to_string())
        })
    })?;
    // The library would look for the end only later, and miss what came between.
    let mut ends = TopicPartitionList::new();
    for partition in partitions {
        ends.add_partition_offset(&broker.name, partition, Offset::End).map_err(unusable)?;
    }
    let began = std::time::Instant::now();
    let ends = loop {
        let found = consumer.offsets_for_times(ends.clone(), PATIENCE);
        match found.and_then(|found| {
            found.elements().iter().try_for_each(|end| end.error()).map(|()| found.clone())
        }) {
            // A new partition's leader may not yet know that it is.
            Err(_) if began.elapsed() < PATIENCE => std::thread::sleep(WAIT),
            found => break found.map_err(unusable)?,
        }
    };
    consumer.assign(&ends).map_err(unusable)?;
    Ok(Box::new(KafkaSource { broker: broker.clone(), consumer }))
}

struct KafkaSource {
    broker: Broker,
    consumer: BaseConsumer<Complaint>,
}

impl Source for KafkaSource {
    fn poll(&mut self, visit: &mut dyn FnMut(Message)) -> Result<bool, TargetError> {
        for count in 0..AT_ONCE {
            match self.consumer.poll(if count == 0 { WAIT } else { Duration::ZERO }) {
                None => return Ok(false),
                Some(Ok(message)) => visit(Message {
                    value: message.payload().unwrap_or_default(),
                    key: message.key(),
                    partition: message.partition(),
                    is_tombstone: message.payload().is_none(),
                }),
                Some(Err(error)) => match error.rdkafka_error_code() {
                    // The library goes on from where it was, with this broker or another.
                    Some(Code::BrokerTransportFailure) => {}
                    _ => return Err(topic::unusable(&self.broker, error)),
                },
            }
        }
        Ok(true)
    }
}
