//! Where a run keeps its recording: `recorded/sent/OUTPUT/` and `recorded/found/OBSERVER/`, with a
//! manifest beside them.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

const RECORDING_FOLDER: &str = "recorded";
const MANIFEST: &str = "recording.json";
const VERSION: u32 = 1;
const PART_PREFIX: &str = "part-";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Sent,
    Found,
}

impl Side {
    fn folder(self) -> &'static str {
        if self == Self::Sent { "sent" } else { "found" }
    }
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    version: u32,
    /// Every agent has handed in all of its parts, and no observer's reading was impaired.
    complete: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum RecordingError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("its {MANIFEST} cannot be read: {0}")]
    BadManifest(#[from] serde_json::Error),
    #[error("it has version {0} of the format, and this release reads version {VERSION}")]
    NewerVersion(u32),
}

#[derive(Clone)]
pub struct RecordingFolder(PathBuf);

impl RecordingFolder {
    pub fn of_run(out: &Path) -> Self {
        Self(out.join(RECORDING_FOLDER))
    }

    /// Returns the recording that the folder of a table is part of, if any.
    pub fn around(table: &Path) -> Option<Self> {
        let folder = Self(table.join("../.."));
        folder.0.join(MANIFEST).is_file().then_some(folder)
    }

    pub fn table(&self, side: Side, name: &str) -> PathBuf {
        self.0.join(side.folder()).join(name)
    }

    /// `label` tells the part from the table's others.
    pub fn write_part(
        &self,
        side: Side,
        name: &str,
        label: &str,
        content: &[u8],
    ) -> io::Result<()> {
        let table = self.table(side, name);
        fs::create_dir_all(&table)?;
        fs::write(table.join(format!("{PART_PREFIX}{label}.parquet")), content)
    }

    /// Returns the parts of a table. Any other file in its folder is none.
    pub fn parts(&self, side: Side, name: &str) -> io::Result<Vec<PathBuf>> {
        own_parts(&self.table(side, name))
    }

    /// Returns the folders of all tables.
    fn tables(&self) -> Vec<PathBuf> {
        let sides = [Side::Sent, Side::Found].map(|side| self.0.join(side.folder()).read_dir());
        let entries = sides.into_iter().flatten().flatten().flatten();
        entries.map(|entry| entry.path()).filter(|path| path.is_dir()).collect()
    }

    /// Returns a file that a new recording would take for its own, though no run has left it.
    pub fn foreign_part(&self) -> Option<PathBuf> {
        let tables = if self.0.join(MANIFEST).is_file() { Vec::new() } else { self.tables() };
        tables.iter().flat_map(|table| own_parts(table)).flatten().next()
    }

    pub fn write_manifest(&self, complete: bool) -> io::Result<()> {
        fs::create_dir_all(&self.0)?;
        let manifest = serde_json::to_string(&Manifest { version: VERSION, complete })?;
        fs::write(self.0.join(MANIFEST), manifest + "\n")
    }

    pub fn is_complete(&self) -> Result<bool, RecordingError> {
        match serde_json::from_slice(&fs::read(self.0.join(MANIFEST))?)? {
            Manifest { version: VERSION, complete } => Ok(complete),
            Manifest { version, .. } => Err(RecordingError::NewerVersion(version)),
        }
    }

    /// Removes an earlier run's recording. Any file that is not part of one stays.
    pub fn clear(&self) -> io::Result<()> {
        if !self.0.join(MANIFEST).is_file() {
            return Ok(());
        }
        self.write_manifest(false)?;
        for table in self.tables() {
            own_parts(&table)?.iter().try_for_each(fs::remove_file)?;
            // A folder that still holds something is left as it is.
            let _ = fs::remove_dir(&table);
            let _ = table.parent().map(fs::remove_dir);
        }
        fs::remove_file(self.0.join(MANIFEST))?;
        let _ = fs::remove_dir(&self.0);
        Ok(())
    }
}

fn own_parts(table: &Path) -> io::Result<Vec<PathBuf>> {
    let mut parts = parts_in(table)?;
    parts.retain(|path| {
        path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PART_PREFIX))
    });
    Ok(parts)
}

/// Returns the Parquet files in a table's folder, in order of name.
pub fn parts_in(table: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = table.read_dir()?.map(|entry| Ok(entry?.path()));
    let mut parts = entries.collect::<io::Result<Vec<_>>>()?;
    parts.retain(|path| path.extension().is_some_and(|ending| ending == "parquet"));
    parts.sort();
    Ok(parts)
}
