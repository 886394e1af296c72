//! Calls: their recordings, packets and truth, read back from the capture.

use std::collections::{BTreeMap, BTreeSet};
use std::f64::consts::TAU;

use etherparse::{PacketHeaders, TransportHeader};
use serde_json::{Value, json};

use crate::support::{Counts, Folder, text_of};

const PARTIES: &str =
    "caller: { user: ann, ip: 198.18.0.1 }, callee: { user: bob, ip: 198.18.0.2 }";

struct Rtp {
    /// Its position in the capture.
    frame: usize,
    nanos: u64,
    sequence: u16,
    timestamp: u32,
    ssrc: u32,
    payload: Vec<u8>,
}

/// The RTP of a capture, by stream. The streams are in the order of their first packets.
fn streams(folder: &Folder) -> Vec<Vec<Rtp>> {
    let (file, mut streams) = (folder.bytes("out/tap.pcap"), Vec::<Vec<Rtp>>::new());
    let (mut rest, mut frame) = (&file[24..], 0);
    while let Some((header, body)) = rest.split_first_chunk::<16>() {
        let word = |at: usize| u64::from(u32::from_le_bytes(header.as_chunks().0[at]));
        let parsed = PacketHeaders::from_ethernet_slice(&body[..word(2) as usize]).unwrap();
        let Some(TransportHeader::Udp(udp)) = parsed.transport else { panic!("not UDP") };
        if udp.source_port != 5060 && udp.source_port % 2 == 0 {
            let (rtp, payload) = parsed.payload.slice().split_at(12);
            let [first, timestamp, ssrc] =
                [0, 1, 2].map(|n| u32::from_be_bytes(rtp.as_chunks().0[n]));
            let (nanos, payload) = (word(0) * 1_000_000_000 + word(1), payload.to_vec());
            let packet = Rtp { frame, nanos, sequence: first as u16, timestamp, ssrc, payload };
            match streams.iter_mut().find(|stream| stream[0].ssrc == ssrc) {
                Some(stream) => stream.push(packet),
                None => streams.push(vec![packet]),
            }
        }
        (rest, frame) = (&body[word(2) as usize..], frame + 1);
    }
    streams
}

/// `packets` times 20 ms of a tone, in 16 bits at 8 kHz.
fn wav(hertz: f64, packets: u32) -> Vec<u8> {
    let level = |at| ((TAU * hertz * f64::from(at) / 8000.0 + 0.1).sin() * 9000.0) as i16;
    let data: Vec<u8> = (0..160 * packets).flat_map(|at| level(at).to_le_bytes()).collect();
    let size = |more: u32| (data.len() as u32 + more).to_le_bytes();
    let format = b"WAVEfmt \x10\0\0\0\x01\0\x01\0\x40\x1f\0\0\x80\x3e\0\0\x02\0\x10\0data";
    [b"RIFF", &size(36)[..], format, &size(0), &data].concat()
}

/// A scenario with this `truth` and load entry, among recordings of 5, 10 and 15 packets.
fn scenario(truth: &str, entry: &str) -> Folder {
    let folder = Folder::with_scenario(&format!(
        "version: 1\nseed: 1\nstart: 2026-01-01T00:00:00Z\nparams: {{ clip: a.wav, dir: corpus }}\n\
         outputs: {{ tap: {{ to: 'pcap:tap.pcap', truth: {{ to: 'file:truth.jsonl', {truth} }} }} }}\n\
         load: {{ calls: {{ {entry} }} }}"
    ));
    for (name, packets) in [("a", 5), ("corpus/b", 10), ("corpus/more/c", 15)] {
        folder.write(&format!("{name}.wav"), wav(100.0 * f64::from(packets), packets));
    }
    folder.write("corpus/._b.wav", "left by another system");
    folder.write("corpus/list.tsv", "b.wav\t1\nmore/c.wav\t2\n");
    folder.write("corpus/rows.csv", "t,file\n0,b.wav\n1,more/c.wav\n");
    folder
}

fn calls(count: u32, settings: &str) -> String {
    format!("count: {count}, do: [call: {{ output: tap, {PARTIES}, {settings} }}]")
}

