//! Keeps a bundle within its folder. A bundle is a scenario with its files, as it is submitted to a
//! coordinator.

use std::path::{Component, Path, PathBuf};

use crate::source::error::SourceError;
use crate::{Recipe, builtin};

/// Whether a path stays below the folder that it is relative to.
pub fn stays_inside(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// Takes out each `folder/..`, so that a file has one name wherever the bundle is.
pub(crate) fn normalised(name: &str) -> String {
    let mut parts = Vec::new();
    for part in Path::new(name).components().filter(|part| *part != Component::CurDir) {
        if part == Component::ParentDir && matches!(parts.last(), Some(Component::Normal(_))) {
            parts.pop();
        } else {
            parts.push(part);
        }
    }
    parts.iter().collect::<PathBuf>().display().to_string()
}

/// Returns the path of the file `name` in a bundle, or fails if it is outside `root`. `root` must
/// be a canonical path.
pub(crate) fn place_within(root: &Path, name: &str) -> Result<PathBuf, SourceError> {
    let is_link = match root.join(name).canonicalize() {
        _ if !stays_inside(Path::new(name)) => false,
        Ok(real) if !real.starts_with(root) => true,
        _ => return Ok(root.join(name)),
    };
    Err(SourceError::OutsideBundle { root: root.to_owned(), is_link })
}

/// A submitted recipe names a file outside its own folder.
#[derive(Debug, thiserror::Error)]
#[error("the bundle names `{0}`, which is outside its folder")]
pub struct EscapingName(String);

impl Recipe {
    /// Checks that a recipe from the network names no file outside its bundle.
    pub fn check_names(&self) -> Result<(), EscapingName> {
        let mut names = self.sources.keys().chain(self.files.keys()).chain([&self.main]);
        match names.find(|name| !stays_inside(Path::new(name.trim_start_matches(builtin::PREFIX))))
        {
            Some(name) => Err(EscapingName(name.clone())),
            None => Ok(()),
        }
    }
}
