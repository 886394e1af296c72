//! A dictionary's file: values, with or without weights and a header.

use super::body::Body;
use super::cells::{Cells, Dialect, Row, declared_separator};
use super::layout::SEPARATORS;
use super::lines::has_extension;
use super::number::{self, Evidence};
use super::options::{Header, NO_SEPARATOR};
use super::{Options, TableError, shown};
use crate::{Input, Text, limits};

const LAYOUT: &str = "each line is a value, or each is a value and a weight; if the whole line is \
                      the value, write `{file: ..., separator: none}`";
/// A single column that starts with one of these may have a header.
const USUAL_HEADERS: [&str; 8] =
    ["value", "values", "word", "words", "name", "names", "term", "text"];

pub(crate) fn weighted_words(
    input: &dyn Input,
    options: &Options,
) -> Result<Vec<(Text, f64)>, TableError> {
    match read(input, options, options.quotes.unwrap_or(true)) {
        // No spreadsheet wrote this, so its quotes are part of the values.
        Err(error) if error.misquoted && options.quotes.is_none() => read(input, options, false),
        read => read,
    }
}

fn read(
    input: &dyn Input,
    options: &Options,
    quotes: bool,
) -> Result<Vec<(Text, f64)>, TableError> {
    let separator = match options.separator.or(declared_separator(input)?) {
        Some(separator) => separator,
        None => find_separator(input, quotes)?,
    };
    let dialect = Dialect { separator, quotes };
    let from = if let Some(Header::From(line)) = options.header { line } else { 1 };
    let (top, _) = Cells::open(input, dialect)?.sample(from);
    let first_line = match (options.header, top.first()) {
        (Some(Header::From(_)), Some(header)) => header.line + 1,
        (None, Some(_)) => first_line(input, &top)?,
        _ => from,
    };
    let weighted = top.iter().any(|row| row.line >= first_line && row.width() > 1);

    let mut entries = Vec::new();
    let mut evidence = Evidence::new(options.decimal);
    Body { dialect, first_line, totals: options.totals }.each(input, |row| {
        let error = |cause: &str| {
            TableError::at(row.line, format!("{} {cause}", shown(row.cell(0))), LAYOUT)
        };
        match (row.width(), weighted) {
            (1, false) | (2, true) => {}
            (1, true) => return Err(error("has no weight, though other lines have")),
            (2, false) => return Err(error("has a weight, though the first lines have none")),
            (width, _) => return Err(error(&format!("starts a row of {width} cells"))),
        }
        // A stray quote and a later one would make one value of all the lines between them.
        if options.quotes.is_none() && row.cell(0).contains('\n') && row.cell(0).contains('\t') {
            return Err(TableError::at(
                row.line,
                format!("{} is ambiguous: one quoted value, or several lines", shown(row.cell(0))),
                "write `{file: ..., quotes: true}` or `{file: ..., quotes: false}`",
            ));
        }
        let (digits, scale) = if weighted { weight(row) } else { ("1", 1.0) };
        evidence.add(row.line, digits);
        if !evidence.is_numeric() || digits.starts_with(['-', '−']) {
            return Err(TableError::at(
                row.line,
                format!("{} is not a weight", shown(row.cell(1))),
                "a weight is a number, 0 or more, with the same decimal mark throughout; if this \
                 line is the header, write `{file: ..., header: LINE}`",
            ));
        }
        if entries.len() as u64 >= limits::TABLE_CELLS {
            let message =
                format!("the dictionary passes the limit of {} lines", limits::TABLE_CELLS);
            return Err(TableError::at(row.line, message, "keep the most frequent values"));
        }
        entries.push((Text::new(row.cell(0)), Text::new(digits), scale));
        Ok(())
    })?;
    let decimal = evidence.decide(None, separator)?;
    let number = |digits: &str| number::parse(digits, decimal).map_or(0.0, number::Number::float);
    let weigh = |(word, digits, scale): (Text, Text, f64)| (word, number(&digits) / scale);
    let words = Vec::from_iter(entries.into_iter().map(weigh));
    let mut drawn = words.iter().filter(|(_, weight)| *weight > 0.0).peekable();
    if drawn.peek().is_some() && drawn.all(|(word, _)| word.is_empty()) {
        let hint = "the values belong in the first column, and any weights in the second";
        return Err(TableError::whole("every value that can be drawn is empty", hint));
    }
    Ok(words)
}

