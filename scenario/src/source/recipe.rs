//! All that a plan is compiled from, and the reading of it from disk or from a coordinator's copy.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use throng_contentmodels::table::Flaw;
use throng_contentmodels::{Input, Inputs, Nanos, is_recording, limits};

use crate::secrets::Secrets;
use crate::source::{bundle, speech};
use crate::{Sources, builtin};

/// The most text in one scenario file.
pub(crate) const SOURCE_BYTES: u64 = 16 << 20;
/// Also what ends a loop of links.
const FOLDER_DEPTH: usize = 16;

/// What the command line changes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Overrides {
    pub seed: Option<u64>,
    /// The seed if neither the scenario nor the command line gives one.
    pub spare_seed: u64,
    pub duration: Option<Nanos>,
    /// Params, and outputs' URLs, by name.
    pub set: Vec<(String, String)>,
    pub to: Vec<(String, String)>,
    /// Metrics, named as in thresholds, whose values the summary is to give.
    pub measure: Vec<String>,
    /// Variables of the environment whose values are masked as if `env()` had read them.
    pub secret_env: Vec<String>,
}

/// Small enough to survive a JSON reader that has only floats.
pub fn spare_seed() -> u64 {
    rand::random::<u64>() >> 16
}

/// Clients submit this as JSON, so a field is never removed or changed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Recipe {
    pub(crate) main: String,
    /// Its names are relative to one folder, and have no `..`.
    pub bundled: bool,
    pub overrides: Overrides,
    pub(crate) sources: BTreeMap<String, String>,
    /// The input files by name. Their content travels apart, in chunks.
    pub files: BTreeMap<String, FileId>,
    /// The recordings in each folder that was listed.
    folders: BTreeMap<String, Vec<String>>,
    pub(crate) env: BTreeMap<String, Option<String>>,
}

impl Recipe {
    /// Of one scenario file that came from the network, with no other file and no environment.
    pub fn of_text(name: &str, text: String, spare_seed: u64) -> Self {
        let (sources, overrides) =
            ([(name.into(), text)].into(), Overrides { spare_seed, ..Overrides::default() });
        Self { main: name.into(), bundled: true, overrides, sources, ..Self::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileId {
    pub size: u64,
    /// BLAKE3, in hexadecimal.
    pub hash: String,
}

/// Where a scenario's files and environment come from. It notes what is read.
pub(crate) struct Origin<'a> {
    /// A recipe with the place of each of its files, or `None` for this machine's own.
    shipped: Option<(&'a Recipe, &'a BTreeMap<String, PathBuf>)>,
    /// The folder that a bundle is read from.
    pub root: Option<PathBuf>,
    pub noted: Recipe,
    /// Where each input file is on this machine.
    pub places: BTreeMap<String, PathBuf>,
    /// The names of the source files, in the order of their numbers.
    order: Vec<String>,
}

impl<'a> Origin<'a> {
    pub fn new(
        main: &str,
        overrides: Overrides,
        shipped: Option<(&'a Recipe, &'a BTreeMap<String, PathBuf>)>,
    ) -> Self {
        let secret_env = overrides.secret_env.clone();
        let mut origin = Self {
            shipped,
            root: None,
            places: BTreeMap::new(),
            noted: Recipe {
                main: main.into(),
                overrides,
                bundled: shipped.is_some_and(|(recipe, _)| recipe.bundled),
                ..Recipe::default()
            },
            order: Vec::new(),
        };
        for variable in &secret_env {
            origin.env(variable);
        }
        origin
    }

    pub fn sources(&self) -> Sources {
        self.sources_with(&[])
    }

    /// `credentials` are those that the loaded scenario gives to its connectors.
    pub fn sources_with(&self, credentials: &[String]) -> Sources {
        let files = self.order.iter().map(|name| (name.clone(), self.noted.sources[name].clone()));
        let files: Vec<_> = files.collect();
        Sources { secrets: Secrets::find(&files, &self.noted, credentials).into(), files }
    }

    /// The full name of the file called `path` in source file `from`.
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
                    if self.noted.bundled { bundle::normalised(&name) } else { name }
                )
            }
            _ => path.to_owned(),
        }
    }

    fn on_disk(&self, name: &str) -> Result<PathBuf, String> {
        match (self.places.get(name), &self.root) {
            (Some(known), _) => Ok(known.clone()),
            (None, Some(root)) => bundle::place_within(root, name),
            (None, None) => Ok(name.into()),
        }
    }

    fn read_source(&self, name: &str) -> Result<String, String> {
        let file: Box<dyn Read> = match (self.shipped, name.strip_prefix(builtin::PREFIX)) {
            (Some((recipe, _)), _) if let Some(text) = recipe.sources.get(name) => {
                return Ok(text.clone());
            }
            (Some(_), None) => return Err(not_shipped()),
            (_, Some(name)) => Box::new(embedded(name)?),
            (None, None) => Box::new(File::open(self.on_disk(name)?).map_err(cause)?),
        };
        read_text(file, SOURCE_BYTES)
    }
}

/// The text of a scenario, a schema or the like, in UTF-8 or as its byte-order mark says.
pub fn read_text(file: impl Read, most_bytes: u64) -> Result<String, String> {
    let mut text = String::new();
    let mut decoded = encoding_rs_io::DecodeReaderBytes::new(file).take(most_bytes + 1);
    if decoded.read_to_string(&mut text).map_err(cause)? as u64 > most_bytes {
        return Err(format!("it is over the limit of {} MiB", most_bytes >> 20));
    }
    Ok(text)
}

