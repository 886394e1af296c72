//! Network namespaces that last as long as a test.

use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::support::Folder;
use crate::tshark::output_of;

/// Its loopback starts down.
pub struct Namespace(String);

impl Namespace {
    pub fn new() -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let name =
            format!("throng-{}-{}", std::process::id(), MADE.fetch_add(1, Ordering::Relaxed));
        output_of(Command::new("ip").args(["netns", "add", &name]));
        Self(name)
    }

    /// Makes a veth, with the end `here` in this namespace and `there` in the other.
    pub fn link(&self, here: &str, other: &Self, there: &str) {
        self.run(&format!("ip link add {here} type veth peer name {there} netns {}", other.0));
    }

    /// Runs a command, which must succeed, and gives its standard output.
    #[track_caller]
    pub fn run(&self, words: &str) -> String {
        String::from_utf8(output_of(&mut self.command(words))).unwrap()
    }

    /// The word `throng` stands for the binary.
    pub fn at(&self, folder: &Folder, words: &str) -> Command {
        let mut command = self.command(words);
        command.current_dir(folder.path(""));
        command
    }

    fn command(&self, words: &str) -> Command {
        let binary = |word| if word == "throng" { env!("CARGO_BIN_EXE_throng") } else { word };
        let mut command = Command::new("ip");
        command.args(["netns", "exec", &self.0]).args(words.split_whitespace().map(binary));
        command
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        let _ = Command::new("ip").args(["netns", "del", &self.0]).status();
    }
}
