//! Quoted cells in a log that has a separator. They may hold separators, quotes and line breaks.
//!
//! The `csv` crate cannot do this job, since it gives neither a cell's place in its line nor an
//! error for a stray quote, which would swallow the rows below it.

use std::ops::Range;

use throng_contentmodels::table::TableError;

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// At the start of a cell, or after spaces there.
    Start,
    Plain,
    Quoted,
    /// Just after a quote in a quoted cell: its end, or the first of a pair.
    Quote,
    /// In text that follows a closing quote.
    Trailing,
}

impl State {
    fn after(self, byte: u8, separator: u8) -> Self {
        match (self, byte) {
            (Self::Quoted, b'"') => Self::Quote,
            (Self::Quoted, _) | (Self::Start | Self::Quote, b'"') => Self::Quoted,
            _ if byte == separator => Self::Start,
            (Self::Start | Self::Quote, b' ') => self,
            (Self::Quote | Self::Trailing, _) => Self::Trailing,
            _ => Self::Plain,
        }
    }
}

/// Gives the place of each cell of a row, without the spaces and quotes around it.
pub fn split(row: &str, separator: u8, mut visit: impl FnMut(Range<usize>)) {
    let mut cell = |at: Range<usize>| {
        let text = row[at].trim();
        let unquoted = text.strip_prefix('"').and_then(|text| text.strip_suffix('"'));
        let text = unquoted.map_or(text, str::trim);
        let start = text.as_ptr() as usize - row.as_ptr() as usize;
        visit(start..start + text.len());
    };
    let mut state = State::Start;
    let mut start = 0;
    for (at, byte) in row.bytes().enumerate() {
        state = state.after(byte, separator);
        if state == State::Start && byte == separator {
            cell(start..at);
            start = at + 1;
        }
    }
    cell(start..row.len());
}

/// Joins lines into rows, where a quoted cell goes on past the end of its line.
pub struct RowJoiner {
    separator: u8,
    row: String,
    /// The line on which the unfinished row began.
    open_since: Option<u64>,
}

impl RowJoiner {
    pub fn new(separator: u8) -> Self {
        Self { separator, row: String::new(), open_since: None }
    }

    pub fn is_within_a_row(&self) -> bool {
        self.open_since.is_some()
    }

    /// Gives the row that this line ends, if it ends one, with the number of its first line.
    pub fn push<'a>(
        &'a mut self,
        number: u64,
        line: &'a str,
    ) -> Result<Option<(u64, &'a str)>, TableError> {
        if self.open_since.is_none() && !line.contains('"') {
            return Ok(Some((number, line)));
        }
        let mut state = if self.is_within_a_row() { State::Quoted } else { State::Start };
        for byte in line.bytes() {
            state = state.after(byte, self.separator);
            if let (State::Trailing, Some(first)) = (state, self.open_since) {
                return Err(unclosed(first));
            }
        }
        let first = match self.open_since.take() {
            None if state != State::Quoted => return Ok(Some((number, line))),
            None => {
                line.clone_into(&mut self.row);
                number
            }
            Some(first) => {
                self.row.extend(["\n", line]);
                first
            }
        };
        if self.row.len() as u64 > LINE_BYTES {
            return Err(unclosed(first));
        }
        self.open_since = (state == State::Quoted).then_some(first);
        Ok(self.open_since.is_none().then_some((first, &*self.row)))
    }

    pub fn finish(self) -> Result<(), TableError> {
        self.open_since.map_or(Ok(()), |first| Err(unclosed(first)))
    }
}

fn unclosed(line: u64) -> TableError {
    TableError::at(
        line,
        "a quoted cell begins here, and no quote closes it at the end of a cell",
        "close it, or leave the line out with a profile's `skip`",
    )
}

pub const LINE_BYTES: u64 = 1 << 20;
