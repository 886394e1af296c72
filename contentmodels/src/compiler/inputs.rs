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

    /// Reads all of it as text, which a byte order mark may say is UTF-16.
    fn text(&self, most_bytes: u64) -> std::io::Result<String> {
        let decoded = encoding_rs_io::DecodeReaderBytes::new(self.open()?);
        let text = std::io::read_to_string(decoded.take(most_bytes + 1))?;
        let too_large =
            || std::io::Error::other(format!("it is over the limit of {most_bytes} bytes"));
        if text.len() as u64 > most_bytes { Err(too_large()) } else { Ok(text) }
    }
}
