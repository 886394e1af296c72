//! Any log that is made of tables: sysstat's, vmstat's, dstat's, CSV, and those that nobody named.
//!
//! It is read three times, each in flat memory: for its headers, for what its columns hold and how
//! it spells dates and numbers, and for its values.

pub(crate) mod cells;
pub(crate) mod classifier;
pub(crate) mod columns;
pub(crate) mod groups;
pub(crate) mod header;

use std::collections::HashSet;

use throng_contentmodels::Nanos;
use throng_contentmodels::table::{Decimal, Evidence, TableError};

use super::overview::Assumed;
use super::table::cells::{Dialect, Kind};
use super::table::classifier::{Line, LineClassifier, Match};
use super::table::header::{ColumnRole, Header};
use super::timestamps::{Calendar, MidnightTracker, TimeParser};
use crate::import::collector::{Collector, SeriesNames};
use crate::import::log::Log;

/// How one header's rows are read.
#[derive(Default)]
struct Table {
    roles: Vec<ColumnRole>,
    /// The resource of each column.
    resources: Vec<String>,
    midnights: MidnightTracker,
    /// Rows without times are counted in rounds, with one row for each instance. This is the number
    /// of the current round, and `in_round` has the instances seen in it.
    round: Nanos,
    in_round: HashSet<String>,
    /// The series of each column, by host and instance.
    series: std::collections::HashMap<(String, String), Vec<Option<usize>>>,
}

pub fn read(log: &Log, collector: &mut Collector) -> Result<(), TableError> {
    let settings = log.settings;
    let is_sysstat = log.head.lines().any(|line| classifier::banner(line).is_some());
    let spaced = Dialect { separator: None, has_units: false };
    let sniffed = if is_sysstat { spaced } else { cells::sniff(&Vec::from_iter(log.head.lines())) };
    let dialect = settings.separator.map_or(sniffed, |separator| Dialect { separator, ..sniffed });
    let mut classifier = LineClassifier::new(settings, dialect);
    log.each_row(dialect.separator, |number, line| {
        if let Line::Data = classifier.sort(number, line)? {
            classifier.learn_order(number);
        }
        Ok(())
    })?;
    let (mut times, mark, mut host) = survey(log, &mut classifier, &mut collector.outcome.notes)?;
    let mut tables = tables(log, &classifier);
    let mut stamp_above = None;
    let mut stamp = String::new();
    let mut key = (String::new(), String::new());
    classifier.rewind();
    log.each_row(dialect.separator, |number, line| {
        match classifier.sort(number, line)? {
            Line::Banner { host: named, date } => {
                host = named.into();
                tables.iter_mut().for_each(|table| table.midnights = MidnightTracker::default());
                return times.begin_day(number, date);
            }
            Line::Stamp(text) => {
                stamp_above = Some(times.read(number, text, &mut MidnightTracker::default())?)
            }
            Line::Header(id) if !tables[id].in_round.is_empty() => tables[id].next_round(),
            Line::Header(_) | Line::Other => {}
            Line::Data => {
                let id = match classifier.find(number, false) {
                    Match::Sure(id) => id,
                    Match::Unsure(ids) => {
                        skip_line(collector, &classifier, (number, line), &ids);
                        return Ok(());
                    }
                };
                let table = &mut tables[id];
                let cells = &classifier.cells;
                let columns = &classifier.headers[id].columns;
                for (text, role) in [
                    (&mut stamp, ColumnRole::Time),
                    (&mut key.0, ColumnRole::Host),
                    (&mut key.1, ColumnRole::Label),
                ] {
                    text.clear();
                    for (at, cell) in cells.iter().enumerate().filter(|(at, _)| {
                        table.roles.get(*at).or(table.roles.last()) == Some(&role)
                    }) {
                        let is_blank = cell.kind == Kind::Missing
                            && (role != ColumnRole::Label || at > 0 || cell.at.is_empty());
                        text.extend(
                            [if text.is_empty() { "" } else { " " }, &line[cell.at.clone()]]
                                .into_iter()
                                .filter(|_| !is_blank),
                        );
                    }
                }
                let time = match stamp_above {
                    _ if !stamp.is_empty() => times.read(number, &stamp, &mut table.midnights)?,
                    _ if table.roles.contains(&ColumnRole::Time) => {
                        collector.skip_line(number, "it has no time", line);
                        return Ok(());
                    }
                    Some(time) => time,
                    None => table.untimed(&key.1, &times, settings.interval),
                };
                let is_untimed = stamp.is_empty() && stamp_above.is_none();
                collector.assumed = Assumed {
                    start: (is_untimed || times.is_relative) && !settings.has_own_start,
                    interval: is_untimed && settings.interval.is_none(),
                };
                if key.1.contains(['"', '\n']) && dialect.separator.is_some() {
                    key.1 = key.1.replace("\"\"", "\"").replace('\n', " ");
                }
                if key.0.is_empty() {
                    key.0.push_str(&host);
                }
                let is_new = !table.series.contains_key(&key);
                if is_new {
                    table.series.insert(key.clone(), vec![None; columns.len()]);
                }
                let series = table.series.get_mut(&key).into_iter().flatten();
                for (at, (series, cell)) in series
                    .zip(cells)
                    .enumerate()
                    .filter(|(at, _)| table.roles[*at] == ColumnRole::Metric)
                {
                    let Some(value) = dialect.number(&line[cell.at.clone()], mark) else {
                        (cell.kind != Kind::Missing).then(|| {
                            collector.skip_line(
                                number,
                                &format!("its `{}` is no number", columns[at].name),
                                line,
                            )
                        });
                        continue;
                    };
                    let names = || SeriesNames {
                        host: &key.0,
                        resource: &table.resources[at],
                        instance: &key.1,
                        metric: &columns[at].name,
                    };
                    *series = Some(series.map_or_else(|| collector.series(number, names()), Ok)?);
                    collector.add(series.unwrap_or_default(), time, value)?;
                }
                // Only rows with a value count towards the limit on series.
                if is_new && table.series[&key].iter().all(Option::is_none) {
                    table.series.remove(&key);
                }
            }
        }
        Ok(())
    })
}

