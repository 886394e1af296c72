//! The rule of the verdict: what fails a run, what degrades it, and what a threshold excuses.

mod odd_results;

use std::io::Write;
use std::sync::Mutex;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use serde_json::{Value, json};

use crate::kafka::mock;
use crate::support::web::Web;
use crate::support::{Ended, Folder, figures};

/// Runs `scenario` with the output `events` going to a pipeline that appends what `work` gives for
/// each record to `results.jsonl`.
fn through(
    scenario: &str,
    flags: &str,
    work: impl Fn(Value) -> Vec<Value> + Send + Sync + 'static,
) -> (Folder, Ended) {
    let folder = Folder::with_scenario(scenario);
    let file = std::fs::File::create(folder.path("results.jsonl")).unwrap();
    let web = Web::start(move |request| {
        let lines = String::from_iter(work(request.json()).iter().map(|one| format!("{one}\n")));
        (&file).write_all(lines.as_bytes()).unwrap();
        (200, String::new())
    });
    let ended =
        folder.throng(&format!("run scenario.yaml --out out --to events={} {flags}", web.url));
    (folder, ended)
}

fn summary(folder: &Folder) -> Value {
    folder.json("out/summary.json")
}

const PAYMENTS: &str = r#"
version: 1
outputs: { events: { to: "null:" } }
load:
  payers:
    count: 200
    do: [emit: { output: events, value: { record: { id: "${index}", amount: "${index + 0.5}" } } }]
observe:
  results: { from: "file:results.jsonl", expect: { output: events }, key: id, within: 2s }
"#;

#[test]
fn failed_actions_fail_the_run_unless_a_threshold_counts_them() {
    let scenario = |action: &str, thresholds: &str| {
        Folder::with_scenario(&format!(
            "version: 1\noutputs: {{ out: {{ to: 'file:out' }} }}\nthresholds: [{thresholds}]\n\
             load: {{ all: {{ count: 100, do: [{action}] }} }}"
        ))
        .throng("run scenario.yaml --fast --out out")
    };
    let emit = "emit: { output: out, value: '${1 / if(index == 0, 1, 0)}' }";
    let wait = "wait: '1s / if(index == 0, 1, 0)'";
    for (action, thresholds, status) in [
        (emit, "", 1),
        (emit, "out.sent >= 1", 1),
        (emit, "errors <= 99", 0),
        (emit, "out.failed <= 99", 0),
        (emit, "errors < 99", 1),
        (wait, "errors <= 99", 0),
        (wait, "firings == 0", 1),
    ] {
        let ended = scenario(action, thresholds).expect(status).says("(99 actions failed)");
        assert_eq!(ended.stderr.contains("FAILED errors"), status == 1, "{}", ended.stderr);
    }
}

#[test]
fn an_observer_with_no_threshold_that_loses_everything_fails() {
    let (folder, ended) = through(PAYMENTS, "--fast", |_| Vec::new());
    ended.expect(1).says("FAILED results.lost == 0 (200)");
    let outcome = &summary(&folder)["thresholds"][0];
    assert_eq!((&outcome["implied"], &outcome["value"]), (&json!(true), &json!(200.0)));
}

#[test]
fn an_observer_whose_file_never_exists_degrades_the_run() {
    let scenario =
        PAYMENTS.replace("file:results", "file:elsewhere") + "thresholds: [results.recall == 1]";
    let (folder, ended) = through(&scenario, "--fast", |record| vec![record]);
    ended.expect(3).says("elsewhere.jsonl: it never existed").says("unsure results.recall == 1");
    assert_eq!(summary(&folder)["status"], "degraded");
}

#[test]
fn an_observer_of_which_nothing_is_expected_degrades_the_run() {
    let folder = Folder::with_scenario(&PAYMENTS.replace("2s", "0s"));
    folder.write("results.jsonl", "");
    folder.throng("run scenario.yaml --fast").expect(3).says("observer `results` checked nothing");
}

#[test]
fn unreadable_results_degrade_the_run_and_prove_no_loss() {
    let garbled = |record: Value| vec![if record["id"] == 7 { json!({ "di": 7 }) } else { record }];
    let (_, ended) = through(PAYMENTS, "--fast", garbled);
    ended.expect(3).says("could not read 1 record(s)").says("unsure results.lost == 0 (1)");
    let judged = format!("{PAYMENTS}thresholds: [results.unreadable <= 1]");
    through(&judged, "--fast", garbled).1.expect(1).says("FAILED results.lost == 0 (1)");
}

#[test]
fn a_proven_mistake_fails_a_run_that_is_also_degraded() {
    let work = |record: Value| match record["id"].as_u64() {
        Some(7) => vec![record, json!({})],
        Some(8) => vec![record; 3],
        _ => vec![record],
    };
    for (thresholds, status) in [
        ("", 1),
        ("results.duplicated < 2", 1),
        ("results.accuracy == 1", 1),
        ("results.duplicated <= 2", 3),
    ] {
        let (folder, ended) =
            through(&format!("{PAYMENTS}thresholds: [{thresholds}]"), "--fast", work);
        ended.expect(status);
        assert!(summary(&folder)["reasons"][0].as_str().unwrap().contains("could not read 1"));
    }
}

