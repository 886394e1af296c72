//! `replay`: an actor for each row of a trace, at its time.

use std::fmt::Write;

use jiff::Timestamp;

use crate::support::running::Running;
use crate::support::{Counts, Ended, Folder};

fn replaying(options: &str, trace: impl AsRef<[u8]>) -> Folder {
    let folder = Folder::with_scenario(&format!(
        r#"
version: 1
seed: 1
start: 1970-01-01T00:00:00Z
outputs:
  feed: {{ to: "file:feed.jsonl" }}
load:
  recorded:
    replay: {{ file: trace, {options} }}
    with: {{ id: "${{row.id}}" }}
    do:
      - emit:
          output: feed
          value: {{ record: {{ at: "${{now}}", id: "${{id}}", n: "${{index}}", u: "${{uuid()}}" }} }}
"#
    ));
    folder.write("trace", trace);
    folder
}

/// The millisecond and `id` of each record.
fn sent(folder: &Folder) -> Vec<(i64, i64)> {
    let millisecond = |at: &str| at.parse::<Timestamp>().unwrap().as_millisecond();
    (folder.lines("out/feed.jsonl").iter())
        .map(|line| (millisecond(line["at"].as_str().unwrap()), line["id"].as_i64().unwrap()))
        .collect()
}

#[test]
fn an_unsorted_trace_is_replayed_in_order_and_the_same_everywhere() {
    let mut rows: Vec<(i64, i64)> = (0..3000).map(|id| ((id + 1) * 7919 % 1009, id)).collect();
    let mut trace = String::from("ts,id\n");
    rows.iter()
        .for_each(|(at, id)| writeln!(trace, "{},{id}", 1_767_225_600_000 + 4 * at).unwrap());
    let folder = replaying("time: ts, speed: 4", trace);
    assert_eq!(folder.run("--agents 1 --threads 1")["reproducible"], true);
    rows.sort();
    assert!(sent(&folder) == rows);
    let expected = folder.bytes("out/feed.jsonl");
    for (agents, threads) in [(1, 2), (3, 1), (3, 2)] {
        let summary = folder.run(&format!("--agents {agents} --threads {threads}"));
        assert!(folder.bytes("out/feed.jsonl") == expected, "{agents} agents, {threads} threads");
        assert_eq!(summary["agents"][0]["sent"], 3000 / agents);
    }
}

#[test]
fn times_may_be_spelled_in_many_ways() {
    for (options, trace) in [
        ("time: ts", "ts,id\n2026-01-13T23:59:00Z,1\n2026-01-14T01:00:30+01:00,2\n"),
        ("time: ts", "\u{feff}ts;id\r\n13.01.2026 23:59;1\r\n14.01.2026 00:00:30;2\r\n;\r\n"),
        ("time: ts", "ts,id\n1/13/2026 11:59 PM,1\n1/14/2026 12:00:30 AM,2\n"),
        ("time: ts", "ts;id\n0,5;1\n90,5;2\n"),
        ("time: ts, unit: m", "ts,id\n1,1\n2.5,2\n"),
        ("time: ts, time_format: '%Hh%Mm%S'", "ts,id\n09h00m00,1\n09h01m30,2\n"),
        ("time: a.ts", "{\"a\":{\"ts\":\"9:01:30\"},\"id\":2}\n{\"a\":{\"ts\":\"9:00\"},\"id\":1}"),
    ] {
        let folder = replaying(options, trace);
        folder.run("");
        assert_eq!(sent(&folder), [(0, 1), (90_000, 2)], "{trace}");
    }
}

#[track_caller]
fn gaps(options: &str, trace: &str) -> Vec<(i64, i64)> {
    let folder = replaying(options, trace);
    folder.run("");
    sent(&folder)
}

#[track_caller]
fn refused(options: &str, trace: &str) -> Ended {
    replaying(options, trace).throng("check scenario.yaml").expect(2)
}

