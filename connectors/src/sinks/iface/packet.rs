//! Batches of frames through a packet socket (packet(7)).

use std::io::{self, IoSlice};
use std::os::fd::{AsFd, OwnedFd};

use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};

use super::sys::{self, Link};
use super::transmitter::{Progress, Transmitter};
use crate::net::mmsg::send_each;

pub(super) struct PacketSocket(OwnedFd);

impl PacketSocket {
    pub(super) fn open(link: &Link) -> io::Result<Self> {
        // With no protocol it receives nothing.
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let socket = socket_with(AddressFamily::PACKET, SocketType::RAW, flags, None)?;
        sys::bind_past_qdisc(socket.as_fd(), link)?;
        Ok(Self(socket))
    }
}

impl Transmitter for PacketSocket {
    fn transmit(&mut self, frames: &[IoSlice]) -> io::Result<Progress> {
        match send_each(&self.0, frames) {
            Ok(taken) => Ok(Progress { taken, dropped: false }),
            // The frame has not left, so it can be tried again.
            Err(Errno::AGAIN | Errno::NOBUFS | Errno::INTR) => Ok(Progress::default()),
            Err(errno) => Err(errno.into()),
        }
    }
}
