//! A real Kafka broker in KRaft mode, and Kafka's own tools.

use std::process::Command;

use crate::support::running::{Running, wait_until};
use crate::support::{Folder, free_port};
use crate::tshark::output_of;

pub const FLINK_EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/flink");

pub struct Kafka {
    pub process: Running,
    /// `kafka://HOST:PORT`
    pub url: String,
    pub address: String,
    arguments: Vec<String>,
    pub folder: Folder,
}

impl Kafka {
    /// `properties` is given the plain and the controller's listeners.
    pub fn start(properties: impl Fn(&str) -> Vec<String>) -> Self {
        let (folder, [port, controller]) = (Folder::new(), [(); 2].map(|()| free_port()));
        let mut arguments =
            vec![folder.path("").display().to_string(), port.to_string(), controller.to_string()];
        arguments.extend(properties(&format!(
            "PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}"
        )));
        let address = format!("127.0.0.1:{port}");
        Self {
            process: launch(&folder, &arguments),
            url: format!("kafka://{address}"),
            address,
            arguments,
            folder,
        }
    }

    pub fn plain() -> Self {
        Self::start(|_| Vec::new())
    }

    pub fn restart(&mut self) {
        self.process.wait();
        self.process = launch(&self.folder, &self.arguments);
    }

    pub fn java(&self) -> Command {
        let jars = String::from_utf8(output_of(
            Command::new(format!("{FLINK_EXAMPLE}/classpath")).arg("kafka"),
        ))
        .unwrap();
        let mut command = Command::new("java");
        command.args([
            "-XX:TieredStopAtLevel=1",
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
            "-cp",
            &jars,
        ]);
        command
    }

    /// What the console consumer prints of all that the topics hold, which is `count` records.
    pub fn consume(&self, topics: &str, count: u64, properties: &[&str]) -> Vec<u8> {
        let mut command = self.java();
        command.args([
            "org.apache.kafka.tools.consumer.ConsoleConsumer",
            "--bootstrap-server",
            &self.address,
        ]);
        command.args([
            "--include",
            topics,
            "--from-beginning",
            "--timeout-ms",
            "30000",
            "--max-messages",
            &count.to_string(),
        ]);
        output_of(
            command.args(properties.iter().flat_map(|property| ["--formatter-property", property])),
        )
    }

    /// The end offset of a partition, or zero if it does not exist. It is quicker than `held`.
    pub fn end_of(&self, topic: &str, partition: i32) -> i64 {
        let client: rdkafka::consumer::BaseConsumer =
            rdkafka::ClientConfig::new().set("bootstrap.servers", &self.address).create().unwrap();
        let timeout = std::time::Duration::from_secs(2);
        let ends =
            rdkafka::consumer::Consumer::fetch_watermarks(&client, topic, partition, timeout);
        ends.map_or(0, |(_, end)| end)
    }

    /// How many records the topic holds.
    pub fn held(&self, topic: &str) -> u64 {
        let tool = [
            "org.apache.kafka.tools.GetOffsetShell",
            "--bootstrap-server",
            &self.address,
            "--topic",
            topic,
        ];
        let ends = String::from_utf8(output_of(self.java().args(tool))).unwrap();
        ends.lines().map(|line| line.rsplit(':').next().unwrap().parse::<u64>().unwrap()).sum()
    }
}

fn launch(folder: &Folder, arguments: &[String]) -> Running {
    let mut command = Command::new(format!("{FLINK_EXAMPLE}/kafka"));
    command.args(arguments);
    let mut process = Running::spawn(command, folder.path("kafka.log"));
    let client: rdkafka::consumer::BaseConsumer = rdkafka::ClientConfig::new()
        .set("bootstrap.servers", format!("127.0.0.1:{}", arguments[1]))
        .create()
        .unwrap();
    wait_until("the broker answers", || {
        assert!(process.child.try_wait().unwrap().is_none(), "{}", process.log());
        rdkafka::consumer::Consumer::fetch_metadata(
            &client,
            None,
            std::time::Duration::from_secs(1),
        )
        .is_ok()
    });
    process
}
