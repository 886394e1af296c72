//! No command writes over a file that it reads, or over a warehouse.

use std::os::unix::fs::symlink;

use super::{counting, names_in, stored_with};
use crate::support::Folder;
use crate::support::cluster::Cluster;

const READS_MANY_FILES: &str = "version: 1
include: [library.yaml]
outputs:
  feed: { to: 'file:feed.jsonl' }
  typed: { to: 'null:', format: avro, schema: item.avsc }
load:
  replayed:
    replay: { file: trace.csv, time: ts }
    do:
      - emit: { output: feed, value: { ref: library.word } }
      - emit: { output: feed, value: { choice: { rows: people.csv } } }
      - emit: { output: typed, value: { record: { id: 1 } } }
";

const INPUTS: [(&str, &str); 6] = [
    ("scenario.yaml", READS_MANY_FILES),
    ("library.yaml", "version: 1\ncontent: { word: { dictionary: words.tsv } }\n"),
    ("words.tsv", "kettle\n"),
    ("people.csv", "name,age\nAna,31\n"),
    ("trace.csv", "ts,path\n2026-01-01T09:00:00Z,/search\n"),
    ("item.avsc", r#"{"type":"record","name":"Item","fields":[{"name":"id","type":"long"}]}"#),
];

fn with_inputs() -> Folder {
    let folder = Folder::new();
    INPUTS.iter().for_each(|(name, text)| folder.write(name, text));
    folder
}

#[track_caller]
fn assert_inputs_intact(folder: &Folder) {
    INPUTS.iter().for_each(|(name, text)| assert_eq!(folder.text(name), *text));
}

#[test]
fn an_output_that_names_any_input_of_the_run_is_refused() {
    let folder = with_inputs();
    for (name, _) in INPUTS {
        let ended =
            folder.throng(&format!("run scenario.yaml --fast --out . --to feed=file:{name}"));
        ended.expect(2).says("output `feed`").says(name).says("would be overwritten");
    }
    assert_inputs_intact(&folder);
    assert_eq!(names_in(&folder, "").len(), INPUTS.len(), "a refused run wrote something");

    // The same name is harmless in another folder, and so is another name in this one.
    folder.run("--to feed=file:trace.csv");
    for _ in 0..2 {
        folder.throng("run scenario.yaml --fast --out .").expect(0);
        assert_eq!(folder.lines("feed.jsonl").len(), 2);
    }
    assert_inputs_intact(&folder);
}

#[test]
fn an_input_is_recognised_under_any_of_its_names() {
    let folder = with_inputs();
    folder.write("out/other.txt", "");
    symlink("../trace.csv", folder.path("out/soft.csv")).unwrap();
    symlink("..", folder.path("out/up")).unwrap();
    std::fs::hard_link(folder.path("trace.csv"), folder.path("out/hard.csv")).unwrap();
    let absolute = folder.path("trace.csv").display().to_string();
    for (out, name) in [
        ("out", "soft.csv"),
        ("out", "hard.csv"),
        ("out", "up/trace.csv"),
        ("out", &absolute),
        ("absent", "../trace.csv"),
        ("absent/..", "trace.csv"),
    ] {
        let command = format!("run scenario.yaml --fast --out {out} --to feed=file:{name}");
        folder.throng(&command).expect(2).says("is an input file of the scenario");
    }
    assert_inputs_intact(&folder);
}

#[test]
fn the_files_that_a_run_writes_unasked_replace_no_input() {
    for name in ["summary.json", "report.html", "seen.mistakes.jsonl"] {
        let folder = Folder::with_scenario(&format!(
            "version: 1\noutputs: {{ feed: {{ to: 'null:' }} }}\n\
             observe: {{ seen: {{ from: 'file:seen.jsonl', expect: {{ label: a }}, key: k, within: 0s }} }}\n\
             load: {{ l: {{ count: 1, do: [label: {{ kind: a, key: 1 }},\n  \
               emit: {{ output: feed, value: {{ dictionary: {name} }} }}] }} }}\n"
        ));
        folder.write(name, "kettle\n");
        folder.throng("run scenario.yaml --out .").expect(2).says(&format!("{name} is an input"));
        assert_eq!(folder.text(name), "kettle\n");

        folder.write("seen.jsonl", "{}\n");
        let ended = folder.throng("run scenario.yaml --out out --to feed=file:../seen.jsonl");
        ended.expect(2).says("the file that observer `seen` reads");
        assert_eq!(folder.text("seen.jsonl"), "{}\n");
    }
}

#[test]
fn two_writers_of_one_file_are_refused_however_they_spell_it() {
    let folder = with_inputs();
    for name in ["feed.jsonl", "summary.json"] {
        let command = format!("run scenario.yaml --fast --out out --to typed=file:../out/{name}");
        folder.throng(&command).expect(2).says("output `typed`").says("would be overwritten");
    }
}

#[test]
fn no_command_overwrites_a_warehouse() {
    let stored = stored_with(&counting("file:warehouse.sqlite", 1));
    let folder = &stored.folder;
    // It does not exist yet, and the run would make it.
    folder.throng("run scenario.yaml --fast --out runs").expect(2).says("is the warehouse");
    folder.run("");
    folder.write("text.txt", "a kettle\n");
    symlink("runs/warehouse.sqlite", folder.path("link.csv")).unwrap();
    let before = folder.bytes(&stored.place);
    for command in [
        "run scenario.yaml --fast --out runs",
        "run scenario.yaml --fast --out runs --to feed=file:warehouse.sqlite-wal",
        "run scenario.yaml --fast --out runs --warehouse other.sqlite",
        "run scenario.yaml --fast --out new --warehouse new/summary.json",
        "ycsb load file:warehouse.sqlite -p recordcount=1 --out runs",
        "report --out runs/warehouse.sqlite",
        "export link.csv",
        "train text.txt --out runs/warehouse.sqlite",
    ] {
        folder.throng(command).expect(2).says("warehouse, and would be overwritten");
    }
    assert!(before == folder.bytes(&stored.place));
    assert_eq!(stored.sent(), 100.0);
}

#[test]
fn a_submitted_run_is_not_fetched_over_its_inputs() {
    let cluster = Cluster::start(with_inputs(), "", &[]).with_agents(1);
    for name in ["trace.csv", "library.yaml"] {
        let command = cluster.submission(&format!("--fast --out . --to feed=file:{name}"));
        cluster.throng(&command).expect(2).says("would be overwritten");
    }
    assert_inputs_intact(&cluster.folder);
    assert!(cluster.list("runs").is_empty());
}

#[test]
fn fetching_into_the_coordinators_own_folder_keeps_the_files() {
    let cluster = Cluster::of(1, &counting("file:feed.jsonl", 1));
    let run = cluster.detach("--fast");
    let mut follow = cluster.command(&format!("follow {run}"));
    assert!(follow.current_dir(cluster.folder.path("data")).output().unwrap().status.success());
    assert_eq!(
        cluster.folder.lines(&format!("data/runs/{run}/feed.jsonl")),
        Vec::from_iter(0..100)
    );
}

#[test]
fn following_a_run_replaces_no_file_of_a_folder_that_is_no_runs() {
    let cluster = Cluster::start(with_inputs(), "", &[]).with_agents(1);
    let run = cluster.detach("--fast --to feed=file:trace.csv");
    cluster.throng(&format!("follow {run} --out .")).expect(2).says("nothing was fetched");
    assert_inputs_intact(&cluster.folder);
    for _ in 0..2 {
        cluster.throng(&format!("follow {run} --out fetched")).expect(0);
    }
}

#[test]
fn a_report_an_export_or_a_drawing_replaces_only_an_earlier_one() {
    let folder = with_inputs();
    folder.run("");
    folder.throng("export trace.csv").expect(2).says("is no earlier export");
    folder.throng("report --out scenario.yaml").expect(2).says("is no earlier report");
    assert_inputs_intact(&folder);
    for command in ["export new.csv", "export new.parquet", "report --out new.html"].repeat(2) {
        folder.throng(command).expect(0);
    }
    let folder = Folder::with_example("call-centre");
    folder.throng("net draw scenario.yaml --format dot --out scenario.yaml").expect(2);
    assert!(folder.text("scenario.yaml").contains("version: 1"));
}
