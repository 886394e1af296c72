//! A header of one or two rows, and how well a row of data fits under it.

use super::cells::{Cell, Kind};
use super::columns::{Column, is_time_name, is_time_with_unit};
use super::groups::Groups;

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
pub enum ColumnRole {
    Metric,
    Time,
    Host,
    /// Part of the instance's name.
    Label,
    Ignored,
}

pub struct Header {
    pub line: u64,
    pub columns: Vec<Column>,
    /// The resource that the table describes, if it is from a known monitor.
    pub resource: Option<&'static str>,
    pub rows: u64,
}

impl Header {
    pub fn new(
        number: u64,
        line: &str,
        cells: &[Cell],
        is_separated: bool,
        above: Option<&Groups>,
    ) -> Self {
        let column = |(position, cell): (usize, &Cell)| {
            let name = if cell.kind == Kind::Stamp { "time" } else { &line[cell.at.clone()] };
            Column {
                name: name.replace("\"\"", "\"").replace('\n', " "),
                at: if is_separated { position..position + 1 } else { cell.at.clone() },
                is_time: is_time_name(name) || (position == 0 && is_time_with_unit(name)),
                group: None,
                seen: [0; 3],
            }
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
                .for_each(|(column, owner)| column.group = Some(groups.name(owner).into()));
        }
        Self { line: number, columns, resource, rows: 0 }
    }

    /// Returns a key that is equal for a header and for its repetitions further down.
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

    /// Like `admits`, but the last column is text that may contain spaces or be missing.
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

    /// Whether the cells are of the same kinds as in the rows known to belong to this header.
    /// Returns `None` if there are no such rows yet.
    pub fn resembles(&self, cells: &[Cell]) -> Option<bool> {
        let is_usual = |(column, cell): (&Column, &Cell)| {
            cell.kind == Kind::Missing || column.seen[cell.kind as usize] > 0
        };
        (self.rows > 0).then(|| self.columns.iter().zip(cells).all(is_usual))
    }

    /// Returns the column that holds the time, for a table whose times are plain numbers.
    pub fn numeric_time(&self, ignored: &[String]) -> Option<usize> {
        let named = (0..self.columns.len())
            .filter(|at| self.columns[*at].is_time && !self.columns[*at].is_among(ignored));
        // Beside another time, as in JMeter's results, `elapsed` is how long something took.
        named.min_by_key(|at| self.columns[*at].name.to_lowercase().starts_with("elapsed"))
    }

    pub fn roles(
        &self,
        is_monitor: bool,
        labels: &[String],
        ignored: &[String],
    ) -> Vec<ColumnRole> {
        let is_process = self.resource == Some("process");
        // sysstat's tables have shares beside a processor's number. Elsewhere `CPU` is itself one.
        let has_shares = self.columns.iter().any(|column| column.name.starts_with('%'));
        let role = |column: &Column| {
            let [numbers, texts, stamps] = column.seen;
            let name = column.name.as_str();
            match name {
                _ if column.is_among(ignored) || (is_process && matches!(name, "UID" | "USER")) => {
                    ColumnRole::Ignored
                }
                _ if column.is_among(labels) => ColumnRole::Label,
                _ if stamps > numbers + texts || (column.is_time() && texts == 0) => {
                    ColumnRole::Time
                }
                _ if HOST_NAMES.contains(&&*name.to_lowercase()) => ColumnRole::Host,
                // In a table of processes, `CPU` is the processor that the process ran on.
                "CPU" if is_process => ColumnRole::Metric,
                "CPU" if has_shares || texts > 0 && numbers > 0 => ColumnRole::Label,
                _ if is_monitor && IDENTIFIERS.contains(&name) => ColumnRole::Label,
                _ if texts > numbers => ColumnRole::Label,
                _ => ColumnRole::Metric,
            }
        };
        let mut roles = Vec::from_iter(self.columns.iter().map(role));
        // A number is the time only if no column has stamps.
        let has_stamps = |column: &Column| column.seen[Kind::Stamp as usize] > 0;
        let is_stamped = self.columns.iter().any(|c| has_stamps(c) && !c.is_among(ignored));
        let numeric = self.numeric_time(ignored).filter(|_| !is_stamped);
        for (at, (role, column)) in roles.iter_mut().zip(&self.columns).enumerate() {
            if *role == ColumnRole::Time && !has_stamps(column) && Some(at) != numeric {
                *role = ColumnRole::Metric;
            }
        }
        roles
    }
}
