//! `throng compare` as a gate: worse, no worse, or cannot tell.

mod stored;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use serde_json::{Value, json};

use self::stored::{Made, jitter};
use crate::support::Folder;
use crate::support::running::{Running, wait_until};
use crate::support::warehouse::ticking;
use crate::support::web::Web;

/// A warehouse that has these runs as `a` and `b`.
fn pair(a: &Made, b: &Made) -> Folder {
    let folder = Folder::new();
    a.store(&folder, "a");
    b.store(&folder, "b");
    folder
}

#[track_caller]
fn compare(folder: &Folder, arguments: &str, status: i32) -> Value {
    let ended = folder.throng(&format!("compare {arguments} --json"));
    assert_eq!(ended.status, Some(status), "{}{}", ended.stdout, ended.stderr);
    serde_json::from_str(&ended.stdout).unwrap()
}

#[track_caller]
fn metric<'a>(comparison: &'a Value, name: &str) -> &'a Value {
    let all = comparison["metrics"].as_array().unwrap();
    all.iter()
        .find(|one| one["metric"] == name)
        .unwrap_or_else(|| panic!("no {name} in {comparison}"))
}

fn names(comparison: &Value) -> Vec<&str> {
    comparison["metrics"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| one["metric"].as_str().unwrap())
        .collect()
}

#[test]
fn equal_runs_pass() {
    let folder = pair(&Made::steady(), &Made::new(45, 30, |due| 0.005 * jitter(due + 100.0)));
    let found = compare(&folder, "a b", 0);
    assert_eq!((&found["verdict"], &found["worse"]), (&json!("no worse"), &json!(false)));
    assert_eq!(
        names(&found),
        ["api.rate", "api.response.mean", "api.response.p50", "api.response.p99"]
    );
    assert!(folder.throng("compare a b").expect(0).stdout.contains("B is no worse than A"));
}

#[test]
fn a_queue_that_grows_is_worse_because_a_trend_is_not_noise() {
    let mut free = 0.0_f64;
    let one_at_a_time = Made::new(45, 30, |due| {
        free = free.max(due) + 0.026 * jitter(due);
        free - due
    });
    let folder = pair(&Made::steady(), &one_at_a_time);
    let found = compare(&folder, "a b", 1);
    let p50 = metric(&found, "api.response.p50");
    assert_eq!(p50["b"], one_at_a_time.summary["outputs"]["api"]["response"]["p50"]);
    assert!(p50["b"].as_f64() > Some(2.4) && p50["verdict"] == "worse", "{p50}");
    assert_eq!(metric(&compare(&folder, "b a", 0), "api.response.p50")["verdict"], "better");
}

#[test]
fn a_stall_shows_in_the_percentile_of_the_merged_histograms_and_does_not_pass() {
    let stalled = |due: f64| if (4.0..4.3).contains(&due) { 0.502 } else { 0.002 };
    let folder = pair(&Made::new(50, 10, |_| 0.002), &Made::new(50, 10, stalled));
    let found = compare(&folder, "a b", 3);
    let p99 = metric(&found, "api.response.p99")["b"].as_f64().unwrap();
    assert!((p99 - 0.502).abs() < 0.001, "{found}");
}

#[test]
fn an_interval_that_holds_both_no_change_and_a_doubling_cannot_tell() {
    let wild = |shift: f64| Made::new(20, 10, |due| 0.02 * jitter(due.floor() + shift).powi(60));
    let folder = pair(&wild(0.0), &wild(0.5));
    let found = compare(&folder, "a b --metric api.response.p50", 3);
    let change = &metric(&found, "api.response.p50")["change"];
    assert!(change["low"].as_f64() < Some(0.0) && change["high"].as_f64() > Some(1.0), "{change}");
    assert!(folder.throng("compare a b").expect(3).stdout.contains("cannot tell"));
}

#[test]
fn the_tolerance_decides_whether_a_sure_change_is_worse() {
    let folder = pair(&Made::steady(), &Made::new(45, 30, |due| 0.006 * jitter(due)));
    for (tolerance, status) in [("0%", 1), ("15%", 1), ("25%", 0)] {
        compare(&folder, &format!("a b --tolerance {tolerance}"), status);
    }
}

