//! A command on its way to a store, and what its actor is told of the reply.

use smallvec::SmallVec;
use throng_contentmodels::{Nanos, Text, Type, Value};

use super::{Datum, token};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Write,
    Insert,
    Read,
    Update,
    Delete,
    Scan,
    ReadModifyWrite,
    /// One that the store must refuse.
    Invalid,
}

impl Op {
    pub const ALL: [Self; 8] = {
        use Op::*;
        [Write, Insert, Read, Update, Delete, Scan, ReadModifyWrite, Invalid]
    };
    pub const NAMES: [&str; 8] =
        ["write", "insert", "read", "update", "delete", "scan", "read_modify_write", "invalid"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    pub fn creates(self) -> bool {
        matches!(self, Self::Write | Self::Insert)
    }

    pub fn writes(self) -> bool {
        self.creates() || matches!(self, Self::Update | Self::ReadModifyWrite)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Ok,
    NotFound,
    Exists,
    /// The store answered with an error.
    Refused,
    Corrupt,
    /// A write or delete that was not sent, since the key's value is not known to be ours.
    Foreign,
    Timeout,
    Error,
    Unsent,
}

impl Status {
    pub const ALL: [Self; 9] = {
        use Status::*;
        [Ok, NotFound, Exists, Refused, Corrupt, Foreign, Timeout, Error, Unsent]
    };
    pub const NAMES: [&str; 9] = [
        "ok",
        "not_found",
        "exists",
        "refused",
        "corrupt",
        "foreign",
        "timeout",
        "error",
        "unsent",
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    /// Whether it says something of the store's data, and not of the way to the store.
    pub fn is_answer(self) -> bool {
        !matches!(self, Self::Timeout | Self::Error | Self::Unsent)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Statuses(u16);

impl Statuses {
    pub fn and(self, status: Status) -> Self {
        Self(self.0 | 1 << status as u16)
    }

    pub fn has(self, status: Status) -> bool {
        self.0 >> status as u16 & 1 == 1
    }

    pub(super) fn first(self) -> Status {
        Status::ALL.into_iter().find(|status| self.has(*status)).unwrap_or(Status::Ok)
    }
}

/// How an output's values are laid out, and what its actions ask of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    /// None if a key has one plain value.
    pub fields: Vec<Text>,
    pub is_scanned: bool,
    pub is_written_to: bool,
    pub is_deleted_from: bool,
    /// Some action does more than write or insert, and so needs to find what others wrote.
    pub is_looked_up: bool,
    /// Some action may write a value that does not describe itself: a given one, or a short one.
    pub has_unmarked_values: bool,
    /// A write may replace a value that is not Throng's.
    pub overwrites: bool,
    /// Some action writes a value that may not be bytes, so what is read is given as text if it is.
    pub holds_text: bool,
    pub has_retention: bool,
    pub has_importance: bool,
    /// Values are those of YCSB's `dataintegrity`, of this length.
    pub ycsb_values: Option<usize>,
}

impl Layout {
    pub fn width(&self) -> usize {
        self.fields.len().max(1)
    }

    /// The positions of one field, or of all.
    pub fn selected(&self, field: Option<u16>) -> std::ops::Range<usize> {
        field.map_or(0..self.width(), |field| field.into()..usize::from(field) + 1)
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub channel: usize,
    /// When its actor made it, and when it was meant to be sent, from the beginning of the run.
    pub time: Nanos,
    pub due: Nanos,
    pub op: Op,
    pub key: Text,
    /// The key is made up, or came as the token of a write to this output.
    pub is_vouched: bool,
    /// The one field that is read, and the one that is written, if not all are.
    pub read: Option<u16>,
    pub written: Option<u16>,
    /// For each field that is written. An update of retention or importance may have none.
    pub data: SmallVec<[Datum; 1]>,
    /// The most records that a scan gives.
    pub length: u32,
    pub retention: Option<Nanos>,
    pub importance: Option<f64>,
    pub expected: Statuses,
    pub is_hot: Option<bool>,
    /// Its actor has a name for the reply.
    pub is_bound: bool,
}

const REPLY: [(&str, Type); 5] = [
    ("ok", Type::Bool),
    ("status", Type::Text),
    ("token", Type::Any),
    ("value", Type::Any),
    ("key", Type::Any),
];

pub(super) fn reply_type() -> Type {
    Type::Record(REPLY.map(|(name, ty)| (name.into(), ty)).into())
}

fn reply(ok: bool, status: Status, rest: [Value; 3]) -> Value {
    let values = [Value::Bool(ok), Value::Text(Text::new_static(status.name()))].into_iter();
    Value::record(
        REPLY.map(|(name, _)| Text::new_static(name)).into_iter().zip(values.chain(rest)).collect(),
    )
}

/// The reply to a command that was never made.
pub(super) fn no_reply(status: Status) -> Value {
    reply(false, status, Default::default())
}

impl Request {
    /// One that no actor waits for, about a whole record.
    #[inline]
    pub fn bare(op: Op, key: Text) -> Self {
        Self {
            channel: 0,
            time: 0,
            due: 0,
            op,
            key,
            is_vouched: false,
            read: None,
            written: None,
            data: SmallVec::new(),
            length: 0,
            retention: None,
            importance: None,
            expected: Statuses::default(),
            is_hot: None,
            is_bound: false,
        }
    }

    /// What its actor binds, given what was read.
    pub fn reply(&self, status: Status, value: Value) -> Value {
        if !self.is_bound {
            return Value::Null;
        }
        let is_ours = status == Status::Ok && (self.op.creates() || self.is_vouched);
        let token =
            if is_ours { Value::Text(token::of(&self.key, self.channel)) } else { Value::Null };
        reply(self.expected.has(status), status, [token, value, Value::Text(self.key.clone())])
    }

    /// The bytes of all that it writes.
    #[inline]
    pub fn size(&self) -> u64 {
        self.data.iter().map(Datum::size).sum()
    }

    /// Each field that is written, by its position, with its value.
    pub fn writes(&self) -> impl Iterator<Item = (usize, &Datum)> {
        (usize::from(self.written.unwrap_or(0))..).zip(&self.data)
    }
}
