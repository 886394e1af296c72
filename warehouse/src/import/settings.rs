//! What a user can say about a log, as flags or in a profile, to settle what it leaves open.

use std::ops::RangeInclusive;

use jiff::tz::{Offset, TimeZone};
use throng_contentmodels::table::Decimal;
use throng_contentmodels::{Nanos, Text, units};

#[derive(Clone, Debug, Default)]
pub struct ImportSettings {
    /// Every setting as text, which is stored with the import.
    pub written: String,
    pub host: Option<String>,
    /// The end of the log's path that tells it from others of its name that are imported with it.
    pub distinct_path: Option<String>,
    /// The id of this import, if the run has another log of the same name with no `host`.
    pub namesake_id: Option<i64>,
    pub resource: Option<String>,
    /// `day-first`, `month-first` or a strftime pattern.
    pub dates: Option<Text>,
    pub zone: Option<TimeZone>,
    pub start: Option<Nanos>,
    /// Whether the user gave `start`. Otherwise it is the start of the run.
    pub has_own_start: bool,
    pub interval: Option<Nanos>,
    pub unit: Option<Nanos>,
    /// The separator, if one was given. `Some(None)` means white space.
    pub separator: Option<Option<u8>>,
    pub decimal: Option<Decimal>,
    pub labels: Vec<String>,
    pub ignore: Vec<String>,
    pub headers: Vec<u64>,
    /// The lines to leave out.
    pub(crate) skip: Vec<Skip>,
    /// Rows, each range with the line of its header.
    pub(crate) rows: Vec<(RangeInclusive<u64>, u64)>,
}

#[derive(Clone, Debug)]
pub(crate) enum Skip {
    Lines(RangeInclusive<u64>),
    Prefix(String),
}

fn lines(text: &str) -> Option<RangeInclusive<u64>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Some(
        first.trim().parse().ok()?..=if last.is_empty() {
            u64::MAX
        } else {
            last.trim().parse().ok()?
        },
    )
}

impl ImportSettings {
    pub const KEYS: [&str; 14] = [
        "host",
        "resource",
        "dates",
        "zone",
        "start",
        "interval",
        "unit",
        "separator",
        "decimal",
        "labels",
        "ignore",
        "headers",
        "skip",
        "rows",
    ];

    /// Applies one setting. A key that takes a list is set once for each item. The error describes
    /// the values that the key accepts.
    pub fn set(&mut self, key: &str, text: &str) -> Result<(), &'static str> {
        self.written += &format!("{key}: {text}\n");
        match key {
            "host" => self.host = Some(text.into()),
            "resource" => self.resource = Some(text.into()),
            "dates" if matches!(text, "day-first" | "month-first") || text.contains('%') => {
                self.dates = Some(text.into())
            }
            "dates" => {
                return Err("`day-first`, `month-first` or a pattern such as `%d/%m/%Y %H:%M`");
            }
            "zone" => {
                self.zone = Some(
                    super::zones::zone(text)
                        .ok_or("a zone such as `UTC`, `+02:00` or `Europe/Berlin`")?,
                )
            }
            "start" => {
                self.has_own_start = true;
                self.start = Some(units::time(text).ok_or("a time such as `2026-01-02T09:00:00Z`")?)
            }
            "interval" => {
                self.interval = Some(
                    units::duration(text)
                        .filter(|nanos| *nanos > 0)
                        .ok_or("a duration such as `5s`")?,
                )
            }
            "unit" => {
                self.unit = Some(
                    units::unit(text).ok_or("one of `d`, `h`, `m`, `s`, `ms`, `us` and `ns`")?,
                )
            }
            "separator" => {
                self.separator = Some(match text.as_bytes() {
                    b"space" | b" " => None,
                    b"tab" => Some(b'\t'),
                    [byte] if *byte != b'"' => Some(*byte),
                    _ => return Err("one character, `tab` or `space`"),
                })
            }
            "decimal" if text == "." => self.decimal = Some(Decimal::Point),
            "decimal" => {
                self.decimal = Some((text == ",").then_some(Decimal::Comma).ok_or("`.` or `,`")?)
            }
            "labels" => self.labels.push(text.into()),
            "ignore" => self.ignore.push(text.into()),
            "headers" => self.headers.push(text.parse().map_err(|_| "a line's number")?),
            "skip" => {
                self.skip.push(lines(text).map_or_else(|| Skip::Prefix(text.into()), Skip::Lines))
            }
            _ => {
                let rows = text
                    .split_once(" under ")
                    .and_then(|(rows, header)| lines(rows).zip(header.parse().ok()));
                self.rows.push(rows.ok_or("rows and their header's line, as in `7-20 under 3`")?);
            }
        }
        Ok(())
    }

    #[inline]
    pub(super) fn skips(&self, number: u64, line: &str) -> bool {
        self.skip.iter().any(|skip| match skip {
            Skip::Lines(lines) => lines.contains(&number),
            Skip::Prefix(prefix) => line.trim_start().starts_with(prefix),
        })
    }

    /// `dates`, if that is a strftime pattern.
    pub(super) fn pattern(&self) -> Option<&str> {
        self.dates.as_deref().filter(|dates| dates.contains('%'))
    }

    pub(super) fn header_of(&self, number: u64) -> Option<u64> {
        self.rows.iter().find(|(rows, _)| rows.contains(&number)).map(|(_, header)| *header)
    }

    pub(super) fn start_year(&self) -> Option<i16> {
        Some(
            Offset::UTC
                .to_datetime(jiff::Timestamp::from_nanosecond(self.start?.into()).ok()?)
                .year(),
        )
    }
}
