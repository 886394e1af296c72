//! The encodings of a message's key, and the form in which keys are compared once decoded.

use std::sync::Arc;

use throng_contentmodels::table::quote_long_integers;
use throng_contentmodels::{Fault, Value, encode};

use super::encoder::{Encoder, Registrable, split_registered, write_schema_id};

/// How the keys of an output with a `key_format` are written.
#[derive(Clone)]
pub enum KeyEncoder {
    /// As without a `key_format`: bytes as they are, and anything else as text.
    Text,
    /// JSON, which is in Confluent's wire format if it has the text of a JSON Schema.
    Json(Option<Arc<str>>),
    Schema(Encoder),
}

impl PartialEq for KeyEncoder {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Text, Self::Text) => true,
            (Self::Json(ours), Self::Json(theirs)) => ours == theirs,
            (Self::Schema(ours), Self::Schema(theirs)) => {
                let [ours, theirs] = [ours, theirs].map(|one| one.schema.files.last());
                ours.map(|file| &file.text) == theirs.map(|file| &file.text)
            }
            _ => false,
        }
    }
}

impl KeyEncoder {
    /// The schema whose id each key begins with, if there is one.
    pub fn registrable(&self) -> Option<Registrable<'_>> {
        match self {
            Self::Text => None,
            Self::Json(schema) => schema.as_deref().map(Registrable::Json),
            Self::Schema(encoder) => encoder.registrable(),
        }
    }

    pub(crate) fn write(&self, key: &Value, id: u32, out: &mut Vec<u8>) -> Result<(), Fault> {
        match self {
            Self::Text => encode::raw(key, out),
            Self::Json(schema) => {
                if schema.is_some() {
                    write_schema_id(id, out);
                }
                encode::json(key, out);
            }
            Self::Schema(encoder) => encoder.write(key, id, out)?,
        }
        Ok(())
    }

    /// The key that [`KeyEncoder::write`] made these bytes of, as an observer would see it.
    pub(crate) fn read_back(&self, bytes: &[u8]) -> Option<Value> {
        let key = match self {
            Self::Text => read_text_key(bytes),
            Self::Json(None) => read_json_key(bytes).ok()?,
            Self::Json(Some(_)) => read_json_key(split_registered(bytes)?.1).ok()?,
            Self::Schema(encoder) => encoder.read_back(bytes)?,
        };
        Some(comparable_key(&key))
    }
}

pub fn read_text_key(bytes: &[u8]) -> Value {
    str::from_utf8(bytes).map_or_else(|_| Value::Bytes(bytes.into()), Value::text)
}

pub fn read_json_key(bytes: &[u8]) -> Result<Value, serde_json::Error> {
    serde_json::from_slice(&quote_long_integers(bytes)).map(Value::from_json)
}

/// Sorts the fields of each record in `key` by name. Keys are compared as text, and a pipeline may
/// write the same key with another schema, or in another format.
pub fn comparable_key(key: &Value) -> Value {
    match key {
        Value::Record(fields) => {
            let fields = fields.iter().map(|(name, value)| (name.clone(), comparable_key(value)));
            let mut fields = Vec::from_iter(fields);
            fields.sort_by(|(a, _), (b, _)| a.cmp(b));
            Value::record(fields)
        }
        Value::List(items) => Value::list(items.iter().map(comparable_key).collect()),
        other => other.clone(),
    }
}
