//! Frames through an AF_XDP socket in copy mode, which every driver has. Sending needs no BPF
//! program, and leaves what the interface receives alone.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::net::xdp::{
    SocketAddrXdp, SocketAddrXdpFlags, XDP_PGOFF_TX_RING, XDP_UMEM_PGOFF_COMPLETION_RING, XdpDesc,
    XdpDescOptions, XdpUmemReg, XdpUmemRegFlags,
};
use rustix::net::{
    AddressFamily, SendFlags, SocketFlags, SocketType, bind, send, socket_with, sockopt,
};

use super::sys::{Link, Mapping, Ring};
use super::transmitter::{ETHERNET_HEADER, Progress, Transmitter, VLAN_TAG};

/// Frames in flight. Their memory is locked, and an ordinary user may lock 8 MiB.
const SLOTS: u32 = 512;
/// Marks a withdrawn entry, which some kernels hand back as completed.
const NO_SLOT: u64 = 1 << 40;
/// The kernel frees the queue of a socket that has just closed a moment later.
const RELEASE_WAIT: Duration = Duration::from_millis(200);

pub(super) struct XdpSocket {
    socket: OwnedFd,
    outgoing: Ring<XdpDesc>,
    completed: Ring<u64>,
    slots: Mapping,
    free: Vec<u64>,
    /// The slots of the frames that are in `outgoing` and that the kernel has not read.
    offered: VecDeque<u64>,
}

impl XdpSocket {
    pub(super) fn open(link: &Link) -> io::Result<Self> {
        let slot = (link.mtu + ETHERNET_HEADER + VLAN_TAG).next_power_of_two().max(2048);
        if slot > 4096 {
            return Err(io::Error::other("the MTU is more than a page"));
        }
        let socket = socket_with(AddressFamily::XDP, SocketType::RAW, SocketFlags::CLOEXEC, None)?;
        let length = slot * SLOTS as usize;
        let slots = Mapping::private(length)?;
        let memory = XdpUmemReg {
            addr: slots.address(),
            len: length as u64,
            chunk_size: slot as u32,
            headroom: 0,
            flags: XdpUmemRegFlags::empty(),
            tx_metadata_len: 0,
        };
        sockopt::set_xdp_umem_reg(&socket, memory)?;
        // Binding demands a fill ring, though nothing is received.
        sockopt::set_xdp_umem_fill_ring_size(&socket, 1)?;
        sockopt::set_xdp_umem_completion_ring_size(&socket, SLOTS)?;
        sockopt::set_xdp_tx_ring_size(&socket, SLOTS)?;
        let offsets = sockopt::xdp_mmap_offsets(&socket)?;
        let outgoing = Ring::map(socket.as_fd(), XDP_PGOFF_TX_RING, &offsets.tx, SLOTS)?;
        let completed =
            Ring::map(socket.as_fd(), XDP_UMEM_PGOFF_COMPLETION_RING, &offsets.cr, SLOTS)?;
        bind_to_free_queue(&socket, link)?;
        let free = (0..length as u64).step_by(slot).collect();
        Ok(Self { socket, outgoing, completed, slots, free, offered: VecDeque::new() })
    }

    fn offer(&mut self, frames: &[IoSlice]) {
        let count = frames.len().min(self.free.len());
        // The slots that were used last are still in the cache.
        self.offered.extend(self.free.drain(self.free.len() - count..));
        self.outgoing.produce(frames.iter().zip(&self.offered).map(|(frame, &addr)| {
            self.slots.write(addr as usize, frame);
            XdpDesc { addr, len: frame.len() as u32, options: XdpDescOptions::empty() }
        }));
    }
}

/// One socket may have each of the device's queues.
fn bind_to_free_queue(socket: &OwnedFd, link: &Link) -> io::Result<()> {
    let (began, mut queue) = (Instant::now(), 0);
    loop {
        match bind(socket, &SocketAddrXdp::new(SocketAddrXdpFlags::XDP_COPY, link.index, queue)) {
            Err(Errno::BUSY) => queue += 1,
            Err(Errno::INVAL) if queue > 0 && began.elapsed() < RELEASE_WAIT => {
                std::thread::sleep(RELEASE_WAIT / 20);
                queue = 0;
            }
            Err(Errno::INVAL) if queue > 0 => {
                return Err(io::Error::other("every queue of the device has a socket already"));
            }
            other => return Ok(other?),
        }
    }
}

impl Transmitter for XdpSocket {
    fn transmit(&mut self, frames: &[IoSlice]) -> io::Result<Progress> {
        self.completed.consume(|slot| self.free.extend((slot != NO_SLOT).then_some(slot)));
        if self.outgoing.unread() == 0 {
            self.offer(frames);
        }
        // In copy mode the kernel reads the ring during this call, and at no other time.
        let dropped = match send(&self.socket, &[], SendFlags::DONTWAIT) {
            Ok(_) | Err(Errno::AGAIN | Errno::NOBUFS | Errno::INTR) => false,
            // It stops at a frame that the device has dropped.
            Err(Errno::BUSY) => true,
            Err(errno) => return Err(errno.into()),
        };
        let read = self.offered.len().saturating_sub(self.outgoing.unread());
        self.offered.drain(..read);
        let dropped = dropped && read > 0;
        Ok(Progress { taken: read - usize::from(dropped), dropped })
    }

    /// The kernel remembers how far the ring was filled, so entries cannot be taken back. It skips
    /// invalid ones instead.
    fn withdraw(&mut self) {
        self.outgoing.replace_unread(XdpDesc {
            addr: NO_SLOT,
            len: 0,
            options: XdpDescOptions::empty(),
        });
        self.free.extend(self.offered.drain(..));
    }
}