#[test]
fn zeroed_amounts_are_wrong_where_fields_are_compared_and_said_to_be_unchecked_where_not() {
    let zeroed =
        |record: Value| vec![json!({ "id": record["id"], "amount": 0, "paid": record["amount"] })];
    let (folder, ended) = through(PAYMENTS, "--fast", zeroed);
    ended.expect(0).says("checked results: 200 record(s), by `id`\n  not checked: their values");
    assert_eq!(summary(&folder)["observers"]["results"]["compared"], json!(["id"]));

    let comparing = |fields| {
        PAYMENTS.replace("output: events }", &format!("output: events, fields: {fields} }}"))
    };
    let scenario = comparing("[amount]") + "thresholds: [results.recall >= 0, results.lost == 0]";
    let (folder, ended) = through(&scenario, "--fast", zeroed);
    ended.expect(1).says("FAILED results.wrong == 0 (200)").says("by `id`, `amount`");
    let mistakes = folder.lines("out/results.mistakes.jsonl");
    let mistake = mistakes.iter().find(|line| line["key"] == "3").unwrap();
    assert_eq!((&mistake["expected"], &mistake["found"]), (&json!([3.5]), &json!([0])));

    through(&comparing("{ paid: amount }"), "--fast", zeroed).1.expect(0);
}

