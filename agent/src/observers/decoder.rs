//! Decodes the messages that a pipeline has written into the results that they hold.

use std::collections::HashMap;

use throng_analysis::{Found, ReadResults, Totals, WindowResult};
use throng_connectors::{Fate, Message, Registry, TargetError};
use throng_contentmodels::table::shown;
use throng_contentmodels::{FieldPath, Nanos, Text, Value, encode};
use throng_datafactories::schemas::{
    Schema, comparable_key, read_json_key, read_text_key, split_registered,
};
use throng_scenario::{KeyReading, Observer, Reading, read_time};

use crate::observers::csv_rows::{RowJoiner, ends_in_quotes};
use crate::observers::json_records;

/// The most schemas that are fetched. Damaged records could name any number of them.
const MAX_SCHEMAS: usize = 100;

/// Why a record could not be read as a result.
#[derive(Debug, thiserror::Error)]
enum DecodeError {
    #[error("it is not a JSON object: {0}")]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Csv(#[from] csv::Error),
    #[error("a quote never closes")]
    UnclosedQuote,
    #[error("it has {found} cells between commas, and not {expected}")]
    CellCount { found: usize, expected: usize },
    /// The bytes do not fit their Avro or Protobuf schema.
    #[error("{0}")]
    Encoding(String),
    #[error("it does not begin with a zero and a schema's id")]
    NoSchemaId,
    #[error("the records name over the limit of {MAX_SCHEMAS} schemas")]
    TooManySchemas,
    #[error("its schema {0} is a JSON Schema, which needs the format `json`")]
    JsonSchema(u32),
    #[error("its schema {0} is Avro or Protobuf, and not a JSON Schema")]
    BinarySchema(u32),
    #[error("its key cannot be read: {0}")]
    Key(Box<DecodeError>),
    #[error(transparent)]
    Registry(#[from] TargetError),
    #[error("it has no field `{0}`")]
    MissingField(Text),
    #[error("its `{field}` is {value}, which is not {wanted}")]
    WrongType { field: Text, value: String, wanted: &'static str },
    #[error("its message has no key, and the observer names no `key` field")]
    NoKey,
}

impl DecodeError {
    fn encoding(cause: impl ToString) -> Self {
        Self::Encoding(cause.to_string())
    }
}

/// The registry's answer for each schema id, so that it is asked only once. A JSON Schema is `None`.
#[derive(Default)]
struct SchemaCache(HashMap<u32, Result<Option<Schema>, TargetError>>);

impl SchemaCache {
    /// Decodes a message in Confluent's wire format. A registry that fails is added to `troubles`.
    fn decode(
        &mut self,
        message: &[u8],
        registry: &Registry,
        troubles: &mut Vec<String>,
    ) -> Result<Value, DecodeError> {
        let (id, encoded) = split_registered(message).ok_or(DecodeError::NoSchemaId)?;
        let schema = self.get(id, registry, troubles)?.ok_or(DecodeError::JsonSchema(id))?;
        schema.read_registered(encoded).map_err(DecodeError::encoding)
    }

    /// Gives the JSON of a message that may be in Confluent's wire format. JSON itself never begins
    /// with a zero.
    fn unframe_json<'a>(
        &mut self,
        message: &'a [u8],
        registry: Option<&Registry>,
        troubles: &mut Vec<String>,
    ) -> Result<&'a [u8], DecodeError> {
        let Some((registry, (id, json))) = registry.zip(split_registered(message)) else {
            return Ok(message);
        };
        self.get(id, registry, troubles)?.map_or(Ok(json), |_| Err(DecodeError::BinarySchema(id)))
    }

    fn get(
        &mut self,
        id: u32,
        registry: &Registry,
        troubles: &mut Vec<String>,
    ) -> Result<Option<&Schema>, DecodeError> {
        if self.0.len() >= MAX_SCHEMAS && !self.0.contains_key(&id) {
            return Err(DecodeError::TooManySchemas);
        }
        let schema = self.0.entry(id).or_insert_with(|| {
            // Only an id that the registry does not know is the pipeline's fault.
            registry.schema(id).inspect_err(|error| {
                troubles.extend((error.fate != Fate::Refused).then(|| error.to_string()));
            })
        });
        Ok(schema.as_ref().map_err(TargetError::clone)?.as_ref())
    }
}

pub struct Decoder {
    observer: Observer,
    /// Every field of a result that the observer uses.
    paths: Vec<FieldPath>,
    schemas: SchemaCache,
    rows: RowJoiner,
}

impl Decoder {
    pub fn new(observer: Observer) -> Self {
        let window = observer
            .window
            .iter()
            .flat_map(|w| [&w.edge].into_iter().chain(&w.count).chain(&w.sum));
        Self {
            paths: observer.key.iter().chain(window).chain(&observer.fields).cloned().collect(),
            observer,
            schemas: SchemaCache::default(),
            rows: RowJoiner::default(),
        }
    }

    /// Why a result would be left unread if the run ended now.
    pub fn unread(&self) -> Option<String> {
        self.rows.is_open().then(|| "a quote in its last row never closes".into())
    }

