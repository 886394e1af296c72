//! Reads all that a Kafka topic holds.

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{ClientConfig, Message as _, Offset, TopicPartitionList};
use serde_json::Value;

use super::running::PATIENCE;

#[derive(Debug)]
pub struct Message {
    pub partition: i32,
    pub millis: i64,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
}

/// The messages of each partition are in their order.
pub fn messages(servers: &str, topic: &str) -> Vec<Message> {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", servers).set("group.id", "test");
    config.set("enable.auto.commit", "false").set("fetch.wait.max.ms", "10");
    let consumer: BaseConsumer = config.create().unwrap();
    let metadata = consumer.fetch_metadata(Some(topic), PATIENCE).unwrap();
    let mut assignment = TopicPartitionList::new();
    let mut count = 0;
    for partition in metadata.topics()[0].partitions() {
        let (first, end) = consumer.fetch_watermarks(topic, partition.id(), PATIENCE).unwrap();
        assert_eq!(first, 0, "the topic has lost its beginning");
        assignment.add_partition_offset(topic, partition.id(), Offset::Offset(0)).unwrap();
        count += end;
    }
    consumer.assign(&assignment).unwrap();
    let next = |_| {
        let message = consumer.poll(Duration::from_secs(20)).unwrap().unwrap();
        Message {
            partition: message.partition(),
            millis: message.timestamp().to_millis().unwrap(),
            key: message.key().map(Vec::from),
            value: message.payload().map(Vec::from),
        }
    };
    (0..count).map(next).collect()
}

/// The JSON values of a topic that has no tombstones.
pub fn values(servers: &str, topic: &str) -> Vec<Value> {
    let parse = |message: Message| serde_json::from_slice(&message.value.unwrap()).unwrap();
    messages(servers, topic).into_iter().map(parse).collect()
}

/// Groups records by their field `key`, and keeps the order of each group.
pub fn by_key(records: Vec<Value>) -> BTreeMap<String, Vec<Value>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for record in records {
        groups.entry(record["key"].to_string()).or_default().push(record);
    }
    groups
}
