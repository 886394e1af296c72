//! A file's lines, whether they end in LF, CRLF or CR.

use std::io::{self, BufRead, BufReader, Read};

use super::TableError;
use crate::{Input, limits};

pub(super) struct Lines<'a> {
    reader: BufReader<Box<dyn Read + 'a>>,
    line: Vec<u8>,
    after_return: bool,
    /// Lines given so far.
    number: u64,
}

impl<'a> Lines<'a> {
    pub fn open(input: &'a dyn Input) -> Result<Self, TableError> {
        Ok(Self { reader: decoded(input)?, line: Vec::new(), after_return: false, number: 0 })
    }

    /// The next line's number, and its text without its end.
    pub fn next(&mut self) -> Result<Option<(u64, &str)>, TableError> {
        self.line.clear();
        self.number += 1;
        loop {
            let ahead = self.reader.fill_buf().map_err(unreadable)?;
            if std::mem::take(&mut self.after_return) && ahead.first() == Some(&b'\n') {
                self.reader.consume(1);
                continue;
            }
            if ahead.is_empty() && self.line.is_empty() {
                return Ok(None);
            }
            let end = ahead.iter().position(|byte| matches!(byte, b'\r' | b'\n'));
            self.line.extend_from_slice(&ahead[..end.unwrap_or(ahead.len())]);
            self.after_return = end.is_some_and(|end| ahead[end] == b'\r');
            let used = end.map_or(ahead.len(), |end| end + 1);
            self.reader.consume(used);
            if self.line.len() > limits::ROW_BYTES {
                return Err(too_long(self.number));
            }
            if end.is_some() || used == 0 {
                break;
            }
        }
        match std::str::from_utf8(&self.line) {
            Ok(text) if !text.contains('\0') => Ok(Some((self.number, text))),
            _ => Err(TableError::at(
                self.number,
                "this is not UTF-8 text, or it holds a NUL byte",
                "save the file as UTF-8; in a spreadsheet, as \"CSV UTF-8\"",
            )),
        }
    }
}

/// The file's text as UTF-8, with no byte-order mark.
pub(super) fn decoded(input: &dyn Input) -> Result<BufReader<Box<dyn Read + '_>>, TableError> {
    let text = encoding_rs_io::DecodeReaderBytes::new(input.open().map_err(unreadable)?);
    Ok(BufReader::new(Box::new(text)))
}

pub(super) fn too_long(line: u64) -> TableError {
    let message = format!("the row is over the limit of {} MiB", limits::ROW_BYTES >> 20);
    TableError::at(line, message, "look for a missing line break or closing quote")
}

pub(super) fn unreadable(error: io::Error) -> TableError {
    TableError::whole(error.to_string(), "check that the file can be read")
}

pub(super) fn has_extension(input: &dyn Input, extensions: &[&str]) -> bool {
    let extension = input.name().rsplit_once('.').map_or("", |(_, extension)| extension);
    extensions.iter().any(|known| known.eq_ignore_ascii_case(extension))
}
