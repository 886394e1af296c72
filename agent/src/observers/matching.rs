//! Picks from a result the key and the values by which it is matched while the run goes on.

use throng_analysis::{Found, Totals, WindowResult};
use throng_connectors::Message;
use throng_contentmodels::table::shown;
use throng_contentmodels::{FieldPath, Nanos, Text, Value};
use throng_scenario::{Observer, Reading, read_time};

use super::decode_error::DecodeError;

/// Picks from a decoded record what the observer compares.
pub fn result(
    observer: &Observer,
    message: &Message,
    record: &Value,
    at: Nanos,
) -> Result<Found, DecodeError> {
    fn field<T>(
        record: &Value,
        path: &FieldPath,
        wanted: &'static str,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Result<T, DecodeError> {
        let value = path.find(record).ok_or_else(|| DecodeError::MissingField(path.0.clone()))?;
        read(value).ok_or_else(|| DecodeError::WrongType {
            field: path.0.clone(),
            value: shown(&value.to_string()).to_string(),
            wanted,
        })
    }
    let record = &*observer.sent_types.normalise(record);
    // People put spaces around the cells of CSV. They count only in the values that are compared.
    let is_csv = matches!(observer.reading, Reading::Csv(_));
    let text_of =
        |value: &Value| if is_csv { value.to_key().trim().into() } else { value.to_key() };
    let key = match (&observer.key[..], message.key, record) {
        // As in SQL, the records with a null key are one group.
        ([path], ..)
            if observer.window.is_some()
                && matches!(path.find_nullable(record), Some(Value::Null)) =>
        {
            Text::default()
        }
        ([path], ..) => field(record, path, "a key", |value| Some(text_of(value)))?,
        (paths @ [_, _, ..], ..) => {
            let part = |path: &FieldPath| match path.find_nullable(record) {
                None => Err(DecodeError::MissingField(path.0.clone())),
                Some(value) if is_csv => Ok(Value::Text(text_of(value))),
                Some(value) => Ok(value.clone()),
            };
            FieldPath::composite_key(&paths.iter().map(part).collect::<Result<Vec<_>, _>>()?)
        }
        _ if observer.window.is_some() => Text::default(),
        ([], Some(key), _) => throng_datafactories::message_key_text(key),
        ([], None, Value::Text(line)) => line.clone(),
        ([], None, _) => {
            return Err(DecodeError::NoKey);
        }
    };
    let (partition, offset) = (message.partition, message.offset.unwrap_or_default());
    let mut found = Found { at, key, partition, offset, ..Found::default() };
    if !observer.fields.is_empty() {
        let mut values = Vec::new();
        FieldPath::write_all(&observer.fields, record, &mut values);
        found.values = Text::new(String::from_utf8_lossy(&values));
    }
    if let Some(window) = &observer.window {
        // A figure that is null, or no number, is a wrong answer and not an unreadable one.
        let figure = |path: &FieldPath| {
            let value = path.find_nullable(record).map(text_of);
            value.ok_or_else(|| DecodeError::MissingField(path.0.clone()))
        };
        let time_of = |value: &Value| {
            if is_csv { read_time(&Value::Text(text_of(value))) } else { read_time(value) }
        };
        let count = window.count.as_ref().map(figure).transpose()?;
        let totals = Totals { count, sum: window.sum.as_ref().map(figure).transpose()? };
        let start = field(record, &window.edge, "a time", time_of)?.saturating_sub(window.offset);
        let message_key = message.key.map(Vec::from);
        found.window = Some(WindowResult::Totals { start, totals, message_key }.into());
    }
    Ok(found)
}
