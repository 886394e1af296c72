//! Enough of Redis to hold strings and scan them, which misbehaves as a test tells it to.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub const OK: &[u8] = b"+OK\r\n";

/// What the server holds. It keeps no retention, so a key stays until a test removes it.
#[derive(Default)]
pub struct Server {
    pub values: BTreeMap<String, Vec<u8>>,
    /// The sorted set `_indices`.
    pub index: BTreeSet<(i64, String)>,
    /// While this is set, each new connection is closed at once.
    pub is_down: bool,
    connections: Vec<TcpStream>,
}

pub struct Command {
    pub name: String,
    /// The first and second arguments, which are empty if there are none.
    pub key: String,
    pub value: Vec<u8>,
    words: Vec<Vec<u8>>,
}

impl Command {
    fn word(&self, at: usize) -> String {
        String::from_utf8_lossy(self.words.get(at).map_or(&[], |word| word)).into_owned()
    }
}

fn text(value: &[u8]) -> Vec<u8> {
    [format!("${}\r\n", value.len()).as_bytes(), value, b"\r\n"].concat()
}

fn list<'a>(keys: impl Iterator<Item = &'a String>) -> Vec<u8> {
    let items = Vec::from_iter(keys.map(|key| text(key.as_bytes())));
    [format!("*{}\r\n", items.len()).into_bytes(), items.concat()].concat()
}

impl Server {
    /// Does what Redis would, and gives the reply.
    pub fn execute(&mut self, command: &Command) -> Vec<u8> {
        let (key, number) = (&command.key, |count: usize| format!(":{count}\r\n").into_bytes());
        match &*command.name {
            "GET" => self.values.get(key).map_or(b"$-1\r\n".to_vec(), |value| text(value)),
            "SET" if command.word(3) == "NX" && self.values.contains_key(key) => {
                b"$-1\r\n".to_vec()
            }
            "SET" => {
                self.values.insert(key.clone(), command.value.clone());
                OK.to_vec()
            }
            "DEL" => number(self.values.remove(key).into_iter().count()),
            "DBSIZE" => number(self.values.len()),
            "SCAN" => [b"*2\r\n".to_vec(), text(b"0"), list(self.values.keys())].concat(),
            "ZADD" => number(
                self.index.insert((command.word(2).parse().unwrap(), command.word(3))).into(),
            ),
            "ZRANGEBYSCORE" => {
                let keys =
                    self.index.range((command.word(2).parse::<i64>().unwrap(), String::new())..);
                list(keys.map(|(_, key)| key).take(command.word(6).parse().unwrap()))
            }
            _ => number(0),
        }
    }

    /// Loses all data and every connection, as a server with no persistence does when it restarts.
    pub fn crash(&mut self) {
        self.values.clear();
        for connection in self.connections.drain(..) {
            let _ = connection.shutdown(Shutdown::Both);
        }
    }
}

/// Starts a server at which `answer` gives each reply, and gives its URL. An empty reply is none.
pub fn start_with(answer: impl FnMut(&mut Server, &Command) -> Vec<u8> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("redis://{}", listener.local_addr().unwrap());
    let shared = Arc::new(Mutex::new((Server::default(), answer)));
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let (server, _) = &mut *shared.lock().unwrap();
            if server.is_down {
                continue;
            }
            server.connections.push(stream.try_clone().unwrap());
            let shared = shared.clone();
            std::thread::spawn(move || {
                serve(&stream, |command| {
                    let (server, answer) = &mut *shared.lock().unwrap();
                    answer(server, command)
                })
            });
        }
    });
    url
}

/// Starts a server that misbehaves for a key as the key's first word says, and gives its URL.
pub fn start() -> String {
    start_with(|server, command| {
        let fault = command.key.split('-').next().unwrap();
        match (&*command.name, fault, server.values.get(&command.key).cloned()) {
            ("GET", "flips", Some(mut value)) if !value.is_empty() => {
                let middle = (value.len() - 1) / 2;
                value[middle] ^= 4;
                text(&value)
            }
            // So it also takes a `SET` with no key.
            ("SET", "" | "drops", _) | ("SET", "keeps", Some(_)) => OK.to_vec(),
            ("SET", "hangs", Some(_)) => {
                server.execute(command);
                Vec::new()
            }
            ("DEL", "revives", _) => b":1\r\n".to_vec(),
            _ => server.execute(command),
        }
    })
}

fn number(reader: &mut impl BufRead) -> Option<usize> {
    let mut line = String::new();
    reader.read_line(&mut line).ok()?;
    line.trim_end().get(1..)?.parse().ok()
}

fn serve(mut stream: &TcpStream, answer: impl Fn(&Command) -> Vec<u8>) -> Option<()> {
    let mut reader = BufReader::new(stream);
    stream.set_nodelay(true).ok()?;
    loop {
        let mut words = Vec::new();
        for _ in 0..number(&mut reader)? {
            let mut word = vec![0; number(&mut reader)? + 2];
            reader.read_exact(&mut word).ok()?;
            words.push(word[..word.len() - 2].to_vec());
        }
        let word = |at: usize| words.get(at).cloned().unwrap_or_default();
        let [name, key] = [0, 1].map(|at| String::from_utf8(word(at)).unwrap());
        let value = word(2);
        stream.write_all(&answer(&Command { name, key, value, words })).ok()?;
    }
}
