//! A protocol that is added from outside gets the driver's limits, time-outs, counts and timers.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use crate::support::{Counts, Ended, Folder};

/// Starts a server that repeats each line in capitals, but never answers `word 13`.
fn start_server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("shout://{}", listener.local_addr().unwrap());
    let serve = |mut stream: TcpStream| match BufReader::new(&stream).lines().next()?.ok()? {
        line if line == "word 13" => stream.read(&mut [0]).ok(),
        line => stream.write(line.to_uppercase().as_bytes()).ok(),
    };
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            std::thread::spawn(move || serve(stream));
        }
    });
    url
}

fn scenario(url: &str, count: u32) -> Folder {
    Folder::with_scenario(&format!(
        "version: 1
outputs: {{ server: {{ to: '{url}' }}, log: {{ to: 'file:log.jsonl' }} }}
load:
  users:
    count: {count}
    do:
      - {{ shout: {{ output: server, text: 'word ${{index}}' }}, as: answer }}
      - emit: {{ output: log, value: {{ record: {{ n: '${{index}}', answer: '${{answer}}' }} }} }}"
    ))
}

/// `run` runs a folder's scenario with a program that has the protocol.
pub fn its_actors_bind_responses_and_its_requests_are_counted(
    run: impl Fn(&Folder, &str) -> Ended,
) {
    let url = start_server();
    for (count, status, unknown) in [(10, 0, 0), (30, 3, 1)] {
        let folder = scenario(&url, count);
        run(&folder, "--fast --agents 2").expect(status);
        let summary = folder.json("out/summary.json");
        let counts = Counts::of(&summary, "server");
        assert_eq!(
            (counts.planned, counts.sent, counts.unknown),
            (count.into(), u64::from(count) - unknown, unknown)
        );
        assert_eq!(summary["outputs"]["server"]["service"]["samples"], counts.sent);
        let lines = folder.lines("out/log.jsonl");
        assert_eq!(lines.len(), count as usize);
        for line in lines {
            let expected =
                if line["n"] == 13 { "timeout".into() } else { format!("WORD {}", line["n"]) };
            assert_eq!(line["answer"], expected);
        }
    }
    run(&scenario("null:", 1), "--fast").expect(2).says("does not answer `shout`");
}
