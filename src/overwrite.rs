//! Keeps a command from replacing a file that it did not write.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::CommandError;

/// Fails if `path` has content that does not start with `beginning`, and so is not an earlier file
/// of this `kind`.
pub fn check_replaceable(path: &Path, kind: &str, beginning: &str) -> Result<(), CommandError> {
    let mut found = Vec::new();
    // A file that cannot be read is left for the writer to complain of.
    if path.is_file() {
        let _ = File::open(path)
            .and_then(|file| file.take(beginning.len() as u64).read_to_end(&mut found));
    }
    if found.is_empty() || found == beginning.as_bytes() {
        return Ok(());
    }
    Err(CommandError::bad_input(format!(
        "`{}` exists and is no earlier {kind}; choose another name, or remove it first",
        path.display()
    )))
}
