//! `ordered: true`. The judge of each key's order is a file of the same scenario, which the
//! coordinator merges by time.

use std::io::Read;
use std::net::TcpListener;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::kafka::{held, mock};
use crate::support::cluster::Cluster;
use crate::support::kafka_topic::{by_key, values};
use crate::support::running::wait_until;
use crate::support::web::{Request, Web};
use crate::support::{Counts, Folder, figures};

const WORKERS: &str = "--agents 2 --threads 2";

/// An action that sends a record under this key, which is an expression.
fn emit(key: &str) -> String {
    format!(
        "emit: {{ output: out, key: '${{{key}}}', value: '${{{{key: {key}, id: uuid(), at: now}}}}' }}"
    )
}

fn scenario(output: &str, load: &str) -> String {
    format!(
        "version: 1\nseed: 1\nstart: 2026-01-01T00:00:00Z\nduration: 1s\n\
         outputs: {{ out: {{ {output} }} }}\nload: {{ {load} }}\n"
    )
}

/// Every worker has actors of every key.
fn shared_keys() -> String {
    format!("all: {{ rate: 2000/s, do: [{}] }}", emit("index % 7"))
}

fn in_file(folder: &Folder) -> Vec<Value> {
    folder.run("--threads 1 --to out=file:out.jsonl");
    folder.lines("out/out.jsonl")
}

/// The records that were posted to a path, in batches of lines.
fn posted(web: &Web, path: &str) -> Vec<Value> {
    let requests = web.requests().into_iter().filter(|request| request.path == path);
    let text = String::from_utf8(requests.flat_map(|request| request.body).collect()).unwrap();
    text.lines().map(|line| line.parse().unwrap()).collect()
}

fn sent_by_agents(summary: &Value) -> Vec<u64> {
    let agents = summary["agents"].as_array().unwrap().iter();
    agents.map(|agent| agent["sent"].as_u64().unwrap()).collect()
}

/// Posts the load to a server. Gives whether each key is in order, and what each agent has sent.
fn through_http(keys: &str, load: &str) -> (bool, Vec<u64>) {
    let web = Web::start(|_| (200, String::new()));
    let output = format!("to: '{}', options: {{ batch: 20 }}, {keys}", web.url);
    let folder = Folder::with_scenario(&scenario(&output, load));
    let summary = folder.run(WORKERS);
    let (found, expected) = (posted(&web, "/"), in_file(&folder));
    assert!(found.len() > 100 && found.len() == expected.len(), "{load}");
    assert_eq!(Counts::of(&summary, "out").sent, found.len() as u64);
    (by_key(found) == by_key(expected), sent_by_agents(&summary))
}

#[test]
fn keys_that_actors_share_reach_kafka_in_order_only_if_the_output_is_ordered() {
    for is_ordered in [false, true] {
        let kafka = mock(3);
        let servers = kafka.bootstrap_servers();
        let output = format!("to: 'kafka://{servers}/orders', ordered: {is_ordered}");
        let folder = Folder::with_scenario(&scenario(&output, &shared_keys()));
        assert_eq!(Counts::of(&folder.run("--agents 3 --threads 1"), "out").sent, 2000);
        assert_eq!(by_key(values(&servers, "orders")) == by_key(in_file(&folder)), is_ordered);
    }
}

#[test]
fn outputs_share_a_worker_only_if_they_share_a_sender() {
    let first = emit("index % 7");
    let second = first.replace("output: out", "output: second");
    for (both, sent) in [(String::new(), [300, 200]), (format!("{first}, {second}"), [700, 0])] {
        let web = Web::start(|_| (200, String::new()));
        let to =
            |path| format!("to: '{}/{path}', ordered: true, options: {{ batch: 20 }}", web.url);
        let load = format!(
            "a: {{ rate: 300/s, do: [{first}] }}, b: {{ rate: 200/s, do: [{second}] }}, \
             both: {{ rate: 100/s, do: [{both}] }}"
        );
        let outputs = format!("{} }}, second: {{ {}", to("first"), to("second"));
        let folder = Folder::with_scenario(&scenario(&outputs, &load));
        assert_eq!(sent_by_agents(&folder.run("--agents 2 --threads 1")), sent);
        for path in ["/first", "/second"] {
            let records = posted(&web, path);
            assert!(records.iter().is_sorted_by_key(|record| record["at"].as_str()));
        }
    }
}

