//! Each store against the real server, with YCSB's own workload files.

use crate::store_servers::Server;
use crate::support::pki::issue;
use crate::support::running::{Running, wait_until};
use crate::support::stores::{
    assert_nothing_wrong, exercise, found, reported, scenario, stored_series, stream_a_large_object,
};
use crate::support::{Folder, free_port, shared};

const TABLE_2: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/hotspot/workload.properties");

/// Runs workloads A to F in YCSB's recommended order, and gives how many rows `usertable` must have.
/// D is case S6. E inserts as D does, so it has a table of its own.
fn run_workloads(url: &str, url_of_e: &str) -> u64 {
    let (folder, mut rows) = (Folder::new(), 1000);
    let phase = |phase, url, workload, more| {
        let file = shared(&format!("data/ycsb/workload{workload}"));
        let report = folder
            .throng(&format!("ycsb {phase} {url} -P {} {more}", file.display()))
            .expect(0)
            .stdout;
        let ok = |block: &str| reported(&report, &format!("[{block}], Return=OK"));
        assert_eq!(
            ok("READ") + ok("UPDATE") + ok("INSERT") + ok("SCAN") - ok("READ-MODIFY-WRITE"),
            1000,
            "{report}"
        );
        assert!(ok("VERIFY") > 0);
        ok("INSERT")
    };
    phase("load", url, 'a', "-p threadcount=4");
    for workload in "abcfd".chars() {
        rows += phase(
            "run",
            url,
            workload,
            if workload == 'd' { "--agents 3" } else { "-p threadcount=4" },
        );
    }
    phase("load", url_of_e, 'e', "-p table=scanned -p threadcount=4");
    phase("run", url_of_e, 'e', "-p table=scanned -p threadcount=4");
    rows
}

fn run_the_papers_experiment(url: &str) {
    let (folder, table) = (Folder::new(), format!("{url} -P {TABLE_2} -p table=spiked"));
    folder.throng(&format!("ycsb load {table}")).expect(0);
    // Shorter and slower than the paper's, since other tests share the machine.
    let shorter = "-p target=100 -p t0=600 -p t1=800 -p t2=2300 -p t3=2500 -p operationcount=2600";
    let report = folder.throng(&format!("ycsb run {table} {shorter}")).expect(0).stdout;
    // All that is added to 14 seconds at the base rate.
    assert!(reported(&report, "[HOT], Operations") > 1200 - 100, "{report}");
    let sent = stored_series(&folder, "sent");
    let mean = |seconds: &[f64]| seconds.iter().sum::<f64>() / seconds.len() as f64;
    assert!((mean(&sent[7..11]) / mean(&sent[..5]) - 3.0).abs() < 0.5, "{sent:?}");
}

/// Its retention is honoured, and is no cause for alarm.
fn let_a_value_expire(output: &str) {
    let actions = "- storage: { output: db, op: write, key: brief, retention: 1s }\n- wait: 2500ms\n- storage: { output: db, op: read, key: brief, expect: not_found }";
    assert_nothing_wrong(&Folder::with_scenario(&scenario(output, 1, actions)).run_paced(""));
}

#[test]
fn redis() {
    let server = Server::redis(Folder::new(), free_port(), "");
    let rows = run_workloads(&server.url, &format!("{}/1", server.url));
    assert_eq!(
        [server.redis_says("ZCARD _indices"), server.redis_says("DBSIZE")],
        [rows, rows + 1].map(|n| n.to_string())
    );
    assert_eq!(server.redis_says("ZSCORE _indices user6284781860667377211"), "-594971599");
    assert_eq!(server.redis_says("HSTRLEN user6284781860667377211 field9"), "100");
    exercise(&Folder::new(), &format!("to: '{}/2'", server.url));
    let_a_value_expire(&format!("to: '{}/3'", server.url));
}

/// A write with no retention clears an earlier one, and an update keeps it.
fn let_a_write_clear_a_retention(output: &str) {
    let actions = "
        - { each: [cleared, kept], as: key, do: [storage: { output: db, op: write, key: '${key}', retention: 1s }] }
        - storage: { output: db, op: write, key: cleared }
        - storage: { output: db, op: update, key: kept, field: 0 }
        - wait: 3500ms
        - storage: { output: db, op: read, key: cleared }
        - storage: { output: db, op: read, key: kept, expect: not_found }";
    let text = scenario(&format!("{output}, fields: 2"), 1, actions);
    assert_nothing_wrong(&Folder::with_scenario(&text).run_paced(""));
}

