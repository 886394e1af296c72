//! Captures to play: packets built by etherparse, in files laid out from the formats' drafts.

use etherparse::{IpNumber, Ipv4Header, PacketBuilder, PacketBuilderStep, ip_number};

pub const MILLISECOND: u64 = 1_000_000;
/// In 2020, with all nine digits in use.
pub const EPOCH: u64 = 1_600_000_000_955_677_809;
pub const CLIENT: [u8; 4] = [10, 0, 0, 1];
pub const SERVER: [u8; 4] = [192, 168, 77, 200];
pub const CLIENT6: [u8; 16] = 0xfd00_0000_0000_0000_0000_0000_0000_0001_u128.to_be_bytes();
pub const SERVER6: [u8; 16] = 0xfd00_1234_0000_0000_ffff_0000_0000_0002_u128.to_be_bytes();
const MACS: [[u8; 6]; 2] = [[2, 0, 0, 0, 0, 1], [2, 0, 0, 0, 0, 2]];

/// A time in nanoseconds, and a frame.
pub type Timed = (u64, Vec<u8>);

/// A millisecond apart.
pub fn timed(frames: impl IntoIterator<Item = Vec<u8>>) -> Vec<Timed> {
    (0..).map(|number| EPOCH + number * MILLISECOND).zip(frames).collect()
}

#[derive(Clone, Copy)]
pub struct Pcap {
    pub big_endian: bool,
    pub nanoseconds: bool,
    pub link: u32,
    pub snap: usize,
}

pub const PCAP: Pcap = Pcap { big_endian: false, nanoseconds: true, link: 1, snap: 262_144 };

impl Pcap {
    pub fn of(self, frames: &[Timed]) -> Vec<u8> {
        let word = if self.big_endian { u32::to_be_bytes } else { u32::to_le_bytes };
        let (magic, unit) = if self.nanoseconds { (0xa1b2_3c4d, 1) } else { (0xa1b2_c3d4, 1000) };
        let version = if self.big_endian { 0x0002_0004 } else { 0x0004_0002 };
        let mut file = [magic, version, 0, 0, self.snap as u32, self.link].map(word).concat();
        for (time, frame) in frames {
            let kept = frame.len().min(self.snap);
            let head = [
                time / 1_000_000_000,
                time % 1_000_000_000 / unit,
                kept as u64,
                frame.len() as u64,
            ];
            file.extend(head.map(|field| word(field as u32)).concat());
            file.extend(&frame[..kept]);
        }
        file
    }
}

/// A big-endian pcapng section with one Ethernet interface that counts in nanoseconds.
pub fn big_endian_pcapng(frames: &[Timed]) -> Vec<u8> {
    let block = |kind: u32, words: &[u32], data: &[u8]| {
        let length = 12 + 4 * words.len() + data.len().next_multiple_of(4);
        let head = [kind, length as u32].into_iter().chain(words.iter().copied());
        let mut block: Vec<u8> = head.flat_map(u32::to_be_bytes).chain(data.to_vec()).collect();
        block.resize(length - 4, 0);
        [block, (length as u32).to_be_bytes().into()].concat()
    };
    let mut file = block(0x0a0d_0d0a, &[0x1a2b_3c4d, 1 << 16, !0, !0], &[]);
    file.extend(block(1, &[1 << 16, 0, 0x0009_0001, 9 << 24, 0], &[]));
    for (time, frame) in frames {
        let length = frame.len() as u32;
        file.extend(block(6, &[0, (time >> 32) as u32, *time as u32, length, length], frame));
    }
    file
}

/// The frames of a pcap file that Throng wrote.
pub fn frames_of(file: &[u8]) -> Vec<Timed> {
    let (mut rest, mut frames) = (&file[24..], Vec::new());
    while !rest.is_empty() {
        let [seconds, nanos, length] =
            [0, 4, 8].map(|at| u64::from(u32::from_le_bytes(rest[at..at + 4].try_into().unwrap())));
        let (frame, after) = rest[16..].split_at(length as usize);
        frames.push((seconds * 1_000_000_000 + nanos, frame.to_vec()));
        rest = after;
    }
    frames
}

fn ethernet() -> PacketBuilderStep<etherparse::Ethernet2Header> {
    PacketBuilder::ethernet2(MACS[0], MACS[1])
}

fn framed(kind: u16, parts: &[&[u8]]) -> Vec<u8> {
    [&MACS[1], &MACS[0], &kind.to_be_bytes()[..], &parts.concat()].concat()
}

/// Builders of different layers have no trait in common.
macro_rules! built {
    ($builder:expr, $payload:expr) => {{
        let mut frame = Vec::new();
        $builder.write(&mut frame, $payload).unwrap();
        frame
    }};
}

fn ip(v6: bool) -> PacketBuilderStep<etherparse::IpHeaders> {
    if v6 { ethernet().ipv6(CLIENT6, SERVER6, 64) } else { ethernet().ipv4(CLIENT, SERVER, 64) }
}

