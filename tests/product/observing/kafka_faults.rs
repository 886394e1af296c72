//! Faults between Throng and Kafka, for which the pipeline must not be blamed.

use std::thread::sleep;
use std::time::Duration;

use rdkafka::mocking::MockCluster;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};

use crate::kafka::{held, mock};
use crate::support::kafka_proxy::KafkaProxy;
use crate::support::running::{Running, wait_until};
use crate::support::{Counts, Folder, figures};

/// Sends 600 records in six seconds through `to`, and reads the same topic through `from`.
fn round_trip(to: &str, from: &str, within: &str) -> Folder {
    Folder::with_scenario(&format!(
        "version: 1\noutputs: {{ out: {{ to: 'kafka://{to}/orders' }} }}\n\
         load: {{ all: {{ rate: 100/s, for: 6s, do: [emit: {{ output: out, key: '${{index}}', value: 1 }}] }} }}\n\
         observe: {{ back: {{ from: 'kafka://{from}/orders', expect: {{ output: out }}, within: {within} }} }}\n"
    ))
}

fn start(folder: &Folder) -> Running {
    Running::start(folder, "run scenario.yaml --out out --threads 1")
}

#[test]
fn an_observer_that_cannot_hear_one_broker_or_any_degrades_the_run() {
    for brokers in [1, 2] {
        let kafka = MockCluster::new(brokers).unwrap();
        kafka.create_topic("orders", brokers, 1).unwrap();
        for partition in 0..brokers {
            kafka.partition_leader("orders", partition, Some(partition + 1)).unwrap();
        }
        let proxy = KafkaProxy::start(&kafka.bootstrap_servers());
        let folder = round_trip(&kafka.bootstrap_servers(), &proxy.servers, "2s");
        let mut run = start(&folder);
        wait_until("some have arrived", || held(&kafka)[0] > 20);
        proxy.brokers.last().unwrap().set_silent(true);
        run.wait().expect(3).says("observer `back`: for the last");
        assert!(figures(&folder.json("out/summary.json"), "back", ["lost"])[0] > 0);
    }
}

#[test]
fn a_broker_that_answers_but_hands_out_no_records_degrades_the_run() {
    let kafka = mock(1);
    let servers = kafka.bootstrap_servers();
    let folder = round_trip(&servers, &servers, "2s");
    let mut run = start(&folder);
    wait_until("some have arrived", || held(&kafka)[0] > 20);
    let errors = [RDKafkaRespErr::RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION; 10_000];
    kafka.request_errors(RDKafkaApiKey::Fetch, &errors);
    run.wait().expect(3).says("observer `back`: for the last");
}

#[test]
fn the_results_that_a_stalled_broker_held_up_are_late_and_not_unexpected() {
    let kafka = mock(1);
    let proxy = KafkaProxy::start(&kafka.bootstrap_servers());
    let folder = round_trip(&proxy.servers, &proxy.servers, "2s");
    let mut run = start(&folder);
    wait_until("some have arrived", || held(&kafka)[0] > 20);
    proxy.brokers[0].set_silent(true);
    sleep(Duration::from_secs(4));
    proxy.brokers[0].set_silent(false);
    run.wait().expect(3).says("observer `back`: in an outage of");
    let [lost, late, unexpected] =
        figures(&folder.json("out/summary.json"), "back", ["lost", "late", "unexpected"]);
    assert!(lost > 100 && (late, unexpected) == (lost, 0), "{lost} {late} {unexpected}");
}

#[test]
fn an_outage_that_costs_no_result_is_stated_and_degrades_only_a_latency_threshold() {
    for (threshold, status) in [("back.lost == 0", 0), ("back.latency.max < 1s", 3)] {
        let kafka = mock(1);
        let servers = kafka.bootstrap_servers();
        let folder = round_trip(&servers, &servers, "15s");
        let scenario = folder.text("scenario.yaml");
        folder.write("scenario.yaml", format!("{scenario}thresholds: [{threshold}]"));
        let mut run = start(&folder);
        wait_until("some have arrived", || held(&kafka)[0] > 20);
        kafka.broker_down(1).unwrap();
        sleep(Duration::from_secs(2));
        kafka.broker_up(1).unwrap();
        run.wait().expect(status).says("observer `back`: in an outage of");
        assert_eq!(figures(&folder.json("out/summary.json"), "back", ["matched"]), [600]);
    }
}

#[test]
fn an_observer_needs_no_right_to_a_consumer_group() {
    let kafka = mock(1);
    let denied = [RDKafkaRespErr::RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED; 1000];
    kafka.request_errors(RDKafkaApiKey::FindCoordinator, &denied);
    let servers = kafka.bootstrap_servers();
    assert_eq!(figures(&round_trip(&servers, &servers, "3s").run(""), "back", ["matched"]), [600]);
}

#[test]
fn without_idempotence_a_cut_connection_leaves_records_unknown_and_repeats_none() {
    let kafka = mock(1);
    let proxy = KafkaProxy::start(&kafka.bootstrap_servers());
    let folder = Folder::with_scenario(&format!(
        "version: 1\noutputs: {{ out: {{ to: 'kafka://{}/orders', options: {{ acks: 1 }} }} }}\n\
         load: {{ all: {{ rate: 200/s, for: 4s, do: [emit: {{ output: out, value: 1 }}] }} }}",
        proxy.servers
    ));
    let mut run = start(&folder);
    wait_until("some have arrived", || held(&kafka)[0] > 20);
    proxy.brokers[0].cut_after(Duration::from_millis(500));
    run.wait().expect(3);
    let counts = Counts::of(&folder.json("out/summary.json"), "out");
    let held = held(&kafka)[0] as u64;
    assert!(held > counts.sent && held <= counts.sent + counts.unknown, "{counts:?} {held}");
}