/// The number in a row's second cell, and what to divide it by.
fn weight(row: &Row) -> (&str, f64) {
    let cell = row.cell(1).trim_start_matches('+');
    cell.strip_suffix('%').map_or((cell, 1.0), |percent| (percent.trim_end(), 100.0))
}

fn has_weight(row: &Row) -> bool {
    number::is_number(weight(row).0)
}

/// Finds the separator. Values may contain commas and the like, so those count as separators only
/// where weights follow them.
fn find_separator(input: &dyn Input, quotes: bool) -> Result<u8, TableError> {
    for separator in SEPARATORS {
        let (rows, _) = Cells::open(input, Dialect { separator, quotes })?.sample(1);
        let Some(split) = rows.iter().find(|row| row.cells.len() > 1) else { continue };
        let below_titles = rows.iter().skip_while(|row| row.width() < 2).count();
        let weights = rows.iter().filter(|row| has_weight(row)).count();
        let weighted = weights > 0 && 2 * weights >= below_titles && 4 * weights >= rows.len();
        let padded = rows.iter().all(|row| row.cells.len() > 1 && row.width() == 1);
        let is_csv = has_extension(input, &["csv"]);
        let numbers = rows.iter().all(|row| number::is_number(row.cell(0)));
        if separator == b',' && weighted && numbers && !is_csv {
            let line = split.cells.iter().collect::<Vec<_>>().join(",");
            return Err(TableError::at(
                split.line,
                format!("{} is ambiguous: one number, or a value and its weight", shown(&line)),
                "write `{file: ..., separator: none}` or `{file: ..., separator: \",\"}`",
            ));
        }
        if separator == b'\t' || weighted || (padded && is_csv) {
            return Ok(separator);
        }
    }
    Ok(NO_SEPARATOR)
}

/// The line of the first value, below any titles and header. `top` is not empty.
fn first_line(input: &dyn Input, top: &[Row]) -> Result<u64, TableError> {
    let Some(first) = top.iter().position(has_weight) else {
        let name = top[0].cell(0).to_lowercase();
        let file = input.name().rsplit(['/', '\\']).next().unwrap_or_default().to_lowercase();
        let stem = file.split('.').next().unwrap_or_default();
        let plural = [format!("{name}s"), format!("{}ies", name.trim_end_matches('y'))];
        let usual =
            USUAL_HEADERS.contains(&&*name) || stem == name || plural.contains(&stem.into());
        if usual && top.len() > 1 {
            return Err(TableError::at(
                top[0].line,
                format!("{} is ambiguous: a header, or the first value", shown(top[0].cell(0))),
                "write `{file: ..., header: true}` or `{file: ..., header: false}`",
            ));
        }
        return Ok(1);
    };
    let commented =
        top[..first].iter().all(|row| row.width() == 1 && row.cell(0).starts_with("# "));
    let titled =
        first > 0 && (commented || top[first].after_gap || is_name(top[first - 1].cell(1)));
    Ok(if titled { top[first].line } else { 1 })
}

/// Whether the cell above the weights names them, and is not a spoilt one such as `#N/A`.
fn is_name(cell: &str) -> bool {
    cell.starts_with(char::is_alphabetic)
        && !cell.contains(char::is_numeric)
        && !["n/a", "na", "nan", "inf", "infinity", "null", "none"].contains(&&*cell.to_lowercase())
}
