//! NATS. A plain server keeps nothing, so the judge is its trace of what it has read. With JetStream,
//! the server's API gives each stored message.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::case::Case;
use super::server::{Server, emit};
use super::suite::comply;
use crate::store_servers;
use crate::support::running::PATIENCE;
use crate::support::running::Running;
use crate::support::{Folder, free_port, text_of};

fn launch(settings: &str) -> store_servers::Server {
    let folder = Folder::new();
    let port = free_port();
    folder.write("nats.conf", format!("listen: 127.0.0.1:{port}\n{settings}"));
    store_servers::Server::launch(folder, "nats", port, "nats-server --config nats.conf")
}

fn output(case: Case, port: u16, options: &str) -> String {
    let subject = if case == Case::Refusing { "refusing" } else { "items" };
    format!(
        "to: 'nats://127.0.0.1:{port}/{subject}', options: {{ {}{options} }}",
        case.timeout_option()
    )
}

struct Plain(store_servers::Server);

impl Plain {
    fn start() -> Self {
        Self(launch(
            "trace: true\nlog_file: trace.log\nno_auth_user: ann\nauthorization { users: [\
             { user: ann, password: sesame, permissions: { publish: { deny: refusing } } }] }",
        ))
    }
}

impl Server for Plain {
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
        output(case, port, "")
    }

    fn actions(&self, case: Case) -> String {
        emit(case)
    }

    /// The trace has refused messages too, each followed by the refusal on the same connection.
    fn held(&self) -> String {
        let trace = self.0.folder.text("trace.log");
        let mut taken = Vec::new();
        for line in trace.lines() {
            let connection = line.split(' ').find(|word| word.starts_with("cid:"));
            if line.contains("<<- MSG_PAYLOAD") {
                taken.push((connection, line));
            } else if line.contains("Publish Violation") {
                taken.remove(taken.iter().rposition(|taken| taken.0 == connection).unwrap());
            }
        }
        taken.into_iter().map(|(_, line)| line).collect()
    }
}

struct JetStream(store_servers::Server);

/// A connection that calls JetStream's API.
struct Api(BufReader<TcpStream>);

impl Api {
    fn connect(port: u16) -> Self {
        let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(b"CONNECT {\"verbose\":false}\r\nSUB answers 1\r\n").unwrap();
        Self(BufReader::new(stream))
    }

    fn call(&mut self, name: &str, request: Value) -> Value {
        let request = request.to_string();
        let message = format!("PUB $JS.API.{name} answers {}\r\n{request}\r\n", request.len());
        self.0.get_mut().write_all(message.as_bytes()).unwrap();
        let mut lines = (&mut self.0).lines().map(Result::unwrap);
        let answer: Value = lines.find(|line| line.starts_with('{')).unwrap().parse().unwrap();
        assert!(answer["error"].is_null(), "{answer}");
        answer
    }
}

impl JetStream {
    fn start() -> Self {
        let server = launch("jetstream { store_dir: store }");
        let mut api = Api::connect(server.port);
        for (name, largest) in [("items", -1), ("refusing", 1)] {
            let stream = json!({ "name": name, "subjects": [name], "max_msg_size": largest });
            api.call(&format!("STREAM.CREATE.{name}"), stream);
        }
        Self(server)
    }
}

impl Server for JetStream {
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
        output(case, port, ", jetstream: true")
    }

    fn actions(&self, case: Case) -> String {
        emit(case)
    }

    fn held(&self) -> String {
        let mut api = Api::connect(self.port());
        let mut held = Vec::new();
        for stream in ["items", "refusing"] {
            let info = api.call(&format!("STREAM.INFO.{stream}"), json!({}));
            for sequence in 1..=info["state"]["last_seq"].as_u64().unwrap() {
                let got = api.call(&format!("STREAM.MSG.GET.{stream}"), json!({ "seq": sequence }));
                held.extend(BASE64_STANDARD.decode(text_of(&got["message"]["data"])).unwrap());
            }
        }
        String::from_utf8(held).unwrap()
    }
}

#[test]
fn plain_nats_agrees_with_the_counts_in_every_case() {
    comply(Plain::start());
}

#[test]
fn jetstream_agrees_with_the_counts_in_every_case() {
    comply(JetStream::start());
}
