//! What each party counts of the other's stream, and the RTCP reports that say so.

use throng_contentmodels::Nanos;
use throng_contentmodels::units::SECOND;

use super::audio::{PACKET_SAMPLES, PACKET_TIME};
use crate::wire::{rtcp, udp};

/// One tick of the RTP clock.
const TICK: Nanos = PACKET_TIME / PACKET_SAMPLES as Nanos;

/// One direction, as its sender and its receiver count it.
#[derive(Default)]
pub struct Counts {
    pub ssrc: u32,
    pub first_sequence: u16,
    pub first_timestamp: u32,
    pub sent: u64,
    pub octets: u64,
    received: u64,
    /// The numbers of the lowest and highest packets received.
    span: Option<[u64; 2]>,
    transit: Option<Nanos>,
    jitter: Nanos,
    /// How many packets had been expected and received at the last report.
    reported: [u64; 2],
}

impl Counts {
    pub fn new(ssrc: u32, first_sequence: u16, first_timestamp: u32) -> Self {
        Self { ssrc, first_sequence, first_timestamp, ..Self::default() }
    }

    /// `transit` is the time of arrival less that of the timestamp (RFC 3550 section 6.4.1).
    pub fn receive(&mut self, packet: u64, transit: Nanos) {
        let [lowest, highest] = self.span.unwrap_or([packet; 2]);
        self.span = Some([lowest.min(packet), highest.max(packet)]);
        self.received += 1;
        if let Some(last) = self.transit.replace(transit) {
            self.jitter += ((transit - last).abs() - self.jitter) / 16;
        }
    }

    /// The reception block of the next report, or `None` if no packet has come since the last.
    fn reception(&mut self, last_report: [u32; 2]) -> Option<rtcp::Reception> {
        let [lowest, highest] = self.span.filter(|_| self.received > self.reported[1])?;
        let expected = highest - lowest + 1;
        let before = std::mem::replace(&mut self.reported, [expected, self.received]);
        let (due, came) = (expected - before[0], self.received - before[1]);
        Some(rtcp::Reception {
            ssrc: self.ssrc,
            fraction_lost: (due.saturating_sub(came) * 256 / due.max(1)) as u8,
            lost: (expected - self.received) as u32,
            highest_sequence: (u64::from(self.first_sequence) + highest) as u32,
            jitter: (self.jitter / TICK) as u32,
            last_report,
        })
    }
}

pub struct Reports {
    pub interval: Nanos,
    pub due: Nanos,
    /// When the last ones were sent, from the Unix epoch.
    pub last: Option<Nanos>,
    pub flows: [udp::Flow; 2],
    pub names: [String; 2],
    pub scratch: Vec<u8>,
}

impl Reports {
    /// Appends the frame of one party's report, at `time` from the Unix epoch and `talked` from
    /// the answer.
    pub fn write(
        &mut self,
        side: usize,
        counts: &mut [Counts; 2],
        (time, talked): (Nanos, Nanos),
        goodbye: bool,
        out: &mut Vec<u8>,
    ) {
        let last_report = self.last.map_or([0; 2], |last| {
            let since = (i128::from(time - last) << 16) / i128::from(SECOND);
            [(rtcp::ntp(last) >> 16) as u32, since as u32]
        });
        let (heard, own) = (counts[1 - side].reception(last_report), &counts[side]);
        let report = rtcp::Report {
            ssrc: own.ssrc,
            time: (rtcp::ntp(time), own.first_timestamp.wrapping_add((talked / TICK) as u32)),
            packets: own.sent as u32,
            octets: own.octets as u32,
            name: &self.names[side],
            heard,
            goodbye,
        };
        self.scratch.clear();
        report.write(&mut self.scratch);
        self.flows[side].write(&self.scratch, out);
    }
}