#[test]
fn keys_that_hold_the_index_are_in_order_and_sent_by_all_agents() {
    for key in ["'${index}'", "'user-${index}'", "{ record: { shop: 1, id: '${index}' } }"] {
        let emit =
            format!("emit: {{ output: out, key: {key}, value: '${{{{key: index, at: now}}}}' }}");
        let load = format!(
            "all: {{ rate: 200/s, for: 500ms, do: [{emit}, wait: 9ms, spawn: {{ do: [{emit}] }}] }}"
        );
        assert_eq!(through_http("ordered: true", &load), (true, vec![100, 100]), "{key}");
    }
}

#[test]
fn keys_that_only_seem_to_belong_to_one_actor_are_sent_by_one_worker() {
    let own = emit("index");
    for load in [
        format!("a: {{ rate: 300/s, do: [{own}] }}, b: {{ rate: 200/s, do: [{own}] }}"),
        format!("a: {{ rate: 300/s, do: [{own}, {}] }}", emit("index + 1")),
        format!("a: {{ rate: 300/s, with: {{ index: '${{int(1, 5)}}' }}, do: [{own}] }}"),
        format!(
            "a: {{ central: true, do: [{{ each: 300, do: [wait: 1ms, spawn: {{ do: [{own}] }}] }}] }}"
        ),
    ] {
        let (is_in_order, sent) = through_http("ordered: true", &load);
        assert!(is_in_order && sent[1] == 0, "{load}: {sent:?}");
    }
}

#[test]
fn any_mix_of_entries_children_central_actors_and_faults_keeps_the_order_of_a_file() {
    for seed in 0..8_u8 {
        let mut choices = (*blake3::hash(&[seed]).as_bytes()).into_iter().map(usize::from);
        let mut choose = |count: usize| choices.next().unwrap() % count;
        let entries = (0..2 + choose(2)).map(|number| {
            let emit = emit(["index", "index % 5", "floor(elapsed / 90ms)"][choose(3)]);
            let actions = match choose(3) {
                0 => emit,
                1 => format!("{emit}, wait: exponential(2ms), {emit}"),
                _ => format!("spawn: {{ do: [wait: exponential(20ms), {emit}] }}"),
            };
            let entry = match choose(3) {
                0 => format!("rate: 300/s, do: [{actions}]"),
                1 => format!("rate: 300/s, arrivals: poisson, do: [{actions}]"),
                _ => format!("central: true, do: [{{ each: 200, do: [wait: 1ms, {actions}] }}]"),
            };
            format!("e{number}: {{ {entry} }}")
        });
        let load = Vec::from_iter(entries).join(", ");
        let faults = "faults: { duplicate: 5%, drop: 5%, late: { share: 5%, by: 30ms } }";
        assert!(through_http(&format!("ordered: true, {faults}"), &load).0, "{load}");
    }
}

#[test]
fn http_and_tcp_get_the_records_in_order() {
    let web = Web::start(|_| (200, String::new()));
    let output = format!("to: '{}', ordered: true", web.url);
    let folder = Folder::with_scenario(&scenario(&output, &shared_keys()));
    let expected = in_file(&folder);
    folder.run(WORKERS);
    assert!(Vec::from_iter(web.requests().iter().map(Request::json)) == expected);

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let flags = format!("{WORKERS} --to out=tcp://{}", listener.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        let readers = listener.incoming().take(4).map(|connection| {
            std::thread::spawn(|| {
                let mut text = String::new();
                connection.unwrap().read_to_string(&mut text).unwrap();
                text
            })
        });
        Vec::from_iter(Vec::from_iter(readers).into_iter().map(|reader| reader.join().unwrap()))
    });
    folder.run(&flags);
    let mut streams = server.join().unwrap();
    streams.retain(|stream| !stream.is_empty());
    assert_eq!(streams.len(), 1);
    assert!(streams[0].lines().map(|line| line.parse::<Value>().unwrap()).eq(expected));
}

