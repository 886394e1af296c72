//! Kafka, whose own `DumpLogSegments` reads the topics.

use super::case::Case;
use super::relay::Relay;
use super::server::{Server, emit};
use super::suite::comply;
use crate::kafka_broker::Kafka;
use crate::support::free_port;
use crate::support::running::Running;
use crate::tshark::output_of;

/// A client goes where the broker tells it to, so each relay has a listener that advertises it.
struct Broker {
    kafka: Kafka,
    slow: RelayedListener,
    cut: RelayedListener,
}

struct RelayedListener {
    port: u16,
    relay_port: u16,
}

impl Broker {
    fn start() -> Self {
        let [slow, cut] =
            [(); 2].map(|()| RelayedListener { port: free_port(), relay_port: free_port() });
        let kafka = Kafka::start(|listeners| {
            let plain = listeners.split(',').next().unwrap();
            let both = |slow, cut| format!("SLOW://127.0.0.1:{slow},CUT://127.0.0.1:{cut}");
            let protocols =
                ["PLAINTEXT", "CONTROLLER", "SLOW", "CUT"].map(|name| format!("{name}:PLAINTEXT"));
            vec![
                format!("listeners={listeners},{}", both(slow.port, cut.port)),
                format!("advertised.listeners={plain},{}", both(slow.relay_port, cut.relay_port)),
                format!("listener.security.protocol.map={}", protocols.join(",")),
            ]
        });
        Self { kafka, slow, cut }
    }
}

impl Server for Broker {
    fn process(&self) -> &Running {
        &self.kafka.process
    }

    fn port(&self) -> u16 {
        self.kafka.address.rsplit(':').next().unwrap().parse().unwrap()
    }

    fn restart(&mut self) {
        self.kafka.restart();
    }

    fn output(&self, case: Case, port: u16) -> String {
        let (topic, create) = match case {
            Case::Refusing => ("refusing", "create.max.message.bytes: 1"),
            _ => ("items", "create.partitions: 1"),
        };
        format!(
            "to: 'kafka://127.0.0.1:{port}/{topic}', options: {{ {create}, delivery.timeout.ms: {} }}",
            case.timeout().as_millis()
        )
    }

    fn actions(&self, case: Case) -> String {
        emit(case)
    }

    fn held(&self) -> String {
        let segments = ["items", "refusing"].map(|topic| {
            let segment = format!("data/{topic}-0/00000000000000000000.log");
            self.kafka.folder.path(&segment).display().to_string()
        });
        let tool = ["kafka.tools.DumpLogSegments", "--print-data-log", "--files"];
        String::from_utf8(output_of(self.kafka.java().args(tool).arg(segments.join(",")))).unwrap()
    }

    fn relay(&self, case: Case) -> Relay {
        let listener = if case == Case::Slow { &self.slow } else { &self.cut };
        Relay::tcp(listener.relay_port, listener.port)
    }
}

#[test]
fn kafka_agrees_with_the_counts_in_every_case() {
    comply(Broker::start());
}
