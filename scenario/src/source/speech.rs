//! Speech from espeak-ng, kept in a cache so that each text is spoken once.

use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

/// The prefix of the name that a spoken text has in a recipe. That name is the same on every
/// machine.
pub const PREFIX: &str = "speech:";

#[derive(Debug, thiserror::Error)]
pub enum SpeechError {
    #[error("`{0}` is not the name of a voice, such as `en-us` or `de+f2`")]
    InvalidVoice(String),
    #[error("there is no folder for the cache; set XDG_CACHE_HOME")]
    NoCacheFolder,
    #[error("cannot write in {}: {error}; set XDG_CACHE_HOME", folder.display())]
    Unwritable { folder: PathBuf, error: io::Error },
    #[error("espeak-ng is not installed; install it on this machine, or use a recording")]
    NotInstalled,
    #[error("cannot run espeak-ng: {0}")]
    CannotRun(io::Error),
    #[error("espeak-ng failed with the voice `{voice}`: {stderr}")]
    Failed { voice: String, stderr: String },
}

pub fn name(text: &str, voice: &str) -> String {
    format!(
        "{PREFIX}{}.wav",
        &blake3::hash(format!("1\0{voice}\0{text}").as_bytes()).to_hex()[..32]
    )
}

/// The path of the recording, which is made unless the cache has it.
pub fn recording(text: &str, voice: &str) -> Result<PathBuf, SpeechError> {
    let is_name = voice.starts_with(|first: char| first.is_ascii_alphabetic())
        && voice.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-_".contains(&byte));
    if !is_name {
        return Err(SpeechError::InvalidVoice(voice.into()));
    }
    let folder = cache().ok_or(SpeechError::NoCacheFolder)?;
    let path = folder.join(&name(text, voice)[PREFIX.len()..]);
    if !path.is_file() {
        speak(text, voice, &folder, &path)?;
    }
    Ok(path)
}

fn cache() -> Option<PathBuf> {
    let given = std::env::var_os("XDG_CACHE_HOME").filter(|folder| !folder.is_empty());
    let base = given.map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cache")))?;
    Some(base.join("throng/speech"))
}

fn speak(text: &str, voice: &str, folder: &Path, path: &Path) -> Result<(), SpeechError> {
    let unwritable =
        |error: io::Error| SpeechError::Unwritable { folder: folder.to_owned(), error };
    std::fs::create_dir_all(folder).map_err(unwritable)?;
    // espeak-ng takes control characters for commands, and `[[` for the start of phonemes.
    let words = text.replace(char::is_control, " ").replace('[', "[ ");
    let mut input = tempfile::tempfile_in(folder).map_err(unwritable)?;
    writeln!(input, "{words}").and_then(|()| input.rewind()).map_err(unwritable)?;
    // The file is renamed once it is complete, so that another run never reads half of it.
    let made = tempfile::NamedTempFile::new_in(folder).map_err(unwritable)?;
    let mut espeak = Command::new("espeak-ng");
    espeak.args(["--stdin", "-b", "1", "-v", voice, "-w"]).arg(made.path()).stdin(input);
    let ended = espeak.output().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => SpeechError::NotInstalled,
        _ => SpeechError::CannotRun(error),
    })?;
    if !ended.status.success() || made.path().metadata().map_err(unwritable)?.len() == 0 {
        let said = String::from_utf8_lossy(&ended.stderr);
        return Err(SpeechError::Failed { voice: voice.into(), stderr: said.trim().into() });
    }
    made.persist(path).map(drop).map_err(|failure| unwritable(failure.error))
}
