//! Writes records of a schema in the framing that their output needs.

use std::sync::Arc;

use prost::encoding::encode_varint;
use throng_contentmodels::{Fault, Value};

use super::schema::Schema;
use super::varint::{put_before, read_long, write_long, write_sized};
use super::{avro_write, protobuf_write};
use crate::TargetFraming;

/// The marker that ends each block of an Avro container file. Any 16 bytes will do.
const SYNC: &[u8; 16] = b"\xf7throng-avro\x00\x9c\x1e\xd3";

/// The zero and the schema's id that begin a record in Confluent's wire format.
pub const SCHEMA_ID_BYTES: usize = 5;

/// A schema that needs an id from a registry.
#[derive(Clone, Copy)]
pub enum Registrable<'a> {
    AvroOrProtobuf(&'a Schema),
    /// The text of a JSON Schema.
    Json(&'a str),
}

pub(crate) fn write_schema_id(id: u32, out: &mut Vec<u8>) {
    out.push(0);
    out.extend_from_slice(&id.to_be_bytes());
}

/// The schema's id and the rest of a record in Confluent's wire format.
pub fn split_registered(record: &[u8]) -> Option<(u32, &[u8])> {
    match record.split_first_chunk::<SCHEMA_ID_BYTES>()? {
        (&[0, id @ ..], rest) => Some((u32::from_be_bytes(id), rest)),
        _ => None,
    }
}

/// A schema, and how its records are told apart on one output.
#[derive(Clone)]
pub struct Encoder {
    pub schema: Arc<Schema>,
    framing: Framing,
}

#[derive(Clone)]
enum Framing {
    Bare,
    /// Confluent's wire format, with the message indexes that follow the id in Protobuf.
    Registered(Arc<[u8]>),
    /// A block of an Avro container file, or a Protobuf message after its length.
    Delimited,
}

impl Encoder {
    pub fn new(schema: Arc<Schema>, framing: TargetFraming, has_registry: bool) -> Self {
        let framing = match framing {
            TargetFraming::Stream => Framing::Delimited,
            TargetFraming::Messages if has_registry => Framing::Registered(
                schema.message.iter().flat_map(protobuf_write::message_indexes).collect(),
            ),
            _ => Framing::Bare,
        };
        Self { schema, framing }
    }

    /// The schema, if each record begins with its id.
    pub fn registrable(&self) -> Option<Registrable<'_>> {
        matches!(self.framing, Framing::Registered(_))
            .then(|| Registrable::AvroOrProtobuf(&self.schema))
    }

    /// The bytes that begin a file or connection.
    pub(crate) fn header(&self) -> Vec<u8> {
        if !(self.schema.is_avro() && matches!(self.framing, Framing::Delimited)) {
            return Vec::new();
        }
        let mut header = b"Obj\x01".to_vec();
        write_long(1, &mut header);
        write_sized(b"avro.schema", &mut header);
        write_sized(self.schema.files[0].text.as_bytes(), &mut header);
        write_long(0, &mut header);
        [&header[..], SYNC].concat()
    }

    /// The record that [`Encoder::write`] made these bytes of, as a reader would see it.
    pub fn read_back(&self, mut bytes: &[u8]) -> Option<Value> {
        let record = match &self.framing {
            Framing::Bare => bytes,
            Framing::Registered(indexes) => split_registered(bytes)?.1.get(indexes.len()..)?,
            Framing::Delimited if self.schema.is_avro() => {
                read_long(&mut bytes).and_then(|_| read_long(&mut bytes))?;
                bytes.strip_suffix(SYNC)?
            }
            Framing::Delimited => prost::encoding::decode_varint(&mut bytes).ok().map(|_| bytes)?,
        };
        self.schema.read(record).ok()
    }

    pub(crate) fn write(&self, record: &Value, id: u32, out: &mut Vec<u8>) -> Result<(), Fault> {
        if let Framing::Registered(indexes) = &self.framing {
            write_schema_id(id, out);
            out.extend_from_slice(indexes);
        }
        let Schema { outline, message, .. } = &*self.schema;
        let start = out.len();
        match message {
            None => avro_write::write(outline, outline.root, record, out)?,
            Some(message) => protobuf_write::write(message, record, out)?,
        }
        match (&self.framing, message) {
            (Framing::Delimited, Some(_)) => {
                put_before(start, out, |length, out| encode_varint(length as u64, out))
            }
            (Framing::Delimited, None) => {
                put_before(start, out, |length, out| {
                    [1, length as i64].into_iter().for_each(|n| write_long(n, out))
                });
                out.extend_from_slice(SYNC);
            }
            _ => {}
        }
        Ok(())
    }
}
