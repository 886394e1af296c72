//! Cassandra. Its jars have no shell, so the test sends `SELECT` in version 4 of the native protocol.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::case::Case;
use super::server::{Server, store, write};
use super::suite::comply;
use crate::store_servers;
use crate::support::running::PATIENCE;
use crate::support::running::Running;

const STARTUP: u8 = 1;
const QUERY: u8 = 7;
const ERROR: u8 = 0;

struct Cassandra(store_servers::Server);

/// Sends a frame, and gives the body of its answer.
fn ask(stream: &mut TcpStream, operation: u8, body: &[u8]) -> String {
    let length = (body.len() as u32).to_be_bytes();
    stream.write_all(&[&[4, 0, 0, 0, operation][..], &length, body].concat()).unwrap();
    let mut header = [0; 9];
    stream.read_exact(&mut header).unwrap();
    let mut answer = vec![0; u32::from_be_bytes(header[5..].try_into().unwrap()) as usize];
    stream.read_exact(&mut answer).unwrap();
    let answer = String::from_utf8_lossy(&answer);
    assert_ne!(header[4], ERROR, "{answer}");
    answer.into()
}

impl Server for Cassandra {
    fn process(&self) -> &Running {
        &self.0.process
    }

    fn port(&self) -> u16 {
        self.0.port
    }

    fn restart(&mut self) {
        self.0.restart();
    }

    fn output(&self, case: Case, port: u16) -> String {
        store(&format!("cassandra://127.0.0.1:{port}/ycsb"), case, "")
    }

    /// Cassandra refuses a retention of over 20 years.
    fn actions(&self, case: Case) -> String {
        match case {
            Case::Refusing => write(case).replace("op: write", "op: write, retention: 8000d"),
            _ => write(case),
        }
    }

    fn held(&self) -> String {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port())).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        ask(&mut stream, STARTUP, b"\0\x01\0\x0bCQL_VERSION\0\x053.0.0");
        let query = b"SELECT key FROM ycsb.throng";
        // The query is followed by the consistency ONE, and by no flags.
        let body = [&(query.len() as u32).to_be_bytes()[..], query, &[0, 1, 0]].concat();
        ask(&mut stream, QUERY, &body)
    }
}

/// Cassandra loses acknowledged writes when it is killed, unless they wait for its commit log.
#[test]
fn cassandra_agrees_with_the_counts_in_every_case() {
    comply(Cassandra(store_servers::Server::cassandra("commitlog_sync: batch")));
}
