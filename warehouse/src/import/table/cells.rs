//! Splits a line of a log into cells, each with its position and its kind.

use std::ops::Range;

use throng_contentmodels::table::{Decimal, read_number, separator_declared_by};

use super::columns::is_time_name;
use crate::import::quoting;
use crate::import::quoting::RowJoiner;
use crate::import::timestamps::is_dated;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Number,
    Text,
    /// A date, a time of day or both, which may have been several words.
    Stamp,
    Missing,
}

#[derive(Clone, Debug)]
pub struct Cell {
    /// The cell's range in the line, without quotes.
    pub at: Range<usize>,
    pub kind: Kind,
}

#[derive(Clone, Copy, Default)]
pub struct Dialect {
    /// `None` for white space.
    pub separator: Option<u8>,
    /// Numbers may end in `k`, `M` and so on, as on dstat's screen.
    pub has_units: bool,
}

fn is_clock(word: &str) -> bool {
    let (hour, rest) = word.split_once(':').unwrap_or_default();
    let starts_with_digit = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
    starts_with_digit(hour)
        && hour.ends_with(|c: char| c.is_ascii_digit())
        && starts_with_digit(rest)
        && rest.as_bytes().get(1).is_some_and(u8::is_ascii_digit)
        && (hour.contains(['T', ' ', '/']) || hour.len() <= 2)
}

fn is_date(word: &str) -> bool {
    let parts = || word.split(['-', '/', '.']);
    word.starts_with(|c: char| c.is_ascii_digit())
        && parts().count() == 3
        && parts().all(|part| (1..=4).contains(&part.len()))
        && parts().filter(|part| part.parse::<u16>().is_ok()).count() >= 2
        && (!word.contains('.') || word.len() >= 8)
}

impl Dialect {
    /// Whether `text` is a number with either a decimal point or a decimal comma.
    fn is_number(self, text: &str) -> bool {
        [Decimal::Point, Decimal::Comma].into_iter().any(|mark| self.number(text, mark).is_some())
    }

    #[inline]
    pub fn number(self, text: &str, mark: Decimal) -> Option<f64> {
        let is_plain = |byte: u8| byte.is_ascii_digit() || (byte == b'.' && mark == Decimal::Point);
        if text.bytes().all(is_plain) {
            return text.parse().ok();
        }
        let power = text
            .bytes()
            .last()
            .filter(|_| self.has_units)
            .and_then(|unit| b"BkMGT".iter().position(|known| *known == unit));
        let digits = power.map_or(text.trim_end_matches(['%', ' ']), |_| &text[..text.len() - 1]);
        Some(
            read_number(digits.strip_prefix('+').unwrap_or(digits), mark)?
                * 1024f64.powi(power.unwrap_or(0) as i32),
        )
    }

    fn kind(self, text: &str) -> Kind {
        match text {
            "" | "-" | "--" | "N/A" | "n/a" | "NA" | "NaN" | "nan" | "-nan" | "null" | "NULL"
            | "#N/A" => Kind::Missing,
            _ if self.is_number(text) => Kind::Number,
            _ if is_clock(text) || is_date(text) => Kind::Stamp,
            // This is a date in words, which can be one cell only if the log has a separator.
            _ if self.separator.is_some() && text.contains(' ') && is_dated(text) => Kind::Stamp,
            _ => Kind::Text,
        }
    }

    pub fn split(self, line: &str, cells: &mut Vec<Cell>) {
        cells.clear();
        let mut add =
            |at: Range<usize>| cells.push(Cell { kind: self.kind(&line[at.clone()]), at });
        let offset = |part: &str| part.as_ptr() as usize - line.as_ptr() as usize;
        match self.separator {
            Some(separator) => quoting::split(line, separator, add),
            None => {
                let words = line.split(|letter: char| letter.is_whitespace() || letter == '|');
                words
                    .filter(|word| !word.is_empty())
                    .for_each(|word| add(offset(word)..offset(word) + word.len()));
            }
        }
        if let Some(mark) =
            cells.first_mut().filter(|first| line[first.at.clone()].starts_with('#'))
        {
            mark.at.start = offset(line[mark.at.clone()].trim_start_matches(['#', ' ']));
            if mark.at.is_empty() && self.separator.is_none() {
                cells.remove(0);
            }
        }
        if self.separator.is_none() {
            join_stamps(line, cells);
        }
    }
}

/// Makes one cell of `2026-01-02 03:04:05 PM UTC`, and of dstat's `02-01 03:04:05`.
fn join_stamps(line: &str, cells: &mut Vec<Cell>) {
    cells.dedup_by(|next, last| {
        let before = &line[last.at.clone()];
        let after = &line[next.at.clone()];
        let is_day = || {
            before.len() == 5
                && before.as_bytes()[2] == b'-'
                && before.starts_with(|c: char| c.is_ascii_digit())
        };
        let joins = match (last.kind, next.kind) {
            (Kind::Stamp, Kind::Stamp) => !before.contains(':') && after.contains(':'),
            (Kind::Text, Kind::Stamp) => is_day(),
            (Kind::Stamp, _) => {
                ["am", "pm", "utc"].iter().any(|word| word.eq_ignore_ascii_case(after))
            }
            _ => false,
        };
        if joins {
            *last = Cell { at: last.at.start..next.at.end, kind: Kind::Stamp };
        }
        joins
    });
}

/// Guesses the separator. It is the one with which a line of names has as many cells as most lines
/// of numbers.
pub fn sniff(lines: &[&str]) -> Dialect {
    if let Some(separator) = lines.first().and_then(|line| separator_declared_by(line)) {
        return Dialect { separator: Some(separator), has_units: false };
    }
    let fits = |separator: &u8| {
        let dialect = Dialect { separator: Some(*separator), has_units: false };
        let mut cells = Vec::new();
        let mut named = Vec::new();
        let mut numbered = Vec::new();
        let mut joiner = RowJoiner::new(*separator);
        for line in lines {
            let line = match joiner.push(0, line) {
                Ok(Some((_, row))) => row,
                Ok(None) => continue,
                Err(_) => {
                    joiner = RowJoiner::new(*separator);
                    continue;
                }
            };
            dialect.split(line, &mut cells);
            match cells.iter().filter(|cell| cell.kind == Kind::Number).count() {
                _ if cells.len() < 2 => {}
                _ if is_time_name(&line[cells[0].at.clone()]) => named.push(cells.len()),
                count if count > 0 && cells[0].kind != Kind::Text || count == cells.len() - 1 => {
                    numbered.push(cells.len())
                }
                0 => named.push(cells.len()),
                _ => [&mut named, &mut numbered]
                    .into_iter()
                    .for_each(|widths| widths.push(cells.len())),
            }
        }
        // Each width is compared with every line of numbers, so duplicates would make this
        // quadratic.
        named.sort_unstable();
        named.dedup();
        let named_widths =
            numbered.iter().filter(|width| named.iter().any(|named| named >= width)).count();
        let is_shared = named.iter().any(|width| numbered.contains(width)) || !is_lined_up(lines);
        2 * named_widths > numbered.len() && is_shared
    };
    let separator = b"\t;,|".iter().copied().find(fits);
    Dialect {
        separator,
        has_units: separator.is_none() && lines.iter().any(|line| line.contains('|')),
    }
}

/// Whether some line is lined up with runs of spaces, as a table for people is.
fn is_lined_up(lines: &[&str]) -> bool {
    lines.iter().any(|line| line.contains("   "))
}
