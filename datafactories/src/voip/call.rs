//! One call in progress, as a sniffer between its parties sees it.

use std::net::SocketAddr;

use rand::RngExt;
use throng_contentmodels::{Fault, Nanos, Note};

use super::audio::{self, Codec, PACKET_SAMPLES, PACKET_TIME, Packet};
use super::command::Terms;
use crate::wire::sip::{self, Dialog, Message};
use crate::wire::{rtp, sdp, udp};
use crate::{Job, Order, Outputs};

/// The parts of a call's order. Frames of one instant go in this sequence.
const SET_UP: u8 = 0;
const ANSWER: u8 = 8;
const MEDIA: u8 = 16;
const END: u8 = 24;

/// What each packet needs. The rest is boxed, to keep this in few cache lines.
pub struct Call {
    streams: [rtp::Stream; 2],
    voices: &'static [Vec<Packet>; 2],
    /// The next packet of the voices.
    position: usize,
    /// When it is answered, until it has been. A call that ends first is cancelled.
    answers: Option<Nanos>,
    ends: Nanos,
    order: Order,
    channel: usize,
    signalling: Box<Signalling>,
}

struct Signalling {
    dialog: Dialog,
    /// From the caller, and from the callee.
    flows: [udp::Flow; 2],
    media: [SocketAddr; 2],
    codec: Codec,
    session: u32,
}

/// Even ports from 16384 to 49150: a different pair for each serial number below 2^28.
fn media_ports(serial: u32) -> [u16; 2] {
    let mixed = serial.wrapping_mul(0x9e37_79b1) & 0x0fff_ffff;
    [mixed >> 14, mixed & 0x3fff].map(|slot| 16_384 + 2 * slot as u16)
}

impl Call {
    pub fn new(
        terms: &Terms,
        job: &Job,
        channel: usize,
        (ring, length): (Nanos, Nanos),
    ) -> Result<Self, Fault> {
        let Terms { parties: [(caller, from), (callee, to)], codec, id } = terms;
        let both_ways = |[a, b]: [u16; 2]| {
            let flows = udp::Flow::new(from, to, [a, b]).zip(udp::Flow::new(to, from, [b, a]));
            flows
                .map(<[_; 2]>::from)
                .ok_or_else(|| Fault::new("one party is IPv4 and the other IPv6"))
        };
        let random = &mut job.seed.with(0).stream();
        let nonce: u64 = random.random();
        let Order { root, lineage, ordinal, .. } = job.order;
        let call_id = match id {
            Some(id) => id.to_string(),
            None => format!("{nonce:016x}-{root:x}-{lineage:x}-{:x}", ordinal >> Order::PART_BITS),
        };
        let ports = media_ports(job.serial);
        let media = [SocketAddr::new(from.ip, ports[0]), SocketAddr::new(to.ip, ports[1])];
        let mut sources =
            [0, 1].map(|side| (job.serial << 1 | side).wrapping_mul(0x85eb_ca6b)).into_iter();
        let streams = both_ways(ports)?.map(|flow| rtp::Stream {
            flow,
            payload_type: codec.payload_type(),
            ssrc: sources.next().unwrap_or_default() ^ 0x5bd1_e995,
            sequence: random.random(),
            timestamp: random.random(),
            marker: true,
        });
        let signalling = Box::new(Signalling {
            dialog: Dialog::new([(caller, from.ip), (callee, to.ip)], &call_id, nonce),
            flows: both_ways([sip::PORT; 2])?,
            media,
            codec: *codec,
            session: nonce as u32,
        });
        let (voices, order) = (audio::built_in(*codec), job.order);
        let answers = order.time.saturating_add(ring);
        let ends = answers.saturating_add(length).min(job.deadline);
        Ok(Self {
            streams,
            voices,
            position: 0,
            answers: Some(answers),
            ends,
            order,
            channel,
            signalling,
        })
    }

    /// Starts the call, and says when there is more to send.
    pub fn invite(&mut self, notes: &[Note], outputs: &mut Outputs) -> Nanos {
        let messages = [Message::Invite, Message::Trying, Message::Ringing];
        self.signal(&messages, self.order.time, SET_UP, Some(notes), outputs);
        self.answers.unwrap_or(self.ends).min(self.ends)
    }

    pub fn cut_short(&mut self, at: Nanos) {
        self.ends = self.ends.min(at);
    }

    /// Sends what is due at `now`, and says when there is more.
    #[inline]
    pub fn step(&mut self, now: Nanos, outputs: &mut Outputs) -> Option<Nanos> {
        if let Some(answers) = self.answers.take() {
            if answers > now {
                use Message::{AckTerminated, Cancel, CancelOk, Terminated};
                self.signal(
                    &[Cancel, CancelOk, Terminated, AckTerminated],
                    now,
                    END,
                    None,
                    outputs,
                );
                return None;
            }
            self.signal(&[Message::Answer, Message::Ack], now, ANSWER, None, outputs);
        }
        if now >= self.ends {
            self.signal(&[Message::Bye, Message::ByeOk], now, END, None, outputs);
            return None;
        }
        for ((stream, voice), part) in self.streams.iter_mut().zip(self.voices).zip(MEDIA..) {
            let (packet, out) = (&voice[self.position], outputs.buffer(self.channel));
            let start = out.len();
            stream.write(&packet.payload, packet.sum, PACKET_SAMPLES as u32, out);
            outputs.commit(self.channel, start, self.order.part(now, part), None);
        }
        self.position += 1;
        if self.position == self.voices[0].len() {
            self.position = 0;
        }
        Some(now.saturating_add(PACKET_TIME).min(self.ends))
    }

    /// The first message carries the `notes`.
    fn signal(
        &mut self,
        messages: &[Message],
        now: Nanos,
        first_part: u8,
        mut notes: Option<&[Note]>,
        outputs: &mut Outputs,
    ) {
        let Signalling { dialog, flows, media, codec, session } = &mut *self.signalling;
        let mut text = Vec::with_capacity(1024);
        for (message, part) in messages.iter().zip(first_part..) {
            let side = usize::from(message.status().is_some());
            let (payload_type, encoding) = (codec.payload_type(), codec.encoding());
            let audio = sdp::Audio { at: media[side], session: *session, payload_type, encoding };
            let body =
                matches!(message, Message::Invite | Message::Answer).then(|| audio.describe());
            text.clear();
            dialog.write(*message, &body.unwrap_or_default(), &mut text);
            let start = outputs.buffer(self.channel).len();
            flows[side].write(&text, outputs.buffer(self.channel));
            outputs.commit(self.channel, start, self.order.part(now, part), notes.take());
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn port_pairs_do_not_repeat() {
        let pairs: std::collections::HashSet<_> = (0..1 << 18).map(super::media_ports).collect();
        assert_eq!(pairs.len(), 1 << 18);
    }
}
