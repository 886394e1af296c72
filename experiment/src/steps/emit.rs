//! Writes steps as shell scripts, for `--emit` and for the tear-down of an experiment that is
//! killed.

use std::path::Path;

use crate::steps::step::{Command, ProcessRole, Script, Step, line, quoted};

/// What the scripts of `--emit` share.
pub const LIBRARY: &str = include_str!("library.sh");

fn path(path: &Path) -> String {
    quoted(&path.to_string_lossy())
}

/// Returns the shell text that runs a command. `lead` is put before the program, as `timeout` is.
fn call(command: &Command, guard: Option<&str>, lead: &str) -> String {
    let (words, env) = command.invocation(guard);
    let log = path(&command.log);
    // The shell sets them itself, since other users could read the arguments of `env`.
    let export = |(name, value): &(String, String)| format!("export {name}={} && ", quoted(value));
    let exports = String::from_iter(env.iter().map(export));
    let output = command.output.as_deref().map_or(log.clone(), path);
    format!(
        "cd {} && {exports}exec {lead}\\\n    {} \\\n    >>{output} 2>>{log}",
        path(&command.folder),
        line(words)
    )
}

/// Returns the shell text of a step. Only `Start`, `Stop`, `CheckPortFree` and `AwaitPort` need
/// bash and the library.
fn text(step: &Step) -> String {
    let finished = |command: &Command| {
        let limit = command
            .timeout
            .map(|limit| format!("timeout {} ", limit.as_secs_f64()))
            .unwrap_or_default();
        match (call(command, None, &limit), command.first_input()) {
            (call, Some(input)) => format!("printf '%s\\n' {} | ({call})", quoted(&input)),
            (call, None) => format!("({call} </dev/null)"),
        }
    };
    let named =
        |role: &ProcessRole| if *role == ProcessRole::Service { "services" } else { "monitors" };
    let or_fail = |text: String, cause: String| format!("{text} || fail {}", quoted(&cause));
    match step {
        Step::Write { path: file, content } => {
            let folder = path(file.parent().unwrap_or(file));
            or_fail(
                format!("mkdir -p {folder} && printf %s {} >{}", quoted(content), path(file)),
                format!("cannot write {}", file.display()),
            )
        }
        Step::Run(command) => or_fail(
            finished(command),
            format!("{} failed; see {}", command.label, command.log.display()),
        ),
        Step::Try(command) => format!(
            "{} || echo {} >&2",
            finished(command),
            quoted(&format!("warning: {} failed", command.label))
        ),
        Step::Load(command, summary) => or_fail(
            format!("{}\n[ -e {} ]", finished(command), path(summary)),
            format!("{} left no summary; see {}", command.label, command.log.display()),
        ),
        Step::Start(command, role) => format!(
            "exec {{input}}> >({})\n{}started {}",
            call(command, Some("service"), "setsid "),
            command.first_input().map_or_else(String::new, |input| format!(
                "printf '%s\\n' {} >&\"$input\"\n",
                quoted(&input)
            )),
            named(role)
        ),
        Step::CheckPortFree((host, port)) => or_fail(
            format!("! listening {} {port}", quoted(host)),
            format!("something already listens on {host}:{port}"),
        ),
        Step::AwaitPort((host, port), limit) => or_fail(
            format!("await {} {port} {}", quoted(host), limit.as_secs()),
            format!("nothing listened on {host}:{port}"),
        ),
        Step::Stop(role) => format!("stop {}", named(role)),
        Step::Pause(length) => format!("sleep {}", length.as_secs_f64()),
    }
}

fn texts(steps: &[Step]) -> String {
    steps.iter().map(|step| text(step) + "\n\n").collect()
}

/// Returns a script for any POSIX shell that takes every step, even after one has failed.
pub fn unconditional(steps: &[Step]) -> String {
    format!(
        "failed=0\nfail() {{ echo \"error: $1\" >&2; failed=3; }}\n\n{}exit $failed\n",
        texts(steps)
    )
}

/// Returns a bash script for the steps. If one fails, the script writes the cause to the file
/// `failure`.
pub fn script(title: &str, Script { steps, finally }: &Script, failure: &Path) -> String {
    format!(
        "#!/usr/bin/env bash\n# {}\n. \"$(dirname \"$0\")/library.sh\"\nfailure={}\nmkdir -p \"$(dirname \"$failure\")\"\n\n\
         finally() {{\nending=1\n\n{}}}\ntrap finally EXIT\n\n{}",
        title.replace(char::is_control, " "),
        path(failure),
        texts(finally),
        texts(steps),
    )
}
