//! `throng score --sql`

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use throng_analysis::Check;
use throng_analysis::sql::{Query, SqlCheck, ValueKind};
use throng_contentmodels::Nanos;
use throng_contentmodels::table::Options;
use throng_scenario::{Filter, NOWHERE, RowCounts, each_json_row, read_text};
use throng_sql::{
    Comparison, Deadlines, Outcome, PartBuilder, RecordingFolder, ResultRow, SentRow, Side,
    SqlError, Table, check_query, parts_in,
};

use super::flags::Score;
use super::output;
use crate::error::CommandError;
use crate::{console, signals};

const MOST_LISTED: usize = 100_000;

fn unreadable(path: &str, cause: impl std::fmt::Display) -> CommandError {
    CommandError::bad_input(format!("cannot read `{path}`: {cause}"))
}

/// Writes a JSON or CSV file as the table `name` of `folder`, and returns its parts.
fn convert(
    path: &str,
    reading: (&Options, Option<&Filter>),
    (folder, side, name): (&RecordingFolder, Side, &str),
    is_interrupted: &AtomicBool,
) -> Result<(Vec<PathBuf>, RowCounts), CommandError> {
    let mut part = match side {
        Side::Sent => PartBuilder::for_sent(&[]).map_err(CommandError::broken)?,
        Side::Found => PartBuilder::for_results(),
    };
    let mut parts = 0;
    let mut write = |part: &mut PartBuilder| {
        parts += 1;
        let content = part.take_file().map_err(io::Error::other)?;
        folder.write_part(side, name, &format!("{parts:08}"), content)
    };
    let counts = each_json_row(path, reading, |line, json| {
        let offset = line as i64 - 1;
        let added = match side {
            _ if is_interrupted.load(Relaxed) => return Err(io::ErrorKind::Interrupted.into()),
            Side::Sent => {
                part.add_sent(SentRow { sequence: offset as u64, ..SentRow::UNTIMED }, None, json)
            }
            Side::Found => part.add_result(ResultRow { offset, ..ResultRow::UNTIMED }, None, json),
        };
        added.map_err(io::Error::other)?;
        if part.is_full() { write(&mut part) } else { Ok(()) }
    })?;
    let files = write(&mut part).and_then(|()| parts_in(&folder.table(side, name)));
    Ok((files.map_err(CommandError::broken)?, counts))
}

/// Returns the parts in a folder. It refuses those of a run that did not record everything.
fn recorded_parts(path: &str) -> Result<Vec<PathBuf>, CommandError> {
    if let Some(recording) = RecordingFolder::around(Path::new(path))
        && !recording.is_complete().map_err(|cause| unreadable(path, cause))?
    {
        return Err(CommandError::broken(format!(
            "`{path}` is of a run that was cut short or could not read all results, so it proves nothing"
        )));
    }
    let parts = parts_in(Path::new(path)).map_err(|cause| unreadable(path, cause))?;
    if parts.is_empty() {
        Err(unreadable(path, "the folder has no Parquet files"))
    } else {
        Ok(parts)
    }
}

fn is_parquet(path: &str) -> bool {
    Path::new(path).extension().is_some_and(|ending| ending.eq_ignore_ascii_case("parquet"))
}

fn read_query(flags: &Score, path: &str) -> Result<Query, CommandError> {
    let file = File::open(path).map_err(|cause| unreadable(path, cause))?;
    let sql = read_text(file, Query::MAX_BYTES as u64).map_err(|cause| unreadable(path, cause))?;
    let defaults = Query::new(sql, NOWHERE);
    Ok(Query {
        key: flags.key.iter().map(|name| name.trim().into()).collect(),
        upsert: flags.upsert,
        tolerance: flags.tolerance,
        memory: flags.memory.unwrap_or(defaults.memory),
        timeout: std::time::Duration::MAX,
        ..defaults
    })
}