#[test]
fn lost_writes_half_the_recall_and_unanswered_items_are_each_worse() {
    let sound = || {
        Made::steady().with(|summary| {
            summary["verification"] =
                json!({ "api": { "verified": 1350, "missing": 0, "lost_writes": 0 } });
            summary["observers"] = json!({ "r": { "expected": 200, "lost": 0, "recall": 1.0 } });
            summary["errors"] = json!([]);
            summary["actors"] = json!(1350);
        })
    };
    compare(&pair(&sound(), &sound()), "a b", 0);
    for (name, pointer, value) in [
        ("api.lost_writes", "/verification/api/lost_writes", json!(780)),
        ("r.recall", "/observers/r/recall", json!(0.5)),
        ("r.lost", "/observers/r/lost", json!(100)),
        ("api.unknown", "/outputs/api/unknown", json!(141)),
        ("api.unsent", "/outputs/api/unsent", json!(141)),
        ("errors", "/errors", json!([{ "count": 99 }])),
    ] {
        let folder =
            pair(&sound(), &sound().with(|summary| *summary.pointer_mut(pointer).unwrap() = value));
        for arguments in ["a b".into(), format!("a b --metric {name}")] {
            assert_eq!(metric(&compare(&folder, &arguments, 1), name)["verdict"], "worse");
        }
        compare(&folder, "b a", 0);
    }
}

#[test]
fn a_check_that_the_second_run_did_not_make_is_no_pass() {
    let checked = Made::steady()
        .with(|summary| summary["verification"] = json!({ "api": { "verified": 9 } }));
    let found = compare(&pair(&checked, &Made::steady()), "a b", 3);
    assert_eq!(found["reasons"], json!(["not measured in every run: api.verified"]));

    let degraded = Made::steady().with(|summary| {
        (summary["status"], summary["reasons"]) = (json!("degraded"), json!(["an agent was lost"]));
    });
    let folder = pair(&Made::steady(), &degraded);
    assert!(compare(&folder, "a b", 3)["reasons"].to_string().contains("an agent was lost"));
    assert!(compare(&folder, "b a", 0)["notes"].to_string().contains("an agent was lost"));
}

#[test]
fn histograms_that_the_warehouse_lacks_are_no_pass() {
    let partial = Made::steady()
        .with(|summary| summary["outputs"]["api"]["response"]["samples"] = json!(1400));
    compare(&pair(&Made::steady(), &partial), "a b", 3);
}

#[test]
fn several_runs_a_side_are_judged_by_how_runs_vary() {
    let folder = Folder::new();
    for (id, millis) in [
        ("a1", 5.0),
        ("a2", 5.5),
        ("a3", 4.6),
        ("b1", 5.4),
        ("c1", 9.0),
        ("c2", 11.0),
        ("c3", 10.0),
    ] {
        Made::new(20, 10, |due| millis / 1e3 * jitter(due)).store(&folder, id);
    }
    compare(&folder, "a1 b1", 1);
    compare(&folder, "a1,a2,a3 b1", 3);
    compare(&folder, "a1,a2,a3 c1,c2,c3", 1);
    folder.throng("compare a1,a2 a2,a3").expect(2).says("a2 is on both sides");
}

#[test]
fn a_run_is_not_compared_with_itself() {
    let folder = Folder::new();
    Made::steady().store(&folder, "only");
    folder.throng("compare api latest").expect(2).says("run only is on both sides");
}

/// Sends 100 keys, of which an observer finds those that `found.jsonl` has.
const SCORED: &str = "version: 1\noutputs: { out: { to: 'null:' } }\n\
    load: { all: { count: 100, do: [{ emit: { output: out, value: { record: { id: '${index}' } } } }] } }\n\
    observe: { r: { from: 'file:found.jsonl', key: id, expect: { output: out, key: id }, within: 4s } }\n";

