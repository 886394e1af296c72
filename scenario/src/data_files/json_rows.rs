//! Streams the rows of a CSV, JSON Lines or JSON file, for `throng score --sql`.

use throng_contentmodels::table::{Options, Table, TableError, quote_long_integers};
use throng_contentmodels::{Problem, Value};

use crate::compiler::filter::Filter;
use crate::diagnostics::{LoadError, NOWHERE, Sources};
use crate::source::files::OnDisk;

pub struct RowCounts {
    /// The rows that the filter has left out.
    pub ignored: u64,
    pub is_csv: bool,
}

/// Says whether `filter` keeps the row on this line.
pub(crate) fn is_kept(filter: &Filter, line: u64, row: &Value) -> Result<bool, TableError> {
    filter.keeps(row).map_err(|fault| {
        let message = format!("`--where` fails on this row: {}", fault.message());
        TableError::at(line, message, "`has` and `get` allow for a field that may be absent")
    })
}

/// Visits the line and the JSON object of each row that `filter` keeps.
pub fn each_json_row(
    path: &str,
    (options, filter): (&Options, Option<&Filter>),
    mut visit: impl FnMut(u64, &[u8]) -> std::io::Result<()>,
) -> Result<RowCounts, LoadError> {
    let failed = |mut problem: Problem| {
        // The command has none of the options that a scenario writes beside `file`.
        if problem.hint.as_ref().is_some_and(|hint| hint.contains("beside `file`")) {
            problem.hint = Some("correct that, or save the rows as JSON Lines".into());
        }
        LoadError::new(problem, &Sources::default())
    };
    let input =
        OnDisk::at(path).map_err(|error| failed(Problem::new(NOWHERE, error.in_file(path))))?;
    let mut ignored = 0;
    let is_csv = Table::each_as_json(&input, options, |line, json| {
        let at_line = |cause: &dyn std::fmt::Display| {
            TableError::at(line, cause.to_string(), "correct that, and score it again")
        };
        if let Some(filter) = filter {
            let row =
                serde_json::from_slice(&quote_long_integers(json)).map_err(|e| at_line(&e))?;
            if !is_kept(filter, line, &Value::from_json(row))? {
                ignored += 1;
                return Ok(());
            }
        }
        visit(line, json).map_err(|error| at_line(&error))
    });
    Ok(RowCounts { is_csv: is_csv.map_err(|error| failed(error.of(&input, NOWHERE)))?, ignored })
}
