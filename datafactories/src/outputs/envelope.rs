//! What travels behind a record on its way to a broker, or past an observer: its key, its headers,
//! its own time, and what each observer is to expect of it. No target sees these bytes.
//!
//! The record is followed by parts, each a tag, a length and its bytes, and then by a tail.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use throng_contentmodels::{FieldPath, Nanos, Text};

/// The size of the tail, which holds the record's time, its [`Condition`] and the length of the
/// parts.
const TAIL: usize = 8 + 1 + 4;
/// This bit of the condition's byte is set in a tombstone.
const TOMBSTONE: u8 = 0x80;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    Key,
    HeaderName,
    HeaderValue,
    Partition,
    /// It has no bytes, and says that the time in the tail is the `timestamp` of the `emit`.
    GivenTime,
    /// An observer's number, a time, the length of a key, that key, and the values to compare.
    Expectation,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Condition {
    Sound,
    /// The second of two that a `duplicate` fault has made.
    Copy,
    Corrupt,
}

/// What an observer takes from each item of a channel.
#[derive(Clone)]
pub struct Subscription {
    pub observer: u16,
    pub selection: Selection,
    /// The place in the scenario at which the observer names this channel.
    pub span: throng_contentmodels::Span,
}

#[derive(Clone)]
pub enum Selection {
    /// The labels of this kind. If the observer's key has several fields, a label's key is a list.
    Labels { kind: Text, has_composite_key: bool },
    /// Every item, as a row of a recorded table.
    Table,
    Records {
        key: KeyFrom,
        amount: Option<FieldPath>,
        time: Option<FieldPath>,
        /// The fields whose values are compared.
        fields: Vec<FieldPath>,
    },
}

#[derive(Clone)]
pub enum KeyFrom {
    Nowhere,
    Field(FieldPath),
    /// These fields together. If `may_be_in_key`, one that the record lacks is looked for in the
    /// `key` of the `emit`.
    Fields {
        paths: Vec<FieldPath>,
        may_be_in_key: bool,
    },
    /// This field if it is given and the record has it, or else the `key` of the `emit`.
    FieldOrKey(Option<FieldPath>),
}

impl KeyFrom {
    /// The fields of the sent record that the key is looked for in.
    pub fn paths(&self) -> &[FieldPath] {
        match self {
            Self::Nowhere => &[],
            Self::Field(path) => std::slice::from_ref(path),
            Self::Fields { paths, .. } => paths,
            Self::FieldOrKey(path) => path.as_slice(),
        }
    }
}

pub struct Expectation<'a> {
    pub observer: u16,
    pub time: Nanos,
    pub key: &'a [u8],
    /// The compared fields as a JSON array, or the amount that a window sums, or nothing.
    pub values: &'a [u8],
}

/// The text by which a message's key is matched: the key itself if it is UTF-8, and otherwise its
/// Base64, which is how bytes are spelled in a record too.
pub fn message_key_text(key: &[u8]) -> Text {
    str::from_utf8(key).map_or_else(|_| BASE64_STANDARD.encode(key).into(), Text::new)
}

/// Appends one part, whose bytes `write` appends.
pub(crate) fn add_part<T>(
    part: Part,
    out: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> T,
) -> T {
    out.push(part as u8);
    add_sized(out, write)
}

/// Appends what `write` does, behind its length.
fn add_sized<T>(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    out.extend_from_slice(&[0; 4]);
    let start = out.len();
    let outcome = write(out);
    let length = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&length.to_le_bytes());
    outcome
}

pub(crate) fn add_expectation(
    (observer, time): (u16, Nanos),
    key: &throng_contentmodels::Value,
    out: &mut Vec<u8>,
    write_values: impl FnOnce(&mut Vec<u8>),
) {
    add_part(Part::Expectation, out, |out| {
        out.extend_from_slice(&observer.to_le_bytes());
        out.extend_from_slice(&time.to_le_bytes());
        add_sized(out, |out| key.write_key(out));
        write_values(out);
    });
}

