//! Plain HTTP/1.0.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::running::PATIENCE;

/// The whole answer to a request such as `GET /metrics`. Each header ends with CR LF.
pub fn ask(url: &str, request: &str, headers: &str) -> String {
    exchange(url, &format!("{request} HTTP/1.0\r\n{headers}\r\n"))
}

pub fn post(url: &str, headers: &str, body: &str) -> String {
    post_to(url, "/", headers, body)
}

pub fn post_to(url: &str, path: &str, headers: &str, body: &str) -> String {
    let length = body.len();
    exchange(
        url,
        &format!("POST {path} HTTP/1.0\r\nContent-Length: {length}\r\n{headers}\r\n{body}"),
    )
}

fn exchange(url: &str, request: &str) -> String {
    let mut stream = TcpStream::connect(url.strip_prefix("http://").unwrap()).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

pub fn bearer(token: &str) -> String {
    format!("Authorization: Bearer {token}\r\n")
}
