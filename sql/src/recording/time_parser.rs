//! Parses RFC 3339 times. One in Throng's own format, in the same second as the last, costs only
//! its six decimals.

use throng_contentmodels::units;

/// The length of a time up to and with its decimal point.
const SECOND_BYTES: usize = 20;

#[derive(Default)]
pub(super) struct TimeParser {
    /// The text of the last whole second, and its microseconds from the Unix epoch.
    last_second: Option<([u8; SECOND_BYTES], i64)>,
}

/// Splits a time such as `2026-01-01T00:00:00.250000Z` after its point, and reads the decimals.
#[inline]
fn split(text: &[u8]) -> Option<(&[u8; SECOND_BYTES], i64)> {
    let (second @ [.., b'.'], rest) = text.split_first_chunk::<SECOND_BYTES>()? else {
        return None;
    };
    let [digits @ .., b'Z'] = <&[u8; 7]>::try_from(rest).ok()? else { return None };
    let add = |sum: i64, digit: &u8| 10 * sum + i64::from(digit - b'0');
    digits.iter().all(u8::is_ascii_digit).then(|| (second, digits.iter().fold(0, add)))
}

impl TimeParser {
    /// Returns microseconds from the Unix epoch.
    #[inline]
    pub fn parse(&mut self, text: &[u8]) -> Option<i64> {
        let own = split(text);
        if let (Some((second, micros)), Some((last, whole))) = (own, &self.last_second)
            && second == last
        {
            return Some(whole + micros);
        }
        // Most text is no time, and the general parser is slow to say so.
        text.get(4).filter(|byte| **byte == b'-')?;
        let time = units::time(str::from_utf8(text).ok()?)?.div_euclid(1000);
        self.last_second = own.map(|(second, micros)| (*second, time - micros));
        Some(time)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_the_same_whatever_came_before_it() {
        let mut parser = TimeParser::default();
        for text in [
            "2026-01-01T00:00:00.250000Z",
            "2026-01-01T00:00:00.999999Z",
            "2026-01-01T00:00:00.99999xZ",
            "2026-01-01T00:00:01.000001Z",
            "2026-01-01T00:00:01.5+01:00",
            "1969-12-31T23:59:59.500000Z",
            "1969-12-31T23:59:59.750000Z",
        ] {
            let expected = units::time(text).map(|nanos| nanos.div_euclid(1000));
            assert_eq!(parser.parse(text.as_bytes()), expected, "{text}");
        }
    }
}
