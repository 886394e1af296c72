//! The rules of a scenario that is submitted to a coordinator: all of it lies within one folder.

use std::path::{Component, Path, PathBuf};

use throng_contentmodels::Problem;

use crate::{Destination, LoadError, Observer, Recipe, Scenario, builtin};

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

/// Where the file called `name` is. `root` has no links in it.
pub(crate) fn place_within(root: &Path, name: &str) -> Result<PathBuf, String> {
    let how = match root.join(name).canonicalize() {
        _ if !stays_inside(Path::new(name)) => "it is",
        Ok(real) if !real.starts_with(root) => "it is a link to something",
        _ => return Ok(root.join(name)),
    };
    Err(format!(
        "{how} outside the folder that is submitted, {}; copy it there, or pass a wider `--root`",
        root.display()
    ))
}

impl Recipe {
    /// Checks a recipe that came from the network.
    pub fn check_names(&self) -> Result<(), String> {
        let mut names = self.sources.keys().chain(self.files.keys()).chain([&self.main]);
        match names.find(|name| !stays_inside(Path::new(name.trim_start_matches(builtin::PREFIX))))
        {
            Some(name) => Err(format!("the bundle names `{name}`, which is outside its folder")),
            None => Ok(()),
        }
    }
}

impl Scenario {
    /// Checks that it writes no file outside its run's folder.
    pub fn check_confined(&self) -> Result<(), LoadError> {
        let is_relative =
            |observer: &&Observer| observer.source.path().is_some_and(Path::is_relative);
        if let Some(observer) = self.observers.iter().find(is_relative) {
            let problem =
                Problem::new(observer.span, "on a cluster, an observer's file is on its agent")
                    .hint("write its whole path, and start that agent with `--allow file:FOLDER`");
            return Err(LoadError { problem, sources: Box::new(self.sources.clone()) });
        }
        let escapes = |path: &Path| !stays_inside(path) || path.to_string_lossy().starts_with('.');
        // A store's whole path is for its agent to allow.
        let folder = |to: &'_ Destination| {
            to.target.folder().is_some_and(|path| path.is_relative() && escapes(path))
        };
        match self.destinations.iter().find(|to| to.target.path().is_some_and(escapes) || folder(to)) {
            Some(to) => Err(LoadError {
                problem: Problem::new(to.span, format!("`{}` is outside the run's folder, or hidden", to.target))
                    .hint("on a coordinator, write a relative path with no `..`; `--out` says where it is fetched to"),
                sources: Box::new(self.sources.clone()),
            }),
            None => Ok(()),
        }
    }
}