fn skip_line(
    collector: &mut Collector,
    classifier: &LineClassifier,
    (number, line): (u64, &str),
    ids: &[usize],
) {
    let lines =
        Vec::from_iter(ids.iter().take(5).map(|id| classifier.headers[*id].line.to_string()));
    let numbers = classifier.cells.iter().filter(|cell| cell.kind != Kind::Text).count();
    let is_above_all =
        classifier.headers.iter().all(|header| header.rows == 0 || header.line > number);
    match ids {
        // This is a title or a preamble that happens to contain a number.
        [] if is_above_all && numbers < classifier.cells.len() => {}
        [] => collector.skip_line(number, "no header has its columns", line),
        _ => collector.skip_line(
            number,
            &format!("the headers on lines {} fit it equally", lines.join(" and ")),
            line,
        ),
    }
}

/// Makes the second pass. Returns the parser of times, the decimal mark, and the host that a
/// preamble names.
fn survey(
    log: &Log,
    classifier: &mut LineClassifier,
    notes: &mut Vec<String>,
) -> Result<(TimeParser, Decimal, String), TableError> {
    let mut calendar = Calendar::new(log.settings);
    let mut marks = Evidence::new(log.settings.decimal);
    let mut host = String::new();
    let is_dstat = log.head.starts_with("\"Dstat")
        || log.head.starts_with("\"pcp-dstat")
        || log.head.starts_with("\"Dool");
    let dialect = classifier.dialect;
    let ignored = &log.settings.ignore;
    let mut last_stamp = String::new();
    calendar.year = log.settings.start_year().filter(|_| classifier.dialect.has_units);
    classifier.rewind();
    log.each_row(dialect.separator, |number, line| {
        let after = |label: &str| is_dstat.then_some(line)?.split_once(label)?.1.split('"').nth(1);
        after("\"Host:\",").into_iter().for_each(|named| host = named.into());
        if let Some([_, _, year, _, zone]) =
            after("\"Date:\",").map(|date| Vec::from_iter(date.split(' '))).as_deref()
        {
            (calendar.year, calendar.zone_name) =
                (year.parse().ok(), Some((number, (*zone).into())));
        }
        match classifier.sort(number, line)? {
            Line::Banner { date, .. } => {
                calendar.add_banner(number, date);
                Ok(())
            }
            Line::Stamp(stamp) => calendar.add(number, stamp),
            Line::Header(_) | Line::Other => Ok(()),
            Line::Data => {
                let Match::Sure(id) = classifier.find(number, classifier.is_shuffled) else {
                    return Ok(());
                };
                let header = &mut classifier.headers[id];
                let cells = &classifier.cells;
                header.count(cells);
                let used = || {
                    let all = header.columns.iter().zip(cells).enumerate();
                    all.filter(|(_, (column, _))| !column.is_among(ignored))
                };
                let has_stamp = used().any(|(_, (_, cell))| cell.kind == Kind::Stamp);
                let numeric_time = if has_stamp { None } else { header.numeric_time(ignored) };
                if let Some(at) = numeric_time.filter(|_| header.rows == 1) {
                    calendar.name_column(&header.columns[at].name);
                }
                for (at, (column, cell)) in used() {
                    let text = &line[cell.at.clone()];
                    let is_time = cell.kind == Kind::Stamp
                        || (cell.kind == Kind::Number && Some(at) == numeric_time);
                    if is_time && text != last_stamp {
                        calendar.add(number, text)?;
                        text.clone_into(&mut last_stamp);
                        // vmstat heads the column with its zone.
                        if column.group.as_deref() == Some("timestamp") {
                            calendar.zone_name = Some((header.line, column.name.clone()));
                        }
                    } else if cell.kind == Kind::Number
                        && marks.proven().is_none()
                        && text.contains(['.', ','])
                    {
                        marks.add(
                            number,
                            text.trim_end_matches(|c: char| !c.is_ascii_digit())
                                .trim_start_matches('+'),
                        );
                    }
                }
                Ok(())
            }
        }
    })?;
    Ok((
        calendar.finish(log.settings, notes)?,
        marks.decide(None, classifier.dialect.separator.unwrap_or(b' '))?,
        host,
    ))
}

