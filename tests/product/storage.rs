//! The `storage` action, the stores that need no server, and verification.

use serde_json::json;

use crate::support::stores::{
    assert_nothing_wrong, exercise, found, scenario, stream_a_large_object,
};
use crate::support::{Counts, Folder, faulty_redis, free_port, text_of};

#[test]
fn memory_does_what_every_store_must() {
    exercise(&Folder::new(), "to: 'memory:'");
}

#[test]
fn a_folder_does_what_every_store_must_and_no_key_leaves_it() {
    let folder = Folder::new();
    exercise(&folder, "to: 'dir:deep/store', options: { sync: true }");
    assert_eq!(folder.path("out/deep").read_dir().unwrap().count(), 1);
}

#[test]
fn a_large_object_is_streamed_to_a_folder() {
    let folder = Folder::new();
    assert!(stream_a_large_object(&folder, "to: 'dir:store'") < 100_000_000);
    assert_eq!(folder.path("out/store/large").metadata().unwrap().len(), 500_000_000);
}

#[test]
fn each_fault_is_named_for_what_it_is_at_any_size() {
    let url = faulty_redis::start();
    for size in [1, 16, 57, 1 << 20] {
        let actions = format!(
            "- {{ each: [sound, flips, keeps, drops, revives], as: fault, do: [\
               {{ each: 'if(fault == \"keeps\", 2, 1)', do: [storage: {{ output: db, op: write, key: '${{fault}}-{size}', size: {size} }}] }}, \
               {{ storage: {{ output: db, op: delete, key: '${{fault}}-{size}' }}, when: fault == 'revives' }}] }}"
        );
        let folder = Folder::with_scenario(&scenario(&format!("to: '{url}'"), 1, &actions));
        folder
            .throng("run scenario.yaml --fast --out out --seed 1")
            .expect(1)
            .says("FAILED db.wrong == 0 (4)");
        let lines = folder.lines("out/db.wrong.jsonl");
        let mut named = Vec::from_iter(
            lines
                .iter()
                .map(|line| format!("{} {}", text_of(&line["key"]), text_of(&line["wrong"]))),
        );
        named.sort();
        let expected = [
            ("drops", "missing"),
            ("flips", "corrupt"),
            ("keeps", "stale"),
            ("revives", "revived"),
        ];
        assert_eq!(named, expected.map(|(fault, wrong)| format!("{fault}-{size} {wrong}")));
        assert_eq!(found(&folder.json("out/summary.json"), ["unchecked", "lost_writes"]), [0, 3]);
    }
}

#[test]
fn a_write_on_one_agent_is_missed_by_a_read_on_another() {
    let folder = Folder::with_scenario(&format!(
        "version: 1\npools: {{ tokens: {{}} }}\noutputs: {{ db: {{ to: '{}', verify: {{ audit: 0 }} }} }}\nload:\n\
         \x20 write: {{ agent: writer, count: 50, do: [{{ storage: {{ output: db, op: write, key: '${{if(index < 10, \"drops\", \"sound\")}}-${{index}}' }}, as: w }}, push: {{ pool: tokens, value: '${{w.token}}' }}] }}\n\
         \x20 read: {{ agent: reader, after: write, begin: 200ms, count: 50, do: [{{ storage: {{ output: db, op: read, key: {{ pop: {{ pool: tokens }} }} }}, expect: [ok, not_found] }}] }}\n\
         thresholds: [db.missing == 10]",
        faulty_redis::start()
    ));
    let summary = folder.run_paced("--agents 2");
    assert_eq!(found(&summary, ["verified", "missing", "lost_writes"]), [50, 10, 10]);
    assert_eq!(summary["reproducible"], false);
}

