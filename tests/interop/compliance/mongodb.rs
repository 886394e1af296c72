//! MongoDB. Its package has no shell, so the test sends `find` in the wire protocol.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::case::Case;
use super::server::{Server, store, write};
use super::suite::comply;
use crate::store_servers;
use crate::support::Folder;
use crate::support::running::PATIENCE;
use crate::support::running::Running;

const OP_MSG: u32 = 2013;

struct MongoDb(store_servers::Server);

/// Puts the length before a BSON document or a message, which counts its own four bytes.
fn with_length(content: &[u8]) -> Vec<u8> {
    [&(content.len() as u32 + 4).to_le_bytes(), content].concat()
}

impl Server for MongoDb {
    fn process(&self) -> &Running {
        &self.0.process
    }

    fn port(&self) -> u16 {
        self.0.port
    }

    fn restart(&mut self) {
        self.0.restart();
    }

    /// MongoDB loses acknowledged writes when it is killed, unless they wait for its journal. A
    /// server that stands alone refuses a write that asks for two copies.
    fn output(&self, case: Case, port: u16) -> String {
        let copies = if case == Case::Refusing { 2 } else { 1 };
        store(
            &format!("mongodb://127.0.0.1:{port}/ycsb"),
            case,
            &format!("journal: true, w: {copies}"),
        )
    }

    fn actions(&self, case: Case) -> String {
        write(case)
    }

    fn held(&self) -> String {
        // This is `{ find: "throng", batchSize: 65536, $db: "ycsb" }`.
        let find =
            b"\x02find\0\x07\0\0\0throng\0\x10batchSize\0\0\0\x01\0\x02$db\0\x05\0\0\0ycsb\0\0";
        // The request's number, the number that it answers, the operation, and the flags.
        let header = [1, 0, OP_MSG, 0].map(u32::to_le_bytes).concat();
        let message = with_length(&[header, vec![0], with_length(find)].concat());
        let mut stream = TcpStream::connect(("127.0.0.1", self.port())).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(&message).unwrap();
        let mut length = [0; 4];
        stream.read_exact(&mut length).unwrap();
        let mut answer = vec![0; u32::from_le_bytes(length) as usize - 4];
        stream.read_exact(&mut answer).unwrap();
        String::from_utf8_lossy(&answer).into()
    }
}

#[test]
fn mongodb_agrees_with_the_counts_in_every_case() {
    comply(MongoDb(store_servers::Server::mongodb(Folder::new(), "")));
}
