//! The values that trees give and tokens carry.

pub(crate) mod column_type;
pub(crate) mod field_path;
pub(crate) mod types;
use std::cmp::Ordering;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Fault, Nanos, Seed, Text, Type, limits};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Text),
    Bytes(Arc<[u8]>),
    Duration(Nanos),
    /// Events per second.
    Rate(f64),
    Time(Nanos),
    List(Arc<Nested<Value>>),
    Record(Arc<Nested<(Text, Value)>>),
}

/// Items with their total size and depth, so that limits are checked without a walk.
#[derive(Debug, Serialize, Deserialize)]
pub struct Nested<T> {
    items: Vec<T>,
    bytes: usize,
    depth: u32,
}

impl<T> Nested<T> {
    fn new(items: Vec<T>, value: impl Fn(&T) -> &Value) -> Self {
        let mut bytes = 0;
        let mut depth = 0;
        for item in &items {
            let (item_bytes, item_depth) = value(item).extent();
            bytes += item_bytes + 8;
            depth = depth.max(item_depth);
        }
        Self { items, bytes, depth: depth + 1 }
    }
}

impl<T> std::ops::Deref for Nested<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl Value {
    pub fn text(text: impl AsRef<str>) -> Self {
        Self::Text(Text::new(text))
    }

    pub fn list(items: Vec<Value>) -> Self {
        Self::List(Arc::new(Nested::new(items, |item| item)))
    }

    pub fn record(fields: Vec<(Text, Value)>) -> Self {
        Self::Record(Arc::new(Nested::new(fields, |(_, value)| value)))
    }

    fn extent(&self) -> (usize, u32) {
        match self {
            Self::Text(text) => (text.len(), 0),
            Self::Bytes(bytes) => (bytes.len(), 0),
            Self::List(list) => (list.bytes, list.depth),
            Self::Record(record) => (record.bytes, record.depth),
            _ => (0, 0),
        }
    }

    /// Refuses a value that has grown past the limits on size or depth.
    pub fn within_limits(self) -> Result<Self, Fault> {
        let (bytes, depth) = self.extent();
        Fault::check_size(bytes)?;
        if depth > limits::VALUE_DEPTH {
            let limit = limits::VALUE_DEPTH;
            return Err(Fault::new(format!("a value is nested more than {limit} levels deep")));
        }
        Ok(self)
    }

    pub fn field(&self, name: &str) -> Option<&Value> {
        let Self::Record(fields) = self else { return None };
        fields.iter().find(|(field, _)| field == name).map(|(_, value)| value)
    }

    /// Makes the error for finding this value where `wanted` was expected.
    #[cold]
    pub fn mismatch(&self, wanted: &str) -> Fault {
        Fault::new(format!("expected {wanted}, found {}", Type::of(self)))
    }

    #[inline]
    pub fn as_bool(&self) -> Result<bool, Fault> {
        match self {
            Self::Bool(value) => Ok(*value),
            _ => Err(self.mismatch("a boolean")),
        }
    }

    /// An integer, or a float that is a whole number.
    #[inline]
    pub fn as_int(&self) -> Result<i64, Fault> {
        match *self {
            Self::Int(value) => Ok(value),
            Self::Float(value) if value.fract() == 0.0 => whole(value),
            _ => Err(self.mismatch("an integer")),
        }
    }

    #[inline]
    pub fn as_number(&self) -> Result<f64, Fault> {
        match *self {
            Self::Int(value) => Ok(value as f64),
            Self::Float(value) => Ok(value),
            _ => Err(self.mismatch("a number")),
        }
    }

    #[inline]
    pub fn as_duration(&self) -> Result<Nanos, Fault> {
        match self {
            Self::Duration(nanos) => Ok(*nanos),
            Self::Int(0) => Ok(0),
            Self::Text(text) => {
                crate::units::duration(text).ok_or_else(|| self.mismatch("a duration"))
            }
            _ => Err(self.mismatch("a duration")),
        }
    }

    /// A share from 0 to 1, given as a number or as text such as `2%`.
    pub fn as_share(&self) -> Result<f64, Fault> {
        let percent = |text: &str| text.strip_suffix('%')?.trim().parse::<f64>().ok();
        match self {
            Self::Text(text) => percent(text).map(|percent| percent / 100.0),
            _ => self.as_number().ok(),
        }
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or_else(|| Fault::new(format!("expected a share from 0% to 100%, found `{self}`")))
    }

    pub fn as_text(&self) -> Result<&str, Fault> {
        match self {
            Self::Text(text) => Ok(text),
            _ => Err(self.mismatch("a string")),
        }
    }

    pub fn as_list(&self) -> Result<&[Value], Fault> {
        match self {
            Self::List(items) => Ok(items),
            _ => Err(self.mismatch("a list")),
        }
    }

