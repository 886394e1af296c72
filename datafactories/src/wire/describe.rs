//! A frame in one line, for previews.

use std::net::{IpAddr, SocketAddr};

use pnet::packet::Packet;
use pnet::packet::ethernet::{EtherTypes, EthernetPacket};
use pnet::packet::ipv4::Ipv4Packet;
use pnet::packet::ipv6::Ipv6Packet;
use pnet::packet::udp::UdpPacket;

use super::sip;

pub fn describe(frame: &[u8]) -> String {
    format!("{} ({} bytes)", datagram(frame).unwrap_or_else(|| "a frame".into()), frame.len())
}

fn datagram(frame: &[u8]) -> Option<String> {
    let ethernet = EthernetPacket::new(frame)?;
    let (from, to, segment): (IpAddr, IpAddr, _) = if ethernet.get_ethertype() == EtherTypes::Ipv4 {
        let ip = Ipv4Packet::new(ethernet.payload())?;
        (
            ip.get_source().octets().into(),
            ip.get_destination().octets().into(),
            ip.payload().to_vec(),
        )
    } else {
        let ip = Ipv6Packet::new(ethernet.payload())?;
        (
            ip.get_source().octets().into(),
            ip.get_destination().octets().into(),
            ip.payload().to_vec(),
        )
    };
    let udp = UdpPacket::new(&segment)?;
    let content = match udp.payload() {
        text if udp.get_destination() == sip::PORT => {
            String::from_utf8_lossy(text).lines().next()?.to_owned()
        }
        [_, 200, ..] => "RTCP sender report".into(),
        [_, kind, high, low, ..] => {
            format!("RTP type {} sequence {}", kind & 0x7f, u16::from_be_bytes([*high, *low]))
        }
        _ => "UDP".into(),
    };
    Some(format!(
        "{} > {}  {content}",
        SocketAddr::new(from, udp.get_source()),
        SocketAddr::new(to, udp.get_destination())
    ))
}
