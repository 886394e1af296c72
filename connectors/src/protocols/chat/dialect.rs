//! What a session needs of a protocol. A dialect does no I/O.

use throng_datafactories::live_chat::Request;

/// The sign that a login is complete.
pub const LOGGED_IN: &str = "login";

/// What a server has said. A *sign* is text that stands for one thing that is waited for.
pub enum Event {
    Seen(String),
    /// The request with this [`Sent::subject`] is refused, and why.
    Refused(String, String),
    /// The same, but it may work in a moment.
    Early(String),
    /// The server is ending the connection, and why.
    Ended(String),
}

/// What follows from a request that has been written.
#[derive(Default)]
pub struct Sent {
    /// What a refusal of it would name.
    pub subject: String,
    /// What each recipient is to see, or if there is none, the sender.
    pub signs: Vec<String>,
}

pub trait Dialect: Send {
    /// Writes a request. `peer` is the [`Dialect::address`] of a first recipient, and `id` is unique
    /// among all agents. A logout has no sign: it ends with its connection.
    fn write(&mut self, request: &Request, peer: Option<&str>, id: &str, out: &mut Vec<u8>)
    -> Sent;

    /// Reads the whole lines or stanzas at the start of `input`, and gives their length.
    fn read(&mut self, input: &[u8], events: &mut Vec<Event>, out: &mut Vec<u8>) -> usize;

    /// Where a message must be sent to reach this connection.
    fn address(&self) -> &str;
}
