//! Whether a result has the values that a record was sent with. Both come as JSON arrays.
//!
//! Values are compared by what they stand for: a number may come back as `12.5` or `"12.50"`, a
//! time in any RFC 3339 spelling, and a record with its fields in any order. Other text must come
//! back letter for letter.

use serde_json::Value as Json;
use throng_contentmodels::{Seed, units};

use crate::checks::number::Number;

pub(crate) fn parse(values: &str) -> Json {
    serde_json::from_str(values).unwrap_or_else(|_| values.into())
}

/// The text of a value that is neither a list nor a record, as a CSV cell would have it.
fn spelling(value: &Json) -> String {
    match value {
        Json::Null => String::new(),
        Json::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Mixes the values into `seed`. Values that agree mix equally, and few others do.
pub(super) fn digest(values: &str, seed: Seed) -> Seed {
    mix(&parse(values), seed)
}

fn mix(value: &Json, seed: Seed) -> Seed {
    match value {
        Json::Array(items) => items.iter().fold(seed.with(0), |seed, item| mix(item, seed)),
        Json::Object(fields) => {
            // A sum, because the order of the fields does not count.
            let present = fields.iter().filter(|(_, value)| !spelling(value).is_empty());
            let digests = present.map(|(name, value)| mix(value, seed.with_bytes(name.as_bytes())));
            seed.with(1).with(digests.map(Seed::short).fold(0, u64::wrapping_add))
        }
        Json::String(text) if let Some(nested) = nested(text) => mix(&nested, seed),
        scalar => {
            let text = spelling(scalar);
            match (Number::parse(&text), time(&text)) {
                (Some(number), _) => number.digest(seed.with(2)),
                (_, Some(time)) => seed.with(3).with(time as u64),
                _ => seed.with(4).with_bytes(text.as_bytes()),
            }
        }
    }
}

/// The list or record that a CSV cell holds as JSON.
fn nested(text: &str) -> Option<Json> {
    text.starts_with(['[', '{']).then(|| serde_json::from_str(text).ok()).flatten()
}

fn time(text: &str) -> Option<i64> {
    // Most text is no time, and the parser is slow to say so.
    (text.as_bytes().get(4) == Some(&b'-')).then(|| units::time(text)).flatten()
}

/// `is_csv` says that `found` cannot tell a null from an empty text.
pub(super) fn agree(sent: &str, found: &str, is_csv: bool) -> bool {
    sent == found || same(&parse(sent), &parse(found), is_csv)
}

fn same(sent: &Json, found: &Json, is_csv: bool) -> bool {
    match (sent, found) {
        (Json::Array(sent), Json::Array(found)) => {
            sent.len() == found.len() && sent.iter().zip(found).all(|(a, b)| same(a, b, is_csv))
        }
        (Json::Object(sent), Json::Object(found)) => {
            let agrees = |name| {
                let [sent, found] = [sent, found].map(|all| all.get(name).unwrap_or(&Json::Null));
                same(sent, found, is_csv)
            };
            sent.keys().chain(found.keys().filter(|name| !sent.contains_key(*name))).all(agrees)
        }
        (Json::Array(_) | Json::Object(_), Json::String(text)) => {
            is_csv && nested(text).is_some_and(|found| same(sent, &found, false))
        }
        (Json::Null, _) | (_, Json::Null) if !is_csv => sent == found,
        (Json::Number(_), _) => Number::parse(&spelling(sent)) == Number::parse(&spelling(found)),
        _ => {
            let (sent, found) = (spelling(sent), spelling(found));
            sent == found || time(&sent).is_some_and(|sent| time(&found) == Some(sent))
        }
    }
}
