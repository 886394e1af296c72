//! Protobuf messages back into values.

use prost_reflect::{DynamicMessage, Kind, MessageDescriptor, ReflectMessage, Value as Proto};
use throng_contentmodels::units::SECOND;
use throng_contentmodels::{Text, Value};

use super::avro_read::long;
use super::protobuf_schema::{Plain, plain};

pub fn read(message: &MessageDescriptor, bytes: &[u8]) -> Result<Value, String> {
    let decoded = DynamicMessage::decode(message.clone(), bytes);
    decoded.map(|message| record(&message)).map_err(|error| error.to_string())
}

/// Takes the positions that Confluent's wire format has after the id, in the file of `any`.
pub fn indexed_message(any: &MessageDescriptor, bytes: &mut &[u8]) -> Option<MessageDescriptor> {
    let count = long(bytes)?;
    let mut message =
        any.parent_file().messages().nth(if count == 0 { 0 } else { long(bytes)? as usize })?;
    for _ in 1..count {
        let child = message.child_messages().nth(long(bytes)? as usize)?;
        message = child;
    }
    Some(message)
}

fn record(message: &DynamicMessage) -> Value {
    let descriptor = message.descriptor();
    let nanos = || {
        let seconds = message.get_field_by_number(1).and_then(|v| v.as_i64()).unwrap_or(0);
        let rest = message.get_field_by_number(2).and_then(|v| v.as_i32()).unwrap_or(0);
        seconds.saturating_mul(SECOND).saturating_add(rest.into())
    };
    match plain(&descriptor) {
        Some(Plain::Timestamp) => Value::Time(nanos()),
        Some(Plain::Duration) => Value::Duration(nanos()),
        Some(Plain::Wrapper(field)) => value(&message.get_field(&field), &field.kind()),
        None => {
            // A zero is not sent, yet it is the field's value.
            let fields =
                descriptor.fields().filter(|f| !f.supports_presence() || message.has_field(f));
            let fields =
                fields.map(|f| (Text::new(f.name()), value(&message.get_field(&f), &f.kind())));
            Value::record(fields.collect())
        }
    }
}

fn value(given: &Proto, kind: &Kind) -> Value {
    match given {
        Proto::Bool(flag) => Value::Bool(*flag),
        Proto::I32(number) => Value::Int((*number).into()),
        Proto::U32(number) => Value::Int((*number).into()),
        Proto::I64(number) => Value::Int(*number),
        Proto::U64(number) => {
            (*number).try_into().map_or_else(|_| Value::text(number.to_string()), Value::Int)
        }
        Proto::F32(number) => Value::Float((*number).into()),
        Proto::F64(number) => Value::Float(*number),
        Proto::String(text) => Value::text(text),
        Proto::Bytes(bytes) => Value::Bytes(bytes[..].into()),
        Proto::EnumNumber(number) => {
            let known = kind.as_enum().and_then(|choice| choice.get_value(*number));
            known.map_or(Value::Int((*number).into()), |symbol| Value::text(symbol.name()))
        }
        Proto::Message(message) => record(message),
        Proto::List(items) => Value::list(items.iter().map(|item| value(item, kind)).collect()),
        Proto::Map(entries) => {
            let item =
                kind.as_message().map_or(Kind::Bytes, |entry| entry.map_entry_value_field().kind());
            let name = |key: &prost_reflect::MapKey| value(&key.clone().into(), kind).to_key();
            Value::record(
                entries.iter().map(|(key, entry)| (name(key), value(entry, &item))).collect(),
            )
        }
    }
}
