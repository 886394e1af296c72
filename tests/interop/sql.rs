//! SQL checks, which need DuckDB.

mod confinement;
mod files;
mod guide;
mod runs;
mod streams;

use serde_json::Value;

const FIGURES: [&str; 5] = ["correct", "wrong", "missing", "unexpected", "duplicated"];

/// The counts of correct, wrong, missing, unexpected and duplicated rows.
fn counts(figures: &Value) -> [u64; 5] {
    FIGURES.map(|name| figures[name].as_u64().unwrap_or_else(|| panic!("{name} of {figures}")))
}