fn check_flags(flags: &Score, is_recorded: bool) -> Result<(), CommandError> {
    let mut names = Vec::from_iter(flags.table.iter().map(|(name, _)| name.to_lowercase()));
    names.sort();
    let cause = match () {
        () if names.windows(2).any(|pair| pair[0] == pair[1]) => "two `--table`s have one name",
        () if is_parquet(&flags.found) => {
            "`--found` takes JSON, CSV, or a folder of `recorded/found`"
        }
        () if is_recorded && flags.filter.is_some() => {
            "a recording has only the results that its observer's `where` kept; remove `--where`"
        }
        () if !is_recorded && flags.within.is_some() => {
            "only a recording says when each result came; remove `--within`"
        }
        () if !is_recorded && flags.upsert && flags.key.is_empty() => "`--upsert` needs a `--key`",
        () => return Ok(()),
    };
    Err(CommandError::bad_input(cause))
}

pub(super) fn score(
    flags: &Score,
    path: &str,
    filter: Option<&Filter>,
) -> Result<(), CommandError> {
    let is_recorded = Path::new(&flags.found).is_dir();
    check_flags(flags, is_recorded)?;
    let mut query = read_query(flags, path)?;
    // An interruption must not leave DuckDB running, or the converted files behind.
    let is_interrupted: Arc<AtomicBool> = signals::flag_of_interruption()?;
    let scratch = tempfile::tempdir().map_err(CommandError::broken)?;
    let folder = RecordingFolder::of_run(scratch.path());
    let mut tables = Vec::new();
    for (number, (name, path)) in flags.table.iter().enumerate() {
        let files = match Path::new(path) {
            file if file.is_dir() => recorded_parts(path)?,
            file if is_parquet(path) => vec![file.canonicalize().map_err(|e| unreadable(path, e))?],
            _ => {
                convert(
                    path,
                    (&Options::default(), None),
                    (&folder, Side::Sent, &number.to_string()),
                    &is_interrupted,
                )?
                .0
            }
        };
        tables.push(Table { name: name.clone(), files });
    }
    let sql = query.sql.clone();
    let explain = |error: SqlError| {
        let names = Vec::from_iter(tables.iter().map(|table| &*table.name));
        let hint = error.hint(&sql, &names).replace("`expect.memory`", "`--memory`");
        let message = format!("{path}: {}\n  = help: {hint}", error.describe(&sql));
        match error {
            SqlError::Cancelled => CommandError::broken("it was interrupted"),
            _ => CommandError::bad_input(message),
        }
    };
    let columns = check_query(&query, &tables, scratch.path()).map_err(explain)?;
    let text = columns.into_iter().filter(|column| column.kind == ValueKind::Text);
    let options = Options::for_results(text.map(|column| column.name.into()).collect());
    let (results, counts) = match is_recorded {
        true => (recorded_parts(&flags.found)?, RowCounts { ignored: 0, is_csv: false }),
        false => convert(
            &flags.found,
            (&options, filter),
            (&folder, Side::Found, "results"),
            &is_interrupted,
        )?,
    };
    query.is_csv = counts.is_csv;
    let comparison = Comparison {
        query: &query,
        tables: &tables,
        results: &results,
        deadlines: flags.within.map(|within| Deadlines { within: Some(within), last: Nanos::MAX }),
        spill_in: scratch.path(),
        most_listed: MOST_LISTED,
    };
    let Outcome { mut judgements, left_out, .. } =
        comparison.judge(&|| is_interrupted.load(Relaxed)).map_err(explain)?;
    left_out.iter().for_each(|what| console::eprint(&format!("not checked: {what}")));
    judgements.score.ignored = counts.ignored;
    let check: &dyn Check = &SqlCheck { upsert: query.upsert, compares_only_keys: false };
    let report = check.report(&judgements.score, &[]);
    output::print(check, &report.figures, &judgements, flags.json)?;
    if report.mistakes.iter().any(|mistakes| mistakes.count > 0) {
        return Err(CommandError::Failed);
    }
    report
        .shortfall
        .map_or(Ok(()), |shortfall| Err(CommandError::broken(format!("it {shortfall}"))))
}
