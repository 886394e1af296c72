//! Collects the values that a parser finds in a log, sorts them into series, and passes them to the
//! writer in batches.

use std::collections::HashMap;

use throng_contentmodels::Nanos;
use throng_contentmodels::table::{TableError, shown};

use super::overview::{Assumed, Overview, Series};
use super::writer::ImportWriter;

const SERIES: usize = 50_000;

const LISTED_SKIPPED_LINES: usize = 20;

/// How many values are collected before they are sorted by series and stored.
const BATCH: usize = 200_000;

#[derive(Default)]
pub struct ImportOutcome {
    pub values: u64,
    pub series: usize,
    /// The first few lines that were left out, each with its number and the reason. `skipped_count`
    /// counts all of them.
    pub skipped_lines: Vec<(u64, String)>,
    pub skipped_count: u64,
    /// Notes for the user on what had to be assumed.
    pub notes: Vec<String>,
    /// Whether the run already had this log, so that nothing was added.
    pub is_repeat: bool,
    /// Whether this replaces an earlier import of the same file, which has since grown or was given
    /// other settings.
    pub replaces: bool,
}

pub struct SeriesNames<'a> {
    /// The host, or an empty string if the log does not name it.
    pub host: &'a str,
    pub resource: &'a str,
    pub instance: &'a str,
    pub metric: &'a str,
}

/// Receives a log's values as they are parsed.
pub struct Collector<'a, 'b> {
    pub host: Option<&'a str>,
    pub fallback_host: String,
    /// What is assumed of the times of the row that is being read.
    pub assumed: Assumed,
    pub series: Vec<Series>,
    pub known: HashMap<[String; 4], usize>,
    /// The values that are not stored yet, each as its series, its time and itself.
    pub batch: Vec<(usize, Nanos, f64)>,
    pub writer: &'a mut ImportWriter<'b>,
    pub outcome: ImportOutcome,
}

impl Collector<'_, '_> {
    pub fn series(
        &mut self,
        line: u64,
        SeriesNames { host, resource, instance, metric }: SeriesNames,
    ) -> Result<usize, TableError> {
        let host = if host.is_empty() { &self.fallback_host } else { host };
        let names = [self.host.unwrap_or(host), resource, instance, metric].map(String::from);
        let id = *self.known.entry(names.clone()).or_insert(self.series.len());
        if id >= SERIES {
            let cause = format!(
                "the log passes the limit of {SERIES} series, at the instance {}",
                shown(instance)
            );
            return Err(TableError::at(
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
    pub fn add(&mut self, series: usize, time: Nanos, value: f64) -> Result<(), TableError> {
        self.batch.push((series, time, value));
        self.series[series].overview.assumed = self.assumed;
        if self.batch.len() >= BATCH { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<(), TableError> {
        self.batch.sort_by_key(|(series, ..)| *series);
        self.batch
            .iter()
            .for_each(|(series, time, value)| self.series[*series].overview.add(*time, *value));
        self.outcome.values += self.batch.len() as u64;
        let stored = self.writer.store(&self.series, &self.batch);
        self.batch.clear();
        stored.map_err(|problem| {
            TableError::whole(format!("the warehouse {problem}"), "nothing was imported")
        })
    }

    pub fn skip_line(&mut self, number: u64, cause: &str, line: &str) {
        self.outcome.skipped_count += 1;
        if self.outcome.skipped_lines.len() < LISTED_SKIPPED_LINES {
            self.outcome.skipped_lines.push((number, format!("{cause}: {}", shown(line.trim()))));
        }
    }
}