    /// The order of two values of one kind; integers and floats are one kind.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        use Value::*;
        match (self, other) {
            (Int(a), Int(b)) | (Duration(a), Duration(b)) | (Time(a), Time(b)) => Some(a.cmp(b)),
            (Float(a), Float(b)) | (Rate(a), Rate(b)) => a.partial_cmp(b),
            (Int(a), Float(b)) => Some(compare_exactly(*a, *b)),
            (Float(a), Int(b)) => Some(compare_exactly(*b, *a).reverse()),
            (Text(a), Text(b)) => Some(a.cmp(b)),
            (Bytes(a), Bytes(b)) => Some(a.cmp(b)),
            (Bool(a), Bool(b)) => Some(a.cmp(b)),
            _ => None,
        }
    }

    /// Mixes the value into `seed`. Equal values mix equally, on any machine.
    pub fn digest(&self, seed: Seed) -> Seed {
        match self {
            Self::Null => seed.with(0),
            Self::Bool(value) => seed.with(1).with(u64::from(*value)),
            Self::Int(value) => seed.with(2).with(*value as u64),
            Self::Float(value) => match self.as_int() {
                Ok(whole) => Self::Int(whole).digest(seed),
                Err(_) => seed.with(3).with(value.to_bits()),
            },
            Self::Text(text) => seed.with(4).with_bytes(text.as_bytes()),
            Self::Bytes(bytes) => seed.with(5).with_bytes(bytes),
            Self::Duration(nanos) => seed.with(6).with(*nanos as u64),
            Self::Rate(rate) => seed.with(7).with(rate.to_bits()),
            Self::Time(nanos) => seed.with(8).with(*nanos as u64),
            Self::List(items) => items.iter().fold(seed.with(9), |seed, item| item.digest(seed)),
            Self::Record(fields) => {
                // The digests are summed, because the order of fields does not count for equality.
                let digests = fields
                    .iter()
                    .map(|(name, value)| value.digest(seed.with_bytes(name.as_bytes())).short());
                seed.with(10).with(digests.fold(0, u64::wrapping_add))
            }
        }
    }
}

fn compare_exactly(int: i64, float: f64) -> Ordering {
    // Above 2^53 the conversion to a float rounds, so a tie is settled in integers.
    let rough = (int as f64).partial_cmp(&float).unwrap_or(Ordering::Equal);
    rough.then_with(|| i128::from(int).cmp(&(float as i128)))
}

/// The integer part of `value`, if it fits.
#[inline]
pub(crate) fn whole(value: f64) -> Result<i64, Fault> {
    if value >= i64::MIN as f64 && value < i64::MAX as f64 {
        Ok(value as i64)
    } else {
        Err(Fault::overflow())
    }
}

/// A float value. Infinities and NaN have no JSON form, so they fail here.
#[inline]
pub(crate) fn finite(value: f64) -> Result<Value, Fault> {
    match value {
        _ if value.is_finite() => Ok(Value::Float(value)),
        _ if value.is_nan() => Err(Fault::new("the result is not a number")),
        _ => Err(Fault::overflow()),
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::List(a), Self::List(b)) => a[..] == b[..],
            (Self::Record(a), Self::Record(b)) => {
                a.len() == b.len() && a.iter().all(|(name, value)| other.field(name) == Some(value))
            }
            _ => self.compare(other) == Some(Ordering::Equal),
        }
    }
}

/// A list being made, which is refused as soon as it passes the limit on size.
#[derive(Default)]
pub(crate) struct ListBuilder {
    items: Vec<Value>,
    bytes: usize,
}

impl ListBuilder {
    pub fn push(&mut self, item: Value) -> Result<(), Fault> {
        self.bytes += item.extent().0 + 8;
        self.items.push(item);
        Fault::check_size(self.bytes)
    }

    pub fn into_list(self) -> Result<Value, Fault> {
        Value::list(self.items).within_limits()
    }
}

impl Type {
    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(_) => Self::Bool,
            Value::Int(_) => Self::Int,
            Value::Float(_) => Self::Float,
            Value::Text(_) => Self::Text,
            Value::Bytes(_) => Self::Bytes,
            Value::Duration(_) => Self::Duration,
            Value::Rate(_) => Self::Rate,
            Value::Time(_) => Self::Time,
            Value::List(items) => Self::list(Self::common(items.iter().map(Self::of))),
            Value::Record(fields) => {
                Self::Record(fields.iter().map(|(name, v)| (name.clone(), Self::of(v))).collect())
            }
        }
    }

    /// Returns some value of this type, with which the compiler can try an operator.
    pub(crate) fn example_value(&self) -> Option<Value> {
        Some(match self {
            Self::Any => return None,
            Self::Null => Value::Null,
            Self::Bool => Value::Bool(true),
            Self::Int => Value::Int(1),
            Self::Float => Value::Float(1.0),
            Self::Text => Value::text("a"),
            Self::Bytes => Value::Bytes(Arc::new([0])),
            Self::Duration => Value::Duration(1),
            Self::Rate => Value::Rate(1.0),
            Self::Time => Value::Time(1),
            Self::List(_) => Value::list(Vec::new()),
            Self::Record(_) => Value::record(Vec::new()),
        })
    }
}
