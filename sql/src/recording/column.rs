//! One field of a table: its cells as text, and the narrowest type that holds all of them exactly.

use std::borrow::Cow;

use bytes::Bytes;
use parquet::column::writer::ColumnWriter;
use parquet::data_type::{ByteArray, FixedLenByteArray};
use parquet::errors::{ParquetError, Result};
use throng_contentmodels::ColumnType;

use super::json_fields::end_of_plain_text;
use super::time_parser::TimeParser;

/// A 64-bit float holds every decimal number of this many digits.
const FLOAT_DIGITS: usize = 15;

/// Who wrote the cells, which decides how far their spelling can be trusted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Author {
    /// A fraction is the shortest spelling of a float, and text in RFC 3339 is a time.
    Throng,
    /// A number may have more digits than a float, and text is never taken for a time.
    Other,
}

pub(super) struct Column {
    pub name: String,
    /// The name as it stands in the records, with its quotes.
    pub json_name: Vec<u8>,
    /// It only ever widens, also from one part to the next, so that DuckDB's union of the parts
    /// loses no digit.
    pub ty: ColumnType,
    has_long_integer: bool,
    times: TimeParser,
    /// For each row, 1 if it has a value and 0 if it is null. Parquet calls them definition levels.
    levels: Vec<i16>,
    text: Vec<u8>,
    /// Where each value ends in `text`.
    ends: Vec<u32>,
}

/// Returns the text of a JSON string.
#[inline]
pub(super) fn unquote(json: &[u8]) -> Cow<'_, [u8]> {
    match json {
        [b'"', text @ .., b'"'] if end_of_plain_text(json, 1) == Some(json.len() - 1) => {
            text.into()
        }
        // Half of a surrogate pair is valid JSON but no text, so it stays as it was written.
        _ => serde_json::from_slice::<String>(json).map_or(json.into(), |s| s.into_bytes().into()),
    }
}

fn parse<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// Returns a decimal number as a count of its last place.
fn parse_decimal(text: &[u8], scale: u32) -> Option<i128> {
    let text = str::from_utf8(text).ok()?;
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let fraction = fraction.trim_end_matches('0');
    let shift = exponent.parse::<i64>().ok()? + i64::from(scale) - fraction.len() as i64;
    let units: i128 = format!("{whole}{fraction}").parse().ok()?;
    units.checked_mul(10i128.checked_pow(shift.try_into().ok()?)?)
}

impl Column {
    pub fn new(name: String, json_name: Vec<u8>, ty: ColumnType) -> Self {
        let (times, levels, text, ends) = Default::default();
        Self { name, json_name, ty, has_long_integer: false, times, levels, text, ends }
    }

    /// Sets the cell of the part's row number `row`. If a record repeats a name, the last value
    /// counts, as it does for serde_json.
    #[inline]
    pub fn set(&mut self, row: usize, json: &[u8], author: Author) {
        if self.levels.len() > row && self.levels.pop() == Some(1) {
            self.ends.pop();
            self.text.truncate(self.ends.last().map_or(0, |end| *end as usize));
        }
        self.levels.resize(row, 0);
        let (ty, text) = match json.first() {
            None | Some(b'n') => return,
            Some(b'"') => {
                let text = unquote(json);
                let may_be_time = matches!(self.ty, ColumnType::Unknown | ColumnType::Time);
                let is_time =
                    author == Author::Throng && may_be_time && self.times.parse(&text).is_some();
                (if is_time { ColumnType::Time } else { ColumnType::Text }, text)
            }
            Some(b't' | b'f') => (ColumnType::Bool, json.into()),
            Some(b'{' | b'[') => (ColumnType::Json, json.into()),
            Some(_) => (self.type_of_number(json, author), json.into()),
        };
        if ty != self.ty {
            self.widen(ty, author);
        }
        self.push(&text);
    }

    /// Sets a cell of a column that holds only text.
    pub fn push_text(&mut self, row: usize, text: &str) {
        self.levels.resize(row, 0);
        self.push(text.as_bytes());
    }

    #[inline]
    fn push(&mut self, text: &[u8]) {
        self.levels.push(1);
        self.text.extend_from_slice(text);
        self.ends.push(self.text.len() as u32);
    }

