//! A header of one or two rows, and how well a row of data fits under it.

use std::ops::Range;

use super::cells::{Cell, Kind};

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
const HOST_NAMES: [&str; 2] = ["host", "hostname"];
/// Numbers that name a thing, in sysstat's tables.
const IDENTIFIERS: [&str; 13] = [
    "CPU", "NODE", "PID", "TID", "TGID", "FAN", "TEMP", "IN", "BUS", "INTR", "TTY", "idvendor",
    "idprod",
];
/// A monitor's table is known by its first column.
const RESOURCES: [(&str, &str); 11] = [
    ("CPU", "cpu"),
    ("avg-cpu:", "cpu"),
    ("IFACE", "network"),
    ("DEV", "disk"),
    ("Device", "disk"),
    ("Device:", "disk"),
    ("kbmemfree", "memory"),
    ("kbswpfree", "swap"),
    ("UID", "process"),
    ("PID", "process"),
    ("MBfsfree", "filesystem"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Metric,
    Time,
    Host,
    /// Part of the instance's name.
    Label,
    Ignored,
}

pub struct Column {
    pub name: String,
    at: Range<usize>,
    /// From the row above, in a header of two.
    pub group: Option<String>,
    /// How many of its cells were numbers, text and stamps.
    seen: [u64; 3],
}

pub struct Header {
    pub line: u64,
    pub columns: Vec<Column>,
    /// Of a monitor's table.
    pub resource: Option<&'static str>,
    pub rows: u64,
}

/// A line that may be the upper row of a header.
pub struct Groups(Vec<(String, Range<usize>)>);

impl Groups {
    pub fn of(line: &str, cells: &[Cell], is_separated: bool) -> Self {
        let group = |(at, cell): (usize, &Cell)| {
            let place = if is_separated { at..at + 1 } else { cell.at.clone() };
            (cell.kind != Kind::Missing)
                .then(|| (line[cell.at.clone()].trim_matches(['-', '=']).to_owned(), place))
        };
        Self(cells.iter().enumerate().filter_map(group).collect())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The group of each column, unless this is only a title.
    fn cover(&self, columns: &[Column]) -> Option<Vec<usize>> {
        let (groups, width) = (&self.0, columns.last()?.at.end);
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
        // Centred: from the right, each group reaches as far to the left of its middle as to the right.
        let (mut owners, mut end) = (vec![0; columns.len()], columns.len());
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

impl Header {
    pub fn new(
        number: u64,
        line: &str,
        cells: &[Cell],
        is_separated: bool,
        above: Option<&Groups>,
    ) -> Self {
        let column = |(position, cell): (usize, &Cell)| Column {
            name: if cell.kind == Kind::Stamp {
                "time".into()
            } else {
                line[cell.at.clone()].replace("\"\"", "\"")
            },
            at: if is_separated { position..position + 1 } else { cell.at.clone() },
            group: None,
            seen: [0; 3],
        };
        let mut columns = Vec::from_iter(cells.iter().enumerate().map(column));
        while columns.pop_if(|last| last.name.is_empty()).is_some() {}
        // A row's date and time of day are one cell.
        columns.dedup_by(|next, last| {
            !is_separated
                && last.name.eq_ignore_ascii_case("date")
                && next.name.eq_ignore_ascii_case("time")
        });
        let first = columns.iter().find(|column| !column.is_time());
        let resource = RESOURCES
            .iter()
            .find(|(name, _)| first.is_some_and(|first| first.name == *name))
            .map(|(_, resource)| *resource);
        columns.retain(|column| column.name != "avg-cpu:");
        if let Some((groups, owners)) =
            above.and_then(|groups| Some((groups, groups.cover(&columns)?)))
        {
            columns
                .iter_mut()
                .zip(owners)
                .for_each(|(column, owner)| column.group = Some(groups.0[owner].0.clone()));
        }
        Self { line: number, columns, resource, rows: 0 }
    }

    /// The same for a header that is printed again.
    pub fn identity(&self) -> String {
        self.columns
            .iter()
            .flat_map(|column| {
                [column.group.as_deref().unwrap_or_default(), "\n", &column.name, "\n"]
            })
            .collect()
    }

    pub fn is_grouped(&self) -> bool {
        self.columns.iter().any(|column| column.group.is_some())
    }

    pub fn count(&mut self, cells: &[Cell]) {
        self.rows += 1;
        for (column, cell) in
            self.columns.iter_mut().zip(cells).filter(|(_, cell)| cell.kind != Kind::Missing)
        {
            column.seen[cell.kind as usize] += 1;
        }
    }

    /// Whether the cells are as many as the columns, and a time stands where one is named.
    pub fn admits(&self, cells: &[Cell]) -> bool {
        let agrees =
            |(column, cell): (&Column, &Cell)| !(column.is_time() && cell.kind == Kind::Text);
        cells.len() >= self.columns.len()
            && cells[self.columns.len()..].iter().all(|cell| cell.at.is_empty())
            && self.columns.iter().zip(cells).all(agrees)
    }

    /// The same, where the last column is text that may have spaces or be left out.
    pub fn admits_loosely(&self, cells: &[Cell]) -> bool {
        let numbers =
            |cells: &[Cell]| cells.iter().filter(|cell| cell.kind == Kind::Number).count();
        let last = self.columns.len().saturating_sub(1);
        match cells.get(last) {
            Some(cell) => cell.kind == Kind::Text && numbers(&cells[..last]) > 0,
            None => {
                self.columns.last().is_some_and(|column| column.name == "product")
                    && cells.len() + 2 >= self.columns.len()
            }
        }
    }

    /// By how many characters the cells miss their columns' nearer edges, in all.
    pub fn misalignment(&self, cells: &[Cell]) -> usize {
        let miss = |(column, cell): (&Column, &Cell)| {
            column.at.start.abs_diff(cell.at.start).min(column.at.end.abs_diff(cell.at.end))
        };
        self.columns.iter().zip(cells).map(miss).sum()
    }

    /// Whether the cells are of the kinds that its certain rows had. `None` if it had none.
    pub fn resembles(&self, cells: &[Cell]) -> Option<bool> {
        let is_usual = |(column, cell): (&Column, &Cell)| {
            cell.kind == Kind::Missing || column.seen[cell.kind as usize] > 0
        };
        (self.rows > 0).then(|| self.columns.iter().zip(cells).all(is_usual))
    }

    pub fn roles(&self, is_monitor: bool, labels: &[String], ignored: &[String]) -> Vec<Role> {
        let among = |names: &[String], column: &Column| {
            names.iter().any(|name| name.eq_ignore_ascii_case(&column.name))
        };
        let is_process = self.resource == Some("process");
        let role = |column: &Column| {
            let ([numbers, texts, stamps], name) = (column.seen, column.name.as_str());
            match name {
                _ if among(ignored, column) || (is_process && matches!(name, "UID" | "USER")) => {
                    Role::Ignored
                }
                _ if among(labels, column) => Role::Label,
                _ if stamps > numbers + texts || (column.is_time() && texts == 0) => Role::Time,
                _ if HOST_NAMES.contains(&&*name.to_lowercase()) => Role::Host,
                // Under a process it is the processor that it ran on.
                "CPU" if is_process => Role::Metric,
                _ if (is_monitor || name == "CPU") && IDENTIFIERS.contains(&name) => Role::Label,
                _ if texts > numbers => Role::Label,
                _ => Role::Metric,
            }
        };
        let mut roles = Vec::from_iter(self.columns.iter().map(role));
        // A number is the time only if no column has stamps, and then only the first such.
        let has_stamps = self.columns.iter().any(|column| column.seen[Kind::Stamp as usize] > 0);
        let numeric = roles.iter_mut().zip(&self.columns).filter(|(role, column)| {
            **role == Role::Time && column.seen[Kind::Stamp as usize] == 0
        });
        numeric.skip(usize::from(!has_stamps)).for_each(|(role, _)| *role = Role::Metric);
        roles
    }
}

impl Column {
    pub fn is_time(&self) -> bool {
        TIME_NAMES.iter().any(|name| name.eq_ignore_ascii_case(&self.name))
    }
}
