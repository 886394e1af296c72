//! What every store must do, whichever it is.

use serde_json::{Value, json};

use super::running::Running;
use super::{Counts, Folder};

/// A scenario whose `count` actors each take `actions` on the output `db`.
pub fn scenario(output: &str, count: u32, actions: &str) -> String {
    format!(
        "version: 1\noutputs:\n  db: {{ {output} }}\n  log: {{ to: 'file:log.jsonl' }}\n\
         load:\n  all:\n    count: {count}\n    do:\n{}",
        String::from_iter(actions.trim().lines().map(|line| format!("      {}\n", line.trim())))
    )
}

#[track_caller]
pub fn found<const N: usize>(summary: &Value, names: [&str; N]) -> [u64; N] {
    names.map(|name| summary["verification"]["db"][name].as_u64().unwrap())
}

#[track_caller]
pub fn assert_nothing_wrong(summary: &Value) {
    assert_eq!(found(summary, ["corrupt", "stale", "missing", "revived", "lost_writes"]), [0; 5]);
    assert!(found(summary, ["verified"])[0] > 0);
}

/// Every op on plain values, S7's sizes, and writers and scans that race on two agents.
pub fn exercise(folder: &Folder, output: &str) {
    let story = "
        - storage: { output: db, op: write, key: \"it's/../$${a} é${index}\", value: 'one${index}' }
        -   as: w
        - storage: { output: db, op: read, key: '${w.token}' }
        -   as: first
        - storage: { output: db, op: update, key: '${w.token}', value: two }
        - storage: { output: db, op: read_modify_write, key: '${w.token}', value: three }
        -   as: second
        - storage: { output: db, op: scan, key: '${w.token}', length: 1 }
        -   as: scanned
        - storage: { output: db, op: delete, key: '${w.token}' }
        - storage: { output: db, op: read, key: '${w.token}', expect: not_found }
        -   as: gone
        - storage: { output: db, op: write, invalid: 100% }
        -   as: invalid
        - emit: { output: log, value: { list: ['${first.value}', '${second.value}', '${scanned.value[0] == w.key}', '${gone.status}', '${invalid.status}'] } }";
    folder.write("scenario.yaml", scenario(output, 2, story).replace("-   as", "  as"));
    assert_nothing_wrong(&folder.run(""));
    let told = |first| json!([first, "two", true, "not_found", "refused"]);
    assert_eq!(folder.lines("out/log.jsonl"), [told("one0"), told("one1")]);

    let sizes = "
        - set: { size: { select: { value: '${index}', cases: { 0: 0, 1: 1, 2: 16, 3: 57 }, else: 1048576 } } }
        - storage: { output: db, op: write, value: '${bytes(size)}' }
        -   as: w
        - storage: { output: db, op: read, key: '${w.token}' }
        -   as: r
        - emit: { output: log, value: '${len(r.value)}' }";
    folder.write("scenario.yaml", scenario(output, 5, sizes).replace("-   as", "  as"));
    assert_nothing_wrong(&folder.run(""));
    assert_eq!(folder.lines("out/log.jsonl"), [0, 1, 16, 57, 1 << 20]);

    let race = "- { each: 60, do: [storage: { output: db, op: { choice: [write, read, read, update, delete] }, key: 'race${int(0, 2)}', expect: [ok, not_found] }] }";
    folder.write("scenario.yaml", scenario(output, 16, race));
    let racers = if output.contains("memory:") { "--threads 2" } else { "--agents 2" };
    let summary = folder.run(racers);
    assert_nothing_wrong(&summary);
    assert_eq!(Counts::of(&summary, "db").sent, 960);

    // Scans among racing writers omit nothing, whatever the store's order makes of these keys.
    let scans = "
        - { each: 40, do: [\
          set: { key: { choice: [s, S, 's 1', s-1, s1, s.1, sé, t, Aa, BB] } }, \
          storage: { output: db, op: { choice: [write, write, write, update, delete] }, key: '${key}', expect: [ok, not_found] }, \
          storage: { output: db, op: scan, key: '${key}', length: '${int(1, 6)}' }] }";
    folder.write("scenario.yaml", scenario(output, 4, scans));
    assert_nothing_wrong(&folder.run(racers));
}

/// Writes 500 MB and reads them back, and gives the most memory that this took.
pub fn stream_a_large_object(folder: &Folder, output: &str) -> u64 {
    let actions = "- storage: { output: db, op: write, key: large, size: 500MB }\n- { storage: { output: db, op: read, key: large }, as: r }";
    folder
        .write("scenario.yaml", scenario(&format!("{output}, verify: {{ audit: 0 }}"), 1, actions));
    let mut run = Running::start(folder, "run scenario.yaml --fast --out out");
    run.wait().expect(0);
    let summary = folder.json("out/summary.json");
    assert_nothing_wrong(&summary);
    assert_eq!(summary["outputs"]["db"]["bytes"], 1_000_000_000);
    run.peak_memory
}

/// One figure of a YCSB report, or 0 if it has no such line.
pub fn reported(report: &str, line: &str) -> u64 {
    report
        .lines()
        .find_map(|one| one.strip_prefix(line)?.strip_prefix(", "))
        .map_or(0, |n| n.parse().unwrap())
}

/// What the warehouse has of a count of the output `db` in the last run, second by second.
pub fn stored_series(folder: &Folder, metric: &str) -> Vec<f64> {
    let warehouse = rusqlite::Connection::open(folder.path("runs/warehouse.sqlite")).unwrap();
    let query = "SELECT value FROM samples WHERE instance = 'db' AND resource = 'output' AND metric = ? AND host != 'coordinator'
                 AND run = (SELECT id FROM runs ORDER BY started DESC) ORDER BY time";
    let mut rows = warehouse.prepare(query).unwrap();
    rows.query_map([metric], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}
