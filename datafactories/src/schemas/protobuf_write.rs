//! Writes values in Protobuf's encoding.
//!
//! The dynamic messages of `prost-reflect` would write a map's entries in a different order on each
//! run, so the same seed would not give the same bytes.

use prost::encoding::{WireType, encode_key, encode_varint};
use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};
use throng_contentmodels::units::SECOND;
use throng_contentmodels::{Syntax, Value, encode};

use super::avro_write::to_float32;
use super::error::EncodeError;
use super::outline::Shape;
use super::protobuf_schema::{WellKnown, scalar_shape, well_known};
use super::varint::{put_before, write_long};

/// The message indexes of Confluent's wire format: the position of the message within its file,
/// at each level of nesting. The entry types that the compiler makes for maps do not count.
pub fn message_indexes(message: &MessageDescriptor) -> Vec<u8> {
    let nesting = std::iter::successors(Some(message.clone()), MessageDescriptor::parent_message);
    let positions = Vec::from_iter(nesting.map(|message| {
        let siblings = match message.parent_message() {
            Some(parent) => Vec::from_iter(parent.child_messages()),
            None => Vec::from_iter(message.parent_file().messages()),
        };
        siblings.iter().take_while(|m| **m != message).filter(|m| !m.is_map_entry()).count()
    }));
    let mut bytes = Vec::new();
    // The first message of a file is written as a single zero.
    if positions != [0] {
        write_long(positions.len() as i64, &mut bytes);
    }
    positions.into_iter().rev().for_each(|position| write_long(position as i64, &mut bytes));
    bytes
}

pub fn write(
    message: &MessageDescriptor,
    value: &Value,
    out: &mut Vec<u8>,
) -> Result<(), EncodeError> {
    let mut split = |seconds: i64, nanos: i64| {
        prost::encoding::int64::encode(1, &seconds, out);
        prost::encoding::int64::encode(2, &nanos, out);
        Ok(())
    };
    let given = match (well_known(message), value) {
        (Some(WellKnown::Timestamp), Value::Time(n) | Value::Int(n)) => {
            return split(n.div_euclid(SECOND), n.rem_euclid(SECOND));
        }
        (Some(WellKnown::Duration), Value::Duration(n) | Value::Int(n)) => {
            return split(n / SECOND, n % SECOND);
        }
        (Some(WellKnown::Wrapper(field)), _) => return tagged(&field, value, out),
        (None, Value::Record(given)) => given,
        _ => return Err(EncodeError::wanted(scalar_shape(&Kind::Message(message.clone())), value)),
    };
    let has = |field: &FieldDescriptor| {
        value.field(field.name()).is_some_and(|v| !matches!(v, Value::Null))
    };
    for (name, value) in given.iter() {
        let written = match message.get_field_by_name(name) {
            None => Err(EncodeError::new("the schema has no such field")),
            Some(_) if matches!(value, Value::Null) => Ok(()),
            Some(field)
                if field
                    .containing_oneof()
                    .is_some_and(|one| one.fields().filter(has).count() > 1) =>
            {
                Err(EncodeError::new("another field of its `oneof` is given too"))
            }
            Some(field) => write_field(&field, value, out),
        };
        written.map_err(|error| error.within(name))?;
    }
    let absent = message.fields().find(|field| field.is_required() && !has(field));
    absent.map_or(Ok(()), |field| {
        Err(EncodeError::new("it is missing, and required").within(field.name()))
    })
}

fn write_field(
    field: &FieldDescriptor,
    value: &Value,
    out: &mut Vec<u8>,
) -> Result<(), EncodeError> {
    match (field.kind(), value) {
        (Kind::Message(entry), Value::Record(entries)) if field.is_map() => {
            let keys = entry.map_entry_key_field();
            let values = entry.map_entry_value_field();
            entries.iter().try_for_each(|(name, value)| {
                let key = if keys.kind() == Kind::String {
                    Value::Text(name.clone())
                } else {
                    Syntax::spelled(name)
                };
                encode_key(field.number(), WireType::LengthDelimited, out);
                delimited(out, |out| {
                    tagged(&keys, &key, out).and_then(|()| tagged(&values, value, out))
                })
                .map_err(|error| error.within(name))
            })
        }
        (kind, Value::List(items)) if field.is_packed() => {
            encode_key(field.number(), WireType::LengthDelimited, out);
            delimited(out, |out| items.iter().try_for_each(|item| untagged(&kind, item, out)))
        }
        (_, Value::List(items)) if field.is_list() => {
            items.iter().try_for_each(|item| tagged(field, item, out))
        }
        _ if field.is_map() => Err(EncodeError::wanted("a record", value)),
        _ if field.is_list() => Err(EncodeError::wanted("a list", value)),
        _ => tagged(field, value, out),
    }
}

fn tagged(field: &FieldDescriptor, value: &Value, out: &mut Vec<u8>) -> Result<(), EncodeError> {
    match field.kind() {
        Kind::Message(group) if field.is_group() => {
            encode_key(field.number(), WireType::StartGroup, out);
            write(&group, value, out).map(|()| encode_key(field.number(), WireType::EndGroup, out))
        }
        kind => {
            encode_key(field.number(), kind.wire_type(), out);
            untagged(&kind, value, out)
        }
    }
}

fn delimited(
    out: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Result<(), EncodeError>,
) -> Result<(), EncodeError> {
    let start = out.len();
    write(out).map(|()| put_before(start, out, |length, out| encode_varint(length as u64, out)))
}

fn untagged(kind: &Kind, value: &Value, out: &mut Vec<u8>) -> Result<(), EncodeError> {
    match (kind, value) {
        (Kind::Message(message), _) => delimited(out, |out| write(message, value, out)),
        (Kind::String, Value::Text(_) | Value::Time(_))
        | (Kind::Bytes, Value::Bytes(_) | Value::Text(_)) => delimited(out, |out| {
            encode::raw(value, out);
            Ok(())
        }),
        _ => number(kind, value, out).ok_or_else(|| EncodeError::wanted(scalar_shape(kind), value)),
    }
}

fn number(kind: &Kind, value: &Value, out: &mut Vec<u8>) -> Option<()> {
    let real = || value.to_amount().filter(|_| !matches!(value, Value::Text(_)));
    let whole = || match scalar_shape(kind) {
        Shape::Int(range) => value.as_int().ok().filter(|number| range.contains(number)),
        _ => None,
    };
    match (kind, value) {
        (Kind::Bool, Value::Bool(flag)) => out.push(u8::from(*flag)),
        (Kind::Enum(choice), Value::Text(name)) => {
            encode_varint(choice.get_value_by_name(name)?.number() as u64, out)
        }
        (Kind::Enum(_), _) => return None,
        (Kind::Double, _) => out.extend_from_slice(&real()?.to_le_bytes()),
        (Kind::Float, _) => out.extend_from_slice(&to_float32(real()?)?.to_le_bytes()),
        (Kind::Sint32 | Kind::Sint64, _) => write_long(whole()?, out),
        (Kind::Fixed32 | Kind::Sfixed32, _) => {
            out.extend_from_slice(&(whole()? as u32).to_le_bytes())
        }
        (Kind::Fixed64 | Kind::Sfixed64, _) => out.extend_from_slice(&whole()?.to_le_bytes()),
        _ => encode_varint(whole()? as u64, out),
    }
    Some(())
}
