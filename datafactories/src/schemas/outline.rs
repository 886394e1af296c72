//! The structure that an Avro or Protobuf schema requires of a record, in one form for both.

use std::collections::HashMap;
use std::fmt;
use std::ops::RangeInclusive;

use throng_contentmodels::units::SECOND;
use throng_contentmodels::{FieldPath, Nanos, Text, Type};

/// The unit of Avro's `date`.
pub(super) const DAY: Nanos = 86_400 * SECOND;

/// Shapes refer to each other by position, since a record may hold itself.
#[derive(Default)]
pub struct Outline {
    pub shapes: Vec<Shape>,
    pub root: usize,
    /// What Protobuf says of some shapes besides their form, for drafting values that suit them.
    pub hints: Vec<(usize, Hint)>,
    /// Avro's name for each shape, by which a value can choose a branch of a union.
    pub(super) type_names: HashMap<usize, String>,
}

pub enum Hint {
    /// The record is one of Google's common types, by its full name.
    CommonType(String),
    /// The map's keys are `true` and `false`.
    BooleanKeys,
    /// The record's field of the first name has the custom option of the second, such as a rule
    /// for validating it.
    FieldOption(Text, String),
}

#[derive(Clone)]
pub enum Shape {
    Null,
    Bool,
    Int(RangeInclusive<i64>),
    Float {
        is_double: bool,
    },
    Text,
    /// Bytes, with their number if the schema fixes it.
    Bytes(Option<usize>),
    Decimal {
        precision: u32,
        scale: u32,
        size: Option<usize>,
    },
    /// A UUID is written as text, unless it has a binary shape.
    Uuid(Option<Box<Shape>>),
    /// A time, written as a count of this unit since the Unix epoch.
    Time(Nanos),
    /// A count of this unit. In nanoseconds it is Protobuf's duration, and otherwise Avro's time
    /// of day.
    Duration(Nanos),
    Enum(Vec<Text>),
    List(usize),
    Map(usize),
    Record(Text, Vec<Field>),
    Union(Vec<usize>),
}

#[derive(Clone)]
pub struct Field {
    pub name: Text,
    pub shape: usize,
    /// The Avro encoding of the value that it has if a record leaves it out.
    pub(super) default: Option<Vec<u8>>,
    /// Whether it belongs to a Protobuf `oneof`, and is not the first field of it.
    pub is_alternative: bool,
}

impl Shape {
    pub const INT: Self = Self::Int(i32::MIN as i64..=i32::MAX as i64);
    pub const LONG: Self = Self::Int(i64::MIN..=i64::MAX);

    /// The counts of its unit that a time or a duration may have.
    pub(super) fn count_range(&self) -> RangeInclusive<i64> {
        match self {
            Self::Time(DAY) => i32::MIN.into()..=i32::MAX.into(),
            Self::Duration(unit @ 2..) => 0..=DAY / unit - 1,
            _ => i64::MIN..=i64::MAX,
        }
    }

    /// Whether some value of type `ty` fits. If `is_natural`, it must fit without conversion.
    pub(super) fn takes(&self, ty: &Type, is_natural: bool) -> bool {
        match (self, ty) {
            (_, Type::Any)
            | (Self::Null, Type::Null)
            | (Self::Bool, Type::Bool)
            | (Self::Int(_), Type::Int)
            | (Self::Float { .. } | Self::Decimal { .. }, Type::Float)
            | (Self::Text | Self::Uuid(_) | Self::Enum(_), Type::Text)
            | (Self::Bytes(_), Type::Bytes)
            | (Self::Time(_), Type::Time)
            | (Self::Duration(_), Type::Duration)
            | (Self::List(_), Type::List(_))
            | (Self::Map(_) | Self::Record(..), Type::Record(_)) => true,
            (Self::Float { .. }, Type::Int | Type::Duration)
            | (Self::Decimal { .. }, Type::Int | Type::Text | Type::Bytes)
            | (Self::Text, Type::Time)
            | (Self::Bytes(_), Type::Text)
            | (Self::Time(_) | Self::Duration(_), Type::Int) => !is_natural,
            _ => false,
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool => f.write_str("a boolean"),
            Self::Int(range) if range == &(i64::MIN..=i64::MAX) => f.write_str("an integer"),
            Self::Int(range) => write!(f, "an integer from {} to {}", range.start(), range.end()),
            Self::Float { .. } => f.write_str("a number"),
            Self::Text => f.write_str("a string"),
            Self::Bytes(None) => f.write_str("bytes"),
            Self::Bytes(Some(size)) => write!(f, "{size} bytes"),
            Self::Decimal { precision, scale, .. } => {
                write!(
                    f,
                    "a decimal of at most {precision} digits, {scale} of them after the point"
                )
            }
            Self::Uuid(_) => f.write_str("a UUID"),
            Self::Time(DAY) => f.write_str("a time, or a 32-bit count of days"),
            Self::Time(_) => f.write_str("a time"),
            Self::Duration(2..) => f.write_str("a time of day, which is a duration under 24h"),
            Self::Duration(_) => f.write_str("a duration"),
            Self::Enum(symbols) => write!(f, "one of {}", symbols.join(", ")),
            Self::List(_) => f.write_str("a list"),
            Self::Map(_) | Self::Record(..) => f.write_str("a record"),
            Self::Union(_) => f.write_str("one of its union's types"),
        }
    }
}

impl Outline {
    pub fn add(&mut self, shape: Shape) -> usize {
        self.shapes.push(shape);
        self.shapes.len() - 1
    }

    /// If `name` is that of one of a union's `branches`, gives the branch's number and shape. A
    /// named type goes by its full name, or by its name without the namespace.
    pub(super) fn branch_named(&self, branches: &[usize], name: &str) -> Option<(i64, usize)> {
        let named = || {
            let numbered = (0..).zip(branches.iter().copied());
            numbered.filter_map(|branch| Some((branch, self.type_names.get(&branch.1)?)))
        };
        let found = (named().find(|(_, full)| *full == name))
            .or_else(|| named().find(|(_, full)| full.rsplit('.').next() == Some(name)));
        found.map(|(branch, _)| branch)
    }

    /// The shape of the field at `path`, if records, lists, maps and nullable types lead to it.
    pub(crate) fn shape_at(&self, path: &FieldPath) -> Option<&Shape> {
        let without_null = |shape: usize| match &self.shapes[shape] {
            Shape::Union(branches) => {
                let shapes = branches.iter().map(|branch| &self.shapes[*branch]);
                let mut others = shapes.filter(|shape| !matches!(shape, Shape::Null));
                others.next().filter(|_| others.next().is_none())
            }
            shape => Some(shape),
        };
        path.0.split('.').try_fold(without_null(self.root)?, |shape, name| match shape {
            Shape::Record(_, fields) => without_null(fields.iter().find(|f| f.name == name)?.shape),
            Shape::List(item) | Shape::Map(item) => without_null(*item),
            _ => None,
        })
    }

    /// Whether every value of type `ty` in the field at `path` is read back just as it was drawn.
    pub(crate) fn carries_exactly(&self, path: &FieldPath, ty: &Type) -> bool {
        matches!(
            (self.shape_at(path), ty),
            (Some(Shape::Text | Shape::Enum(_) | Shape::Uuid(None)), Type::Text)
                | (Some(Shape::Int(_)), Type::Int)
                | (Some(Shape::Bool), Type::Bool)
                | (Some(Shape::Float { is_double: true }), Type::Float)
        )
    }
}