#[test]
fn an_observer_expects_each_record_of_an_ordered_output_and_other_entries_stay_spread() {
    let kafka = mock(3);
    let url = format!("'kafka://{}/orders'", kafka.bootstrap_servers());
    let folder = Folder::with_scenario(&format!(
        "version: 1\nduration: 1s\noutputs: {{ out: {{ to: {url}, ordered: true }}, rest: {{ to: 'null:' }} }}\n\
         load: {{ {}, other: {{ rate: 100/s, do: [emit: {{ output: rest, value: 1 }}] }} }}\n\
         observe: {{ back: {{ from: {url}, expect: {{ output: out }}, key: id, within: 5s }} }}",
        shared_keys()
    ));
    let summary = folder.run_paced("--agents 2 --threads 1");
    let sent = Counts::of(&summary, "out").sent;
    assert!(sent > 1000);
    assert_eq!(figures(&summary, "back", ["matched", "lost", "out_of_order"]), [sent, 0, 0]);
    assert_eq!(summary["agents"][1]["sent"], 50);
}

#[test]
fn no_worker_takes_over_from_a_lost_sender_and_the_counts_still_add_up() {
    let kafka = mock(1);
    let servers = kafka.bootstrap_servers();
    let cluster = Cluster::of(
        2,
        &format!(
            "version: 1\nduration: 4s\n\
             outputs: {{ out: {{ to: 'kafka://{servers}/orders', ordered: true }}, rest: {{ to: 'null:' }} }}\n\
             load: {{ {}, other: {{ rate: 100/s, do: [emit: {{ output: rest, value: 1 }}] }} }}",
            shared_keys()
        ),
    );
    let run = cluster.detach("");
    wait_until("it is under way", || held(&kafka)[0] > 100);
    cluster.agents[0].signal(Signal::KILL);
    let (ended, summary) = cluster.follow(&run);
    ended.expect(3).says("agent `a0` was lost");
    let (counts, found) = (Counts::of(&summary, "out"), values(&servers, "orders"));
    assert_eq!((counts.planned, &summary["gaps"][0]["to"]), (8000, &json!(null)), "{summary}");
    assert!((counts.sent..=counts.sent + counts.unknown).contains(&(found.len() as u64)));
    assert!(found.len() < 8000 && found.is_sorted_by_key(|record| record["at"].as_str()));
}

#[test]
fn what_cannot_keep_the_order_is_refused_before_the_run() {
    let kafka = "to: 'kafka://localhost:1/orders'";
    for (output, cause) in [
        (format!("{kafka}, options: {{ acks: 1 }}"), "without idempotence"),
        (format!("{kafka}, options: {{ enable.idempotence: false }}"), "without idempotence"),
        (format!("{kafka}, options: {{ partitioner: random }}"), "one key in several partitions"),
        ("to: 'http://localhost:1', options: { connections: 2 }".into(), "overtake each other"),
        ("to: 'udp://localhost:1'".into(), "cannot be `ordered`"),
        ("to: 'memory:'".into(), "cannot be `ordered`"),
    ] {
        let folder =
            Folder::with_scenario(&scenario(&(output + ", ordered: true"), &shared_keys()));
        folder.throng("check scenario.yaml").expect(2).says(cause).says("scenario.yaml:5:");
    }

    let output = format!("{kafka}, ordered: true");
    let keyless = "all: { count: 1, do: [emit: { output: out, value: 1 }] }";
    let folder = Folder::with_scenario(&scenario(&output, keyless));
    folder.throng("check scenario.yaml").expect(2).says("but this has no `key`");

    let on = |agent| format!("{agent}: {{ agent: {agent}, count: 1, do: [{}] }}", emit("1"));
    let folder = Folder::with_scenario(&scenario(&output, &[on("east"), on("west")].join(", ")));
    let ended = folder.throng("run scenario.yaml --agents 2");
    ended.expect(2).says("no agent has all of the names or tags `east`, `west`");
}
