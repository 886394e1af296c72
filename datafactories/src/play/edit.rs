//! The places in a frame that change with its addresses.
//!
//! A checksum is adjusted by the change in what it covers (RFC 1624), so no payload is read, and
//! a datagram in fragments comes out right without being put together.

use std::collections::HashMap;
use std::net::IpAddr;

use super::layout::{ICMP, ICMPV6, Packet, UDP, UDP_LITE, address_at, word};

/// This is more edits than any frame needs: an ICMP redirect, with the packet that it quotes, has
/// nine.
pub const MAX_EDITS: usize = 16;

#[derive(Clone, Copy)]
pub enum Edit {
    /// `host` is a position in [`Hosts::all`].
    Address { at: u32, host: u32 },
    /// `covers` has a bit for each earlier edit of the frame that it includes.
    Checksum { at: u32, covers: u16, never_zero: bool },
}

/// The unicast addresses of a capture, in the order of their first appearance.
#[derive(Default)]
pub struct Hosts {
    pub all: Vec<IpAddr>,
    numbers: HashMap<IpAddr, u32>,
}

impl Hosts {
    pub fn number(&self, address: IpAddr) -> Option<usize> {
        self.numbers.get(&address).map(|number| *number as usize)
    }
}

/// Lists the edits of one frame. Each method gives the bits of those that it added.
pub struct Finder<'a> {
    frame: &'a [u8],
    hosts: &'a mut Hosts,
    edits: &'a mut Vec<Edit>,
    first: usize,
}

impl<'a> Finder<'a> {
    pub fn new(frame: &'a [u8], hosts: &'a mut Hosts, edits: &'a mut Vec<Edit>) -> Self {
        Self { frame, hosts, first: edits.len(), edits }
    }

    pub fn arp(&mut self, start: usize) -> u16 {
        const ETHERNET_AND_IPV4: [u8; 4] = [0x08, 0x00, 6, 4];
        if self.frame.get(start + 2..start + 6) != Some(&ETHERNET_AND_IPV4) {
            return 0;
        }
        self.address(start + 14, false) | self.address(start + 24, false)
    }

    /// Adds the edits of an IP packet. It is `quoted` if it is the copy inside an ICMP message.
    pub fn packet(&mut self, packet: &Packet, quoted: bool) -> u16 {
        let [from, to] = packet.ends().map(|at| self.address(at, packet.v6));
        let header = if packet.v6 { 0 } else { self.checksum(packet.start + 10, from | to, false) };
        let mut added = from | to | header;
        if let Some(at) = packet.checksum_at(self.frame) {
            let pseudo = match (packet.protocol, packet.routed_to) {
                (ICMP, _) => 0,
                (_, Some(_)) => from,
                (_, None) => from | to,
            };
            let inside = if quoted { 0 } else { self.icmp(packet) };
            added |= self.checksum(at, pseudo | inside, [UDP, UDP_LITE].contains(&packet.protocol));
        }
        added
    }

    /// The addresses in errors, redirects and neighbour discovery.
    fn icmp(&mut self, packet: &Packet) -> u16 {
        let (whole, body) = (self.frame, packet.body);
        self.frame = &whole[..packet.end.min(whole.len())];
        let added = match (packet.protocol, word(self.frame, body) >> 8) {
            (ICMP, 3 | 4 | 11 | 12) | (ICMPV6, 1..=4) => self.quote(body + 8, packet.v6),
            (ICMP, 5) => self.address(body + 4, false) | self.quote(body + 8, false),
            (ICMPV6, 135 | 136) => self.address(body + 8, true),
            (ICMPV6, 137) => self.address(body + 8, true) | self.address(body + 24, true),
            _ => 0,
        };
        self.frame = whole;
        added
    }

    fn quote(&mut self, start: usize, v6: bool) -> u16 {
        Packet::read(self.frame, start, v6).map_or(0, |packet| self.packet(&packet, true))
    }

    pub fn address(&mut self, at: usize, v6: bool) -> u16 {
        let is_host = |ip: &IpAddr| {
            !ip.is_multicast() && !ip.is_unspecified() && *ip != IpAddr::from([255; 4])
        };
        let Some(address) = address_at(self.frame, at, v6).filter(is_host) else { return 0 };
        let Hosts { all, numbers } = &mut *self.hosts;
        let host = *numbers.entry(address).or_insert_with(|| {
            all.push(address);
            all.len() as u32 - 1
        });
        self.add(Edit::Address { at: at as u32, host })
    }

    fn checksum(&mut self, at: usize, covers: u16, never_zero: bool) -> u16 {
        if covers == 0 { 0 } else { self.add(Edit::Checksum { at: at as u32, covers, never_zero }) }
    }

    fn add(&mut self, edit: Edit) -> u16 {
        self.edits.push(edit);
        1 << (self.edits.len() - 1 - self.first)
    }
}