#[test]
fn a_write_that_times_out_is_unknown_and_raises_no_alarm() {
    let output = format!("to: '{}', options: {{ timeout: 300ms }}", faulty_redis::start());
    let actions = "- { each: 2, do: [{ storage: { output: db, op: write, key: hangs }, as: w }] }\n- emit: { output: log, value: '${w.status}' }";
    let folder = Folder::with_scenario(&scenario(&output, 1, actions));
    folder.throng("run scenario.yaml --fast --out out").expect(3).says("did not answer in time");
    let summary = folder.json("out/summary.json");
    assert_nothing_wrong(&summary);
    assert_eq!((Counts::of(&summary, "db").unknown, found(&summary, ["unknown_writes"])), (1, [1]));
    assert_eq!(folder.lines("out/log.jsonl"), ["timeout"]);
}

#[test]
fn an_unexpected_answer_fails_the_run_and_a_store_that_is_down_aborts_it() {
    let folder = Folder::with_scenario(&scenario(
        "to: 'memory:'",
        1,
        "- storage: { output: db, op: read, key: absent }",
    ));
    folder.throng("run scenario.yaml --fast").expect(1).says("`read` of `absent` gave `not_found`");
    let down = format!("run scenario.yaml --to db=postgres://ann:sesame@127.0.0.1:{}", free_port());
    assert!(
        !folder.throng(&down).expect(3).says("cannot reach the store").stderr.contains("sesame")
    );
    folder.write(
        "scenario.yaml",
        scenario("to: 'memory:'", 1000, "- storage: { output: db, op: write, invalid: 20% }"),
    );
    let refused =
        folder.run("--seed 1")["outputs"]["db"]["commands"]["invalid"]["refused"].as_u64().unwrap();
    assert!((160..240).contains(&refused), "{refused}");
    let lenient = format!("run scenario.yaml --fast --seed 1 --to db={}", faulty_redis::start());
    folder.throng(&lenient).expect(1).says(&format!("FAILED db.failed == 0 ({refused})"));
}

#[test]
fn only_what_we_made_is_deleted() {
    let delete = "- { each: [theirs, ours, absent], as: key, do: [{ storage: { output: db, op: delete, key: '${key}' }, as: r }, emit: { output: log, value: '${r.status}' }] }";
    let folder = Folder::with_scenario(&scenario(
        "to: 'dir:store'",
        1,
        "- storage: { output: db, op: write, key: ours }",
    ));
    folder.write("out/store/theirs", "precious");
    folder.run("");
    folder.write("scenario.yaml", scenario("to: 'dir:store'", 1, delete));
    let ended = folder.throng("run scenario.yaml --fast --out out");
    assert_ne!(ended.says("`theirs` was not deleted").status, Some(0));
    assert_eq!(folder.lines("out/log.jsonl"), ["foreign", "ok", "not_found"]);
    assert_eq!(folder.text("out/store/theirs"), "precious");
    assert_eq!(folder.path("out/store").read_dir().unwrap().count(), 1);
}

#[test]
fn a_full_memory_keeps_the_most_important_and_retention_runs_out() {
    let actions = "
        - { each: [5, -2, 9, 1], as: level, do: [storage: { output: db, op: write, key: 'k${level}', importance: '${level}' }] }
        - storage: { output: db, op: update, key: k5, importance: 0 }
        - storage: { output: db, op: write, key: brief, importance: 100, retention: 50ms }
        - wait: 200ms
        - { storage: { output: db, op: scan, key: a, length: 10 }, as: r }
        - emit: { output: log, value: '${r.value}' }";
    let folder =
        Folder::with_scenario(&scenario("to: 'memory:', options: { capacity: 3 }", 1, actions));
    assert_nothing_wrong(&folder.run_paced(""));
    assert_eq!(folder.lines("out/log.jsonl"), [json!(["k1", "k9"])]);
}

