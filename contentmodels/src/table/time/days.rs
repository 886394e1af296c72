//! Times that leave out their date or their year, and whether their order can be told all the same.

use jiff::civil::{Date, Time};
use jiff::tz::Offset;

use crate::Nanos;
use crate::units::SECOND;

pub(super) const HOUR: Nanos = 3600 * SECOND;
pub(super) const DAY: Nanos = 24 * HOUR;
const LEAP_YEAR: i16 = 2000;

/// A date and time with no year, as syslog writes it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Yearless {
    pub(super) month: i8,
    pub(super) day: i8,
    pub(super) time: Time,
    pub(super) offset: Offset,
}

impl Yearless {
    /// Returns the instant in `year`, or `None` if that year has no such day.
    pub fn in_year(self, year: i16) -> Option<Nanos> {
        let civil = Date::new(year, self.month, self.day).ok()?.to_datetime(self.time);
        self.offset.to_timestamp(civil).ok()?.as_nanosecond().try_into().ok()
    }

    /// Returns the instant in a leap year, where every day exists.
    pub(super) fn in_leap_year(self) -> Option<Nanos> {
        self.in_year(LEAP_YEAR)
    }
}

/// The months of a column that has no years, from which its years are inferred.
#[derive(Clone, Copy, Default)]
pub(super) struct Months {
    /// January is at position 0.
    seen: [bool; 12],
    has_leap_day: bool,
}

impl Months {
    pub fn add(&mut self, date: Yearless) {
        self.seen[date.month as usize - 1] = true;
        self.has_leap_day |= (date.month, date.day) == (2, 29);
    }

    /// The month in which the column begins, if it lasts at most six and passes New Year.
    pub fn first_before_new_year(&self) -> Option<i8> {
        let first = (6..12).find(|month| self.seen[*month])?;
        let last = (0..6).rfind(|month| self.seen[*month])?;
        (self.seen[11] && self.seen[0] && last + 12 - first < 6).then_some(first as i8 + 1)
    }

    /// Gives a date its inferred year. February has 29 days only if the column has the 29th.
    pub fn place(&self, date: Yearless) -> Option<Nanos> {
        let year_of_february = LEAP_YEAR + i16::from(!self.has_leap_day);
        let is_before = self.first_before_new_year().is_some_and(|first| date.month >= first);
        date.in_year(year_of_february - i16::from(is_before))
    }
}