pub fn udp(v6: bool, payload: &[u8]) -> Vec<u8> {
    built!(ip(v6).udp(40_000, 40_001), payload)
}

/// The last data of a connection, whose sequence numbers are about to wrap.
pub fn last_tcp(v6: bool, payload: &[u8]) -> Vec<u8> {
    built!(ip(v6).tcp(40_002, 40_003, u32::MAX - 2000, 65_535).ack(1).psh().fin(), payload)
}

fn ipv4(protocol: IpNumber, body: &[u8], change: impl FnOnce(&mut Ipv4Header)) -> Vec<u8> {
    let mut header = Ipv4Header::new(0, 64, protocol, CLIENT, SERVER).unwrap();
    change(&mut header);
    header.set_payload_len(body.len()).unwrap();
    header.header_checksum = header.calc_header_checksum();
    framed(0x0800, &[&header.to_bytes(), body])
}

fn ipv6(next: u8, parts: &[&[u8]]) -> Vec<u8> {
    let [high, low] = (parts.concat().len() as u16).to_be_bytes();
    framed(0x86dd, &[&[0x60, 0, 0, 0, high, low, next, 64], &CLIENT6, &SERVER6, &parts.concat()])
}

/// Sound frames of many kinds between the two clients and servers, with the group addresses last.
pub fn assortment() -> Vec<Vec<u8>> {
    let [short, short6] = [false, true].map(|v6| udp(v6, b"odd"));
    let [long, long6] = [false, true].map(|v6| udp(v6, &[7; 1001]));
    let fragment = |range: std::ops::Range<usize>| {
        ipv4(ip_number::UDP, &long[34..][range.clone()], |header| {
            (header.dont_fragment, header.more_fragments) = (false, range.start == 0);
            header.fragment_offset = (range.start as u16 / 8).try_into().unwrap();
        })
    };
    let back = |v6| match v6 {
        true => ethernet().ipv6(SERVER6, CLIENT6, 64),
        false => ethernet().ipv4(SERVER, CLIENT, 64),
    };
    // A segment routing header, on a packet that has one stop to make before the server.
    let stop = 0xfd00_0000_0000_0000_0000_0000_0000_0099_u128.to_be_bytes();
    let beyond = built!(ethernet().ipv6(CLIENT6, stop, 64).udp(40_000, 40_001), b"far");
    let route = [&[17, 4, 4, 1, 1, 0, 0, 0][..], &stop, &SERVER6].concat();
    vec![
        built!(ip(false).tcp(40_002, 40_003, 100, 8192).syn(), &[]),
        built!(back(false).tcp(40_003, 40_002, 500, 8192).syn().ack(101), &[]),
        built!(ip(false).tcp(40_002, 40_003, 101, 8192).ack(501), b"hello"),
        built!(ip(true).tcp(40_002, 40_003, 100, 8192).syn(), &[]),
        short.clone(),
        short6.clone(),
        framed(0x88a8, &[&[0, 5, 0x81, 0, 0, 7, 8, 0], &short[14..]]),
        framed(0x8847, &[&[0, 1, 1, 64], &short[14..]]),
        ipv4(ip_number::UDP, &short[34..], |header| header.options = [148, 4, 0, 0].into()),
        fragment(0..512),
        fragment(512..1009),
        ipv6(44, &[&[17, 0, 0, 1, 0, 0, 0, 9], &long6[54..][..512]]),
        ipv6(44, &[&[17, 0, 2, 0, 0, 0, 0, 9], &long6[54..][512..]]),
        ipv6(0, &[&[17, 0, 1, 4, 0, 0, 0, 0], &short6[54..]]),
        ipv6(43, &[&route, &beyond[54..]]),
        built!(ip(false).icmpv4_echo_request(1, 1), b"ping"),
        built!(ip(true).icmpv6_echo_request(1, 1), b"ping"),
        built!(back(false).icmpv4_raw(3, 3, [0; 4]), &short[14..]),
        built!(back(true).icmpv6_raw(1, 4, [0; 4]), &short6[14..]),
        built!(ip(true).icmpv6_raw(135, 0, [0; 4]), &SERVER6),
        framed(0x0806, &[&[0, 1, 8, 0, 6, 4, 0, 1], &MACS[0], &CLIENT, &[0; 6], &SERVER]),
        built!(ethernet().ipv4(CLIENT, [239, 1, 2, 3], 8).udp(40_000, 40_001), b"group"),
        built!(ethernet().ipv4([0; 4], [255; 4], 8).udp(40_000, 40_001), b"all"),
    ]
}

/// A scenario that plays `in.pcap` to `out/out.pcap` from the Unix epoch on.
pub fn playing(load: &str, keys: &str) -> String {
    format!(
        "version: 1\nseed: 1\nstart: 1970-01-01T00:00:00Z\n\
         outputs: {{ tap: {{ to: 'pcap:out.pcap' }} }}\n\
         load:\n  copies:\n    {load}\n    do:\n      - play: {{ output: tap, file: in.pcap, {keys} }}\n"
    )
}
