//! A compound RTCP packet: a sender report, a name, and perhaps a goodbye (RFC 3550 section 6).

use throng_contentmodels::Nanos;
use throng_contentmodels::units::SECOND;

const SENDER_REPORT: u8 = 200;
const DESCRIPTION: u8 = 202;
const GOODBYE: u8 = 203;
const CANONICAL_NAME: u8 = 1;
/// The seconds from NTP's epoch in 1900 to the Unix epoch.
const EPOCH_SECONDS: i64 = 2_208_988_800;

pub struct Report<'a> {
    pub ssrc: u32,
    /// The time of the report, as [`ntp`] gives it and on the stream's own clock.
    pub time: (u64, u32),
    pub packets: u32,
    pub octets: u32,
    pub heard: Option<Reception>,
    /// The sender's CNAME, of at most 255 bytes.
    pub name: &'a str,
    pub goodbye: bool,
}

/// What has come of the other party's stream.
pub struct Reception {
    pub ssrc: u32,
    /// The share of packets lost since the last report, in 256ths.
    pub fraction_lost: u8,
    pub lost: u32,
    /// The highest sequence number received, with the count of wraps in its upper half.
    pub highest_sequence: u32,
    pub jitter: u32,
    /// The middle of the time in that party's last report, and 65,536ths of a second since.
    pub last_report: [u32; 2],
}

/// A time from the Unix epoch, as seconds from 1900 with 32 bits of fraction.
pub fn ntp(time: Nanos) -> u64 {
    let fraction = (time.rem_euclid(SECOND) << 32) / SECOND;
    ((time.div_euclid(SECOND) + EPOCH_SECONDS) as u64) << 32 | fraction as u64
}

impl Report<'_> {
    pub fn write(&self, out: &mut Vec<u8>) {
        let (wall, ticks) = self.time;
        self.part(SENDER_REPORT, self.heard.is_some().into(), out, |out| {
            words(&[(wall >> 32) as u32, wall as u32, ticks, self.packets, self.octets], out);
            if let Some(heard) = &self.heard {
                let loss = u32::from(heard.fraction_lost) << 24 | heard.lost.min(0x7f_ffff);
                words(&[heard.ssrc, loss, heard.highest_sequence, heard.jitter], out);
                words(&heard.last_report, out);
            }
        });
        self.part(DESCRIPTION, 1, out, |out| {
            out.extend_from_slice(&[CANONICAL_NAME, self.name.len() as u8]);
            out.extend_from_slice(self.name.as_bytes());
            out.push(0);
        });
        if self.goodbye {
            self.part(GOODBYE, 1, out, |_| {});
        }
    }

    /// A header and the sender's SSRC, then `body`, filled up to whole words.
    fn part(&self, kind: u8, count: u8, out: &mut Vec<u8>, body: impl FnOnce(&mut Vec<u8>)) {
        let start = out.len();
        out.extend_from_slice(&[0x80 | count, kind, 0, 0]);
        words(&[self.ssrc], out);
        body(out);
        let length = (out.len() - start).div_ceil(4);
        out.resize(start + 4 * length, 0);
        out[start + 2..start + 4].copy_from_slice(&(length as u16 - 1).to_be_bytes());
    }
}

fn words(words: &[u32], out: &mut Vec<u8>) {
    out.extend(words.iter().flat_map(|word| word.to_be_bytes()));
}
