//! Avro's decimals. Each is a count of units of its last decimal place, as a big-endian integer in
//! two's complement.

use num_bigint::BigInt;
use smallvec::SmallVec;
use throng_contentmodels::Value;

/// The greatest precision that a schema may declare. It is also PostgreSQL's.
pub const MAX_DIGITS: usize = 1000;
/// A 64-bit float holds any decimal of this many digits.
const FLOAT_DIGITS: usize = 15;

/// The shortest encoding of `value`, or `None` if it does not fit. Text must be exact, and a float
/// is rounded to `scale` places.
pub fn encode(value: &Value, precision: u32, scale: u32) -> Option<SmallVec<[u8; 16]>> {
    let spelled;
    let mut integer = itoa::Buffer::new();
    let text = match value {
        Value::Int(whole) => integer.format(*whole),
        Value::Float(number) => {
            spelled = rounded(*number, scale as usize);
            &spelled
        }
        Value::Text(text) => text.as_str(),
        _ => return None,
    };
    let is_negative = text.starts_with('-');
    let text = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let digits = || whole.bytes().chain(fraction.bytes());
    if digits().next().is_none() || !digits().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let zeros = (scale as usize).checked_sub(fraction.len())?;
    let units = || {
        let padded = digits().chain(std::iter::repeat_n(b'0', zeros));
        padded.map(|digit| digit - b'0').skip_while(|digit| *digit == 0)
    };
    let length = units().count();
    if length > precision as usize {
        return None;
    }
    if length > i128::MAX.ilog10() as usize {
        let sign = if is_negative { num_bigint::Sign::Minus } else { num_bigint::Sign::Plus };
        let units = BigInt::from_radix_be(sign, &Vec::from_iter(units()), 10)?;
        return Some(units.to_signed_bytes_be().into());
    }
    let size = units().fold(0, |size, digit| size * 10 + i128::from(digit));
    let units = if is_negative { -size } else { size };
    let needed = (136 - (units ^ (units >> 127)).leading_zeros() as usize) / 8;
    Some(SmallVec::from_slice(&units.to_be_bytes()[16 - needed..]))
}

/// A float's shortest spelling is what its author meant: 0.1, and not 0.1000000000000000055.
fn rounded(number: f64, places: usize) -> String {
    let shortest = number.to_string();
    let needed = shortest.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    if needed <= places { shortest } else { format!("{number:.places$}") }
}

/// The decimal as an integer or a float where that loses no digit, and otherwise as text.
pub fn decode(bytes: &[u8], scale: u32) -> Option<Value> {
    let units = match bytes.len() {
        0..=16 => {
            let sign = -i128::from(bytes.first().is_some_and(|byte| *byte >= 0x80));
            let units = bytes.iter().fold(sign, |units, byte| units << 8 | i128::from(*byte));
            if let (Ok(whole), 0) = (i64::try_from(units), scale) {
                return Some(Value::Int(whole));
            }
            units.to_string()
        }
        17..=MAX_DIGITS => BigInt::from_signed_bytes_be(bytes).to_string(),
        _ => return None,
    };
    let (sign, digits) = units.split_at(usize::from(units.starts_with('-')));
    if scale > 0 && digits.trim_end_matches('0').len() <= FLOAT_DIGITS {
        let float = format!("{units}e-{scale}").parse::<f64>().ok()?;
        if float.abs() < 1e15 {
            return Some(Value::Float(float));
        }
    }
    let digits = format!("{digits:0>width$}", width = scale as usize + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale as usize);
    Some(Value::text(match fraction.trim_end_matches('0') {
        "" => format!("{sign}{whole}"),
        fraction => format!("{sign}{whole}.{fraction}"),
    }))
}