#[test]
fn with_no_store_commands_are_lines_and_the_same_on_any_agents() {
    let actions = "
        - { storage: { output: db, op: insert, key: 'k${index}', size: 30, retention: 1m, importance: 2 }, as: w }
        - storage: { output: db, op: read, key: '${w.token}', field: b }
        - storage: { output: db, op: update, key: '${w.token}', size: 1GB, field: 0 }";
    let folder = Folder::with_scenario(&format!(
        "start: 2026-01-01T00:00:00Z\n{}",
        scenario("to: 'file:db.jsonl', fields: [a, b]", 20, actions)
    ));
    assert_eq!(folder.run("--seed 1 --threads 1")["reproducible"], true);
    let lines = folder.lines("out/db.jsonl");
    folder.run("--seed 1 --agents 3");
    assert_eq!(folder.lines("out/db.jsonl"), lines);
    assert_eq!(
        (text_of(&lines[0]["value"]["b"]).len(), &lines[0]["retention"]),
        (30, &json!(60.0))
    );
    assert_eq!(
        lines[20],
        json!({ "time": "2026-01-01T00:00:00.000001Z", "op": "read", "key": "k0", "field": "b" })
    );
    assert_eq!((&lines[40]["size"], &lines[40]["value"]), (&json!(1_000_000_000), &json!(null)));
}

#[test]
fn a_net_and_a_central_parent_wait_for_replies() {
    let folder = Folder::with_scenario(
        "version: 1\noutputs: { db: { to: 'dir:store' } }\nnets:\n  keeper:\n    places: { todo: 20, kept: {} }\n    transitions:\n\
         \x20     keep: { take: todo, do: [{ storage: { output: db, op: write }, as: w }], put: { kept: ['${w.token}'] } }\n\
         \x20     drop: { take: { token: kept }, do: [storage: { output: db, op: delete, key: '${token}' }] }\n\
         load:\n  boss: { central: true, do: [{ each: 3, do: [spawn: { net: keeper, await: true }] }] }",
    );
    assert_eq!(
        folder.run("--agents 2")["outputs"]["db"]["commands"],
        json!({ "write": { "ok": 60 }, "delete": { "ok": 60 } })
    );
    assert_eq!(folder.path("out/store").read_dir().unwrap().count(), 0);
}

#[test]
fn a_closed_loop_ends_at_the_duration_with_every_command_counted() {
    let text = scenario(
        "to: 'memory:'",
        4,
        "- { while: true, do: [storage: { output: db, op: write, key: '${index}' }] }",
    );
    let counts = Counts::of(&Folder::with_scenario(&text).run_paced("--duration 500ms"), "db");
    assert!(counts.sent > 4 && counts.sent == counts.planned, "{counts:?}");
}

#[test]
fn mistakes_are_refused_where_they_stand() {
    for (output, action, message) in [
        ("to: 'memory:'", "storage: { output: db, op: reed, key: a }", "`read`"),
        ("to: 'memory:'", "storage: { output: db, op: read }", "needs a `key`"),
        ("to: 'memory:'", "storage: { output: db, op: read, key: a, size: 1 }", "takes no `size`"),
        ("to: 'memory:'", "storage: { output: db, op: write, size: 1PB }", "from 0 to 50GB"),
        ("to: 'memory:'", "storage: { output: db, op: write, field: a }", "has none"),
        (
            "to: 'memory:', fields: 2",
            "storage: { output: db, op: write, field: 2 }",
            "no field `2`",
        ),
        ("to: 'memory:', fields: ['a;drop']", "wait: 1s", "letters, digits"),
        ("to: 'memory:'", "emit: { output: db, value: 1 }", "takes only `storage`"),
        ("to: 'memory:'", "{ emit: { output: log, value: 1 }, as: r }", "has no reply"),
        ("to: 'memory:', options: { pipline: 2 }", "wait: 1s", "`pipeline`"),
    ] {
        let folder = Folder::with_scenario(&scenario(output, 1, &format!("- {action}")));
        folder.throng("check scenario.yaml").expect(2).says(message).says("scenario.yaml:");
    }
}
