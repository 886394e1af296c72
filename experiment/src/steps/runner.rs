//! Executes the steps of a script.

use std::fs::{File, OpenOptions};
use std::io::{Read, Seek, SeekFrom, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ExitStatus, Stdio};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::files::write_file;
use crate::steps::step::{Address, Command, GRACE, ProcessRole, Script, Step};

const POLL: Duration = Duration::from_millis(10);
/// How much of the end of a log an error message quotes.
const LAST_LINES: usize = 4;
const LAST_BYTES: i64 = 1000;

pub enum StepError {
    Interrupted,
    Failed(String),
}

struct Process<'a> {
    child: Child,
    command: &'a Command,
}

pub fn append_to(path: &Path) -> std::io::Result<File> {
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    OpenOptions::new().create(true).append(true).open(path)
}

impl<'a> Process<'a> {
    fn start(command: &'a Command, role: &str) -> Result<Self, StepError> {
        let starting = || {
            let (words, env) = command.invocation(Some(role));
            std::process::Command::new(&words[0])
                .args(&words[1..])
                .envs(env.iter().cloned())
                .current_dir(&command.folder)
                .stdin(Stdio::piped())
                .stdout(append_to(command.output.as_ref().unwrap_or(&command.log))?)
                .stderr(append_to(&command.log)?)
                .process_group(0)
                .spawn()
        };
        let mut child = starting().map_err(|error| {
            StepError::Failed(format!("{} could not start: {error}", command.label))
        })?;
        if let (Some(line), Some(input)) = (command.first_input(), &mut child.stdin) {
            // If the client has ended already, its status says why.
            let _ = writeln!(input, "{line}");
        }
        Ok(Self { child, command })
    }

    fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    /// Returns the error for this process, which quotes the end of its log.
    fn failure(&self, how: &str) -> StepError {
        let Command { label, log, .. } = self.command;
        let mut end = Vec::new();
        let _ = File::open(log).and_then(|mut file| {
            file.seek(SeekFrom::End(-LAST_BYTES)).or_else(|_| file.seek(SeekFrom::Start(0)))?;
            file.read_to_end(&mut end)
        });
        let end = String::from_utf8_lossy(&end);
        let lines = Vec::from_iter(end.lines().map(str::trim).filter(|line| !line.is_empty()));
        let said = match lines[lines.len().saturating_sub(LAST_LINES)..].join(" / ") {
            said if said.is_empty() => "It printed nothing".into(),
            said => format!(
                "It said: {}. All of that is in {}",
                said.replace(char::is_control, " "),
                log.display()
            ),
        };
        StepError::Failed(format!("{label} {how}. {said}"))
    }
}

fn ending(status: ExitStatus) -> String {
    match status.code() {
        Some(127) => "was not found, or named a program that is not (status 127)".into(),
        Some(code) => format!("exited with status {code}"),
        None => format!("was ended by {status}"),
    }
}

/// Closing the input makes the guard script end the process. If that takes too long, its group is
/// killed.
impl Drop for Process<'_> {
    fn drop(&mut self) {
        let deadline = Instant::now() + GRACE;
        self.child.stdin.take();
        while self.status().is_none() {
            if Instant::now() > deadline {
                let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            }
            std::thread::sleep(POLL);
        }
    }
}

fn is_listening((host, port): &Address) -> bool {
    let mut addresses = format!("{host}:{port}").to_socket_addrs().into_iter().flatten();
    addresses.any(|address| TcpStream::connect_timeout(&address, Duration::from_secs(1)).is_ok())
}

struct Runner<'a> {
    running: Vec<(Process<'a>, ProcessRole)>,
    /// The flag that interrupts the script. It is `None` during the `finally` steps, which cannot
    /// be interrupted.
    interrupted: Option<&'a AtomicBool>,
    warn: &'a dyn Fn(&str),
}

/// Executes a script and returns its first error. Later errors are passed to `warn`.
pub fn run(
    script: &Script,
    interrupted: &AtomicBool,
    warn: &dyn Fn(&str),
) -> Result<(), StepError> {
    let mut runner = Runner { running: Vec::new(), interrupted: Some(interrupted), warn };
    let mut outcome = script.steps.iter().try_for_each(|step| runner.take(step));
    runner.interrupted = None;
    for step in &script.finally {
        match (runner.take(step), &outcome) {
            (Err(StepError::Failed(cause)), Err(_)) => warn(&cause),
            (taken, _) => outcome = outcome.and(taken),
        }
    }
    outcome
}

