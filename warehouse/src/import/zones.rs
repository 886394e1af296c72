//! Finds a time zone by its abbreviation, its offset or its IANA name.

use jiff::tz::{Offset, TimeZone};

/// The unambiguous abbreviations, with their offsets in minutes east of UTC. `CST`, `IST` and `BST`
/// are ambiguous.
const ZONES: [(&str, i32); 22] = [
    ("UTC", 0),
    ("GMT", 0),
    ("WET", 0),
    ("WEST", 60),
    ("CET", 60),
    ("CEST", 120),
    ("EET", 120),
    ("EEST", 180),
    ("MSK", 180),
    ("SGT", 480),
    ("HKT", 480),
    ("JST", 540),
    ("KST", 540),
    ("AEST", 600),
    ("AEDT", 660),
    ("NZST", 720),
    ("NZDT", 780),
    ("EST", -300),
    ("EDT", -240),
    ("MDT", -360),
    ("PST", -480),
    ("PDT", -420),
];

/// Parses a zone such as `UTC`, `+02:00` or `Europe/Berlin`.
pub fn zone(name: &str) -> Option<TimeZone> {
    let known = ZONES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    let fixed = known
        .and_then(|(_, minutes)| Some(Offset::from_seconds(minutes * 60).ok()?.to_time_zone()));
    fixed.or_else(|| jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name).ok())
}
