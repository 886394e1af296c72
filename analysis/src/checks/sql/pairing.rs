//! Pairs the results of one group with the rows that the query gives for it.
//!
//! Equal rows are paired first. Then come rows that differ only within the tolerance, or in the
//! spelling of a list or record. Under a key, any others are then paired as wrong.

use std::cmp::Ordering;

use throng_contentmodels::Seed;

use super::nested::Nested;
use super::row::{Column, Difference, ValueKind};

pub(super) struct Rules {
    pub columns: Vec<Column>,
    pub has_key: bool,
    pub tolerance: Option<f64>,
}

/// What became of some of a group's rows. The numbers are positions in the group.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Pairing {
    Correct { expected: usize, found: usize },
    Wrong { expected: usize, found: usize },
    Missing { expected: usize },
    Duplicated { found: usize },
    Unexpected { found: usize },
}

/// A row, with what is needed to find the rows that are close to it.
pub(super) struct Row {
    pub difference: Difference,
    /// A digest of every column that is not a float. Only rows that have the same can be close.
    digest: Seed,
    floats: Vec<Option<f64>>,
}

impl Row {
    pub fn new(difference: Difference, rules: &Rules) -> Self {
        let mut digest = Seed::default().with(difference.unfit.is_some().into());
        let mut floats = Vec::new();
        for (column, text) in rules.columns.iter().zip(&difference.values) {
            match (column.kind, text) {
                (ValueKind::Float, text) => floats.push(text.as_ref().and_then(|t| t.parse().ok())),
                (_, None) => digest = digest.with(0),
                (ValueKind::Json, Some(text)) => digest = Nested::parse(text).digest(digest),
                (_, Some(text)) => digest = digest.with_bytes(text.as_bytes()),
            }
        }
        Self { difference, digest, floats }
    }

    /// In this order, the rows that are close to a row are next to it.
    pub fn order(&self, other: &Self) -> Ordering {
        let first = |row: &Self| row.floats.first().copied().flatten().unwrap_or(f64::NEG_INFINITY);
        self.digest.short().cmp(&other.digest.short()).then(first(self).total_cmp(&first(other)))
    }

    fn is_neighbour(&self, other: &Self, rules: &Rules) -> bool {
        let mut floats = self.floats.iter().zip(&other.floats).take(1);
        self.digest == other.digest && floats.all(|(a, b)| are_close(*a, *b, rules.tolerance))
    }

    fn agrees_with(&self, found: &Self, rules: &Rules) -> bool {
        let texts = self.difference.values.iter().zip(&found.difference.values);
        let is_same = |(column, texts): (&Column, (&Option<String>, &Option<String>))| match texts {
            (Some(a), Some(b)) if column.kind == ValueKind::Json => {
                Nested::parse(a).agrees_with(&Nested::parse(b))
            }
            (a, b) => column.kind == ValueKind::Float || a == b,
        };
        found.difference.unfit.is_none()
            && self
                .floats
                .iter()
                .zip(&found.floats)
                .all(|(a, b)| are_close(*a, *b, rules.tolerance))
            && rules.columns.iter().zip(texts).all(is_same)
    }
}

/// Returns by how much a float of this size may differ if no tolerance is stated. That is a billionth
/// of it, but not a cent of a large sum, nor a unit of a time that a division has made a float.
fn default_margin(size: f64) -> f64 {
    (1e-9 * size).min((5e-13 * size).max(0.005))
}

/// The tolerance is a share of the expected value. Near zero no share would allow for the rounding
/// of a sum whose terms cancel, so there two values are close if both are below a billionth.
fn are_close(expected: Option<f64>, found: Option<f64>, tolerance: Option<f64>) -> bool {
    let (Some(a), Some(b)) = (expected, found) else { return expected == found };
    let margin = tolerance.map_or(default_margin(a.abs()), |share| share * a.abs());
    a == b
        || (a.is_nan() && b.is_nan())
        || (a.is_finite() && (a - b).abs() <= margin)
        || (!(a - b).is_nan() && a.abs().max(b.abs()) <= tolerance.unwrap_or(1.0).min(1e-9))
}

