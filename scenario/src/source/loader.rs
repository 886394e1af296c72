//! Gives the compiler its files and environment variables, and records each one in a recipe. On an
//! agent, they come from the recipe that the coordinator sent.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use throng_contentmodels::{Input, InputError, Inputs};

use crate::secrets::Secrets;
use crate::source::error::SourceError;
use crate::source::files::{Embedded, OnDisk, SOURCE_BYTES, embedded, list_recordings, read_text};
use crate::source::recipe::{FileId, Overrides, Recipe};
use crate::source::{bundle, speech};
use crate::{Sources, builtin};

/// Reads a scenario's files and environment variables, and records them in `recipe`.
pub(crate) struct SourceLoader<'a> {
    /// The recipe to read from, with the local path of each of its files. With `None`, this
    /// machine's own files and environment are read.
    shipped: Option<(&'a Recipe, &'a BTreeMap<String, PathBuf>)>,
    /// The folder that a bundle is read from.
    pub root: Option<PathBuf>,
    pub recipe: Recipe,
    /// Where each input file is on this machine.
    pub places: BTreeMap<String, PathBuf>,
    /// The names of the source files, in the order of their numbers.
    order: Vec<String>,
}

impl<'a> SourceLoader<'a> {
    pub fn new(
        main: &str,
        overrides: Overrides,
        shipped: Option<(&'a Recipe, &'a BTreeMap<String, PathBuf>)>,
    ) -> Self {
        let secret_env = overrides.secret_env.clone();
        let mut loader = Self {
            shipped,
            root: None,
            places: BTreeMap::new(),
            recipe: Recipe {
                main: main.into(),
                overrides,
                bundled: shipped.is_some_and(|(recipe, _)| recipe.bundled),
                ..Recipe::default()
            },
            order: Vec::new(),
        };
        for variable in &secret_env {
            loader.env(variable);
        }
        loader
    }

    pub fn sources(&self) -> Sources {
        self.sources_with(&[])
    }

    /// Returns the sources that were read, with their secrets. `credentials` are those that the
    /// scenario gives to its connectors.
    pub fn sources_with(&self, credentials: &[String]) -> Sources {
        let files = self.order.iter().map(|name| (name.clone(), self.recipe.sources[name].clone()));
        let files: Vec<_> = files.collect();
        Sources { secrets: Secrets::find(&files, &self.recipe, credentials).into(), files }
    }

    /// Resolves `path` relative to the source file with the number `from`.
    fn resolve(&self, path: &str, from: u32) -> String {
        match self.order.get(from as usize) {
            Some(naming)
                if !path.starts_with(builtin::PREFIX) && !path.starts_with(speech::PREFIX) =>
            {
                let (prefix, naming) = naming.split_at(
                    naming.strip_prefix(builtin::PREFIX).map_or(0, |_| builtin::PREFIX.len()),
                );
                let name = Path::new(naming).with_file_name("").join(path).display().to_string();
                format!(
                    "{prefix}{}",
                    if self.recipe.bundled { bundle::normalised(&name) } else { name }
                )
            }
            _ => path.to_owned(),
        }
    }

    fn on_disk(&self, name: &str) -> Result<PathBuf, SourceError> {
        match (self.places.get(name), &self.root) {
            (Some(known), _) => Ok(known.clone()),
            (None, Some(root)) => bundle::place_within(root, name),
            (None, None) => Ok(name.into()),
        }
    }

    fn read_source(&self, name: &str) -> Result<String, SourceError> {
        let file: Box<dyn Read> = match (self.shipped, name.strip_prefix(builtin::PREFIX)) {
            (Some((recipe, _)), _) if let Some(text) = recipe.sources.get(name) => {
                return Ok(text.clone());
            }
            (Some(_), None) => return Err(SourceError::NotInRecipe),
            (_, Some(name)) => Box::new(embedded(name)?),
            (None, None) => Box::new(File::open(self.on_disk(name)?)?),
        };
        read_text(file, SOURCE_BYTES)
    }
}

impl Inputs for SourceLoader<'_> {
    fn source(&mut self, path: &str, from: u32) -> Result<(u32, String), InputError> {
        let name = self.resolve(path, from);
        if !self.order.contains(&name) {
            if !self.recipe.sources.contains_key(&name) {
                self.recipe.sources.insert(name.clone(), self.read_source(&name)?);
            }
            self.order.push(name.clone());
        }
        let number = self.order.iter().position(|known| *known == name).unwrap_or_default();
        Ok((number as u32, self.recipe.sources[&name].clone()))
    }

    fn find(&mut self, path: &str, from: u32) -> Result<Arc<dyn Input>, InputError> {
        let name = self.resolve(path, from);
        if let Some(content) = name.strip_prefix(builtin::PREFIX).map(embedded).transpose()? {
            return Ok(Arc::new(Embedded { name, content }));
        }
        let path = match self.shipped {
            Some((_, places)) => places.get(&name).ok_or(SourceError::NotInRecipe)?.clone(),
            None => self.on_disk(&name)?,
        };
        if !self.recipe.files.contains_key(&name) {
            if !path.metadata().map_err(SourceError::from)?.is_file() {
                return Err(SourceError::NotAFile.into());
            }
            let mut hasher = blake3::Hasher::new();
            File::open(&path)
                .and_then(|file| hasher.update_reader(file).map(drop))
                .map_err(SourceError::from)?;
            let id = FileId { size: hasher.count(), hash: hasher.finalize().to_string() };
            self.recipe.files.insert(name.clone(), id);
            self.places.insert(name.clone(), path.clone());
        }
        Ok(Arc::new(OnDisk { name, path }))
    }

    fn recordings(&mut self, path: &str, from: u32) -> Result<Option<Vec<String>>, InputError> {
        let name = self.resolve(path, from);
        let found = match self.shipped {
            Some((recipe, _)) => recipe.folders.get(&name).cloned(),
            None if self.recipe.folders.contains_key(&name) => {
                self.recipe.folders.get(&name).cloned()
            }
            None if self.on_disk(&name)?.is_dir() => {
                let mut found = Vec::new();
                list_recordings(&self.on_disk(&name)?, "", &mut found)?;
                found.sort_unstable();
                Some(found)
            }
            None => None,
        };
        self.recipe.folders.extend(found.clone().map(|found| (name, found)));
        Ok(found)
    }

    fn speak(&mut self, text: &str, voice: &str) -> Result<String, InputError> {
        let name = speech::name(text, voice);
        if self.shipped.is_none() {
            let path = speech::recording(text, voice)?;
            self.places.insert(name.clone(), path);
        }
        Ok(name)
    }

    fn env(&mut self, name: &str) -> Option<String> {
        let value = match self.shipped {
            Some((recipe, _)) => recipe.env.get(name).cloned().flatten(),
            None => std::env::var(name).ok(),
        };
        self.recipe.env.insert(name.to_owned(), value.clone());
        value
    }
}
