//! Whether a table's first row looks like the rows below it, and so may be data and not a header.

use super::cells::Row;

/// What a cell looks like. Names of columns are words, as much data is, so words show nothing.
#[derive(Clone, Copy, PartialEq)]
enum Look {
    Words,
    /// Digits and no letters: a number, a telephone number, a date or an IP address.
    Digits,
    /// Digits and letters, such as `user017` or a UUID.
    Code,
    /// An email address, a URL or a path.
    Address,
    Boolean,
}

fn look(cell: &str) -> Look {
    let is_email = cell.split_once('@').is_some_and(|(_, domain)| domain.contains('.'));
    if is_email || cell.contains("://") || cell.starts_with('/') {
        Look::Address
    } else if cell.eq_ignore_ascii_case("true") || cell.eq_ignore_ascii_case("false") {
        Look::Boolean
    } else if !cell.contains(|letter: char| letter.is_ascii_digit()) {
        Look::Words
    } else if cell.contains(char::is_alphabetic) {
        Look::Code
    } else {
        Look::Digits
    }
}

/// Whether two cells have the same look, and it is one that names seldom have.
pub(super) fn are_alike(one: &str, other: &str) -> bool {
    let letters = |cell: &str| cell.replace(|letter: char| letter.is_ascii_digit(), "");
    match look(one) {
        Look::Words => false,
        own if own != look(other) => false,
        // `address1` is a fair name for a column of `12 High Street`.
        Look::Code => one.len() == other.len() || letters(one) == letters(other),
        _ => true,
    }
}

fn is_year(cell: &str) -> bool {
    cell.parse::<u16>().is_ok_and(|year| (1900..2100).contains(&year))
}

/// The position of a cell of `first` that looks like those below it. There is none if any column
/// shows `first` to be a header, as a word does that stands above numbers.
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
        let stands_out = most(&|cell| look(cell) != Look::Words)
            && cells.iter().all(|cell| look(cell) != look(top));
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