#[test]
fn a_date_and_a_time_in_two_columns_are_read_together() {
    let trace = "Date,Time,id\n2026-01-05,23:59:58,1\n2026-01-06,00:00:03,2\n";
    assert_eq!(gaps("time: [Date, Time]", trace), [(0, 1), (5000, 2)]);
    refused("time: Time", trace).says("trace:3").says("`time: [Date, Time]`");
    // Nothing in the times themselves shows that a day has passed.
    let trace = "on,Time,id\n2026-01-05,09:00:00,1\n2026-01-06,09:00:01,2\n";
    refused("time: Time", trace).says("`time: [on, Time]`");
    assert_eq!(gaps("time: Time, same_day: true", trace), [(0, 1), (1000, 2)]);
    assert_eq!(gaps("time: Time", &trace.replace("-06", "-05")), [(0, 1), (1000, 2)]);
    let trace = "Date,Time,id\n081109,235958,1\n081110,000003,2\n";
    let options = "time: [Date, Time], time_format: '%y%m%d %H%M%S'";
    assert_eq!(gaps(options, trace), [(0, 1), (5000, 2)]);
}

#[test]
fn a_time_of_day_without_colons_is_not_taken_for_seconds() {
    for (first, second) in [("095959", "100001"), ("95959", "100001"), ("105959", "110001")] {
        let trace = format!("Time,id\n{first},1\n{second},2\n");
        refused("time: Time", &trace).says("trace:2").says("`time_format: \"%H%M%S\"`");
        assert_eq!(gaps("time: Time, time_format: '%H%M%S'", &trace), [(0, 1), (2000, 2)]);
        assert_eq!(gaps("time: Time, unit: s", &trace), [(0, 1), (4_042_000, 2)]);
    }
}

#[test]
fn times_of_day_that_pass_midnight_need_their_date() {
    for (options, trace) in [
        ("time: ts", "ts,id\n23:59:58,1\n00:00:03,2\n"),
        ("time: ts", "ts,id\n00:00:04,3\n00:00:03,2\n23:59:58,1\n"),
        ("time: ts", "ts,id\n17:00,1\n09:00,2\n"),
        ("time: ts", "ts,id\n59:58.5,1\n00:03.5,2\n"),
        ("time: ts, time_format: '%H%M%S'", "ts,id\n235958,1\n000003,2\n"),
    ] {
        refused(options, trace).says("has no date").says("give the date too");
    }
    let hours = 3_600_000;
    assert_eq!(gaps("time: ts", "ts,id\n08:00,1\n21:00,2\n"), [(0, 1), (13 * hours, 2)]);
    assert_eq!(gaps("time: ts", "ts,id\n20h,1\n1h,2\n"), [(0, 2), (19 * hours, 1)]);
    let unsorted = "ts,id\n17:00,1\n09:00,2\n";
    assert_eq!(gaps("time: ts, same_day: true", unsorted), [(0, 2), (8 * hours, 1)]);
}

#[test]
fn a_time_format_needs_no_year() {
    let options = "time: ts, time_format: '%b %d %H:%M:%S'";
    for (first, second) in [
        ("Jun 14", "Jun 15"),
        ("Dec 31", "Jan  1"),
        ("Feb 28", "Mar 01"),
        ("Feb 28", "Feb 29"),
        ("Feb 29", "Mar 01"),
    ] {
        let trace = format!("ts,id\n{first} 23:59:58,1\n{second} 00:00:03,2\n");
        assert_eq!(gaps(options, &trace), [(0, 1), (5000, 2)], "{trace}");
    }
    refused(options, "ts,id\nOct 01 00:00:00,1\nFeb 01 00:00:00,2\n").says("has no year");
}

