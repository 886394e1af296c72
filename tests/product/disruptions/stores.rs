//! Stores and plain targets that go down.

use std::io::Read;
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde_json::json;

use super::{broken, crash, figure, run};
use crate::support::stores::{assert_nothing_wrong, found};
use crate::support::web::Web;
use crate::support::{Counts, Folder, faulty_redis};

/// Starts a store that breaks its connections while it is down, and writes a scenario for it that
/// ends with `rest`. Returns the count of the values that the store has forgotten.
fn store(folder: &Folder, is_durable: bool, rest: &str) -> Arc<AtomicU64> {
    let (down, forgotten) = (folder.path("down"), Arc::new(AtomicU64::new(0)));
    let counted = forgotten.clone();
    let url = faulty_redis::start_with(move |server, command| {
        if !down.exists() {
            return server.execute(command);
        }
        let values = std::mem::take(&mut server.values);
        server.crash();
        if is_durable {
            server.values = values;
        } else {
            counted.fetch_add(values.len() as u64, Relaxed);
        }
        Vec::new()
    });
    let write = "storage: { output: db, op: write, key: 'k${index}', size: 100 }";
    let load = format!("load: {{ all: {{ rate: 100/s, do: [{write}] }} }}");
    let outputs = format!("outputs: {{ db: {{ to: '{url}' }} }}");
    folder.write("scenario.yaml", format!("version: 1\nduration: 5s\n{outputs}\n{load}\n{rest}"));
    forgotten
}

#[test]
fn a_store_that_recovers_within_its_thresholds_passes() {
    let folder = Folder::new();
    let thresholds = "thresholds: [crash.downtime < 3s, crash.db.recovery < 3s, crash.lost == 0]";
    store(&folder, true, &(crash("3s") + thresholds));
    let (ended, summary) = run(&folder, "--agents 2", 0);
    assert_nothing_wrong(&summary);
    let Counts { planned, sent, failed, unknown, .. } = Counts::of(&summary, "db");
    assert!(planned == 500 && sent < 420, "{summary}");
    assert_eq!([failed, unknown], ["failed", "unknown"].map(|name| figure(&summary, name) as u64));
    // The command itself shows for how long the store was down.
    let command_took = figure(&summary, "ended") - figure(&summary, "began");
    assert!((0.9..command_took + 1.0).contains(&figure(&summary, "downtime")), "{summary}");
    assert_eq!(summary["reasons"], json!([]));
    ended.says("disruption crash at 1.5 s: downtime").says("within its outage of 3 s");
}

#[test]
fn a_store_that_recovers_too_slowly_fails() {
    let folder = Folder::new();
    store(&folder, true, &(crash("3s") + "thresholds: [crash.downtime < 500ms]"));
    assert_eq!(broken(&run(&folder, "", 1).1), ["crash.downtime < 500ms"]);
}

#[test]
fn an_outage_excuses_no_lost_write() {
    let folder = Folder::new();
    let forgotten = store(&folder, false, &crash("3s"));
    let (_, summary) = run(&folder, "", 1);
    assert_eq!(broken(&summary), ["db.wrong == 0"]);
    let ([lost], forgotten) = (found(&summary, ["lost_writes"]), forgotten.load(Relaxed));
    // The crash may have cut off the answers to the last writes.
    assert!(
        forgotten > 100 && (forgotten - 20..=forgotten).contains(&lost),
        "{forgotten} {summary}"
    );
    assert_eq!(figure(&summary, "lost"), lost as f64);
}

#[test]
fn a_store_that_is_down_for_longer_than_the_outage_degrades_the_run() {
    let folder = Folder::new();
    store(&folder, true, &crash("500ms"));
    let (ended, summary) = run(&folder, "", 3);
    ended.says("error: output `db`");
    let within = figure(&summary, "failed") + figure(&summary, "unknown");
    let Counts { failed, unknown, .. } = Counts::of(&summary, "db");
    assert!(within < (failed + unknown) as f64 - 30.0, "{summary}");
}

