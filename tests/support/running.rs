//! A `throng` process that a test watches and signals while it runs. This reads Linux's `/proc`.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::{Ended, Folder};

/// Only a hang takes this long, however busy the machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct Running {
    pub child: Child,
    stderr: PathBuf,
    /// The highest resident memory seen by `wait`, in bytes.
    pub peak_memory: u64,
}

impl Running {
    /// Standard output is a pipe that nobody reads unless the test does.
    pub fn start(folder: &Folder, arguments: &str) -> Self {
        Self::spawn(folder.command(arguments), folder.path("stderr.txt"))
    }

    pub fn spawn(mut command: Command, stderr: PathBuf) -> Self {
        command.stdout(Stdio::piped()).stderr(File::create(&stderr).unwrap());
        Self { child: command.spawn().unwrap(), stderr, peak_memory: 0 }
    }

    pub fn interrupt(&self) {
        signal(self.child.id(), Signal::INT);
    }

    pub fn signal(&self, which: Signal) {
        signal(self.child.id(), which);
    }

    /// Its standard error so far.
    pub fn log(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap()
    }

    /// Waits for a line of standard error that holds `text`, and gives the rest of that line.
    #[track_caller]
    pub fn wait_for(&self, text: &str) -> String {
        let began = Instant::now();
        loop {
            let log = self.log();
            match log.split_once(text).and_then(|(_, rest)| rest.split_once('\n')) {
                Some((rest, _)) => return rest.into(),
                None => assert!(began.elapsed() < PATIENCE, "no `{text}` in:\n{log}"),
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    /// The processes that it has started.
    pub fn agents(&self) -> Vec<u32> {
        let entries = fs::read_dir("/proc").unwrap().flatten();
        let processes = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let parent = self.child.id().to_string();
        processes.filter(|process| status(*process, "PPid:").as_ref() == Some(&parent)).collect()
    }

    #[track_caller]
    pub fn wait(&mut self) -> Ended {
        let mut exit = None;
        wait_until("the run ends", || {
            let peak = status(self.child.id(), "VmHWM:").map(|kib| kib.parse::<u64>().unwrap());
            self.peak_memory = peak.map_or(self.peak_memory, |kib| kib << 10);
            exit = self.child.try_wait().unwrap();
            exit.is_some()
        });
        Ended { status: exit.unwrap().code(), stdout: String::new(), stderr: self.log() }
    }
}

/// A test that fails leaves nothing running: agents leave when their coordinator does.
impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn signal(process: u32, signal: Signal) {
    kill_process(Pid::from_raw(process as i32).unwrap(), signal).unwrap();
}

/// One that has ended but has not been reaped does not count.
pub fn is_alive(process: u32) -> bool {
    status(process, "State:").is_some_and(|state| state != "Z")
}

fn status(process: u32, key: &str) -> Option<String> {
    let text = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(key))?;
    value.split_whitespace().next().map(str::to_owned)
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}
