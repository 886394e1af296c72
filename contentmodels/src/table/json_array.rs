//! A file that is one JSON array, streamed an item at a time.

use std::cell::Cell;
use std::io::{self, Read};

use serde::de::{Deserializer, Error, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::TableError;
use super::lines::{decoded, too_long, unreadable};
use crate::{Input, limits};

/// Gives the text of each item, and the line on which it starts.
pub(super) fn each_item(
    input: &dyn Input,
    hint: &str,
    mut visit: impl FnMut(u64, &str) -> Result<(), TableError>,
) -> Result<(), TableError> {
    let position = Position { line: Cell::new(1), item_bytes: Cell::new(0) };
    let reader = Tracked { reader: decoded(input)?, position: &position };
    let mut json = serde_json::Deserializer::from_reader(reader);
    let mut refusal = None;
    let items = Items { position: &position, visit: &mut visit, refusal: &mut refusal };
    let Err(error) = json.deserialize_seq(items).and_then(|()| json.end()) else { return Ok(()) };
    let line = position.line.get();
    Err(match refusal {
        Some(error) => error,
        None if position.item_bytes.get() > limits::ROW_BYTES => too_long(line),
        None if error.is_io() => unreadable(error.into()),
        None => TableError::at(line, format!("this is not a JSON array: {error}"), hint),
    })
}

/// How far the parser has read. It takes a byte at a time, so this is exact.
struct Position {
    line: Cell<u64>,
    item_bytes: Cell<usize>,
}

struct Tracked<'a, R> {
    reader: R,
    position: &'a Position,
}

impl<R: Read> Read for Tracked<'_, R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let Position { line, item_bytes } = self.position;
        let count = self.reader.read(into)?;
        line.set(line.get() + line_breaks(&into[..count]));
        item_bytes.set(item_bytes.get() + count);
        if item_bytes.get() > limits::ROW_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        Ok(count)
    }
}

fn line_breaks(text: &[u8]) -> u64 {
    text.iter().filter(|byte| **byte == b'\n').count() as u64
}

struct Items<'a, F> {
    position: &'a Position,
    visit: &'a mut F,
    /// The error that `visit` gave, which the parser's own error type cannot carry.
    refusal: &'a mut Option<TableError>,
}

impl<'de, F: FnMut(u64, &str) -> Result<(), TableError>> Visitor<'de> for Items<'_, F> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an array of objects")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<(), A::Error> {
        while let Some(item) = array.next_element::<Box<RawValue>>()? {
            self.position.item_bytes.set(0);
            let first_line = self.position.line.get() - line_breaks(item.get().as_bytes());
            if let Err(error) = (self.visit)(first_line, item.get()) {
                *self.refusal = Some(error);
                return Err(A::Error::custom("an item was refused"));
            }
        }
        Ok(())
    }
}
