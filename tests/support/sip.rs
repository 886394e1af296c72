//! Live calls to a peer on loopback.

use std::net::UdpSocket;
use std::time::Duration;

use super::Folder;

/// A socket on a free port, whose reads give up after 20 s.
pub fn socket(address: &str) -> (UdpSocket, u16) {
    let socket = UdpSocket::bind((address, 0)).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
    let port = socket.local_addr().unwrap().port();
    (socket, port)
}

/// The datagrams that wait at a socket.
pub fn waiting(socket: &UdpSocket) -> Vec<Vec<u8>> {
    socket.set_nonblocking(true).unwrap();
    let mut buffer = [0; 2048];
    std::iter::from_fn(|| socket.recv(&mut buffer).ok().map(|n| buffer[..n].to_vec())).collect()
}

/// A scenario of `count` calls with these keys, to the output `pbx` with these options.
pub fn calling(port: u16, options: &str, count: u32, keys: &str) -> Folder {
    Folder::with_scenario(&format!(
        "version: 1\noutputs: {{ pbx: {{ to: 'sip://127.0.0.1:{port}', options: {{ {options} }} }} }}\n\
         load:\n  calls:\n    count: {count}\n    do:\n      - call: {{ output: pbx, \
         caller: {{ user: a, ip: 198.18.0.1 }}, callee: {{ user: 'b${{index}}', ip: 198.18.0.2 }}, \
         {keys} }}\n"
    ))
}
