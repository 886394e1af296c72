//! A TCP proxy in front of Kafka's brokers, which can hold back or cut their answers.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub struct KafkaProxy {
    /// The value for a client's `bootstrap.servers`.
    pub servers: String,
    /// In the order of the servers that it was given.
    pub brokers: Vec<Arc<Link>>,
}

/// The connections to one broker.
#[derive(Default)]
pub struct Link {
    holds_requests: AtomicBool,
    holds_answers: AtomicBool,
    clients: Mutex<Vec<TcpStream>>,
}

impl Link {
    pub fn set_silent(&self, is_silent: bool) {
        self.holds_requests.store(is_silent, SeqCst);
        self.holds_answers.store(is_silent, SeqCst);
    }

    /// Lets requests through for `time` without their answers, and then closes every connection.
    pub fn cut_after(&self, time: Duration) {
        self.holds_answers.store(true, SeqCst);
        std::thread::sleep(time);
        for client in self.clients.lock().unwrap().drain(..) {
            let _ = client.shutdown(Shutdown::Both);
        }
        self.holds_answers.store(false, SeqCst);
    }
}

impl KafkaProxy {
    /// `servers` is a list of `127.0.0.1:PORT`, with commas between them.
    pub fn start(servers: &str) -> Self {
        let ports = servers.split(',').map(|server| server[10..].parse::<u16>().unwrap());
        let listeners =
            Vec::from_iter(ports.map(|port| (port, TcpListener::bind("127.0.0.1:0").unwrap())));
        let ports = Vec::from_iter(
            listeners.iter().map(|(port, listener)| (*port, listener.local_addr().unwrap().port())),
        );
        let servers = Vec::from_iter(ports.iter().map(|(_, own)| format!("127.0.0.1:{own}")));
        let brokers = listeners.into_iter().map(|(port, listener)| {
            let link = Arc::<Link>::default();
            let (shared, ports) = (link.clone(), ports.clone());
            std::thread::spawn(move || accept(&listener, port, &shared, &ports));
            link
        });
        Self { servers: servers.join(","), brokers: brokers.collect() }
    }
}

impl Drop for KafkaProxy {
    fn drop(&mut self) {
        self.brokers.iter().for_each(|link| link.set_silent(false));
    }
}

fn accept(listener: &TcpListener, port: u16, link: &Arc<Link>, ports: &[(u16, u16)]) {
    for client in listener.incoming().flatten() {
        let Ok(broker) = TcpStream::connect(("127.0.0.1", port)) else { continue };
        link.clients.lock().unwrap().push(client.try_clone().unwrap());
        let (from, to) = (client.try_clone().unwrap(), broker.try_clone().unwrap());
        let shared = link.clone();
        std::thread::spawn(move || forward(from, to, &shared.holds_requests, &[]));
        let (shared, ports) = (link.clone(), ports.to_vec());
        std::thread::spawn(move || forward(broker, client, &shared.holds_answers, &ports));
    }
}

/// Copies whole frames. A broker's metadata gives its own port, which becomes the proxy's.
fn forward(mut from: TcpStream, mut to: TcpStream, is_held: &AtomicBool, ports: &[(u16, u16)]) {
    let address = |port: u16| [&b"127.0.0.1\0\0"[..], &port.to_be_bytes()].concat();
    let mut copy_frame = || {
        let mut length = [0; 4];
        from.read_exact(&mut length)?;
        let mut frame = vec![0; u32::from_be_bytes(length) as usize];
        from.read_exact(&mut frame)?;
        for (real, own) in ports {
            let real = address(*real);
            while let Some(at) = frame.windows(real.len()).position(|bytes| bytes == real) {
                frame[at..at + real.len()].copy_from_slice(&address(*own));
            }
        }
        while is_held.load(SeqCst) {
            std::thread::sleep(Duration::from_millis(10));
        }
        to.write_all(&[&length[..], &frame].concat())
    };
    while copy_frame().is_ok() {}
    let _ = to.shutdown(Shutdown::Both);
}
