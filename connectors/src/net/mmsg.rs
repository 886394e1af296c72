//! Many messages in one system call.

use std::io::IoSlice;
use std::os::fd::AsFd;

use rustix::io::Result;
use rustix::net::{MMsgHdr, SendAncillaryBuffer, SendFlags, sendmmsg};

const MAX_BATCH: usize = 64;

/// Sends some leading datagrams on a connected socket, and gives their number.
pub(crate) fn send_each(socket: impl AsFd, datagrams: &[IoSlice]) -> Result<usize> {
    // Fixed arrays keep this off the heap. The headers past the last datagram go unused.
    let mut controls: [_; MAX_BATCH] = std::array::from_fn(|_| SendAncillaryBuffer::default());
    let mut parts = datagrams.chunks(1);
    let mut headers =
        controls.each_mut().map(|control| MMsgHdr::new(parts.next().unwrap_or(&[]), control));
    sendmmsg(socket, &mut headers[..datagrams.len().min(MAX_BATCH)], SendFlags::empty())
}
