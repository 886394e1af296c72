//! What a comparison is given besides its query.

use std::path::PathBuf;

use throng_contentmodels::Nanos;

/// Something that a query can select from.
pub struct Table {
    pub name: String,
    /// At least one Parquet file.
    pub files: Vec<PathBuf>,
}

/// When results are late. Without these, none is.
#[derive(Clone, Copy)]
pub struct Deadlines {
    /// How long after its `_due` a row may come, or `None` if scenario time does not follow the clock.
    pub within: Option<Nanos>,
    /// The time from the Unix epoch by which every result must have come.
    pub last: Nanos,
}