/// A store that holds unmarked values under `a` and `b` keeps them, whatever is sent.
fn keep_foreign_values(output: &str) {
    let plant = "- { each: [a, b], as: key, do: [storage: { output: db, op: write, key: '${key}', value: precious }] }";
    let folder = Folder::with_scenario(&scenario(output, 1, plant));
    folder.run("");
    let actions = "
        - { each: [write, delete], as: op, do: [storage: { output: db, op: '${op}', key: a }] }
        - { each: [b, new], as: key, do: [storage: { output: db, op: write, key: '${key}', value: short }] }
        - { each: [a, b, new], as: key, do: [{ storage: { output: db, op: read, key: '${key}' }, as: r }, emit: { output: log, value: '${r.value}' }] }";
    folder.write("scenario.yaml", scenario(output, 1, actions));
    assert_ne!(folder.throng("run scenario.yaml --fast --out out").status, Some(0));
    assert_eq!(folder.lines("out/log.jsonl"), ["precious", "precious", "short"]);
}

#[test]
fn a_write_to_a_redis_hash_clears_its_retention() {
    let server = Server::redis(Folder::new(), free_port(), "");
    let_a_write_clear_a_retention(&format!("to: '{}'", server.url));
    assert_eq!(server.redis_says("PTTL cleared"), "-1");
}

#[test]
fn a_write_to_a_mongodb_document_clears_its_retention() {
    let server = Server::mongodb(Folder::new(), "--setParameter ttlMonitorSleepSecs=1");
    let_a_write_clear_a_retention(&format!("to: '{}'", server.url));
}

#[test]
fn redis_keeps_strings_hashes_and_lists_that_are_not_ours() {
    let server = Server::redis(Folder::new(), free_port(), "");
    for planting in [
        "SET text precious",
        "HSET hash field0 precious",
        "HSET other name ann",
        "RPUSH list precious",
    ] {
        server.redis_says(planting);
    }
    let actions = "- { each: [text, hash, other, list], as: key, do: [{ each: [OPS], as: op, do: [storage: { output: db, op: '${op}', key: '${key}' }] }] }";
    for (fields, ops) in [(0, "write, update, delete"), (2, "insert, write, delete")] {
        let output = format!("to: '{}', fields: {fields}", server.url);
        let folder = Folder::with_scenario(&scenario(&output, 1, &actions.replace("OPS", ops)));
        assert_ne!(folder.throng("run scenario.yaml --fast --out out").status, Some(0));
        let commands = folder.json("out/summary.json")["outputs"]["db"]["commands"].clone();
        for op in ops.split(", ") {
            assert_eq!(commands[op], serde_json::json!({ "foreign": 4 }), "{commands}");
        }
    }
    let kept = ["GET text", "HVALS hash", "HVALS other", "LINDEX list 0"];
    assert_eq!(
        kept.map(|words| server.redis_says(words)),
        ["precious", "precious", "ann", "precious"]
    );
}

/// Runs `actions` once for each of `count` actors, and has Redis do `harm` before the run may end.
fn harm_redis(output: &str, count: u32, actions: &str, harm: &str) -> serde_json::Value {
    let server = Server::redis(Folder::new(), free_port(), "");
    let text = format!(
        "version: 1\noutputs: {{ db: {{ to: '{0}'{output} }}, signal: {{ to: '{0}/1', verify: false }} }}\n\
         load:\n  all:\n    count: {count}\n    with: {{ seen: not_found }}\n    do: [{1}]",
        server.url,
        actions.replace(
            "HARM",
            "storage: { output: signal, op: write }, { while: seen != 'ok', do: [wait: 20ms, \
             { storage: { output: signal, op: read, key: done, expect: [ok, not_found] }, as: r }, set: { seen: '${r.status}' }] }"
        )
    );
    let folder = Folder::with_scenario(&text);
    let mut run = Running::start(&folder, "run scenario.yaml --out out");
    wait_until("all wait", || server.redis_says("-n 1 DBSIZE") == count.to_string());
    server.redis_says(harm);
    server.redis_says("-n 1 SET done yes");
    run.wait().expect(1);
    folder.json("out/summary.json")
}

