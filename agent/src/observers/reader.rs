//! From a message that a pipeline has written to the results in it.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use throng_analysis::{Findings, Found, Rule, Totals, WindowResult};
use throng_connectors::{Fate, Message, TargetError};
use throng_contentmodels::table::{quote_long_integers, shown};
use throng_contentmodels::{FieldPath, Nanos, Text, Value};
use throng_datafactories::schemas::{Schema, split_registered};
use throng_scenario::{Observer, Reading, read_time};

use crate::observers::csv_rows::{RowJoiner, ends_in_quotes};

/// Damaged records can name any number of schemas.
const SCHEMAS: usize = 100;

pub struct Reader {
    observer: Observer,
    paths: Vec<FieldPath>,
    /// By id. The registry is asked once for each.
    schemas: HashMap<u32, Result<Schema, TargetError>>,
    rows: RowJoiner,
}

impl Reader {
    pub fn new(observer: Observer) -> Self {
        let window = observer
            .window
            .iter()
            .flat_map(|w| [&w.edge].into_iter().chain(&w.count).chain(&w.sum));
        Self {
            paths: observer.key.iter().chain(window).chain(&observer.fields).cloned().collect(),
            observer,
            schemas: HashMap::new(),
            rows: RowJoiner::default(),
        }
    }

    /// What it would have failed to read if the run ended now.
    pub fn unread(&self) -> Option<String> {
        self.rows.is_open().then(|| "a quote in its last row never closes".into())
    }

    pub fn read(&mut self, message: &Message, at: Nanos, findings: &mut Findings) {
        let Self { observer, paths, schemas, rows } = self;
        let Findings { found, unreadable, flaw, troubles, .. } = findings;
        if message.is_tombstone {
            // Only a window has a result that a later one replaces, and that can be deleted.
            let deleted = message.key.filter(|_| observer.window.is_some());
            return found.extend(deleted.map(|key| Found {
                at,
                window: Some(WindowResult::Tombstone(key.into()).into()),
                ..Found::default()
            }));
        }
        let mut note = |record: Result<Value, String>| match record
            .and_then(|r| result(observer, message, &r, at))
        {
            Ok(one) => found.push(one),
            Err(cause) => {
                *unreadable += 1;
                flaw.get_or_insert(cause);
            }
        };
        let unmarked = message.value.strip_prefix("\u{feff}".as_bytes()).unwrap_or(message.value);
        let text = unmarked.trim_ascii();
        match &observer.reading {
            _ if paths.is_empty() && message.key.is_some() => note(Ok(Value::Null)),
            Reading::Json => {
                let text = quote_long_integers(text);
                let mut json = serde_json::Deserializer::from_slice(&text);
                // A callback's body may hold many, in lines or in an array.
                while json.end().is_err() {
                    if let Err(error) = (Picker { paths, visit: &mut |record| note(Ok(record)) })
                        .deserialize(&mut json)
                    {
                        return note(Err(format!("it is not a JSON object: {error}")));
                    }
                }
            }
            Reading::Text => {
                String::from_utf8_lossy(text).lines().for_each(|line| note(Ok(Value::text(line))));
            }
            Reading::Csv(_) if text.is_empty() && !rows.is_open() => {}
            Reading::Csv(columns) if observer.source.path().is_some() => {
                rows.add(unmarked).into_iter().for_each(|row| read_csv(&row, columns, &mut note));
            }
            Reading::Csv(columns) => read_csv(unmarked, columns, &mut note),
            Reading::Schema(schema) => note(schema.read(message.value)),
            Reading::Registered(registry) => note(match split_registered(message.value) {
                Some((id, rest)) if schemas.len() < SCHEMAS || schemas.contains_key(&id) => {
                    let schema = schemas.entry(id).or_insert_with(|| {
                        // Unless the id is damaged, the pipeline is not to blame.
                        registry.schema(id).inspect_err(|error| {
                            troubles
                                .extend((error.fate != Fate::Refused).then(|| error.to_string()))
                        })
                    });
                    schema
                        .as_ref()
                        .map_err(TargetError::to_string)
                        .and_then(|schema| schema.read_registered(rest))
                }
                Some(_) => Err(format!("the records name over the limit of {SCHEMAS} schemas")),
                None => Err("it does not begin with a zero and a schema's id".into()),
            }),
        }
    }
}

