//! How a table's time column is read, which is decided from all of its cells.

use crate::table::{TableError, shown};
use crate::units::{MILLISECOND, SECOND};
use crate::{Nanos, Text, Value};

use super::column_name::split_unit;
use super::days::{DAY, HOUR, Months};
use super::spelling::{self, Spelled};

const BILLION: i128 = 1_000_000_000;
const DAY_FIRST: usize = 0;
const MONTH_FIRST: usize = 1;
const NAME_THE_ORDER: &str = "add `time_format: day-first` or `time_format: month-first`";
const NAME_THE_UNIT: &str = "add `unit: s`, or `d`, `h`, `m`, `ms`, `us` or `ns`";

/// A cell that a message may have to show.
#[derive(Clone)]
struct Cell {
    line: u64,
    text: String,
    spelled: Spelled,
}

impl Cell {
    fn read(line: u64, value: &Value, pattern: Option<&str>) -> Result<Self, TableError> {
        let text = match value {
            // Never with an exponent.
            Value::Float(number) => number.to_string(),
            _ => value.to_string().trim().to_owned(),
        };
        match pattern.map_or_else(|| spelling::read(&text), |p| spelling::by_pattern(p, &text)) {
            Some(spelled) => Ok(Self { line, text, spelled }),
            None => Err(TableError::at(
                line,
                format!("{} is not a time", shown(&text)),
                "write it like `2026-01-02T09:05:00Z`, or describe the column with a pattern \
                 such as `time_format: \"%d/%m/%Y %H:%M\"`",
            )),
        }
    }

    fn error(&self, cause: &str, hint: &str) -> TableError {
        TableError::at(self.line, format!("{} {cause}", shown(&self.text)), hint)
    }

    fn magnitude(&self) -> i128 {
        if let Spelled::Number(number) = self.spelled { number.abs() / BILLION } else { 0 }
    }

    /// The digits before any decimal point.
    fn whole_part(&self) -> &str {
        self.text.split('.').next().unwrap_or_default()
    }

    /// Whether this number may be a time of day with no colons, such as `95959`.
    fn may_be_time_of_day(&self) -> bool {
        let number = self.magnitude();
        (5..=6).contains(&self.whole_part().len())
            && !self.text.starts_with('-')
            && number < 240_000
            && number / 100 % 100 < 60
            && number % 100 < 60
    }
}

/// Collects evidence from every cell of a time column, and then decides on a [`Clock`].
#[derive(Default)]
pub struct Survey {
    unit: Option<Nanos>,
    pattern: Option<Text>,
    order: Option<usize>,
    first: Option<Cell>,
    /// For each order of day and month, the first cell that it cannot read.
    against: [Option<Cell>; 2],
    /// The first cell whose distance from the first row depends on the order.
    first_ambiguous: Option<Cell>,
    /// The plain numbers nearest to zero and furthest from it.
    extremes: Option<[Cell; 2]>,
    fractions: bool,
    /// The unit that the column's name states.
    named_unit: Option<Nanos>,
    /// The first number that starts with a zero, as counts do not.
    padded: Option<Cell>,
    /// Whether some number cannot be a time of day without colons.
    has_plain_number: bool,
    months: Months,
    /// The time in the row above, where times start again each hour, day or year.
    previous: Option<Nanos>,
    has_stepped_back: bool,
    /// The first cell at which the times may have started again.
    restart: Option<Cell>,
    /// The first cell at which the times may have started again, if the rows turn out to be in
    /// descending order.
    leap_forward: Option<Cell>,
}

impl Survey {
    pub fn new(unit: Option<Nanos>, format: Option<Text>) -> Self {
        let order = ["day-first", "month-first"].iter().position(|o| format.as_deref() == Some(o));
        Self { unit, order, pattern: format.filter(|_| order.is_none()), ..Self::default() }
    }

    /// Takes the unit of plain numbers from the column's name, if that states one.
    pub fn name_column(&mut self, name: &str) {
        self.named_unit = split_unit(name).map(|(_, unit)| unit);
    }

