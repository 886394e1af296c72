//! The wall clock.

/// The wall clock, in nanoseconds from the Unix epoch.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_nanosecond() as i64
}