fn tables(log: &Log, classifier: &LineClassifier) -> Vec<Table> {
    let settings = log.settings;
    let mut unnamed = 0;
    let several =
        classifier.headers.iter().filter(|header| header.rows > 0 && !header.is_grouped()).count()
            > 1;
    let table = |header: &Header| {
        unnamed += usize::from(header.rows > 0 && !header.is_grouped());
        let own = match (header.resource, classifier.is_monitor) {
            (Some(resource), true) => resource.into(),
            (None, true) => "system".into(),
            _ if several => format!("{}.{unnamed}", log.resource()),
            _ => log.resource().to_owned(),
        };
        let resources = header.columns.iter().map(|column| {
            column.group.clone().filter(|name| !name.is_empty()).unwrap_or(own.clone())
        });
        let roles = header.roles(classifier.is_monitor, &settings.labels, &settings.ignore);
        Table { roles, resources: resources.collect(), ..Table::default() }
    };
    classifier.headers.iter().map(table).collect()
}

impl Table {
    fn next_round(&mut self) {
        self.round += 1;
        self.in_round.clear();
    }

    fn untimed(&mut self, instance: &str, times: &TimeParser, interval: Option<Nanos>) -> Nanos {
        if self.in_round.contains(instance) {
            self.next_round();
        }
        self.in_round.insert(instance.into());
        times
            .start
            .unwrap_or(0)
            .saturating_add(self.round.saturating_mul(interval.unwrap_or(1_000_000_000)))
    }
}
