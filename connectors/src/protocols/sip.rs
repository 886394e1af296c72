//! `sip://HOST:PORT` places each call to a real peer over UDP.
//!
//! The sink only passes requests to a thread that holds the calls. An item is a whole call, and is
//! settled when that has ended.

mod call;
mod dialog;
mod examine;
mod failure;
mod media;
mod message;
mod settings;
mod switchboard;

use std::fmt;
use std::io;
use std::os::unix::net::UnixDatagram;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread::JoinHandle;

use crossbeam_channel::{Receiver, SendTimeoutError, Sender};
use throng_datafactories::live_calls::Request;

pub use self::examine::examine_sip;
use self::settings::Settings;
use self::switchboard::Switchboard;
use crate::net::endpoint::Endpoint;
use crate::net::wait::{Patience, WAKE_INTERVAL};
use crate::target::Connector;
use crate::{
    BadTarget, Content, Delivery, Item, Reply, Route, Setup, Sink, Target, TargetError, crash,
};

const SETUP: &str = "setup";
/// Calls that wait for the switchboard.
const WAITING: usize = 256;

pub(crate) fn parse(rest: &str) -> Result<Target, BadTarget> {
    Ok(Target::new(Sip(Endpoint::parse("sip", rest)?)))
}

#[derive(Debug)]
struct Sip(Endpoint);

impl fmt::Display for Sip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Connector for Sip {
    fn route(&self) -> Route {
        Route::Network
    }

    fn takes_calls(&self) -> bool {
        true
    }

    fn accepts(&self, content: &Content) -> Result<(), BadTarget> {
        match content {
            Content::Calls => Ok(()),
            _ => Err(BadTarget::new(
                format!("`{self}` takes only the `call` action"),
                "send anything else to an output of its own",
            )),
        }
    }

    fn timers(&self, _: &Content) -> &'static [&'static str] {
        &[SETUP]
    }

    fn check_options(&self, options: &[(String, String)]) -> Result<(), BadTarget> {
        Settings::read(options).map(drop)
    }

    fn open(&self, setup: &Setup) -> Result<Box<dyn Sink>, TargetError> {
        let (settings, peer) = (Settings::read(setup.options)?, self.0.resolve()?);
        let start = || -> io::Result<SipSink> {
            let peer = *peer.first().ok_or(io::ErrorKind::AddrNotAvailable)?;
            let (requests, incoming) = crossbeam_channel::bounded(WAITING);
            let (answers, replies) = crossbeam_channel::unbounded();
            let ((bell, ringing), hurry) = (UnixDatagram::pair()?, Arc::<AtomicBool>::default());
            bell.set_nonblocking(true)?;
            ringing.set_nonblocking(true)?;
            let (switchboard, flag) = (Switchboard::new(peer, settings, answers)?, hurry.clone());
            let thread = std::thread::Builder::new().name("sip".into());
            let work = move || switchboard.run(&incoming, &ringing, &flag);
            let thread = thread.spawn(crash::inherit(work))?;
            let running = Some((requests, thread));
            Ok(SipSink { endpoint: self.0.clone(), running, bell, hurry, replies, taken: 0 })
        };
        Ok(Box::new(start().map_err(|error| TargetError::network("call", &self.0, &error))?))
    }
}

/// What a call's [`Reply`] says of its item.
#[derive(Clone, Copy)]
struct Ticket {
    time: i64,
    number: u64,
}

type Incoming = (Ticket, Box<Request>);

struct SipSink {
    endpoint: Endpoint,
    /// `None` once it is closed.
    running: Option<(Sender<Incoming>, JoinHandle<()>)>,
    /// Wakes the switchboard.
    bell: UnixDatagram,
    hurry: Arc<AtomicBool>,
    replies: Receiver<Reply>,
    taken: u64,
}

impl Sink for SipSink {
    fn send(&mut self, items: &[Item], patience: &dyn Fn() -> bool) -> Delivery {
        let Some((requests, _)) = &self.running else {
            return Delivery::all_failed(items, TargetError::closed(&self.endpoint));
        };
        let (mut delivery, mut patience) = (Delivery::default(), Patience::new(patience));
        for (position, item) in items.iter().enumerate() {
            let ticket = Ticket { time: item.time, number: self.taken };
            let request = Request::decode(item.bytes).map(|request| (ticket, request.into()));
            let mut passed = request.map(|request| requests.send_timeout(request, WAKE_INTERVAL));
            while let Some(Err(SendTimeoutError::Timeout(request))) = passed {
                let Some(wait) = patience.next_wait() else {
                    return Delivery { unsent: (items.len() - position) as u64, ..delivery };
                };
                passed = Some(requests.send_timeout(request, wait));
            }
            self.taken += 1;
            if !matches!(passed, Some(Ok(()))) {
                delivery.reject(|| TargetError::closed(&self.endpoint));
            }
            // If this fails, the bell is ringing already.
            let _ = self.bell.send(&[0]);
        }
        delivery
    }

    fn replies(&self) -> Option<Receiver<Reply>> {
        Some(self.replies.clone())
    }

    fn cancel_flag(&self) -> Option<Arc<AtomicBool>> {
        Some(self.hurry.clone())
    }

    fn close(&mut self) -> Result<(), TargetError> {
        let Some((requests, thread)) = self.running.take() else { return Ok(()) };
        drop(requests);
        let _ = self.bell.send(&[0]);
        thread.join().map_err(|_| TargetError::closed(&self.endpoint))
    }
}
