//! Both directions of a TCP connection (RFC 9293) as whole Ethernet frames.
//!
//! Nothing is lost, reordered or delayed. The receiver acknowledges every second segment, and the
//! rest with its own next segment or at [`Connection::acknowledge`], so the window never fills.

use pnet::packet::ip::IpNextHeaderProtocols;
use pnet::packet::tcp::TcpFlags::{ACK, FIN, PSH, SYN};

use super::checksum;
use super::ip::{Host, Path};

const HEADER: usize = 20;
const WINDOW: u16 = u16::MAX;
/// Ethernet pads a frame to this length, not counting its check sequence.
const SHORTEST_FRAME: usize = 60;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Client,
    Server,
}

impl Side {
    fn other(self) -> Self {
        if self == Self::Client { Self::Server } else { Self::Client }
    }
}

/// Where frames go.
pub trait Frames {
    /// `write` appends one frame.
    fn add(&mut self, write: impl FnOnce(&mut Vec<u8>));
}

pub struct Connection {
    ends: [End; 2],
    /// What an MTU of 1500 leaves for a segment.
    mss: u16,
}

struct End {
    path: Path,
    ports: [u16; 2],
    sequence: u32,
    /// Segments that it has received and not acknowledged.
    unacknowledged: u8,
}

impl Connection {
    /// Ports and initial sequence numbers are the client's and then the server's. `None` if the
    /// addresses are of different families.
    pub fn new(client: &Host, server: &Host, ports: [u16; 2], first: [u32; 2]) -> Option<Self> {
        let end = |from, to, ports, sequence| {
            let path = Path::new(from, to, IpNextHeaderProtocols::Tcp)?;
            Some(End { path, ports, sequence, unacknowledged: 0 })
        };
        let ends = [
            end(client, server, ports, first[0])?,
            end(server, client, [ports[1], ports[0]], first[1])?,
        ];
        Some(Self { ends, mss: if client.ip.is_ipv4() { 1460 } else { 1440 } })
    }

    fn mss(&self) -> usize {
        self.mss.into()
    }

    pub fn open(&mut self, frames: &mut impl Frames) {
        self.segment(Side::Client, SYN, &[], frames);
        self.segment(Side::Server, SYN | ACK, &[], frames);
        self.segment(Side::Client, ACK, &[], frames);
    }

    /// One write by `from`, in as many segments as it takes. `cut` says how much to send of a full
    /// segment that is not the last, if not all.
    #[inline]
    pub fn send(
        &mut self,
        from: Side,
        mut bytes: &[u8],
        cut: impl Fn(&[u8]) -> Option<usize>,
        frames: &mut impl Frames,
    ) {
        while !bytes.is_empty() {
            let length = match bytes.split_at_checked(self.mss()) {
                Some((full, [_, ..])) => cut(full).filter(|at| *at > 0).unwrap_or(full.len()),
                _ => bytes.len(),
            };
            let (payload, rest) = bytes.split_at(length);
            self.segment(from, if rest.is_empty() { PSH | ACK } else { ACK }, payload, frames);
            let unacknowledged = &mut self.ends[from.other() as usize].unacknowledged;
            *unacknowledged += 1;
            if *unacknowledged == 2 {
                self.segment(from.other(), ACK, &[], frames);
            }
            bytes = rest;
        }
    }

    /// Acknowledges every segment that has not yet been acknowledged.
    #[inline]
    pub fn acknowledge(&mut self, frames: &mut impl Frames) {
        for side in [Side::Client, Side::Server] {
            if self.ends[side as usize].unacknowledged > 0 {
                self.segment(side, ACK, &[], frames);
            }
        }
    }

    pub fn close(&mut self, first: Side, frames: &mut impl Frames) {
        self.segment(first, FIN | ACK, &[], frames);
        self.segment(first.other(), FIN | ACK, &[], frames);
        self.segment(first, ACK, &[], frames);
    }