    #[inline]
    fn type_of_number(&mut self, json: &[u8], author: Author) -> ColumnType {
        let is_short = json.len() <= FLOAT_DIGITS;
        if !json.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E')) {
            self.has_long_integer |= !is_short;
            let fits = is_short || parse::<i64>(json).is_some();
            return if fits { ColumnType::Int } else { ColumnType::Text };
        }
        let is_exact = |float: f64| {
            (is_short && (float.is_normal() || json == b"0.0"))
                || float.to_string().as_bytes() == json
                || format!("{float:e}").as_bytes().eq_ignore_ascii_case(json)
        };
        if author == Author::Throng || parse(json).is_some_and(is_exact) {
            ColumnType::Float
        } else {
            ColumnType::Text
        }
    }

    fn widen(&mut self, other: ColumnType, author: Author) {
        use ColumnType::*;
        self.ty = match (self.ty, other) {
            (Unknown, other) => other,
            // Only a schema gives these types, and every value has passed through that schema.
            (declared @ (Float32 | Decimal { .. }), _) => declared,
            (Int, Float) | (Float, Int) if author == Author::Throng || !self.has_long_integer => {
                Float
            }
            _ => Text,
        };
    }

    fn values<T>(&self, mut convert: impl FnMut(&[u8]) -> Option<T>) -> Result<Vec<T>> {
        let mut values = Vec::with_capacity(self.ends.len());
        let mut start = 0;
        for end in &self.ends {
            let text = &self.text[std::mem::replace(&mut start, *end as usize)..*end as usize];
            values.push(convert(text).ok_or_else(|| {
                ParquetError::General(format!("a value of `{}` does not fit its type", self.name))
            })?);
        }
        Ok(values)
    }

    /// Writes the cells of a part with this many rows, and forgets them.
    pub fn write(&mut self, rows: usize, writer: &mut ColumnWriter) -> Result<()> {
        self.levels.resize(rows, 0);
        let levels = Some(&self.levels[..]);
        match (writer, self.ty) {
            (ColumnWriter::BoolColumnWriter(writer), _) => {
                writer.write_batch(&self.values(parse)?, levels, None)
            }
            (ColumnWriter::Int64ColumnWriter(writer), ColumnType::Time) => {
                let mut times = TimeParser::default();
                writer.write_batch(&self.values(|text| times.parse(text))?, levels, None)
            }
            (ColumnWriter::Int64ColumnWriter(writer), _) => {
                writer.write_batch(&self.values(parse)?, levels, None)
            }
            (ColumnWriter::DoubleColumnWriter(writer), _) => {
                writer.write_batch(&self.values(parse)?, levels, None)
            }
            (ColumnWriter::FloatColumnWriter(writer), _) => {
                writer.write_batch(&self.values(parse)?, levels, None)
            }
            (
                ColumnWriter::FixedLenByteArrayColumnWriter(writer),
                ColumnType::Decimal { scale, .. },
            ) => {
                let values = self.values(|text| {
                    let units = parse_decimal(text, scale)?;
                    Some(FixedLenByteArray::from(units.to_be_bytes().to_vec()))
                });
                writer.write_batch(&values?, levels, None)
            }
            (ColumnWriter::ByteArrayColumnWriter(writer), _) => {
                let room = Vec::with_capacity(self.text.len());
                let text = Bytes::from(std::mem::replace(&mut self.text, room));
                let starts = [0].iter().chain(&self.ends);
                let cell = |(start, end): (&u32, &u32)| text.slice(*start as usize..*end as usize);
                let values = Vec::from_iter(starts.zip(&self.ends).map(cell).map(ByteArray::from));
                writer.write_batch(&values, levels, None)
            }
            (ColumnWriter::Int32ColumnWriter(writer), _) => writer.write_batch(&[], levels, None),
            _ => unreachable!("`parquet_field` gives no other type"),
        }?;
        self.levels.clear();
        self.text.clear();
        self.ends.clear();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use ColumnType::*;

    use super::*;

    fn type_of(cells: &[&str], author: Author) -> ColumnType {
        let mut column = Column::new("a".into(), Vec::new(), Unknown);
        cells.iter().enumerate().for_each(|(row, cell)| column.set(row, cell.as_bytes(), author));
        column.ty
    }

    #[test]
    fn a_column_takes_the_narrowest_type_that_loses_no_digit() {
        for (cells, ty) in [
            (&["null"][..], Unknown),
            (&["1", "null", "9223372036854775807"], Int),
            (&["1", "2.5", "0.30000000000000004", "1.0E7"], Float),
            (&["9007199254740993", "2.5"], Text),
            (&["2.5", "9007199254740993"], Text),
            (&["9223372036854775808"], Text),
            (&["12345678901234567.89"], Text),
            (&["1e999"], Text),
            (&["true", "1"], Text),
            (&["{}", "[1]"], Json),
            (&["\"2026-01-01T00:00:00.000000Z\""], Text),
        ] {
            assert_eq!(type_of(cells, Author::Other), ty, "{cells:?}");
        }
        assert_eq!(type_of(&["\"2026-01-01T00:00:00.000000Z\""], Author::Throng), Time);
    }

    #[test]
    fn a_decimal_is_read_exactly_in_any_notation() {
        for (text, units) in [("19.99", 1999), ("-0.5", -50), ("3", 300), ("1e-2", 1), ("0.0", 0)] {
            assert_eq!(parse_decimal(text.as_bytes(), 2), Some(units), "{text}");
        }
        assert_eq!(parse_decimal(b"0.001", 2), None);
    }
}
