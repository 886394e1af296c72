//! One user's connection, and what is waited for on it. It never blocks.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::net::SocketAddr;

use mio::net::TcpStream;
use mio::{Interest, Registry, Token};

use super::dialect::{Dialect, Event};
use crate::TargetError;

/// The most that is held of what a server sends and of what it does not read. The longest message,
/// with every byte escaped, fits.
const BUFFER_BYTES: usize = 8 << 20;

/// A request's number. Later requests have higher ones.
pub type Ticket = u64;

pub struct Connection {
    pub user: String,
    pub dialect: Box<dyn Dialect>,
    /// `None` before it connects and after it has ended.
    socket: Option<TcpStream>,
    input: Vec<u8>,
    pub output: Vec<u8>,
    /// Why it can do nothing more.
    pub failure: Option<TargetError>,
    /// Its last login or join, which messages from it and to it wait for.
    pub gate: Ticket,
    /// The requests that it sends or receives. Some have been settled.
    pub tickets: VecDeque<Ticket>,
    /// The signs that it is to see, and the subjects of its own requests. Likewise.
    pub awaited: VecDeque<(String, Ticket)>,
    pub asked: VecDeque<(String, Ticket)>,
}

impl Connection {
    pub fn new(user: String, dialect: Box<dyn Dialect>, login: Ticket) -> Self {
        let (socket, input, output, failure, tickets, awaited, asked) = Default::default();
        Self { user, dialect, socket, input, output, failure, gate: login, tickets, awaited, asked }
    }

    pub fn connect(&mut self, to: SocketAddr, registry: &Registry, token: Token) -> io::Result<()> {
        let socket = self.socket.insert(TcpStream::connect(to)?);
        socket.set_nodelay(true)?;
        registry.register(socket, token, Interest::READABLE | Interest::WRITABLE)
    }

    /// Drops the settled requests at the front of each of its lists.
    pub fn forget_settled(&mut self, is_open: impl Fn(&Ticket) -> bool) {
        while self.tickets.pop_front_if(|ticket| !is_open(ticket)).is_some() {}
        for list in [&mut self.awaited, &mut self.asked] {
            while list.pop_front_if(|(_, ticket)| !is_open(ticket)).is_some() {}
        }
    }

    pub fn end(&mut self, failure: TargetError) {
        (self.socket, self.input, self.output, self.awaited, self.asked) = Default::default();
        self.failure = Some(failure);
    }

    pub fn flush(&mut self) -> io::Result<()> {
        while let Some(socket) = self.socket.as_mut().filter(|_| !self.output.is_empty()) {
            match socket.write(&self.output) {
                Ok(written) => drop(self.output.drain(..written)),
                Err(error) if is_not_yet(&error) => break,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        if self.output.len() > BUFFER_BYTES {
            return Err(io::Error::other("it does not read what it is sent"));
        }
        Ok(())
    }

    /// Reads one `buffer` at most, so that a server that never pauses holds up nobody else. Gives
    /// whether there may be more.
    pub fn read(&mut self, buffer: &mut [u8], events: &mut Vec<Event>) -> io::Result<bool> {
        let Some(socket) = &mut self.socket else { return Ok(false) };
        match socket.read(buffer) {
            Ok(0) => return Err(io::Error::other("it closed the connection")),
            Ok(length) => self.input.extend_from_slice(&buffer[..length]),
            Err(error) if is_not_yet(&error) => return Ok(false),
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(true),
            Err(error) => return Err(error),
        }
        let used = self.dialect.read(&self.input, events, &mut self.output);
        self.input.drain(..used);
        if self.input.len() > BUFFER_BYTES {
            return Err(io::Error::other("it sends a line or stanza without end"));
        }
        Ok(true)
    }
}

/// Some systems say "not connected" of a socket that is still connecting.
fn is_not_yet(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::NotConnected)
}