#[test]
fn each_way_of_naming_recordings_plays_them_on_every_agent() {
    let row = |entry: &str| calls(20, "audio: '${row.file}'").replace("count: 20", entry);
    let person = "{ record: { user: cy, ip: 198.18.0.3, audio: corpus/b.wav } }";
    for (entry, lengths) in [
        (calls(20, "audio: a.wav"), &[5][..]),
        (calls(20, "audio: '${clip}'"), &[5]),
        (calls(20, "audio: { choice: [a.wav, corpus/b.wav] }"), &[5, 10]),
        (calls(20, "audio: corpus"), &[10, 15]),
        (calls(20, "audio: { weighted: { a.wav: 1, corpus/more/: 1 } }"), &[5, 15]),
        (calls(20, "audio: { dictionary: corpus/list.tsv }"), &[10, 15]),
        (calls(20, r#"audio: '${dir}/${if(index < 9, "b", "more/c")}.wav'"#), &[10, 15]),
        (calls(20, r#"audio: '${if(index < 9, clip, "corpus/b.wav")}'"#), &[5, 10]),
        (row("count: 20, with: { row: { choice: { rows: corpus/rows.csv } } }"), &[10, 15]),
        (row("replay: { file: corpus/rows.csv, time: t, unit: s }"), &[10, 15]),
        (calls(2, "ring: 0s").replace("{ user: ann, ip: 198.18.0.1 }", person), &[10]),
    ] {
        let folder = scenario("fields: [audio]", &entry);
        assert_eq!(folder.run("--agents 2")["errors"], json!([]), "{entry}");
        let found: BTreeSet<_> = streams(&folder).iter().map(Vec::len).collect();
        assert_eq!(Vec::from_iter(found), lengths, "{entry}");
    }
}

#[test]
fn a_central_actor_waits_for_as_long_as_the_recording_that_an_agent_plays() {
    let call = format!("call: {{ output: tap, {PARTIES}, audio: corpus }}");
    let child = format!("spawn: {{ await: true, do: [{call}] }}");
    let entry = format!("central: true, do: [{{ each: 8, as: n, do: [{call}, {child}] }}]");
    let folder = scenario("fields: []", &entry);
    folder.run("--agents 2");
    let mut times = Vec::from_iter(streams(&folder).iter().flatten().map(|packet| packet.nanos));
    times.sort_unstable();
    assert!(times.len() > 2 * 16 * 10);
    assert!(times.windows(3).all(|near| near[2] - near[0] == 20_000_000), "a gap or an overlap");
}

#[test]
fn bad_settings_and_files_are_refused_with_their_place() {
    for (settings, message) in [
        ("audio: { choice: [a.wav, gone.wav] }", "cannot read `gone.wav`: there is no such file"),
        ("audio: { dictionary: corpus/bad.tsv }", "cannot read `corpus/gone.wav`"),
        ("audio: cut.wav", "cut short, at 56 of 1600 bytes"),
        ("audio: corpus/list.tsv", "does not begin as a RIFF WAV file"),
        ("audio: empty", "has no `.wav` files"),
        ("audio: 'take${index}'", "cannot tell which recordings"),
        ("audio: { say: 'call ${index}' }", "reads no variable"),
        ("audio: { say: { text: hi, voice: --help } }", "not the name of a voice"),
        ("loss: 5", "a share from 0% to 100%"),
        ("loss: { share: 90%, burst: 2 }", "`burst` is at least 9.00"),
        ("delay: 40", "give it a unit"),
        ("delay: 2m", "at most 60s"),
        ("codec: { choice: [pcmu, opus] }", "unknown codec `opus`"),
        ("outcome: engaged", "unknown outcome"),
        ("dtmf: 12x", "'x' is not one of the keys"),
        ("dtmf: { digits: 1, gap: 0s }", "`gap` is at least 40ms"),
        ("rtcp: 0s", "20ms or more"),
        ("rtp: { sequence: 65536 }", "from 0 to 65535"),
    ] {
        let folder = scenario("fields: []", &calls(1, settings));
        folder.write("cut.wav", &wav(500.0, 5)[..100]);
        folder.write("corpus/bad.tsv", "b.wav\ngone.wav\n");
        folder.write("empty/notes.txt", "");
        let ended = folder.throng("run scenario.yaml --fast --out out");
        ended.expect(2).says(message).says("scenario.yaml:6:");
        assert!(!folder.path("out/tap.pcap").exists());
    }
}

#[test]
fn speech_without_espeak_says_what_is_missing() {
    let folder = scenario("fields: []", &calls(1, "audio: { say: Hello }"));
    let mut command = folder.command("check scenario.yaml");
    command.env("PATH", folder.path("none")).env("XDG_CACHE_HOME", folder.path("cache"));
    let ended = crate::support::Ended::from(command.output().unwrap());
    ended.expect(2).says("espeak-ng is not installed");
}

#[test]
fn a_looped_clip_steps_evenly_through_both_wraps_and_through_loss() {
    let start = "rtp: { sequence: 65520, timestamp: 4294965696 }";
    // With no truth and no loss, a call takes a shorter path.
    for (loss, least, most) in [("ring: 0s", 150, 150), ("loss: 20%", 100, 140)] {
        let entry = calls(1, &format!("audio: clip.wav, length: 3s, {start}, {loss}"));
        let folder = scenario("", &entry);
        let plain =
            folder.text("scenario.yaml").replace(", truth: { to: 'file:truth.jsonl',  }", "");
        assert!(!plain.contains("truth"));
        folder.write("scenario.yaml", plain);
        folder.write("clip.wav", wav(437.3, 50));
        folder.run("");
        let (streams, mut clip) = (streams(&folder), BTreeMap::new());
        assert_eq!(streams.len(), 2);
        for stream in &streams {
            assert!((least..=most).contains(&stream.len()), "{}", stream.len());
            for packet in stream {
                let number = (packet.nanos % 100_000_000_000 / 20_000_000) as u32;
                assert_eq!(packet.sequence, 65520u16.wrapping_add(number as u16));
                assert_eq!(packet.timestamp, (160 * number).wrapping_sub(1600));
                assert_eq!(*clip.entry(number % 50).or_insert(&packet.payload), &packet.payload);
            }
        }
        assert_eq!(BTreeSet::from_iter(clip.values()).len(), 50);
    }
}

#[test]
fn frames_and_truth_match_one_to_one_and_lost_frames_are_labelled() {
    let entry = calls(20, "length: 4s, loss: 5%, delay: 'normal(40ms, 15ms)', rtcp: 1s, dtmf: 42");
    let folder = scenario("fields: [speaker, role, call, codec], per_packet: true", &entry);
    let frames = Counts::of(&folder.run("--agents 2"), "tap").sent;
    let (lost, kept): (Vec<Value>, Vec<Value>) =
        folder.lines("out/truth.jsonl").into_iter().partition(|line| line["fault"] == "drop");
    assert!(kept.iter().map(|line| line["seq"].as_u64().unwrap()).eq(0..frames));
    assert!(lost.iter().all(|line| line["seq"].is_null()));
    assert!((320..480).contains(&lost.len()), "{} of 8000", lost.len());
    let all = || kept.iter().chain(&lost);
    assert_eq!(BTreeSet::from_iter(all().map(|line| text_of(&line["id"]))).len(), all().count());

    let streams = streams(&folder);
    assert_eq!(streams.len(), 40);
    for stream in streams {
        for packet in &stream {
            let line = &kept[packet.frame];
            assert!(line["ssrc"] == packet.ssrc && line["rtp_seq"] == packet.sequence, "{line}");
        }
        let lines = Vec::from_iter(all().filter(|line| line["ssrc"] == stream[0].ssrc));
        let numbers = BTreeSet::from_iter(lines.iter().map(|line| line["rtp_seq"].as_u64()));
        assert_eq!((lines.len(), numbers.len()), (200, 200));
        let told = Vec::from_iter(lines.iter().filter(|line| line.get("speaker").is_some()));
        assert_eq!(told.len(), 1);
        let facts = ["speaker", "role", "codec"].map(|field| text_of(&told[0][field]));
        assert!(matches!(facts, ["ann", "caller", "pcmu"] | ["bob", "callee", "pcmu"]));
    }
}

#[test]
fn facts_are_told_once_and_the_nearest_annotation_wins() {
    let told = |fields: &str, settings: &str| {
        let entry = calls(1, &format!("length: 1s, annotate: {{ mood: calm }}, {settings}"));
        let entry = entry.replace("user: bob", "user: bob, annotate: { mood: cross, speaker: 7 }");
        let folder = scenario(&format!("fields: [{fields}]"), &entry);
        folder.run("");
        let lines = folder.lines("out/truth.jsonl");
        json!(Vec::from_iter(lines.iter().map(|line| {
            Vec::from_iter(["seq"].into_iter().chain(fields.split(", ")).map(|field| &line[field]))
        })))
    };
    assert_eq!(told("call, codec", "id: x, codec: g722"), json!([[0, "x", "g722"]]));
    assert_eq!(told("speaker, mood", "id: x"), json!([[5, "ann", "calm"], [6, 7, "cross"]]));
    assert_eq!(told("speaker, outcome", "outcome: busy"), json!([[0, "ann", "busy"]]));
}

#[test]
fn a_delay_sees_variables_and_its_packets_outlive_the_run() {
    let entry = calls(1, "length: 1m, delay: 'uniform(lag, lag + 1ms)'");
    let folder = scenario("fields: []", &format!("with: {{ lag: 300ms }}, {entry}"));
    folder.run("--duration 1s");
    let streams = streams(&folder);
    assert_eq!(Vec::from_iter(streams.iter().map(Vec::len)), [50, 50]);
    for (number, packet) in (0..).zip(&streams[0]) {
        assert_eq!(packet.nanos % 100_000_000_000 / 1_000_000, 300 + 20 * number);
    }
}

#[test]
fn recordings_are_the_same_everywhere() {
    let settings = "audio: { choice: [a.wav, corpus] }, codec: { choice: [pcma, g722] }, \
                    loss: { share: 9%, burst: 2 }, delay: 'exponential(30ms)', rtcp: 50ms, dtmf: 1";
    let folder = scenario("fields: [audio, call], per_packet: true", &calls(30, settings));
    let [alone, shared] = ["--threads 1", "--agents 3 --threads 2"].map(|arguments| {
        folder.run(arguments);
        let files = ["out/tap.pcap", "out/truth.jsonl"].map(|name| folder.bytes(name));
        std::fs::remove_dir_all(folder.path("out")).unwrap();
        files
    });
    assert!(alone[0].len() > 100_000 && alone == shared);
}
