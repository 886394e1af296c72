//! Sorts a log's lines into headers, data and other, and matches each row of data to its header.
//!
//! A row's header is the one that has as many columns. Of several, it is the one whose columns its
//! cells line up with. Only in a log whose rows have never strayed is it the nearest one above.

use std::collections::HashMap;

use throng_contentmodels::table::Flaw;

use super::Settings;
use super::cells::{Cell, Dialect, Kind};
use super::header::{Groups, Header};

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

pub struct Sorter<'a> {
    settings: &'a Settings,
    pub dialect: Dialect,
    pub cells: Vec<Cell>,
    pub headers: Vec<Header>,
    known: HashMap<String, usize>,
    /// It is one of sysstat's, whose rows always follow their header.
    pub is_monitor: bool,
    /// Some row has been seen under another's header, so nearness shows nothing.
    pub is_shuffled: bool,
    /// The line above, if it had only names, and its header.
    above: Option<(Groups, Option<usize>)>,
    /// The headers since the last row of data, and whether a row has followed them.
    latest: (Vec<usize>, bool),
    /// Those that have turned out to be the upper row of another.
    upper_rows: Vec<usize>,
}

impl<'a> Sorter<'a> {
    pub fn new(settings: &'a Settings, dialect: Dialect) -> Self {
        let (cells, headers, known, above, latest, upper_rows) = Default::default();
        Self {
            settings,
            dialect,
            cells,
            headers,
            known,
            is_monitor: false,
            is_shuffled: false,
            above,
            latest,
            upper_rows,
        }
    }

    pub fn rewind(&mut self) {
        (self.above, self.latest) = Default::default();
    }

    /// Leaves the line's cells in `cells`.
    pub fn sort<'l>(&mut self, number: u64, line: &'l str) -> Result<Line<'l>, Flaw> {
        let above = self.above.take();
        if self.settings.skips(number, line) {
            return Ok(Line::Other);
        } else if let Some(banner) = banner(line) {
            self.is_monitor = true;
            return Ok(banner);
        }
        self.dialect.split(line, &mut self.cells);
        let (cells, is_separated) = (&self.cells, self.dialect.separator.is_some());
        let count = |kind| cells.iter().filter(|cell| cell.kind == kind).count();
        let (numbers, texts, stamps) = (count(Kind::Number), count(Kind::Text), count(Kind::Stamp));
        let word = |at: usize| cells.get(at).map_or("", |cell| &line[cell.at.clone()]);
        // dstat names interrupts by their numbers.
        let is_lower_row = above.is_some()
            && stamps == 0
            && texts > 2 * numbers
            && line.starts_with('"')
            && line.trim_end().ends_with('"')
            && !line.contains(",,")
            && above.as_ref().is_some_and(|(groups, _)| groups.len() < cells.len());
        let is_named = self.settings.headers.contains(&number);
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
            let is_event = stamps > 0 && matches!(word(1), "LINUX" | "COM");
            if (self.is_monitor && (is_untimed || is_event))
                || (is_summary && (numbers > 0 || word(0).ends_with(':')))
            {
                return Ok(Line::Other);
            } else if numbers + texts == 0 {
                return Ok(if stamps == 1 { Line::Stamp(line.trim()) } else { Line::Other });
            } else if numbers > 0 && !is_lower_row {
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
            above.as_ref().map(|(groups, _)| groups),
        );
        let groups = Groups::of(line, cells, is_separated);
        if let Some((_, Some(upper))) = above.filter(|_| header.is_grouped()) {
            self.upper_rows.extend(Some(upper).filter(|upper| !self.upper_rows.contains(upper)));
        }
        let id = (!header.columns.is_empty()).then(|| self.enter(header)).transpose()?;
        self.above = Some((groups, id));
        Ok(id.map_or(Line::Other, Line::Header))
    }

    fn enter(&mut self, header: Header) -> Result<usize, Flaw> {
        if self.headers.len() >= HEADERS {
            return Err(Flaw::at(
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

    /// The header of the row of data that was sorted last. `by_columns` leaves its place out of account.
    pub fn find(&mut self, number: u64, by_columns: bool) -> Match {
        self.latest.1 = true;
        let (cells, headers) = (&self.cells, &self.headers);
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

    /// Notes what a row shows whose columns alone tell its header.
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
            self.is_shuffled |= self.latest.0.last() != Some(&header);
        }
    }
}

/// `Linux 5.0.16 (host) 06/30/19 _x86_64_ (8 CPU)`
pub fn banner(line: &str) -> Option<Line<'_>> {
    let (host, rest) = line.strip_prefix("Linux ")?.split_once('(')?.1.split_once(')')?;
    Some(Line::Banner { host, date: rest.split_whitespace().next()? })
}
