//! Delimited text as rows of cells, each with the line that it starts on.

use std::io::{self, Read};

use csv::StringRecord;

use super::lines::{Lines, too_long, unreadable};
use super::{TableError, shown};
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
pub(super) fn declared_separator(input: &dyn Input) -> Result<Option<u8>, TableError> {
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
    /// Whether the row above it is empty.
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
    reader: csv::Reader<RowReader<'a>>,
    row: Row,
}

impl<'a> Cells<'a> {
    pub fn open(input: &'a dyn Input, dialect: Dialect) -> Result<Self, TableError> {
        let source = RowReader {
            lines: Lines::open(input)?,
            dialect,
            row: io::Cursor::default(),
            line: 0,
            gap: false,
            error: None,
        };
        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true);
        builder.delimiter(dialect.separator).quoting(dialect.quotes);
        Ok(Self { reader: builder.from_reader(source), row: Row::default() })
    }

    /// The next row that is not empty.
    pub fn next(&mut self) -> Result<Option<&mut Row>, TableError> {
        loop {
            let read = self.reader.read_record(&mut self.row.cells);
            let source = self.reader.get_mut();
            match read {
                Err(error) => return Err(source.error.take().unwrap_or(unreadable(error.into()))),
                Ok(false) => return Ok(None),
                Ok(true) if self.row.width() == 0 => source.gap = true,
                Ok(true) => {
                    (self.row.line, self.row.after_gap) =
                        (source.line, std::mem::take(&mut source.gap));
                    return Ok(Some(&mut self.row));
                }
            }
        }
    }

    /// Reads the first rows from line `from` on. If an error stopped the reading, that is returned
    /// too.
    pub fn sample(mut self, from: u64) -> (Vec<Row>, Option<TableError>) {
        let mut rows = Vec::new();
        let mut bytes = 0;
        while rows.len() < SAMPLE_ROWS && (bytes < SAMPLE_BYTES || rows.len() < 4) {
            match self.next() {
                Ok(Some(row)) if row.line < from => {}
                Ok(Some(row)) => {
                    bytes += row.cells.as_slice().len() + row.cells.len();
                    rows.push(row.clone());
                }
                Ok(None) => break,
                Err(error) => return (rows, Some(error)),
            }
        }
        (rows, None)
    }
}

/// Feeds the CSV parser one row at a time, checking quotes and counting lines on the way. The
/// parser cannot do either: it accepts any quoting, so one stray quote would silently swallow rows,
/// and it counts only LF as a line break.
struct RowReader<'a> {
    lines: Lines<'a>,
    dialect: Dialect,
    row: io::Cursor<Vec<u8>>,
    line: u64,
    gap: bool,
    error: Option<TableError>,
}

#[derive(Clone, Copy, PartialEq)]
enum QuoteState {
    /// A cell that so far is only this many spaces.
    Start(usize),
    Plain,
    Quoted,
    /// Just after a quote in a quoted cell: its end, or the first of a pair.
    Quote,
    Closed,
}

impl RowReader<'_> {
    fn fill(&mut self) -> Result<(), TableError> {
        self.row.set_position(0);
        let row = self.row.get_mut();
        let Dialect { separator, quotes } = self.dialect;
        row.clear();
        let mut state = QuoteState::Start(0);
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
            } else if !copy_quoted(text, separator, &mut state, row) {
                let message =
                    format!("a quoted cell goes on after its closing quote in {}", shown(text));
                return Err(misquoted(self.line, message));
            }
            row.push(b'\n');
            if state != QuoteState::Quoted {
                return Ok(());
            }
            if row.len() > limits::ROW_BYTES {
                return Err(too_long(self.line).of_quoting());
            }
        }
        match state {
            QuoteState::Quoted => {
                Err(misquoted(self.line, "a quote opens here and never closes".into()))
            }
            _ => Ok(()),
        }
    }
}

/// Copies a line without the spaces around quoted cells. Returns false if its quoting is wrong.
fn copy_quoted(text: &str, separator: u8, state: &mut QuoteState, row: &mut Vec<u8>) -> bool {
    for byte in text.bytes() {
        *state = match (*state, byte) {
            (QuoteState::Quoted, b'"') => QuoteState::Quote,
            (QuoteState::Quoted, _) | (QuoteState::Quote, b'"') => QuoteState::Quoted,
            _ if byte == separator => QuoteState::Start(0),
            (QuoteState::Start(spaces), b' ') => QuoteState::Start(spaces + 1),
            (QuoteState::Start(spaces), b'"') => {
                row.truncate(row.len() - spaces);
                QuoteState::Quoted
            }
            (QuoteState::Quote | QuoteState::Closed, b' ' | b'\t') => QuoteState::Closed,
            (QuoteState::Quote | QuoteState::Closed, _) => return false,
            _ => QuoteState::Plain,
        };
        if *state != QuoteState::Closed {
            row.push(byte);
        }
    }
    true
}

fn misquoted(line: u64, message: String) -> TableError {
    let hint = "write a quote inside a quoted cell twice; if quotes are ordinary characters in \
                this file, add `quotes: false` beside `file`";
    TableError::at(line, message, hint).of_quoting()
}

impl Read for RowReader<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.row.position() >= self.row.get_ref().len() as u64
            && let Err(error) = self.fill()
        {
            self.error = Some(error);
            return Err(io::ErrorKind::InvalidData.into());
        }
        self.row.read(into)
    }
}
