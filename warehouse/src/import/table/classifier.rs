//! Classifies a log's lines as headers, data or other text, and matches each row of data to its
//! header.
//!
//! A row belongs to the header that has as many columns. If several do, it belongs to the one that
//! its cells line up with. The nearest header above is used only if no row of the log was found
//! under another table's header.

use std::collections::{HashMap, HashSet};

use throng_contentmodels::table::{TableError, separator_declared_by, time};

use super::cells::{Cell, Dialect, Kind};
use super::columns::{Column, is_time_name};
use super::groups::Groups;
use super::header::Header;
use crate::import::settings::ImportSettings;

const HEADERS: usize = 10_000;
const SUMMARIES: [&str; 9] =
    ["average", "avg", "mean", "total", "totals", "sum", "summary", "durchschn.", "grand total"];
/// Words that show a line to be a sentence.
const PROSE: [&str; 12] =
    ["the", "is", "was", "are", "of", "for", "and", "by", "from", "with", "has", "on"];

pub enum Line<'a> {
    /// A monitor's first line, with its host and its date.
    Banner {
        host: &'a str,
        date: &'a str,
    },
    /// A time by itself, which holds for the rows below it.
    Stamp(&'a str),
    Header(usize),
    Data,
    Other,
}

pub enum Match {
    Sure(usize),
    /// The headers that it may belong to, which may be none.
    Unsure(Vec<usize>),
}

struct Above {
    groups: Groups,
    header: Option<usize>,
    is_comment: bool,
}

pub struct LineClassifier<'a> {
    settings: &'a ImportSettings,
    pub dialect: Dialect,
    pub cells: Vec<Cell>,
    pub headers: Vec<Header>,
    known: HashMap<String, usize>,
    /// Whether the log is from sysstat, whose rows always follow their own header.
    pub is_monitor: bool,
    /// Whether a row was found under another table's header, so that the nearest header cannot be
    /// trusted.
    pub is_shuffled: bool,
    /// The line above, if it had only names.
    above: Option<Above>,
    /// The headers since the last row of data, and whether a row has followed them.
    latest: (Vec<usize>, bool),
    /// The headers that turned out to be a comment, or the upper row of another header.
    upper_rows: Vec<usize>,
    /// The text of the headers that have numbers among their names.
    numbered_headers: HashSet<String>,
    /// Whether any row of data has followed a header yet.
    has_begun: bool,
}

impl<'a> LineClassifier<'a> {
    pub fn new(settings: &'a ImportSettings, dialect: Dialect) -> Self {
        Self {
            settings,
            dialect,
            cells: Vec::new(),
            headers: Vec::new(),
            known: HashMap::new(),
            is_monitor: false,
            is_shuffled: false,
            above: None,
            latest: (Vec::new(), false),
            upper_rows: Vec::new(),
            numbered_headers: HashSet::new(),
            has_begun: false,
        }
    }

    pub fn rewind(&mut self) {
        (self.above, self.latest, self.has_begun) = Default::default();
    }

