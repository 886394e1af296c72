//! The batcher for systems without `sendmmsg`: one system call a datagram.

use std::io::IoSlice;
use std::net::UdpSocket;

use rustix::io::Result;
use rustix::net::{SendFlags, send};

pub(super) struct Batcher;

impl Batcher {
    pub(super) fn new(_socket: &UdpSocket, _offload: bool) -> Self {
        Self
    }

    pub(super) fn send_some(&mut self, socket: &UdpSocket, datagrams: &[IoSlice]) -> Result<usize> {
        datagrams.first().map_or(Ok(0), |first| send(socket, first, SendFlags::empty()).map(|_| 1))
    }
}
