//! When actors start: ramps, `begin`, `for`, `after` and `backfill`.

use crate::support::{Folder, seconds_of};

const TELL: &str = "{ emit: { output: out, value: { record: { t: '${elapsed}', at: '${now}', who: '${who}' } } } }";

fn scenario(top: &str, load: &str) -> Folder {
    let outputs = "outputs: { out: { to: 'file:out.jsonl' } }";
    let load = load.replace("TELL", TELL);
    Folder::with_scenario(&format!("version: 1\nseed: 2\n{top}\n{outputs}\nload:\n{load}"))
}

fn times(folder: &Folder, who: &str) -> Vec<f64> {
    let lines = folder.lines("out/out.jsonl");
    lines.iter().filter(|line| line["who"] == who).map(|l| l["t"].as_f64().unwrap()).collect()
}

#[test]
fn a_repeating_ramp_starts_the_integral_of_its_rate() {
    let folder = scenario(
        "duration: 8s",
        "
  a:
    rate: { from: 0/s, stages: [{ to: 1000/s, over: 2s }, { to: 0/s, over: 2s }], repeat: true }
    with: { who: a }
    do: [TELL]",
    );
    folder.run("--agents 3");
    let mut each_second = [0i32; 8];
    times(&folder, "a").into_iter().for_each(|time| each_second[time as usize] += 1);
    for (found, area) in each_second.into_iter().zip([250, 750, 750, 250].into_iter().cycle()) {
        assert!((found - area).abs() <= 1, "{each_second:?}");
    }
}

#[test]
fn for_stops_arrivals_and_lets_actors_finish_and_after_waits_for_them() {
    let folder = scenario(
        "start: 2026-01-01T00:00:00Z",
        "
  a: { rate: 10/s, begin: 5s, for: 1s, with: { who: a }, do: [{ wait: 30s }, TELL] }
  b: { count: 4, after: a, begin: 2s, with: { who: b }, do: [TELL] }
  c: { central: true, after: b, with: { who: c }, do: [TELL] }",
    );
    folder.run("--agents 1 --threads 1");
    let alone = folder.text("out/out.jsonl");
    folder.run("--agents 3 --threads 2");
    assert_eq!(folder.text("out/out.jsonl"), alone);
    let near = |found: Vec<f64>, expected: Vec<f64>| {
        assert_eq!(found.len(), expected.len());
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6), "{found:?}");
    };
    near(times(&folder, "a"), (0..10).map(|n| 35.0 + f64::from(n) / 10.0).collect());
    near(times(&folder, "b"), vec![37.9; 4]);
    near(times(&folder, "c"), vec![37.9]);
}

#[test]
fn a_backfill_hurries_through_the_past_and_sends_nothing_ahead_of_the_clock() {
    let folder = scenario(
        "start: now - 1h\nduration: 1h2s\nbackfill: true",
        "  a: { rate: 10/s, with: { who: a }, do: [TELL] }",
    );
    folder.run_paced("--agents 2");
    let ended = jiff::Timestamp::now().as_duration().as_secs_f64();
    let lines = folder.lines("out/out.jsonl");
    assert_eq!(lines.len(), 36_020);
    assert!(lines.iter().map(|line| seconds_of(&line["at"])).is_sorted());
    assert!(seconds_of(&lines[36_019]["at"]) <= ended);
}

#[test]
fn after_waits_until_the_target_has_taken_the_earlier_entry() {
    use std::io::Read;
    let [slow, quick] = [(); 2].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let folder = Folder::with_scenario(&format!(
        "
version: 1
outputs:
  slow: {{ to: 'tcp://{}', format: bytes }}
  quick: {{ to: 'tcp://{}' }}
load:
  fill: {{ count: 1, do: [{{ emit: {{ output: slow, value: '${{bytes(15000000)}}' }} }}] }}
  then: {{ count: 1, after: fill, do: [{{ emit: {{ output: quick, value: 1 }} }}] }}",
        slow.local_addr().unwrap(),
        quick.local_addr().unwrap()
    ));
    std::thread::scope(|scope| {
        scope.spawn(|| folder.run("--threads 1"));
        let [mut slow, mut quick] = [slow, quick].map(|listener| listener.accept().unwrap().0);
        // 15 MB do not fit in the kernel's buffers.
        quick.set_read_timeout(Some(std::time::Duration::from_secs(2))).unwrap();
        assert!(quick.read(&mut [0]).is_err(), "the later entry began too soon");
        assert_eq!(std::io::copy(&mut slow, &mut std::io::sink()).unwrap(), 15_000_000);
        assert_eq!(std::io::read_to_string(quick).unwrap(), "1\n");
    });
}
