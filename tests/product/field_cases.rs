//! Faults that have been reported against similar tools, each under the name of its case.

use std::io::Read;
use std::net::TcpListener;
use std::thread;
use std::time::{Duration, Instant};

use crate::support::running::Running;
use crate::support::target::Target;
use crate::support::{Counts, Folder};

fn at_rate(rate: &str, value: &str, more: &str) -> Folder {
    Folder::with_scenario(&format!(
        "version: 1\nduration: 10s\n\
         outputs: {{ feed: {{ to: 'file:feed.jsonl' }}, idle: {{ to: 'null:' }} }}\n\
         load: {{ l: {{ rate: {rate}, do: [emit: {{ output: feed, value: {value} }}] }} }}\n{more}"
    ))
}

#[test]
fn half_an_item_a_second_is_one_every_two_seconds() {
    let folder = at_rate("0.5/s", "'${elapsed}'", "");
    folder.run("");
    let times: Vec<_> =
        folder.lines("out/feed.jsonl").iter().map(|t| t.as_f64().unwrap()).collect();
    assert_eq!(times, [0.0, 2.0, 4.0, 6.0, 8.0]);
}

#[test]
fn zero_negative_and_nan_rates_are_refused() {
    for rate in ["0/s", "-1/s", "NaN/s", "inf/s", "0", "-1", ".nan"] {
        let written = at_rate(rate, "1", "");
        written
            .throng("run scenario.yaml --out out")
            .expect(2)
            .says("scenario.yaml:4")
            .says("rate");
        let set = at_rate("'${rate}'", "1", "params: { rate: 1/s }");
        set.throng(&format!("run scenario.yaml --out out --set rate={rate}"))
            .expect(2)
            .says("rate");
        assert!(!written.path("out").exists() && !set.path("out").exists());
    }
}

/// With its quotes and newline. A thousand a second are 100 MB/s.
const RECORD_BYTES: u64 = 100_000;

/// Sends 4,000 large records to a target that is too slow, and checks what holds for any such.
fn overload(target: &TcpListener, pace: &str) -> Counts {
    let folder = at_rate("1000/s", &"x".repeat(RECORD_BYTES as usize - 3), "");
    let to = format!("--to feed=tcp://{}", target.local_addr().unwrap());
    let arguments = format!("run scenario.yaml --out out --duration 4s --threads 1 {to} {pace}");
    let mut run = Running::start(&folder, &arguments);
    run.wait().expect(3).says("output `feed`");
    let summary = folder.json("out/summary.json");
    let counts = Counts::of(&summary, "feed");
    assert_eq!(summary["status"], "degraded");
    assert_eq!((counts.planned, counts.unknown), (4000, 0));
    assert!(counts.unsent > 1000, "{counts:?}");
    assert!((1..100_000_000).contains(&run.peak_memory), "it held {} bytes", run.peak_memory);
    counts
}

#[test]
fn a_reader_that_takes_half_the_rate_leaves_every_record_accounted_for() {
    let target = TcpListener::bind("127.0.0.1:0").unwrap();
    let listener = target.try_clone().unwrap();
    let reader = thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let (began, mut buffer, mut bytes) = (Instant::now(), vec![0; 1 << 18], 0);
        while let Ok(more @ 1..) = stream.read(&mut buffer) {
            bytes += more as u64;
            let due = Duration::from_secs_f64(bytes as f64 / (500 * RECORD_BYTES) as f64);
            thread::sleep(due.saturating_sub(began.elapsed()));
        }
        bytes
    });
    let counts = overload(&target, "");
    assert!(counts.sent > 0);
    assert_eq!(reader.join().unwrap(), counts.sent * RECORD_BYTES, "{counts:?}");
}

#[test]
fn a_reader_that_stops_reading_leaves_every_record_accounted_for() {
    // The kernel accepts the connection and fills its buffers, and nobody empties them.
    let counts = overload(&TcpListener::bind("127.0.0.1:0").unwrap(), "");
    assert!(counts.sent < 1000, "{counts:?}");
}

#[test]
fn a_reader_that_stops_reading_cannot_hang_an_unpaced_run() {
    let counts = overload(&TcpListener::bind("127.0.0.1:0").unwrap(), "--fast");
    assert!(counts.sent < 1000, "{counts:?}");
}

#[test]
fn a_threshold_on_an_output_that_never_fired_fails() {
    for threshold in ["idle.failed == 0", "idle.latency.p99 < 1s"] {
        let folder = at_rate("1/s", "1", &format!("thresholds: [{threshold}]"));
        folder.throng("run scenario.yaml --fast --out out").expect(1).says("0 samples");
        assert_eq!(folder.json("out/summary.json")["thresholds"][0]["passed"], false);
    }
}

#[test]
fn a_misspelt_metric_is_refused_before_anything_is_sent() {
    let folder = at_rate("1/s", "1", "thresholds: [feed.faild == 0]");
    let ended = folder.throng("run scenario.yaml --fast --out out").expect(2);
    ended.says("scenario.yaml:5").says("did you mean `feed.failed`");
    assert!(!folder.path("out").exists());
}

#[test]
fn ten_times_the_records_take_no_more_memory() {
    // The shorter run is long enough to fill the queues on the way to the file.
    let folder = at_rate("50000/s", &format!("'${{index}} {}'", "x".repeat(300)), "");
    let [short, long] = [2, 20].map(|seconds| {
        let arguments =
            format!("run scenario.yaml --fast --out out --threads 1 --duration {seconds}s");
        let mut run = Running::start(&folder, &arguments);
        run.wait().expect(0);
        assert_eq!(Counts::of(&folder.json("out/summary.json"), "feed").sent, 50_000 * seconds);
        run.peak_memory as f64
    });
    assert!(long < 1.2 * short, "{short} bytes, and then {long}");
}

#[test]
fn a_blocked_destination_delays_no_other() {
    let (blocked, open) = (TcpListener::bind("127.0.0.1:0").unwrap(), Target::new());
    let folder = Folder::with_scenario(&format!(
        "version: 1\noutputs: {{ open: {{ to: '{}' }}, blocked: {{ to: 'tcp://{}' }} }}\n\
         load: {{ calls: {{ count: 500, do: [call: {{ length: 4s,\n  \
           caller: {{ user: a, ip: 198.18.0.1, output: open }},\n  \
           callee: {{ user: b, ip: 198.18.0.2, output: blocked }} }}] }} }}\n",
        open.url,
        blocked.local_addr().unwrap()
    ));
    folder.throng("run scenario.yaml --out out --threads 1").expect(3).says("output `blocked`");
    let summary = folder.json("out/summary.json");
    let [open, blocked] = ["open", "blocked"].map(|output| Counts::of(&summary, output));
    assert!(blocked.unsent > 10_000, "{blocked:?}");
    assert!(open.sent >= 500 * 200 && open.sent == open.planned, "{open:?}");
    // A blocked send lasts a second, so most packets would be far later than this.
    assert!(summary["outputs"]["open"]["response"]["p50"].as_f64() < Some(0.02), "{summary}");
}
