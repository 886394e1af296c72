//! Wire formats, one to a file. Each writes into the caller's buffer.
//!
//! Not supported: IP options, fragments, and IPv6 extension headers.

pub mod checksum;
mod describe;
pub mod g711;
pub mod g722;
pub mod ip;
pub mod irc;
pub mod rtcp;
pub mod rtp;
pub mod sdp;
pub mod sip;
pub mod tcp;
pub mod udp;
pub mod xmpp;

pub use describe::describe;

#[inline]
pub(crate) fn put(out: &mut Vec<u8>, parts: &[&str]) {
    parts.iter().for_each(|part| out.extend_from_slice(part.as_bytes()));
}
