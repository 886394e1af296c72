//! `udp://HOST:PORT` sends each record, or the UDP payload of each frame, as one datagram.
//!
//! The kernel reports an unreachable port after the fact, and does not say for which datagram.
//! So such an error fails every item of the call that meets it.

#[cfg_attr(not(target_os = "linux"), path = "udp/one_by_one.rs")]
mod batcher;
mod limits;
mod payload;

use std::io::{self, ErrorKind, IoSlice};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::time::Duration;
use std::{fmt, thread};

use rustix::event::PollFlags;
use rustix::io::Errno;

use crate::net::endpoint::Endpoint;
use crate::net::wait::{BlockedWait, wait_for};
use crate::target::Connector;
use crate::{BadTarget, Content, Delivery, Item, Route, Setup, Sink, Target, TargetError};
use batcher::Batcher;
use limits::{MAX_BATCH, MAX_IPV4_PAYLOAD, MAX_IPV6_PAYLOAD};
use payload::udp_payload;

/// `poll` cannot tell when a full interface queue has room again.
const FULL_QUEUE_PAUSE: Duration = Duration::from_millis(1);

pub(crate) fn parse(rest: &str) -> Result<Target, BadTarget> {
    Ok(Target::new(Udp(Endpoint::parse("udp", rest)?)))
}

#[derive(Debug)]
struct Udp(Endpoint);

impl fmt::Display for Udp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Connector for Udp {
    fn route(&self) -> Route {
        Route::Network
    }

    fn framing(&self) -> throng_datafactories::TargetFraming {
        throng_datafactories::TargetFraming::Datagrams
    }

    fn check_options(&self, options: &[(String, String)]) -> Result<(), BadTarget> {
        wants_offload(options).map(drop)
    }

    fn open(&self, setup: &Setup) -> Result<Box<dyn Sink>, TargetError> {
        let mut connected = Err(ErrorKind::AddrNotAvailable.into());
        for address in self.0.resolve()? {
            connected = connected.or_else(|_| connect(address));
        }
        let (socket, max_payload) =
            connected.map_err(|error| TargetError::network("send to", &self.0, &error))?;
        Ok(Box::new(UdpSink {
            endpoint: self.0.clone(),
            batcher: Batcher::new(&socket, wants_offload(setup.options)?),
            socket,
            max_payload,
            takes_frames: matches!(setup.content, Content::Frames),
        }))
    }
}

/// Offload can be turned off because a capture on the sending machine sees datagrams joined.
fn wants_offload(options: &[(String, String)]) -> Result<bool, BadTarget> {
    options.iter().try_fold(true, |_, (name, value)| match name.as_str() {
        "offload" => value.parse().map_err(|_| {
            BadTarget::new("the option `offload` is not a boolean", "write `true` or `false`")
        }),
        _ => Err(BadTarget::new(
            format!("unknown option `{name}`"),
            "the only option of `udp://` is `offload`",
        )),
    })
}

/// Gives the socket and the largest payload that it can send.
fn connect(address: SocketAddr) -> io::Result<(UdpSocket, usize)> {
    let (socket, max_payload) = match address {
        SocketAddr::V4(_) => (UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?, MAX_IPV4_PAYLOAD),
        SocketAddr::V6(_) => (UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0))?, MAX_IPV6_PAYLOAD),
    };
    socket.connect(address)?;
    socket.set_nonblocking(true)?;
    Ok((socket, max_payload))
}

struct UdpSink {
    endpoint: Endpoint,
    socket: UdpSocket,
    batcher: Batcher,
    max_payload: usize,
    takes_frames: bool,
}

impl UdpSink {
    /// Items not counted on return were abandoned for lack of time.
    fn send_items(
        &mut self,
        items: &[Item],
        keep_waiting: &mut BlockedWait,
        delivery: &mut Delivery,
    ) -> io::Result<()> {
        for group in items.chunks(MAX_BATCH) {
            let mut datagrams = [IoSlice::new(&[]); MAX_BATCH];
            let mut count = 0;
            for item in group {
                match if self.takes_frames { udp_payload(item.bytes) } else { Some(item.bytes) } {
                    None => delivery.reject(|| self.not_udp()),
                    Some(payload) if payload.len() > self.max_payload => {
                        delivery.reject(|| self.too_large(payload.len()));
                    }
                    Some(payload) => {
                        datagrams[count] = IoSlice::new(payload);
                        count += 1;
                    }
                }
            }
            if !self.send_datagrams(&datagrams[..count], keep_waiting, delivery)? {
                break;
            }
        }
        // Without this, the refusal of the last datagrams of a run would never be seen.
        self.socket.take_error()?.map_or(Ok(()), Err)
    }

    /// Gives `false` when time runs out.
    fn send_datagrams(
        &mut self,
        mut rest: &[IoSlice],
        keep_waiting: &mut BlockedWait,
        delivery: &mut Delivery,
    ) -> io::Result<bool> {
        while let Some(first) = rest.first() {
            match self.batcher.send_some(&self.socket, rest) {
                Ok(count) => {
                    rest[..count].iter().for_each(|datagram| delivery.count_sent(datagram.len()));
                    rest = &rest[count..];
                }
                Err(Errno::INTR) => {}
                Err(Errno::MSGSIZE) => {
                    delivery.reject(|| self.too_large(first.len()));
                    rest = &rest[1..];
                }
                Err(errno @ (Errno::AGAIN | Errno::NOBUFS)) => match keep_waiting.next_wait() {
                    None => return Ok(false),
                    Some(_) if errno == Errno::NOBUFS => thread::sleep(FULL_QUEUE_PAUSE),
                    Some(timeout) => wait_for(&self.socket, PollFlags::OUT, timeout)?,
                },
                Err(errno) => return Err(errno.into()),
            }
        }
        Ok(true)
    }

    fn not_udp(&self) -> TargetError {
        TargetError::new(
            format!("{} was given a frame that is not a whole UDP datagram", self.endpoint),
            "write other traffic to `pcap:PATH`",
        )
        .of_kind("not udp")
    }

    fn too_large(&self, bytes: usize) -> TargetError {
        TargetError::new(
            format!("{bytes} bytes do not fit in one datagram to {}", self.endpoint),
            "make the items smaller, or use `tcp://`",
        )
        .of_kind("too large")
    }
}

impl Sink for UdpSink {
    fn send(&mut self, items: &[Item], keep_waiting: &dyn Fn() -> bool) -> Delivery {
        let mut delivery = Delivery::default();
        match self.send_items(items, &mut BlockedWait::new(keep_waiting), &mut delivery) {
            Ok(()) => delivery.shed_rest(items),
            Err(cause) => {
                let error = TargetError::network("send to", &self.endpoint, &cause);
                delivery = Delivery::all_failed(items, error.of_kind(cause.kind().to_string()));
            }
        }
        delivery
    }

    fn close(&mut self) -> Result<(), TargetError> {
        match self.socket.take_error() {
            Ok(None) => Ok(()),
            Ok(Some(cause)) | Err(cause) => {
                Err(TargetError::network("send to", &self.endpoint, &cause))
            }
        }
    }
}