/// Ends an envelope whose parts began at `start`.
pub fn close(start: usize, time: Nanos, out: &mut Vec<u8>) {
    let length = (out.len() - start) as u32;
    out.extend_from_slice(&time.to_le_bytes());
    out.push(Condition::Sound as u8);
    out.extend_from_slice(&length.to_le_bytes());
}

/// Marks the envelope that `bytes` end with.
pub(super) fn mark(bytes: &mut [u8], condition: Condition) {
    let byte = &mut bytes[bytes.len() - 5];
    *byte = *byte & TOMBSTONE | condition as u8;
}

/// Marks the envelope that `bytes` end with as that of a tombstone.
pub(crate) fn mark_tombstone(bytes: &mut [u8]) {
    bytes[bytes.len() - 5] |= TOMBSTONE;
}

pub struct Envelope<'a> {
    pub record: &'a [u8],
    /// The record's own time since the Unix epoch. A late record is sent after that time.
    pub time: Nanos,
    pub condition: Condition,
    /// The message has no value. Its `record` is then empty, or in a stream the line `null`.
    pub is_tombstone: bool,
    parts: &'a [u8],
}

impl<'a> Envelope<'a> {
    /// Splits an item of a channel that [is enveloped](crate::ChannelSpec::is_enveloped).
    #[inline]
    pub fn open(item: &'a [u8]) -> Self {
        let (rest, tail) = item.split_last_chunk::<TAIL>().unwrap_or((item, &[0; TAIL]));
        let [time @ .., condition, a, b, c, d] = *tail;
        let length = u32::from_le_bytes([a, b, c, d]) as usize;
        let (record, parts) = rest.split_at(rest.len().saturating_sub(length));
        let is_tombstone = condition & TOMBSTONE != 0;
        let conditions = [Condition::Sound, Condition::Copy, Condition::Corrupt];
        let condition = conditions[usize::from(condition & !TOMBSTONE) % 3];
        Self { record, time: Nanos::from_le_bytes(time), condition, is_tombstone, parts }
    }

    fn parts(&self, wanted: Part) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let mut rest = self.parts;
        let all = std::iter::from_fn(move || {
            let (&[tag, length @ ..], after) = rest.split_first_chunk::<5>()?;
            let bytes;
            (bytes, rest) = after.split_at_checked(u32::from_le_bytes(length) as usize)?;
            Some((tag, bytes))
        });
        all.filter_map(move |(tag, bytes)| (tag == wanted as u8).then_some(bytes))
    }

    pub fn key(&self) -> Option<&'a [u8]> {
        self.parts(Part::Key).next()
    }

    pub fn partition(&self) -> Option<i32> {
        self.parts(Part::Partition).next()?.try_into().ok().map(i32::from_le_bytes)
    }

    /// Whether its `time` is a `timestamp` that the `emit` gave.
    pub fn has_given_time(&self) -> bool {
        self.parts(Part::GivenTime).next().is_some()
    }

    pub fn headers(&self) -> impl Iterator<Item = (&'a str, &'a [u8])> + use<'a> {
        let names =
            self.parts(Part::HeaderName).map(|name| str::from_utf8(name).unwrap_or_default());
        names.zip(self.parts(Part::HeaderValue))
    }

    pub fn expectations(&self) -> impl Iterator<Item = Expectation<'a>> + use<'a> {
        self.parts(Part::Expectation).filter_map(|bytes| {
            let (observer, bytes) = bytes.split_first_chunk()?;
            let (time, bytes) = bytes.split_first_chunk()?;
            let (length, bytes) = bytes.split_first_chunk()?;
            let (key, values) = bytes.split_at_checked(u32::from_le_bytes(*length) as usize)?;
            let (observer, time) = (u16::from_le_bytes(*observer), Nanos::from_le_bytes(*time));
            Some(Expectation { observer, time, key, values })
        })
    }
}
