//! The ways in which one cell may spell a time.

use crate::Nanos;
use crate::units::{self, SECOND};
use jiff::civil::{Date, Time};
use jiff::fmt::strtime::BrokenDownTime;

use super::days::Yearless;

const MONTHS: &str =
    "january february march april may june july august september october november december";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spelled {
    /// A date and time, read with the day first and with the month first. One may be impossible.
    Dated([Option<Nanos>; 2]),
    /// A date and time that a pattern with no year has read.
    Yearless(Yearless),
    /// A time of day or a duration.
    Offset(Nanos),
    /// A plain number, in billionths of its unit.
    Number(i128),
}

pub fn read(text: &str) -> Option<Spelled> {
    if let Some(number) = billionths(text) {
        return Some(Spelled::Number(number));
    }
    if let Some(time) = units::time(text) {
        return Some(Spelled::Dated([Some(time); 2]));
    }
    if let Some(duration) = units::duration(&text.replace(' ', "")) {
        return Some(Spelled::Offset(duration));
    }
    let text = text.to_lowercase();
    let (date, time) = split(&text);
    let time = if time.is_empty() { 0 } else { time_of_day(time)? };
    if date.is_empty() {
        return Some(Spelled::Offset(time));
    }
    let readings = midnights(date)?.map(|midnight| midnight?.checked_add(time));
    (readings != [None; 2]).then_some(Spelled::Dated(readings))
}

/// Reads `text` by a strftime pattern. With no offset it is UTC.
pub fn by_pattern(pattern: &str, text: &str) -> Option<Spelled> {
    // A spreadsheet takes `095959` for a number, and drops its zero.
    let padded = (pattern == "%H%M%S").then(|| format!("{text:0>6}"));
    let parts = jiff::fmt::strtime::parse(pattern, padded.as_deref().unwrap_or(text)).ok()?;
    let utc = || jiff::tz::Offset::UTC.to_timestamp(parts.to_datetime().ok()?).ok();
    let zoned = || Some(parts.to_zoned_datetime().ok()?.timestamp());
    match parts.to_timestamp().ok().or_else(zoned).or_else(utc) {
        Some(time) => Some(Spelled::Dated([Some(time.as_nanosecond().try_into().ok()?); 2])),
        // Part of a date must not be dropped silently.
        None if parts.year().is_some() => None,
        None if parts.day().is_some() || parts.month().is_some() => {
            yearless(&parts).map(Spelled::Yearless)
        }
        None => {
            let since = parts.to_time().ok()?.duration_since(Time::midnight());
            Some(Spelled::Offset(since.as_nanos().try_into().ok()?))
        }
    }
}

fn yearless(parts: &BrokenDownTime) -> Option<Yearless> {
    let time = parts.to_time().ok()?;
    let offset = parts.offset().unwrap_or(jiff::tz::Offset::UTC);
    let date = Yearless { month: parts.month()?, day: parts.day()?, time, offset };
    date.in_leap_year().map(|_| date)
}

