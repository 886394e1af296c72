//! The driver's client for a chat server. It gives the sessions a turn whenever a socket is ready.

use std::cell::RefCell;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use mio::Poll;
use throng_datafactories::live_chat;

use super::sessions::{Sessions, Settled};
use super::settings::ChatOptions;
use crate::driver::{Context, InFlight, Slot};
use crate::net::endpoint::Endpoint;
use crate::net::readiness::Readiness;
use crate::{Client, Driver, Limits, Request, Response, Start, TargetError};

pub(crate) const TIMERS: &[&str] = &["delivery", "login"];
/// The most requests that wait for the server on one worker.
const MOST_OPEN: usize = 32_768;

pub(crate) fn connect(
    endpoint: &Endpoint,
    address: SocketAddr,
    options: &[(String, String)],
) -> Result<Driver, TargetError> {
    let options = ChatOptions::read(options)?;
    let endpoint = endpoint.clone();
    Driver::connect(endpoint.to_string(), move |context| async move {
        let failed = |error| TargetError::network("start a chat with", &endpoint, &error);
        let poll = Poll::new().map_err(failed)?;
        Ok(ChatClient {
            readiness: Readiness::of(poll.registry()).map_err(failed)?,
            timeout: options.timeout,
            sessions: RefCell::new(Sessions::new(poll, address, options)),
            context,
        })
    })
}

struct ChatClient {
    sessions: RefCell<Sessions>,
    /// It is readable when any of the sessions' sockets is ready.
    readiness: Readiness,
    timeout: Duration,
    context: Context,
}

impl Client for ChatClient {
    fn limits(&self) -> Limits {
        // A message may wait for a login, and then has a time-out of its own.
        let drain = Some(2 * self.timeout);
        Limits { drain, grace: Duration::from_secs(2), ..Limits::new(MOST_OPEN, self.timeout) }
    }

    fn start(&self, slot: Slot, request: &Request) -> Start {
        match live_chat::Request::decode(request.bytes()) {
            Some(request) => self.sessions.borrow_mut().accept(slot.tag, request),
            None => {
                return Start::Rejected(TargetError::new("a request is damaged", "this is a bug"));
            }
        }
        Start::Pipelined
    }

    async fn responses_ready(&self) {
        let rest = self.sessions.borrow().rest();
        self.readiness.wait(Instant::now() + rest).await
    }

    fn collect(&self, in_flight: &mut InFlight) {
        let settled = self.sessions.borrow_mut().take_turn();
        let time_of = self.context.time_of_instant();
        for Settled { tag, began, ended, timer, bytes, result } in settled {
            let times = Some((time_of(began), time_of(ended)));
            in_flight.complete(tag, |_, _| Response {
                times,
                timer,
                bytes: Some(bytes),
                ..result.into()
            });
        }
    }

    fn on_abort(&self) {
        self.sessions.borrow_mut().time_out_all();
    }
}