    /// Adds the results in `message` to `results`, as found at the time `at`.
    pub fn decode(&mut self, message: &Message, at: Nanos, results: &mut ReadResults) {
        if self.observer.key_reading.is_none() && self.observer.registry.is_none() {
            return self.decode_value(message, None, at, results);
        }
        match self.open(message, &mut results.troubles) {
            Ok((key, value)) => {
                // From here on, the decoded key's text stands for the key.
                let mut text = Vec::new();
                key.iter().for_each(|key| encode::raw(key, &mut text));
                let message_key = if key.is_some() { Some(&text[..]) } else { message.key };
                let message = Message { key: message_key, value, ..*message };
                self.decode_value(&message, key.as_ref(), at, results);
            }
            Err(error) => {
                results.unreadable += 1;
                results.first_error.get_or_insert_with(|| error.to_string());
            }
        }
    }

    /// Decodes the message's key by the `key_format`, and takes any schema's id off a JSON value.
    fn open<'a>(
        &mut self,
        message: &Message<'a>,
        troubles: &mut Vec<String>,
    ) -> Result<(Option<Value>, &'a [u8]), DecodeError> {
        let Self { observer, schemas, .. } = self;
        let registry = observer.registry.as_ref();
        let key =
            observer.key_reading.as_ref().zip(message.key).map(|(reading, key)| match reading {
                KeyReading::Text => Ok(read_text_key(key)),
                KeyReading::Json => read_json_key(schemas.unframe_json(key, registry, troubles)?)
                    .map_err(DecodeError::encoding),
                KeyReading::Schema(schema) => schema.read(key).map_err(DecodeError::encoding),
                KeyReading::Registered(registry) => schemas.decode(key, registry, troubles),
            });
        let key = key.transpose().map_err(|cause| DecodeError::Key(cause.into()))?;
        let value = match observer.reading {
            Reading::Json => schemas.unframe_json(message.value, registry, troubles)?,
            _ => message.value,
        };
        Ok((key.as_ref().map(comparable_key), value))
    }

    fn decode_value(
        &mut self,
        message: &Message,
        decoded_key: Option<&Value>,
        at: Nanos,
        results: &mut ReadResults,
    ) {
        let Self { observer, paths, schemas, rows } = self;
        let ReadResults { found, unreadable, first_error, troubles, .. } = results;
        if message.is_tombstone {
            // Only a window has a result that a later one replaces, and that can be deleted.
            let deleted = message.key.filter(|_| observer.window.is_some());
            return found.extend(deleted.map(|key| Found {
                at,
                window: Some(WindowResult::Tombstone(key.into()).into()),
                ..Found::default()
            }));
        }
        let mut add = |record: Result<Value, DecodeError>| match record
            .map(|record| with_fields_of_key(record, decoded_key))
            .and_then(|record| result(observer, message, &record, at))
        {
            Ok(result) => found.push(result),
            Err(error) => {
                *unreadable += 1;
                first_error.get_or_insert_with(|| error.to_string());
            }
        };
        let without_bom =
            message.value.strip_prefix("\u{feff}".as_bytes()).unwrap_or(message.value);
        let text = without_bom.trim_ascii();
        match &observer.reading {
            _ if paths.is_empty() && message.key.is_some() => add(Ok(Value::Null)),
            Reading::Json => {
                json_records::read(text, paths, &mut |record| add(record.map_err(Into::into)));
            }
            Reading::Text => {
                String::from_utf8_lossy(text).lines().for_each(|line| add(Ok(Value::text(line))));
            }
            Reading::Csv(_) if text.is_empty() && !rows.is_open() => {}
            Reading::Csv(columns) if observer.source.path().is_some() => {
                rows.add(without_bom).into_iter().for_each(|row| read_csv(&row, columns, &mut add));
            }
            Reading::Csv(columns) => read_csv(without_bom, columns, &mut add),
            Reading::Schema(schema) => {
                add(schema.read(message.value).map_err(DecodeError::encoding))
            }
            Reading::Registered(registry) => add(schemas.decode(message.value, registry, troubles)),
        }
    }
}

/// Adds the fields of a key that the record lacks. Some pipelines write a table's key columns only
/// into the key.
fn with_fields_of_key(record: Value, key: Option<&Value>) -> Value {
    let (Value::Record(own), Some(Value::Record(of_key))) = (&record, key) else { return record };
    let others = of_key.iter().filter(|(name, _)| record.field(name).is_none());
    Value::record(own.iter().chain(others).cloned().collect())
}

/// A row that repeats the columns' names is a header, and is no result.
fn read_csv(text: &[u8], columns: &[Text], add: &mut dyn FnMut(Result<Value, DecodeError>)) {
    if ends_in_quotes(text, false) {
        return add(Err(DecodeError::UnclosedQuote));
    }
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).flexible(true).buffer_capacity(512);
    for row in reader.from_reader(text).into_records() {
        let is_name = |(cell, name): (&str, &Text)| cell.trim().eq_ignore_ascii_case(name);
        match row {
            Ok(row) if row.iter().zip(columns).all(is_name) => {}
            Ok(row) if row.len() != columns.len() => {
                add(Err(DecodeError::CellCount { found: row.len(), expected: columns.len() }))
            }
            Ok(row) => add(Ok(Value::record(
                columns.iter().cloned().zip(row.iter().map(Value::text)).collect(),
            ))),
            Err(error) => add(Err(error.into())),
        }
    }
}

/// Picks from a decoded record what the observer compares.
fn result(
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
        (None, Some(key), _) => throng_datafactories::message_key_text(key),
        (None, None, Value::Text(line)) => line.clone(),
        (None, None, _) => {
            return Err(DecodeError::NoKey);
        }
    };
    let mut found = Found { at, key, partition: message.partition, ..Found::default() };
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