    pub fn add(&mut self, line: u64, value: &Value) -> Result<(), TableError> {
        let cell = Cell::read(line, value, self.pattern.as_deref())?;
        let first = self.first.get_or_insert_with(|| cell.clone());
        match (first.spelled, cell.spelled) {
            (Spelled::Dated(start), Spelled::Dated(readings)) => {
                for order in [DAY_FIRST, MONTH_FIRST].into_iter().filter(|o| readings[*o].is_none())
                {
                    self.against[order].get_or_insert_with(|| cell.clone());
                }
                let distance = |order: usize| readings[order]?.checked_sub(start[order]?);
                if distance(DAY_FIRST) != distance(MONTH_FIRST) {
                    self.first_ambiguous.get_or_insert(cell);
                }
            }
            (Spelled::Number(_), Spelled::Number(number)) => {
                self.fractions |= number % BILLION != 0;
                self.has_plain_number |= !cell.may_be_time_of_day();
                if cell.text.starts_with('0') && cell.whole_part().len() > 1 {
                    self.padded.get_or_insert_with(|| cell.clone());
                }
                let [least, most] =
                    self.extremes.get_or_insert_with(|| [cell.clone(), cell.clone()]);
                if cell.magnitude() < least.magnitude() {
                    *least = cell;
                } else if cell.magnitude() > most.magnitude() {
                    *most = cell;
                }
            }
            (Spelled::Yearless(_), Spelled::Yearless(date)) => {
                self.months.add(date);
                self.step_to(date.in_leap_year().unwrap_or_default(), cell, 183 * DAY, 366 * DAY);
            }
            (Spelled::Offset(_) | Spelled::Number(0), Spelled::Offset(time)) => {
                // Excel shows a time that has fractions as minutes and seconds alone.
                let colons = cell.text.matches(':').count();
                let period = if colons == 1 && cell.text.contains('.') { HOUR } else { DAY };
                if colons > 0 || self.pattern.is_some() {
                    self.step_to(time, cell, period / 24, period / 2);
                }
            }
            (Spelled::Offset(_), Spelled::Number(0)) => {}
            _ => {
                let cause = format!(
                    "is not the same kind of time as {} on line {}",
                    shown(&first.text),
                    first.line
                );
                return Err(cell.error(&cause, "use dates, times of day or numbers throughout"));
            }
        }
        Ok(())
    }

    /// Records the step from the row above. One longer than `back` or `forward` suggests that the
    /// times wrapped around.
    fn step_to(&mut self, time: Nanos, cell: Cell, back: Nanos, forward: Nanos) {
        let step = time.saturating_sub(self.previous.replace(time).unwrap_or(time));
        self.has_stepped_back |= step < 0;
        if step < -back {
            self.restart.get_or_insert(cell);
        } else if step > forward {
            self.leap_forward.get_or_insert(cell);
        }
    }

    /// Whether the column holds times of day, which say nothing of their date.
    pub fn has_times_of_day(&self) -> bool {
        self.previous.is_some() && !self.is_yearless()
    }

    fn is_yearless(&self) -> bool {
        matches!(self.first, Some(Cell { spelled: Spelled::Yearless(_), .. }))
    }

    /// Refuses times of day whose order suggests that they pass midnight.
    pub fn check_same_day(&self) -> Result<(), TableError> {
        let falling = self.leap_forward.as_ref().filter(|_| self.has_stepped_back);
        match self.restart.as_ref().or(falling).filter(|_| self.has_times_of_day()) {
            Some(cell) => Err(cell.error(
                "has no date, and is so far from the time above it that it may be on another day",
                "give the date too, in the same column or as in `time: [Date, Time]`; if all the \
                 rows are of one day, add `same_day: true`",
            )),
            None => Ok(()),
        }
    }

    /// Takes the month to come first if nothing else settles the order, and gives whether it did.
    pub fn prefer_month_first(&mut self) -> bool {
        let is_open = self.order.is_none() && self.against.iter().all(Option::is_none);
        self.order = self.order.or(is_open.then_some(MONTH_FIRST));
        is_open
    }

    /// Finishes the survey for a caller that needs only the distances between times, so their
    /// origin does not matter.
    pub fn finish(self) -> Result<Clock, TableError> {
        if let Some(cell) = &self.restart
            && self.is_yearless()
            && self.months.first_before_new_year().is_none()
        {
            let cause = "has no year, and is over half a year before the time above it";
            return Err(
                cell.error(cause, "give the year too, or sort the rows of one year by time")
            );
        }
        if let Some(first) = self.first.as_ref().filter(|_| self.extremes.is_some())
            && self.unit.or(self.named_unit).is_none()
            && (self.padded.is_some() || !self.has_plain_number)
        {
            let cell = self.padded.as_ref().unwrap_or(first);
            let pattern = match cell.whole_part().len() {
                4 => "%H%M",
                _ if self.fractions => "%H%M%S%.f",
                _ => "%H%M%S",
            };
            let hint = format!("add a pattern such as `time_format: \"{pattern}\"`, or `unit: s`");
            return Err(cell.error("is ambiguous: a time of day, or a number", &hint));
        }
        self.clock()
    }

    fn clock(self) -> Result<Clock, TableError> {
        let order = self.order.map_or_else(|| self.find_order(), Ok)?;
        let unit = self.unit.map_or_else(|| self.find_unit(), Ok)?;
        Ok(Clock { pattern: self.pattern, order, unit, months: self.months })
    }