#[test]
fn harm_done_to_redis_is_counted() {
    let write =
        |more| format!("storage: {{ output: db, op: write, key: 'k${{index + 10}}'{more} }}");
    let extended =
        format!("{}, {}, wait: 1100ms, HARM", write(", retention: 1s"), write(", retention: 1h"));
    for fields in ["", ", fields: 2"] {
        let summary = harm_redis(fields, 10, &extended, "FLUSHALL");
        assert_eq!(found(&summary, ["missing", "lost_writes"]), [10, 10]);
        let summary =
            harm_redis(fields, 2, &format!("{}, HARM", write("")), "MSET k10 garbage k11 garbage");
        assert_eq!(found(&summary, ["corrupt", "lost_writes"]), [2, 0]);
    }
    let scan = "{ storage: { output: db, op: scan, key: k10, length: 100 }, when: index == 0 }";
    let summary = harm_redis("", 19, &format!("{}, HARM, {scan}", write("")), "DEL _indices");
    assert_eq!(found(&summary, ["missing", "lost_writes"]), [19, 19]);
}

#[test]
fn redis_with_a_password_over_tls() {
    let (keys, secure) = (Folder::new(), free_port());
    issue(&keys, "our", "127.0.0.1");
    let [pem, key, ca] = ["our-server.pem", "our-server.key", "our-ca.pem"]
        .map(|name| keys.path(name).display().to_string());
    let _server = Server::redis(
        Folder::new(),
        free_port(),
        &format!(
            "requirepass sesame\ntls-port {secure}\ntls-cert-file {pem}\ntls-key-file {key}\ntls-ca-cert-file {ca}\ntls-auth-clients no"
        ),
    );
    let output = |password| {
        format!(
            "to: 'redis://:{password}@127.0.0.1:{secure}', options: {{ ssl.ca.location: our-ca.pem }}"
        )
    };
    exercise(&keys, &output("sesame"));
    keys.write("scenario.yaml", scenario(&output("other"), 1, "- wait: 1s"));
    keys.throng("run scenario.yaml").expect(3).says("WRONGPASS");
}

#[test]
fn killing_a_redis_with_no_persistence_loses_writes() {
    let (port, writes) = (
        free_port(),
        "- { each: 1500, as: n, do: [storage: { output: db, op: write, key: '${index}-${n}' }, wait: 2ms] }",
    );
    let server = Server::redis(Folder::new(), port, "");
    let folder = Folder::with_scenario(&scenario(&format!("to: '{}'", server.url), 2, writes));
    let mut run = Running::start(&folder, "run scenario.yaml --out out");
    wait_until("some are written", || server.redis_says("DBSIZE").parse::<u64>().unwrap() > 200);
    drop(server);
    let server = Server::redis(Folder::new(), port, "");
    run.wait().expect(1);
    let (summary, kept) =
        (folder.json("out/summary.json"), server.redis_says("DBSIZE").parse::<u64>().unwrap());
    let lost = summary["outputs"]["db"]["sent"].as_u64().unwrap() - kept;
    assert!(lost > 200);
    assert_eq!(found(&summary, ["lost_writes", "missing", "corrupt", "stale"]), [lost, lost, 0, 0]);
    assert_nothing_wrong(&folder.run(""));
}

#[test]
fn postgres_scans_are_checked_unless_a_language_orders_the_keys() {
    let server = Server::postgres(Folder::new());
    keep_foreign_values(&format!("to: '{}', options: {{ table: shared }}", server.url));
    server.postgres_says(
        "CREATE TABLE worded (key TEXT COLLATE \"en-x-icu\" PRIMARY KEY, value BYTEA)",
    );
    let actions = "
        - { each: [a, B, c], as: key, do: [storage: { output: db, op: write, key: '${key}' }] }
        - storage: { output: db, op: scan, key: B, length: 5 }";
    for (table, status, unchecked) in [("made", 0, 0), ("worded", 3, 1)] {
        let output = format!("to: '{}', options: {{ table: {table} }}", server.url);
        let folder = Folder::with_scenario(&scenario(&output, 1, actions));
        folder.throng("run scenario.yaml --fast --out out").expect(status);
        assert_eq!(
            found(&folder.json("out/summary.json"), ["unchecked", "missing"]),
            [unchecked, 0]
        );
    }
}

