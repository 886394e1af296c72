//! How the compiler reaches files and the environment. The caller implements it, so this crate
//! does no I/O of its own.

use std::io::Read;
use std::sync::Arc;

/// Why an input is not to be had. The compiler puts its text into a diagnostic.
pub type InputError = Box<dyn std::error::Error + Send + Sync>;

/// Gives the compiler what lies outside the scenario's text: files, speech and the environment.
pub trait Inputs {
    /// Reads the scenario file that source file number `from` calls `path`. Returns its number and
    /// its text.
    fn source(&mut self, path: &str, from: u32) -> Result<(u32, String), InputError>;
    /// Finds the file called `path` in the source file numbered `from`.
    fn find(&mut self, path: &str, from: u32) -> Result<Arc<dyn Input>, InputError>;
    /// Lists the recordings in and below the folder `path`, sorted and relative to it. Returns
    /// `None` if `path` is not a folder.
    fn recordings(&mut self, path: &str, from: u32) -> Result<Option<Vec<String>>, InputError>;
    /// Synthesises `text` as speech, and returns a path by which [`Inputs::find`] finds the
    /// recording.
    fn speak(&mut self, text: &str, voice: &str) -> Result<String, InputError>;
    fn env(&mut self, name: &str) -> Option<String>;
}

/// A file that a scenario names.
pub trait Input: Send + Sync {
    /// Returns a name that is the same for every mention of this file, on every machine.
    fn name(&self) -> &str;
    fn open(&self) -> std::io::Result<Box<dyn Read + '_>>;
}