    /// Classifies a line, and leaves its cells in `self.cells`.
    pub fn sort<'l>(&mut self, number: u64, line: &'l str) -> Result<Line<'l>, TableError> {
        let above = self.above.take();
        if self.settings.skips(number, line)
            || (number == 1 && separator_declared_by(line).is_some())
        {
            return Ok(Line::Other);
        } else if let Some(banner) = banner(line) {
            self.is_monitor = true;
            return Ok(banner);
        }
        self.dialect.split(line, &mut self.cells);
        self.mark_stamps(line);
        let is_named =
            self.settings.headers.contains(&number) || self.is_numbered_header(number, line);
        let is_comment = line.starts_with('#');
        // A comment is the upper row only of a header that is one too, as collectl's are.
        let above = above
            .filter(|above| !above.is_comment || (is_comment && self.dialect.separator.is_none()));
        let cells = &self.cells;
        let is_separated = self.dialect.separator.is_some();
        let count = |kind| cells.iter().filter(|cell| cell.kind == kind).count();
        let numbers = count(Kind::Number);
        let texts = count(Kind::Text);
        let stamps = count(Kind::Stamp);
        let word = |at: usize| cells.get(at).map_or("", |cell| &line[cell.at.clone()]);
        // dstat names interrupts by their numbers.
        let is_lower_row = above.is_some()
            && stamps == 0
            && texts > 2 * numbers
            && line.starts_with('"')
            && line.trim_end().ends_with('"')
            && !line.contains(",,")
            && above.as_ref().is_some_and(|above| above.groups.len() < cells.len());
        if !is_named {
            let is_untimed = stamps == 0
                && self
                    .latest
                    .0
                    .last()
                    .is_some_and(|last| self.headers[*last].columns[0].name == "time");
            let is_summary = SUMMARIES
                .iter()
                .any(|name| name.eq_ignore_ascii_case(word(0).trim_end_matches(':')));
            // A series may be called `total`, and its rows have their times as any others do.
            let is_timed_row = is_separated && stamps > 0;
            let is_event = stamps > 0 && matches!(word(1), "LINUX" | "COM");
            if (self.is_monitor && (is_untimed || is_event))
                || (is_summary && ((numbers > 0 && !is_timed_row) || word(0).ends_with(':')))
            {
                return Ok(Line::Other);
            } else if numbers + texts == 0 {
                return Ok(if stamps == 1 { Line::Stamp(line.trim()) } else { Line::Other });
            } else if is_separated && numbers > 0 && line.starts_with("# ") {
                return Ok(Line::Other);
            } else if (numbers > 0 && !is_lower_row) || (is_timed_row && self.fits_last_header()) {
                self.has_begun |= self.latest.0.iter().any(|id| self.headers[*id].admits(cells));
                return Ok(Line::Data);
            }
            let is_sentence = line.trim_end().ends_with(['.', '!'])
                || (0..cells.len()).any(|at| PROSE.contains(&word(at)));
            let is_rule = line.bytes().all(|byte| !byte.is_ascii_alphanumeric() && byte.is_ascii());
            let is_unnumbered_row = stamps > 0 && !self.is_monitor;
            if (is_sentence && !is_separated) || is_rule || is_unnumbered_row {
                return Ok(Line::Other);
            }
        }
        let header = Header::new(
            number,
            line,
            cells,
            is_separated,
            above.as_ref().map(|above| &above.groups),
        );
        let groups = Groups::of(line, cells, is_separated);
        let upper = above.and_then(|above| above.header).filter(|_| header.is_grouped());
        let is_remark = is_comment && is_separated && !header.columns.iter().any(Column::is_time);
        let id = (!header.columns.is_empty()).then(|| self.enter(header)).transpose()?;
        for lesser in [upper, id.filter(|_| is_remark)].into_iter().flatten() {
            if !self.upper_rows.contains(&lesser) {
                self.upper_rows.push(lesser);
            }
        }
        self.above = Some(Above { groups, header: id, is_comment });
        Ok(id.map_or(Line::Other, Line::Header))
    }

    /// Marks the times that only the log's banner or the user's pattern shows to be times.
    fn mark_stamps(&mut self, line: &str) {
        // sysstat can write seconds since the epoch in place of the time of day, in headers too.
        if let Some(first) = self.cells.first_mut().filter(|_| self.is_monitor)
            && first.at.len() == 10
            && line[first.at.clone()].bytes().all(|byte| byte.is_ascii_digit())
        {
            first.kind = Kind::Stamp;
        }
        if let Some(pattern) = self.settings.pattern() {
            for cell in self.cells.iter_mut().filter(|cell| cell.kind == Kind::Text) {
                if time::by_pattern(pattern, &line[cell.at.clone()]).is_some() {
                    cell.kind = Kind::Stamp;
                }
            }
        }
    }

    /// Whether the line is a header though some of its names are numbers, as in `time,50%,95%`.
    fn is_numbered_header(&mut self, number: u64, line: &str) -> bool {
        let of_kind = |kind| {
            let cells = self.cells.iter().filter(move |cell| cell.kind == kind);
            cells.map(|cell| &line[cell.at.clone()])
        };
        let starts_with_text = self.cells.first().is_some_and(|first| first.kind == Kind::Text);
        if !starts_with_text || of_kind(Kind::Number).next().is_none() || self.is_monitor {
            return false;
        } else if self.numbered_headers.contains(line) {
            return true;
        }
        let is_separated = self.dialect.separator.is_some();
        let are_percentiles = of_kind(Kind::Number).all(|name| name.ends_with('%'));
        let is_plausible = if of_kind(Kind::Text).next().is_some_and(is_time_name) {
            are_percentiles || (is_separated && self.cells.len() > 2)
        } else {
            are_percentiles && is_separated && !self.has_begun && of_kind(Kind::Text).count() > 1
        };
        let is_row = || {
            let mut above = self.headers.iter().enumerate().take_while(|(_, h)| h.line < number);
            above.any(|(id, header)| header.admits(&self.cells) && !self.upper_rows.contains(&id))
        };
        if !is_plausible || of_kind(Kind::Stamp).next().is_some() || is_row() {
            return false;
        }
        self.numbered_headers.insert(line.into())
    }

    /// Whether the line has the columns of the header above it, and a time where that names one.
    fn fits_last_header(&self) -> bool {
        let Some(header) = self.latest.0.last().map(|last| &self.headers[*last]) else {
            return false;
        };
        let mut pairs = header.columns.iter().zip(&self.cells);
        header.admits(&self.cells)
            && pairs.any(|(column, cell)| column.is_time() && cell.kind == Kind::Stamp)
    }

    fn enter(&mut self, header: Header) -> Result<usize, TableError> {
        if self.headers.len() >= HEADERS {
            return Err(TableError::at(
                header.line,
                format!("the log has over {HEADERS} different lines of names"),
                "`skip` those that are no headers",
            ));
        }
        let id = *self.known.entry(header.identity()).or_insert(self.headers.len());
        self.headers.extend((id == self.headers.len()).then_some(header));
        if std::mem::take(&mut self.latest.1) {
            self.latest.0.clear();
        }
        self.latest.0.retain(|other| *other != id);
        self.latest.0.push(id);
        Ok(id)
    }

    /// Finds the header of the row that was classified last. With `by_columns`, the row's position
    /// in the log is ignored.
    pub fn find(&mut self, number: u64, by_columns: bool) -> Match {
        self.latest.1 = true;
        let cells = &self.cells;
        let headers = &self.headers;
        if let Some(header) = self
            .settings
            .header_of(number)
            .and_then(|line| headers.iter().position(|one| one.line == line))
        {
            return if headers[header].admits(cells) {
                Match::Sure(header)
            } else {
                Match::Unsure(Vec::new())
            };
        }
        let last = self.latest.0.last().copied();
        let loosely = || {
            last.filter(|last| {
                self.dialect.separator.is_none() && headers[*last].admits_loosely(cells)
            })
        };
        if self.is_monitor {
            return last
                .filter(|last| headers[*last].admits(cells))
                .or_else(loosely)
                .map_or(Match::Unsure(Vec::new()), Match::Sure);
        }
        let mut fitting =
            Vec::from_iter((0..headers.len()).filter(|id| headers[*id].admits(cells)));
        let mut narrow = |is_better: &dyn Fn(usize) -> bool| {
            if fitting.len() > 1 && fitting.iter().any(|id| is_better(*id)) {
                fitting.retain(|id| is_better(*id));
            }
        };
        narrow(&|id| !self.upper_rows.contains(&id));
        if self.dialect.separator.is_none() {
            narrow(&|id| headers[id].misalignment(cells) == 0);
        }
        if !by_columns && !self.is_shuffled {
            narrow(&|id| self.latest.0.contains(&id));
        }
        if self.is_shuffled && !by_columns {
            let is_known = fitting.iter().all(|id| headers[*id].rows > 0);
            fitting.retain(|id| !is_known || headers[*id].resembles(cells) == Some(true));
        }
        match (&fitting[..], loosely()) {
            ([only], _) => Match::Sure(*only),
            ([], Some(last)) if headers[last].resembles(cells) == Some(true) => Match::Sure(last),
            _ => Match::Unsure(fitting),
        }
    }

    /// Uses the row that was classified last to learn whether rows always follow their own header.
    pub fn learn_order(&mut self, number: u64) {
        let is_stacked = |ids: &[usize]| {
            ids.iter()
                .filter(|id| {
                    !self.upper_rows.contains(id) && self.headers[**id].admits(&self.cells)
                })
                .count()
                > 1
        };
        self.is_shuffled |= !self.is_monitor
            && is_stacked(&self.latest.0)
            && self.settings.header_of(number).is_none();
        if let Match::Sure(header) = self.find(number, true) {
            let nearest =
                self.latest.0.iter().rfind(|id| **id == header || !self.upper_rows.contains(id));
            self.is_shuffled |= nearest != Some(&header);
        }
    }
}

/// Parses the first line of a sysstat log, such as `Linux 5.0.16 (host) 06/30/19 _x86_64_ (8 CPU)`.
pub fn banner(line: &str) -> Option<Line<'_>> {
    let (host, rest) = line.strip_prefix("Linux ")?.split_once('(')?.1.split_once(')')?;
    Some(Line::Banner { host, date: rest.split_whitespace().next()? })
}
