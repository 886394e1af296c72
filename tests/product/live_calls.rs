//! Calls to a SIP peer that the test plays itself.

use std::net::UdpSocket;
use std::process::Stdio;
use std::thread;

use serde_json::{Value, json};

use crate::support::sip::{calling, socket, waiting};
use crate::support::{Counts, Ended, Folder};

/// Answers the next request that begins with `start`, and gives it.
fn answer(peer: &UdpSocket, start: &str, status: &str, media: &str) -> String {
    let mut buffer = [0; 2048];
    let (request, from) = loop {
        let (length, from) = peer.recv_from(&mut buffer).unwrap();
        if buffer.starts_with(start.as_bytes()) {
            break (String::from_utf8_lossy(&buffer[..length]).into_owned(), from);
        }
    };
    let mut response = format!("SIP/2.0 {status}\r\n");
    for line in request.lines() {
        if ["Via:", "From:", "To:", "Call-ID:", "CSeq:"].iter().any(|name| line.starts_with(name)) {
            let tag = if line.starts_with("To:") && !line.contains("tag=") { ";tag=p" } else { "" };
            response += &format!("{line}{tag}\r\n");
        }
    }
    peer.send_to(b"\xff not SIP\r\n\r\n", from).unwrap();
    peer.send_to(format!("{response}\r\n{media}").as_bytes(), from).unwrap();
    request
}

fn sdp(address: &str, port: u16) -> String {
    format!(
        "v=0\r\nc=IN IP4 {address}\r\nm=audio {port} RTP/AVP 0 96\r\n\
         a=rtpmap:96 telephone-event/8000\r\n"
    )
}

/// One call to a peer that wants its RTP at `address`: how the run ended, and the packets.
fn talk(address: &str, options: &str, keys: &str) -> (Ended, Value, Vec<Vec<u8>>) {
    let ((peer, port), (media, media_port)) = (socket("127.0.0.1"), socket(address));
    let folder = calling(port, options, 1, keys);
    thread::scope(|scope| {
        scope.spawn(|| {
            answer(&peer, "INVITE sip:b0@127.0.0.1:", "200 OK", &sdp(address, media_port));
            answer(&peer, "BYE", "200 OK", "");
        });
        let ended = folder.throng("run scenario.yaml --fast --out out");
        (ended, folder.json("out/summary.json")["outputs"]["pbx"].take(), waiting(&media))
    })
}

#[test]
fn rtp_and_key_presses_go_where_the_answer_says() {
    let keys =
        "length: 400ms, rtp: { sequence: 65530, timestamp: 0 }, dtmf: { digits: 7, at: 100ms }";
    let (ended, output, packets) = talk("127.0.0.1", "", keys);
    ended.expect(0);
    assert!(output["sent"] == 1 && output["setup"]["samples"] == 1, "{output}");
    assert_eq!(packets.len(), 20);
    for (number, packet) in (0_u16..).zip(&packets) {
        let is_key = (5..12).contains(&number);
        let expected = if is_key { (96, 16, 5) } else { (0, 172, u32::from(number)) };
        assert_eq!((packet[1] & 0x7f, packet.len()), (expected.0, expected.1));
        assert_eq!(packet[2..4], number.wrapping_add(65_530).to_be_bytes());
        assert_eq!(packet[4..8], (160 * expected.2).to_be_bytes());
    }
    assert_eq!(packets[5][12], 7);
}

#[test]
fn rtp_goes_to_another_address_only_if_allowed() {
    let (ended, output, packets) = talk("127.0.0.2", "", "length: 100ms");
    ended.expect(3).says("asked for RTP at 127.0.0.2");
    assert!(output["failures"] == json!({"media elsewhere": 1}) && packets.is_empty());
    let (ended, _, packets) = talk("127.0.0.2", "media_elsewhere: true", "length: 100ms");
    ended.expect(0);
    assert_eq!(packets.len(), 5);
}

fn failures(folder: &Folder, status: i32, said: &str) -> Value {
    folder.throng("run scenario.yaml --fast --out out").expect(status).says(said);
    let summary = folder.json("out/summary.json");
    let failures = summary["outputs"]["pbx"]["failures"].clone();
    let unanswered = failures["INVITE timeout"].as_u64().unwrap_or(0);
    assert_eq!(Counts::of(&summary, "pbx").unknown, unanswered);
    failures
}

#[test]
fn refusals_are_counted_by_status() {
    let (peer, port) = socket("127.0.0.1");
    let folder = calling(port, "t1: 4s", 3, "length: 1s");
    let statuses = ["486 Busy Here", "503 Down\x1b[0m", "486 Busy Here"];
    thread::spawn(move || statuses.map(|status| answer(&peer, "INVITE", status, "")));
    assert_eq!(failures(&folder, 1, "INVITE with 503 Down [0m"), json!({"486": 2, "503": 1}));
}