/// What is still to be paired of one row.
struct Open {
    required: u64,
    allowed: u64,
    found: u64,
    has_matched: bool,
}

struct Pairer {
    open: Vec<Open>,
    pairings: Vec<(Pairing, u64)>,
}

impl Pairer {
    /// Pairs as many results of `found` with `expected` as both have left, and at most `most`.
    fn pair(&mut self, expected: usize, found: usize, most: u64, pairing: Pairing) {
        let count = self.open[expected].allowed.min(self.open[found].found).min(most);
        if count > 0 {
            let row = &mut self.open[expected];
            (row.allowed, row.required) = (row.allowed - count, row.required.saturating_sub(count));
            self.open[found].found -= count;
            self.open[found].has_matched |= matches!(pairing, Pairing::Correct { .. });
            self.pairings.push((pairing, count));
        }
    }

    fn most(&self, expected: usize, only_required: bool) -> u64 {
        if only_required { self.open[expected].required } else { self.open[expected].allowed }
    }

    fn pair_close_rows(&mut self, rows: &[Row], rules: &Rules, only_required: bool) {
        let candidates =
            Vec::from_iter((0..rows.len()).filter(|at| self.most(*at, only_required) > 0));
        let mut first = 0;
        for (found, row) in rows.iter().enumerate() {
            let is_near = |expected: &usize| rows[*expected].is_neighbour(row, rules);
            while candidates.get(first).is_some_and(|expected| {
                self.most(*expected, only_required) == 0
                    || (*expected < found && !is_near(expected))
            }) {
                first += 1;
            }
            for &expected in candidates[first..].iter().take_while(|expected| is_near(expected)) {
                if self.open[found].found == 0 {
                    break;
                } else if rows[expected].agrees_with(row, rules) {
                    let most = self.most(expected, only_required);
                    self.pair(expected, found, most, Pairing::Correct { expected, found });
                }
            }
        }
    }

    fn pair_wrong_rows(&mut self, only_required: bool) {
        let (mut expected, mut found) = (0, 0);
        while expected < self.open.len() && found < self.open.len() {
            let most = self.most(expected, only_required);
            if most == 0 {
                expected += 1;
            } else if self.open[found].found == 0 || self.open[found].has_matched {
                found += 1;
            } else {
                self.pair(expected, found, most, Pairing::Wrong { expected, found });
            }
        }
    }
}

/// Returns each pairing with its count. `rows` is sorted by [`Row::order`], and `counts` gives how
/// often a row is required and how often it is allowed.
pub(super) fn pair(
    rows: &[Row],
    rules: &Rules,
    counts: impl Fn(&Difference) -> (u64, u64),
) -> Vec<(Pairing, u64)> {
    let open = rows.iter().map(|row| {
        let (required, allowed) = counts(&row.difference);
        Open { required, allowed, found: row.difference.found, has_matched: false }
    });
    let mut pairer = Pairer { open: open.collect(), pairings: Vec::new() };
    for at in 0..rows.len() {
        pairer.pair(at, at, u64::MAX, Pairing::Correct { expected: at, found: at });
    }
    if !rules.columns.iter().all(Column::has_one_spelling) {
        [true, false].into_iter().for_each(|first| pairer.pair_close_rows(rows, rules, first));
    }
    if rules.has_key {
        [true, false].into_iter().for_each(|first| pairer.pair_wrong_rows(first));
    }
    let Pairer { open, mut pairings } = pairer;
    for (at, row) in open.iter().enumerate() {
        let extra = match row.has_matched {
            true => Pairing::Duplicated { found: at },
            false => Pairing::Unexpected { found: at },
        };
        let rest = [(Pairing::Missing { expected: at }, row.required), (extra, row.found)];
        pairings.extend(rest.into_iter().filter(|(_, count)| *count > 0));
    }
    pairings
}
