//! One RTP stream (RFC 3550 section 5.1).

use super::udp::Flow;

const HEADER: u16 = 12;
const VERSION_2: u16 = 0x8000;
const MARKER: u16 = 0x80;

#[derive(Clone)]
pub struct Stream {
    pub flow: Flow,
    pub payload_type: u8,
    pub ssrc: u32,
    pub sequence: u16,
    pub timestamp: u32,
    /// Set on the next packet alone, to mark the start of speech (RFC 3551 section 4.1).
    pub marker: bool,
}

impl Stream {
    /// Appends the next packet's frame. `sum` is the payload's [`super::checksum::sum`], and
    /// `ticks` the time that it covers.
    #[inline]
    pub fn write<const N: usize>(
        &mut self,
        payload: &[u8; N],
        sum: u32,
        ticks: u32,
        out: &mut Vec<u8>,
    ) {
        let marker = if std::mem::take(&mut self.marker) { MARKER } else { 0 };
        let words = [
            VERSION_2 | marker | u16::from(self.payload_type),
            self.sequence,
            (self.timestamp >> 16) as u16,
            self.timestamp as u16,
            (self.ssrc >> 16) as u16,
            self.ssrc as u16,
        ];
        let sum = sum + words.map(u32::from).iter().sum::<u32>();
        self.flow.write_headers(HEADER + N as u16, sum, out);
        out.extend_from_slice(words.map(u16::to_be_bytes).as_flattened());
        out.extend_from_slice(payload);
        self.sequence = self.sequence.wrapping_add(1);
        self.timestamp = self.timestamp.wrapping_add(ticks);
    }
}