fn digits(text: &str) -> Option<i64> {
    text.parse().ok().filter(|_| text.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Parses a decimal number as billionths. It uses integers, since a float cannot hold the
/// nanoseconds of an epoch time.
fn billionths(text: &str) -> Option<i128> {
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let whole = digits(whole).filter(|_| fraction.bytes().all(|byte| byte.is_ascii_digit()))?;
    let nine = fraction.bytes().chain([b'0'; 9]).take(9);
    Some(sign * nine.fold(i128::from(whole), |sum, digit| sum * 10 + i128::from(digit - b'0')))
}

/// Splits the text into its date and its time of day.
fn split(text: &str) -> (&str, &str) {
    let Some(colon) = text.find(':') else { return (text, "") };
    let date = text[..colon].trim_end_matches(|letter: char| letter.is_ascii_digit());
    // Web servers' logs have a colon after the year.
    if colon - date.len() == 4 && date.ends_with('/') {
        return (&text[..colon], &text[colon + 1..]);
    }
    let marked = date.strip_suffix('t').filter(|date| date.ends_with(char::is_numeric));
    (marked.unwrap_or(date).trim(), &text[date.len()..])
}

/// Nanoseconds after midnight UTC of `9:05`, `9:05:00.25 pm` or `09:05:00 +02:00`.
fn time_of_day(text: &str) -> Option<Nanos> {
    let end = text.find(|c: char| !c.is_ascii_digit() && !":.,".contains(c)).unwrap_or(text.len());
    let clock = text[..end].replace(',', ".");
    let rest = text[end..].replace('.', "");
    let (hour, minute, second) = match clock.split(':').collect::<Vec<_>>()[..] {
        // Excel shows a time that has fractions as minutes and seconds.
        [minute, second] if second.contains('.') => ("0", minute, second),
        [hour, minute] => (hour, minute, "0"),
        [hour, minute, second] => (hour, minute, second),
        _ => return None,
    };
    let mut hour = digits(hour)?;
    let minute = digits(minute)?;
    let second = billionths(second)?;
    let mut zone = rest.trim();
    for (half, hours) in [("am", 0), ("pm", 12)] {
        if let Some(rest) = zone.strip_prefix(half).filter(|_| hour <= 12) {
            (hour, zone) = (hour % 12 + hours, rest.trim());
        }
    }
    if hour > 1_000_000 || minute > 59 || second >= i128::from(61 * SECOND) {
        return None;
    }
    Some((hour * 60 + minute - minutes_east(zone)?) * 60 * SECOND + second as Nanos)
}

fn minutes_east(zone: &str) -> Option<i64> {
    let offset =
        ["utc", "gmt", "z"].iter().find_map(|name| zone.strip_prefix(name)).unwrap_or(zone);
    let offset = offset.trim_end_matches(" utc").replace(':', "");
    let (sign, amount) = match offset.split_at_checked(1) {
        None if offset.is_empty() => return Some(0),
        Some(("+", amount)) => (1, amount),
        Some(("-", amount)) => (-1, amount),
        _ => return None,
    };
    let hhmm = digits(amount).filter(|n| *n < 2400)? * if amount.len() <= 2 { 100 } else { 1 };
    (hhmm < 2400 && hhmm % 100 < 60).then_some(sign * (hhmm / 100 * 60 + hhmm % 100))
}

/// The date's midnight with the day first, and with the month first.
fn midnights(date: &str) -> Option<[Option<Nanos>; 2]> {
    let among = |names: &str, word: &str| {
        names.split(' ').position(|name| word.len() >= 3 && name.starts_with(word))
    };
    let mut numbers = Vec::new();
    let mut month = None;
    for word in date.split(|letter: char| !letter.is_alphanumeric()) {
        if let Some(at) = among(MONTHS, word).filter(|_| month.is_none()) {
            month = Some(at as i64 + 1);
        } else if !["", "at"].contains(&word) && among(WEEKDAYS, word).is_none() {
            let ordinal = ["st", "nd", "rd", "th"].iter().find_map(|end| word.strip_suffix(end));
            numbers.push((digits(ordinal.unwrap_or(word))?, ordinal.unwrap_or(word).len()));
        }
    }
    let full = |year: i64| {
        year + if year < 69 {
            2000
        } else if year < 100 {
            1900
        } else {
            0
        }
    };
    Some(match (month, &numbers[..]) {
        (Some(month), &[(year, 4), (day, _)] | &[(day, _), (year, 2 | 4)]) => {
            [midnight(full(year), month, day); 2]
        }
        (None, &[(year, 4), (month, _), (day, _)]) => [midnight(year, month, day); 2],
        // In `26-01-02` even the year could be either end.
        (None, &[_, _, (_, 2)]) if date.contains('-') => return None,
        (None, &[(a, _), (b, _), (year, 2 | 4)]) => {
            [midnight(full(year), b, a), midnight(full(year), a, b)]
        }
        _ => return None,
    })
}

fn midnight(year: i64, month: i64, day: i64) -> Option<Nanos> {
    let date =
        Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()?;
    date.duration_since(jiff::civil::date(1970, 1, 1)).as_nanos().try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_agree_with_rfc_3339() {
        let wanted = units::time("2026-01-13T21:05:00Z");
        for text in [
            "2026-01-13 21:05:00",
            "2026-01-13T21:05",
            "2026/1/13 21:05",
            "2026-01-13 23:05:00 +0200",
            "2026-01-13 21:05:00,000 UTC",
            "1/13/2026 9:05 PM",
            "1/13/26, 9:05:00\u{202f}p.m.",
            "13.01.2026 21:05:00",
            "13-Jan-26 21:05",
            "January 13th, 2026 at 9:05 pm",
            "Tue, 13 Jan 2026 21:05:00 GMT",
            "13/Jan/2026:14:05:00 -0700",
        ] {
            let Some(Spelled::Dated([a, b])) = read(text) else { panic!("{text}") };
            assert_eq!((a.or(b), b.or(a)), (wanted, wanted), "{text}");
        }
    }

    #[test]
    fn offsets_and_numbers_are_exact() {
        assert_eq!(read("12:30 AM"), Some(Spelled::Offset(1800 * SECOND)));
        assert_eq!(read("01:02.5"), Some(Spelled::Offset(62_500_000_000)));
        assert_eq!(read("1767225600.000000001"), Some(Spelled::Number(1_767_225_600_000_000_001)));
    }

    #[test]
    fn impossible_times_are_refused() {
        for text in
            ["soon", "30.02.2026", "9:61", "13:00 pm", "9:05 CET", "26-01-02", "1/1/9999", ":"]
        {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
