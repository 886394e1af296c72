//! Carries a worker's items to the coordinator, for the outputs that are merged there.

use throng_contentmodels::Nanos;
use throng_contentmodels::units::MILLISECOND;
use throng_datafactories::{Batch, Mark};
use throng_proto::{Upload, clock};
use tokio::sync::mpsc::Sender;
use tokio::sync::mpsc::error::TrySendError;

/// An upload goes when it is this large or this old.
const UPLOAD_BYTES: usize = 96 << 10;
pub const UPLOAD_AGE: Nanos = 20 * MILLISECOND;

pub struct Uploader {
    stream: Sender<Upload>,
    upload: Upload,
    bytes: usize,
    mark: Mark,
    /// The watermark that the coordinator has, and when it was sent.
    sent: (Mark, Nanos),
}

impl Uploader {
    pub fn new(stream: Sender<Upload>, run: String, worker: u32) -> Self {
        let upload = Upload { run, worker, ..Upload::default() };
        Self { stream, upload, bytes: 0, mark: Mark::default(), sent: (Mark::default(), clock()) }
    }

    pub fn add(&mut self, channel: usize, batch: &mut Batch, paced: bool) {
        let index: Vec<_> = batch.items.iter().map(|item| item.to_bytes()).collect();
        let index = index.into_flattened().into_flattened();
        self.bytes += batch.bytes.len() + index.len();
        let (content, index) = (batch.take_bytes().into(), index.into());
        self.upload.batches.push(throng_proto::Batch {
            channel: channel as u32,
            content,
            index,
            paced,
        });
    }

    pub fn advance_watermark(&mut self, mark: Mark) {
        self.mark = mark;
    }

    /// Sends the upload if it is due, or if `now`. Gives false if it is due and there is no room.
    pub fn flush(&mut self, now: bool) -> bool {
        let take_observations = self.mark > self.sent.0 || self.bytes > 0;
        if !(take_observations
            && (now || self.bytes >= UPLOAD_BYTES || clock() - self.sent.1 >= UPLOAD_AGE))
        {
            return true;
        }
        let room = self.stream.try_reserve();
        if matches!(room, Err(TrySendError::Full(()))) {
            return false;
        }
        let batches = std::mem::take(&mut self.upload.batches);
        // With the stream closed the coordinator is gone, and the agent is about to stop.
        if let Ok(room) = room {
            room.send(Upload {
                batches,
                mark_time: self.mark.time,
                mark_root: self.mark.root,
                ..self.upload.clone()
            });
        }
        (self.bytes, self.sent) = (0, (self.mark, clock()));
        true
    }
}
