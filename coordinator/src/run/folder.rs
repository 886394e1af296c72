//! A run's folder: one run at a time has it, and it never shows the verdict of an earlier one.

use std::collections::HashSet;
use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::RunError;
use super::protected::FileIdentity;

/// Holds locks on the folder and on the run's files. They end with it, or with the process.
pub struct RunFolder {
    path: PathBuf,
    locks: Vec<File>,
    locked_files: HashSet<FileIdentity>,
}

impl RunFolder {
    /// Makes the folder if need be. Fails if another run has it.
    pub fn claim(path: &Path) -> Result<Self, RunError> {
        let folder = fs::create_dir_all(path)
            .and_then(|()| File::open(path))
            .map_err(|error| RunError::Out(path.into(), error))?;
        let mut claimed =
            Self { path: path.into(), locks: Vec::new(), locked_files: HashSet::new() };
        claimed.lock(folder, path)?;
        Ok(claimed)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A file system that has no locks is used without them.
    fn lock(&mut self, file: File, path: &Path) -> Result<(), RunError> {
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(RunError::InUse(path.into()));
        }
        self.locks.push(file);
        Ok(())
    }

    /// Locks a file that the run will write, if it exists. Runs with different folders can still
    /// name one file, by an absolute path or with one folder inside the other.
    pub(super) fn lock_file(&mut self, path: &Path) -> Result<(), RunError> {
        let Some(identity @ FileIdentity::Existing { .. }) = FileIdentity::of(path) else {
            return Ok(());
        };
        match File::open(path) {
            Ok(file) if self.locked_files.insert(identity) => self.lock(file, path),
            _ => Ok(()),
        }
    }

    /// As `lock_file`, and makes the file if it is missing. If that fails, its writer will say why.
    pub(super) fn create_and_lock_file(&mut self, path: &Path) -> Result<(), RunError> {
        if !path.exists() {
            let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
            let _ = folder.and_then(|()| File::options().append(true).create(true).open(path));
        }
        self.lock_file(path)
    }

    /// Removes what an earlier run has left under this name.
    pub fn remove(&self, name: &str) -> Result<(), RunError> {
        let path = self.path.join(name);
        match fs::remove_file(&path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(RunError::Out(path, error)),
            _ => Ok(()),
        }
    }

    /// Begins a file of the folder. A link or a pipe of that name is written through.
    pub fn draft(&self, name: &str) -> io::Result<Draft> {
        let path = self.path.join(name);
        if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
            return Ok(Draft { file: File::create(&path)?, temporary: None, path });
        }
        let folder = path.parent().unwrap_or(&self.path);
        fs::create_dir_all(folder)?;
        let (file, temporary) = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)?
            .into_parts();
        Ok(Draft { file, temporary: Some(temporary), path })
    }

    /// Writes a file whole or not at all.
    pub fn write(&self, name: &str, content: &str) -> io::Result<()> {
        let mut draft = self.draft(name)?;
        draft.append(content.as_bytes())?;
        draft.publish()
    }
}

/// A file that gets its name only once it is whole. Dropping it removes it.
pub struct Draft {
    file: File,
    temporary: Option<TempPath>,
    path: PathBuf,
}

impl Draft {
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all(bytes)
    }

    pub fn publish(self) -> io::Result<()> {
        self.temporary.map_or(Ok(()), |temporary| Ok(temporary.persist(&self.path)?))
    }
}
