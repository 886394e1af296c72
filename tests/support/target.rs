//! A UDP target on the loopback. Its one socket keeps the order in which all agents sent.

use std::net::UdpSocket;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::running::wait_until;

pub struct Target {
    pub url: String,
    received: Arc<Mutex<Vec<(Instant, Value)>>>,
}

impl Target {
    /// A datagram that is not JSON is kept as null.
    pub fn new() -> Self {
        let (socket, received) = (UdpSocket::bind("127.0.0.1:0").unwrap(), Arc::default());
        rustix::net::sockopt::set_socket_recv_buffer_size(&socket, 8 << 20).unwrap();
        socket.set_read_timeout(Some(Duration::from_millis(50))).unwrap();
        let target = Self { url: format!("udp://{}", socket.local_addr().unwrap()), received };
        let kept = Arc::downgrade(&target.received);
        std::thread::spawn(move || {
            let mut buffer = [0; 2048];
            while let Some(received) = kept.upgrade() {
                if let Ok(length) = socket.recv(&mut buffer) {
                    let value = serde_json::from_slice(&buffer[..length]).unwrap_or_default();
                    received.lock().unwrap().push((Instant::now(), value));
                }
            }
        });
        target
    }

    pub fn count(&self) -> u64 {
        self.received.lock().unwrap().len() as u64
    }

    pub fn received(&self) -> Vec<(Instant, Value)> {
        self.received.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn wait_for(&self, count: u64) {
        wait_until("the target has its items", || self.count() >= count);
    }
}
