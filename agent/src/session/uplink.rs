//! The way to the coordinator for the messages of one run.

use throng_proto::FromAgent;
use throng_proto::from_agent::Message;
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
}
