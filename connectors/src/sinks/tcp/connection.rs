//! One TCP connection, whose replies are read and thrown away.
//!
//! Unread replies would stall a target that answers each record, and would turn our close into a
//! reset, which destroys data not yet delivered (RFC 1122 section 4.2.2.13).

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use rustix::event::PollFlags;

use super::local_peer::unread_bytes;
use crate::TargetError;
use crate::net::endpoint::Endpoint;
use crate::net::wait::{WAKE_INTERVAL, wait_for};
use crate::sinks::stream::Writable;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// After this much silence, a target that keeps the connection open has no more to say.
const CLOSE_SILENCE: Duration = Duration::from_secs(1);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);
const REPLY_BUFFER_BYTES: usize = 64 * 1024;
/// Keeps a target that never stops talking from holding up the sending.
const MAX_READS_AT_ONCE: usize = 64;

pub(super) struct Connection {
    socket: TcpStream,
    address: SocketAddr,
    replies: Vec<u8>,
    /// The target has shut down its own side. It may well still be reading.
    replies_ended: bool,
    /// Something has been written that the target's closing of its side would vouch for.
    has_written: bool,
    /// Something has been written since the target closed its side, so nothing vouches for that.
    has_written_past_end: bool,
}

/// What is known, at the end, of whether the target has read all that was written.
#[derive(Debug, PartialEq)]
pub(super) enum Receipt {
    Read,
    Unread { bytes: u64 },
    Unconfirmed,
}

impl Connection {
    pub(super) fn open(endpoint: &Endpoint) -> Result<Self, TargetError> {
        let addresses = endpoint.resolve()?;
        let mut last_error = ErrorKind::AddrNotAvailable.into();
        for address in &addresses {
            match Self::connect(address, CONNECT_TIMEOUT / addresses.len() as u32) {
                Ok(connection) => return Ok(connection),
                // That this machine has no IPv6 says less than a refusal over IPv4.
                Err(_) if io::Error::kind(&last_error) == ErrorKind::ConnectionRefused => {}
                Err(error) => last_error = error,
            }
        }
        Err(TargetError::network("connect to", endpoint, &last_error))
    }

    fn connect(address: &SocketAddr, timeout: Duration) -> io::Result<Self> {
        let socket = TcpStream::connect_timeout(address, timeout)?;
        socket.set_nodelay(true)?;
        socket.set_nonblocking(true)?;
        let replies = vec![0; REPLY_BUFFER_BYTES];
        Ok(Self {
            socket,
            address: *address,
            replies,
            replies_ended: false,
            has_written: false,
            has_written_past_end: false,
        })
    }

    /// That of the endpoint's addresses which answered.
    pub(super) fn address(&self) -> SocketAddr {
        self.address
    }

    /// Says whether there were any.
    pub(super) fn discard_replies(&mut self) -> io::Result<bool> {
        let mut heard = false;
        for _ in 0..MAX_READS_AT_ONCE {
            if self.replies_ended {
                break;
            }
            match self.socket.read(&mut self.replies) {
                Ok(0) => self.replies_ended = true,
                Ok(_) => heard = true,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            }
        }
        Ok(heard)
    }

    /// Ends the connection. While `keep_waiting` allows, it waits for the target to read the rest.
    pub(super) fn close(mut self, keep_waiting: &dyn Fn() -> bool) -> io::Result<Receipt> {
        let mut unread = if self.has_written { unread_bytes(&self.socket) } else { Some(0) };
        while unread > Some(0) && keep_waiting() {
            std::thread::sleep(WAKE_INTERVAL / 5);
            self.discard_replies()?;
            unread = unread_bytes(&self.socket);
        }
        match unread {
            None => self.shut_down(keep_waiting),
            Some(0) => self.shut_down(&|| false).map(|_| Receipt::Read),
            Some(bytes) => Ok(Receipt::Unread { bytes }),
        }
    }

    /// Ends our side, then waits for the target to end its own. A program that closes a socket with
    /// unread bytes resets the connection, so an orderly end shows that it has read them all.
    fn shut_down(mut self, keep_waiting: &dyn Fn() -> bool) -> io::Result<Receipt> {
        self.socket.shutdown(Shutdown::Write)?;
        let began = Instant::now();
        let mut last_heard = began;
        loop {
            if self.discard_replies()? {
                last_heard = Instant::now();
            }
            // The socket keeps its peer until our own end is acknowledged, or a reset comes.
            let has_ended = self.replies_ended && self.socket.peer_addr().is_err();
            if let Some(error) = self.socket.take_error()? {
                return Err(error);
            } else if has_ended && !self.has_written_past_end {
                return Ok(Receipt::Read);
            } else if has_ended || (last_heard.elapsed() >= CLOSE_SILENCE && !keep_waiting()) {
                return Ok(Receipt::Unconfirmed);
            } else if began.elapsed() >= CLOSE_TIMEOUT && !keep_waiting() {
                let cause = "it was still replying, and may not have read everything";
                return Err(io::Error::new(ErrorKind::TimedOut, cause));
            } else if self.replies_ended {
                std::thread::sleep(Duration::from_millis(1));
            } else {
                wait_for(&self.socket, PollFlags::IN, WAKE_INTERVAL)?;
            }
        }
    }
}

impl Write for Connection {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.has_written = true;
        self.has_written_past_end |= self.replies_ended;
        self.socket.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Writable for Connection {
    fn wait_until_writable(&mut self, timeout: Duration) -> io::Result<()> {
        let mut events = PollFlags::OUT;
        events.set(PollFlags::IN, !self.replies_ended);
        wait_for(&self.socket, events, timeout)?;
        self.discard_replies().map(drop)
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    /// Writes a line, and judges the target as one on another machine would be judged.
    fn receipt_from(target: fn(&mut Option<TcpStream>), closes_first: bool) -> io::Result<Receipt> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let mut connection = Connection::connect(&listener.local_addr()?, CONNECT_TIMEOUT)?;
        let (peer, _) = listener.accept()?;
        if closes_first {
            peer.shutdown(Shutdown::Write)?;
            wait_for(&connection.socket, PollFlags::IN, CLOSE_TIMEOUT)?;
            connection.discard_replies()?;
        }
        connection.write_all(b"line\n")?;
        let mut peer = Some(peer);
        std::thread::scope(|scope| {
            let target = scope.spawn(|| target(&mut peer));
            connection.shut_down(&|| !target.is_finished())
        })
    }

    #[test]
    fn a_distant_target_confirms_only_by_closing_after_it_has_read_everything() {
        let reads = |peer: &mut Option<TcpStream>| {
            assert_eq!(io::read_to_string(peer.take().unwrap()).unwrap(), "line\n");
        };
        assert_eq!(receipt_from(reads, false).unwrap(), Receipt::Read);
        assert_eq!(receipt_from(|_| (), false).unwrap(), Receipt::Unconfirmed);
        assert_eq!(receipt_from(|_| (), true).unwrap(), Receipt::Unconfirmed);
        let hangs_up = |peer: &mut Option<TcpStream>| _ = peer.take().unwrap().peek(&mut [0]);
        assert!(receipt_from(hangs_up, false).is_err());
    }
}