    #[inline]
    fn segment(&mut self, from: Side, flags: u8, payload: &[u8], frames: &mut impl Frames) {
        let received = if flags & ACK == 0 { 0 } else { self.ends[from.other() as usize].sequence };
        let end = &mut self.ends[from as usize];
        let mut header = [0; HEADER + 4];
        let mut length = HEADER;
        if flags & SYN != 0 {
            let [high, low] = self.mss.to_be_bytes();
            header[HEADER..].copy_from_slice(&[2, 4, high, low]);
            length += 4;
        }
        header[..4].copy_from_slice(end.ports.map(u16::to_be_bytes).as_flattened());
        header[4..8].copy_from_slice(&end.sequence.to_be_bytes());
        header[8..12].copy_from_slice(&received.to_be_bytes());
        header[12..14].copy_from_slice(&[(length as u8 / 4) << 4, flags]);
        header[14..16].copy_from_slice(&WINDOW.to_be_bytes());
        let total = (length + payload.len()) as u16;
        let sum = end.path.pseudo_sum + u32::from(total) + checksum::sum(&header);
        let check = checksum::finish(sum + checksum::sum(payload));
        header[16..18].copy_from_slice(&check.to_be_bytes());
        frames.add(|out| {
            let start = out.len();
            end.path.write(total, out);
            out.extend_from_slice(&header);
            out.truncate(out.len() - header.len() + length);
            out.extend_from_slice(payload);
            out.resize(out.len().max(start + SHORTEST_FRAME), 0);
        });
        let used = payload.len() as u32 + u32::from(flags & (SYN | FIN) != 0);
        (end.sequence, end.unacknowledged) = (end.sequence.wrapping_add(used), 0);
    }
}

#[cfg(test)]
mod tests {
    use etherparse::{NetHeaders, PacketHeaders, TransportHeader};

    use super::*;

    impl Frames for Vec<Vec<u8>> {
        fn add(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
            write(self.push_mut(Vec::new()));
        }
    }

    #[test]
    fn messages_around_the_mss_reassemble_across_the_wrap() {
        for ends in [["198.18.0.1", "198.19.0.1"], ["2001:db8::1", "2001:db8::2"]] {
            let [client, server] =
                ends.map(|ip| Host::from(ip.parse::<std::net::IpAddr>().unwrap()));
            let first = 0u32.wrapping_sub(20);
            let mut tcp = Connection::new(&client, &server, [40000, 5222], [first; 2]).unwrap();
            let (mut frames, mut written, mss) = (Vec::new(), Vec::new(), tcp.mss());
            tcp.open(&mut frames);
            for length in [1, mss - 1, mss, mss + 1, 70_000] {
                let message = Vec::from_iter((0..length).map(|at| (at % 251) as u8));
                for side in [Side::Client, Side::Server] {
                    tcp.send(side, &message, |_| None, &mut frames);
                    tcp.acknowledge(&mut frames);
                }
                written.extend(message);
            }
            tcp.close(Side::Client, &mut frames);

            let (mut next, mut read) = ([first; 2], [Vec::new(), Vec::new()]);
            for frame in &frames {
                let parsed = PacketHeaders::from_ethernet_slice(frame).unwrap();
                let Some(TransportHeader::Tcp(tcp)) = parsed.transport else { panic!("not TCP") };
                let (payload, side) =
                    (parsed.payload.slice(), usize::from(tcp.source_port == 5222));
                let expected = match parsed.net.unwrap() {
                    NetHeaders::Ipv4(ip, _) => tcp.calc_checksum_ipv4(&ip, payload),
                    NetHeaders::Ipv6(ip, _) => tcp.calc_checksum_ipv6(&ip, payload),
                    other => panic!("{other:?}"),
                };
                assert_eq!(tcp.checksum, expected.unwrap());
                assert_eq!(tcp.sequence_number, next[side]);
                assert!(!tcp.ack || tcp.acknowledgment_number == next[1 - side]);
                let used = payload.len() as u32 + u32::from(tcp.syn || tcp.fin);
                next[side] = next[side].wrapping_add(used);
                read[side].extend_from_slice(payload);
            }
            assert!(read[0] == written && read[1] == written);
            let lengths = || frames.iter().map(Vec::len);
            assert_eq!((lengths().min() >= Some(60), lengths().max()), (true, Some(1514)));
        }
    }
}
