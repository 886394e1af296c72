//! Numbers as spreadsheets write them, and which decimal mark a column uses.

use super::{TableError, shown};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decimal {
    Point,
    Comma,
}

impl Decimal {
    pub const BOTH: [Self; 2] = [Self::Point, Self::Comma];
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Number {
    Int(i64),
    Float(f64),
}

impl Number {
    pub fn float(self) -> f64 {
        match self {
            Self::Int(int) => int as f64,
            Self::Float(float) => float,
        }
    }
}

/// Parses a number. Returns `None` also for text that only looks like one: `007`, `+4930123`, too
/// many digits, or an IP address.
pub(super) fn parse(text: &str, decimal: Decimal) -> Option<Number> {
    let (mark, grouping) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let unsigned = text.strip_prefix(['-', '−']).unwrap_or(text);
    let (digits, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) = digits.split_once(mark).map_or((digits, None), |(w, f)| (w, Some(f)));
    let all_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    if (whole.len() > 1 && whole.starts_with('0')) || digits.is_empty() {
        return None;
    }
    if !fraction.is_none_or(|fraction| !fraction.is_empty() && all_digits(fraction)) {
        return None;
    }
    let mut plain = String::from(if unsigned.len() < text.len() { "-" } else { "" });
    match whole.chars().find(|letter| !letter.is_ascii_digit()) {
        None => plain += whole,
        Some(gap) => {
            let known = gap == grouping || " '’\u{a0}\u{202f}\u{2009}".contains(gap);
            if !known || !exponent.is_empty() || text.parse::<std::net::Ipv4Addr>().is_ok() {
                return None;
            }
            let last = whole.matches(gap).count();
            for (at, group) in whole.split(gap).enumerate() {
                // India groups by two above the thousands: 12,34,567.
                let least = if at == 0 { 1 } else { 3 - usize::from(at < last && gap == ',') };
                if !(least..=3).contains(&group.len()) || !all_digits(group) {
                    return None;
                }
                plain += group;
            }
        }
    }
    if fraction.is_none() && exponent.is_empty() {
        return plain.parse().ok().map(Number::Int);
    }
    plain.extend([".", fraction.unwrap_or_default(), exponent]);
    plain.parse().ok().filter(|float: &f64| float.is_finite()).map(Number::Float)
}

pub fn read_number(text: &str, decimal: Decimal) -> Option<f64> {
    parse(text, decimal).map(Number::float)
}

pub(super) fn is_number(text: &str) -> bool {
    Decimal::BOTH.iter().any(|decimal| parse(text, *decimal).is_some())
}

/// What a column's cells show about which decimal mark it uses.
#[derive(Clone, Default)]
pub struct Evidence {
    ruled_out: [bool; 2],
    fractional: [bool; 2],
    /// Whether some cell is an integer that a float would round.
    long: bool,
    /// The first cell that the marks read differently.
    first_ambiguous: Option<(u64, String)>,
}

impl Evidence {
    pub fn new(given: Option<Decimal>) -> Self {
        let ruled_out = Decimal::BOTH.map(|decimal| given.is_some_and(|given| given != decimal));
        Self { ruled_out, ..Self::default() }
    }

    pub fn add(&mut self, line: u64, cell: &str) {
        let readings = Decimal::BOTH.map(|decimal| {
            if self.ruled_out[decimal as usize] { None } else { parse(cell, decimal) }
        });
        for (at, reading) in readings.into_iter().enumerate() {
            match reading {
                None => self.ruled_out[at] = true,
                Some(Number::Float(_)) => self.fractional[at] = true,
                Some(Number::Int(int)) => self.long |= int.unsigned_abs() > 1 << 53,
            }
        }
        if self.first_ambiguous.is_none() && readings[0] != readings[1] {
            self.first_ambiguous = Some((line, cell.to_owned()));
        }
    }

    pub fn is_numeric(&self) -> bool {
        self.ruled_out != [true; 2]
    }

    pub fn is_fractional(&self, decimal: Decimal) -> bool {
        self.fractional[decimal as usize]
    }

    pub fn would_round(&self, decimal: Decimal) -> bool {
        self.long && self.is_fractional(decimal)
    }

    /// The mark, if the column can be read with one only.
    pub fn proven(&self) -> Option<Decimal> {
        match self.ruled_out {
            [false, true] => Some(Decimal::Point),
            [true, false] => Some(Decimal::Comma),
            _ => None,
        }
    }

    /// Decides the column's decimal mark. `elsewhere` is the mark that the file's other columns
    /// prove.
    pub fn decide(&self, elsewhere: Option<Decimal>, separator: u8) -> Result<Decimal, TableError> {
        match (self.proven().or(elsewhere), &self.first_ambiguous) {
            (Some(decimal), _) => Ok(decimal),
            // Where a point groups thousands, spreadsheets separate with semicolons.
            (None, Some((line, cell))) if separator == b';' || cell.contains(',') => {
                Err(TableError::at(
                    *line,
                    format!(
                        "{} is ambiguous: its mark may be a decimal one or group thousands",
                        shown(cell)
                    ),
                    "name the decimal mark beside `file`: `decimal: \".\"` or `decimal: \",\"`",
                ))
            }
            (None, _) => Ok(Decimal::Point),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spreadsheet_spellings_are_numbers() {
        for (text, decimal, number) in [
            ("1,234,567", Decimal::Point, Number::Int(1_234_567)),
            ("12,34,567", Decimal::Point, Number::Int(1_234_567)),
            ("-1.234,5", Decimal::Comma, Number::Float(-1234.5)),
            ("1\u{202f}234,5", Decimal::Comma, Number::Float(1234.5)),
            ("1'234.5", Decimal::Point, Number::Float(1234.5)),
            ("1,5E+03", Decimal::Comma, Number::Float(1500.0)),
            (".5", Decimal::Point, Number::Float(0.5)),
        ] {
            assert_eq!(parse(text, decimal), Some(number), "{text}");
        }
    }

    #[test]
    fn identifiers_are_not_numbers() {
        let long = "9223372036854775808";
        for text in
            ["", "-", "007", "+4930", long, "192.168.100.200", "1.2.3", "e5", "NaN", "1e999"]
        {
            assert!(!is_number(text), "{text}");
        }
    }
}
