//! Wire formats, one to a file. Each writes into the caller's buffer.
//!
//! Not supported: IP options, fragments, and IPv6 extension headers.

pub mod checksum;
mod describe;
pub mod g711;
pub mod g722;
pub mod ip;
pub mod rtcp;
pub mod rtp;
pub mod sdp;
pub mod sip;
pub mod udp;

pub use describe::describe;
