//! A query that states the right answer, and how results are held against its rows.

use std::ops::RangeInclusive;
use std::time::Duration;

use throng_contentmodels::{Span, Text};

#[derive(Clone, Debug)]
pub struct Query {
    pub sql: String,
    /// Where the scenario has it.
    pub span: Span,
    /// The columns that identify a row. With none, the rows are compared as a multiset.
    pub key: Vec<Text>,
    /// A later result replaces an earlier one of its key, and a tombstone deletes it.
    pub upsert: bool,
    /// Throng has written the query, and it holds only if each key's records arrive in order.
    pub needs_order: bool,
    /// The share by which two floats may differ, if one is stated.
    pub tolerance: Option<f64>,
    /// The results cannot tell a null from an empty text.
    pub is_csv: bool,
    /// The bytes that DuckDB may use before it spills to disk.
    pub memory: u64,
    pub timeout: Duration,
}

impl Query {
    pub const MAX_BYTES: usize = 1 << 20;
    pub const MEMORY: RangeInclusive<u64> = 100_000_000..=1_000_000_000_000;

    pub fn new(sql: String, span: Span) -> Self {
        Self {
            sql,
            span,
            key: Vec::new(),
            upsert: false,
            needs_order: false,
            tolerance: None,
            is_csv: false,
            memory: 1_000_000_000,
            timeout: Duration::from_secs(30 * 60),
        }
    }
}
