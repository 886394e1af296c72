//! Live calls to SIPp, which fails unless each goes as its scenario says.

use std::collections::HashSet;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::sip::{calling, socket};
use crate::support::{Counts, Folder};

struct Sipp {
    process: Child,
    port: u16,
    folder: Folder,
}

impl Sipp {
    /// With no `steps`, it is SIPp's own answering side.
    fn start(calls: u32, steps: &[&str]) -> Self {
        let (folder, [port, media]) =
            (Folder::new(), [(); 2].map(|()| socket("127.0.0.1")).map(|s| s.1));
        let head = "<?xml version=\"1.0\"?>\n<scenario name=\"test\">";
        folder.write("uas.xml", format!("{head}\n{}\n</scenario>\n", steps.join("\n")));
        let scenario = if steps.is_empty() { "-sn uas" } else { "-sf uas.xml" };
        let arguments = format!(
            "{scenario} -i 127.0.0.1 -ci 127.0.0.1 -mi 127.0.0.1 -p {port} -mp {media} -rtp_echo \
             -m {calls} -nostdin -timeout 30s -timeout_error -trace_err -error_file errors"
        );
        let mut command = Command::new("sipp");
        command
            .args(arguments.split_whitespace())
            .current_dir(folder.path(""))
            .stdout(Stdio::null());
        let mut process = command.spawn().expect("tests/interop/run installs sip-tester");
        let bound = format!(" 0100007F:{port:04X} ");
        while !std::fs::read_to_string("/proc/net/udp").unwrap().contains(&bound) {
            assert!(process.try_wait().unwrap().is_none(), "SIPp did not start");
            thread::sleep(Duration::from_millis(10));
        }
        Self { process, port, folder }
    }

    #[track_caller]
    fn expect_success(mut self) {
        let status = self.process.wait().unwrap();
        assert!(status.success(), "{:?}", std::fs::read_to_string(self.folder.path("errors")));
    }
}

impl Drop for Sipp {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

pub fn receive(method: &str) -> String {
    format!("<recv request=\"{method}\"/>")
}

/// The response to the last request, or with a `sequence` to an earlier one.
pub fn respond(status: &str, sequence: &str, body: &str) -> String {
    let sequence = if sequence.is_empty() { "[last_CSeq:]" } else { sequence };
    format!(
        "<send><![CDATA[\nSIP/2.0 {status}\n[last_Via:]\n[last_From:]\n[last_To:];tag=p[call_number]\n\
         [last_Call-ID:]\n{sequence}\nContact: <sip:[local_ip]:[local_port]>\n\
         Content-Length: [len]\n\n{body}\n]]></send>"
    )
}

fn run(folder: &Folder, arguments: &str, status: i32) -> Value {
    folder.throng(&format!("run scenario.yaml --out out {arguments}")).expect(status);
    let summary = folder.json("out/summary.json");
    assert_eq!(Counts::of(&summary, "pbx").unknown, 0);
    summary["outputs"]["pbx"].clone()
}

#[test]
fn calls_from_several_agents_complete_and_their_set_up_is_timed() {
    let sipp = Sipp::start(40, &[]);
    let folder = calling(sipp.port, "", 40, "length: 500ms");
    folder
        .write("scenario.yaml", folder.text("scenario.yaml") + "thresholds: [pbx.setup.p99 < 20s]");
    let output = run(&folder, "--agents 2 --threads 2", 0);
    assert!(output["sent"] == 40 && output["setup"]["samples"] == 40, "{output}");
    assert!(output["bytes"].as_u64().unwrap() > 40 * 25 * 172);
    sipp.expect_success();
}

#[test]
fn calls_survive_the_loss_of_each_invite_and_bye_and_of_the_first_answer() {
    let (sipp, (relay, port)) = (Sipp::start(5, &[]), socket("127.0.0.1"));
    let behind = ([127, 0, 0, 1], sipp.port).into();
    thread::spawn(move || {
        let (mut seen, mut caller, mut buffer) = (HashSet::new(), behind, [0; 2048]);
        while let Ok((length, from)) = relay.recv_from(&mut buffer) {
            let message = &buffer[..length];
            caller = if from == behind { caller } else { from };
            let may_lose =
                ["INVITE", "BYE", "SIP/2.0 200"].iter().any(|s| message.starts_with(s.as_bytes()));
            if !(may_lose && seen.insert(message.to_vec())) {
                relay.send_to(message, if from == behind { caller } else { behind }).unwrap();
            }
        }
    });
    let output = run(&calling(port, "t1: 200ms", 5, "length: 100ms"), "--fast --threads 1", 0);
    assert_eq!(output["sent"], 5);
    // Timer A, and then SIPp's own 500 ms.
    assert!(output["setup"]["p50"].as_f64().unwrap() > 0.65, "{output}");
    sipp.expect_success();
}

#[test]
fn busy_calls_are_acknowledged_counted_and_named() {
    let sipp =
        Sipp::start(3, &[&receive("INVITE"), &respond("486 Busy Here", "", ""), &receive("ACK")]);
    let output = run(&calling(sipp.port, "", 3, "length: 1s"), "--fast", 1);
    assert_eq!(output["failures"], json!({"486": 3}));
    sipp.expect_success();
}

#[test]
fn a_ringing_call_is_cancelled_on_purpose_or_at_the_timeout() {
    for (options, keys, status, failures) in [
        ("", "outcome: cancelled, ring: 100ms", 0, Value::Null),
        ("ring_timeout: 100ms", "length: 1s", 3, json!({"ring timeout": 2})),
    ] {
        let steps = [
            receive("INVITE"),
            respond("180 Ringing", "", ""),
            receive("CANCEL"),
            respond("200 OK", "", ""),
            respond("487 Request Terminated", "CSeq: 1 INVITE", ""),
            receive("ACK"),
        ];
        let sipp = Sipp::start(2, &steps.each_ref().map(String::as_str));
        let output = run(&calling(sipp.port, options, 2, keys), "--fast", status);
        assert_eq!(output["failures"], failures);
        sipp.expect_success();
    }
}

#[test]
fn the_peer_may_hang_up_first() {
    let invite = "<recv request=\"INVITE\" rrs=\"true\"><action>\
        <ereg regexp=\".*\" search_in=\"hdr\" header=\"From:\" assign_to=\"caller\"/></action></recv>";
    let media = "v=0\no=- 1 1 IN IP4 [local_ip]\ns=-\nc=IN IP4 [media_ip]\nt=0 0\n\
                 m=audio [media_port] RTP/AVP 0";
    let bye = "<pause milliseconds=\"200\"/>\n<send retrans=\"500\"><![CDATA[\nBYE [next_url] SIP/2.0\n\
        Via: SIP/2.0/UDP [local_ip]:[local_port];branch=[branch]\nFrom: <sip:b>;tag=p[call_number]\n\
        To:[$caller]\n[last_Call-ID:]\nCSeq: 1 BYE\nContent-Length: 0\n\n]]></send>";
    let steps =
        [invite, &respond("200 OK", "", media), &receive("ACK"), bye, "<recv response=\"200\"/>"];
    let sipp = Sipp::start(2, &steps);
    assert_eq!(run(&calling(sipp.port, "", 2, "length: 1h"), "--fast", 0)["sent"], 2);
    sipp.expect_success();
}
