//! Avro and Protobuf, from the user's schema files.

mod avro;
mod avro_read;
mod avro_schema;
mod outline;
mod protobuf;
mod protobuf_read;
mod protobuf_schema;

use std::sync::Arc;

use prost::encoding::encode_varint;
use prost_reflect::MessageDescriptor;
use throng_contentmodels::{Fault, Value};

pub use self::outline::{Field, Hint, Outline, Shape};
pub use self::protobuf_schema::{SourceFile, imports_of};
use crate::Carriage;

/// What ends each block of an Avro container file. Any 16 bytes do.
const SYNC: &[u8; 16] = b"\xf7throng-avro\x00\x9c\x1e\xd3";

pub struct Schema {
    /// The schema's own file comes last, after those that it imports.
    pub files: Vec<SourceFile>,
    pub outline: Outline,
    /// `None` for Avro.
    message: Option<MessageDescriptor>,
}

impl Schema {
    pub fn avro(text: &str) -> Result<Self, String> {
        let files =
            vec![SourceFile { name: String::new(), text: text.into(), imports: Vec::new() }];
        Ok(Self { files, outline: avro_schema::outline(text)?, message: None })
    }

    /// `message` is by default the first of the last file.
    pub fn protobuf(files: Vec<SourceFile>, message: Option<&str>) -> Result<Self, String> {
        let message = protobuf_schema::compile(&files, message)?;
        Ok(Self { files, outline: protobuf_schema::outline(&message), message: Some(message) })
    }

    pub fn is_avro(&self) -> bool {
        self.message.is_none()
    }

    pub fn read(&self, bytes: &[u8]) -> Result<Value, String> {
        match &self.message {
            None => avro_read::read(&self.outline, bytes),
            Some(message) => protobuf_read::read(message, bytes),
        }
    }

    /// Reads what follows the schema's id in Confluent's wire format.
    pub fn read_registered(&self, mut bytes: &[u8]) -> Result<Value, String> {
        let Some(first) = &self.message else { return self.read(bytes) };
        let message = protobuf_read::indexed_message(first, &mut bytes);
        protobuf_read::read(&message.ok_or("it names no message of its schema")?, bytes)
    }
}

/// The schema's id and the rest of a record in Confluent's wire format.
pub fn split_registered(record: &[u8]) -> Option<(u32, &[u8])> {
    match record.split_first_chunk::<5>()? {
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
    /// Confluent's wire format, with what follows the id.
    Registered(Arc<[u8]>),
    /// A block of an Avro container file, or a Protobuf message after its length.
    Delimited,
}

impl Encoder {
    pub fn new(schema: Arc<Schema>, carriage: Carriage, has_registry: bool) -> Self {
        let framing = match carriage {
            Carriage::Stream => Framing::Delimited,
            Carriage::Messages if has_registry => Framing::Registered(
                schema.message.iter().flat_map(protobuf::message_indexes).collect(),
            ),
            _ => Framing::Bare,
        };
        Self { schema, framing }
    }

    pub fn is_registered(&self) -> bool {
        matches!(self.framing, Framing::Registered(_))
    }

    /// What stands at the top of a file or connection.
    pub(crate) fn header(&self) -> Vec<u8> {
        if !(self.schema.is_avro() && matches!(self.framing, Framing::Delimited)) {
            return Vec::new();
        }
        let mut header = b"Obj\x01".to_vec();
        avro::long(1, &mut header);
        avro::sized(b"avro.schema", &mut header);
        avro::sized(self.schema.files[0].text.as_bytes(), &mut header);
        avro::long(0, &mut header);
        [&header[..], SYNC].concat()
    }

    /// The record that [`Encoder::write`] made these bytes of, as a reader would see it.
    pub fn read_back(&self, mut bytes: &[u8]) -> Option<Value> {
        let record = match &self.framing {
            Framing::Bare => bytes,
            Framing::Registered(indexes) => split_registered(bytes)?.1.get(indexes.len()..)?,
            Framing::Delimited if self.schema.is_avro() => {
                avro_read::long(&mut bytes).and_then(|_| avro_read::long(&mut bytes))?;
                bytes.strip_suffix(SYNC)?
            }
            Framing::Delimited => prost::encoding::decode_varint(&mut bytes).ok().map(|_| bytes)?,
        };
        self.schema.read(record).ok()
    }

    pub(crate) fn write(&self, record: &Value, id: u32, out: &mut Vec<u8>) -> Result<(), Fault> {
        if let Framing::Registered(indexes) = &self.framing {
            out.push(0);
            out.extend_from_slice(&id.to_be_bytes());
            out.extend_from_slice(indexes);
        }
        let (Schema { outline, message, .. }, start) = (&*self.schema, out.len());
        match message {
            None => avro::write(outline, outline.root, record, out)?,
            Some(message) => protobuf::write(message, record, out)?,
        }
        match (&self.framing, message) {
            (Framing::Delimited, Some(_)) => {
                put_before(start, out, |length, out| encode_varint(length as u64, out))
            }
            (Framing::Delimited, None) => {
                put_before(start, out, |length, out| {
                    [1, length as i64].into_iter().for_each(|n| avro::long(n, out))
                });
                out.extend_from_slice(SYNC);
            }
            _ => {}
        }
        Ok(())
    }
}

/// Puts what `write` appends, given their length, before the bytes from `start` on.
fn put_before(start: usize, out: &mut Vec<u8>, write: impl FnOnce(usize, &mut Vec<u8>)) {
    let length = out.len() - start;
    write(length, out);
    out[start..].rotate_left(length);
}

/// Why a value does not fit its schema, and the fields that lead to it, innermost first.
struct Misfit(String, Vec<String>);

impl Misfit {
    fn new(cause: impl Into<String>) -> Self {
        Self(cause.into(), Vec::new())
    }

    fn wanted(what: impl std::fmt::Display, found: &Value) -> Self {
        Self::new(format!(
            "the schema wants {what}, not {}",
            throng_contentmodels::table::shown(&found.to_string())
        ))
    }

    fn within(mut self, field: &str) -> Self {
        self.1.push(field.into());
        self
    }
}

impl std::fmt::Display for Misfit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if !self.1.is_empty() {
            write!(
                f,
                "field `{}`: ",
                Vec::from_iter(self.1.iter().rev().map(String::as_str)).join(".")
            )?;
        }
        f.write_str(&self.0)
    }
}

impl From<Misfit> for Fault {
    fn from(misfit: Misfit) -> Self {
        Self::new(misfit.to_string())
    }
}