    /// Finishes the survey for a caller that compares the times with another file's, so they need
    /// full dates.
    pub fn finish_dated(mut self) -> Result<Clock, TableError> {
        match &self.first {
            Some(cell @ Cell { spelled: Spelled::Offset(_), .. }) => {
                return Err(cell.error("has no date", "write it like `2026-01-02T09:05:00Z`"));
            }
            Some(cell @ Cell { spelled: Spelled::Yearless(_), .. }) => {
                return Err(cell.error("has no year", "write it like `2026-01-02T09:05:00Z`"));
            }
            Some(cell @ Cell { spelled: Spelled::Dated([one, other]), .. }) if one != other => {
                self.first_ambiguous.get_or_insert(cell.clone());
            }
            _ => {}
        }
        self.clock()
    }

    fn find_order(&self) -> Result<usize, TableError> {
        // Nobody writes `01.02.2026` with the month first.
        let dotted = |cell: &Cell| cell.text.chars().find(|c| !c.is_ascii_digit()) == Some('.');
        match (&self.against, &self.first_ambiguous) {
            ([Some(month_first), Some(day_first)], _) => Err(day_first.error(
                &format!(
                    "has the day first, but {} on line {} has the month first",
                    shown(&month_first.text),
                    month_first.line
                ),
                "write every date in the same order",
            )),
            ([Some(_), None], _) => Ok(MONTH_FIRST),
            ([None, None], Some(cell)) if !dotted(cell) => {
                Err(cell.error("is ambiguous: the day or the month may come first", NAME_THE_ORDER))
            }
            _ => Ok(DAY_FIRST),
        }
    }

    fn find_unit(&self) -> Result<Nanos, TableError> {
        let Some([least, most]) = &self.extremes else { return Ok(SECOND) };
        let both = |test: &dyn Fn(&Cell) -> bool| test(least) && test(most);
        if let Some(named) = self.named_unit {
            // These are the years 2001 to 2096, in the unit that their size suggests.
            let is_other_epoch = |cell: &Cell| {
                let seconds = cell.magnitude() * i128::from(unit_by_size(cell)) / BILLION;
                unit_by_size(cell) != named && (BILLION..4 * BILLION).contains(&seconds)
            };
            if both(&is_other_epoch) {
                let cause =
                    "looks like an epoch time in another unit than its column's name states";
                return Err(least.error(cause, NAME_THE_UNIT));
            }
            return Ok(named);
        }
        // The years 2009 to 2050, as spreadsheets count days.
        if self.fractions && both(&|cell| (40_000..55_000).contains(&cell.magnitude())) {
            let cause = "is ambiguous: seconds, or a spreadsheet's count of days";
            return Err(least.error(cause, "add `unit: s` or `unit: d`"));
        }
        for (length, pattern) in [(8, "%Y%m%d"), (12, "%Y%m%d%H%M"), (14, "%Y%m%d%H%M%S")] {
            if both(&|c| c.text.len() == length && spelling::by_pattern(pattern, &c.text).is_some())
            {
                let hint = format!("add `time_format: \"{pattern}\"`, or a `unit`");
                return Err(least.error("is ambiguous: a date, or a number", &hint));
            }
        }
        if unit_by_size(least) != unit_by_size(most) {
            let cause = format!(
                "is too far from {} on line {} to tell their unit",
                shown(&least.text),
                least.line
            );
            return Err(most.error(&cause, NAME_THE_UNIT));
        }
        Ok(unit_by_size(most))
    }
}

/// Guesses the unit of an epoch time from its number of digits, which works for times after 1973.
fn unit_by_size(cell: &Cell) -> Nanos {
    match cell.magnitude().checked_ilog10().unwrap_or(0) {
        ..11 => SECOND,
        11..14 => MILLISECOND,
        14..17 => 1000,
        _ => 1,
    }
}

/// Reads the cells of one time column, in the format and unit that a [`Survey`] found.
pub struct Clock {
    pattern: Option<Text>,
    order: usize,
    unit: Nanos,
    months: Months,
}

impl Clock {
    pub fn read(&self, line: u64, value: &Value) -> Result<Nanos, TableError> {
        let cell = Cell::read(line, value, self.pattern.as_deref())?;
        match cell.spelled {
            Spelled::Offset(offset) => Ok(offset),
            Spelled::Yearless(date) => {
                self.months.place(date).ok_or_else(|| cell.error("is not a date", "correct it"))
            }
            Spelled::Dated(readings) => readings[self.order]
                .ok_or_else(|| cell.error("is not a date in the order given", NAME_THE_ORDER)),
            Spelled::Number(number) => (number.checked_mul(self.unit.into()))
                .and_then(|product| (product / BILLION).try_into().ok())
                .ok_or_else(|| cell.error("is more than 292 years from zero", NAME_THE_UNIT)),
        }
    }
}
