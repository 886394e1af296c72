//! Records as the lines of a CSV file (RFC 4180, with `\n` at the end of a line).
//!
//! A cell holds its text exactly, since the system under test is to receive it, unless the output
//! asks for `escape_formulas`. As in PostgreSQL's `COPY`, null is an empty cell, and empty text is
//! `""`.

use throng_contentmodels::{Context, Fault, Problem, Text, Tree, Type, Value, encode};

pub enum Layout {
    /// The tree is a record with just the columns, in their order.
    Direct,
    /// Fields are found by name, and a missing one is empty.
    Named(Vec<Text>),
    /// A list is a row, and a scalar a row of one.
    Positional,
}

impl Layout {
    /// The first record sent to an output gives it its `columns`, unless they were written out.
    pub fn new(value: &Tree, columns: &mut Option<Vec<Text>>) -> Result<Self, Problem> {
        let (fields, columns) = match (&value.ty, columns) {
            (Type::Record(fields), columns) => {
                let names = || fields.iter().map(|(name, _)| name.clone()).collect();
                (&fields[..], columns.get_or_insert_with(names))
            }
            (Type::Any, Some(columns)) => (&[][..], columns),
            (Type::Any, None) => {
                return Err(Problem::new(value.span, "the columns of this value are not known")
                    .hint("write it out as a `record`, or give the output `columns: [a, b]`"));
            }
            _ => return Ok(Self::Positional),
        };
        if let Some((extra, _)) = fields.iter().find(|(name, _)| !columns.contains(name)) {
            return Err(Problem::new(
                value.span,
                format!("the CSV output has no column `{extra}`"),
            )
            .hint("a file has one header: list every column in the output's `columns`"));
        }
        let written = value.fields().map(|fields| fields.iter().map(|(name, _)| name));
        let direct = written.is_some_and(|names| names.eq(columns.iter()));
        Ok(if direct { Self::Direct } else { Self::Named(columns.clone()) })
    }

    pub fn write(
        &self,
        tree: &Tree,
        cells: Cells,
        cx: &mut Context,
        out: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        let start = out.len();
        if let (Self::Direct, Some(fields)) = (self, tree.fields()) {
            for (_, field) in fields {
                // JSON tells null from empty text, and needs no value to be made first.
                let cell = out.len();
                field.write_json(cx, out)?;
                let is_null = &out[cell..] == b"null";
                json_to_text(cell, out);
                cells.end(cell, is_null, out);
            }
        } else {
            tree.get(cx, |value| self.write_value(value, cells, out))?;
        }
        end_row(start, out);
        Ok(())
    }

    pub fn write_drawn(&self, value: &Value, cells: Cells, out: &mut Vec<u8>) -> Result<(), Fault> {
        let start = out.len();
        self.write_value(value, cells, out).map(|()| end_row(start, out))
    }

    fn write_value(&self, value: &Value, cells: Cells, out: &mut Vec<u8>) -> Result<(), Fault> {
        match (self, value) {
            (Self::Named(columns), Value::Record(fields)) => {
                if let Some((extra, _)) = fields.iter().find(|(name, _)| !columns.contains(name)) {
                    return Err(Fault::new(format!("the CSV output has no column `{extra}`")));
                }
                columns
                    .iter()
                    .for_each(|name| cells.write(value.field(name).unwrap_or(&Value::Null), out));
            }
            (Self::Direct, Value::Record(fields)) => {
                fields.iter().for_each(|(_, field)| cells.write(field, out))
            }
            (_, Value::List(items)) => items.iter().for_each(|item| cells.write(item, out)),
            _ => cells.write(value, out),
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub struct Cells {
    pub escape_formulas: bool,
}

impl Cells {
    pub fn header(self, columns: &[Text]) -> Vec<u8> {
        let mut out = Vec::new();
        columns.iter().for_each(|name| self.write(&Value::Text(name.clone()), &mut out));
        end_row(0, &mut out);
        out.push(b'\n');
        out
    }

    fn write(self, value: &Value, out: &mut Vec<u8>) {
        let start = out.len();
        encode::text(value, out);
        self.end(start, matches!(value, Value::Null), out);
    }

    fn end(self, start: usize, is_null: bool, out: &mut Vec<u8>) {
        if is_null {
            out.truncate(start);
            return out.push(b',');
        }
        if self.escape_formulas && is_formula(&out[start..]) {
            out.insert(start, b'\'');
        }
        end_cell(start, out);
    }
}

/// If the JSON at `start` is a string, replaces it by its text. It has only those escapes that
/// [`encode::json_string`] writes.
fn json_to_text(start: usize, out: &mut Vec<u8>) {
    if out.get(start) != Some(&b'"') {
        return;
    }
    out.pop();
    out.remove(start);
    let Some(first) = out[start..].iter().position(|byte| *byte == b'\\') else { return };
    let (mut read, mut written) = (start + first, start + first);
    while read < out.len() {
        let (byte, length) = match out[read..] {
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'u', _, _, high, low, ..] => {
                let digit = |byte| char::from(byte).to_digit(16).unwrap_or(0) as u8;
                (digit(high) << 4 | digit(low), 6)
            }
            [b'\\', escaped, ..] => (escaped, 2),
            _ => (out[read], 1),
        };
        out[written] = byte;
        (read, written) = (read + length, written + 1);
    }
    out.truncate(written);
}

/// A row as its reader sees it under `escape_formulas`, with a quote before each formula.
pub fn with_formulas_escaped(row: &Value) -> Value {
    let escaped = |cell: &Value| {
        let mut text = vec![b'\''];
        encode::text(cell, &mut text);
        if is_formula(&text[1..]) {
            Value::text(String::from_utf8_lossy(&text))
        } else {
            cell.clone()
        }
    };
    match row {
        Value::Record(fields) => {
            Value::record(fields.iter().map(|(name, cell)| (name.clone(), escaped(cell))).collect())
        }
        Value::List(cells) => Value::list(cells.iter().map(escaped).collect()),
        cell => escaped(cell),
    }
}

/// Whether a spreadsheet might compute the cell. A negative number is just a number.
fn is_formula(cell: &[u8]) -> bool {
    let is_number =
        || str::from_utf8(cell).is_ok_and(|text| text.parse().is_ok_and(f64::is_finite));
    match cell.trim_ascii_start().first() {
        Some(b'=' | b'+' | b'@') => true,
        Some(b'-') => !is_number(),
        _ => false,
    }
}

/// Quotes the cell at `start` if it needs that, and follows it with a comma.
fn end_cell(start: usize, out: &mut Vec<u8>) {
    let end = out.len();
    // Unquoted, PostgreSQL takes an empty cell for null, and `\.` for the end of the data.
    let cell = &out[start..];
    if matches!(cell, b"" | b"\\.") || cell.iter().any(|b| matches!(b, b',' | b'"' | b'\n' | b'\r'))
    {
        out.push(b'"');
        for at in start..end {
            let byte = out[at];
            out.extend(std::iter::repeat_n(byte, if byte == b'"' { 2 } else { 1 }));
        }
        out.push(b'"');
        out.drain(start..end);
    }
    out.push(b',');
}

fn end_row(start: usize, out: &mut Vec<u8>) {
    out.truncate(start.max(out.len().saturating_sub(1)));
}
