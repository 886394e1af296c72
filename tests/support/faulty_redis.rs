//! Enough of Redis to hold strings, which misbehaves for a key as the key's first word says.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

type Values = Mutex<HashMap<String, Vec<u8>>>;

/// Gives its URL.
pub fn start() -> String {
    let (listener, values) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Values>::default());
    let url = format!("redis://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let values = values.clone();
            std::thread::spawn(move || serve(&stream, &values));
        }
    });
    url
}

fn number(reader: &mut impl BufRead) -> Option<usize> {
    let mut line = String::new();
    reader.read_line(&mut line).ok()?;
    line.trim_end().get(1..)?.parse().ok()
}

fn serve(mut stream: &TcpStream, values: &Values) -> Option<()> {
    let mut reader = BufReader::new(stream);
    stream.set_nodelay(true).ok()?;
    loop {
        let mut words = Vec::new();
        for _ in 0..number(&mut reader)? {
            let mut word = vec![0; number(&mut reader)? + 2];
            reader.read_exact(&mut word).ok()?;
            words.push(word[..word.len() - 2].to_vec());
        }
        let key = String::from_utf8(words.get(1).cloned().unwrap_or_default()).unwrap();
        let (fault, mut values) = (key.split('-').next().unwrap(), values.lock().unwrap());
        let reply = match (&words[0][..], fault, values.get(&key).cloned()) {
            (b"GET", _, None) => b"$-1\r\n".to_vec(),
            (b"GET", _, Some(mut value)) => {
                if let Some(middle) = value.len().checked_sub(1).filter(|_| fault == "flips") {
                    value[middle / 2] ^= 4;
                }
                [format!("${}\r\n", value.len()).as_bytes(), &value, b"\r\n"].concat()
            }
            // So it also takes a `SET` with no key.
            (b"SET", "" | "drops", _) | (b"SET", "keeps", Some(_)) => b"+OK\r\n".to_vec(),
            (b"SET", _, old) => {
                values.insert(key.clone(), words[2].clone());
                if fault == "hangs" && old.is_some() { Vec::new() } else { b"+OK\r\n".to_vec() }
            }
            (b"DEL", "revives", _) => b":1\r\n".to_vec(),
            (b"DEL", ..) => format!(":{}\r\n", u8::from(values.remove(&key).is_some())).into(),
            _ => b":0\r\n".to_vec(),
        };
        drop(values);
        stream.write_all(&reply).ok()?;
    }
}
