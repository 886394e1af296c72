//! `throng import`

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indicatif::HumanCount;
use throng_contentmodels::{Key, Problem, Syntax, Takes};
use throng_scenario::Document;
use throng_warehouse::{ImportOutcome, ImportSettings};

use crate::args::warehouse::{WarehouseArg, run_in};
use crate::console;
use crate::error::CommandError;

const FOLDER_DEPTH: usize = 16;
const PROFILE_KEYS: &[Key] = &[
    Key::required("version", Takes::Scalar, "the profile's format, which is 1"),
    Key::required(
        "files",
        Takes::Anything,
        "settings, by the pattern of the files that they are for",
    ),
];

/// Store monitors' logs beside a run: sar, iostat, vmstat, mpstat, pidstat, dstat, access logs, CSV, YCSB or any table
#[derive(clap::Args)]
#[command(after_help = "Example: throng import sar.txt logs/ --run latest")]
pub struct Import {
    /// Files, or folders of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A stored run's id, name or folder, or `latest`. Any other name makes a run of its own
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    run: String,
    /// Make a run of this name, even if it is near the name of a stored one
    #[arg(long)]
    new: bool,
    /// Settings for each kind of file, and the hosts that they are from
    #[arg(long, value_name = "FILE")]
    profile: Option<String>,
    /// Import nothing if any line would be left out
    #[arg(long)]
    strict: bool,
    /// The machine that the logs are from [default: as each says, or else the file's name]
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// What a log measures [default: as it says, or the file's stem]
    #[arg(long, value_name = "NAME")]
    resource: Option<String>,
    /// day-first or month-first, for a date such as 04/08/17
    #[arg(long, value_name = "ORDER")]
    dates: Option<String>,
    /// The zone of times that name none [default: this machine's]
    #[arg(long, allow_hyphen_values = true)]
    zone: Option<String>,
    /// When a log with no dates began [default: with the run]
    #[arg(long, value_name = "TIME")]
    start: Option<String>,
    /// The time between the rows of a log with no times [default: 1s]
    #[arg(long, value_name = "D")]
    interval: Option<String>,
    /// Of times that are plain numbers
    #[arg(long)]
    unit: Option<String>,
    /// One character, `tab` or `space`
    #[arg(long)]
    separator: Option<String>,
    /// . or ,
    #[arg(long, value_name = "MARK")]
    decimal: Option<String>,
    /// A column to leave out. It may be repeated
    #[arg(long, value_name = "COLUMN")]
    ignore: Vec<String>,
    #[command(flatten)]
    warehouse: WarehouseArg,
}

/// A pattern of paths, with its keys and values.
type Rule = (String, Vec<(String, String)>);

impl Import {
    pub fn execute(self) -> Result<(), CommandError> {
        let rules = self
            .profile
            .as_deref()
            .map(|path| Document::open(path)?.read(|_, profile| rules(profile)))
            .transpose()?;
        let mut paths = Vec::new();
        for path in &self.files {
            list(path, 0, &mut paths).map_err(|error| {
                CommandError::bad_input(format!("cannot read `{}`: {error}", path.display()))
            })?;
        }
        let is_profile = |path: &PathBuf| {
            self.profile
                .as_ref()
                .is_some_and(|own| Path::new(own).canonicalize().ok() == path.canonicalize().ok())
        };
        paths.retain(|path| !is_profile(path));
        if paths.is_empty() {
            return Err(CommandError::bad_input("there are no files to import"));
        }
        let logs = paths.iter().zip(distinct_paths(&paths)).map(|(path, distinct_path)| {
            let mut settings = self.settings(path, rules.as_deref().unwrap_or_default())?;
            settings.distinct_path = distinct_path;
            Ok((path.clone(), settings))
        });
        let logs: Vec<_> = logs.collect::<Result<_, CommandError>>()?;
        let place = self.warehouse.place()?;
        let run = run_in(&self.run);
        if !self.new {
            place.check_run_name(&run)?;
        }
        let (run, outcomes) = place.import(&run, &logs, self.strict)?;
        logs.iter().zip(&outcomes).for_each(|((path, _), outcome)| print_outcome(path, outcome));
        console::eprint(&format!(
            "{} values added to run {run}",
            HumanCount(outcomes.iter().map(|one| one.values).sum())
        ));
        Ok(())
    }