/// A row that repeats the columns' names is a header, and is no result.
fn read_csv(text: &[u8], columns: &[Text], note: &mut dyn FnMut(Result<Value, String>)) {
    if ends_in_quotes(text, false) {
        return note(Err("a quote never closes".into()));
    }
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).flexible(true).buffer_capacity(512);
    for row in reader.from_reader(text).into_records() {
        let is_name = |(cell, name): (&str, &Text)| cell.trim().eq_ignore_ascii_case(name);
        match row {
            Ok(row) if row.iter().zip(columns).all(is_name) => {}
            Ok(row) if row.len() != columns.len() => note(Err(format!(
                "it has {} cells between commas, and not {}",
                row.len(),
                columns.len()
            ))),
            Ok(row) => note(Ok(Value::record(
                columns.iter().cloned().zip(row.iter().map(Value::text)).collect(),
            ))),
            Err(error) => note(Err(error.to_string())),
        }
    }
}

fn result(
    observer: &Observer,
    message: &Message,
    record: &Value,
    at: Nanos,
) -> Result<Found, String> {
    fn field<T>(
        record: &Value,
        path: &FieldPath,
        what: &str,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Result<T, String> {
        let value = path.find(record).ok_or_else(|| format!("it has no field `{}`", path.0))?;
        read(value).ok_or_else(|| {
            format!("its `{}` is {}, which is not {what}", path.0, shown(&value.to_string()))
        })
    }
    // People put spaces around the cells of CSV. They count only in the values that are compared.
    let is_csv = matches!(observer.reading, Reading::Csv(_));
    let text_of =
        |value: &Value| if is_csv { value.to_key().trim().into() } else { value.to_key() };
    let key = match (&observer.key, message.key, record) {
        // As in SQL, the records with a null key are one group.
        (Some(path), ..)
            if observer.window.is_some()
                && matches!(path.find_nullable(record), Some(Value::Null)) =>
        {
            Text::default()
        }
        (Some(path), ..) => field(record, path, "a key", |value| Some(text_of(value)))?,
        _ if observer.window.is_some() => Text::default(),
        (None, Some(key), _) => Text::new(String::from_utf8_lossy(key)),
        (None, None, Value::Text(line)) => line.clone(),
        (None, None, _) => {
            return Err("its message has no key, and the observer names no `key` field".into());
        }
    };
    let mut found = Found { at, key, partition: message.partition, ..Found::default() };
    if matches!(observer.rule, Rule::Fields { .. }) {
        let mut values = Vec::new();
        FieldPath::write_all(&observer.fields, record, &mut values);
        found.values = Text::new(String::from_utf8_lossy(&values));
    }
    if let Some(window) = &observer.window {
        // A figure that is null, or no number, is a wrong answer and not an unreadable one.
        let figure = |path: &FieldPath| {
            let value = path.find_nullable(record).map(text_of);
            value.ok_or_else(|| format!("it has no field `{}`", path.0))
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

/// Reads JSON objects as records of just the fields that are wanted, which is several times faster.
struct Picker<'a> {
    paths: &'a [FieldPath],
    visit: &'a mut dyn FnMut(Value),
}

#[derive(serde::Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> DeserializeSeed<'de> for Picker<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Picker<'_> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        let mut fields = Vec::with_capacity(self.paths.len());
        while let Some(Name(name)) = object.next_key()? {
            if self.paths.iter().any(|path| path.enters(&name)) {
                fields.push((Text::new(name), Value::from_json(object.next_value()?)));
            } else {
                object.next_value::<IgnoredAny>()?;
            }
        }
        (self.visit)(Value::record(fields));
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<(), A::Error> {
        while array.next_element_seed(Picker { paths: self.paths, visit: self.visit })?.is_some() {}
        Ok(())
    }
}
