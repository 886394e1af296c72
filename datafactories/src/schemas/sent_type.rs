//! Reads a result's value as the type in which it was sent.
//!
//! A correct pipeline may spell what it has decoded in several ways. The 32-bit float nearest to
//! 19.99 is `19.99` in Java's JSON and `19.989999771118164` in Python's, and a `timestamp-millis`
//! may come back as a date or as a count.

use std::borrow::Cow;

use throng_contentmodels::{FieldPath, Nanos, Value, units};

use super::decimal;
use super::outline::Shape;
use super::schema::Schema;

/// The fields of a result that were sent as such a type.
#[derive(Clone, Default)]
pub struct SentTypes(Vec<(FieldPath, SentType)>);

impl SentTypes {
    /// `pairs` has the path of each compared field in the result, and its path in the sent record.
    pub fn new<'a>(
        schema: &Schema,
        pairs: impl IntoIterator<Item = (&'a FieldPath, &'a FieldPath)>,
    ) -> Self {
        let typed =
            |(result, sent): (&FieldPath, _)| Some((result.clone(), SentType::of(schema, sent)?));
        Self(pairs.into_iter().filter_map(typed).collect())
    }

    /// `result` with each of these fields spelled as its expected value is.
    pub fn normalise<'a>(&self, result: &'a Value) -> Cow<'a, Value> {
        let (Value::Record(fields), [_, ..]) = (result, &self.0[..]) else {
            return Cow::Borrowed(result);
        };
        // A field that is named by a whole path is found before the one that the path leads to.
        let normalised = self
            .0
            .iter()
            .filter_map(|(path, ty)| Some((path.0.clone(), ty.normalise(path.find(result)?)?)));
        Cow::Owned(Value::record(normalised.chain(fields.iter().cloned()).collect()))
    }
}

/// A type of a schema whose values have more than one correct spelling.
#[derive(Clone, Copy)]
enum SentType {
    Float32,
    /// A time, as a count of this unit.
    Time(Nanos),
    /// A duration or a time of day, as a count of this unit.
    Duration(Nanos),
    Decimal {
        precision: u32,
        scale: u32,
    },
}

impl SentType {
    fn of(schema: &Schema, path: &FieldPath) -> Option<Self> {
        match *schema.outline.shape_at(path)? {
            Shape::Float { is_double: false } => Some(Self::Float32),
            Shape::Time(unit) => Some(Self::Time(unit)),
            Shape::Duration(unit @ 2..) => Some(Self::Duration(unit)),
            Shape::Decimal { precision, scale, .. } => Some(Self::Decimal { precision, scale }),
            _ => None,
        }
    }

    /// `found` as Throng's own decoder would give it, or `None` if it is to be compared as it is.
    fn normalise(self, found: &Value) -> Option<Value> {
        let count = || found.as_int().ok().or_else(|| found.as_text().ok()?.parse().ok());
        match self {
            Self::Float32 => {
                // Only the float's shortest spelling stands for it. Other numbers are wrong.
                let number = found.to_amount()?;
                let float = number as f32;
                (float.to_string().parse() == Ok(number)).then(|| Value::Float(float.into()))
            }
            Self::Time(unit) => match count() {
                Some(count) => count.checked_mul(unit).map(Value::Time),
                None => units::time(found.as_text().ok()?).map(Value::Time),
            },
            Self::Duration(unit) => count()?.checked_mul(unit).map(Value::Duration),
            // A float is not rounded here, since that would hide a wrong result.
            Self::Decimal { .. } if matches!(found, Value::Float(_)) => None,
            Self::Decimal { precision, scale } => {
                decimal::decode(&decimal::encode(found, precision, scale)?, scale)
            }
        }
    }
}
