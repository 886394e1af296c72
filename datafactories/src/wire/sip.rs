//! The SIP messages (RFC 3261) of a call between two user agents, with no proxy between them.

use std::fmt::Write as _;
use std::net::IpAddr;

use throng_contentmodels::encode;

pub const PORT: u16 = 5060;
/// The marks that are not [`escaped`] in a user. The next constant has those of a Call-ID.
pub const USER_MARKS: &str = "-_.!~*'()+";
pub const CALL_ID_MARKS: &str = "-_.!~*'()+@:/";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Message {
    Invite,
    Trying,
    Ringing,
    Answer,
    Ack,
    Bye,
    ByeOk,
    Cancel,
    CancelOk,
    Terminated,
    Busy,
    Unavailable,
    /// Acknowledges any failure of the INVITE.
    AckTerminated,
}

impl Message {
    /// A response's status, or `None` for a request, which the caller sends.
    pub fn status(self) -> Option<&'static str> {
        match self {
            Self::Trying => Some("100 Trying"),
            Self::Ringing => Some("180 Ringing"),
            Self::Answer | Self::ByeOk | Self::CancelOk => Some("200 OK"),
            Self::Terminated => Some("487 Request Terminated"),
            Self::Busy => Some("486 Busy Here"),
            Self::Unavailable => Some("480 Temporarily Unavailable"),
            _ => None,
        }
    }

    /// The method, the sequence number, and the transaction that the branch names. CANCEL and
    /// the ACK of a failure share the INVITE's branch (sections 9.1 and 17.1.1.3).
    fn transaction(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Ack => ("ACK", "1", "a"),
            Self::AckTerminated => ("ACK", "1", "i"),
            Self::Bye | Self::ByeOk => ("BYE", "2", "b"),
            Self::Cancel | Self::CancelOk => ("CANCEL", "1", "i"),
            _ => ("INVITE", "1", "i"),
        }
    }
}

pub struct Dialog {
    caller: String,
    callee: String,
    caller_host: String,
    pub call_id: String,
    /// Text that is unique to the call, from which its tags and branches are made.
    nonce: String,
}

impl Dialog {
    /// Each party is a user and an address. Users' text is escaped, so it cannot add a header.
    pub fn new(parties: [(&str, IpAddr); 2], call_id: &str, nonce: u64) -> Self {
        let [caller, callee] = parties.map(|(user, ip)| match escaped(user, USER_MARKS) {
            user if user.is_empty() => format!("sip:{}", host(ip)),
            user => format!("sip:{user}@{}", host(ip)),
        });
        let (call_id, nonce) = (escaped(call_id, CALL_ID_MARKS), format!("{nonce:016x}"));
        Self { caller, callee, caller_host: host(parties[0].1), call_id, nonce }
    }

    /// Appends a message. A `body` that is not empty is a session description.
    pub fn write(&self, message: Message, body: &[u8], out: &mut Vec<u8>) {
        let Self { caller, callee, caller_host, call_id, nonce } = self;
        let (method, sequence, branch) = message.transaction();
        let mut put =
            |parts: &[&str]| parts.iter().for_each(|p| out.extend_from_slice(p.as_bytes()));
        match message.status() {
            Some(status) => put(&["SIP/2.0 ", status, "\r\n"]),
            None => put(&[method, " ", callee, " SIP/2.0\r\n"]),
        }
        put(&["Via: SIP/2.0/UDP ", caller_host, ":5060;branch=z9hG4bK", nonce, branch, "\r\n"]);
        if message.status().is_none() {
            put(&["Max-Forwards: 70\r\n"]);
        }
        put(&["From: <", caller, ">;tag=f", nonce, "\r\nTo: <", callee, ">"]);
        if !matches!(message, Message::Invite | Message::Trying | Message::Cancel) {
            put(&[";tag=t", nonce]);
        }
        put(&["\r\nCall-ID: ", call_id, "\r\nCSeq: ", sequence, " ", method, "\r\n"]);
        match message {
            Message::Invite => put(&["Contact: <", caller, ">\r\n"]),
            Message::Ringing | Message::Answer => put(&["Contact: <", callee, ">\r\n"]),
            _ => {}
        }
        if !body.is_empty() {
            put(&["Content-Type: application/sdp\r\n"]);
        }
        put(&["Content-Length: "]);
        encode::integer(body.len() as i64, out);
        out.extend_from_slice(b"\r\n\r\n");
        out.extend_from_slice(body);
    }
}

fn host(ip: IpAddr) -> String {
    if ip.is_ipv4() { ip.to_string() } else { format!("[{ip}]") }
}

/// Percent-encodes all but letters, digits and `marks` (section 19.1.2).
pub fn escaped(text: &str, marks: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || marks.as_bytes().contains(&byte) {
            safe.push(byte.into());
        } else {
            let _ = write!(safe, "%{byte:02X}");
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn users_text_cannot_add_a_header() {
        let ip = "198.18.0.1".parse().unwrap();
        let mut out = Vec::new();
        Dialog::new([("a>\r\nX: 1", ip), ("zoë", ip)], "id\r\nY: 2", 1).write(
            Message::Invite,
            b"",
            &mut out,
        );
        let text = String::from_utf8(out).unwrap();
        assert!(text.starts_with("INVITE sip:zo%C3%AB@198.18.0.1 SIP/2.0\r\n"), "{text}");
        assert!(!text.contains("\nX:") && !text.contains("\nY:"), "{text}");
    }
}
