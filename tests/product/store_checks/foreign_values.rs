//! A value that Throng did not write is kept, unless the output has `overwrite: true`.

use crate::support::stores::{assert_nothing_wrong, scenario};
use crate::support::{Counts, Folder, faulty_redis};

fn folder_with_their_value(output: &str, count: u32, actions: &str) -> Folder {
    let folder =
        Folder::with_scenario(&scenario(&format!("to: 'dir:store'{output}"), count, actions));
    folder.write("out/store/theirs", "precious");
    folder
}

#[test]
fn no_command_changes_a_value_that_is_not_ours() {
    let actions = "- { each: [write, update, read_modify_write, insert, delete], as: op, do: [\
        { storage: { output: db, op: '${op}', key: theirs }, as: r }, emit: { output: log, value: '${r.status}' }] }";
    let folder = folder_with_their_value("", 1, actions);
    let ended = folder.throng("run scenario.yaml --fast --out out");
    assert_ne!(ended.says("`theirs` was not written").says("overwrite: true").status, Some(0));
    assert_eq!(
        folder.lines("out/log.jsonl"),
        ["foreign", "foreign", "foreign", "exists", "foreign"]
    );
    assert_eq!(folder.text("out/store/theirs"), "precious");
}

#[test]
fn overwrite_lets_a_write_replace_any_value() {
    let write = "- storage: { output: db, op: write, key: theirs, value: mine }";
    let folder = folder_with_their_value(", overwrite: true", 1, write);
    assert_nothing_wrong(&folder.run(""));
    assert_eq!(folder.text("out/store/theirs"), "mine");
}

#[test]
fn our_own_values_are_replaced_freely_and_the_guards_reads_are_in_no_count() {
    let writes = "- { each: 3, do: [storage: { output: db, op: write, key: 'k${index % 5}' }] }";
    let folder = folder_with_their_value("", 10, writes);
    for _ in 0..2 {
        let summary = folder.run("--agents 2");
        assert_nothing_wrong(&summary);
        let output = &summary["outputs"]["db"];
        assert_eq!(output["commands"], serde_json::json!({ "write": { "ok": 30 } }));
        assert_eq!([&output["service"]["samples"], &output["bytes"]], [30, 3000]);
    }
}

#[test]
fn this_runs_unmarked_values_are_ours_on_every_worker_and_agent() {
    let marked = "- storage: { output: db, op: write, key: 'k${index}' }";
    let unmarked = "- { each: 10, as: n, do: [storage: { output: db, op: write, key: 'k${(n + index) % 10}', value: 'v${index}' }] }";
    // On two agents the keys are new. On two workers of one agent, an earlier run has made them.
    let folder = folder_with_their_value("", 8, unmarked);
    assert_eq!(Counts::of(&folder.run("--agents 2"), "db").sent, 80);
    let folder = folder_with_their_value("", 10, marked);
    folder.run("");
    folder.write("scenario.yaml", scenario("to: 'dir:store'", 8, unmarked));
    assert_eq!(Counts::of(&folder.run("--threads 2"), "db").sent, 80);
}

#[test]
fn the_guards_read_is_in_no_timer() {
    let url = faulty_redis::start_with(|server, command| {
        server.values.insert("theirs".into(), b"precious".to_vec());
        if command.name == "GET" {
            std::thread::sleep(std::time::Duration::from_secs(2));
        }
        server.execute(command)
    });
    let output = format!("to: '{url}', verify: false");
    let write = "- storage: { output: db, op: write, key: ours }";
    let summary = Folder::with_scenario(&scenario(&output, 1, write)).run_paced("");
    let longest = |timer: &str| summary["outputs"]["db"][timer]["max"].as_f64().unwrap();
    assert!(summary["wall_seconds"].as_f64().unwrap() >= 2.0);
    assert!(longest("service") < 2.0 && longest("response") < 2.0, "{summary}");
}

#[test]
fn a_token_from_one_store_is_no_licence_to_change_its_key_in_another() {
    let folder = Folder::with_scenario(
        "version: 1\noutputs: { a: { to: 'memory:' }, b: { to: 'dir:store' } }\nload: { one: { count: 1, do: [\
         { storage: { output: a, op: write, key: theirs }, as: w },\
         { each: [write, delete], as: op, do: [storage: { output: b, op: '${op}', key: '${w.token}' }] }] } }",
    );
    folder.write("out/store/theirs", "precious");
    folder.throng("run scenario.yaml --fast --out out").expect(3).says("`theirs` was not written");
    assert_eq!(folder.text("out/store/theirs"), "precious");
}

#[test]
fn a_read_of_a_value_that_nothing_vouches_for_is_not_counted_as_verified() {
    let folder = folder_with_their_value("", 3, "- storage: { output: db, op: read, key: theirs }");
    let summary = folder.run("");
    let found = &summary["verification"]["db"];
    assert!(found["verified"] == 0 && found["unmarked"] == 3, "{found}");
    assert_eq!(summary["coverage"][1]["unchecked"], 3);
}

#[test]
fn a_run_says_which_checks_of_a_store_were_turned_off() {
    let write = "- storage: { output: db, op: write }";
    let folder = folder_with_their_value(", verify: { audit: 0, evicts: true }", 3, write);
    (folder.throng("run scenario.yaml --fast --out out").expect(0))
        .says("not checked: writes that the scenario did not read")
        .says("not checked: whether keys are missing");
}