fn embedded(name: &str) -> Result<&'static [u8], String> {
    builtin::find(name).map(|(_, content)| content).ok_or_else(|| {
        let known: Vec<_> = builtin::examples().chain(builtin::libraries()).collect();
        format!("nothing built in has that name; there are {}", known.join(", "))
    })
}

/// Adds the recordings in and below `folder`, each after `lead`. Hidden files are passed over.
fn list(folder: &Path, lead: &str, found: &mut Vec<String>) -> Result<(), String> {
    if lead.matches('/').count() > FOLDER_DEPTH {
        return Err(format!("its folders are nested more than {FOLDER_DEPTH} deep"));
    }
    for entry in folder.read_dir().map_err(cause)? {
        let path = entry.map_err(cause)?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with('.') {
            continue;
        } else if path.is_dir() {
            list(&path, &format!("{lead}{name}/"), found)?;
        } else if is_recording(&name) {
            found.push(format!("{lead}{name}"));
        }
        if found.len() > limits::RECORDINGS {
            return Err(format!("it has over {} recordings", limits::RECORDINGS));
        }
    }
    Ok(())
}

fn not_shipped() -> String {
    "it did not come with the scenario".into()
}

fn cause(error: io::Error) -> String {
    match error.kind() {
        io::ErrorKind::NotFound => "there is no such file".into(),
        io::ErrorKind::InvalidData => "it is not UTF-8 text; save it as UTF-8".into(),
        _ => error.to_string(),
    }
}

impl Inputs for Origin<'_> {
    fn source(&mut self, path: &str, from: u32) -> Result<(u32, String), String> {
        let name = self.resolve(path, from);
        if !self.order.contains(&name) {
            if !self.noted.sources.contains_key(&name) {
                self.noted.sources.insert(name.clone(), self.read_source(&name)?);
            }
            self.order.push(name.clone());
        }
        let number = self.order.iter().position(|known| *known == name).unwrap_or_default();
        Ok((number as u32, self.noted.sources[&name].clone()))
    }

    fn find(&mut self, path: &str, from: u32) -> Result<Arc<dyn Input>, String> {
        let name = self.resolve(path, from);
        if let Some(content) = name.strip_prefix(builtin::PREFIX).map(embedded).transpose()? {
            return Ok(Arc::new(Embedded { name, content }));
        }
        let path = match self.shipped {
            Some((_, places)) => places.get(&name).ok_or_else(not_shipped)?.clone(),
            None => self.on_disk(&name)?,
        };
        if !self.noted.files.contains_key(&name) {
            if !path.metadata().map_err(cause)?.is_file() {
                return Err("it is not an ordinary file".into());
            }
            let mut hasher = blake3::Hasher::new();
            File::open(&path)
                .and_then(|file| hasher.update_reader(file).map(drop))
                .map_err(cause)?;
            let id = FileId { size: hasher.count(), hash: hasher.finalize().to_string() };
            self.noted.files.insert(name.clone(), id);
            self.places.insert(name.clone(), path.clone());
        }
        Ok(Arc::new(OnDisk { name, path }))
    }

    fn recordings(&mut self, path: &str, from: u32) -> Result<Option<Vec<String>>, String> {
        let name = self.resolve(path, from);
        let found = match self.shipped {
            Some((recipe, _)) => recipe.folders.get(&name).cloned(),
            None if self.noted.folders.contains_key(&name) => {
                self.noted.folders.get(&name).cloned()
            }
            None if self.on_disk(&name)?.is_dir() => {
                let mut found = Vec::new();
                list(&self.on_disk(&name)?, "", &mut found)?;
                found.sort_unstable();
                Some(found)
            }
            None => None,
        };
        self.noted.folders.extend(found.clone().map(|found| (name, found)));
        Ok(found)
    }

    fn speak(&mut self, text: &str, voice: &str) -> Result<String, String> {
        let name = speech::name(text, voice);
        if self.shipped.is_none() {
            self.places.insert(name.clone(), speech::recording(text, voice)?);
        }
        Ok(name)
    }

    fn env(&mut self, name: &str) -> Option<String> {
        let value = match self.shipped {
            Some((recipe, _)) => recipe.env.get(name).cloned().flatten(),
            None => std::env::var(name).ok(),
        };
        self.noted.env.insert(name.to_owned(), value.clone());
        value
    }
}

struct Embedded {
    name: String,
    content: &'static [u8],
}

impl Input for Embedded {
    fn name(&self) -> &str {
        &self.name
    }

    fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(self.content))
    }
}

pub(crate) struct OnDisk {
    pub name: String,
    pub path: PathBuf,
}

impl OnDisk {
    /// A table that the command line names.
    pub fn at(path: &str) -> Result<Self, Flaw> {
        match Path::new(path).metadata() {
            Ok(file) if file.is_file() => Ok(Self { name: path.into(), path: path.into() }),
            Ok(_) => Err(Flaw::whole(
                "it is not a regular file",
                "save it as one, since it is read twice",
            )),
            Err(error) => Err(Flaw::whole(cause(error), "check the path")),
        }
    }
}

impl Input for OnDisk {
    fn name(&self) -> &str {
        &self.name
    }

    fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(File::open(&self.path)?))
    }
}
