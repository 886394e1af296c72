//! Splits a TCP packet that was captured before segmentation offload, or after its reverse.

use super::layout::{Packet, TCP, set_word, word};

const FIN: u8 = 0x01;
const SYN: u8 = 0x02;
const PSH: u8 = 0x08;
const URG: u8 = 0x20;
const CWR: u8 = 0x80;

/// The frames that a network card would have sent, or `None` if it could not have split this.
pub fn split(frame: &[u8], packet: &Packet, mtu: usize) -> Option<Vec<Vec<u8>>> {
    let Packet { v6, start, body: tcp, end, .. } = *packet;
    let header = frame.get(tcp..tcp + 20)?;
    let headers = tcp + usize::from(header[12] >> 4) * 4;
    let room = mtu.checked_sub(headers - start).filter(|room| *room > 0)?;
    let is_plain = packet.protocol == TCP && packet.fragment.is_none() && header[13] & SYN == 0;
    let data = frame.get(headers..end).filter(|_| is_plain && headers >= tcp + 20)?;
    let sequence = u32::from_be_bytes(*header[4..].first_chunk()?);
    let segment = |(number, chunk): (usize, &[u8])| {
        let (mut out, before) = ([&frame[..headers], chunk].concat(), number * room);
        let end = out.len();
        set_length(&mut out, packet, end);
        if !v6 {
            set_word(&mut out, start + 4, word(frame, start + 4).wrapping_add(number as u16));
        }
        out[tcp + 4..tcp + 8].copy_from_slice(&sequence.wrapping_add(before as u32).to_be_bytes());
        if number > 0 {
            out[tcp + 13] &= !CWR;
        }
        if before + chunk.len() < data.len() {
            out[tcp + 13] &= !(FIN | PSH);
        }
        if header[13] & URG != 0 {
            let urgent = usize::from(word(header, 18)).saturating_sub(before);
            set_word(&mut out, tcp + 18, urgent as u16);
            out[tcp + 13] &= if urgent == 0 { !URG } else { !0 };
        }
        Packet { end, ..*packet }.repair(&mut out);
        out
    };
    Some(data.chunks(room).enumerate().map(segment).collect())
}

/// Makes the IP header say that the packet ends at `end`.
pub fn set_length(frame: &mut [u8], packet: &Packet, end: usize) {
    let (at, uncounted) = if packet.v6 { (4, 40) } else { (2, 0) };
    set_word(frame, packet.start + at, (end - packet.start - uncounted) as u16);
}
