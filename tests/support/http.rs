//! Plain HTTP/1.0 to a coordinator.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::running::PATIENCE;

/// The whole answer to a request such as `GET /metrics`. Each header ends with CR LF.
pub fn ask(url: &str, request: &str, headers: &str) -> String {
    let mut stream = TcpStream::connect(url.strip_prefix("http://").unwrap()).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(format!("{request} HTTP/1.0\r\n{headers}\r\n").as_bytes()).unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

pub fn bearer(token: &str) -> String {
    format!("Authorization: Bearer {token}\r\n")
}
