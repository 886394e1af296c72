//! Catches a mistyped name before an import makes a new run of it.

use crate::error::ErrorCause;
use crate::{WarehouseError, WarehouseLocation};

/// Whether `typed` looks like a mistyped `known`. Letter case is ignored, and one edit is allowed
/// for every four letters, up to two.
fn is_near(typed: &str, known: &str) -> bool {
    let slips = (typed.chars().count() / 4).min(2);
    strsim::osa_distance(&typed.to_lowercase(), &known.to_lowercase()) <= slips
}

/// Names such as `day1` and `day2` differ on purpose.
fn differ_only_in_number(first: &str, second: &str) -> bool {
    let is_digit = |letter: char| letter.is_ascii_digit();
    first.contains(is_digit)
        && second.contains(is_digit)
        && first.replace(is_digit, "") == second.replace(is_digit, "")
}

/// Returns the id or name that `typed` was probably meant to be. `runs` has the id and the name of
/// each stored run.
fn intended<'a>(typed: &str, runs: &[(&'a str, &'a str)]) -> Option<&'a str> {
    let near_run = |&(id, name): &(&'a str, &'a str)| {
        // A run that has only logs has its name for an id.
        let is_cut_short = typed.len() >= 8 && id.starts_with(typed);
        if id != name && (is_near(typed, id) || is_cut_short) {
            Some(id)
        } else {
            (is_near(typed, name) && !differ_only_in_number(typed, name)).then_some(name)
        }
    };
    if is_near(typed, "latest") { Some("latest") } else { runs.iter().find_map(near_run) }
}

impl WarehouseLocation {
    /// Fails if `name` stands for no stored run, and looks as if it was meant to.
    pub fn check_run_name(&self, name: &str) -> Result<(), WarehouseError> {
        let rows = match self.reader() {
            Err(error) if error.is_absent() => Vec::new(),
            reader => reader?.rows("SELECT id, name FROM runs ORDER BY started DESC")?,
        };
        let runs = Vec::from_iter(rows.iter().map(|row| (row.text(0), row.text(1))));
        let new = "pass `--new` to make a run of that name";
        let cause = if runs.iter().any(|(id, own)| [*id, *own, "latest"].contains(&name)) {
            return Ok(());
        } else if name == "latest" {
            format!("the warehouse {self} has no run yet; give `--run` a name for a new one")
        } else if name.contains('/') {
            format!("`{name}` is no folder with a summary.json; give the run's id, or {new}")
        } else if let Some(intended) = intended(name, &runs) {
            format!("there is no run `{name}`; did you mean `{intended}`? If not, {new}")
        } else {
            return Ok(());
        };
        Err(ErrorCause::Log(cause).at(self))
    }
}
