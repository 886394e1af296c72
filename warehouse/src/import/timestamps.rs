//! The times of a log's rows: what its dates mean, which zone it is in, and where midnight passed.

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};
use throng_contentmodels::table::time::{self, Clock, Spelled, Survey, Yearless};
use throng_contentmodels::table::{TableError, shown};
use throng_contentmodels::units::SECOND;
use throng_contentmodels::{Nanos, Text, Value};

use crate::import::settings::ImportSettings;
use crate::import::zones::zone;

const DAY: Nanos = 86_400 * SECOND;
const NAME_THE_START: &str = "add `--start 2026-01-02T09:00:00Z`, or import it into a stored run";

pub fn is_dated(text: &str) -> bool {
    matches!(time::read(text), Some(Spelled::Dated(_)))
}

fn has_zone(text: &str) -> bool {
    let after_clock = text.split_once(':').map_or("", |(_, rest)| rest).to_lowercase();
    after_clock.contains(['+', '-', 'z'])
        || after_clock.contains("utc")
        || after_clock.contains("gmt")
}

/// What a first pass over a log learns about how it writes its times.
pub struct Calendar {
    dates: Survey,
    numbers: Survey,
    pattern: Option<Text>,
    /// The dates in a monitor's banners, each with its line.
    banners: Vec<(u64, String)>,
    has_epoch_times: bool,
    has_times_of_day: bool,
    /// A zone's name that the log gives, with its line.
    pub zone_name: Option<(u64, String)>,
    pub has_half_days: bool,
    /// dstat leaves the year out of its rows.
    pub year: Option<i16>,
}

impl Calendar {
    pub fn new(settings: &ImportSettings) -> Self {
        let dates = Survey::new(None, settings.dates.clone());
        let numbers = Survey::new(settings.unit, None);
        Self {
            dates,
            numbers,
            pattern: settings.pattern().map(Text::new),
            banners: Vec::new(),
            has_epoch_times: false,
            has_times_of_day: false,
            zone_name: None,
            has_half_days: false,
            year: None,
        }
    }

    pub fn add_banner(&mut self, line: u64, date: &str) {
        if self.banners.last().is_none_or(|(_, last)| last != date) {
            self.banners.push((line, date.into()));
        }
    }

    /// Takes the unit of plain numbers from their column's name, if that states one.
    pub fn name_column(&mut self, name: &str) {
        self.numbers.name_column(name);
    }

    pub fn add(&mut self, line: u64, stamp: &str) -> Result<(), TableError> {
        let stamp = with_year(stamp, self.year);
        self.has_half_days |= stamp.ends_with(['M', 'm']);
        match spelled(self.pattern.as_deref(), &stamp) {
            Some(Spelled::Offset(_)) => self.has_times_of_day = true,
            Some(Spelled::Yearless(_)) => {}
            Some(Spelled::Number(_)) => {
                self.has_epoch_times = true;
                self.numbers.add(line, &Value::text(stamp))?;
            }
            _ => self.dates.add(line, &Value::text(stamp))?,
        }
        Ok(())
    }

    pub fn finish(
        mut self,
        settings: &ImportSettings,
        notes: &mut Vec<String>,
    ) -> Result<TimeParser, TableError> {
        // Epoch times need no date, so one that is ambiguous does no harm.
        if self.has_epoch_times && !self.has_times_of_day {
            self.banners.clear();
        }
        for (line, date) in &self.banners {
            self.dates.add(*line, &Value::text(date))?;
        }
        // Of sysstat's locales, only that of the United States has both AM and PM and a long year.
        let is_american = |(_, date): &&(u64, String)| {
            date.len() == 10 && date.as_bytes()[5] == b'/' && self.has_half_days
        };
        if let Some((_, date)) =
            self.banners.first().filter(is_american).filter(|_| self.dates.prefer_month_first())
        {
            notes.push(format!("`{date}` is read with the month first, as its times have AM or PM; `--dates` says otherwise"));
        }
        let named = self.zone_name.filter(|_| settings.zone.is_none()).map(|(line, name)| {
            let cause = format!("the zone {} is ambiguous or unknown", shown(&name));
            zone(&name).ok_or_else(|| {
                TableError::at(line, cause, "add `--zone Asia/Kolkata` or `--zone +05:30`")
            })
        });
        let zone = named.transpose()?.or(settings.zone.clone()).unwrap_or_else(TimeZone::system);
        let start_day = settings.start.map(|start| {
            let offset =
                zone.to_offset(Timestamp::from_nanosecond(start.into()).unwrap_or_default());
            (start + Nanos::from(offset.seconds()) * SECOND).div_euclid(DAY) * DAY
        });
        let dates = self.dates.finish_dated()?;
        let numbers = self.numbers.finish()?;
        Ok(TimeParser {
            dates,
            numbers,
            zone,
            pattern: self.pattern,
            needs_banners: !self.banners.is_empty(),
            is_relative: false,
            day: start_day,
            start: settings.start,
            year: self.year,
            last: None,
        })
    }
}

