//! Many datagrams a system call on Linux: `UDP_SEGMENT` for runs of one size, else `sendmmsg`.

use std::io::IoSlice;
use std::net::UdpSocket;
use std::os::fd::AsRawFd;

use nix::sys::socket::{ControlMessage, MsgFlags, getsockopt, sendmsg, sockopt::UdpGsoSegment};
use rustix::io::{Errno, Result};
use rustix::net::{SendFlags, send};

use super::limits::{MAX_BATCH, MAX_IPV4_PAYLOAD};
use crate::net::mmsg::send_each;

/// A shorter run is not worth breaking a `sendmmsg` batch for.
const MIN_RUN: usize = 4;

pub(super) struct Batcher {
    /// The largest datagram that offload has not refused. Zero turns offload off.
    max_segment: usize,
    /// `sendmmsg` drops the error that stops it part way, even one the socket reports only once,
    /// such as a refusal. Sending the next datagram alone lets that error recur where it is seen.
    stopped_short: bool,
}

impl Batcher {
    pub(super) fn new(socket: &UdpSocket, offload: bool) -> Self {
        // Kernels before 4.18 ignore the request, and would send a run as one datagram.
        let offload = offload && getsockopt(socket, UdpGsoSegment).is_ok();
        let max_segment = if offload { MAX_IPV4_PAYLOAD / MIN_RUN } else { 0 };
        Self { max_segment, stopped_short: false }
    }

    /// Sends some leading datagrams and gives their number. After an error none was sent.
    pub(super) fn send_some(&mut self, socket: &UdpSocket, datagrams: &[IoSlice]) -> Result<usize> {
        let datagrams = &datagrams[..datagrams.len().min(MAX_BATCH)];
        let Some(first) = datagrams.first() else { return Ok(0) };
        if std::mem::take(&mut self.stopped_short) || datagrams.len() == 1 {
            return send(socket, first, SendFlags::empty()).map(|_| 1);
        }
        if let Some(run) = self.leading_run(datagrams) {
            match send_segmented(socket, run, first.len() as u16) {
                Ok(()) => return Ok(run.len()),
                // A segment must fit the path's MTU, while a lone datagram may be fragmented.
                Err(Errno::INVAL | Errno::MSGSIZE) => self.max_segment = first.len() - 1,
                // The device or route cannot offload checksums.
                Err(Errno::IO | Errno::OPNOTSUPP | Errno::NOPROTOOPT) => self.max_segment = 0,
                Err(errno) => return Err(errno),
            }
        }
        let next_run = (1..datagrams.len()).find(|&i| self.leading_run(&datagrams[i..]).is_some());
        let mixed = &datagrams[..next_run.unwrap_or(datagrams.len())];
        let sent = send_each(socket, mixed)?;
        self.stopped_short = sent < mixed.len();
        Ok(sent)
    }

    fn leading_run<'a, 'b>(&self, datagrams: &'a [IoSlice<'b>]) -> Option<&'a [IoSlice<'b>]> {
        let size = datagrams.first()?.len();
        if size == 0 || size > self.max_segment {
            return None;
        }
        let fitting = datagrams.iter().take(MAX_IPV4_PAYLOAD / size);
        let length = fitting.take_while(|datagram| datagram.len() == size).count();
        (length >= MIN_RUN).then(|| &datagrams[..length])
    }
}

fn send_segmented(socket: &UdpSocket, run: &[IoSlice], size: u16) -> Result<()> {
    let control = [ControlMessage::UdpGsoSegments(&size)];
    sendmsg::<()>(socket.as_raw_fd(), run, &control, MsgFlags::empty(), None)
        .map(drop)
        .map_err(|errno| Errno::from_raw_os_error(errno as i32))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_ends_at_another_size_or_at_the_size_of_one_datagram() {
        let batcher = Batcher { max_segment: 1400, stopped_short: false };
        let run_length = |sizes: &[usize]| {
            let bytes = [0; 1401];
            let datagrams: Vec<_> =
                sizes.iter().map(|&size| IoSlice::new(&bytes[..size])).collect();
            batcher.leading_run(&datagrams).map(<[_]>::len)
        };
        assert_eq!(run_length(&[9, 9, 9, 9, 8, 9]), Some(4));
        assert_eq!(run_length(&[9, 9, 9, 8]), None);
        assert_eq!(run_length(&[1400; 64]), Some(46));
        assert_eq!(run_length(&[1401; 64]), None);
        assert_eq!(run_length(&[0; 64]), None);
    }
}
