//! The image's files, the Compose file and the systemd units, as far as they can be tried with no
//! container engine and no running systemd.

use std::process::Command;

use serde_json::Value;

use crate::support::{Ended, Folder, text_of};
use crate::tshark::output_of;

pub const DEPLOY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy");

/// Checks that `throng` knows these arguments. It parses all that come before `--help`.
#[track_caller]
pub fn parses(arguments: &Value) {
    let words = Vec::from_iter(arguments.as_array().unwrap().iter().map(text_of));
    Folder::new().throng(&format!("{} --help", words.join(" "))).expect(0);
}

#[test]
fn the_images_files_run_a_scenario_with_nothing_else_and_not_as_root() {
    let folder = Folder::new();
    let root = folder.path("root");
    output_of(
        Command::new(format!("{DEPLOY}/image-root")).arg(env!("CARGO_BIN_EXE_throng")).arg(&root),
    );
    std::fs::create_dir(root.join("data")).unwrap();
    std::os::unix::fs::chown(root.join("data"), Some(65532), Some(65532)).unwrap();
    let run = "/usr/local/bin/throng run builtin:call-centre --fast --duration 5s \
               --out /data --warehouse /data/warehouse.sqlite";
    output_of(
        Command::new("chroot")
            .arg("--userspec=65532:65532")
            .arg(&root)
            .args(run.split_whitespace()),
    );
    assert!(folder.bytes("root/data/calls.pcap").len() > 10_000);
}

#[test]
fn compose_accepts_its_file() {
    let file = format!("{DEPLOY}/compose.yaml");
    let shown =
        output_of(Command::new("docker-compose").args(["-f", &file, "config", "--format=json"]));
    let services = &serde_json::from_slice::<Value>(&shown).unwrap()["services"];
    for service in ["coordinator", "agent"] {
        assert_eq!(services[service]["read_only"], true);
        parses(&services[service]["command"]);
    }
}

#[test]
fn systemd_finds_no_fault_in_the_units() {
    let folder = Folder::new();
    let read = |name: &str| std::fs::read_to_string(format!("{DEPLOY}/systemd/{name}")).unwrap();
    folder.write("throng-agent.service.d/raw-frames.conf", read("raw-frames.conf"));
    for unit in ["throng-coordinator.service", "throng-agent.service"] {
        let (text, installed) = (read(unit), "/usr/local/bin/throng");
        let arguments = text.split_once(installed).unwrap().1.lines().next().unwrap();
        parses(&arguments.split_whitespace().collect());
        folder.write(unit, text.replace(installed, env!("CARGO_BIN_EXE_throng")));
        let verdict = Command::new("systemd-analyze").arg("verify").arg(folder.path(unit)).output();
        // A key that it does not know is only a warning.
        assert_eq!(Ended::from(verdict.unwrap()).expect(0).stderr, "");
    }
}
