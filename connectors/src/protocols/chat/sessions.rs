//! A worker's chat connections, and the requests that are under way on them.
//!
//! A request starts at once, unless a login or join that it needs is still under way. A logout also
//! waits for its user's messages. Whatever has started has a deadline, and a request only ever waits
//! for earlier ones, so nothing waits for ever.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use mio::{Events, Poll, Token};
use throng_datafactories::live_chat::{Op, Protocol, Request};

use super::connection::{Connection, Ticket};
use super::dialect::{Dialect, Event};
use super::failure;
use super::irc::Irc;
use super::settings::ChatOptions;
use super::xmpp::Xmpp;
use crate::net::wait::WAKE_INTERVAL;
use crate::{Fate, TargetError};

/// A request that has ended.
pub struct Settled {
    /// The driver's number for it.
    pub tag: usize,
    pub began: Instant,
    pub ended: Instant,
    pub timer: Option<&'static str>,
    pub bytes: u64,
    pub result: Result<(), TargetError>,
}

struct Task {
    /// The driver's number for it.
    tag: usize,
    request: Request,
    /// The requests that must be settled before it starts.
    after: Vec<Ticket>,
    began: Option<Instant>,
    bytes: u64,
    /// How many of its signs are yet to be seen.
    unseen: usize,
}

pub struct Sessions {
    poll: Poll,
    address: SocketAddr,
    settings: ChatOptions,
    readiness: Events,
    /// The connections that may have more to read.
    ready: Vec<u64>,
    buffer: Vec<u8>,
    /// Whether the next turn should come at once.
    has_work: bool,
    settled: Vec<Settled>,
    /// Keeps its ids apart from those of other workers, whose users may share a room with its own.
    nonce: u64,
    clients: HashMap<u64, Connection>,
    tasks: BTreeMap<Ticket, Task>,
    last_ticket: Ticket,
    /// Those that have not started, and those that have, each oldest first.
    blocked: Vec<Ticket>,
    started: VecDeque<(Instant, Ticket)>,
    /// Those that are to be written again, and when.
    retries: VecDeque<(Instant, Ticket)>,
    /// The open logout of each name, which its next login waits for.
    leaving: HashMap<String, Ticket>,
}

impl Sessions {
    pub fn new(poll: Poll, address: SocketAddr, settings: ChatOptions) -> Self {
        Self {
            poll,
            address,
            settings,
            readiness: Events::with_capacity(1024),
            ready: Vec::new(),
            buffer: vec![0; 64 << 10],
            has_work: false,
            settled: Vec::new(),
            nonce: RandomState::new().hash_one(std::process::id()),
            clients: HashMap::new(),
            tasks: BTreeMap::new(),
            last_ticket: 0,
            blocked: Vec::new(),
            started: VecDeque::new(),
            retries: VecDeque::new(),
            leaving: HashMap::new(),
        }
    }

    /// Does all that can be done without waiting, and gives the requests that have ended.
    pub fn take_turn(&mut self) -> Vec<Settled> {
        // Only a signal makes this fail, and the next turn then tries again.
        let _ = self.poll.poll(&mut self.readiness, Some(Duration::ZERO));
        let mut ready = std::mem::take(&mut self.ready);
        ready.extend(self.readiness.iter().map(|event| event.token().0 as u64));
        ready.sort_unstable();
        ready.dedup();
        // There may have been more events than there was room for.
        self.has_work = !ready.is_empty();
        let mut buffer = std::mem::take(&mut self.buffer);
        ready.retain(|connection| self.serve(*connection, &mut buffer));
        (self.ready, self.buffer) = (ready, buffer);
        self.keep_time();
        self.start_what_can();
        std::mem::take(&mut self.settled)
    }

    /// How long the next turn can wait if no socket becomes ready.
    pub fn rest(&self) -> Duration {
        if self.has_work { Duration::ZERO } else { WAKE_INTERVAL }
    }

    pub fn time_out_all(&mut self) {
        self.has_work = true;
        while let Some((&ticket, task)) = self.tasks.first_key_value() {
            let error = failure::timed_out(&task.request, self.settings.timeout);
            self.settle(ticket, Err(error));
        }
    }

