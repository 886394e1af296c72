//! Finds a table's separator and header from its first rows.

use super::cells::{Cells, Dialect, Row, declared_separator};
use super::error::no_rows;
use super::likeness::{are_alike, cell_like_data};
use super::number::is_number;
use super::options::{Header, NO_SEPARATOR};
use super::{Options, TableError, shown};
use crate::Input;

pub(super) const SEPARATORS: [u8; 4] = *b"\t;|,";
/// How far down a header is looked for, in rows.
const TITLE_ROWS: usize = 20;

pub(super) struct Layout {
    pub dialect: Dialect,
    /// The header row, or the first row of data with `header: false`.
    pub header: Row,
    /// The position of a cell in the header that looks like the data below it.
    pub like_data: Option<usize>,
    /// The number of sampled rows that fit the header (itself included), minus the number that do
    /// not.
    agreement: isize,
    titles: usize,
}

impl Layout {
    /// Whether the file is one title above one row, which has too many separators for them to be
    /// accidental.
    fn is_titled_row(&self) -> bool {
        let is_wide = self.header.width() > 2 && self.dialect.separator != b',';
        (self.titles, self.agreement) == (1, 1) && is_wide
    }
}

pub(super) fn find(input: &dyn Input, options: &Options) -> Result<Layout, TableError> {
    let sampled = |separator| sample(input, options, separator);
    if let Some(separator) = options.separator.or(declared_separator(input)?) {
        return sampled(separator);
    }
    let mut layouts: Vec<Layout> = (SEPARATORS.into_iter().filter_map(|s| sampled(s).ok()))
        // A stray comma far down a single column does not make the lines above it titles.
        .filter(|l| {
            l.header.cells.len() > 1 && (l.titles == 0 || l.agreement > 1 || l.is_titled_row())
        })
        .collect();
    layouts.sort_by_key(|layout| -layout.agreement);
    match &layouts[..] {
        [] => sampled(NO_SEPARATOR),
        // A tab wins a tie, since ordinary text has no tabs but does have the other separators.
        [a, b, ..] if a.agreement == b.agreement && a.dialect.separator != b'\t' => {
            let [first, second] = [a, b].map(|layout| char::from(layout.dialect.separator));
            let header = a.header.cells.iter().collect::<Vec<_>>().join(&first.to_string());
            Err(TableError::at(
                a.header.line,
                format!("{} is ambiguous: `{first}` or `{second}` may separate it", shown(&header)),
                format!("add `separator: \"{first}\"` or `separator: \"{second}\"` beside `file`"),
            ))
        }
        _ => Ok(layouts.swap_remove(0)),
    }
}

fn sample(input: &dyn Input, options: &Options, separator: u8) -> Result<Layout, TableError> {
    let dialect = Dialect { separator, quotes: options.quotes.unwrap_or(true) };
    let from = if let Some(Header::From(line)) = options.header { line } else { 1 };
    let (rows, error) = Cells::open(input, dialect)?.sample(from);
    let titles = match options.header {
        None => count_titles(&rows, separator),
        Some(Header::Absent) => count_titles_above_data(&rows, separator),
        Some(Header::From(_)) => 0,
    };
    let header = rows.get(titles).ok_or_else(|| error.unwrap_or_else(no_rows))?.clone();
    let width = header.width();
    let vote = |row: &Row| if fits(row, width) { 1 } else { -1 };
    let agreement = rows[titles..].iter().map(vote).sum();
    let like_data = cell_like_data(&header, &rows[titles + 1..]);
    Ok(Layout { dialect, header, like_data, agreement, titles })
}

/// Whether the row has `width` cells, and only empty ones after them.
pub(super) fn fits(row: &Row, width: usize) -> bool {
    row.cells.len() >= width && row.width() <= width
}

/// Counts the title rows above the header. A title has one cell, or is narrower than the header and
/// separated from it by an empty row.
fn count_titles(rows: &[Row], separator: u8) -> usize {
    let rows = &rows[..rows.len().min(TITLE_ROWS + 1)];
    let filled = |row: &Row| row.filled().count();
    let is_names = |row: &Row| !row.filled().any(is_number);
    let parted = (1..rows.len()).find(|at| {
        let row = &rows[*at];
        row.after_gap
            && is_names(row)
            && rows[..*at].iter().all(|above| filled(above) < filled(row))
    });
    let first_wide = rows.iter().position(|row| filled(row) > 1);
    // A row that starts with a number is data, if the row above can be its header.
    let is_data = |at: usize| {
        at > 0
            && is_number(rows[at].cell(0))
            && (rows[at - 1].cells.len() > 1 || is_one_value(&rows[at], separator))
    };
    parted.or(first_wide.filter(|at| !is_data(*at))).unwrap_or(0)
}

/// With no header, titles are lines with no separator, above rows that all have the same width.
/// SIPp's injection files begin with one.
fn count_titles_above_data(rows: &[Row], separator: u8) -> usize {
    let count = rows.iter().take(TITLE_ROWS).take_while(|row| row.cells.len() == 1).count();
    let (titles, data) = rows.split_at(count);
    let Some(first) = data.first() else { return 0 };
    let is_table = data.iter().all(|row| row.cells.len() == first.cells.len())
        && !data.iter().all(|row| is_one_value(row, separator));
    // Such a line is a row that has lost its other cells.
    let has_data = titles.iter().any(|title| are_alike(title.cell(0), first.cell(0)));
    if is_table && !has_data { count } else { 0 }
}

/// Whether the commas that split a row may belong to one value, as in `1,5` or `12, High Street`.
fn is_one_value(row: &Row, separator: u8) -> bool {
    separator == b','
        && (row.cells.iter().skip(1).all(|cell| cell.starts_with(' '))
            || is_number(&Vec::from_iter(&row.cells).join(",")))
}
