//! Targets that are slow or hung. Each is shed or timed out, and harms no other output.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::running::wait_until;
use crate::support::stores::stored_series;
use crate::support::{Counts, Ended, Folder, faulty_redis, figures};

/// Serves each connection on a thread of its own, and gives the server's address.
fn serve(each: impl Fn(TcpStream) -> Option<()> + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let each = Arc::new(each);
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let each = each.clone();
            thread::spawn(move || each(stream));
        }
    });
    address
}

/// An HTTP server that answers requests side by side. `answer` gives the status for a body.
fn http(answer: impl Fn(&[u8]) -> u16 + Send + Sync + 'static) -> String {
    let address = serve(move |stream| {
        let mut reader = BufReader::new(&stream);
        loop {
            let head =
                reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let length = head
                .filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok())
                .last()?;
            let mut body = vec![0; length];
            reader.read_exact(&mut body).ok()?;
            let head = format!("HTTP/1.1 {} -\r\ncontent-length: 0\r\n\r\n", answer(&body));
            (&stream).write_all(head.as_bytes()).ok()?;
        }
    });
    format!("http://{address}")
}

fn after(millis: u64, status: u16) -> impl Fn(&[u8]) -> u16 {
    move |_| {
        thread::sleep(Duration::from_millis(millis));
        status
    }
}

/// A TCP server that counts the lines that it reads, and never closes a connection.
fn line_reader() -> (String, Arc<AtomicU64>) {
    let lines = Arc::<AtomicU64>::default();
    let counter = lines.clone();
    let address = serve(move |stream| {
        BufReader::new(&stream)
            .lines()
            .map_while(Result::ok)
            .for_each(|_| _ = counter.fetch_add(1, SeqCst));
        std::mem::forget(stream);
        None
    });
    (format!("tcp://{address}"), lines)
}

/// Sends a record with its number to the output `db`, as `load` says.
fn emitting(url: &str, options: &str, load: &str, more: &str) -> Folder {
    Folder::with_scenario(&format!(
        "version: 1\noutputs: {{ db: {{ to: '{url}', options: {{ {options} }} }} }}\n\
         load: {{ all: {{ {load}, do: [emit: {{ output: db, value: {{ record: {{ n: '${{index}}' }} }} }}] }} }}\n{more}"
    ))
}

fn run(folder: &Folder, more: &str) -> (Ended, Value) {
    let ended = folder.throng(&format!("run scenario.yaml --threads 1 --out out {more}"));
    assert!(folder.path("out/summary.json").exists(), "{}", ended.stderr);
    (ended, folder.json("out/summary.json"))
}

#[test]
fn what_a_slow_http_target_cannot_take_in_time_is_shed_and_degrades_the_run() {
    let received = Arc::<AtomicU64>::default();
    let counter = received.clone();
    let url = http(move |body| {
        counter.fetch_add(1, SeqCst);
        after(2000, 200)(body)
    });
    let (ended, summary) = run(&emitting(&url, "", "rate: 50/s", "duration: 6s"), "");
    ended.expect(3).says("did not take items as fast as they came");
    let Counts { planned, sent, unsent, .. } = Counts::of(&summary, "db");
    // Each of the 32 connections can begin a request at about 0, 2, 4 and 6 s.
    assert!(planned == 300 && sent <= 128 && sent + unsent == 300, "{summary}");
    assert_eq!(sent, received.load(SeqCst));
}

