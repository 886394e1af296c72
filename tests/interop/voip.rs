//! Calls as tshark dissects them and as sox decodes them.

use std::collections::BTreeMap;
use std::f64::consts::TAU;
use std::process::Command;

use crate::shared_scenarios;
use crate::support::{Counts, Folder};
use crate::tshark::{Capture, output_of};

const ANSWERED: [&str; 7] = ["INVITE", "100", "180", "200", "ACK", "BYE", "200"];
pub const V4: [&str; 2] = ["198.18.0.1", "198.18.0.2"];

#[derive(Debug, Default)]
pub struct Dialog {
    /// Methods and status codes.
    pub messages: Vec<String>,
    /// Seconds from the Unix epoch.
    begins: f64,
    users: [String; 2],
    /// The address and port of the offer, and of the answer.
    media: Vec<(String, String)>,
}

/// In the order in which they begin.
pub fn dialogs(capture: &Capture) -> Vec<Dialog> {
    let fields = [
        "sip.Call-ID",
        "frame.time_epoch",
        "sip.Method",
        "sip.Status-Code",
        "sip.from.user",
        "sip.to.user",
        "sdp.connection_info.address",
        "sdp.media.port",
    ];
    let mut by_id = BTreeMap::new();
    for [id, time, method, status, from, to, address, port] in capture.fields("sip", fields) {
        let begins = time.parse().unwrap();
        let dialog =
            by_id.entry(id).or_insert(Dialog { begins, users: [from, to], ..Dialog::default() });
        dialog.messages.push(method + &status);
        dialog.media.extend((!port.is_empty()).then_some((address, port)));
    }
    let mut dialogs: Vec<_> = by_id.into_values().collect();
    dialogs.sort_by(|a, b| a.begins.total_cmp(&b.begins));
    dialogs
}

#[test]
fn tshark_finds_every_call_of_the_call_centre() {
    let (folder, summary) = shared_scenarios::run("call-centre", "");
    let (capture, records) =
        (Capture::new(&folder, "out/calls.pcap"), folder.lines("out/calls.jsonl"));
    assert_eq!(capture.flawed_voip_frames(), [[""; 2]; 0]);
    let (dialogs, streams) = (dialogs(&capture), capture.steady_streams());
    assert!(records.len() > 80, "{}", records.len());
    assert_eq!((dialogs.len(), streams.len()), (records.len(), 2 * records.len()));

    let end: jiff::Timestamp = "2026-01-01T09:01:00Z".parse().unwrap();
    let mut frames = 0;
    for (dialog, record) in dialogs.iter().zip(&records) {
        assert_eq!(dialog.messages, ANSWERED);
        assert!(record["caller"] == dialog.users[0] && record["callee"] == dialog.users[1]);
        // The end of the run cuts the last calls short.
        let whole = (record["seconds"].as_f64().unwrap() * 50.0).round();
        let packets = whole.min(((end.as_second() as f64 - dialog.begins) * 50.0).ceil()) as u64;
        for (from, to) in [(0, 1), (1, 0)] {
            let ends = (&dialog.media[from], &dialog.media[to]);
            let stream = streams.iter().find(|stream| (&stream.from, &stream.to) == ends).unwrap();
            assert_eq!((stream.packets, &*stream.codec), (packets, "g711U"), "{record}");
        }
        frames += 2 * packets + ANSWERED.len() as u64;
    }
    assert_eq!(Counts::of(&summary, "tap").sent, frames);
}

/// One call in a run of ten seconds.
pub fn scenario([caller, callee]: [&str; 2], settings: &str) -> String {
    format!(
        "version: 1\nseed: 1\nduration: 10s\noutputs: {{ tap: {{ to: 'pcap:tap.pcap' }} }}\n\
         load: {{ l: {{ count: 1, do: [call: {{ output: tap, {settings}, \
         caller: {{ user: ann, ip: '{caller}' }}, callee: {{ user: bob, ip: '{callee}' }} }}] }} }}"
    )
}

/// Runs that, and checks that its frames are all sound.
pub fn call(parties: [&str; 2], settings: &str) -> (Folder, Capture) {
    let folder = Folder::with_scenario(&scenario(parties, settings));
    folder.run("");
    let capture = Capture::new(&folder, "out/tap.pcap");
    assert_eq!(capture.flawed_voip_frames(), [[""; 2]; 0]);
    (folder, capture)
}

#[track_caller]
fn talks_for_a_second(capture: &Capture, parties: [&str; 2], codec: &str) {
    assert_eq!(dialogs(capture)[0].messages, ANSWERED);
    let streams = capture.steady_streams();
    let mut found: Vec<_> = streams.iter().map(|s| (&*s.from.0, &*s.codec, s.packets)).collect();
    found.sort_unstable();
    assert_eq!(found, parties.map(|ip| (ip, codec, 50)));
}

#[test]
fn a_call_over_ipv6_carries_its_audio() {
    let parties = ["2001:db8::1", "2001:db8::2"];
    talks_for_a_second(&call(parties, "length: 1s").1, parties, "g711U");
}

#[test]
fn a_call_in_pcma_that_rings_first() {
    let (_folder, capture) = call(V4, "length: 1s, ring: 2s, codec: pcma");
    talks_for_a_second(&capture, V4, "g711A");
    assert_eq!(capture.fields("rtp", ["frame.time_relative"])[0], ["2.000000000"]);
}

