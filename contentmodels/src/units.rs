//! How durations, rates and times are spelled.

/// Nanoseconds: a length of time, or an instant counted from the Unix epoch or the run's start.
pub type Nanos = i64;

pub const MILLISECOND: Nanos = 1_000_000;
pub const SECOND: Nanos = 1_000_000_000;

const UNITS: [(&str, Nanos); 8] = [
    ("d", 86_400 * SECOND),
    ("h", 3600 * SECOND),
    ("m", 60 * SECOND),
    ("s", SECOND),
    ("ms", MILLISECOND),
    ("us", 1000),
    ("µs", 1000),
    ("ns", 1),
];

/// The length of the unit called `name`.
pub fn unit(name: &str) -> Option<Nanos> {
    UNITS.iter().find(|(unit, _)| *unit == name).map(|(_, nanos)| *nanos)
}

/// Reads `250ms`, `1.5s`, `-2m` or `1h30m`.
pub fn duration(text: &str) -> Option<Nanos> {
    let (sign, mut rest) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let mut total: Nanos = 0;
    loop {
        let (number, after) = rest.split_at(rest.find(char::is_alphabetic)?);
        let (name, after) = after.split_at(after.find(char::is_numeric).unwrap_or(after.len()));
        total = total.checked_add(decimal_times(number, unit(name)?)?)?;
        if after.is_empty() {
            return Some(sign * total);
        }
        rest = after;
    }
}

/// Multiplies in integers, so that `0.1s` is exact.
fn decimal_times(number: &str, unit: Nanos) -> Option<Nanos> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits = [whole, fraction].concat();
    if whole.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let scaled = digits.parse::<i128>().ok()?.checked_mul(unit.into())?;
    (scaled / 10i128.checked_pow(fraction.len().try_into().ok()?)?).try_into().ok()
}

/// Reads `500/s` or `0.5/h`, as events per second.
pub fn rate(text: &str) -> Option<f64> {
    let (number, name) = text.split_once('/')?;
    let count = number.trim().parse::<f64>().ok().filter(|count| count.is_finite())?;
    Some(per_second(count, unit(name.trim())?))
}

pub(crate) fn per_second(count: f64, period: Nanos) -> f64 {
    count / (period as f64 / SECOND as f64)
}

/// Reads `500MB` or `1.5 KiB`, as bytes.
pub fn size(text: &str) -> Option<u64> {
    let (number, name) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = match &*name.to_ascii_lowercase() {
        "" | "b" => 1,
        "kb" => 1000,
        "mb" => 1_000_000,
        "gb" => 1_000_000_000,
        "kib" => 1 << 10,
        "mib" => 1 << 20,
        "gib" => 1 << 30,
        _ => return None,
    };
    decimal_times(number.trim(), unit)?.try_into().ok()
}

/// Reads an RFC 3339 time.
pub fn time(text: &str) -> Option<Nanos> {
    text.parse::<jiff::Timestamp>().ok()?.as_nanosecond().try_into().ok()
}

pub fn seconds(nanos: Nanos) -> f64 {
    nanos as f64 / SECOND as f64
}

/// Writes a duration for people, to three digits or so: `1.25 s`, `340 µs`.
pub fn show(nanos: Nanos) -> String {
    let (name, unit) = [("s", SECOND), ("ms", MILLISECOND), ("µs", 1000)]
        .into_iter()
        .find(|(_, unit)| nanos.unsigned_abs() >= unit.unsigned_abs())
        .unwrap_or(("ns", 1));
    let amount = nanos as f64 / unit as f64;
    let scale = if amount < 10.0 { 100.0 } else { 10.0 };
    format!("{} {name}", (amount * scale).round() / scale)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_exact() {
        assert_eq!(duration("0.1s"), Some(100_000_000));
        assert_eq!(duration("1h30m"), Some(5400 * SECOND));
        assert_eq!(duration("-250ms"), Some(-250_000_000));
        for bad in ["", "5", "s", "5 s", "1x", "1.2.3s", "999999999999d", "1h30"] {
            assert_eq!(duration(bad), None, "{bad}");
        }
    }

    #[test]
    fn rates_are_per_second() {
        assert_eq!(rate("30/m"), Some(0.5));
        assert_eq!(rate("2/ms"), Some(2000.0));
        assert_eq!(rate("NaN/s"), None);
    }
}
