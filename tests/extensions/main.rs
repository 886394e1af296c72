//! Programs that add something to Throng, each run as a whole `throng` command.
//!
//! This test has no harness, because it plays both parts. With the variable `THRONG_TEST_PROGRAM`
//! it is the program of that name. Without it, it runs each program and checks what that did.

mod added_protocol;
#[path = "../fixtures/extension-0.1/main.rs"]
mod frozen;
mod shout_protocol;
#[path = "../support/mod.rs"]
mod support;

use std::process::{Command, ExitCode};

use crate::support::{Ended, Folder};

const PROGRAM: &str = "THRONG_TEST_PROGRAM";

/// Runs `scenario.yaml` of the folder with the program of this name, into `out`.
fn run(program: &str, folder: &Folder, arguments: &str) -> Ended {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["run", "scenario.yaml", "--out", "out"]).args(arguments.split_whitespace());
    command.env(PROGRAM, program).env_remove("THRONG_WAREHOUSE").current_dir(folder.path(""));
    command.output().unwrap().into()
}

fn the_extension_of_the_first_release_builds_and_runs() {
    let folder = Folder::with_scenario(include_str!("../fixtures/extension-0.1/scenario.yaml"));
    run("frozen", &folder, "--fast --agents 2").expect(0);
    let ledger = folder.text("out/ledger.txt");
    assert_eq!(ledger.lines().filter(|line| line.starts_with('4') && line.len() == 29).count(), 20);
    assert_eq!(folder.text("out/room.txt"), "LAST\n".repeat(20));
    let capture = folder.bytes("out/beacons.pcap");
    assert_eq!(capture.windows(8).filter(|bytes| *bytes == b"\x88\xb5beacon").count(), 20);
}

fn main() -> ExitCode {
    match std::env::var(PROGRAM).as_deref() {
        Ok("frozen") => return frozen::main(),
        Ok("protocol") => {
            throng_connectors::register_scheme(shout_protocol::SCHEME);
            return throng::Throng::default().main();
        }
        _ => {}
    }
    the_extension_of_the_first_release_builds_and_runs();
    added_protocol::its_actors_bind_responses_and_its_requests_are_counted(|folder, arguments| {
        run("protocol", folder, arguments)
    });
    println!("test result: ok. Each extended program ran as it should.");
    ExitCode::SUCCESS
}