#[test]
fn a_call_that_still_rings_at_the_end_is_cancelled() {
    let (_folder, capture) = call(V4, "length: 1s, ring: 1m");
    assert_eq!(
        dialogs(&capture)[0].messages,
        ["INVITE", "100", "180", "CANCEL", "200", "487", "ACK"]
    );
    assert!(capture.fields("rtp", ["frame.number"]).is_empty());
    // RFC 3261, sections 9.1 and 17.1.1.3: all of these belong to the INVITE's transaction.
    let transactions = capture.fields("sip", ["sip.Via.branch", "sip.CSeq.seq"]);
    assert!(transactions.iter().all(|t| *t == transactions[0]), "{transactions:?}");
}

#[test]
fn tshark_would_notice_one_wrong_bit() {
    let (folder, capture) = call(V4, "length: 1s");
    let mut bytes = folder.bytes("out/tap.pcap");
    let middle = bytes.len() / 2;
    // The first RTP header after the middle: UDP length 180, a checksum, version 2, PCMU.
    let udp = bytes[middle..].windows(6).position(|w| w[..2] == [0, 180] && w[4..] == [0x80, 0]);
    bytes[middle + udp.unwrap() + 50] ^= 1;
    folder.write("out/tap.pcap", bytes);
    assert_eq!(capture.flawed_voip_frames().len(), 1);
}

/// All that one party's RTP packets carry.
pub fn payload(capture: &Capture, party: &str) -> Vec<u8> {
    let payloads = capture.fields(&format!("rtp && ip.src == {party}"), ["rtp.payload"]);
    let hex = payloads.concat().concat().replace(':', "");
    let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
    (0..hex.len()).step_by(2).map(byte).collect()
}

/// What one party says, from -1 to 1. `encoding` is sox's name for the codec.
fn heard(folder: &Folder, capture: &Capture, party: &str, encoding: &str) -> Vec<f64> {
    folder.write("voice", payload(capture, party));
    let mut sox = Command::new("sox");
    sox.args(["-t", encoding, "-r", "8000", "-c", "1"]).arg(folder.path("voice"));
    let samples = output_of(sox.args(["-t", "s16", "-L", "-"]));
    samples.as_chunks().0.iter().map(|s| f64::from(i16::from_le_bytes(*s)) / 32768.0).collect()
}

pub fn power(samples: &[f64]) -> f64 {
    samples.iter().map(|sample| sample * sample).sum::<f64>() / samples.len() as f64
}

/// A voice repeats at a pitch of 80 to 400 Hz, unlike noise, and has several harmonics in the
/// telephone's band, unlike a tone.
fn is_voiced(frame: &[f64]) -> bool {
    let likeness = |lag: usize| {
        let (a, b) = (&frame[lag..], &frame[..frame.len() - lag]);
        let product = a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>() / a.len() as f64;
        product / (power(a) * power(b)).sqrt()
    };
    let level = |hertz: u32| {
        let (mut real, mut imaginary) = (0.0, 0.0);
        for (at, sample) in frame.iter().enumerate() {
            let window = 1.0 - (TAU * at as f64 / frame.len() as f64).cos();
            let (sin, cos) = (TAU * f64::from(hertz) * at as f64 / 8000.0).sin_cos();
            (real, imaginary) = (real + sample * window * cos, imaginary + sample * window * sin);
        }
        real.hypot(imaginary)
    };
    let spectrum: Vec<f64> = (80..3400).step_by(20).map(level).collect();
    let floor = spectrum.iter().copied().fold(0.0, f64::max) / 20.0;
    let harmonics = spectrum.windows(3).filter(|w| w[1] > w[0].max(w[2]).max(floor)).count();
    harmonics >= 3 && (20..=100).any(|lag| likeness(lag) > 0.8)
}

fn voiced_share(samples: &[f64]) -> f64 {
    let frames = samples.as_chunks::<400>().0;
    frames.iter().filter(|frame| is_voiced(*frame)).count() as f64 / frames.len() as f64
}

#[test]
fn the_built_in_audio_is_an_audible_voice() {
    let voices = [("pcmu", "ul"), ("pcma", "al")].map(|(codec, encoding)| {
        let (folder, capture) = call(V4, &format!("length: 4s, codec: {codec}"));
        V4.map(|party| heard(&folder, &capture, party, encoding))
    });
    for voice in voices.as_flattened() {
        assert_eq!(voice.len(), 4 * 8000);
        let (decibels, voiced) = (10.0 * power(voice).log10(), voiced_share(voice));
        assert!((-30.0..-10.0).contains(&decibels), "{decibels} dB of full scale");
        assert!(voiced > 0.8, "{voiced} of it is voiced");
    }
    let [mu_law, a_law] = &voices;
    assert!(mu_law[0] != mu_law[1], "both parties have one voice");
    let difference = Vec::from_iter(mu_law[0].iter().zip(&a_law[0]).map(|(u, a)| u - a));
    assert!(power(&difference) < power(&mu_law[0]) / 1000.0, "the codecs carry different sounds");
}

#[test]
fn noise_and_a_tone_are_not_taken_for_a_voice() {
    for sound in ["whitenoise", "sine 300"] {
        let arguments = format!("-R -r 8000 -c 1 -n -t s16 -L - synth 1 {sound} vol 0.3");
        let bytes = output_of(Command::new("sox").args(arguments.split(' ')));
        let samples = bytes.as_chunks().0.iter().map(|s| f64::from(i16::from_le_bytes(*s)));
        assert_eq!(voiced_share(&Vec::from_iter(samples)), 0.0, "{sound}");
    }
}
