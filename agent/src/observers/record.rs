//! One result, either decoded or as the JSON in which it came.

use std::borrow::Cow;

use throng_contentmodels::table::quote_long_integers;
use throng_contentmodels::{Value, encode};

pub enum Record<'a> {
    Decoded(Value),
    /// The text of a valid JSON object, which keeps every digit of its numbers.
    Json(Cow<'a, [u8]>),
}

impl<'a> From<&'a str> for Record<'a> {
    fn from(object: &'a str) -> Self {
        Self::Json(object.as_bytes().into())
    }
}

impl Record<'_> {
    pub fn to_value(&self) -> Result<Value, serde_json::Error> {
        match self {
            Self::Decoded(value) => Ok(value.clone()),
            Self::Json(text) => {
                serde_json::from_slice(&quote_long_integers(text)).map(Value::from_json)
            }
        }
    }

    pub fn to_json(&self) -> Cow<'_, [u8]> {
        match self {
            Self::Json(text) => Cow::Borrowed(text),
            Self::Decoded(value) => {
                let mut text = Vec::new();
                encode::json(value, &mut text);
                text.into()
            }
        }
    }

    /// Adds the fields of its message's key that it lacks. Some pipelines write a table's key columns
    /// only into the key.
    pub fn with_fields_of(self, key: Option<&Value>) -> Self {
        let Some(key @ Value::Record(of_key)) = key else { return self };
        match &self {
            Self::Decoded(record @ Value::Record(own)) => {
                let others = of_key.iter().filter(|(name, _)| record.field(name).is_none());
                Self::Decoded(Value::record(own.iter().chain(others).cloned().collect()))
            }
            // Of two fields with one name the later counts, so those of the key go first.
            Self::Json(object) if !of_key.is_empty() => {
                let mut text = Vec::new();
                encode::json(key, &mut text);
                let own = object[1..].trim_ascii_start();
                if own != b"}" {
                    text.pop();
                    text.push(b',');
                    text.extend_from_slice(own);
                }
                Self::Json(text.into())
            }
            _ => self,
        }
    }
}
