//! How the compiler reaches files and the environment. The caller implements it, so this crate
//! does no I/O of its own.

use std::io::Read;
use std::sync::Arc;

/// The world outside the scenario's text.
pub trait Inputs {
    /// Reads the scenario file called `path` in the one numbered `from`: its number and text.
    fn source(&mut self, path: &str, from: u32) -> Result<(u32, String), String>;
    /// Finds the file called `path` in the source file numbered `from`.
    fn find(&mut self, path: &str, from: u32) -> Result<Arc<dyn Input>, String>;
    /// The recordings in and below the folder called `path`, in order, by their paths from it.
    /// `None` if it is not a folder.
    fn recordings(&mut self, path: &str, from: u32) -> Result<Option<Vec<String>>, String>;
    /// Has `text` spoken, and gives a path by which [`Inputs::find`] finds the recording.
    fn speak(&mut self, text: &str, voice: &str) -> Result<String, String>;
    fn env(&mut self, name: &str) -> Option<String>;
}

/// A file that a scenario names.
pub trait Input: Send + Sync {
    /// The same for every mention of one file, and on every machine.
    fn name(&self) -> &str;
    fn open(&self) -> std::io::Result<Box<dyn Read + '_>>;
}