/// A cell that the pattern does not fit may still be a time of day, or a number.
fn spelled(pattern: Option<&str>, stamp: &str) -> Option<Spelled> {
    pattern.and_then(|pattern| time::by_pattern(pattern, stamp)).or_else(|| time::read(stamp))
}

fn with_year(stamp: &str, year: Option<i16>) -> std::borrow::Cow<'_, str> {
    match (year, stamp.split_once(' ')) {
        (Some(year), Some((day, clock)))
            if day.len() == 5
                && let Some((day, month)) = day.split_once('-') =>
        {
            format!("{year}-{month}-{day} {clock}").into()
        }
        _ => stamp.into(),
    }
}

pub struct TimeParser {
    dates: Clock,
    numbers: Clock,
    zone: TimeZone,
    pattern: Option<Text>,
    needs_banners: bool,
    /// Whether the time that was parsed last was an offset from `start`.
    pub is_relative: bool,
    /// Midnight of the day that a bare time of day is on, as if the zone were UTC.
    day: Option<Nanos>,
    /// The time from which relative times are counted.
    pub start: Option<Nanos>,
    year: Option<i16>,
    /// The last stamp, which the next row often repeats.
    last: Option<(String, ParsedTime)>,
}

#[derive(Clone, Copy)]
enum ParsedTime {
    At(Nanos),
    AfterStart(Nanos),
    OfDay(Nanos),
}

/// Counts the midnights that one table's rows have passed, for a log that has only times of day.
#[derive(Clone, Copy, Default)]
pub struct MidnightTracker {
    days: Nanos,
    latest: Nanos,
}

impl TimeParser {
    pub fn begin_day(&mut self, line: u64, date: &str) -> Result<(), TableError> {
        if !self.needs_banners {
            return Ok(());
        }
        let day = *self.day.insert(self.dates.read(line, &Value::text(date))?);
        self.start = self.start.or(Some(self.local(day)));
        Ok(())
    }

    fn local(&self, civil: Nanos) -> Nanos {
        let civil =
            Offset::UTC.to_datetime(Timestamp::from_nanosecond(civil.into()).unwrap_or_default());
        self.zone
            .to_ambiguous_timestamp(civil)
            .compatible()
            .map_or(0, |time| time.as_nanosecond() as Nanos)
    }

    fn nearest_to_start(&self, date: Yearless) -> Option<Nanos> {
        let start = self.start?;
        let year = Offset::UTC.to_datetime(Timestamp::from_nanosecond(start.into()).ok()?).year();
        let readings = (year - 1..=year + 1).filter_map(|year| date.in_year(year));
        readings.min_by_key(|time| time.abs_diff(start))
    }

    fn reading(&self, line: u64, stamp: &str) -> Result<ParsedTime, TableError> {
        let value = Value::text(with_year(stamp, self.year));
        Ok(match spelled(self.pattern.as_deref(), value.as_text().unwrap_or_default()) {
            Some(Spelled::Yearless(date)) => {
                let civil = self.nearest_to_start(date).ok_or_else(|| {
                    TableError::at(line, format!("{} has no year", shown(stamp)), NAME_THE_START)
                })?;
                ParsedTime::At(if has_zone(stamp) { civil } else { self.local(civil) })
            }
            Some(Spelled::Offset(time)) => ParsedTime::OfDay(time),
            Some(Spelled::Number(_)) => match self.numbers.read(line, &value)? {
                // A number under ten years is an offset from the log's start, and not a Unix time.
                time if time < 3650 * DAY => ParsedTime::AfterStart(time),
                time => ParsedTime::At(time),
            },
            _ if has_zone(stamp) => ParsedTime::At(self.dates.read(line, &value)?),
            _ => ParsedTime::At(self.local(self.dates.read(line, &value)?)),
        })
    }

    pub fn read(
        &mut self,
        line: u64,
        stamp: &str,
        midnights: &mut MidnightTracker,
    ) -> Result<Nanos, TableError> {
        let reading = match &self.last {
            Some((last, reading)) if last == stamp => *reading,
            _ => self.last.insert((stamp.into(), self.reading(line, stamp)?)).1,
        };
        self.is_relative = matches!(reading, ParsedTime::AfterStart(_));
        let time = match reading {
            ParsedTime::AfterStart(time) => {
                return Ok(self.start.unwrap_or(0).saturating_add(time));
            }
            ParsedTime::At(time) => return Ok(time),
            ParsedTime::OfDay(time) => time,
        };
        // A step back of over two hours means that midnight has passed. The end of summer time
        // steps back only one.
        midnights.days += Nanos::from(midnights.latest - time > DAY / 12);
        midnights.latest = time;
        let undated =
            || TableError::at(line, format!("{} has no date", shown(stamp)), NAME_THE_START);
        Ok(self.local(
            self.day
                .ok_or_else(undated)?
                .saturating_add(midnights.days.saturating_mul(DAY))
                .saturating_add(time),
        ))
    }
}