#[test]
fn postgres_refusals_are_recognised_in_any_language() {
    let server = Server::german_postgres(Folder::new());
    server
        .postgres_says("CREATE TABLE picky (key TEXT PRIMARY KEY CHECK (key = 'a'), value BYTEA)");
    let output = format!("to: '{}', options: {{ table: picky }}", server.url);
    let write = "- storage: { output: db, op: write, key: b }";
    let folder = Folder::with_scenario(&scenario(&output, 1, write));
    let ended = folder.throng("run scenario.yaml --fast --out out");
    ended.expect(1).says("refused").says("verletzt Check-Constraint");
    let counts = crate::support::Counts::of(&folder.json("out/summary.json"), "db");
    assert_eq!((counts.failed, counts.unknown), (1, 0));
}

#[test]
fn postgres() {
    let folder = Folder::new();
    issue(&folder, "our", "127.0.0.1");
    let server = Server::postgres(folder);
    let rows = run_workloads(&server.url, &server.url);
    assert_eq!(server.postgres_says("SELECT count(*) FROM usertable"), rows.to_string());
    assert_eq!(
        server.postgres_says(
            "SELECT length(FIELD9) FROM usertable WHERE YCSB_KEY = 'user6284781860667377211'"
        ),
        "100"
    );
    let output = format!(
        "to: '{}', options: {{ table: 'a\"; drop table usertable; --', ssl.ca.location: our-ca.pem }}",
        server.url
    );
    exercise(&server.folder, &output);
    // As in YCSB, a second load finds its keys taken.
    let again =
        Folder::new().throng(&format!("ycsb load {} -p recordcount=10", server.url)).expect(1);
    assert_eq!(reported(&again.stdout, "[INSERT], Return=ERROR"), 10);
}

/// Counts a table's rows by a scan of all, from the key that `start` gives.
fn count_rows(url: &str, start: &str) -> u64 {
    let actions = format!(
        "- {{ storage: {{ output: db, op: scan, key: '{start}', length: 100000 }}, as: r }}\n- emit: {{ output: log, value: '${{len(r.value)}}' }}"
    );
    let folder = Folder::with_scenario(&scenario(
        &format!("to: '{url}', fields: 10, options: {{ table: usertable }}"),
        1,
        &actions,
    ));
    folder.run("");
    folder.lines("out/log.jsonl")[0].as_u64().unwrap()
}

#[test]
fn mongodb() {
    let server = Server::mongodb(Folder::new(), "--setParameter ttlMonitorSleepSecs=1");
    assert_eq!(run_workloads(&server.url, &server.url), count_rows(&server.url, "a"));
    exercise(&Folder::new(), &format!("to: '{}'", server.url));
    keep_foreign_values(&format!("to: '{}', options: {{ table: shared }}", server.url));
    let_a_value_expire(&format!("to: '{}'", server.url));
    run_the_papers_experiment(&server.url);
}

#[test]
fn mongodb_over_tls() {
    let folder = Folder::new();
    issue(&folder, "our", "127.0.0.1");
    for role in ["server", "client"] {
        folder.write(
            &format!("{role}.pem"),
            ["pem", "key"].map(|kind| folder.text(&format!("our-{role}.{kind}"))).concat(),
        );
    }
    let server = Server::mongodb(
        folder,
        "--tlsMode requireTLS --tlsCertificateKeyFile server.pem --tlsCAFile our-ca.pem",
    );
    let options = "ssl.ca.location: our-ca.pem, ssl.certificate.location: our-client.pem, ssl.key.location: our-client.key";
    exercise(&server.folder, &format!("to: '{}', options: {{ {options} }}", server.url));
}

#[test]
fn cassandra() {
    let server = Server::cassandra("commitlog_sync: periodic\ncommitlog_sync_period: 10s");
    run_workloads(&server.url, &server.url);
    exercise(&Folder::new(), &format!("to: '{}'", server.url));
    keep_foreign_values(&format!("to: '{}', options: {{ table: shared }}", server.url));
    let_a_value_expire(&format!("to: '{}'", server.url));
    run_the_papers_experiment(&server.url);
}

#[test]
fn s3() {
    let (server, folder) = (Server::s3(), Folder::new());
    // SeaweedFS can hold a write to a contended key for longer than the default of 10 s.
    let output = format!("to: '{}', options: {{ timeout: 5m }}", server.url);
    exercise(&folder, &output);
    assert!(stream_a_large_object(&folder, &output) < 100_000_000);
    folder
        .throng(&format!("run scenario.yaml --to db={}", server.url.replace("sesame", "other")))
        .expect(3)
        .says("403");
}
