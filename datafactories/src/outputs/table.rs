//! An output's items as the rows of a table, read back from the bytes that were sent.

use std::borrow::Cow;

use throng_contentmodels::{ColumnType, FieldPath, Text, Type, Value, encode};

use super::envelope::message_key_text;
use super::framing::TargetFraming;
use super::spec::{ChannelSpec, Format};
use crate::schemas::{Outline, SCHEMA_ID_BYTES, Shape};

/// The column of a record that has no fields.
const WHOLE_VALUE: &str = "value";
/// The widest decimal that Parquet's readers agree on. A wider one is a column of text.
const MAX_PRECISION: u32 = 38;

fn column_of_shape(shape: Option<&Shape>) -> ColumnType {
    match shape {
        None | Some(Shape::Null | Shape::Union(_)) => ColumnType::Unknown,
        Some(Shape::Bool) => ColumnType::Bool,
        Some(Shape::Int(_)) => ColumnType::Int,
        Some(Shape::Float { is_double: false }) => ColumnType::Float32,
        Some(Shape::Float { .. } | Shape::Duration(_)) => ColumnType::Float,
        Some(&Shape::Decimal { precision: precision @ ..=MAX_PRECISION, scale, .. }) => {
            ColumnType::Decimal { precision, scale }
        }
        Some(Shape::Time(_)) => ColumnType::Time,
        Some(Shape::List(_) | Shape::Map(_) | Shape::Record(..)) => ColumnType::Json,
        Some(_) => ColumnType::Text,
    }
}

fn columns_of_schema(outline: &Outline) -> Vec<(Text, ColumnType)> {
    let Shape::Record(_, fields) = &outline.shapes[outline.root] else { return Vec::new() };
    let column = |name: &Text| column_of_shape(outline.shape_at(&FieldPath(name.clone())));
    fields.iter().map(|field| (field.name.clone(), column(&field.name))).collect()
}

/// Appends a CSV cell as JSON. CSV has no types, so a cell is what it spells unless it is declared
/// to be text. Only text is ever quoted while it is empty or spells a number.
fn write_cell(cell: &str, is_quoted: bool, ty: ColumnType, out: &mut Vec<u8>) {
    let is_json = match ty {
        ColumnType::Text | ColumnType::Time => false,
        ColumnType::Unknown if is_quoted => false,
        _ => serde_json::from_str::<serde::de::IgnoredAny>(cell).is_ok() && cell != "null",
    };
    match () {
        () if cell.is_empty() && !is_quoted => out.extend_from_slice(b"null"),
        () if is_json => out.extend_from_slice(cell.as_bytes()),
        () => encode::json_string(cell, out),
    }
}

/// Takes the first cell of a row that Throng has written, and says whether it was quoted. The `csv`
/// crate does not tell that, so it could not tell a null from an empty text.
fn take_cell<'a>(row: &mut &'a str) -> (Cow<'a, str>, bool) {
    let mut is_inside_quotes = false;
    let end = row.find(|c| {
        is_inside_quotes ^= c == '"';
        c == ',' && !is_inside_quotes
    });
    let cell;
    (cell, *row) = end.map_or((*row, ""), |end| (&row[..end], &row[end + 1..]));
    match cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"')) {
        Some(inner) => (inner.replace("\"\"", "\"").into(), true),
        None => (cell.into(), false),
    }
}

/// Reads the items of one channel.
pub struct TableReader {
    spec: ChannelSpec,
    /// The fields that are known before the run.
    pub columns: Vec<(Text, ColumnType)>,
    /// The records may have other fields too.
    pub has_further_columns: bool,
}

impl TableReader {
    pub fn new(spec: &ChannelSpec) -> Self {
        let whole = |ty| vec![(WHOLE_VALUE.into(), ty)];
        let known = spec.record_types.iter().filter(|ty| **ty != Type::Any).cloned();
        let drawn = match Type::common(known) {
            Type::Record(fields) => {
                fields.iter().map(|(name, ty)| (name.clone(), ColumnType::of(ty))).collect()
            }
            Type::Any => Vec::new(),
            scalar => whole(ColumnType::of(&scalar)),
        };
        let type_of = |name: &Text| drawn.iter().find(|column| column.0 == *name).map(|c| c.1);
        let format = spec.format.unwrap_or_default();
        let columns = match (format, &spec.encoder, &spec.columns) {
            (_, Some(encoder), _) => columns_of_schema(&encoder.schema.outline),
            (Format::Json, ..) => drawn.clone(),
            (Format::Csv, _, Some(names)) => (names.iter())
                .map(|name| (name.clone(), type_of(name).unwrap_or(ColumnType::Unknown)))
                .collect(),
            _ => whole(ColumnType::Text),
        };
        let is_open = format == Format::Json && spec.record_types.contains(&Type::Any);
        Self { spec: spec.clone(), has_further_columns: is_open || columns.is_empty(), columns }
    }

    /// Returns the record as JSON, which may be made in `scratch`, or `None` if it cannot be read.
    pub fn json<'a>(&self, record: &'a [u8], scratch: &'a mut Vec<u8>) -> Option<&'a [u8]> {
        let spec = &self.spec;
        let line = || match spec.framing {
            TargetFraming::Messages => str::from_utf8(record).ok(),
            _ => str::from_utf8(record.strip_suffix(b"\n").unwrap_or(record)).ok(),
        };
        scratch.clear();
        match (spec.format.unwrap_or_default(), &spec.encoder) {
            (_, Some(encoder)) => encode::json(&encoder.read_back(record)?, scratch),
            (Format::Json, _) if spec.json_schema.is_some() => {
                return record.get(SCHEMA_ID_BYTES..);
            }
            (Format::Json, _) => return Some(record),
            (Format::Csv, _) if spec.columns.is_some() => {
                let mut row = line()?;
                scratch.push(b'{');
                for (name, ty) in &self.columns {
                    encode::json_string(name, scratch);
                    scratch.push(b':');
                    let (cell, is_quoted) = take_cell(&mut row);
                    write_cell(&cell, is_quoted, *ty, scratch);
                    scratch.push(b',');
                }
                encode::close(scratch, b'}');
            }
            (Format::Bytes, _) => encode::json(&Value::Bytes(record.into()), scratch),
            _ => encode::json_string(line()?, scratch),
        }
        Some(scratch)
    }

    /// Returns a message's key as the text that an observer would show for it.
    pub fn key(&self, bytes: &[u8]) -> Text {
        let decoded = self.spec.key_encoder.as_ref().and_then(|encoder| encoder.read_back(bytes));
        decoded.map_or_else(|| message_key_text(bytes), |key| key.to_key())
    }
}
