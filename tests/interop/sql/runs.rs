//! Runs against stand-in pipelines, both sound and with planted faults.

use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use serde_json::{Value, json};

use super::counts;
use crate::support::cluster::Cluster;
use crate::support::http::post;
use crate::support::pipeline::Pipeline;
use crate::support::web::Web;
use crate::support::{Counts, Folder, free_port};

const PAID: &str = "SELECT id, price * quantity AS paid FROM events";

/// Sends 200 orders in two seconds. `observer` has the observer's further keys.
fn orders(sql: &str, observer: &str) -> String {
    format!(
        "version: 1\nseed: 1\nduration: 2s\noutputs: {{ events: {{ to: 'null:' }} }}
load:
  orders:
    rate: 100/s
    do:
      - emit:
          output: events
          value: {{ record: {{ id: '${{index}}', shop: '${{index % 5}}', price: '${{int(1, 99)}}', quantity: 3 }} }}
observe:
  results: {{ from: 'file:none', within: 2s, expect: {{ sql: \"{sql}\" }}, {observer} }}\n"
    )
}

fn paid(order: &Value) -> Value {
    json!({ "id": order["id"], "paid": order["price"].as_u64().unwrap() * 3 })
}

fn pay_with_faults(order: Value) -> Option<Vec<Value>> {
    Some(match order["id"].as_u64().unwrap() % 50 {
        1 => vec![json!({ "id": order["id"], "paid": 0 })],
        2 | 3 => Vec::new(),
        4..=6 => vec![paid(&order); 2],
        _ => vec![paid(&order)],
    })
}

#[test]
fn a_sound_pipeline_passes_and_each_planted_fault_is_counted_on_any_number_of_agents() {
    for agents in ["", "--agents 2"] {
        let folder = Folder::with_scenario(&orders(PAID, "key: id"));
        let run = |pipeline: Pipeline, status| {
            let flags = format!("{agents} {}", pipeline.flags());
            folder.throng(&format!("run scenario.yaml --fast --out out {flags}")).expect(status);
            folder.json("out/summary.json")["observers"]["results"].clone()
        };
        let sound = run(Pipeline::start(Duration::ZERO, |order| Some(vec![paid(&order)])), 0);
        assert_eq!(
            (counts(&sound), &sound["compared"]),
            ([200, 0, 0, 0, 0], &json!(["id", "paid"]))
        );
        // The folder is used again, so nothing of the first recording may be left in it.
        let faulty = run(Pipeline::start(Duration::ZERO, pay_with_faults), 1);
        assert_eq!(counts(&faulty), [188, 4, 8, 0, 12]);
        let first = &folder.lines("out/results.mistakes.jsonl")[0];
        assert_eq!(
            json!([first["mistake"], first["key"], first["found"]["paid"]]),
            json!(["wrong", "1", 0])
        );

        folder.write("paid.sql", PAID);
        let again = "score --sql paid.sql --table events=out/recorded/sent/events \
                     --found out/recorded/found/results --key id --json";
        assert_eq!(
            counts(&folder.throng(again).expect(1).stdout.parse().unwrap()),
            counts(&faulty)
        );
        folder.write("out/recorded/recording.json", r#"{"version":1,"complete":false}"#);
        folder.throng(again).expect(3).says("cut short");
        std::fs::remove_file(folder.path("out/recorded/recording.json")).unwrap();
        folder
            .throng("run scenario.yaml --fast --out out")
            .expect(2)
            .says("part-0.parquet is not of a run");
        assert!(folder.path("out/summary.json").exists());
    }
}

#[test]
fn a_submitted_run_is_judged_by_the_coordinator_and_its_recording_is_fetched() {
    let cluster = Cluster::of(2, &orders(PAID, "key: id"));
    let pipeline = Pipeline::start(Duration::ZERO, pay_with_faults);
    cluster.run(&format!("--fast {}", pipeline.flags())).expect(1);
    let summary = cluster.folder.json("out/summary.json");
    assert_eq!(counts(&summary["observers"]["results"]), [188, 4, 8, 0, 12]);
    assert_eq!(cluster.folder.json("out/recorded/recording.json")["complete"], true);
}

#[test]
fn a_row_that_comes_after_its_due_time_is_late_and_the_others_are_timed() {
    let folder =
        Folder::with_scenario(&orders(&PAID.replace(" FROM", ", _sent AS _due FROM"), "key: id"));
    let held = Mutex::new(Vec::new());
    let pipeline = Pipeline::start(Duration::from_millis(600), move |order| {
        let mut held = held.lock().unwrap();
        held.push(paid(&order));
        // The first ten are held until the last order comes, which is about two seconds later.
        Some(match order["id"].as_u64().unwrap() {
            ..10 => Vec::new(),
            199 => std::mem::take(&mut held),
            _ => Vec::from_iter(held.pop()),
        })
    });
    folder.throng(&format!("run scenario.yaml --out out {}", pipeline.flags())).expect(1);
    let figures = &folder.json("out/summary.json")["observers"]["results"];
    assert_eq!((counts(figures), &figures["late"]), ([190, 0, 10, 0, 0], &json!(10)));
    assert!((0.6..2.0).contains(&figures["latency"]["p50"].as_f64().unwrap()), "{figures}");
}

#[test]
fn under_upsert_a_row_that_came_in_time_is_not_late_for_being_repeated() {
    let sql = PAID.replace(" FROM", ", _sent AS _due FROM");
    let folder = Folder::with_scenario(&orders(&sql, "key: id, upsert: true"));
    let all = Mutex::new(Vec::new());
    let pipeline = Pipeline::start(Duration::from_millis(600), move |order| {
        let mut all = all.lock().unwrap();
        all.push(paid(&order));
        Some(if all.len() == 200 { all.clone() } else { vec![paid(&order)] })
    });
    folder.throng(&format!("run scenario.yaml --out out {}", pipeline.flags())).expect(0);
    assert_eq!(folder.json("out/summary.json")["observers"]["results"]["updates"], 199);
}

/// Runs a pipeline that counts the orders of each shop. It answers 504 for those of the first
/// `unknown` orders that are shop 0's, and keeps every third of them. `bug` is added to a shop's count.
fn count_with_unknown_orders(unknown: u64, bug: (u64, u64)) -> (Folder, Value) {
    let sql = "SELECT shop, count(*) AS n FROM events GROUP BY ALL";
    let folder = Folder::with_scenario(&orders(sql, "key: shop, upsert: true"));
    let callback = format!("http://127.0.0.1:{}", free_port());
    let (url, totals) = (callback.clone(), Mutex::new([0; 5]));
    let input = Web::start(move |request| {
        let id = request.json()["id"].as_u64().unwrap();
        let (shop, mut totals) = (id % 5, totals.lock().unwrap());
        let is_unknown = shop == 0 && id < 5 * unknown;
        totals[shop as usize] += u64::from(!is_unknown || id.is_multiple_of(3));
        let n = totals[shop as usize] + if shop == bug.0 { bug.1 } else { 0 };
        post(&url, "", &json!({ "shop": shop, "n": n }).to_string());
        (if is_unknown { 504 } else { 200 }, String::new())
    });
    folder.throng(&format!(
        "run scenario.yaml --fast --out out --to events={} --to results={callback}",
        input.url
    ));
    let summary = folder.json("out/summary.json");
    assert_eq!(Counts::of(&summary, "events").unknown, unknown);
    (folder, summary)
}

#[test]
fn records_of_unknown_fate_never_cause_blame_and_hide_no_other_mistake() {
    for (unknown, bug, status, expected, undecided) in [
        (3, (0, 0), "degraded", [5, 0, 0, 0, 0], 0),
        (3, (0, 9), "failed", [4, 1, 0, 0, 0], 0),
        (30, (0, 0), "degraded", [4, 0, 0, 0, 0], 1),
        (30, (1, 1), "failed", [3, 1, 0, 0, 0], 1),
    ] {
        let (folder, summary) = count_with_unknown_orders(unknown, bug);
        let figures = &summary["observers"]["results"];
        assert_eq!(
            (&summary["status"], counts(figures)),
            (&json!(status), expected),
            "{unknown} {bug:?}"
        );
        let lines = folder.lines("out/results.mistakes.jsonl");
        let keys =
            lines.iter().filter(|line| line["mistake"] == "undecided").map(|line| &line["key"]);
        assert_eq!(Vec::from_iter(keys), vec!["0"; undecided]);
        assert_eq!(figures["unchecked"], undecided);
    }
}

#[test]
fn another_engine_reads_the_recording_with_its_types() {
    let folder = Folder::with_scenario(
        r#"version: 1
seed: 1
start: 2026-01-01T00:00:00Z
outputs:
  plain: { to: "file:plain.jsonl", faults: { late: { share: 30%, by: 5s }, corrupt: 10%, duplicate: 10% } }
  cells: { to: "file:cells.csv", format: csv }
  packed: { to: "file:packed.avro", format: avro, schema: sale.avsc }
content:
  sale:
    record: { id: "${index}", sold: "${now}", price: 19.99, rate: 0.1, note: "a,\"b\"", none: null, tags: { list: [x] } }
load:
  all:
    rate: 100/s
    for: 1s
    do:
      - label: { kind: sale, key: "${index}" }
      - emit: { output: plain, key: "k${index}", value: { ref: sale } }
      - emit: { output: cells, value: { ref: sale } }
      - emit: { output: packed, value: { ref: sale } }
observe:
  back:
    from: file:results.jsonl
    within: 1s
    expect: { sql: "SELECT id FROM plain JOIN cells USING (id) JOIN packed USING (id) JOIN labels ON key = id" }
"#,
    );
    let field = |name: &str, ty: Value| json!({ "name": name, "type": ty });
    let fields = [
        field("id", json!("long")),
        field("sold", json!({ "type": "long", "logicalType": "timestamp-millis" })),
        field(
            "price",
            json!({ "type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2 }),
        ),
        field("rate", json!("float")),
        field("note", json!("string")),
        field("none", json!(["null", "long"])),
        field("tags", json!({ "type": "array", "items": "string" })),
    ];
    folder.write(
        "sale.avsc",
        json!({ "type": "record", "name": "Sale", "fields": fields }).to_string(),
    );
    folder.write("results.jsonl", "");
    folder.throng("run scenario.yaml --fast --out out --threads 2").expect(1);
    let script = "import json, sys, pyarrow.parquet as pq
table = pq.read_table(sys.argv[1])
print(json.dumps([{f.name: str(f.type) for f in table.schema}, table.to_pylist()], default=str))";
    let read = |name: &str| {
        let mut python = Command::new(std::env::var("THRONG_PYTHON").unwrap());
        let table = folder.path("out/recorded/sent").join(name);
        let output = python.args(["-c", script]).arg(table).output().unwrap();
        serde_json::from_slice::<(Value, Vec<Value>)>(&output.stdout)
            .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))
    };
    for (name, price, rate) in [
        ("plain", "double", "double"),
        ("cells", "double", "double"),
        ("packed", "decimal128(9, 2)", "float"),
    ] {
        let (types, rows) = read(name);
        let types = ["id", "sold", "price", "rate", "note"]
            .map(|name| types[name].as_str().unwrap().to_owned());
        assert_eq!(types, ["int64", "timestamp[us]", price, rate, "string"]);
        let row = rows.iter().find(|row| row["id"] != 0).unwrap();
        assert_eq!(
            json!([row["note"], row["none"], row["tags"]]),
            json!(["a,\"b\"", null, "[\"x\"]"])
        );
        assert_eq!(
            (row["price"].to_string().trim_matches('"'), &row["sold"]),
            ("19.99", &row["_time"])
        );
    }
    let text = folder.text("out/plain.jsonl");
    let mut written =
        Vec::from_iter(text.lines().filter_map(|line| line.parse::<Value>().ok()?["id"].as_u64()));
    let rows = read("plain").1;
    let mut recorded = Vec::from_iter(rows.iter().map(|row| row["id"].as_u64().unwrap()));
    [&mut written, &mut recorded].into_iter().for_each(|ids| ids.sort());
    assert_eq!(recorded, written);
    assert!(rows.iter().all(|row| row["_key"] == format!("k{}", row["id"])));
    assert!(rows.iter().any(|row| row["_duplicate"] == true));
    assert!((15..45).contains(&rows.iter().filter(|row| row["_sent"] != row["_time"]).count()));
    assert_eq!(read("labels").1.len(), 100);
}
