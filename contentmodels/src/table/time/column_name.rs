//! The unit that a column's name states, as in `offset_ms`, `elapsedMillis` or `time (s)`.

use crate::{Nanos, units};

/// Each unit and its spellings. `m`, `h` and `d` alone have too many other meanings.
const SPELLINGS: [(&str, &[&str]); 7] = [
    ("ns", &["ns", "nsec", "nanos", "nanoseconds"]),
    ("us", &["us", "µs", "μs", "usec", "micros", "microseconds"]),
    ("ms", &["ms", "msec", "msecs", "millis", "milliseconds"]),
    ("s", &["s", "sec", "secs", "seconds"]),
    ("m", &["min", "mins", "minutes"]),
    ("h", &["hours"]),
    ("d", &["days"]),
];

/// The name without its last word, and the unit, if that word is one.
pub fn split_unit(name: &str) -> Option<(&str, Nanos)> {
    let is_mark = |letter: char| !letter.is_alphanumeric();
    let name = name.trim_end_matches(is_mark);
    let starts_a_word = |at: &usize| {
        let (before, after) = name.split_at(*at);
        before.ends_with(is_mark)
            || (before.ends_with(char::is_lowercase) && after.starts_with(char::is_uppercase))
    };
    let start = name.char_indices().map(|(at, _)| at).rfind(starts_a_word).unwrap_or(0);
    let word = name[start..].to_lowercase();
    let (unit, _) = SPELLINGS.iter().find(|(_, spellings)| spellings.contains(&&*word))?;
    Some((name[..start].trim_end_matches(is_mark), units::unit(unit)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_last_word_is_a_unit() {
        assert_eq!(split_unit("offset_ms"), Some(("offset", 1_000_000)));
        assert_eq!(split_unit("elapsedMicros"), Some(("elapsed", 1000)));
        assert_eq!(split_unit("Time (s)"), Some(("Time", 1_000_000_000)));
        assert_eq!(split_unit("MS"), Some(("", 1_000_000)));
        for name in ["ts", "TS", "items", "status", "ms_offset", "", "()"] {
            assert_eq!(split_unit(name), None, "{name}");
        }
    }
}
