//! Imports the logs of monitors as samples. This file recognises a log's format and calls its
//! parser: `access`, `ycsb` or `table`. `job` makes an import of several logs atomic.

pub(crate) mod access;
pub(crate) mod collector;
pub(crate) mod job;
pub(crate) mod log;
pub(crate) mod overview;
pub(crate) mod quoting;
pub(crate) mod run_names;
pub(crate) mod settings;
pub(crate) mod table;
pub(crate) mod timestamps;
pub(crate) mod writer;
pub(crate) mod ycsb;
pub(crate) mod zones;

use std::io::Read;
use std::path::Path;

use throng_contentmodels::table::TableError;

use self::collector::{Collector, ImportOutcome};
use self::log::{Log, unreadable};
use self::overview::{Assumed, Series};
use self::settings::ImportSettings;
use self::writer::ImportWriter;

/// How much of the start of a file is read to recognise its format.
const HEAD_BYTES: u64 = 64 << 10;

pub(crate) fn read(
    path: &Path,
    size: u64,
    settings: &ImportSettings,
    writer: &mut ImportWriter,
) -> Result<(ImportOutcome, Vec<Series>), TableError> {
    let mut log = Log { path, size, settings, head: String::new(), line_end: b'\n' };
    let mut head = Vec::new();
    log.text()?.take(HEAD_BYTES).read_to_end(&mut head).map_err(unreadable)?;
    if head.contains(&0) {
        return Err(TableError::whole(
            "it is not text",
            "unpack it, or for one of sar's own files import what `sar -A -f FILE` prints",
        ));
    }
    log.line_end = if head.contains(&b'\r') && !head.contains(&b'\n') { b'\r' } else { b'\n' };
    log.head = String::from_utf8_lossy(&head).replace(char::from(log.line_end), "\n");
    let mut collector = Collector {
        host: settings.host.as_deref(),
        fallback_host: log.fallback_host(),
        assumed: Assumed::default(),
        series: Vec::new(),
        known: Default::default(),
        batch: Vec::new(),
        writer,
        outcome: ImportOutcome::default(),
    };
    match &log.head {
        head if access::matches_format(head) => access::read(&log, &mut collector)?,
        head if ycsb::matches_format(head) => ycsb::read(&log, &mut collector)?,
        _ => table::read(&log, &mut collector)?,
    }
    collector.flush()?;
    let Collector { mut outcome, series, .. } = collector;
    if series.iter().any(|one| one.overview.assumed.start) {
        let note = "it does not say when it began, so it is drawn from the run's start; `--start` says otherwise";
        outcome.notes.push(note.into());
    }
    if series.iter().any(|one| one.overview.assumed.interval) {
        let note = "it has no times, so its rows are taken to be a second apart; `--interval` says otherwise";
        outcome.notes.push(note.into());
    }
    match outcome.skipped_lines.first() {
        _ if outcome.values > 0 => Ok((ImportOutcome { series: series.len(), ..outcome }, series)),
        Some((line, doubt)) => Err(TableError::at(
            *line,
            format!("no row could be read; {doubt}"),
            "settle that with a profile's `rows`, `headers` or `skip`",
        )),
        None => Err(TableError::whole(
            "it has no numbers under a header",
            "check that this is a log, or name its `headers` in a profile",
        )),
    }
}
