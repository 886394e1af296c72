//! A row on which a query and the results do not plainly agree, as DuckDB reports it.

use serde::Deserialize;
use serde_json::{Map, Value as Json};

use crate::checks::matching::values;

/// The name under which a score counts the results that replaced an earlier one.
pub const UPDATES: &str = "updates";
/// A result's place is its partition and then this many bits of its offset.
pub const OFFSET_BITS: u32 = 46;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ValueKind {
    /// An integer, a decimal or a boolean.
    Exact,
    /// Text or a time.
    Text,
    /// It may differ by the query's tolerance.
    Float,
    /// A list or a record, which has many spellings.
    Json,
}

#[derive(Clone)]
pub struct Column {
    pub name: String,
    pub kind: ValueKind,
    /// Its position in the observer's `key`.
    pub key_position: Option<usize>,
}

impl Column {
    /// Says whether two rows must have the same text here to be paired at all.
    pub fn is_grouping(&self, has_key: bool) -> bool {
        if has_key { self.key_position.is_some() } else { self.has_one_spelling() }
    }

    pub(super) fn has_one_spelling(&self) -> bool {
        matches!(self.kind, ValueKind::Exact | ValueKind::Text)
    }

    fn to_json(&self, text: Option<&str>) -> Json {
        let Some(text) = text else { return Json::Null };
        match (self.kind, values::parse(text)) {
            (ValueKind::Text, _) => text.into(),
            // A long decimal is shown as text, since a JSON reader would round it.
            (ValueKind::Exact, number) if number.is_f64() && text.len() > 16 => text.into(),
            (_, value) => value,
        }
    }
}

/// One distinct row, which the query gives, or the results have, or both. Times are microseconds
/// from the Unix epoch.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Difference {
    /// The text of each column, or `None` for null.
    pub values: Vec<Option<String>>,
    /// If some fields of a result do not fit their columns' types, this has their texts.
    pub unfit: Option<Vec<Option<String>>>,
    /// How often the query gives it, without and with its optional rows. There is a count for each
    /// choice of the records of unknown fate: first for none of them, and then for all.
    pub required: Vec<u64>,
    pub allowed: Vec<u64>,
    /// How many results have these values.
    pub found: u64,
    pub first_at: Option<i64>,
    pub last_at: Option<i64>,
    pub due: Option<i64>,
    pub deadline: Option<i64>,
    /// The partition and offset of the last of those results.
    pub place: Option<i64>,
}

impl Difference {
    /// Says whether it depends on records of unknown fate.
    pub(super) fn varies(&self) -> bool {
        let differ = |counts: &[u64]| counts.iter().any(|count| *count != counts[0]);
        differ(&self.required) || differ(&self.allowed)
    }

    /// Says whether more records of unknown fate can only add to it, as they do to a copy or a join.
    pub(super) fn only_grows(&self) -> bool {
        let (none, all) = (self.allowed[0], self.allowed[self.allowed.len().min(2) - 1]);
        self.allowed.iter().all(|count| (none..=all).contains(count))
    }

    fn unfit_text(&self, position: usize) -> Option<&str> {
        self.unfit.as_ref()?.get(position)?.as_deref()
    }

    pub(super) fn to_json(&self, columns: &[Column]) -> Json {
        let field = |(position, column): (usize, &Column)| {
            let value = match self.unfit_text(position) {
                Some(text) => text.into(),
                None => column.to_json(self.values[position].as_deref()),
            };
            (column.name.clone(), value)
        };
        Map::from_iter(columns.iter().enumerate().map(field)).into()
    }

    /// Returns the text of a key of one column, or a JSON array of the texts of several.
    pub(super) fn key(&self, columns: &[Column]) -> String {
        let parts = columns.iter().enumerate().filter_map(|(position, column)| {
            let text = self.unfit_text(position).or(self.values[position].as_deref());
            Some((column.key_position?, text))
        });
        let mut parts = Vec::from_iter(parts);
        parts.sort();
        match parts[..] {
            [] => String::new(),
            [(_, only)] => only.unwrap_or_default().into(),
            _ => Json::from_iter(parts.into_iter().map(|(_, text)| text)).to_string(),
        }
    }
}