#[test]
fn the_truth_of_a_live_call_says_what_happened_and_not_what_was_meant() {
    let ((peer, port), (_media, media_port)) = (socket("127.0.0.1"), socket("127.0.0.1"));
    let folder = calling(port, "t1: 4s", 4, "length: 40ms");
    let truth = "truth: { to: 'file:truth.jsonl', fields: [outcome] }, options";
    folder.write("scenario.yaml", folder.text("scenario.yaml").replace("options", truth));
    thread::spawn(move || {
        for status in ["407 Proxy Authentication Required", "486 Busy Here", "480 Away"] {
            answer(&peer, "INVITE", status, "");
        }
        answer(&peer, "INVITE", "200 OK", &sdp("127.0.0.1", media_port));
        answer(&peer, "BYE", "200 OK", "");
    });
    folder.throng("run scenario.yaml --fast --threads 1 --out out").expect(1);
    let lines = folder.lines("out/truth.jsonl");
    assert_eq!(
        Value::from_iter(lines.iter().map(|line| json!([line["outcome"], line["failure"]]))),
        json!([["refused", "407"], ["busy", "486"], ["unanswered", "480"], ["answered", null]])
    );
}

#[test]
fn each_live_call_that_gets_no_response_has_a_truth_line_on_every_worker() {
    let (_peer, port) = socket("127.0.0.1");
    let folder = calling(port, "t1: 5ms", 9, "length: 1h");
    let truth = "truth: { to: 'file:truth.jsonl', fields: [outcome] }, options";
    folder.write("scenario.yaml", folder.text("scenario.yaml").replace("options", truth));
    folder.throng("run scenario.yaml --fast --agents 2 --threads 2 --out out").expect(3);
    let lines = folder.lines("out/truth.jsonl");
    assert_eq!(lines.len(), 9);
    for line in lines {
        assert!(line["outcome"] == "failed" && line["failure"] == "INVITE timeout", "{line}");
    }
}

#[test]
fn calls_to_a_silent_peer_are_unknown_and_those_to_a_closed_port_have_failed() {
    let (peer, port) = socket("127.0.0.1");
    let folder = calling(port, "t1: 5ms", 4, "length: 1h");
    assert_eq!(failures(&folder, 3, "did not answer INVITE"), json!({"INVITE timeout": 4}));
    assert_eq!(Counts::of(&folder.json("out/summary.json"), "pbx").unknown, 4);
    assert!(waiting(&peer).len() > 4);
    // The port stays the test's own, but now refuses everyone else.
    peer.connect(peer.local_addr().unwrap()).unwrap();
    assert_eq!(failures(&folder, 3, "cannot be reached"), json!({"unreachable": 4}));
    assert_eq!(Counts::of(&folder.json("out/summary.json"), "pbx").failed, 4);
}

#[test]
fn a_call_is_hung_up_at_the_runs_end_and_at_an_interrupt() {
    for arguments in ["--fast --duration 200ms", "--fast", ""] {
        let ((peer, port), (media, media_port)) = (socket("127.0.0.1"), socket("127.0.0.1"));
        let folder = calling(port, "", 1, "length: 1h");
        let mut command = folder.command(&format!("run scenario.yaml --out out {arguments}"));
        let run = command.stderr(Stdio::piped()).spawn().unwrap();
        answer(&peer, "INVITE", "200 OK", &sdp("127.0.0.1", media_port));
        let interrupted = !arguments.contains("duration");
        if interrupted {
            media.recv(&mut [0; 200]).unwrap();
            let process = rustix::process::Pid::from_child(&run);
            rustix::process::kill_process(process, rustix::process::Signal::INT).unwrap();
        }
        answer(&peer, "BYE", "200 OK", "");
        Ended::from(run.wait_with_output().unwrap()).expect(if interrupted { 3 } else { 0 });
        assert_eq!(Counts::of(&folder.json("out/summary.json"), "pbx").sent, 1);
    }
}

#[test]
fn what_a_peer_cannot_take_is_told_before_the_run() {
    let check = |folder: Folder| folder.throng("check scenario.yaml");
    check(calling(9, "t1: 0s", 1, "")).expect(2).says("a duration from 1 ms");
    check(calling(9, "", 1, "rtcp: true")).expect(0).says("`rtcp` has no effect");
    let records = "version: 1\noutputs: { pbx: { to: 'sip://127.0.0.1:9' } }\n\
                   load: { a: { count: 1, do: [ { emit: { output: pbx, value: 1 } } ] } }";
    check(Folder::with_scenario(records)).expect(2).says("takes only the `call` action");
    let shown = calling(9, "", 1, "length: 2s").throng("preview scenario.yaml").expect(0).stdout;
    assert!(shown.contains("\"a\" calls \"b0\": answered, 2 s of PCMU"), "{shown}");
}
