//! Runs a script in DuckDB's command, confined to the files that it is given.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crossbeam_channel::RecvTimeoutError;
use rustix::process::{Pid, Signal, kill_process_group};

use crate::error::SqlError;

const PROGRAM: &str = "duckdb";
/// How often the time limit and the caller's wish to stop are looked at.
const POLL: Duration = Duration::from_millis(50);
const WAITING_LINES: usize = 4096;
/// DuckDB needs about this much memory for each of its threads.
const BYTES_PER_THREAD: u64 = 250 << 20;
const MAX_ERROR_BYTES: u64 = 1 << 20;
/// The lines of an error's message that are kept. The rest is usually a long list of overloads.
const ERROR_LINES: usize = 4;

/// Returns a constant with this text. As hexadecimal, no text can end the constant or be taken for
/// a command of DuckDB's shell.
pub(crate) fn literal(text: &str) -> String {
    format!("decode(from_hex('{}'))", hex::encode(text))
}

pub(crate) fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\"").replace(char::is_control, "_"))
}

/// Returns the user's query as something to select from. `query` takes one SELECT and nothing else.
///
/// DuckDB gives an error's position either in the user's text or in ours, without saying which.
/// The spaces put every position of ours past the end of the user's text.
pub(crate) fn user_query(sql: &str) -> String {
    format!("{}query({})", " ".repeat(sql.len() + 1), literal(sql))
}

pub(crate) fn path_list(paths: &[PathBuf]) -> String {
    let literals = Vec::from_iter(paths.iter().map(|path| literal(&path.to_string_lossy())));
    format!("[{}]", literals.join(", "))
}

pub(crate) struct DuckDb<'a> {
    /// The only files that a script can read, as absolute paths.
    pub files: Vec<PathBuf>,
    /// What does not fit in `memory` goes to a temporary folder inside this one.
    pub spill_in: &'a Path,
    pub memory: u64,
    pub timeout: Duration,
    /// The length of the user's query, within which a position of an error is the user's.
    pub query_length: usize,
}

/// Ends DuckDB when it is dropped. PyPI's command is a wrapper with a child, so this ends a group.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        if matches!(self.0.try_wait(), Ok(None)) {
            let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
            let _ = self.0.wait();
        }
    }
}

/// The release archive and the image have DuckDB beside Throng's own program.
fn program() -> PathBuf {
    let beside = std::env::current_exe().map(|own| own.with_file_name(PROGRAM));
    beside.ok().filter(|path| path.is_file()).unwrap_or(PROGRAM.into())
}

impl DuckDb<'_> {
    fn settings(&self, spill: &Path) -> String {
        let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64);
        format!(
            "SET errors_as_json = true;
             SET autoinstall_known_extensions = false;
             SET autoload_known_extensions = false;
             SET allow_persistent_secrets = false;
             SET enable_external_file_cache = false;
             SET preserve_insertion_order = false;
             SET TimeZone = 'UTC';
             SET memory_limit = '{}B';
             SET threads = {};
             SET temp_directory = {};
             SET allowed_paths = {};
             SET enable_external_access = false;
             SET lock_configuration = true;\n",
            self.memory,
            (self.memory / BYTES_PER_THREAD).clamp(1, cores),
            literal(&spill.to_string_lossy()),
            path_list(&self.files),
        )
    }

    fn start(&self) -> Result<Process, SqlError> {
        // A query could read the environment, so only what a wrapper needs to start is passed on.
        let is_needed = |name: &str| {
            ["PATH", "HOME", "LD_LIBRARY_PATH"].contains(&name)
                || ["PYTHON", "PYENV"].iter().any(|prefix| name.starts_with(prefix))
        };
        let child = Command::new(program())
            .args(["-init", "/dev/null", "-batch", "-bail", "-list", "-noheader"])
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| is_needed(&name.to_string_lossy())))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0)
            .spawn();
        match child {
            Err(error) if error.kind() == ErrorKind::NotFound => Err(SqlError::NotInstalled),
            child => Ok(Process(child?)),
        }
    }

    /// Runs `script`, and visits each line that it prints. `is_cancelled` is called many times a second.
    pub fn run(
        &self,
        script: &str,
        is_cancelled: &dyn Fn() -> bool,
        visit: &mut dyn FnMut(&str) -> Result<(), SqlError>,
    ) -> Result<(), SqlError> {
        let spill = tempfile::Builder::new().prefix(".duckdb-").tempdir_in(self.spill_in)?;
        let script = self.settings(&std::path::absolute(spill.path())?) + script;
        std::thread::scope(|scope| {
            // These two are dropped when this closure returns, which ends the threads below.
            let mut process = self.start()?;
            let (sender, lines) = crossbeam_channel::bounded(WAITING_LINES);
            let Child { stdin, stdout, stderr, .. } = &mut process.0;
            let (Some(mut stdin), Some(stdout), Some(stderr)) =
                (stdin.take(), stdout.take(), stderr.take())
            else {
                unreachable!("all three are piped");
            };
            // If DuckDB stops reading, its exit status tells why.
            scope.spawn(move || stdin.write_all(script.as_bytes()));
            scope.spawn(move || {
                BufReader::new(stdout).lines().try_for_each(|line| sender.send(line))
            });
            let errors = scope.spawn(move || std::io::read_to_string(stderr.take(MAX_ERROR_BYTES)));

            let began = Instant::now();
            let mut next_poll = began + POLL;
            loop {
                match lines.recv_deadline(next_poll) {
                    Ok(line) => visit(&line?)?,
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => break,
                }
                if Instant::now() >= next_poll {
                    next_poll = Instant::now() + POLL;
                    if is_cancelled() {
                        return Err(SqlError::Cancelled);
                    } else if began.elapsed() > self.timeout {
                        return Err(SqlError::TimedOut(self.timeout));
                    }
                }
            }
            let status = process.0.wait()?;
            if status.success() {
                return Ok(());
            }
            let errors = errors.join().ok().and_then(Result::ok).unwrap_or_default();
            let crashed = || SqlError::Crashed(format!("{status} {}", errors.trim()));
            Err(errors.lines().find_map(|line| self.read_error(line)).unwrap_or_else(crashed))
        })
    }

    fn read_error(&self, line: &str) -> Option<SqlError> {
        #[derive(serde::Deserialize)]
        struct Reported {
            exception_type: String,
            exception_message: String,
            position: Option<String>,
        }
        let reported: Reported = serde_json::from_str(&line[line.find('{')?..]).ok()?;
        let lines = Vec::from_iter(reported.exception_message.lines().take(ERROR_LINES));
        let position = reported.position.and_then(|position| position.parse().ok());
        Some(SqlError::Query {
            message: lines.join("\n"),
            class: reported.exception_type,
            position: position.filter(|position| *position <= self.query_length),
        })
    }
}
