//! The way to the coordinator for the messages of one run.

use bytes::Bytes;
use throng_proto::from_agent::Message;
use throng_proto::{FromAgent, RecordedPart};
use throng_sql::Side;
use tokio::sync::mpsc;

#[derive(Clone)]
pub(crate) struct Uplink {
    pub sender: mpsc::UnboundedSender<FromAgent>,
    pub run: String,
}

impl Uplink {
    pub fn send(&self, message: Message) {
        // A closed stream shows on the receiving side, which ends the session.
        let _ = self.sender.send(FromAgent { message: Some(message), run: self.run.clone() });
    }

    /// Sends a part of a recorded table, and waits until the connection has taken it. So the parts
    /// cannot pile up here, in front of the heartbeats.
    pub fn send_part(&self, side: Side, observer_or_channel: usize, content: Vec<u8>) {
        let (_while_queued, taken) = crossbeam_channel::bounded(0);
        self.send(Message::Recorded(RecordedPart {
            is_found: side == Side::Found,
            observer_or_channel: observer_or_channel as u32,
            content: Bytes::from_owner(Queued { content, _while_queued }),
        }));
        let _ = taken.recv();
    }
}

/// The content of a message, with a channel that closes when the message is dropped.
struct Queued {
    content: Vec<u8>,
    _while_queued: crossbeam_channel::Sender<()>,
}

impl AsRef<[u8]> for Queued {
    fn as_ref(&self) -> &[u8] {
        &self.content
    }
}
