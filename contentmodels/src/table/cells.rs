//! Delimited text as rows of cells, each with the line that it starts on.

use std::io::{self, Read};

use csv::StringRecord;

use super::lines::{Lines, too_long, unreadable};
use super::{Flaw, shown};
use crate::{Input, limits};

/// How many rows are looked at to find the separator and the header.
const SAMPLE_ROWS: usize = 200;
const SAMPLE_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub separator: u8,
    pub quotes: bool,
}

/// The separator that Excel's `sep=;` on the first line declares.
pub(super) fn declared_separator(input: &dyn Input) -> Result<Option<u8>, Flaw> {
    Ok(Lines::open(input)?.next()?.and_then(|(_, line)| separator_declared_by(line)))
}

/// The separator, if this line is such a declaration.
pub fn separator_declared_by(line: &str) -> Option<u8> {
    let (key, rest) = line.trim_matches('"').split_at_checked(4)?;
    let separator = rest.bytes().next().filter(u8::is_ascii_punctuation);
    let separator = separator.or(rest.starts_with('\t').then_some(b'\t'))?;
    (key.eq_ignore_ascii_case("sep=") && rest.trim_end().bytes().all(|byte| byte == separator))
        .then_some(separator)
}

#[derive(Clone, Default)]
pub(super) struct Row {
    pub line: u64,
    /// An empty row stands just above.
    pub after_gap: bool,
    pub cells: StringRecord,
}

impl Row {
    /// The trimmed cell, which is empty past the row's end.
    pub fn cell(&self, position: usize) -> &str {
        self.cells.get(position).unwrap_or_default().trim()
    }

    pub fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(str::trim).filter(|cell| !cell.is_empty())
    }

    /// The number of cells up to the last that is not empty.
    pub fn width(&self) -> usize {
        (0..self.cells.len()).rfind(|at| !self.cell(*at).is_empty()).map_or(0, |last| last + 1)
    }
}

pub(super) struct Cells<'a> {
    reader: csv::Reader<Feed<'a>>,
    row: Row,
}

impl<'a> Cells<'a> {
    pub fn open(input: &'a dyn Input, dialect: Dialect) -> Result<Self, Flaw> {
        let feed = Feed {
            lines: Lines::open(input)?,
            dialect,
            row: io::Cursor::default(),
            line: 0,
            gap: false,
            flaw: None,
        };
        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true);
        builder.delimiter(dialect.separator).quoting(dialect.quotes);
        Ok(Self { reader: builder.from_reader(feed), row: Row::default() })
    }

    /// The next row that is not empty.
    pub fn next(&mut self) -> Result<Option<&mut Row>, Flaw> {
        loop {
            let read = self.reader.read_record(&mut self.row.cells);
            let feed = self.reader.get_mut();
            match read {
                Err(error) => return Err(feed.flaw.take().unwrap_or(unreadable(error.into()))),
                Ok(false) => return Ok(None),
                Ok(true) if self.row.width() == 0 => feed.gap = true,
                Ok(true) => {
                    (self.row.line, self.row.after_gap) =
                        (feed.line, std::mem::take(&mut feed.gap));
                    return Ok(Some(&mut self.row));
                }
            }
        }
    }

    /// The first rows from line `from` on, and the flaw that cut them short, if one did.
    pub fn sample(mut self, from: u64) -> (Vec<Row>, Option<Flaw>) {
        let (mut rows, mut bytes) = (Vec::new(), 0);
        while rows.len() < SAMPLE_ROWS && (bytes < SAMPLE_BYTES || rows.len() < 4) {
            match self.next() {
                Ok(Some(row)) if row.line < from => {}
                Ok(Some(row)) => {
                    bytes += row.cells.as_slice().len() + row.cells.len();
                    rows.push(row.clone());
                }
                Ok(None) => break,
                Err(flaw) => return (rows, Some(flaw)),
            }
        }
        (rows, None)
    }
}

/// Hands the parser one row at a time. The parser forgives any quoting, so that one stray quote
/// would silently swallow rows, and it counts lines by LF alone: both are seen to here.
struct Feed<'a> {
    lines: Lines<'a>,
    dialect: Dialect,
    row: io::Cursor<Vec<u8>>,
    line: u64,
    gap: bool,
    flaw: Option<Flaw>,
}

#[derive(Clone, Copy, PartialEq)]
enum Within {
    /// A cell that so far is only this many spaces.
    Start(usize),
    Plain,
    Quoted,
    /// Just after a quote in a quoted cell: its end, or the first of a pair.
    Quote,
    Closed,
}

impl Feed<'_> {
    fn fill(&mut self) -> Result<(), Flaw> {
        self.row.set_position(0);
        let (row, Dialect { separator, quotes }) = (self.row.get_mut(), self.dialect);
        row.clear();
        let mut within = Within::Start(0);
        while let Some((number, text)) = self.lines.next()? {
            if row.is_empty() {
                self.line = number;
                if text.is_empty() || (number == 1 && separator_declared_by(text).is_some()) {
                    self.gap = true;
                    continue;
                }
            }
            if !quotes || !text.contains('"') {
                row.extend_from_slice(text.as_bytes());
            } else if !copy_quoted(text, separator, &mut within, row) {
                let message =
                    format!("a quoted cell goes on after its closing quote in {}", shown(text));
                return Err(misquoted(self.line, message));
            }
            row.push(b'\n');
            if within != Within::Quoted {
                return Ok(());
            }
            if row.len() > limits::ROW_BYTES {
                return Err(too_long(self.line).of_quoting());
            }
        }
        match within {
            Within::Quoted => {
                Err(misquoted(self.line, "a quote opens here and never closes".into()))
            }
            _ => Ok(()),
        }
    }
}

/// Copies a line but for the spaces around quoted cells. False if it is misquoted.
fn copy_quoted(text: &str, separator: u8, within: &mut Within, row: &mut Vec<u8>) -> bool {
    for byte in text.bytes() {
        *within = match (*within, byte) {
            (Within::Quoted, b'"') => Within::Quote,
            (Within::Quoted, _) | (Within::Quote, b'"') => Within::Quoted,
            _ if byte == separator => Within::Start(0),
            (Within::Start(spaces), b' ') => Within::Start(spaces + 1),
            (Within::Start(spaces), b'"') => {
                row.truncate(row.len() - spaces);
                Within::Quoted
            }
            (Within::Quote | Within::Closed, b' ' | b'\t') => Within::Closed,
            (Within::Quote | Within::Closed, _) => return false,
            _ => Within::Plain,
        };
        if *within != Within::Closed {
            row.push(byte);
        }
    }
    true
}

fn misquoted(line: u64, message: String) -> Flaw {
    let hint = "write a quote inside a quoted cell twice; if quotes are ordinary characters in \
                this file, add `quotes: false` beside `file`";
    Flaw::at(line, message, hint).of_quoting()
}

impl Read for Feed<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.row.position() >= self.row.get_ref().len() as u64
            && let Err(flaw) = self.fill()
        {
            self.flaw = Some(flaw);
            return Err(io::ErrorKind::InvalidData.into());
        }
        self.row.read(into)
    }
}