    /// Takes a request, which starts in the next turn at the earliest.
    pub fn accept(&mut self, tag: usize, incoming: Request) {
        self.has_work = true;
        self.last_ticket += 1;
        let (ticket, request, mut after) = (self.last_ticket, &incoming, Vec::new());
        if request.op == Op::Login {
            let dialect: Box<dyn Dialect> = match request.protocol {
                Protocol::Xmpp => Box::new(Xmpp::new(request, &self.settings)),
                Protocol::Irc => Box::new(Irc::new(request, self.settings.password(&request.user))),
            };
            self.clients
                .insert(request.connection, Connection::new(request.user.clone(), dialect, ticket));
            after.extend(self.leaving.get(&request.user));
        } else if request.op == Op::Logout {
            self.leaving.insert(request.user.clone(), ticket);
        }
        for connection in parties(request) {
            let Some(client) = self.clients.get_mut(&connection) else { continue };
            client.forget_settled(|old| self.tasks.contains_key(old));
            match request.op {
                Op::Login => {}
                Op::Join => after.push(std::mem::replace(&mut client.gate, ticket)),
                Op::Logout => after.extend(&client.tickets),
                Op::Typing | Op::Clear | Op::Send => after.push(client.gate),
            }
            client.tickets.push_back(ticket);
        }
        after.retain(|earlier| *earlier != ticket);
        self.tasks.insert(
            ticket,
            Task { tag, request: incoming, after, began: None, bytes: 0, unseen: 0 },
        );
        self.blocked.push(ticket);
    }

    /// Each user's requests start in order.
    fn start_what_can(&mut self) {
        let (mut blocked, mut held) = (std::mem::take(&mut self.blocked), HashSet::new());
        blocked.retain(|ticket| {
            let Some(task) = self.tasks.get(ticket) else { return false };
            let connection = task.request.connection;
            let waits = held.contains(&connection)
                || task.after.iter().rev().any(|earlier| self.tasks.contains_key(earlier));
            if waits {
                held.insert(connection);
            } else {
                self.start(*ticket);
            }
            waits
        });
        self.blocked = blocked;
    }

    fn start(&mut self, ticket: Ticket) {
        let Some(task) = self.tasks.get_mut(&ticket) else { return };
        let request = &task.request;
        let obstacle =
            parties(request).find_map(|connection| match self.clients.get(&connection) {
                Some(client) => client.failure.clone(),
                None => Some(failure::never_logged_in(request)),
            });
        if let Some(error) = obstacle {
            return self.settle(ticket, Err(error));
        }
        let (connection, is_first) = (request.connection, task.began.is_none());
        let peer = request.recipients.first().map(|r| self.clients[r].dialect.address().to_owned());
        let Some(client) = self.clients.get_mut(&connection) else { return };
        let (id, before) = (format!("{:x}-{ticket}", self.nonce), client.output.len());
        let sent = client.dialect.write(request, peer.as_deref(), &id, &mut client.output);
        task.bytes += (client.output.len() - before) as u64;
        if is_first {
            self.started.push_back((*task.began.insert(Instant::now()), ticket));
            client.asked.push_back((sent.subject, ticket));
        }
        if request.op == Op::Login
            && let Err(error) =
                client.connect(self.address, self.poll.registry(), Token(connection as usize))
        {
            let error = failure::unreachable(&client.user, &error);
            return self.end(connection, error);
        }
        let flushed = client.flush();
        for reader in parties(request).skip(usize::from(peer.is_some())).filter(|_| is_first) {
            let signs = sent.signs.iter().map(|sign| (sign.clone(), ticket));
            self.clients.entry(reader).and_modify(|reader| reader.awaited.extend(signs));
            task.unseen += sent.signs.len();
        }
        flushed.unwrap_or_else(|error| self.broke(connection, &error));
    }

    /// Reads and writes what a connection is ready for, and gives whether there may be more.
    fn serve(&mut self, connection: u64, buffer: &mut [u8]) -> bool {
        let (Some(client), mut events) = (self.clients.get_mut(&connection), Vec::new()) else {
            return false;
        };
        let more = client.read(buffer, &mut events).and_then(|more| client.flush().map(|()| more));
        events.into_iter().for_each(|event| self.handle(connection, event));
        more.inspect_err(|error| self.broke(connection, error)).unwrap_or(false)
    }

