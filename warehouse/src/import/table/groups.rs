//! The upper row of a header, which names groups of columns.

use std::ops::Range;

use super::cells::{Cell, Kind};
use super::columns::Column;

const RULES: [char; 2] = ['-', '='];

/// A line that may be the upper row of a header.
pub struct Groups(Vec<(String, Range<usize>)>);

impl Groups {
    pub fn of(line: &str, cells: &[Cell], is_separated: bool) -> Self {
        if !is_separated {
            return Self::of_words(line, cells);
        } else if cells.len() == 1 {
            // A line with no separator is a title.
            return Self(Vec::new());
        }
        let named = cells.iter().enumerate().filter(|(_, cell)| cell.kind != Kind::Missing);
        let group = |(at, cell): (usize, &Cell)| {
            (line[cell.at.clone()].trim_matches(RULES).trim().to_owned(), at..at + 1)
        };
        Self(named.map(group).collect())
    }

    /// Each word is a group, but the words between two rules are one: `--- total cpu ---`.
    fn of_words(line: &str, cells: &[Cell]) -> Self {
        let mut groups: Vec<(String, Range<usize>)> = Vec::new();
        // A rule has begun the last group, and none has ended it.
        let mut is_open = false;
        for (position, cell) in cells.iter().enumerate() {
            let word = &line[cell.at.clone()];
            let name = word.trim_matches(RULES);
            let is_last = position + 1 == cells.len();
            match groups.last_mut() {
                Some((own, at)) if name.is_empty() && (is_open || is_last) => {
                    at.end = cell.at.end;
                    is_open = own.is_empty();
                }
                Some((own, at)) if is_open && !word.starts_with(RULES) => {
                    own.extend([if own.is_empty() { "" } else { " " }, name]);
                    at.end = cell.at.end;
                    is_open = !word.ends_with(RULES);
                }
                _ => {
                    groups.push((name.into(), cell.at.clone()));
                    is_open =
                        name.is_empty() || (word.starts_with(RULES) && !word.ends_with(RULES));
                }
            }
        }
        groups.retain(|(name, _)| !name.is_empty());
        Self(groups)
    }

    pub fn name(&self, position: usize) -> &str {
        &self.0[position].0
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Returns the group of each column, or `None` if the line turns out to be only a title.
    pub fn cover(&self, columns: &[Column]) -> Option<Vec<usize>> {
        let groups = &self.0;
        let width = columns.last()?.at.end;
        let spans = groups.len() == 1
            || 2 * groups.last()?.1.end > width
            || groups.len() == 2 && columns.iter().any(|c| c.at.start == groups[1].1.start);
        if groups.len() >= columns.len() || !spans {
            return None;
        }
        let overlap = |a: &Range<usize>, b: &Range<usize>| {
            a.end.min(b.end).saturating_sub(a.start.max(b.start))
        };
        let overlapping = |column: &Column| {
            (0..groups.len())
                .filter(|g| overlap(&groups[*g].1, &column.at) > 0)
                .max_by_key(|g| overlap(&groups[*g].1, &column.at))
                // The time belongs to all of the groups, and so often stands under none.
                .or(column.is_time().then_some(0))
        };
        let all_have = |edge: fn(&Range<usize>) -> usize| {
            groups.iter().all(|(_, at)| columns.iter().any(|column| edge(&column.at) == edge(at)))
        };
        if let Some(ruled) = columns.iter().map(overlapping).collect() {
            return Some(ruled);
        } else if all_have(|at| at.start) {
            let before = |column: &Column| {
                groups.partition_point(|(_, at)| at.start <= column.at.start).saturating_sub(1)
            };
            return Some(columns.iter().map(before).collect());
        } else if all_have(|at| at.end) {
            let after = |column: &Column| {
                groups.partition_point(|(_, at)| at.end < column.at.end).min(groups.len() - 1)
            };
            return Some(columns.iter().map(after).collect());
        }
        // The group names are centred. Going from the right, each group extends as far to the left
        // of its name as to the right.
        let mut owners = vec![0; columns.len()];
        let mut end = columns.len();
        for (number, (_, at)) in groups.iter().enumerate().skip(1).rev() {
            let mirrored = (at.start + at.end).saturating_sub(columns[end - 1].at.end);
            let first =
                (number..end).min_by_key(|first| columns[*first].at.start.abs_diff(mirrored))?;
            owners[first..end].fill(number);
            end = first;
        }
        Some(owners)
    }
}