    /// Returns a file's settings: those of every rule that matches its path, in order, and then
    /// those of the flags.
    fn settings(&self, path: &Path, rules: &[Rule]) -> Result<ImportSettings, CommandError> {
        let Self { host, resource, dates, zone, start, interval, unit, separator, decimal, .. } =
            self;
        let flags = ImportSettings::KEYS
            .into_iter()
            .zip([host, resource, dates, zone, start, interval, unit, separator, decimal]);
        let flags = flags
            .filter_map(|(key, value)| Some((key, value.as_ref()?)))
            .chain(self.ignore.iter().map(|column| ("ignore", column)));
        let whole = format!("/{}", path.display());
        let mut settings = ImportSettings::default();
        let own = rules
            .iter()
            .filter(|(pattern, _)| matches(&format!("*/{pattern}"), &whole))
            .flat_map(|(_, pairs)| pairs);
        for (key, value) in own.map(|(key, value)| (&**key, value)).chain(flags) {
            settings.set(key, value).map_err(|wanted| {
                CommandError::bad_input(format!("`--{key}` is `{value}`; write {wanted}"))
            })?;
        }
        Ok(settings)
    }
}

/// For each file that shares its name with another, the shortest end of its path that no other has.
fn distinct_paths(paths: &[PathBuf]) -> Vec<Option<String>> {
    let endings = |path: &Path| {
        let parts = Vec::from_iter(path.iter());
        Vec::from_iter((0..parts.len()).rev().map(|from| PathBuf::from_iter(&parts[from..])))
    };
    let mut counts = HashMap::<PathBuf, usize>::new();
    for ending in paths.iter().flat_map(|path| endings(path)) {
        *counts.entry(ending).or_default() += 1;
    }
    let distinct = |path: &PathBuf| {
        let ending = endings(path).into_iter().find(|ending| counts[ending] == 1)?;
        (ending.iter().count() > 1).then(|| ending.display().to_string())
    };
    paths.iter().map(distinct).collect()
}

/// Whether `text` matches a pattern in which `*` stands for any text.
fn matches(pattern: &str, text: &str) -> bool {
    let (lead, last) = pattern.rsplit_once('*').unwrap_or(("", pattern));
    let before = text.strip_suffix(last);
    before
        .and_then(|before| {
            lead.split('*').try_fold(before, |rest, part| Some(rest.split_once(part)?.1))
        })
        .is_some()
}

fn rules(profile: &Syntax) -> Result<Vec<Rule>, Problem> {
    let fields = profile.fields(PROFILE_KEYS)?;
    let keys = ImportSettings::KEYS.map(|name| Key::optional(name, Takes::Anything, ""));
    let rule = |(pattern, body): &(Syntax, Syntax)| {
        let mut pairs = Vec::new();
        body.fields(&keys)?;
        for (key, values) in body.entries()? {
            for value in values.one_or_many() {
                let text = value.scalar().ok_or("a plain value").and_then(|text| {
                    ImportSettings::default().set(key.name(), text).map(|()| text)
                });
                pairs.push((
                    key.name().into(),
                    text.map_err(|wanted| value.problem(format!("expected {wanted}")))?.into(),
                ));
            }
        }
        Ok((pattern.name().into(), pairs))
    };
    fields.entries("files")?.iter().map(rule).collect()
}

/// Adds the files in and below `path` to `found`. Within a folder, hidden files and empty files are
/// skipped.
fn list(path: &Path, depth: usize, found: &mut Vec<PathBuf>) -> std::io::Result<()> {
    let file = path.metadata()?;
    if file.is_file() {
        found.extend((depth == 0 || file.len() > 0).then(|| path.into()));
        return Ok(());
    } else if !file.is_dir() || depth > FOLDER_DEPTH {
        return Err(std::io::Error::other(format!(
            "a log is read more than once, so it is an ordinary file, at most {FOLDER_DEPTH} folders deep"
        )));
    }
    let mut entries: Vec<_> =
        path.read_dir()?.map(|entry| entry.map(|entry| entry.path())).collect::<Result<_, _>>()?;
    entries.sort();
    entries
        .iter()
        .filter(|entry| !entry.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b"."))
        .try_for_each(|entry| list(entry, depth + 1, found))
}

fn print_outcome(
    path: &Path,
    ImportOutcome { values, series, skipped_lines, skipped_count, notes, is_repeat, replaces }: &ImportOutcome,
) {
    let name = path.display();
    if *is_repeat {
        return console::eprint(&format!("{name}: the run has it already"));
    }
    let replaces = if *replaces { ", in place of its earlier import" } else { "" };
    console::eprint(&format!(
        "{name}: {} values in {series} series{replaces}",
        HumanCount(*values)
    ));
    notes.iter().for_each(|note| console::eprint(&format!("note: {name}: {note}")));
    skipped_lines.iter().for_each(|(line, doubt)| {
        console::eprint(&format!("warning: {name}:{line}: left out, as {doubt}"))
    });
    if *skipped_count > 0 {
        console::eprint(&format!(
            "warning: {name}: {skipped_count} left out in all; a `--profile` with `rows`, `headers` or `skip` settles them"
        ));
    }
}
