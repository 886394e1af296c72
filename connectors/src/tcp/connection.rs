//! One TCP connection, whose replies are read and thrown away.
//!
//! Unread replies would stall a target that answers each record, and would turn our close into a
//! reset, which destroys data not yet delivered (RFC 1122 section 4.2.2.13).

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use rustix::event::PollFlags;

use crate::SinkError;
use crate::endpoint::Endpoint;
use crate::patience::{WAKE_INTERVAL, wait_for};
use crate::stream::Outlet;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// After this much silence, `close` leaves the rest of the delivery to the kernel.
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
}

impl Connection {
    pub(super) fn open(endpoint: &Endpoint) -> Result<Self, SinkError> {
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
        Err(SinkError::network("connect to", endpoint, &last_error))
    }

    fn connect(address: &SocketAddr, timeout: Duration) -> io::Result<Self> {
        let socket = TcpStream::connect_timeout(address, timeout)?;
        socket.set_nodelay(true)?;
        socket.set_nonblocking(true)?;
        let replies = vec![0; REPLY_BUFFER_BYTES];
        Ok(Self { socket, address: *address, replies, replies_ended: false })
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

    /// Ends our side, then waits for the target to end its own or fall silent.
    pub(super) fn close(mut self) -> io::Result<()> {
        self.socket.shutdown(Shutdown::Write)?;
        let began = Instant::now();
        let mut last_heard = began;
        loop {
            if self.discard_replies()? {
                last_heard = Instant::now();
            }
            if self.replies_ended || last_heard.elapsed() >= CLOSE_SILENCE {
                return self.socket.take_error()?.map_or(Ok(()), Err);
            }
            if began.elapsed() >= CLOSE_TIMEOUT {
                let cause = "it was still replying, and may not have read everything";
                return Err(io::Error::new(ErrorKind::TimedOut, cause));
            }
            wait_for(&self.socket, PollFlags::IN, WAKE_INTERVAL)?;
        }
    }
}

impl Write for Connection {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.socket.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Outlet for Connection {
    fn wait_until_writable(&mut self, timeout: Duration) -> io::Result<()> {
        let mut events = PollFlags::OUT;
        events.set(PollFlags::IN, !self.replies_ended);
        wait_for(&self.socket, events, timeout)?;
        self.discard_replies().map(drop)
    }
}
