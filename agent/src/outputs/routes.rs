//! Where a worker's items go: to the coordinator, to an output's own thread, or nowhere.

use throng_connectors::Meter;
use throng_contentmodels::Nanos;
use throng_datafactories::{Batch, Mark, Role};
use throng_proto::Timeline;

use crate::outputs::expectations::Expectations;
use crate::outputs::live_truth::LiveTruth;
use crate::outputs::sink_queue::Outlet;
use crate::outputs::uploader::Uploader;
use crate::worker::pacer::MAX_LAG;

/// Where one channel's items go from here.
pub enum Exit {
    Discard,
    /// With what observers are to expect of it.
    Coordinator(Option<Expectations>),
    Network(Outlet),
}

pub struct Exits {
    pub by_channel: Vec<Exit>,
    /// By channel.
    pub roles: Vec<Role>,
    pub uploader: Option<Uploader>,
    pub live_truth: Vec<LiveTruth>,
    pub timeline: Timeline,
    /// The last watermark: no item from before it is still to come.
    pub promised: Mark,
}

impl Exits {
    pub fn outlets(&self) -> impl Iterator<Item = &Outlet> {
        self.by_channel
            .iter()
            .filter_map(|exit| if let Exit::Network(outlet) = exit { Some(outlet) } else { None })
    }

    /// Takes a batch from the engine. `now` is the time in a paced run. Gives whether some items
    /// were so old already that they were shed.
    pub fn hand_over(
        &mut self,
        channel: usize,
        batch: &mut Batch,
        meter: &mut Meter,
        now: Option<Nanos>,
    ) -> bool {
        match self.live_truth.iter_mut().find(|truth| truth.channel == channel) {
            Some(truth) => {
                truth.hold(batch);
                false
            }
            None => self.send(channel, batch, meter, now),
        }
    }

    fn send(
        &mut self,
        channel: usize,
        batch: &mut Batch,
        meter: &mut Meter,
        now: Option<Nanos>,
    ) -> bool {
        let paced = now.is_some();
        meter.plan(batch.items.iter().map(|item| item.order.time), now);
        let placeholders = batch.placeholders(self.roles[channel]);
        meter.counts.planned -= placeholders;
        match (&self.by_channel[channel], &mut self.uploader) {
            (Exit::Coordinator(expectations), Some(uploader)) => {
                if let Some(expectations) = expectations {
                    expectations.lock().enter_written(batch, self.timeline.elapsed(), paced);
                }
                uploader.add(channel, batch, paced)
            }
            (Exit::Network(outlet), _) => {
                let truth = self.live_truth.iter().find(|truth| truth.output == channel);
                // The lock keeps the output's thread from getting to items before they are noted.
                let mut endings = truth.map(|truth| truth.endings.lock());
                // What is too old already is shed here, so that the target is not blamed.
                let old = now.map_or(0, |now| {
                    batch.items.partition_point(|i| now - i.order.time > MAX_LAG * 9 / 10)
                });
                endings.iter_mut().for_each(|items| items.shed(&batch.items[..old]));
                batch.items.drain(..old);
                let refused = !batch.items.is_empty() && !outlet.offer(batch, paced);
                match &mut endings {
                    Some(items) if refused => items.shed(&batch.items),
                    Some(items) => items.queue(&batch.items),
                    None => {}
                }
                meter.counts.unsent += (old + if refused { batch.items.len() } else { 0 }) as u64;
                return old > 0;
            }
            (Exit::Coordinator(_), None) => {
                meter.counts.unsent += batch.items.len() as u64 - placeholders
            }
            (Exit::Discard, _) => {
                meter.counts.sent += batch.items.len() as u64 - placeholders;
                meter.counts.bytes += batch.bytes.len() as u64;
            }
        }
        false
    }

    /// Sends the truth lines of the live items that have ended, and then promises that the engine
    /// has no item from before `mark` left. `meters` has one for each channel.
    pub fn promise(&mut self, mark: Mark, meters: &mut [Meter]) {
        for number in 0..self.live_truth.len() {
            let truth = &mut self.live_truth[number];
            let is_closed = match &self.by_channel[truth.output] {
                Exit::Network(outlet) => outlet.has_closed(),
                _ => true,
            };
            let channel = truth.channel;
            let mut lines = truth.release(self.promised, self.timeline.start, is_closed);
            if !lines.items.is_empty() {
                self.send(channel, &mut lines, &mut meters[channel], None);
            }
        }
        // The coordinator reads nothing after the last watermark, so that waits for the last line.
        self.promised = match mark {
            Mark::END if !self.live_truth.iter().all(LiveTruth::is_empty) => {
                self.promised.max(Mark::at(self.timeline.elapsed()))
            }
            mark => mark,
        };
        self.uploader.iter_mut().for_each(|uploader| uploader.promise(self.promised));
    }

    /// To be called once the engine is done. Gives false while truth lines wait for live items.
    pub fn finish(&mut self, meters: &mut [Meter]) -> bool {
        if self.live_truth.iter().all(LiveTruth::is_empty) {
            return true;
        }
        for truth in &self.live_truth {
            if let Exit::Network(outlet) = &mut self.by_channel[truth.output] {
                outlet.close();
            }
        }
        self.promise(Mark::END, meters);
        self.promised == Mark::END
    }

    /// As [`Uploader::flush`].
    pub fn flush(&mut self, now: bool) -> bool {
        self.uploader.as_mut().is_none_or(|uploader| uploader.flush(now))
    }

    /// Lets each output's thread finish what waits, and close its connection.
    pub fn close(&mut self) {
        for exit in &mut self.by_channel {
            if let Exit::Network(outlet) = exit {
                outlet.close();
            }
        }
    }
}
