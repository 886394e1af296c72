//! Searches for a capacity, and forecasts, on targets whose laws are known.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::web::Web;
use crate::support::{Folder, seconds_of, text_of};

/// Serves 5,000 records a second, and refuses those that would wait 10 ms. It takes a record's
/// arrival from the record, so that a busy machine does not change its capacity. For 2 s after the
/// file `restarted` appears, it is ten times as slow.
fn queue(folder: &Folder) -> Web {
    let (restarted, state) = (folder.path("restarted"), Mutex::new((Instant::now(), 0.0_f64)));
    Web::start(move |request| {
        let (began, free) = &mut *state.lock().unwrap();
        if std::fs::remove_file(&restarted).is_ok() {
            *began = Instant::now();
        }
        let service = if began.elapsed() < Duration::from_secs(2) { 0.002 } else { 0.0002 };
        let mut status = 204;
        for arrival in request.json().as_array().unwrap().iter().map(seconds_of) {
            if *free - arrival > 0.01 {
                status = 503;
            } else {
                *free = free.max(arrival) + service;
            }
        }
        (status, String::new())
    })
}

fn search(warm_up: &str, status: i32) -> Value {
    let folder = Folder::new();
    let target = queue(&folder);
    folder.write(
        "scenario.yaml",
        format!(
            "version: 1\nparams: {{ rate: 1/s }}\nthresholds: [api.failed == 0]\n\
             outputs: {{ api: {{ to: '{}', options: {{ connections: 1, batch: 1000, linger: 50ms, body: array }} }} }}\n\
             load: {{ all: {{ rate: '${{rate}}', arrivals: even, do: [{{ emit: {{ output: api, value: '${{now}}' }} }}] }} }}\n",
            target.url
        ),
    );
    folder.write(
        "e.yaml",
        format!(
            "version: 1\nscenario: scenario.yaml\nthreads: 1\nduration: 500ms\nwarm_up: {warm_up}\n\
             capacity: {{ factor: rate, from: 2000/s, to: 8000/s }}\nhooks: {{ before_trial: touch restarted }}\n"
        ),
    );
    folder.throng("experiment e.yaml --out out").expect(status);
    folder.json("out/findings.json")["capacities"][0].take()
}

/// OpenMessaging 84: a search that took the cold start for the capacity.
#[test]
fn five_searches_of_a_target_that_starts_cold_are_within_a_tenth() {
    std::thread::scope(|scope| {
        for _ in 0..5 {
            scope.spawn(|| {
                let found = search("2200ms", 0);
                let is_near = |end: &str| (4500.0..=5500.0).contains(&found[end].as_f64().unwrap());
                assert!(is_near("low") && is_near("high"), "{found}");
            });
        }
        assert!(text_of(&search("0s", 1)["statement"]).contains("below the lowest rate"));
    });
}

#[test]
fn a_search_says_when_the_generator_was_the_limit() {
    let folder = Folder::with_scenario(
        "version: 1\nparams: { rate: 1/s }\nthresholds: [out.unsent == 0]\noutputs: { out: { to: 'null:' } }\n\
         load: { all: { rate: '${rate}', do: [{ emit: { output: out, value: { repeat: { times: 2000, of: '${uuid()}' } } } }] } }\n",
    );
    folder.write(
        "e.yaml",
        "version: 1\nscenario: scenario.yaml\nthreads: 1\nduration: 1500ms\nrepetitions: 1\n\
         capacity: { factor: rate, from: 200000/s, to: 400000/s }\n",
    );
    let ended = folder.throng("experiment e.yaml").expect(3);
    assert!(ended.stdout.contains("The generator was the limit"), "{}", ended.stdout);
}

/// The queue is too short to break the threshold at any of these rates, so only its growth shows.
#[test]
fn a_load_whose_backlog_grows_does_not_hold() {
    // One request at a time, and 20 a second at the most.
    let target = Web::start(|_| {
        std::thread::sleep(Duration::from_millis(50));
        (204, String::new())
    });
    let folder = Folder::with_scenario(&format!(
        "version: 1\nparams: {{ rate: 1/s }}\nthresholds: [api.response.p99 < 20s]\noutputs: {{ api: {{ to: '{}' }} }}\n\
         load: {{ all: {{ rate: '${{rate}}', do: [{{ emit: {{ output: api, value: 1 }} }}] }} }}\n",
        target.url
    ));
    folder.write(
        "e.yaml",
        "version: 1\nscenario: scenario.yaml\nthreads: 1\nduration: 3s\nrepetitions: 1\n\
         capacity: { factor: rate, from: 12/s, to: 23/s, precision: 100% }\n",
    );
    // The scripts must take the same path as the command, which analyses their trials.
    folder.throng("experiment e.yaml --emit scripts").expect(0);
    assert!(
        std::process::Command::new(folder.path("scripts/run.sh"))
            .output()
            .unwrap()
            .status
            .success()
    );
    folder.throng("experiment e.yaml --out out").expect(0);
    for out in ["out", "scripts"] {
        let found = &folder.json(&format!("{out}/findings.json"))["capacities"][0];
        assert_eq!([&found["low"], &found["high"]], [12.0, 23.0], "{found}");
        assert!(text_of(&found["statement"]).contains("the backlog grew"), "{found}");
        assert_eq!(folder.json(&format!("{out}/trials/002/summary.json"))["status"], "passed");
    }
}

#[test]
fn a_load_that_is_not_achieved_does_not_hold_even_in_trials_too_short_to_show_a_trend() {
    let target = Web::start(|_| {
        std::thread::sleep(Duration::from_millis(50));
        (204, String::new())
    });
    let folder = Folder::with_scenario(&format!(
        "version: 1\nparams: {{ rate: 1/s }}\nthresholds: [api.failed == 0]\noutputs: {{ api: {{ to: '{}' }} }}\n\
         load: {{ all: {{ rate: '${{rate}}', do: [{{ emit: {{ output: api, value: 1 }} }}] }} }}\n",
        target.url
    ));
    folder.write(
        "e.yaml",
        "version: 1\nscenario: scenario.yaml\nthreads: 1\nduration: 250ms\nrepetitions: 1\n\
         capacity: { factor: rate, from: 56/s, to: 100/s }\n",
    );
    let ended = folder.throng("experiment e.yaml").expect(1);
    assert!(ended.stdout.contains("of the 56/s that were asked"), "{}", ended.stdout);
}