    fn handle(&mut self, connection: u64, event: Event) {
        let Some(client) = self.clients.get_mut(&connection) else { return };
        let is_open = |ticket: &Ticket| self.tasks.contains_key(ticket);
        client.forget_settled(is_open);
        let find = |list: &VecDeque<(String, Ticket)>, wanted: &str| {
            let position =
                list.iter().position(|(text, ticket)| text == wanted && is_open(ticket))?;
            Some((position, list[position].1))
        };
        match event {
            Event::Seen(sign) => {
                let Some((position, ticket)) = find(&client.awaited, &sign) else { return };
                client.awaited.remove(position);
                self.tasks.entry(ticket).and_modify(|task| task.unseen -= 1);
                if self.tasks[&ticket].unseen == 0 {
                    self.settle(ticket, Ok(()));
                }
            }
            Event::Refused(subject, reason) => {
                let Some((_, ticket)) = find(&client.asked, &subject) else { return };
                let request = &self.tasks[&ticket].request;
                self.settle(ticket, Err(failure::refused(request, &self.settings.quote(&reason))));
            }
            Event::Early(subject) => {
                let again = |(_, ticket)| (Instant::now() + WAKE_INTERVAL, ticket);
                self.retries.extend(find(&client.asked, &subject).map(again));
            }
            Event::Ended(reason) => {
                self.closed(connection, &io::Error::other(reason), failure::login_refused);
            }
        }
    }

    /// A connection has ended without a word from the server, which has therefore refused nothing.
    fn broke(&mut self, connection: u64, cause: &io::Error) {
        self.closed(connection, cause, failure::connection_lost);
    }

    /// A connection has ended, which is what a logout waits for. `login_error` makes the error of a
    /// login that was under way, from the user and the reason.
    fn closed(
        &mut self,
        connection: u64,
        cause: &io::Error,
        login_error: fn(&str, &str) -> TargetError,
    ) {
        let Some(client) = self.clients.get(&connection).filter(|c| c.failure.is_none()) else {
            return;
        };
        let under_way = |op| {
            let is_it = |task: &Task| task.began.is_some() && task.request.op == op;
            client.tickets.iter().copied().find(|ticket| self.tasks.get(ticket).is_some_and(is_it))
        };
        let (user, reason) = (&client.user, self.settings.quote(&cause.to_string()));
        let error = match (under_way(Op::Login), under_way(Op::Logout)) {
            (_, Some(logout)) => return self.settle(logout, Ok(())),
            _ if cause.kind() == ErrorKind::ConnectionRefused => failure::unreachable(user, cause),
            (Some(_), _) => login_error(user, &reason),
            _ => failure::connection_lost(user, &reason),
        };
        self.end(connection, error);
    }

    /// Fails all that a connection has a part in, now and until its logout.
    fn end(&mut self, connection: u64, error: TargetError) {
        let Some(client) = self.clients.get_mut(&connection) else { return };
        client.end(error.clone());
        for ticket in std::mem::take(&mut client.tickets) {
            self.settle(ticket, Err(error.clone()));
        }
    }

    fn keep_time(&mut self) {
        let (now, timeout) = (Instant::now(), self.settings.timeout);
        while let Some((_, ticket)) = self.retries.pop_front_if(|(due, _)| *due <= now) {
            self.start(ticket);
        }
        while let Some(&(began, ticket)) = self.started.front() {
            if let Some(task) = self.tasks.get(&ticket) {
                if now - began < timeout {
                    break;
                }
                let request = &task.request;
                let error = failure::timed_out(request, timeout);
                if request.op == Op::Login {
                    self.end(request.connection, error.clone());
                }
                self.settle(ticket, Err(error));
            }
            self.started.pop_front();
        }
    }

    fn settle(&mut self, ticket: Ticket, outcome: Result<(), TargetError>) {
        let Some(Task { tag, request, began, bytes, .. }) = self.tasks.remove(&ticket) else {
            return;
        };
        let ended = Instant::now();
        if request.op == Op::Logout {
            self.clients.remove(&request.connection);
            if self.leaving.get(&request.user) == Some(&ticket) {
                self.leaving.remove(&request.user);
            }
        }
        let timer = match request.op {
            Op::Login => Some("login"),
            Op::Send if !request.recipients.is_empty() => Some("delivery"),
            _ => None,
        };
        // A request that was never written shares its connection's error, but cannot have arrived.
        let result = outcome.map_err(|error| match (error.fate, began) {
            (Fate::Unknown, None) => error.with(Fate::Failed),
            _ => error,
        });
        let began = began.unwrap_or(ended);
        self.settled.push(Settled { tag, began, ended, timer, bytes, result });
    }
}

/// The connection of its sender, and then those of its recipients.
fn parties(request: &Request) -> impl Iterator<Item = u64> {
    [request.connection].into_iter().chain(request.recipients.iter().copied())
}
