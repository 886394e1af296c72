//! A relay on loopback that can delay or lose a server's answers. Requests always pass, so that the
//! server holds items of which Throng has heard nothing.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream, UdpSocket};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use super::case::SHORT_TIMEOUT;

/// How often a thread that waits for its socket looks whether the relay has been dropped.
const POLL_GAP: Duration = Duration::from_millis(10);
const LONGEST_DELAY: Duration = SHORT_TIMEOUT.saturating_add(Duration::from_secs(1));

pub struct Relay {
    pub port: u16,
    /// How long answers are lost when it is cut.
    outage: Duration,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    slow_since: OnceLock<Instant>,
    loses_answers: AtomicBool,
    is_dropped: AtomicBool,
    /// The clients' connections.
    connections: Mutex<Vec<TcpStream>>,
}

impl State {
    /// An answer waits for as long as the relay has been slow.
    fn delay(&self) -> Duration {
        self.slow_since.get().map_or(Duration::ZERO, |since| since.elapsed().min(LONGEST_DELAY))
    }

    fn close_connections(&self) {
        for connection in self.connections.lock().unwrap().drain(..) {
            let _ = connection.shutdown(Shutdown::Both);
        }
    }
}

impl Relay {
    /// Listens on `port`, or on any if that is 0.
    pub fn tcp(port: u16, server_port: u16) -> Self {
        let listener = TcpListener::bind(("127.0.0.1", port)).unwrap();
        listener.set_nonblocking(true).unwrap();
        let port = listener.local_addr().unwrap().port();
        let relay = Self { port, outage: Duration::from_millis(400), state: Arc::default() };
        let state = relay.state.clone();
        thread::spawn(move || {
            while !state.is_dropped.load(SeqCst) {
                match listener.accept() {
                    Ok((client, _)) => join(client, server_port, state.clone()),
                    Err(_) => thread::sleep(POLL_GAP),
                }
            }
        });
        relay
    }

    /// Serves one client. UDP has no connection to close, so a cut lasts longer than the time-out.
    pub fn udp(server_port: u16) -> Self {
        let socket = Arc::new(UdpSocket::bind("127.0.0.1:0").unwrap());
        socket.set_read_timeout(Some(POLL_GAP)).unwrap();
        let port = socket.local_addr().unwrap().port();
        let relay = Self { port, outage: LONGEST_DELAY, state: Arc::default() };
        let state = relay.state.clone();
        thread::spawn(move || {
            let server = ([127, 0, 0, 1], server_port).into();
            let mut client = server;
            let mut buffer = [0; 4096];
            while !state.is_dropped.load(SeqCst) {
                let Ok((length, from)) = socket.recv_from(&mut buffer) else { continue };
                let datagram = buffer[..length].to_vec();
                if from != server {
                    client = from;
                    let _ = socket.send_to(&datagram, server);
                } else if !state.loses_answers.load(SeqCst) {
                    let socket = socket.clone();
                    let delay = state.delay();
                    if delay.is_zero() {
                        let _ = socket.send_to(&datagram, client);
                        continue;
                    }
                    thread::spawn(move || {
                        thread::sleep(delay);
                        let _ = socket.send_to(&datagram, client);
                    });
                }
            }
        });
        relay
    }

    pub fn slow_down(&self) {
        self.state.slow_since.get_or_init(Instant::now);
    }

    /// Loses the answers for a while, and then closes every connection. New ones work as before.
    pub fn cut(&self) {
        self.state.loses_answers.store(true, SeqCst);
        thread::sleep(self.outage);
        self.state.close_connections();
        self.state.loses_answers.store(false, SeqCst);
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.state.is_dropped.store(true, SeqCst);
        self.state.close_connections();
    }
}

/// Connects a client to the server, with a thread for each direction.
fn join(mut client: TcpStream, server_port: u16, state: Arc<State>) {
    let Ok(mut server) = TcpStream::connect(("127.0.0.1", server_port)) else { return };
    for stream in [&client, &server] {
        let _ = stream.set_nodelay(true);
    }
    state.connections.lock().unwrap().push(client.try_clone().unwrap());
    let mut requests = client.try_clone().unwrap();
    let mut to_server = server.try_clone().unwrap();
    thread::spawn(move || {
        let _ = std::io::copy(&mut requests, &mut to_server);
        let _ = to_server.shutdown(Shutdown::Write);
    });
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        // A stream that has lost bytes cannot go on.
        let mut has_gap = false;
        while let Ok(length @ 1..) = server.read(&mut buffer) {
            has_gap |= state.loses_answers.load(SeqCst);
            thread::sleep(state.delay());
            if !has_gap && client.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        let _ = client.shutdown(Shutdown::Both);
    });
}
