//! How a table's time column is read, which is decided from all of its cells.

use crate::table::{Flaw, shown};
use crate::units::{MILLISECOND, SECOND};
use crate::{Nanos, Text, Value};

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
    fn read(line: u64, value: &Value, pattern: Option<&str>) -> Result<Self, Flaw> {
        let text = match value {
            // Never with an exponent.
            Value::Float(number) => number.to_string(),
            _ => value.to_string().trim().to_owned(),
        };
        match pattern.map_or_else(|| spelling::read(&text), |p| spelling::by_pattern(p, &text)) {
            Some(spelled) => Ok(Self { line, text, spelled }),
            None => Err(Flaw::at(
                line,
                format!("{} is not a time", shown(&text)),
                "write it like `2026-01-02T09:05:00Z`, or describe the column with a pattern \
                 such as `time_format: \"%d/%m/%Y %H:%M\"`",
            )),
        }
    }

    fn flaw(&self, cause: &str, hint: &str) -> Flaw {
        Flaw::at(self.line, format!("{} {cause}", shown(&self.text)), hint)
    }

    fn magnitude(&self) -> i128 {
        if let Spelled::Number(number) = self.spelled { number.abs() / BILLION } else { 0 }
    }
}

#[derive(Default)]
pub struct Survey {
    unit: Option<Nanos>,
    pattern: Option<Text>,
    order: Option<usize>,
    first: Option<Cell>,
    /// For each order of day and month, the first cell that it cannot read.
    against: [Option<Cell>; 2],
    /// The first cell whose distance from the first row depends on the order.
    doubt: Option<Cell>,
    /// The plain numbers nearest to zero and furthest from it.
    extremes: Option<[Cell; 2]>,
    fractions: bool,
}

impl Survey {
    pub fn new(unit: Option<Nanos>, format: Option<Text>) -> Self {
        let order = ["day-first", "month-first"].iter().position(|o| format.as_deref() == Some(o));
        Self { unit, order, pattern: format.filter(|_| order.is_none()), ..Self::default() }
    }

    pub fn add(&mut self, line: u64, value: &Value) -> Result<(), Flaw> {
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
                    self.doubt.get_or_insert(cell);
                }
            }
            (Spelled::Number(_), Spelled::Number(number)) => {
                self.fractions |= number % BILLION != 0;
                let [least, most] =
                    self.extremes.get_or_insert_with(|| [cell.clone(), cell.clone()]);
                if cell.magnitude() < least.magnitude() {
                    *least = cell;
                } else if cell.magnitude() > most.magnitude() {
                    *most = cell;
                }
            }
            (Spelled::Offset(_), Spelled::Offset(_) | Spelled::Number(0))
            | (Spelled::Number(0), Spelled::Offset(_)) => {}
            _ => {
                let cause = format!(
                    "is not the same kind of time as {} on line {}",
                    shown(&first.text),
                    first.line
                );
                return Err(cell.flaw(&cause, "use dates, times of day or numbers throughout"));
            }
        }
        Ok(())
    }

    /// Takes the month to come first if nothing else settles the order, and gives whether it did.
    pub fn prefer_month_first(&mut self) -> bool {
        let is_open = self.order.is_none() && self.against.iter().all(Option::is_none);
        self.order = self.order.or(is_open.then_some(MONTH_FIRST));
        is_open
    }

    pub fn finish(self) -> Result<Clock, Flaw> {
        let order = self.order.map_or_else(|| self.find_order(), Ok)?;
        let unit = self.unit.map_or_else(|| self.find_unit(), Ok)?;
        Ok(Clock { pattern: self.pattern, order, unit })
    }

    /// Where times are compared with those of another file, so that the dates themselves matter.
    pub fn finish_dated(mut self) -> Result<Clock, Flaw> {
        match &self.first {
            Some(cell @ Cell { spelled: Spelled::Offset(_), .. }) => {
                return Err(cell.flaw("has no date", "write it like `2026-01-02T09:05:00Z`"));
            }
            Some(cell @ Cell { spelled: Spelled::Dated([one, other]), .. }) if one != other => {
                self.doubt.get_or_insert(cell.clone());
            }
            _ => {}
        }
        self.finish()
    }

    fn find_order(&self) -> Result<usize, Flaw> {
        // Nobody writes `01.02.2026` with the month first.
        let dotted = |cell: &Cell| cell.text.chars().find(|c| !c.is_ascii_digit()) == Some('.');
        match (&self.against, &self.doubt) {
            ([Some(month_first), Some(day_first)], _) => Err(day_first.flaw(
                &format!(
                    "has the day first, but {} on line {} has the month first",
                    shown(&month_first.text),
                    month_first.line
                ),
                "write every date in the same order",
            )),
            ([Some(_), None], _) => Ok(MONTH_FIRST),
            ([None, None], Some(cell)) if !dotted(cell) => {
                Err(cell.flaw("is ambiguous: the day or the month may come first", NAME_THE_ORDER))
            }
            _ => Ok(DAY_FIRST),
        }
    }

    fn find_unit(&self) -> Result<Nanos, Flaw> {
        let Some([least, most]) = &self.extremes else { return Ok(SECOND) };
        let both = |test: &dyn Fn(&Cell) -> bool| test(least) && test(most);
        // The years 2009 to 2050, as spreadsheets count days.
        if self.fractions && both(&|cell| (40_000..55_000).contains(&cell.magnitude())) {
            let cause = "is ambiguous: seconds, or a spreadsheet's count of days";
            return Err(least.flaw(cause, "add `unit: s` or `unit: d`"));
        }
        for (length, pattern) in [(8, "%Y%m%d"), (14, "%Y%m%d%H%M%S")] {
            if both(&|c| c.text.len() == length && spelling::by_pattern(pattern, &c.text).is_some())
            {
                let hint = format!("add `time_format: \"{pattern}\"`, or a `unit`");
                return Err(least.flaw("is ambiguous: a date, or a number", &hint));
            }
        }
        // An epoch time after 1973 has these sizes in the finer units.
        let unit = |cell: &Cell| match cell.magnitude().checked_ilog10().unwrap_or(0) {
            ..11 => SECOND,
            11..14 => MILLISECOND,
            14..17 => 1000,
            _ => 1,
        };
        if unit(least) != unit(most) {
            let cause = format!(
                "is too far from {} on line {} to tell their unit",
                shown(&least.text),
                least.line
            );
            return Err(most.flaw(&cause, NAME_THE_UNIT));
        }
        Ok(unit(most))
    }
}

pub struct Clock {
    pattern: Option<Text>,
    order: usize,
    unit: Nanos,
}

impl Clock {
    pub fn read(&self, line: u64, value: &Value) -> Result<Nanos, Flaw> {
        let cell = Cell::read(line, value, self.pattern.as_deref())?;
        match cell.spelled {
            Spelled::Offset(offset) => Ok(offset),
            Spelled::Dated(readings) => readings[self.order]
                .ok_or_else(|| cell.flaw("is not a date in the order given", NAME_THE_ORDER)),
            Spelled::Number(number) => (number.checked_mul(self.unit.into()))
                .and_then(|product| (product / BILLION).try_into().ok())
                .ok_or_else(|| cell.flaw("is more than 292 years from zero", NAME_THE_UNIT)),
        }
    }
}