#[test]
fn the_recall_of_real_runs_is_compared() {
    let folder = Folder::with_scenario(SCORED);
    for (name, kept) in [("all", 100), ("half", 50)] {
        folder.write("found.jsonl", "");
        let mut run = Running::start(
            &folder,
            &format!("run scenario.yaml --out {name} --to out=file:sent.jsonl"),
        );
        let sent = || {
            std::fs::read_to_string(folder.path(&format!("{name}/sent.jsonl"))).unwrap_or_default()
        };
        wait_until("the records are sent", || sent().matches('\n').count() == 100);
        folder.write("found.jsonl", String::from_iter(sent().split_inclusive('\n').take(kept)));
        run.wait();
    }
    let found = compare(&folder, "all/ half/", 1);
    let recall = metric(&found, "r.recall");
    assert_eq!(
        [&recall["a"], &recall["b"], &recall["verdict"]],
        [&json!(1.0), &json!(0.5), &json!("worse")]
    );
    compare(&folder, "half/ all/ --metric r.recall", 0);
}

#[test]
fn an_aborted_run_is_worse_and_is_no_baseline() {
    let folder = Folder::with_scenario(&ticking(10, 60));
    folder.run_paced("--duration 1s");
    let mut run = Running::start(&folder, "run scenario.yaml --out stopped");
    wait_until("it has begun", || folder.path("stopped").exists());
    run.interrupt();
    run.wait().expect(3);
    assert!(compare(&folder, "out/ stopped/", 1)["reasons"].to_string().contains("aborted"));

    let aborted = Made::steady().with(|summary| summary["status"] = json!("aborted"));
    compare(&pair(&aborted, &Made::steady()), "a b", 3);
}

#[test]
fn real_runs_are_compared_like_against_like_and_their_differences_are_named() {
    let delay = Arc::new(AtomicU64::new(0));
    let scenario = ticking(5, 6) + "params: { size: 1 }\n";
    let (folder, own) = (Folder::with_scenario(&scenario), delay.clone());
    let target = Web::start(move |_| {
        std::thread::sleep(Duration::from_millis(own.load(Relaxed)));
        (204, String::new())
    });
    for (name, millis, more) in
        [("quick", 1, ""), ("slow", 150, "--set size=2"), ("fast", 1, "--fast")]
    {
        delay.store(millis, Relaxed);
        folder.throng(&format!("run scenario.yaml --to out={} --out {name} {more}", target.url));
    }
    let found = compare(&folder, "quick/ slow/", 1);
    let response = &folder.json("slow/summary.json")["outputs"]["out"]["response"];
    for statistic in ["p50", "p99"] {
        assert_eq!(metric(&found, &format!("out.response.{statistic}"))["b"], response[statistic]);
    }
    assert!(
        found["notes"].to_string().contains("`--set size` differs: not given in A, and 2 in B")
    );
    compare(&folder, "slow/ quick/ --metric out.service.p50", 0);
    folder.throng("compare quick/ slow/ --metric out.p50").expect(2).says("out.service.p50");

    // Several runs on a side need no seconds of their own, so the short run can be compared.
    let ended = folder.throng("compare quick/,slow/ fast/ --json");
    let found: Value = serde_json::from_str(&ended.stdout).unwrap();
    assert_eq!(names(&found), ["out.service.mean", "out.service.p50", "out.service.p99"]);
    assert!(found["notes"].to_string().contains("the pace differs: paced in A, and `--fast` in B"));
    folder
        .throng("compare quick/ fast/ --metric out.rate")
        .expect(2)
        .says("does not mean the same");
    folder.run("");
    folder.throng("run scenario.yaml --fast --out first").expect(0);
    folder.throng("compare first/ out/").expect(2).says("too few points");
}

#[test]
fn a_slowdown_between_the_median_and_the_p99_is_worse() {
    let slow_share = |every: u32| {
        Made::new(50, 30, move |due| {
            let is_slow = ((due * 50.0).round() as u32).is_multiple_of(every);
            jitter(due) * if is_slow { 0.3 } else { 0.02 }
        })
    };
    let found = compare(&pair(&slow_share(25), &slow_share(5)), "a b --tolerance 10%", 1);
    assert_eq!(metric(&found, "api.response.mean")["verdict"], "worse");
}
