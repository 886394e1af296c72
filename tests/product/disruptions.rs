//! Systems that are broken during a run, and that recover well or badly.
//!
//! Each stand-in is down for as long as the file `down` exists in the test's folder, which the
//! disruption's command makes and removes.

mod commands;
mod pipelines;
mod stores;

use serde_json::Value;

use crate::support::{Ended, Folder};

/// Takes the system down for a second, a second and a half into the run.
fn crash(outage: &str) -> String {
    let run = "touch down; sleep 1; rm down";
    format!("disruptions: [{{ name: crash, at: 1500ms, run: '{run}', outage: {outage} }}]\n")
}

#[track_caller]
fn run(folder: &Folder, more_arguments: &str, status: i32) -> (Ended, Value) {
    let arguments = format!("run scenario.yaml --allow-commands --out out {more_arguments}");
    (folder.throng(&arguments).expect(status), folder.json("out/summary.json"))
}

#[track_caller]
fn figure(summary: &Value, name: &str) -> f64 {
    let value = summary["disruptions"]["crash"][name].as_f64();
    value.unwrap_or_else(|| panic!("no {name} in {summary}"))
}

/// Returns the thresholds that did not hold.
fn broken(summary: &Value) -> Vec<&str> {
    let all = summary["thresholds"].as_array().unwrap().iter();
    all.filter(|one| one["passed"] == false).map(|one| one["threshold"].as_str().unwrap()).collect()
}
