//! The rows that a query returns, and the visitors that receive them.

use serde_json::Value;

pub const CELL_BYTES: i32 = 64 << 20;

pub struct Row(pub Vec<Value>);

impl Row {
    pub fn text(&self, column: usize) -> &str {
        self.0[column].as_str().unwrap_or_default()
    }

    pub fn number(&self, column: usize) -> f64 {
        self.0[column].as_f64().unwrap_or_default()
    }

    pub fn integer(&self, column: usize) -> i64 {
        self.0[column].as_i64().unwrap_or_default()
    }
}

pub trait RowVisitor: Send {
    fn columns(&mut self, _names: &[String]) {}

    /// Receives the next row. Returning `false` stops the query.
    fn row(&mut self, row: Row) -> bool;
}

impl<F: FnMut(Row) -> bool + Send> RowVisitor for F {
    fn row(&mut self, row: Row) -> bool {
        self(row)
    }
}

/// The first `most` rows of an answer.
#[derive(Default)]
pub struct Answer {
    most: usize,
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
    pub has_more: bool,
    bytes: usize,
}

impl Answer {
    pub fn of_at_most(most: usize) -> Self {
        Self { most, ..Self::default() }
    }
}

impl RowVisitor for Answer {
    fn columns(&mut self, names: &[String]) {
        self.columns = names.into();
    }

    fn row(&mut self, Row(cells): Row) -> bool {
        self.has_more = self.rows.len() >= self.most || self.bytes > CELL_BYTES as usize;
        self.bytes += cells.iter().filter_map(Value::as_str).map(str::len).sum::<usize>();
        self.rows.extend((!self.has_more).then_some(cells));
        !self.has_more
    }
}
