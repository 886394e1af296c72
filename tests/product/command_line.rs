//! Help, completions, the version, and a program that extends Throng.

use std::path::Path;
use std::process::Command;

use crate::support::{Ended, Folder};

/// Every command below `path`, with its help.
fn commands(folder: &Folder, path: &str) -> Vec<(String, String)> {
    let help = folder.throng(&format!("{path} --help")).expect(0).stdout;
    let listed = help
        .split("Commands:\n")
        .nth(1)
        .unwrap_or_default()
        .lines()
        .take_while(|line| !line.is_empty());
    let names =
        listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help");
    let below =
        Vec::from_iter(names.flat_map(|name| commands(folder, format!("{path} {name}").trim())));
    [(path.into(), help)].into_iter().chain(below).collect()
}

#[test]
fn every_command_has_an_example_and_is_completed() {
    let folder = Folder::new();
    let all = commands(&folder, "");
    assert!(all.len() > 35, "{}", all.len());
    let scripts = ["bash", "zsh", "fish"]
        .map(|shell| folder.throng(&format!("completions {shell}")).expect(0).stdout);
    for (path, help) in &all[1..] {
        let example = help.split("Example: ").nth(1).unwrap_or_default();
        assert!(example.contains(&format!("throng {path}")), "{help}");
        assert!(
            scripts.iter().all(|script| script.contains(path.rsplit(' ').next().unwrap())),
            "{path}"
        );
    }
    let completing =
        "COMP_WORDS=(throng run --ag) COMP_CWORD=2; _throng throng --ag run; echo $COMPREPLY";
    folder.write("complete.bash", format!("{}\n{completing}", scripts[0]));
    assert_eq!(
        Command::new("bash").arg(folder.path("complete.bash")).output().unwrap().stdout,
        b"--agents\n"
    );
    assert_eq!(
        folder.throng("--version").stdout,
        concat!("throng ", env!("CARGO_PKG_VERSION"), "\n")
    );
}

#[test]
fn another_crate_adds_a_node_and_a_factory() {
    let program = Path::new(env!("CARGO_BIN_EXE_throng")).with_file_name("examples/extension");
    assert!(program.exists(), "`cargo test` builds the example, unless it is given `--test`");
    let folder = Folder::with_example("extension/cards");
    let run = |more: &str| -> Ended {
        let mut command = Command::new(&program);
        command
            .args(["run", "scenario.yaml", "--fast"])
            .args(more.split(' '))
            .env_remove("THRONG_WAREHOUSE");
        command.current_dir(folder.path("")).output().unwrap().into()
    };
    run("--out one").expect(0);
    run("--out three --agents 3").expect(0);
    let ledger = folder.text("one/ledger.txt");
    assert!(ledger.lines().count() == 1000 && ledger == folder.text("three/ledger.txt"));
    for line in ledger.lines() {
        let doubled = [0, 2, 4, 6, 8, 1, 3, 5, 7, 9];
        let pairs = line.as_bytes()[..16]
            .chunks(2)
            .map(|pair| doubled[usize::from(pair[0] - b'0')] + pair[1] - b'0');
        assert!(line.len() == 29 && line.starts_with('4') && pairs.sum::<u8>() % 10 == 0, "{line}");
    }
    run("--set network=44").says("scenario.yaml:14").says("one digit, not 44");
    folder.throng("check scenario.yaml").expect(2).says("ledger");
}
