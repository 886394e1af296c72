//! Runs the commands of a scenario's disruptions on this machine.
//!
//! The coordinator keeps the time, and says only how many disruptions are due. The commands come
//! from this process's own copy of the scenario, so a coordinator cannot make it run anything else.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use throng_contentmodels::Problem;
use throng_proto::CommandReport;
use throng_scenario::{Disruption, Scenario, Sources};
use tokio::process::{Child, Command};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::console;
use crate::error::CommandError;

/// How long a command may go on after the run, so that it can restart what it has stopped.
const GRACE: Duration = Duration::from_secs(5);
/// How long a command's processes have between SIGTERM and SIGKILL.
const TERMINATION_TIME: Duration = Duration::from_secs(1);
/// So much of the end of a failed command's output is searched for secrets, and then cut down.
const READ_BYTES: u64 = 64 << 10;
const QUOTED_LINES: usize = 4;
const QUOTED_CHARACTERS: usize = 500;

/// Passes a report on to the coordinator, after filling in the run's id.
pub type Reporter = Arc<dyn Fn(CommandReport) + Send + Sync>;

/// The flags of `throng run` that decide whether a scenario's commands can be run.
pub struct CommandFlags {
    pub allow_commands: bool,
    pub fast: bool,
    pub detach: bool,
}

/// The default has no commands.
#[derive(Default)]
pub struct CommandRunner {
    disruptions: Vec<Disruption>,
    sources: Sources,
    started: usize,
    running: JoinSet<()>,
    /// Becomes true when the commands that are left are to be ended.
    is_time_up: watch::Sender<bool>,
}

impl CommandRunner {
    /// Fails if the scenario has commands that cannot or may not be run.
    pub fn new(scenario: &Scenario, flags: CommandFlags) -> Result<Self, CommandError> {
        let (disruptions, sources) = (&scenario.timetable.disruptions, &scenario.sources);
        let Some(first) = disruptions.first() else { return Ok(Self::default()) };
        let (cause, hint) = if !flags.allow_commands {
            (
                "this disruption runs a command on this machine",
                "read the commands under `disruptions`, and allow them with `throng run --allow-commands`",
            )
        } else if flags.fast {
            (
                "a disruption needs real time, and `--fast` runs in virtual time",
                "leave out `--fast`",
            )
        } else if flags.detach {
            ("this process must stay to run the disruption's command", "leave out `--detach`")
        } else {
            let (disruptions, sources) = (disruptions.clone(), sources.clone());
            return Ok(Self { disruptions, sources, ..Self::default() });
        };
        let problem = Problem::new(first.span, cause).hint(hint);
        Err(CommandError::BadInput(sources.render(&problem, console::coloured())))
    }

    /// Starts those of the first `due` commands that have not been started. None waits for another.
    pub fn start_due(&mut self, due: u32, report: &Reporter) {
        for (number, disruption) in (0..due).zip(&self.disruptions).skip(self.started) {
            self.started += 1;
            let began = CommandReport { disruption: number, ..CommandReport::default() };
            report(began.clone());
            let (name, process) = (disruption.name.clone(), Process::start(&disruption.command));
            let (report, sources) = (report.clone(), self.sources.clone());
            let mut is_time_up = self.is_time_up.subscribe();
            self.running.spawn(async move {
                let failure = match process {
                    Err(error) => format!("could not be started: {error}"),
                    Ok(mut process) => tokio::select! {
                        status = process.child.wait() => process.failure(status, &sources),
                        () = async { drop(is_time_up.changed().await) } => {
                            console::eprint(&format!("ending the command of disruption `{name}`"));
                            return process.terminate().await;
                        }
                    },
                };
                report(CommandReport { has_ended: true, failure, ..began });
            });
        }
    }

    /// Gives the commands that are still running a while to end, and then ends them.
    pub async fn finish(mut self) {
        let all_ended = async { while self.running.join_next().await.is_some() {} };
        if tokio::time::timeout(GRACE, all_ended).await.is_err() {
            self.is_time_up.send_replace(true);
            while self.running.join_next().await.is_some() {}
        }
    }
}

struct Process {
    child: Child,
    /// Its standard output and error. A pipe would be held open by a server that the command starts
    /// in the background, and would break under that server when the run ends.
    output: File,
}

impl Process {
    fn start(command: &str) -> io::Result<Self> {
        let output = tempfile::tempfile()?;
        let child = Command::new("sh")
            .args(["-c", command])
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output.try_clone()?)
            // In a group of its own, it is not cut short by Ctrl-C between a stop and a restart.
            .process_group(0)
            .spawn()?;
        Ok(Self { child, output })
    }

    /// Words how it failed, to follow "its command". The text is empty if it succeeded.
    fn failure(&self, status: io::Result<ExitStatus>, sources: &Sources) -> String {
        let ending = match status {
            Ok(status) if status.success() => return String::new(),
            Ok(status) => match status.code() {
                Some(code) => format!("exited with status {code}"),
                None => format!("was ended by {status}"),
            },
            Err(error) => format!("could not be waited for: {error}"),
        };
        // Secrets are masked before the text is cut, as a part of one would not be recognised.
        let output = sources.redact(&self.end_of_output().unwrap_or_default());
        let lines = Vec::from_iter(output.lines().map(str::trim).filter(|line| !line.is_empty()));
        let last_lines = lines[lines.len().saturating_sub(QUOTED_LINES)..].join(" / ");
        let excess = last_lines.chars().count().saturating_sub(QUOTED_CHARACTERS);
        match String::from_iter(last_lines.chars().skip(excess)).replace(char::is_control, " ") {
            quoted if quoted.is_empty() => ending,
            quoted => format!("{ending}, after printing: {quoted}"),
        }
    }

    fn end_of_output(&self) -> io::Result<String> {
        let length = self.output.metadata()?.len();
        let mut bytes = vec![0; length.min(READ_BYTES) as usize];
        self.output.read_exact_at(&mut bytes, length.saturating_sub(READ_BYTES))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Ends its process group. The shell is reaped last, so that no other group can have its id.
    async fn terminate(mut self) {
        let Some(group) = self.child.id().and_then(|id| Pid::from_raw(id as i32)) else { return };
        let _ = kill_process_group(group, Signal::TERM);
        tokio::time::sleep(TERMINATION_TIME).await;
        let _ = kill_process_group(group, Signal::KILL);
        // A process that has changed its user cannot be signalled, and must not hold up the exit.
        let _ = tokio::time::timeout(TERMINATION_TIME, self.child.wait()).await;
    }
}
