//! The example and the manual's scenarios that have a query.

use std::path::Path;
use std::process::{Command, Stdio};

use super::counts;
use crate::support::{Ended, Folder, free_port};

fn in_project(name: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name).display().to_string()
}

#[test]
fn the_example_catches_its_bug_and_passes_once_that_is_fixed() {
    for (flags, status) in [(&[][..], 1), (&["--fixed"], 0)] {
        let (folder, url) = (Folder::new(), format!("http://127.0.0.1:{}", free_port()));
        let scenario = in_project("examples/totals/scenario.yaml");
        let mut run = folder.command(&format!("run {scenario} --out out --to totals={url}"));
        let mut run = run.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut pipeline = Command::new("python3");
        pipeline.arg(in_project("examples/totals/pipeline.py")).args(["--post", &url]).args(flags);
        assert!(pipeline.stdin(run.stdout.take().unwrap()).status().unwrap().success());
        Ended::from(run.wait_with_output().unwrap()).expect(status);
        let [correct, wrong, ..] = counts(&folder.json("out/summary.json")["observers"]["totals"]);
        assert!(correct > 0 && (wrong > 0) == (status == 1), "{correct} {wrong}");
    }
}

#[test]
fn every_query_in_the_manual_is_accepted() {
    let mut scenarios = 0;
    for page in ["docs/sql.md", "docs/guide-sql.md"] {
        let text = std::fs::read_to_string(in_project(page)).unwrap();
        for block in text.split("\n```yaml sql\n").skip(1) {
            let folder = Folder::with_scenario(block.split("\n```").next().unwrap());
            folder.throng("check scenario.yaml").expect(0);
            scenarios += 1;
        }
    }
    assert!(scenarios >= 2);
}
