//! Whether a table's first row looks like the rows below it, and so may be data and not a header.

use super::cells::Row;

/// What a cell looks like. Both column names and data are often words, so words are no evidence
/// either way.
#[derive(Clone, Copy, PartialEq)]
enum CellPattern {
    Words,
    /// Digits and no letters: a number, a telephone number, a date or an IP address.
    Digits,
    /// Digits and letters, such as `user017` or a UUID.
    Code,
    /// An email address, a URL or a path.
    Address,
    Boolean,
}

fn pattern_of(cell: &str) -> CellPattern {
    let is_email = cell.split_once('@').is_some_and(|(_, domain)| domain.contains('.'));
    if is_email || cell.contains("://") || cell.starts_with('/') {
        CellPattern::Address
    } else if cell.eq_ignore_ascii_case("true") || cell.eq_ignore_ascii_case("false") {
        CellPattern::Boolean
    } else if !cell.contains(|letter: char| letter.is_ascii_digit()) {
        CellPattern::Words
    } else if cell.contains(char::is_alphabetic) {
        CellPattern::Code
    } else {
        CellPattern::Digits
    }
}

/// Whether two cells have the same look, and it is one that names seldom have.
pub(super) fn are_alike(one: &str, other: &str) -> bool {
    let letters = |cell: &str| cell.replace(|letter: char| letter.is_ascii_digit(), "");
    match pattern_of(one) {
        CellPattern::Words => false,
        own if own != pattern_of(other) => false,
        // `address1` is a fair name for a column of `12 High Street`.
        CellPattern::Code => one.len() == other.len() || letters(one) == letters(other),
        _ => true,
    }
}

fn is_year(cell: &str) -> bool {
    cell.parse::<u16>().is_ok_and(|year| (1900..2100).contains(&year))
}

/// Returns the position of a cell of `first` that looks like those below it. Returns `None` if any
/// column shows `first` to be a header, as a word above numbers does.
pub(super) fn cell_like_data(first: &Row, below: &[Row]) -> Option<usize> {
    let mut found = None;
    for at in 0..first.width() {
        let top = first.cell(at);
        let cells = Vec::from_iter(below.iter().map(|row| row.cell(at)).filter(|c| !c.is_empty()));
        if top.is_empty() || cells.is_empty() {
            continue;
        }
        let most = |test: &dyn Fn(&str) -> bool| {
            2 * cells.iter().filter(|cell| test(cell)).count() > cells.len()
        };
        let stands_out = most(&|cell| pattern_of(cell) != CellPattern::Words)
            && cells.iter().all(|cell| pattern_of(cell) != pattern_of(top));
        // Statistics often have a column for each year.
        if stands_out || (is_year(top) && !most(&is_year)) {
            return None;
        }
        if cells.contains(&top) || most(&|cell| are_alike(top, cell)) {
            found = found.or(Some(at));
        }
    }
    found
}
