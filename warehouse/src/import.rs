//! Monitors' logs into samples.

mod access;
mod cells;
mod groups;
mod header;
mod overview;
mod quoting;
mod settings;
mod sorter;
mod stamps;
mod table;
mod ycsb;

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use throng_contentmodels::Nanos;
use throng_contentmodels::table::{Flaw, shown};

use self::overview::{Assumed, Overview};
use self::quoting::Joiner;
pub use self::settings::Settings;
use crate::imports::Shelves;

const LINE_BYTES: u64 = 1 << 20;
/// What a file's format is told from.
const HEAD_BYTES: u64 = 64 << 10;
const SERIES: usize = 50_000;
const LISTED_DOUBTS: usize = 20;
/// Values are stored so many at a time, in order of their series.
const BATCH: usize = 200_000;

#[derive(Default)]
pub struct Outcome {
    pub values: u64,
    pub series: usize,
    /// The first of the lines that were left out, each with its number, and how many there are.
    pub doubts: Vec<(u64, String)>,
    pub doubted: u64,
    /// What was assumed.
    pub notes: Vec<String>,
    /// The run had it already, so nothing was added.
    pub is_repeat: bool,
    /// It takes the place of an import of the same file, which has grown or has other settings.
    pub replaces: bool,
}

struct Log<'a> {
    path: &'a Path,
    /// It may still be growing, and every reading must see the same.
    size: u64,
    settings: &'a Settings,
    head: String,
    line_end: u8,
}

fn unreadable(error: std::io::Error) -> Flaw {
    Flaw::whole(format!("it cannot be read: {error}"), "check that it is a text file, in UTF-8")
}

impl Log<'_> {
    fn text(&self) -> Result<impl BufRead, Flaw> {
        let file = File::open(self.path).map_err(unreadable)?.take(self.size);
        let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new()
            .encoding(Some(encoding_rs::UTF_8))
            .bom_override(true)
            .build(file);
        Ok(BufReader::new(decoded))
    }

    fn each_line(&self, mut visit: impl FnMut(u64, &str) -> Result<(), Flaw>) -> Result<(), Flaw> {
        let (mut text, mut line) = (self.text()?, Vec::new());
        for number in 1.. {
            line.clear();
            match (&mut text)
                .take(LINE_BYTES)
                .read_until(self.line_end, &mut line)
                .map_err(unreadable)? as u64
            {
                0 => break,
                LINE_BYTES => {
                    return Err(Flaw::at(
                        number,
                        "the line passes the limit of 1 MiB",
                        "check that this is a log",
                    ));
                }
                _ => {
                    let line = str::from_utf8(&line).unwrap_or_default();
                    let line = line.trim_end_matches(['\r', '\n']);
                    // Columns are lined up by their bytes, and a page's no-break space has two.
                    match line.contains('\u{a0}') {
                        true => visit(number, &line.replace('\u{a0}', " "))?,
                        false => visit(number, line)?,
                    }
                }
            }
        }
        Ok(())
    }

    /// Like `each_line`, but with a separator a row may have line breaks in its quoted cells.
    fn each_row(
        &self,
        separator: Option<u8>,
        mut visit: impl FnMut(u64, &str) -> Result<(), Flaw>,
    ) -> Result<(), Flaw> {
        let Some(mut joiner) = separator.map(Joiner::new) else { return self.each_line(visit) };
        self.each_line(|number, line| {
            let is_left_out = self.settings.skips(number, line) || line.starts_with("# ");
            if is_left_out && !joiner.is_within_a_row() {
                return visit(number, line);
            }
            joiner.push(number, line)?.map_or(Ok(()), |(first, row)| visit(first, row))
        })?;
        joiner.finish()
    }

    /// What stands for its machine where nothing names that, so that two machines' logs are never
    /// taken for one.
    fn stand_in_host(&self) -> String {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        match (&self.settings.distinct_path, self.settings.namesake_id) {
            (Some(path), _) => path.clone(),
            (None, Some(id)) => format!("{name} #{:06x}", id & 0xff_ffff),
            (None, None) => name.into(),
        }
    }

    /// The name of what it measures, where it does not say.
    fn resource(&self) -> &str {
        self.settings
            .resource
            .as_deref()
            .or_else(|| self.path.file_stem()?.to_str())
            .unwrap_or("log")
    }
}

struct Names<'a> {
    /// Empty if the log does not say.
    host: &'a str,
    resource: &'a str,
    instance: &'a str,
    metric: &'a str,
}

pub(crate) struct Series {
    /// The host, resource, instance and metric.
    pub names: [String; 4],
    pub overview: Overview,
}