#[test]
fn a_unit_in_the_name_of_the_column_holds() {
    let trace = "offset_ms,id\n0,1\n250,2\n500,3\n";
    assert_eq!(gaps("time: offset_ms", trace), [(0, 1), (250, 2), (500, 3)]);
    assert_eq!(gaps("time: offset_ms, unit: s", trace)[1], (250_000, 2));
    refused("time: ts_ms", "ts_ms,id\n1767225600,1\n1767225601,2\n").says("`unit: s`");
}

#[test]
fn the_column_of_times_is_found_in_any_case_unless_two_differ_only_so() {
    assert_eq!(gaps("time: ts", "TS,id\n1,1\n3,2\n"), [(0, 1), (2000, 2)]);
    assert_eq!(gaps("time: ts", "TS,ts,id\n1,0,1\n3,1,2\n"), [(0, 1), (1000, 2)]);
    refused("time: ts", "TS,Ts,id\n1,0,1\n").says("unknown column `ts`");
}

#[test]
fn a_json_array_is_a_trace() {
    let trace = "[\n  {\"ts\": 3, \"id\": 2},\n  {\"ts\": 1,\n   \"id\": 1}\n]\n";
    assert_eq!(gaps("time: ts", trace), [(0, 1), (2000, 2)]);
    refused("time: ts", &trace.replace("1,", "\"soon\",")).says("trace:3: `soon` is not a time");
}

#[test]
fn the_order_of_day_and_month_is_asked_for() {
    let trace = "ts,id\n01/02/2026,1\n02/02/2026,2\n";
    let ended = replaying("time: ts", trace).throng("check scenario.yaml").expect(2);
    ended.says("trace:3: `02/02/2026` is ambiguous").says("time_format: day-first");
    for (order, days) in [("day-first", 1), ("month-first", 31)] {
        let folder = replaying(&format!("time: ts, time_format: {order}"), trace);
        folder.run("");
        assert_eq!(sent(&folder), [(0, 1), (days * 86_400_000, 2)]);
    }
}

#[test]
fn a_bad_trace_is_refused_before_anything_is_sent() {
    for (options, trace, message) in [
        ("time: ts", "ts,id\n1,1\n,2\n", "trace:3: the row has no time in `ts`"),
        ("time: ts", "ts,id\n1,1\nsoon,2\n", "trace:3: `soon` is not a time"),
        ("time: ts", "ts,id\n46023.5,1\n46023.75,2\n", "`unit: d`"),
        ("time: tz", "ts,id\n1,1\n", "column `tz`"),
        ("time: ts", "ts,id\n", "no rows"),
        ("time: ts, speed: 0", "ts,id\n1,1\n", "a number above zero"),
        ("time: ts, speed: 1e-12", "ts,id\n1,1\n2,2\n", "100 years"),
    ] {
        let folder = replaying(options, trace);
        folder.throng("run scenario.yaml --fast --out out").expect(2).says(message);
        assert!(!folder.path("out/feed.jsonl").exists());
    }
}

#[test]
fn the_duration_cuts_a_trace_short() {
    let folder = replaying("time: ts", "ts,id\n0,1\n1,2\n2,3\n");
    assert_eq!(Counts::of(&folder.run("--duration 2s --agents 2"), "feed").planned, 2);
}

#[test]
fn memory_is_flat_at_ten_times_the_rows() {
    let peak = |rows: u64| {
        let (mut trace, padding) = (String::from("ts,id,padding\n"), "x".repeat(2000));
        (0..rows).for_each(|id| writeln!(trace, "{},{id},{padding}", id * 7919 % 1009).unwrap());
        let folder = replaying("time: ts", trace);
        let mut run = Running::start(&folder, "run scenario.yaml --fast --out out --threads 1");
        run.wait().expect(0);
        assert_eq!(Counts::of(&folder.json("out/summary.json"), "feed").sent, rows);
        run.peak_memory
    };
    // The longer trace is 27 MB larger.
    let (short, long) = (peak(1500), peak(15_000));
    assert!(long < short + (14 << 20), "{short} bytes, then {long}");
}
