//! The rows between a table's header and its totals.

use super::cells::{Cells, Dialect, Row};
use super::number::is_number;
use super::{TableError, shown};
use crate::Input;

/// The labels that spreadsheets give to a row of totals.
const TOTALS: [&str; 8] =
    ["total", "totals", "grand total", "sum", "summe", "gesamt", "ergebnis", "totale"];

pub(super) struct Body {
    pub dialect: Dialect,
    pub first_line: u64,
    /// Whether the last row is one of totals, if the scenario says.
    pub totals: Option<bool>,
}

impl Body {
    pub fn each(
        &self,
        input: &dyn Input,
        mut visit: impl FnMut(&Row) -> Result<(), TableError>,
    ) -> Result<(), TableError> {
        let mut cells = Cells::open(input, self.dialect)?;
        let mut held = None;
        // Each row is held back until it is known not to be the last.
        while let Some(row) = cells.next()? {
            match &mut held {
                _ if row.line < self.first_line => {}
                None => held = Some(std::mem::take(row)),
                Some(earlier) => {
                    visit(earlier)?;
                    std::mem::swap(earlier, row);
                }
            }
        }
        let Some(last) = held.filter(|_| self.totals != Some(true)) else { return Ok(()) };
        let label = last.filled().next().unwrap_or_default();
        let labelled = TOTALS.contains(&label.to_lowercase().trim_end_matches(':'));
        if self.totals.is_none() && labelled && last.filled().any(is_number) {
            return Err(TableError::at(
                last.line,
                format!("{} is ambiguous: a row of totals, or data", shown(label)),
                "beside `file`, add `totals: true` to skip the last row, or `totals: false`",
            ));
        }
        visit(&last)
    }
}
