//! Judges the rows on which a query and the results do not plainly agree, a group at a time.
//!
//! A group is the rows of one key. With no key, it is the rows that are equal in every column that
//! has one spelling.
//!
//! If some records have an unknown fate, the query has been evaluated in several *worlds*, each with
//! one choice of them. A group is right if it is right in any world. Otherwise it is blamed only if
//! no world that was left untried could explain it, and is else undecided.

use serde_json::Value as Json;

use super::pairing::{Pairing, Row, Rules, pair};
use super::row::{Column, Difference, OFFSET_BITS};
use crate::checks::query::Query;
use crate::checks::report::MistakeKind;
use crate::checks::score::{Judgements, Mistake};

/// A group is held in memory, at some hundred bytes a row.
const MAX_GROUP_ROWS: usize = 1_000_000;

#[derive(Debug, thiserror::Error)]
#[error("over the limit of {MAX_GROUP_ROWS} different rows of one key do not agree")]
pub struct GroupTooLarge;

/// What the records of unknown fate do to the whole of the query's answer.
#[derive(Clone, Copy, Default)]
pub struct Uncertainty {
    /// Every choice of those records was tried.
    pub is_exhaustive: bool,
    /// Some row is taken away by such a record, as a count's is when it rises. A world that was not
    /// tried may then have rows that none of the others has.
    pub replaces_rows: bool,
}

pub struct Differences {
    rules: Rules,
    pub uncertainty: Uncertainty,
    group: Vec<Row>,
    most_listed: usize,
    /// Its times count from the Unix epoch.
    pub judgements: Judgements,
}

fn count_mistakes(pairings: &[(Pairing, u64)]) -> u64 {
    let mistakes = pairings.iter().filter(|(one, _)| !matches!(one, Pairing::Correct { .. }));
    mistakes.map(|(_, count)| count).sum()
}

impl Differences {
    pub fn new(query: &Query, columns: Vec<Column>, most_listed: usize) -> Self {
        Self {
            rules: Rules { columns, has_key: !query.key.is_empty(), tolerance: query.tolerance },
            uncertainty: Uncertainty::default(),
            group: Vec::new(),
            most_listed,
            judgements: Judgements::default(),
        }
    }

    /// With no key, nothing tells which row replaces which. So all that vary are one group.
    fn is_pooled(&self, row: &Difference) -> bool {
        !self.rules.has_key && self.uncertainty.replaces_rows && row.varies()
    }

    fn are_one_group(&self, a: &Difference, b: &Difference) -> bool {
        if self.is_pooled(a) || self.is_pooled(b) {
            return self.is_pooled(a) == self.is_pooled(b);
        }
        let mut columns = self.rules.columns.iter().zip(a.values.iter().zip(&b.values));
        columns.all(|(column, (a, b))| a == b || !column.is_grouping(self.rules.has_key))
    }

    /// The rows of one group must come one after another.
    pub fn add(&mut self, difference: Difference) -> Result<(), GroupTooLarge> {
        if self.group.first().is_some_and(|row| !self.are_one_group(&row.difference, &difference)) {
            self.judge_group();
        } else if self.group.len() == MAX_GROUP_ROWS {
            return Err(GroupTooLarge);
        }
        self.group.push(Row::new(difference, &self.rules));
        Ok(())
    }

    pub fn finish(mut self) -> Judgements {
        if !self.group.is_empty() {
            self.judge_group();
        }
        self.judgements
    }