#[test]
fn a_hung_store_takes_nothing_from_a_healthy_output_beside_it() {
    let store = faulty_redis::start_with(|server, command| match &*command.name {
        "SET" | "GET" => Vec::new(),
        _ => server.execute(command),
    });
    let (reader, lines) = line_reader();
    // More commands wait at once than any limit at which the worker might hold its actors back.
    let folder = Folder::with_scenario(&format!(
        "version: 1\nduration: 9s
outputs: {{ db: {{ to: '{store}', options: {{ timeout: 7s }} }}, feed: {{ to: '{reader}' }} }}
load:
  writers: {{ rate: 20000/s, do: [storage: {{ output: db, op: write, key: 'k${{index}}' }}] }}
  ticks: {{ rate: 100/s, do: [emit: {{ output: feed, value: tick }}] }}"
    ));
    let began = Instant::now();
    let (ended, summary) = run(&folder, "");
    ended.expect(3);
    assert!(began.elapsed() < Duration::from_secs(9 + 5 * 7 + 10), "the whole run is bounded");
    let Counts { planned, sent, unsent, .. } = Counts::of(&summary, "db");
    assert!(planned == 180_000 && sent == 0 && unsent > 170_000, "{summary}");
    assert_eq!(Counts::of(&summary, "feed").sent, 900, "{summary}");
    wait_until("the reader has every line", || lines.load(SeqCst) == 900);
    // A command waits for one time-out at most, and is then in flight for another.
    assert!(summary["wall_seconds"].as_f64().unwrap() < 9.0 + 2.0 * 7.0 + 5.0, "{summary}");
}

#[test]
fn storage_commands_that_a_socket_does_not_take_have_the_status_unsent() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let folder = Folder::with_scenario(&format!(
        "version: 1\nduration: 2s
outputs: {{ db: {{ to: 'tcp://{}', options: {{ timeout: 1s }} }} }}
load: {{ all: {{ rate: 500/s, do: [storage: {{ output: db, op: write, size: 40000 }}] }} }}",
        listener.local_addr().unwrap()
    ));
    let (ended, summary) = run(&folder, "");
    ended.expect(3);
    let Counts { sent, unsent, .. } = Counts::of(&summary, "db");
    assert!(sent > 0 && unsent > 500, "{summary}");
    assert_eq!(
        summary["outputs"]["db"]["commands"],
        json!({ "write": { "ok": sent, "unsent": unsent } })
    );
}

#[test]
fn a_store_that_is_silent_at_the_start_is_given_up_after_its_timeout() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    for scheme in ["redis://", "postgres://someone@"] {
        let folder = Folder::with_scenario(&format!(
            "version: 1\noutputs: {{ db: {{ to: '{scheme}{}', options: {{ timeout: 2s }} }} }}
load: {{ all: {{ count: 1, do: [storage: {{ output: db, op: write }}] }} }}",
            listener.local_addr().unwrap()
        ));
        let began = Instant::now();
        folder
            .throng("run scenario.yaml --threads 1 --out out")
            .expect(3)
            .says("it does not answer");
        // Without the option it would take 30 s, and with a command's default time-out 10 s.
        assert!((2.0..9.5).contains(&began.elapsed().as_secs_f64()), "{scheme}");
    }
}

#[test]
fn five_bodies_of_25_mb_are_all_sent_in_a_paced_run() {
    let bytes = Arc::<AtomicU64>::default();
    let counter = bytes.clone();
    let url = http(move |body| {
        counter.fetch_add(body.len() as u64, SeqCst);
        200
    });
    let folder = Folder::with_scenario(&format!(
        "version: 1\noutputs: {{ db: {{ to: '{url}', format: text }} }}
content: {{ body: {{ repeat: {{ times: 2500, of: {}, join: '' }} }} }}
load: {{ all: {{ count: 5, do: [emit: {{ output: db, value: {{ ref: body }} }}] }} }}",
        "x".repeat(10_000)
    ));
    let (ended, summary) = run(&folder, "");
    assert_eq!(
        (Counts::of(&summary, "db").sent, bytes.load(SeqCst)),
        (5, 125_000_000),
        "{}",
        ended.stderr
    );
}