#[test]
fn records_that_come_long_after_within_are_late_or_duplicated() {
    // It goes down after 50 records. When it is back, it goes on from the 21st.
    let scenario = PAYMENTS.replace(
        "observe:",
        "  restart: { count: 1, begin: 4s, do: [emit: { output: control, value: 0 }] }\nobserve:",
    );
    let scenario = scenario.replace(r#""null:" }"#, r#""null:" }, control: { to: "${control}" }"#);
    let folder = Folder::with_scenario(&(scenario + "params: { control: 'null:' }"));
    let file = std::fs::File::create(folder.path("results.jsonl")).unwrap();
    let log = Mutex::new(Vec::new());
    let web = Web::start(move |request| {
        let mut log = log.lock().unwrap();
        let lines = if request.json().is_object() {
            log.push(format!("{}\n", request.json()));
            if log.len() <= 50 { &log[log.len() - 1..] } else { &[] }
        } else {
            &log[20..190]
        };
        (&file).write_all(lines.concat().as_bytes()).unwrap();
        (200, String::new())
    });
    let flags = format!("--to events={0} --set control={0}", web.url);
    folder.throng(&format!("run scenario.yaml --out out {flags}")).expect(1);
    let names = ["matched", "lost", "late", "duplicated", "unexpected"];
    assert_eq!(figures(&summary(&folder), "results", names), [50, 150, 140, 30, 0]);
}

const SALES: &str = r#"
version: 1
start: 2026-01-01T00:00:00Z
outputs: { events: { to: "null:" } }
load:
  sales:
    count: 6
    do: [emit: { output: events, value: { record: { shop: "${index % 3}", amount: 500000000000 } } }]
observe:
  results:
    from: "file:results.jsonl"
    expect: { output: events, window: 10s, sum: amount }
    key: shop
    window_start: since
    count: n
    sum: total
    within: 3s
"#;

fn total(shop: &Value, count: Value, sum: u64) -> Value {
    json!({ "shop": shop, "since": "2026-01-01T00:00:00Z", "n": count, "total": sum })
}

#[test]
fn an_integer_sum_that_is_off_by_500_in_a_trillion_is_wrong() {
    let (folder, ended) = through(SALES, "--fast", |record| {
        let error = if record["shop"] == 1 { 500 } else { 0 };
        vec![total(&record["shop"], 2.into(), 1_000_000_000_000 + error)]
    });
    ended.expect(1).says("FAILED results.wrong == 0 (1)");
    let mistake = &folder.lines("out/results.mistakes.jsonl")[0];
    assert_eq!(mistake["expected"], json!({ "count": 2, "sum": 1_000_000_000_000u64 }));
}

#[test]
fn a_window_that_ends_with_a_tombstone_is_missing_and_one_with_a_null_count_is_wrong() {
    let kafka = mock(1);
    let servers = kafka.bootstrap_servers();
    let producer: BaseProducer =
        ClientConfig::new().set("bootstrap.servers", &servers).create().unwrap();
    let scenario = SALES.replace("file:results.jsonl", &format!("kafka://{servers}/orders"));
    let (folder, ended) = through(&scenario.replace("3s", "5s"), "--fast", move |record| {
        let (shop, key) = (&record["shop"], record["shop"].to_string());
        let result = |count| Some(total(shop, count, 1_000_000_000_000).to_string());
        let last = match shop.as_u64() {
            Some(0) => None,
            Some(1) => result(Value::Null),
            _ => result(2.into()),
        };
        for payload in [result(2.into()), last] {
            let mut message = BaseRecord::to("orders").key(&key);
            message.payload = payload.as_ref();
            producer.send(message).map_err(|(error, _)| error).unwrap();
        }
        producer.flush(Duration::from_secs(10)).unwrap();
        Vec::new()
    });
    ended.expect(1);
    let names = ["correct", "missing", "wrong", "unreadable"];
    assert_eq!(figures(&summary(&folder), "results", names), [1, 1, 1, 0]);
}

/// Ten stories begin, a second apart, and `duration` ends the run while the last two are going on.
fn stories(load: &str) -> String {
    format!(
        "version: 1\nduration: 10s\noutputs: {{ events: {{ to: 'null:' }} }}\n{load}\n\
         observe: {{ results: {{ from: 'file:results.jsonl', expect: {{ label: theft }}, key: who, within: 3s }} }}"
    )
    .replace("LABEL", "{ label: { kind: theft, key: '${who}' } }")
    .replace("EMIT", "{ emit: { output: events, value: { record: { who: '${who}' } } } }")
    .replace("THIEVES", "rate: 1/s, with: { who: '${index}' }")
}

#[test]
fn a_story_that_duration_cuts_short_is_counted_apart_and_not_missed() {
    for load in [
        "load: { a: { THIEVES, do: [LABEL, wait: 2500ms, EMIT] } }",
        "load: { a: { THIEVES, do: [LABEL, spawn: { with: { who: '${who}' }, do: [wait: 2500ms, EMIT] }] } }",
        "load: { a: { THIEVES, net: theft } }\nnets: { theft: { places: { idle: 1, busy: 0 }, transitions: \
         { begin: { take: idle, do: [LABEL], put: busy }, steal: { take: busy, delay: 2500ms, do: [EMIT] } } } }",
        "load: { a: { central: true, do: [{ each: 10, as: n, do: [spawn: { with: { who: '${n}' }, \
         do: [LABEL, wait: 2500ms, EMIT] }, wait: 1s] }] } }",
    ] {
        let (folder, ended) = through(&stories(load), "--fast --agents 2", |record| vec![record]);
        ended.expect(0).says("not checked: 2 label(s) whose stories the end of the run cut short");
        let names = ["matched", "missed", "cut_short"];
        assert_eq!(figures(&summary(&folder), "results", names), [8, 0, 2], "{load}");
    }
}

#[test]
fn a_story_that_was_told_in_full_is_missed_though_its_actor_is_still_alive() {
    for load in [
        "load: { a: { THIEVES, do: [LABEL, EMIT, wait: 1h] } }",
        "load: { a: { THIEVES, do: [{ while: true, do: [LABEL, EMIT, wait: 1h, wait: 1s] }] } }",
        "load: { a: { THIEVES, net: theft } }\nnets: { theft: { places: { idle: 1 }, transitions: \
         { steal: { take: idle, do: [LABEL, EMIT], hold: 1h, put: idle } } } }",
    ] {
        let (folder, ended) = through(&stories(load), "--fast", |_| Vec::new());
        ended.expect(1);
        assert_eq!(
            figures(&summary(&folder), "results", ["missed", "cut_short"]),
            [10, 0],
            "{load}"
        );
    }
    // A story with no end is excused only while the detector still had time.
    let endless =
        stories("load: { a: { THIEVES, do: [LABEL, { while: true, do: [EMIT, wait: 1s] }] } }");
    let (folder, _) = through(&endless, "--fast", |_| Vec::new());
    assert_eq!(figures(&summary(&folder), "results", ["missed", "cut_short"]), [8, 2]);
}

#[test]
fn scoring_after_a_run_leaves_out_the_stories_that_were_cut_short() {
    let scenario = stories("load: { a: { THIEVES, do: [LABEL, wait: 2500ms, EMIT] } }");
    let scenario = scenario.split("observe:").next().unwrap();
    let folder =
        Folder::with_scenario(&scenario.replace("who: '${who}'", "who: '${who}', at: '${now}'"));
    folder.run("--to events=file:found.jsonl");
    assert_eq!(folder.lines("out/labels.jsonl").len(), 10);
    let score = "score --labels out/labels.jsonl --found out/found.jsonl --key who --time at --within 3s --json";
    let score: Value = folder.throng(score).expect(0).stdout.parse().unwrap();
    assert_eq!(["matched", "missed", "cut_short"].map(|name| &score[name]), [8, 0, 2]);
}

#[test]
fn a_run_that_reads_nothing_back_says_so() {
    let folder = Folder::with_example("orders");
    let ended = folder.throng("run scenario.yaml --fast --duration 1s --out out");
    ended.expect(0).says("not checked: what the target did with them");
    let (summary, sent) = (summary(&folder), folder.lines("out/orders.jsonl").len());
    assert_eq!(summary["coverage"][0]["checked"], sent);
}
