//! Writes query results as CSV, and samples as Parquet.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use parquet::basic::Compression;
use parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;
use serde_json::Value;

use crate::{Row, RowVisitor};

const GROUP_ROWS: usize = 100_000;
const SCHEMA: &str = "message samples {
    required binary run (STRING); required binary host (STRING); required binary resource (STRING);
    required binary instance (STRING); required binary metric (STRING);
    required int64 time (TIMESTAMP(MICROS, true)); required double value;
}";

/// A writer of rows. It stops at the first error, which `finish` then returns.
pub trait Export: RowVisitor {
    fn finish(self: Box<Self>) -> io::Result<()>;
}

/// As in PostgreSQL's `COPY`, null is an empty cell, and empty text is `""`. The `csv` crate cannot
/// write that, since it decides on quotes by a cell's bytes alone.
pub struct Csv<W: Write>(BufWriter<W>, io::Result<()>);

/// Puts an apostrophe before text that a spreadsheet would otherwise evaluate as a formula.
fn inert(text: &str) -> String {
    let is_formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{text}", if is_formula { "'" } else { "" })
}

fn text_cell(text: &str) -> String {
    let text = inert(text);
    // Unquoted, PostgreSQL takes `\.` for the end of the data.
    if matches!(&*text, "" | "\\.") || text.contains([',', '"', '\n', '\r']) {
        format!("\"{}\"", text.replace('"', "\"\""))
    } else {
        text
    }
}

impl<W: Write + Send> Csv<W> {
    pub fn new(out: W) -> Self {
        Self(BufWriter::new(out), Ok(()))
    }

    fn write(&mut self, cells: impl Iterator<Item = String>) -> bool {
        if self.1.is_ok() {
            self.1 = writeln!(self.0, "{}", Vec::from_iter(cells).join(","));
        }
        self.1.is_ok()
    }
}

impl<W: Write + Send> RowVisitor for Csv<W> {
    fn columns(&mut self, names: &[String]) {
        self.write(names.iter().map(|name| text_cell(name)));
    }

    fn row(&mut self, Row(cells): Row) -> bool {
        self.write(cells.into_iter().map(|cell| match cell {
            Value::Null => String::new(),
            Value::String(text) => text_cell(&text),
            nested @ (Value::Array(_) | Value::Object(_)) => text_cell(&nested.to_string()),
            number => number.to_string(),
        }))
    }
}

impl<W: Write + Send> Export for Csv<W> {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.0.flush().and(self.1)
    }
}

/// Writes rows that have the columns of the view `samples`.
pub struct Parquet<W: Write + Send> {
    file: SerializedFileWriter<W>,
    rows: Vec<Row>,
    outcome: parquet::errors::Result<()>,
}

fn write_column<T: DataType, W: Write + Send>(
    group: &mut SerializedRowGroupWriter<W>,
    values: impl Iterator<Item = T::T>,
) -> parquet::errors::Result<()> {
    let Some(mut column) = group.next_column()? else { return Ok(()) };
    column.typed::<T>().write_batch(&Vec::from_iter(values), None, None)?;
    column.close()
}

impl<W: Write + Send> Parquet<W> {
    pub fn new(out: W) -> io::Result<Self> {
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let file = SerializedFileWriter::new(
            out,
            Arc::new(parse_message_type(SCHEMA)?),
            Arc::new(properties),
        )?;
        Ok(Self { file, rows: Vec::new(), outcome: Ok(()) })
    }

    fn write_group(&mut self) -> parquet::errors::Result<()> {
        let rows = std::mem::take(&mut self.rows);
        let mut group = self.file.next_row_group()?;
        for column in 0..5 {
            write_column::<ByteArrayType, _>(
                &mut group,
                rows.iter().map(|row| ByteArray::from(row.text(column))),
            )?;
        }
        write_column::<Int64Type, _>(
            &mut group,
            rows.iter().map(|row| (row.number(5) * 1e6).round() as i64),
        )?;
        write_column::<DoubleType, _>(
            &mut group,
            rows.iter().map(|row| row.0[6].as_f64().unwrap_or(f64::NAN)),
        )?;
        group.close().map(drop)
    }
}

impl<W: Write + Send> RowVisitor for Parquet<W> {
    fn row(&mut self, row: Row) -> bool {
        self.rows.push(row);
        if self.rows.len() >= GROUP_ROWS {
            self.outcome = self.write_group();
        }
        self.outcome.is_ok()
    }
}

impl<W: Write + Send> Export for Parquet<W> {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        std::mem::replace(&mut self.outcome, Ok(()))?;
        if !self.rows.is_empty() {
            self.write_group()?;
        }
        self.file.into_inner()?.flush()
    }
}