#[test]
fn slow_refusals_are_timed_apart_from_successes() {
    let url = http(|body| if body == br#"{"n":3}"# { after(600, 503)(body) } else { 200 });
    let thresholds = "thresholds: [db.failed == 1, db.response_failed.min >= 600ms]";
    let (ended, summary) = run(&emitting(&url, "", "count: 10", thresholds), "--fast");
    ended.expect(0);
    let output = &summary["outputs"]["db"];
    assert_eq!([&output["service"]["samples"], &output["response_failed"]["samples"]], [9, 1]);
}

#[test]
fn the_wait_for_a_reader_to_close_its_socket_is_no_part_of_the_run() {
    let (url, lines) = line_reader();
    let began = Instant::now();
    let more = "duration: 3s\nthresholds: [db.rate > 0/s]";
    let (_, summary) = run(&emitting(&url, "", "rate: 10/s", more), "");
    assert_eq!((Counts::of(&summary, "db").sent, lines.load(SeqCst)), (30, 30));
    let seconds = summary["wall_seconds"].as_f64().unwrap();
    // The sink listens for a second after its last record.
    assert!(
        seconds >= 2.9 && seconds <= began.elapsed().as_secs_f64() - 1.0 && seconds < 3.8,
        "{seconds}"
    );
    let rate = summary["thresholds"][0]["value"].as_f64().unwrap();
    assert!((rate * seconds - 30.0).abs() < 0.1, "{rate}");
}

#[test]
fn answers_that_come_after_the_load_has_ended_are_stored_in_the_second_in_which_they_came() {
    let url = http(|body| {
        let number = serde_json::from_slice::<Value>(body).unwrap()["n"].as_u64().unwrap();
        after(1500 + 200 * number, 200)(body)
    });
    let folder = emitting(&url, "", "count: 20", "");
    run(&folder, "").0.expect(0);
    // Five answers come in each second from 1.5 s to 5.3 s.
    let series = stored_series(&folder, "sent");
    assert!(
        series.iter().sum::<f64>() == 20.0 && series.iter().all(|sent| *sent <= 10.0),
        "{series:?}"
    );
    let seconds_with_answers = series.iter().filter(|sent| **sent > 0.0).count();
    assert!(seconds_with_answers >= 4, "{series:?}");
}

/// Sends 40 records by HTTP to a pipeline that passes each on to an observed file. `order` gives
/// the time for which it holds a record first, and `status` the answer.
fn through_pipeline(options: &str, hold: fn(u64) -> u64, status: fn(u64) -> u16) -> (Ended, Value) {
    let results = Folder::new();
    results.write("results.jsonl", "");
    let path = results.path("results.jsonl");
    let observer = format!(
        "observe: {{ results: {{ from: 'file:{}', expect: {{ output: db }}, key: n, within: 4s }} }}",
        path.display()
    );
    let url = http(move |body| {
        let number = serde_json::from_slice::<Value>(body).unwrap()["n"].as_u64().unwrap();
        let (path, line) = (path.clone(), [body, b"\n"].concat());
        let write =
            move || std::fs::File::options().append(true).open(path).unwrap().write_all(&line);
        match hold(number) {
            0 => write().unwrap(),
            // The record is acknowledged first, so later ones are known to have been sent after it.
            millis if number == 0 => drop(thread::spawn(move || {
                thread::sleep(Duration::from_millis(millis));
                write()
            })),
            millis => {
                thread::sleep(Duration::from_millis(millis));
                write().unwrap();
            }
        }
        status(number)
    });
    run(&emitting(&url, options, "count: 40", &observer), "--fast")
}

#[test]
fn a_record_that_got_504_is_unknown_and_its_result_is_no_mistake() {
    let (ended, summary) =
        through_pipeline("", |_| 0, |number| if number == 7 { 504 } else { 200 });
    ended.expect(3);
    let Counts { sent, failed, unknown, .. } = Counts::of(&summary, "db");
    assert_eq!([sent, failed, unknown], [39, 0, 1]);
    assert_eq!(figures(&summary, "results", ["unexpected", "lost"]), [0, 0]);
}

#[test]
fn only_a_record_that_was_overtaken_after_its_acknowledgement_is_out_of_order() {
    let out_of_order = |hold| {
        let (ended, summary) = through_pipeline("connections: 4", hold, |_| 200);
        ended.expect(0);
        figures(&summary, "results", ["out_of_order"])[0]
    };
    assert_eq!(out_of_order(|number| if number % 4 == 1 { 100 } else { 0 }), 0);
    assert_eq!(out_of_order(|number| if number == 0 { 1500 } else { 20 }), 1);
}
