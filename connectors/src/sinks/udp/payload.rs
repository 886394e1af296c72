//! Finds the UDP payload of an Ethernet frame.

const ETHERTYPE_IPV4: u16 = 0x0800;
const ETHERTYPE_IPV6: u16 = 0x86dd;
const ETHERTYPE_VLAN: u16 = 0x8100;
const ETHERTYPE_OUTER_VLAN: u16 = 0x88a8;
const PROTOCOL_UDP: u8 = 17;
/// Hop-by-hop, routing and destination options share one layout (RFC 8200 section 4).
const IPV6_EXTENSIONS: [u8; 3] = [0, 43, 60];
/// The "more fragments" flag and the fragment offset (RFC 791).
const IPV4_FRAGMENT_BITS: u16 = 0x3fff;

/// `None` for another protocol, a fragment or a truncated frame.
pub(super) fn udp_payload(frame: &[u8]) -> Option<&[u8]> {
    let mut rest = frame.get(12..)?;
    while matches!(u16_at(rest, 0)?, ETHERTYPE_VLAN | ETHERTYPE_OUTER_VLAN) {
        rest = rest.get(4..)?;
    }
    let datagram = match u16_at(rest, 0)? {
        ETHERTYPE_IPV4 => udp_in_ipv4(rest.get(2..)?)?,
        ETHERTYPE_IPV6 => udp_in_ipv6(rest.get(2..)?)?,
        _ => return None,
    };
    // UDP's own length leaves out the padding of a short Ethernet frame.
    datagram.get(8..usize::from(u16_at(datagram, 4)?))
}

fn udp_in_ipv4(packet: &[u8]) -> Option<&[u8]> {
    let header_length = usize::from(packet.first()? & 0x0f) * 4;
    let whole = u16_at(packet, 6)? & IPV4_FRAGMENT_BITS == 0;
    if header_length < 20 || !whole || *packet.get(9)? != PROTOCOL_UDP {
        return None;
    }
    packet.get(header_length..)
}

fn udp_in_ipv6(packet: &[u8]) -> Option<&[u8]> {
    let mut next_header = *packet.get(6)?;
    let mut rest = packet.get(40..)?;
    while IPV6_EXTENSIONS.contains(&next_header) {
        next_header = *rest.first()?;
        rest = rest.get((usize::from(*rest.get(1)?) + 1) * 8..)?;
    }
    (next_header == PROTOCOL_UDP).then_some(rest)
}

fn u16_at(bytes: &[u8], offset: usize) -> Option<u16> {
    Some(u16::from_be_bytes(*bytes.get(offset..)?.first_chunk()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MACS: &[u8] = &[2; 12];
    const TAG: &[u8] = &[0x81, 0, 0, 7];
    const UDP: &[u8] = &[0, 1, 0, 2, 0, 10, 0, 0, b'h', b'i'];

    fn ipv4(flags: u8, protocol: u8) -> Vec<u8> {
        [&[8, 0, 0x45, 0, 0, 30, 0, 0, flags, 0, 64, protocol, 0, 0][..], &[1; 8]].concat()
    }

    fn ipv6(next_header: u8) -> Vec<u8> {
        [&[0x86, 0xdd, 0x60, 0, 0, 0, 0, 10, next_header, 64][..], &[1; 32]].concat()
    }

    #[test]
    fn finds_the_payload_of_a_whole_frame_and_of_no_truncated_one() {
        let hop_by_hop = [17, 0, 1, 4, 0, 0, 0, 0];
        for frame in [
            [MACS, &ipv4(0x40, 17), UDP].concat(),
            [MACS, TAG, &ipv4(0, 17), UDP].concat(),
            [MACS, &ipv6(17), UDP].concat(),
            [MACS, TAG, TAG, &ipv6(0), &hop_by_hop, UDP].concat(),
        ] {
            assert_eq!(udp_payload(&frame), Some(&b"hi"[..]));
            assert_eq!(udp_payload(&[&frame[..], &[0; 16]].concat()), Some(&b"hi"[..]));
            assert!((0..frame.len()).all(|length| udp_payload(&frame[..length]).is_none()));
        }
    }

    #[test]
    fn refuses_fragments_and_other_protocols() {
        for network in [ipv4(0x20, 17), ipv4(0, 6), ipv6(6), ipv6(44), vec![8, 6]] {
            assert_eq!(udp_payload(&[MACS, &network, UDP].concat()), None);
        }
    }
}