impl<'a> Runner<'a> {
    /// Polls `is_done`, and returns whether it became true within `limit`.
    fn wait(
        &mut self,
        limit: Option<Duration>,
        mut is_done: impl FnMut(&mut Self) -> Result<bool, StepError>,
    ) -> Result<bool, StepError> {
        let began = Instant::now();
        loop {
            if self.interrupted.is_some_and(|flag| flag.load(Relaxed)) {
                return Err(StepError::Interrupted);
            } else if is_done(self)? {
                return Ok(true);
            } else if limit.is_some_and(|limit| began.elapsed() >= limit) {
                return Ok(false);
            }
            std::thread::sleep(POLL);
        }
    }

    fn finish(
        &mut self,
        command: &'a Command,
        is_fine: impl Fn(ExitStatus) -> bool,
    ) -> Result<(), StepError> {
        let mut process = Process::start(command, "command")?;
        self.wait(command.timeout, |_| Ok(process.status().is_some()))?;
        match process.status() {
            Some(status) if is_fine(status) => Ok(()),
            Some(status) => Err(process.failure(&ending(status))),
            None => Err(process.failure(&format!(
                "had not ended after its `timeout` of {:?}",
                command.timeout.unwrap_or_default()
            ))),
        }
    }

    /// Fails if a process of this role has ended. Only a monitor may end by itself, and only with
    /// success.
    fn check(&mut self, role: ProcessRole) -> Result<(), StepError> {
        self.running.iter_mut().filter(|(_, own)| *own == role).try_for_each(|(process, _)| {
            match process.status() {
                Some(status) if role == ProcessRole::Service || !status.success() => Err(process
                    .failure(&format!(
                        "{}, and should run in the foreground until it is stopped",
                        ending(status)
                    ))),
                _ => Ok(()),
            }
        })
    }

    fn take(&mut self, step: &'a Step) -> Result<(), StepError> {
        self.wait(None, |_| Ok(true))?;
        let tolerate = |warn: &dyn Fn(&str), outcome| match outcome {
            Err(StepError::Failed(cause)) => {
                warn(&cause);
                Ok(())
            }
            other => other,
        };
        match step {
            Step::Write { path, content } => {
                write_file(path, content).map_err(|error| StepError::Failed(error.to_string()))
            }
            Step::Run(command) => self.finish(command, |status| status.success()),
            Step::Try(command) => {
                tolerate(self.warn, self.finish(command, |status| status.success()))
            }
            Step::Load(command, summary) => self.finish(command, |_| summary.exists()),
            Step::Start(command, role) => Process::start(command, "service")
                .map(|process| self.running.push((process, *role))),
            Step::CheckPortFree(address @ (host, port)) if is_listening(address) => {
                Err(StepError::Failed(format!(
                    "something already listens on {host}:{port}; stop it, or choose another `port`"
                )))
            }
            Step::CheckPortFree(_) => Ok(()),
            Step::AwaitPort(address @ (host, port), limit) => {
                match self.wait(Some(*limit), |this| {
                    this.check(ProcessRole::Service).map(|()| is_listening(address))
                })? {
                    true => Ok(()),
                    false => Err(StepError::Failed(format!(
                        "nothing listened on {host}:{port} within {limit:?}; look at the service's log, or raise its `timeout`"
                    ))),
                }
            }
            Step::Pause(length) => self.wait(Some(*length), |_| Ok(false)).map(drop),
            Step::Stop(role) => {
                let checked = self.check(*role);
                // Every input is closed before any process is waited for, so that they all shut
                // down in parallel.
                self.running
                    .iter_mut()
                    .filter(|(_, own)| own == role)
                    .for_each(|(process, _)| drop(process.child.stdin.take()));
                self.running.retain(|(_, own)| own != role);
                if *role == ProcessRole::Monitor { tolerate(self.warn, checked) } else { checked }
            }
        }
    }
}
