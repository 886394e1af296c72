//! Runs that are cut short: by Ctrl-C, or by the death of one of their processes.

use std::collections::BTreeMap;

use etherparse::{SlicedPacket, TransportSlice};
use rustix::process::Signal;

use crate::support::running::{Running, is_alive, signal, wait_until};
use crate::support::{Counts, Folder};

/// A paced call centre on two agents, once calls are under way.
fn mid_call(duration: &str) -> (Folder, Running, Vec<u32>) {
    let folder = Folder::with_example("call-centre");
    let arguments =
        format!("run scenario.yaml --out out --agents 2 --set gap=50ms --duration {duration}");
    let run = Running::start(&folder, &arguments);
    let capture = folder.path("out/calls.pcap");
    wait_until("calls are under way", || capture.metadata().is_ok_and(|file| file.len() > 50_000));
    let agents = run.agents();
    assert_eq!(agents.len(), 2);
    (folder, run, agents)
}

/// The destination port and payload of each frame. A capture that is cut off panics.
fn datagrams(capture: &[u8]) -> Vec<(u16, &[u8])> {
    let (mut rest, mut found) = (&capture[24..], Vec::new());
    while !rest.is_empty() {
        let length = u32::from_le_bytes(rest[8..12].try_into().unwrap()) as usize;
        let packet = SlicedPacket::from_ethernet(&rest[16..16 + length]).unwrap();
        let Some(TransportSlice::Udp(udp)) = packet.transport else { panic!("not UDP") };
        found.push((udp.destination_port(), udp.payload()));
        rest = &rest[16 + length..];
    }
    found
}

#[test]
fn ctrl_c_mid_call_leaves_valid_files_and_a_stored_run() {
    let (folder, mut run, agents) = mid_call("1h");
    run.interrupt();
    run.wait().expect(3).says("interrupted");
    assert!(!agents.into_iter().any(is_alive));

    let capture = folder.bytes("out/calls.pcap");
    let (frames, mut calls) = (datagrams(&capture), BTreeMap::<_, Vec<_>>::new());
    for (_, message) in frames.iter().filter(|(port, _)| *port == 5060) {
        let message = str::from_utf8(message).unwrap();
        let id = message.lines().find(|line| line.starts_with("Call-ID:")).unwrap();
        calls
            .entry(id)
            .or_default()
            .push(message.trim_start_matches("SIP/2.0 ").split(' ').next().unwrap());
    }
    assert!(!calls.is_empty());
    for (id, messages) in &calls {
        assert_eq!(messages, &["INVITE", "100", "180", "200", "ACK", "BYE", "200"], "{id}");
    }

    let (summary, records) = (folder.json("out/summary.json"), folder.lines("out/calls.jsonl"));
    assert!(folder.text("out/calls.jsonl").ends_with('\n'));
    assert_eq!(records.len(), calls.len());
    for (output, found) in [("tap", frames.len()), ("records", records.len())] {
        let counts = Counts::of(&summary, output);
        assert_eq!([counts.planned, counts.sent], [found as u64; 2], "{output}");
    }

    let warehouse = rusqlite::Connection::open(folder.path("runs/warehouse.sqlite")).unwrap();
    let query = "SELECT status, summary FROM runs WHERE finished IS NOT NULL";
    let stored: (String, String) = warehouse.query_one(query, [], |row| row.try_into()).unwrap();
    assert_eq!(stored, ("aborted".into(), folder.text("out/summary.json")));
    let query = "SELECT sum(value) FROM samples WHERE instance = 'tap' AND metric = 'sent'";
    let sent: f64 = warehouse.query_one(query, [], |row| row.get(0)).unwrap();
    assert_eq!(sent, frames.len() as f64);
}

#[test]
fn ctrl_c_ends_a_run_that_is_still_starting_its_actors() {
    let folder = Folder::with_scenario(
        "version: 1\nload: { crowd: { count: 100000000000000, do: [set: { x: 1 }] } }",
    );
    let mut run = Running::start(&folder, "run scenario.yaml --fast --out out --threads 1");
    wait_until("the run begins", || folder.path("runs/warehouse.sqlite").exists());
    std::thread::sleep(std::time::Duration::from_millis(500));
    run.interrupt();
    run.wait().expect(3);
    assert_eq!(folder.json("out/summary.json")["reasons"], serde_json::json!(["interrupted"]));
}

#[test]
fn a_killed_agent_degrades_the_run_and_leaves_no_process() {
    let (folder, mut run, agents) = mid_call("5s");
    signal(agents[0], Signal::KILL);
    run.wait().expect(3).says("was lost");
    assert!(!agents.into_iter().any(is_alive));
    let summary = folder.json("out/summary.json");
    assert_eq!(summary["status"], "degraded");
    assert_eq!(summary["reproducible"], false);
    let frames = datagrams(&folder.bytes("out/calls.pcap")).len();
    assert_eq!(Counts::of(&summary, "tap").sent, frames as u64);
    assert_eq!(Counts::of(&summary, "records").sent, folder.lines("out/calls.jsonl").len() as u64);
}

#[test]
fn agents_do_not_outlive_a_killed_coordinator() {
    let (_folder, run, agents) = mid_call("2m");
    drop(run);
    wait_until("the agents have left", || !agents.iter().copied().any(is_alive));
}
