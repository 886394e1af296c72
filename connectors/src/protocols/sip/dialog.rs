//! Writes the SIP requests of one call.

use std::fmt::Write as _;
use std::net::SocketAddr;

use throng_datafactories::live_calls::Request;
use throng_datafactories::wire::sip::{CALL_ID_MARKS, USER_MARKS, escaped};

use super::message::{self, Message};

pub struct Dialog {
    /// The number from which the call's From tag and its Via branches are made.
    key: u64,
    local: SocketAddr,
    caller: String,
    call_id: String,
    /// How requests are addressed until a response has named the other end.
    first: Remote,
}

/// How a request is addressed (RFC 3261 section 12.2.1.1).
pub struct Remote {
    uri: String,
    to: String,
    route: String,
    /// A hash of the To header, so that each dialog that one INVITE forks into has its own
    /// branches.
    fork: u32,
}

impl Remote {
    pub fn tag(&self) -> Option<&str> {
        message::tag(&self.to)
    }
}

pub fn key_of(tag: &str) -> Option<u64> {
    u64::from_str_radix(tag, 16).ok()
}

impl Dialog {
    /// The users and the Call-ID are escaped, so that a scenario's text cannot add a header.
    pub fn new(request: &Request, key: u64, local: SocketAddr, peer: SocketAddr) -> Self {
        let [caller, callee] = [(0, local), (1, peer)].map(|(side, host)| {
            match escaped(&request.users[side], USER_MARKS) {
                user if user.is_empty() => format!("sip:{host}"),
                user => format!("sip:{user}@{host}"),
            }
        });
        let first =
            Remote { to: format!("<{callee}>"), uri: callee, route: String::new(), fork: 0 };
        Self { key, local, caller, call_id: escaped(&request.call_id, CALL_ID_MARKS), first }
    }

    /// The other end of the dialog that a 2xx response makes.
    pub fn remote(&self, answer: &Message) -> Remote {
        let (contact, to) = (answer.header("Contact"), answer.header("To"));
        let uri = message::bracketed(contact).first().copied().or(contact.split(';').next());
        let uri = uri.map(str::trim).filter(|uri| !uri.is_empty() && !uri.contains(' '));
        let hops: Vec<_> = answer.all("Record-Route").flat_map(message::bracketed).collect();
        Remote {
            uri: uri.unwrap_or(&self.first.uri).into(),
            route: hops.iter().rev().map(|hop| format!("Route: <{hop}>\r\n")).collect(),
            fork: to.bytes().fold(1, |hash: u32, byte| hash.wrapping_mul(31) ^ u32::from(byte)),
            to: to.into(),
        }
    }

    pub fn invite(&self, offer: &str) -> String {
        self.request(("INVITE", 1, 'i'), &self.first, offer)
    }

    /// A CANCEL, like the ACK of a refusal, belongs to the INVITE's transaction (sections 9.1 and
    /// 17.1.1.3).
    pub fn cancel(&self) -> String {
        self.request(("CANCEL", 1, 'i'), &self.first, "")
    }

    pub fn ack_refusal(&self, refusal: &Message) -> String {
        let (uri, to) = (self.first.uri.clone(), refusal.header("To").into());
        self.request(("ACK", 1, 'i'), &Remote { uri, to, route: String::new(), fork: 0 }, "")
    }

    pub fn ack(&self, remote: &Remote) -> String {
        self.request(("ACK", 1, 'a'), remote, "")
    }

    pub fn bye(&self, remote: &Remote) -> String {
        self.request(("BYE", 2, 'b'), remote, "")
    }

    fn request(
        &self,
        (method, number, branch): (&str, u8, char),
        to: &Remote,
        body: &str,
    ) -> String {
        let (Self { key, local, caller, call_id, .. }, Remote { uri, to, route, fork }) =
            (self, to);
        let mut text = format!(
            "{method} {uri} SIP/2.0\r\n\
             Via: SIP/2.0/UDP {local};branch=z9hG4bK{key:016x}{branch}{fork:x};rport\r\n\
             Max-Forwards: 70\r\n{route}From: <{caller}>;tag={key:016x}\r\nTo: {to}\r\n\
             Call-ID: {call_id}\r\nCSeq: {number} {method}\r\n"
        );
        if !body.is_empty() {
            let _ = write!(text, "Contact: <{caller}>\r\nContent-Type: application/sdp\r\n");
        }
        let _ = write!(text, "Content-Length: {}\r\n\r\n{body}", body.len());
        text
    }
}
