//! A program that adds nodes, factories, a protocol and a kind of check to Throng.
//!
//! This test has no harness, because it plays both parts. Started by Cargo, it runs copies of
//! itself and checks what they did. Each copy is a whole `throng` command with the additions.

mod added_protocol;
#[path = "../fixtures/extension-0.1/main.rs"]
mod frozen;
mod price_check;
mod shout_protocol;
#[path = "../support/mod.rs"]
mod support;

use std::process::{Command, ExitCode};

use crate::support::{Ended, Folder};

const AS_THRONG: &str = "EXTENSION_TEST_AS_COMMAND";

/// Runs `scenario.yaml` of the folder with the extended program, into `out`.
fn run(folder: &Folder, arguments: &str) -> Ended {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["run", "scenario.yaml", "--out", "out"]).args(arguments.split_whitespace());
    command.env(AS_THRONG, "1").env_remove("THRONG_WAREHOUSE").current_dir(folder.path(""));
    command.output().unwrap().into()
}

fn the_extension_of_the_first_release_builds_and_runs() {
    let folder = Folder::with_scenario(include_str!("../fixtures/extension-0.1/scenario.yaml"));
    run(&folder, "--fast --agents 2").expect(0);
    let ledger = folder.text("out/ledger.txt");
    assert_eq!(ledger.lines().filter(|line| line.starts_with('4') && line.len() == 29).count(), 20);
    assert_eq!(folder.text("out/room.txt"), "LAST\n".repeat(20));
    let capture = folder.bytes("out/beacons.pcap");
    assert_eq!(capture.windows(8).filter(|bytes| *bytes == b"\x88\xb5beacon").count(), 20);
}

fn main() -> ExitCode {
    // Local agents are further copies of this program, which inherit every variable whose name does
    // not begin with `THRONG_`. They must never run the tests, or each would start more of itself.
    let is_command = std::env::args().nth(1).is_some_and(|word| word == "run" || word == "agent");
    if is_command || std::env::var_os(AS_THRONG).is_some() {
        throng_connectors::register_scheme(shout_protocol::SCHEME);
        throng_analysis::register_check(price_check::KIND);
        return frozen::main();
    }
    the_extension_of_the_first_release_builds_and_runs();
    price_check::an_added_check_passes_a_sound_system_and_fails_a_faulty_one();
    price_check::a_threshold_finds_an_added_figure_by_name();
    added_protocol::its_actors_bind_responses_and_its_requests_are_counted(run);
    println!("test result: ok. The extended program ran as it should.");
    ExitCode::SUCCESS
}
