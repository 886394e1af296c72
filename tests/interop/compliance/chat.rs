//! IRC with ngircd, and XMPP with prosody. An item is one message between two users of its own.
//!
//! Neither server keeps messages. Prosody is given a module that logs those that it routes. On ngircd
//! they go to a channel, where a witness reads them.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::thread;

use super::case::Case;
use super::server::Server;
use super::suite::comply;
use crate::store_servers;
use crate::support::running::Running;
use crate::support::{Counts, Folder, free_port};

fn output(case: Case, port: u16, options: &str) -> String {
    format!(
        "to: 'tcp://127.0.0.1:{port}', options: {{ {}{options} }}, \
         truth: {{ to: 'file:truth.jsonl', fields: [op] }}",
        case.timeout_option()
    )
}

/// The users log in ahead, so that any harm meets messages as well as logins.
fn actions(case: Case, protocol: &str, room: &str) -> String {
    let [ann, bob] =
        ["a", "b"].map(|name| format!("{{ name: '{name}{}x${{n}}', ip: 198.18.0.1 }}", case as u8));
    let chat = |keys: String| format!("chat: {{ output: target, protocol: {protocol}, {keys} }}");
    format!(
        "{}, {}, wait: 300ms, {}",
        chat(format!("op: login, user: {ann}")),
        chat(format!("op: login, user: {bob}")),
        chat(format!("op: send, user: {ann}, peer: {bob}, room: {room}, text: {}", case.item()))
    )
}

/// The counts include logins, joins and logouts, so the truth says how the messages ended.
fn may_hold(counts: &Counts, run: &Folder) -> RangeInclusive<u64> {
    let truth = run.lines("out/truth.jsonl");
    let delivered = Vec::from_iter(truth.iter().filter(|line| line["failure"].is_null()));
    assert_eq!((truth.len() as u64, delivered.len() as u64), (counts.planned, counts.sent));
    let sent = delivered.iter().filter(|line| line["op"] == "send").count() as u64;
    let in_doubt = truth.iter().filter(|line| {
        let kinds = ["message lost", "connection lost", "unknown"];
        line["op"] == "send" && kinds.iter().any(|kind| line["failure"] == *kind)
    });
    sent..=sent + counts.unknown.min(in_doubt.count() as u64)
}

struct Ngircd {
    server: store_servers::Server,
    witnessed: Arc<Mutex<String>>,
}

impl Ngircd {
    /// Nobody may speak in the moderated channel `#refusing`.
    fn start() -> Self {
        let folder = Folder::new();
        let port = free_port();
        let settings = format!(
            "[Global]\nName = chat.example\nInfo = test\nListen = 127.0.0.1\nPorts = {port}\n\
             MotdPhrase = hello\n[Limits]\nMaxConnectionsIP = 0\nMaxPenaltyTime = 0\nPingTimeout = 600\n\
             [Options]\nDNS = no\nIdent = no\nPAM = no\n[Channel]\nName = #refusing\nModes = +m\n"
        );
        folder.write("ngircd.conf", settings);
        let line = format!("ngircd --nodaemon --config {}", folder.path("ngircd.conf").display());
        let server = store_servers::Server::launch(folder, "tcp", port, &line);
        let ngircd = Self { server, witnessed: Arc::default() };
        ngircd.send_in_witness();
        ngircd
    }

    fn send_in_witness(&self) {
        let mut stream = TcpStream::connect(("127.0.0.1", self.server.port)).unwrap();
        stream.write_all(b"NICK witness\r\nUSER w 0 * :w\r\nJOIN #items,#refusing\r\n").unwrap();
        let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
        lines.find(|line| line.contains(" 366 witness #refusing")).expect("the witness joins");
        let witnessed = self.witnessed.clone();
        thread::spawn(move || {
            for line in lines.filter(|line| line.contains(" PRIVMSG ")) {
                *witnessed.lock().unwrap() += &(line + "\n");
            }
        });
    }
}

impl Server for Ngircd {
    fn process(&self) -> &Running {
        &self.server.process
    }

    fn port(&self) -> u16 {
        self.server.port
    }

    fn restart(&mut self) {
        self.server.restart();
        self.send_in_witness();
    }

    fn output(&self, case: Case, port: u16) -> String {
        output(case, port, "")
    }

    fn actions(&self, case: Case) -> String {
        actions(case, "irc", if case == Case::Refusing { "refusing" } else { "items" })
    }

    fn held(&self) -> String {
        self.witnessed.lock().unwrap().clone()
    }

    fn may_hold(&self, counts: &Counts, run: &Folder) -> RangeInclusive<u64> {
        may_hold(counts, run)
    }
}

struct Prosody(store_servers::Server);

const PROSODY_MODULE: &str = r#"
local stanzas = require "util.stanza"
local log = assert(io.open(module:get_option_string("items_log"), "a"))
module:hook("pre-message/full", function(event)
    local body = event.stanza:get_child_text("body") or ""
    if body:find("refusing") then
        event.origin.send(stanzas.error_reply(event.stanza, "cancel", "not-allowed"))
        return true
    end
    log:write(body, "\n")
    log:flush()
end)
"#;

impl Prosody {
    fn start() -> Self {
        let folder = Folder::new();
        let port = free_port();
        let home = folder.path("");
        let log = folder.path("items.log");
        let settings = format!(
            "run_as_root = true\ndata_path = {home:?}\ncertificates = {home:?}\nplugin_paths = {{ {home:?} }}\n\
             interfaces = {{ '127.0.0.1' }}\nc2s_ports = {{ {port} }}\nlog = {{ warn = '*console' }}\n\
             modules_enabled = {{ 'roster', 'saslauth', 'ping', 'items' }}\nitems_log = {log:?}\n\
             modules_disabled = {{ 's2s', 'offline' }}\nc2s_require_encryption = false\n\
             VirtualHost 'chat.example'\nauthentication = 'anonymous'\n"
        );
        folder.write("prosody.cfg.lua", settings);
        folder.write("mod_items.lua", PROSODY_MODULE);
        let line = format!("prosody -F --config {}", folder.path("prosody.cfg.lua").display());
        Self(store_servers::Server::launch(folder, "tcp", port, &line))
    }
}

impl Server for Prosody {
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
        output(case, port, ", domain: chat.example")
    }

    fn actions(&self, case: Case) -> String {
        actions(case, "xmpp", "null")
    }

    fn held(&self) -> String {
        self.0.folder.text("items.log")
    }

    fn may_hold(&self, counts: &Counts, run: &Folder) -> RangeInclusive<u64> {
        may_hold(counts, run)
    }
}

#[test]
fn ngircd_agrees_with_the_counts_in_every_case() {
    comply(Ngircd::start());
}

#[test]
fn prosody_agrees_with_the_counts_in_every_case() {
    comply(Prosody::start());
}
