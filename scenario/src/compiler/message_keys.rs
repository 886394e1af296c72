//! Compiles the `key_format`, `key_schema` and `key_message` of an output or an observer.

use std::sync::Arc;

use throng_connectors::Registry;
use throng_contentmodels::{Compiler, Fields, Key, Problem, Span, Takes};
use throng_datafactories::schemas::{Encoder, KeyEncoder, Schema};
use throng_datafactories::{ChannelSpec, Format, KeyFrom, Selection, TargetFraming};

use crate::compiler::record_schemas::{self, SchemaKeys};

const FORMATS: &[&str] = &["text", "json", "avro", "protobuf"];

pub const KEY_FORMAT: Key =
    Key::optional("key_format", Takes::Word(FORMATS), "how a message's key is written");
pub const KEY_SCHEMA: Key = Key::optional("key_schema", Takes::Scalar, "as `schema`, for keys");
pub const KEY_MESSAGE: Key = Key::optional("key_message", Takes::Scalar, "as `message`, for keys");

const OF_KEYS: SchemaKeys =
    SchemaKeys { format: "key_format", schema: "key_schema", message: "key_message" };

/// How an observer with a `key_format` decodes the keys of messages.
#[derive(Clone)]
pub enum KeyReading {
    Text,
    Json,
    Schema(Arc<Schema>),
    /// Each key names its writer's schema.
    Registered(Box<Registry>),
}

fn read_format(compiler: &mut Compiler, fields: Fields) -> Result<Option<Format>, Problem> {
    let all = [Format::Text, Format::Json, Format::Avro, Format::Protobuf];
    let word = fields.get("key_format").map(|word| compiler.word(word, "format", FORMATS));
    let format = word.transpose()?.map(|position| all[position]);
    OF_KEYS.check(fields, format.unwrap_or(Format::Text))?;
    Ok(format)
}

/// `is_registered` says whether the keys reach a target in Confluent's wire format.
pub fn encoder(
    compiler: &mut Compiler,
    fields: Fields,
    is_registered: bool,
) -> Result<Option<KeyEncoder>, Problem> {
    Ok(Some(match read_format(compiler, fields)? {
        None => return Ok(None),
        Some(Format::Json) => {
            let schema = record_schemas::json_schema(compiler, fields, OF_KEYS)?;
            KeyEncoder::Json(schema.filter(|_| is_registered))
        }
        Some(format @ (Format::Avro | Format::Protobuf)) => {
            let schema = record_schemas::schema_under(compiler, fields, format, OF_KEYS)?;
            KeyEncoder::Schema(Encoder::new(schema, TargetFraming::Messages, is_registered))
        }
        Some(_) => KeyEncoder::Text,
    }))
}

pub fn reading(
    compiler: &mut Compiler,
    fields: Fields,
    registry: Option<&Registry>,
) -> Result<Option<KeyReading>, Problem> {
    Ok(Some(match (read_format(compiler, fields)?, registry) {
        (None, _) => return Ok(None),
        (Some(Format::Json), _) => {
            record_schemas::json_schema(compiler, fields, OF_KEYS)?;
            KeyReading::Json
        }
        (Some(Format::Avro | Format::Protobuf), Some(registry)) => {
            KeyReading::Registered(registry.clone().into())
        }
        (Some(format @ (Format::Avro | Format::Protobuf)), None) => {
            KeyReading::Schema(record_schemas::schema_under(compiler, fields, format, OF_KEYS)?)
        }
        (Some(_), _) => KeyReading::Text,
    }))
}

/// Refuses an observer that matches by the keys of messages if only one side has a `key_format`. It
/// would hold a decoded key against an encoded one, and blame the pipeline for every record.
pub fn check_comparable(
    channels: &[ChannelSpec],
    observer: u16,
    reading: Option<&KeyReading>,
    span: Span,
) -> Result<(), Problem> {
    let is_matched_by_key = |channel: &&ChannelSpec| {
        channel.subscriptions.iter().any(|subscription| {
            let by_key = matches!(
                subscription.selection,
                Selection::Records { key: KeyFrom::FieldOrKey(None), .. }
            );
            subscription.observer == observer && by_key
        })
    };
    match channels.iter().find(is_matched_by_key) {
        Some(channel) if channel.key_encoder.is_some() != reading.is_some() => Err(Problem::new(
            span,
            format!(
                "this observer matches by the keys of messages, so it and output `{}` must both have a `key_format`, or neither",
                channel.name
            ),
        )
        .hint("write `key_format: text` for the one whose keys are plain")),
        _ => Ok(()),
    }
}
