//! Finds a table's separator and header from its first rows.

use super::cells::{Cells, Dialect, Row, declared_separator};
use super::number::is_number;
use super::options::{Header, NO_SEPARATOR};
use super::{Flaw, Options, no_rows, shown};
use crate::Input;

pub(super) const SEPARATORS: [u8; 4] = *b"\t;|,";
/// How far down a header is looked for, in rows.
const TITLE_ROWS: usize = 20;

pub(super) struct Layout {
    pub dialect: Dialect,
    /// With `header: false`, the first row.
    pub header: Row,
    /// Sampled rows that fit the header, itself included, less those that do not.
    agreement: isize,
    titles: usize,
}

pub(super) fn find(input: &dyn Input, options: &Options) -> Result<Layout, Flaw> {
    let sampled = |separator| sample(input, options, separator);
    if let Some(separator) = options.separator.or(declared_separator(input)?) {
        return sampled(separator);
    }
    let mut layouts: Vec<Layout> = (SEPARATORS.into_iter().filter_map(|s| sampled(s).ok()))
        // A stray comma far down a single column does not make the lines above it titles.
        .filter(|l| l.header.cells.len() > 1 && (l.titles == 0 || l.agreement > 1))
        .collect();
    layouts.sort_by_key(|layout| -layout.agreement);
    match &layouts[..] {
        [] => sampled(NO_SEPARATOR),
        // Tabs are not found in ordinary text, as the others are.
        [a, b, ..] if a.agreement == b.agreement && a.dialect.separator != b'\t' => {
            let [first, second] = [a, b].map(|layout| char::from(layout.dialect.separator));
            let header = a.header.cells.iter().collect::<Vec<_>>().join(&first.to_string());
            Err(Flaw::at(
                a.header.line,
                format!("{} is ambiguous: `{first}` or `{second}` may separate it", shown(&header)),
                format!("add `separator: \"{first}\"` or `separator: \"{second}\"` beside `file`"),
            ))
        }
        _ => Ok(layouts.swap_remove(0)),
    }
}

fn sample(input: &dyn Input, options: &Options, separator: u8) -> Result<Layout, Flaw> {
    let dialect = Dialect { separator, quotes: options.quotes.unwrap_or(true) };
    let from = if let Some(Header::From(line)) = options.header { line } else { 1 };
    let (rows, flaw) = Cells::open(input, dialect)?.sample(from);
    let titles = if options.header.is_some() { 0 } else { count_titles(&rows) };
    let header = rows.get(titles).ok_or_else(|| flaw.unwrap_or_else(no_rows))?.clone();
    let width = header.width();
    let vote = |row: &Row| if fits(row, width) { 1 } else { -1 };
    Ok(Layout { dialect, header, agreement: rows[titles..].iter().map(vote).sum(), titles })
}

/// Whether the row has `width` cells, and only empty ones after them.
pub(super) fn fits(row: &Row, width: usize) -> bool {
    row.cells.len() >= width && row.width() <= width
}

/// Titles are rows of one cell, and narrower rows that an empty one parts from the header.
fn count_titles(rows: &[Row]) -> usize {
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
    // Under a header of one name, a wider row that starts with a number is data.
    let first_wide = first_wide.filter(|at| !is_number(rows[*at].cell(0)));
    parted.or(first_wide).unwrap_or(0)
}
