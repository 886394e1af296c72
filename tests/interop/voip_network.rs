//! Loss, delay, reports, key presses and failed calls, as tshark measures them.

use std::collections::BTreeSet;
use std::f64::consts::PI;

use crate::support::Folder;
use crate::tshark::Capture;
use crate::voip::{V4, call, dialogs, scenario};

fn number(text: &str) -> f64 {
    text.parse().unwrap()
}

/// Two minutes in which the caller's packets meet `trouble`, and each party has its own sniffer.
fn sniffed(trouble: &str) -> (Folder, [Capture; 2]) {
    let text = scenario(V4, "length: 2m, rtcp: true, rtp: { sequence: 0 }")
        .replace("duration: 10s\noutputs: {", "outputs: { far: { to: 'pcap:far.pcap' },")
        .replace("user: ann", &format!("user: ann, output: far, {trouble}"));
    let folder = Folder::with_scenario(&text);
    folder.run("");
    let captures = ["out/far.pcap", "out/tap.pcap"].map(|name| Capture::new(&folder, name));
    (folder, captures)
}

#[test]
fn loss_and_jitter_are_what_was_asked_in_that_direction_alone() {
    let (_folder, [far, near]) = sniffed("loss: 5%, delay: 'normal(40ms, 3ms)'");
    for capture in [&far, &near] {
        assert_eq!(capture.flawed_voip_frames(), [[""; 2]; 0]);
        assert_eq!(dialogs(capture)[0].messages.len(), 7);
    }
    let steady = near.steady_streams();
    assert_eq!(Vec::from_iter(steady.iter().map(|s| (&*s.from.0, s.packets))), [(V4[1], 6000)]);

    let [row] = &far.stream_table()[..] else { panic!("one stream") };
    let (packets, lost, jitter) = (number(&row[8]), number(&row[9]), number(&row[15]));
    println!("{row:?}");
    assert!(
        (5997.0..=6000.0).contains(&(packets + lost)) && (lost - 300.0).abs() < 55.0,
        "{row:?}"
    );
    // The mean distance between two normal draws is 2σ/√π.
    assert!((jitter / (6.0 / PI.sqrt()) - 1.0).abs() < 0.05, "{row:?}");
    let times = far.fields("rtp", ["frame.time_relative", "rtp.seq"]);
    let delays = times.iter().map(|[time, sequence]| number(time) - 0.02 * number(sequence));
    assert!((delays.sum::<f64>() / packets - 0.04).abs() < 0.0002);

    // The callee reports on what the other sniffer saw by then.
    let fields =
        ["frame.time_relative", "rtcp.ssrc.ext_high", "rtcp.ssrc.cum_nr", "rtcp.ssrc.jitter"];
    let (reports, mut jitters) = (near.fields("rtcp", fields), 0.0);
    assert_eq!(reports.len(), 24);
    for [time, highest, lost, ticks] in &reports {
        let before = times.iter().filter(|[arrival, _]| number(arrival) <= number(time));
        let seen = BTreeSet::from_iter(before.map(|[_, sequence]| number(sequence) as usize));
        let (first, last) = (seen.first().unwrap(), seen.last().unwrap());
        assert_eq!(
            [highest, lost],
            [&last.to_string(), &(last - first + 1 - seen.len()).to_string()]
        );
        jitters += number(ticks) / 8.0;
    }
    assert!((jitters / 24.0 / jitter - 1.0).abs() < 0.15, "{jitters}");
}

#[test]
fn bursts_are_as_long_as_was_asked() {
    let (_folder, [far, _]) = sniffed("loss: { share: 20%, burst: 4 }");
    let seen = Vec::from_iter(far.fields("rtp", ["rtp.seq"]).iter().map(|[n]| number(n)));
    let bursts = seen.windows(2).filter(|pair| pair[1] > pair[0] + 1.0).count() as f64;
    let lost = number(&far.stream_table()[0][9]);
    assert!(
        (lost / 6000.0 - 0.2).abs() < 0.04 && (lost / bursts - 4.0).abs() < 0.6,
        "{lost} {bursts}"
    );
}

#[test]
fn sender_reports_tell_the_time_and_the_counts() {
    let (_folder, capture) = call(V4, "length: 2500ms, ring: 1s, rtcp: 1s, rtp: { timestamp: 0 }");
    let fields = [
        "rtcp.pt",
        "rtcp.timestamp.rtp",
        "rtcp.sender.packetcount",
        "rtcp.sender.octetcount",
        "rtcp.ssrc.dlsr",
        "rtcp.sdes.text",
    ];
    assert_eq!(
        capture.fields(&format!("rtcp && ip.src == {}", V4[0]), fields),
        [
            ["200,202", "8000", "51", "8160", "0", "ann@198.18.0.1"],
            ["200,202", "16000", "101", "16160", "65536", "ann@198.18.0.1"],
            ["200,202,203", "20000", "125", "20000", "32768", "ann@198.18.0.1"],
        ]
    );
    let fields = ["frame.time_epoch", "rtcp.timestamp.ntp.msw", "rtcp.timestamp.ntp.lsw"];
    for [time, seconds, fraction] in capture.fields("rtcp", fields) {
        let told = number(&seconds) - 2_208_988_800.0 + number(&fraction) / 2f64.powi(32);
        assert!((told - number(&time)).abs() < 1e-5);
    }
}

#[test]
fn key_presses_are_events_in_the_callers_stream() {
    let keys = "dtmf: { digits: '0#9', at: 200ms, tone: 60ms }";
    let (_folder, capture) = call(V4, &format!("length: 600ms, rtp: {{ timestamp: 0 }}, {keys}"));
    let fields = [
        "rtpevent.event_id",
        "rtp.timestamp",
        "rtp.marker",
        "rtpevent.duration",
        "rtpevent.end_of_event",
    ];
    let press = |(key, began)| {
        [
            ("1", "160", "0"),
            ("0", "320", "0"),
            ("0", "480", "1"),
            ("0", "480", "1"),
            ("0", "480", "1"),
        ]
        .map(|(marker, duration, end)| [key, began, marker, duration, end])
    };
    // The call ends too soon for the third key.
    assert_eq!(
        capture.fields("rtpevent", fields),
        [("0", "1600"), ("11", "2880")].map(press).concat()
    );
    let numbers = capture.fields(&format!("rtp && ip.src == {}", V4[0]), ["rtp.seq"]);
    let numbers = Vec::from_iter(numbers.iter().map(|[n]| n.parse::<u16>().unwrap()));
    assert_eq!(numbers, Vec::from_iter((0..30).map(|n| numbers[0].wrapping_add(n))));
}

#[test]
fn calls_that_fail_say_why_and_have_no_media() {
    for (outcome, messages) in [
        ("busy", "INVITE 100 486 ACK"),
        ("unanswered", "INVITE 100 180 480 ACK"),
        ("cancelled", "INVITE 100 180 CANCEL 200 487 ACK"),
    ] {
        let (_folder, capture) = call(V4, &format!("ring: 3s, rtcp: 1s, outcome: {outcome}"));
        assert_eq!(dialogs(&capture)[0].messages.join(" "), messages);
        let frames = capture.fields("udp", ["sip.Via.branch", "frame.time_relative"]);
        assert!(frames.iter().all(|[branch, _]| *branch == frames[0][0]));
        assert_eq!(frames.last().unwrap()[1], "3.000000000");
    }
}
