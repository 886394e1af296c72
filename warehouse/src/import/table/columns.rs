//! One column of a table, and the names by which a column of times is recognised.

use std::ops::Range;

use throng_contentmodels::table::time::split_unit;

const TIME_NAMES: [&str; 10] = [
    "time",
    "timestamp",
    "date",
    "datetime",
    "date/time",
    "date time",
    "ts",
    "epoch",
    "elapsed",
    "time (s)",
];

/// With a unit after it, as in `offset_ms`, each of these names the time in a first column.
const TIME_STEMS: [&str; 6] = ["time", "timestamp", "ts", "epoch", "elapsed", "offset"];

pub struct Column {
    pub name: String,
    pub at: Range<usize>,
    pub is_time: bool,
    /// The name of the column's group, if the header has two rows.
    pub group: Option<String>,
    /// How many of its cells were numbers, text and stamps.
    pub seen: [u64; 3],
}

impl Column {
    pub fn is_time(&self) -> bool {
        self.is_time
    }

    pub fn is_among(&self, names: &[String]) -> bool {
        names.iter().any(|name| name.eq_ignore_ascii_case(&self.name))
    }
}

pub fn is_time_name(name: &str) -> bool {
    TIME_NAMES.iter().any(|known| known.eq_ignore_ascii_case(name))
}

pub fn is_time_with_unit(name: &str) -> bool {
    split_unit(name)
        .is_some_and(|(stem, _)| TIME_STEMS.iter().any(|s| s.eq_ignore_ascii_case(stem)))
}