    fn judge_group(&mut self) {
        let mut rows = std::mem::take(&mut self.group);
        rows.sort_by(Row::order);
        let all = |holds: fn(&Difference) -> bool| rows.iter().all(|row| holds(&row.difference));
        let Uncertainty { is_exhaustive, replaces_rows } = self.uncertainty;
        let is_fixed = all(|row| !row.varies());
        let only_grows = all(Difference::only_grows);
        let pairings = if only_grows {
            pair(&rows, &self.rules, |row| {
                let required = row.required.iter().copied().min();
                (required.unwrap_or(0), row.allowed.iter().copied().max().unwrap_or(0))
            })
        } else {
            let worlds = (0..rows[0].difference.allowed.len())
                .map(|at| pair(&rows, &self.rules, |row| (row.required[at], row.allowed[at])));
            worlds.min_by_key(|pairings| count_mistakes(pairings)).unwrap_or_default()
        };
        // Under a key, no result at all is a mistake whichever of the row's versions was due.
        let is_surely_missing = self.rules.has_key && all(|row| row.found == 0);
        let is_all_known = !replaces_rows || (is_exhaustive && self.rules.has_key);
        for (pairing, count) in pairings {
            let is_decided = match pairing {
                Pairing::Correct { .. } => true,
                Pairing::Missing { .. } => is_all_known || only_grows || is_surely_missing,
                Pairing::Wrong { .. } | Pairing::Duplicated { .. } => is_all_known || is_fixed,
                // Any row at all might come of a choice that was not tried.
                Pairing::Unexpected { .. } => is_all_known && is_exhaustive,
            };
            self.count(&rows, pairing, count, is_decided);
        }
        rows.clear();
        self.group = rows;
    }

    fn count(&mut self, rows: &[Row], pairing: Pairing, count: u64, is_decided: bool) {
        let row = |at: usize| Some(&rows[at].difference);
        let score = &mut self.judgements.score;
        let (what, counter, expected, found) = match pairing {
            Pairing::Correct { expected, found } => {
                return self.count_correct(
                    &rows[expected].difference,
                    &rows[found].difference,
                    count,
                );
            }
            Pairing::Wrong { expected, found } => {
                (MistakeKind::Wrong, &mut score.wrong, row(expected), row(found))
            }
            Pairing::Missing { expected } => {
                (MistakeKind::Missed, &mut score.missed, row(expected), None)
            }
            Pairing::Duplicated { found } => {
                (MistakeKind::Duplicated, &mut score.repeats, None, row(found))
            }
            Pairing::Unexpected { found } => {
                (MistakeKind::FalseAlarm, &mut score.false_alarms, None, row(found))
            }
        };
        if is_decided {
            *counter += count;
        } else {
            score.unchecked += count;
            // A row that no choice of records has called for is too suspect for an outage to excuse.
            score.in_doubt += if what == MistakeKind::FalseAlarm { 0 } else { count };
        }
        self.list(if is_decided { what } else { MistakeKind::Undecided }, expected, found, count);
    }

    /// Only the first and the last time of equal results are known, so `late` is a lower bound there.
    fn count_correct(&mut self, expected: &Difference, found: &Difference, count: u64) {
        let is_late = |at: Option<i64>| at.zip(expected.deadline).is_some_and(|(at, end)| at > end);
        let late = match () {
            () if expected.required.iter().all(|required| *required == 0) => 0,
            () if is_late(found.first_at) => count,
            () => u64::from(found.found == count && is_late(found.last_at)),
        };
        let Judgements { score, counted_latencies, .. } = &mut self.judgements;
        score.matched += count - late;
        score.missed += late;
        score.late += late;
        if let Some((at, due)) = found.first_at.zip(expected.due).filter(|_| late < count) {
            let micros = at.saturating_sub(due).max(0);
            counted_latencies.push((micros.saturating_mul(1000), count - late));
        }
        if late > 0 {
            self.list(MistakeKind::Late, Some(expected), Some(found), late);
        }
    }

    fn list(
        &mut self,
        what: MistakeKind,
        expected: Option<&Difference>,
        found: Option<&Difference>,
        count: u64,
    ) {
        let Some(row) =
            found.or(expected).filter(|_| self.judgements.mistakes.len() < self.most_listed)
        else {
            return;
        };
        let columns = &self.rules.columns;
        let shown = |row: Option<&Difference>| row.map_or(Json::Null, |row| row.to_json(columns));
        let mut details = vec![("expected", shown(expected)), ("found", shown(found))];
        if let Some(place) = found.and_then(|found| found.place) {
            details.push(("partition", (place >> OFFSET_BITS).into()));
            details.push(("offset", (place & ((1 << OFFSET_BITS) - 1)).into()));
        }
        details.extend((count > 1).then(|| ("count", count.into())));
        let at =
            row.last_at.or(row.deadline).map_or(Mistake::NO_TIME, |at| at.saturating_mul(1000));
        self.judgements.mistakes.push(Mistake { what, at, key: row.key(columns).into(), details });
    }
}

#[cfg(test)]
mod tests;
