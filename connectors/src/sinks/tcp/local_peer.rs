//! How much a target on this machine has yet to read, from the kernel's table of sockets.
//!
//! TCP acknowledges bytes when the receiver's kernel has them, even if the program never accepts
//! the connection. Only the other end's socket shows whether the program has read them.

use std::net::TcpStream;

/// The bytes written to `socket` that the target has not read, or `None` if its socket is not
/// visible from here.
#[cfg(target_os = "linux")]
pub(super) fn unread_bytes(socket: &TcpStream) -> Option<u64> {
    use std::net::SocketAddr;

    use procfs::net::{tcp, tcp6};

    // A target that listens on IPv6 sees a client of IPv4 at a mapped address.
    let plain = |address: SocketAddr| (address.ip().to_canonical(), address.port());
    let find = |local, remote| {
        let mut sockets = [tcp, tcp6].into_iter().flat_map(|table| table().unwrap_or_default());
        sockets.find(|one| (plain(one.local_address), plain(one.remote_address)) == (local, remote))
    };
    let ours = plain(socket.local_addr().ok()?);
    let theirs = plain(socket.peer_addr().ok()?);
    // Bytes move from the first queue to the second, so in this order none is overlooked.
    let unacknowledged = find(ours, theirs)?.tx_queue;
    let waiting = find(theirs, ours)?.rx_queue;
    Some(u64::from(unacknowledged) + u64::from(waiting))
}

#[cfg(not(target_os = "linux"))]
pub(super) fn unread_bytes(_socket: &TcpStream) -> Option<u64> {
    None
}
