//! The example with a real Flink job.

use std::process::Command;

use crate::kafka_broker::FLINK_EXAMPLE;
use crate::support::{Ended, Folder, figures, free_port};

const SHORTER: &str = "--duration 15s --set within=25s --set thefts=10/s";

fn run(folder: &Folder, least_amount: &str) -> Ended {
    let mut command = Command::new(format!("{FLINK_EXAMPLE}/run"));
    command.args(SHORTER.split(' ')).args(["--out", "out"]).current_dir(folder.path(""));
    command.envs([("THRONG", env!("CARGO_BIN_EXE_throng")), ("LEAST_AMOUNT", least_amount)]);
    command
        .envs(["KAFKA_PORT", "KAFKA_CONTROLLER_PORT"].map(|name| (name, free_port().to_string())));
    command.output().unwrap().into()
}

#[test]
fn the_job_finds_the_takeovers_and_a_weakened_one_gets_its_true_recall() {
    let folder = Folder::new();
    run(&folder, "400").expect(0).says("ok     alerts.recall").says("ok     alerts.precision");
    run(&folder, "650").expect(1).says("FAILED alerts.recall");

    // The same seed gives the same payments, in which the true answer can be looked up.
    let to = "--to logins=null: --to payments=file:payments.jsonl";
    let text = std::fs::read_to_string(format!("{FLINK_EXAMPLE}/pipeline.yaml")).unwrap();
    folder.write(
        "scenario.yaml",
        [text.split_once("observe:").unwrap().0, &text[text.find("content:").unwrap()..]].concat(),
    );
    folder.throng(&format!("run scenario.yaml --fast --out files {to} {SHORTER}")).expect(0);
    let (labels, payments) =
        (folder.lines("files/labels.jsonl"), folder.lines("files/payments.jsonl"));
    let large = labels.iter().filter(|label| {
        payments.iter().any(|paid| {
            paid["account"] == label["key"]
                && paid["at"] == label["time"]
                && paid["amount"].as_f64() >= Some(650.0)
        })
    });
    let large = large.count() as u64;
    assert!(large > 30);
    assert_eq!(
        figures(&folder.json("out/summary.json"), "alerts", ["matched", "missed"]),
        [large, labels.len() as u64 - large]
    );
}
