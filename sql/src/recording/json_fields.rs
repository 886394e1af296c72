//! Splits a JSON object into its top-level fields.
//!
//! The text is known to be valid, because Throng has written it or has parsed it already. So this
//! only looks for the ends of values, which is several times faster than serde_json, and it keeps
//! every digit of a number. Invalid text gives wrong fields, but no panic.

/// The names and values of an object's fields, both as JSON text.
pub(super) struct JsonFields<'a>(&'a [u8]);

impl<'a> JsonFields<'a> {
    /// Returns `None` if the text is not an object.
    pub fn of(text: &'a [u8]) -> Option<Self> {
        text.trim_ascii_start().strip_prefix(b"{").map(Self)
    }

    /// Takes the next value, and the colon, comma or brace that follows it.
    #[inline(always)]
    fn take_value(&mut self) -> Option<&'a [u8]> {
        let text = self.0.trim_ascii_start();
        let length = match text.first()? {
            b'"' => end_of_string(text, 0)?,
            b'{' | b'[' => end_of_nested(text)?,
            b'}' => return None,
            _ => text.iter().position(|byte| matches!(byte, b',' | b'}' | ..=b' '))?,
        };
        let (value, rest) = text.split_at(length);
        self.0 = rest.trim_ascii_start().get(1..)?;
        Some(value)
    }
}

impl<'a> Iterator for JsonFields<'a> {
    type Item = (&'a [u8], &'a [u8]);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        Some((self.take_value()?, self.take_value()?))
    }
}

/// Returns the position of the first quote or backslash from `at` on. It looks at eight bytes at a time,
/// and most strings are so short that a call to `memchr` would take longer.
#[inline]
pub(super) fn end_of_plain_text(text: &[u8], mut at: usize) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    while let Some(bytes) = text.get(at..)?.first_chunk::<8>() {
        // The lowest byte whose high bit this sets is the first that equals `wanted`.
        let equal_to = |wanted: u8| {
            let difference = u64::from_le_bytes(*bytes) ^ (ONES * u64::from(wanted));
            difference.wrapping_sub(ONES) & !difference & (ONES << 7)
        };
        match equal_to(b'"') | equal_to(b'\\') {
            0 => at += 8,
            found => return Some(at + found.trailing_zeros() as usize / 8),
        }
    }
    Some(at + text[at..].iter().position(|byte| matches!(byte, b'"' | b'\\'))?)
}

/// Returns the position after the string whose opening quote is at `start`.
#[inline]
fn end_of_string(text: &[u8], start: usize) -> Option<usize> {
    let mut at = start + 1;
    loop {
        at = end_of_plain_text(text, at)?;
        if text[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    }
}

fn end_of_nested(text: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (0, 0usize);
    loop {
        match text.get(at)? {
            b'"' => at = end_of_string(text, at)? - 1,
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => return Some(at + 1),
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Map, Value};

    use super::*;

    const TRICKY: &str = r#"[a\\"{}\[\],: \né]{0,12}"#;

    fn values() -> impl Strategy<Value = Value> {
        let scalar = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            (-1e30..1e30).prop_map(|float: f64| float.into()),
            TRICKY.prop_map(Value::from),
        ];
        scalar.prop_recursive(3, 12, 3, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                prop::collection::vec((TRICKY, inner), 0..3).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_fields_are_those_that_serde_json_finds(
            fields in prop::collection::vec((TRICKY, values()), 0..5),
        ) {
            let object = Value::from_iter(fields);
            for text in [format!("{object}\n"), format!("{object:#}")] {
                let fields = JsonFields::of(text.as_bytes()).unwrap().map(|(name, value)| {
                    (serde_json::from_slice(name).unwrap(), serde_json::from_slice(value).unwrap())
                });
                prop_assert_eq!(&Value::Object(Map::from_iter(fields)), &object);
            }
        }

        #[test]
        fn broken_text_gives_no_more_fields_than_it_has_bytes(text in r#"\{[a1\\"{}\[\],: ]{0,20}"#) {
            prop_assert!(JsonFields::of(text.as_bytes()).unwrap().count() < text.len());
        }
    }
}