/// Where a log's values go as they are read.
struct Reading<'a, 'b> {
    host: Option<&'a str>,
    stand_in_host: String,
    /// What is assumed of the times of the row that is being read.
    assumed: Assumed,
    series: Vec<Series>,
    known: HashMap<[String; 4], usize>,
    /// Each with its series and its time.
    batch: Vec<(usize, Nanos, f64)>,
    shelves: &'a mut Shelves<'b>,
    outcome: Outcome,
}

impl Reading<'_, '_> {
    fn series(
        &mut self,
        line: u64,
        Names { host, resource, instance, metric }: Names,
    ) -> Result<usize, Flaw> {
        let host = if host.is_empty() { &self.stand_in_host } else { host };
        let names = [self.host.unwrap_or(host), resource, instance, metric].map(String::from);
        let id = *self.known.entry(names.clone()).or_insert(self.series.len());
        if id >= SERIES {
            let cause = format!(
                "the log passes the limit of {SERIES} series, at the instance {}",
                shown(instance)
            );
            return Err(Flaw::at(
                line,
                cause,
                "name the columns that identify rows, and not things, with `--ignore`",
            ));
        }
        self.series
            .extend((id == self.series.len()).then(|| Series { names, overview: Overview::new() }));
        Ok(id)
    }

    #[inline]
    fn add(&mut self, series: usize, time: Nanos, value: f64) -> Result<(), Flaw> {
        self.batch.push((series, time, value));
        self.series[series].overview.assumed = self.assumed;
        if self.batch.len() >= BATCH { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), Flaw> {
        self.batch.sort_by_key(|(series, ..)| *series);
        self.batch
            .iter()
            .for_each(|(series, time, value)| self.series[*series].overview.add(*time, *value));
        self.outcome.values += self.batch.len() as u64;
        let stored = self.shelves.store(&self.series, &self.batch);
        self.batch.clear();
        stored.map_err(|problem| {
            Flaw::whole(format!("the warehouse {problem}"), "nothing was imported")
        })
    }

    fn doubt(&mut self, number: u64, cause: &str, line: &str) {
        self.outcome.doubted += 1;
        if self.outcome.doubts.len() < LISTED_DOUBTS {
            self.outcome.doubts.push((number, format!("{cause}: {}", shown(line.trim()))));
        }
    }
}

pub(crate) fn read(
    path: &Path,
    size: u64,
    settings: &Settings,
    shelves: &mut Shelves,
) -> Result<(Outcome, Vec<Series>), Flaw> {
    let (mut log, mut head) =
        (Log { path, size, settings, head: String::new(), line_end: b'\n' }, Vec::new());
    log.text()?.take(HEAD_BYTES).read_to_end(&mut head).map_err(unreadable)?;
    if head.contains(&0) {
        return Err(Flaw::whole(
            "it is not text",
            "unpack it, or for one of sar's own files import what `sar -A -f FILE` prints",
        ));
    }
    log.line_end = if head.contains(&b'\r') && !head.contains(&b'\n') { b'\r' } else { b'\n' };
    log.head = String::from_utf8_lossy(&head).replace(char::from(log.line_end), "\n");
    let (series, known, batch, outcome) = Default::default();
    let mut reading = Reading {
        host: settings.host.as_deref(),
        stand_in_host: log.stand_in_host(),
        assumed: Assumed::default(),
        series,
        known,
        batch,
        shelves,
        outcome,
    };
    match &log.head {
        head if access::is_one(head) => access::read(&log, &mut reading)?,
        head if ycsb::is_one(head) => ycsb::read(&log, &mut reading)?,
        _ => table::read(&log, &mut reading)?,
    }
    reading.flush()?;
    let Reading { mut outcome, series, .. } = reading;
    if series.iter().any(|one| one.overview.assumed.start) {
        let note = "it does not say when it began, so it is drawn from the run's start; `--start` says otherwise";
        outcome.notes.push(note.into());
    }
    if series.iter().any(|one| one.overview.assumed.interval) {
        let note = "it has no times, so its rows are taken to be a second apart; `--interval` says otherwise";
        outcome.notes.push(note.into());
    }
    match outcome.doubts.first() {
        _ if outcome.values > 0 => Ok((Outcome { series: series.len(), ..outcome }, series)),
        Some((line, doubt)) => Err(Flaw::at(
            *line,
            format!("no row could be read; {doubt}"),
            "settle that with a profile's `rows`, `headers` or `skip`",
        )),
        None => Err(Flaw::whole(
            "it has no numbers under a header",
            "check that this is a log, or name its `headers` in a profile",
        )),
    }
}