/// A hundred records a second for four seconds, to `url`.
fn sending(url: &str, rest: &str) -> String {
    let load = "load: { all: { rate: 100/s, do: [emit: { output: api, value: '${index}' }] } }";
    format!("version: 1\nduration: 4s\noutputs: {{ api: {{ to: '{url}' }} }}\n{load}\n{rest}")
}

#[test]
fn one_refusal_outside_the_outage_fails_a_run_that_a_hundred_within_it_do_not() {
    for (also_refused, status) in [(-1, 0), (5, 1)] {
        let folder = Folder::new();
        let down = folder.path("down");
        let api = Web::start(move |request| {
            (if down.exists() || request.json() == also_refused { 503 } else { 200 }, String::new())
        });
        folder.write("scenario.yaml", sending(&api.url, &crash("2s")));
        let (_, summary) = run(&folder, "", status);
        let outside = Counts::of(&summary, "api").failed - figure(&summary, "failed") as u64;
        assert!(figure(&summary, "failed") > 50.0 && outside == status as u64, "{summary}");
    }
}

#[test]
fn a_target_that_never_comes_back_meets_no_threshold_on_its_recovery() {
    let folder = Folder::new();
    let down = folder.path("down");
    let api = Web::start(move |_| (if down.exists() { 503 } else { 200 }, String::new()));
    let rest = "disruptions: [{ name: crash, at: 1s, run: touch down, outage: 1h }]\n\
                thresholds: [crash.recovery < 1h]";
    folder.write("scenario.yaml", sending(&api.url, rest));
    let (ended, summary) = run(&folder, "", 1);
    ended.says("output `api` had not recovered when the run ended");
    let crash = &summary["disruptions"]["crash"];
    assert_eq!((&crash["recovered"], &crash["downtime"]), (&json!(false), &json!(null)));
}

#[test]
fn a_run_whose_every_item_is_within_an_outage_has_checked_nothing() {
    let api = Web::start(|_| (503, String::new()));
    let rest = "disruptions: [{ name: crash, at: 0s, run: 'true', outage: 1h }]";
    let (ended, _) = run(&Folder::with_scenario(&sending(&api.url, rest)), "--duration 1s", 3);
    ended.says("output `api`: its target took no item");
}

#[test]
fn a_socket_that_breaks_within_the_outage_does_not_degrade_the_run() {
    for (outage, status) in [("2s", 0), ("0s", 3)] {
        let folder = Folder::new();
        let (listener, down) = (TcpListener::bind("127.0.0.1:0").unwrap(), folder.path("down"));
        let url = format!("tcp://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                while !down.exists() && stream.read(&mut [0; 1024]).is_ok_and(|read| read > 0) {}
            }
        });
        folder.write("scenario.yaml", sending(&url, &crash(outage)));
        let (_, summary) = run(&folder, "--threads 1", status);
        assert!(Counts::of(&summary, "api").failed > 0, "{summary}");
    }
}

#[test]
fn compare_needs_several_runs_a_side_to_judge_a_downtime() {
    let folder = Folder::new();
    let down = folder.path("down");
    let api = Web::start(move |_| (if down.exists() { 503 } else { 200 }, String::new()));
    let rest = "params: { pause: 0.3 }\n\
        disruptions: [{ name: crash, at: 200ms, run: 'touch down; sleep ${pause}; rm down', outage: 1h }]";
    folder.write("scenario.yaml", sending(&api.url, rest));
    for (side, pause, duration) in [("a", "0.3", "1500ms"), ("b", "3", "4s")] {
        for number in 1..=3 {
            let settings =
                format!("--set pause={pause} --duration {duration} --out {side}{number}");
            folder.throng(&format!("run scenario.yaml --allow-commands {settings}")).expect(0);
        }
    }
    let compare = |sides| folder.throng(&format!("compare {sides} --metric crash.downtime"));
    compare("a1/,a2/,a3/ b1/,b2/,b3/").expect(1);
    compare("b1/,b2/,b3/ a1/,a2/,a3/").expect(0);
    compare("a1/ b1/").expect(2);
}
