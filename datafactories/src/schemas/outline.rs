//! What a schema of any kind asks of a record, and the check of a tree against that.

use std::fmt;
use std::ops::RangeInclusive;

use throng_contentmodels::{Nanos, Problem, Span, Text, Tree, Type, Value};

use super::avro;

/// Shapes refer to each other by position, since a record may hold itself.
#[derive(Default)]
pub struct Outline {
    pub shapes: Vec<Shape>,
    pub root: usize,
    /// What Protobuf says of some shapes besides their form, for drafting values that suit them.
    pub hints: Vec<(usize, Hint)>,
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
    /// Each with its size, if that is fixed.
    Bytes(Option<usize>),
    Decimal {
        precision: u32,
        scale: u32,
        size: Option<usize>,
    },
    /// As text, or else as bytes of this shape.
    Uuid(Option<Box<Shape>>),
    /// Each is a count of this unit.
    Time(Nanos),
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
    /// What stands in for it if it is left out.
    pub default: Option<Value>,
    /// It is one of several of which a record has one, and not the first.
    pub is_alternative: bool,
}

impl Shape {
    pub const INT: Self = Self::Int(i32::MIN as i64..=i32::MAX as i64);
    pub const LONG: Self = Self::Int(i64::MIN..=i64::MAX);

    /// Whether some value of this type may do. One that `is_natural` needs no conversion.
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
            Self::Time(_) => f.write_str("a time"),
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

    /// Refuses a tree whose types, fields or fixed values cannot fit. The rest shows when it is drawn.
    pub(crate) fn check(&self, tree: &Tree) -> Result<(), Problem> {
        self.check_part(self.root, &tree.ty, Some(tree), tree.span)
    }

    fn check_part(
        &self,
        shape: usize,
        ty: &Type,
        tree: Option<&Tree>,
        span: Span,
    ) -> Result<(), Problem> {
        let (tree, span) = (tree.map(Tree::unannotated), tree.map_or(span, |tree| tree.span));
        if let Some(outcomes) = tree.and_then(Tree::outcomes) {
            // Every shape can be written as Avro, so that is the test of a value.
            return outcomes.iter().try_for_each(|(value, span)| {
                avro::write(self, shape, value, &mut Vec::new())
                    .map_err(|misfit| Problem::new(*span, misfit.to_string()))
            });
        }
        match (&self.shapes[shape], ty) {
            (Shape::Union(branches), _) => {
                let fitting =
                    Vec::from_iter(branches.iter().filter(|b| self.shapes[**b].takes(ty, false)));
                match fitting[..] {
                    [only] => self.check_part(*only, ty, tree, span),
                    [] => {
                        let names =
                            Vec::from_iter(branches.iter().map(|b| self.shapes[*b].to_string()));
                        Err(Problem::new(
                            span,
                            format!("the schema wants {}, not {ty}", names.join(" or ")),
                        ))
                    }
                    _ => Ok(()),
                }
            }
            (Shape::Record(_, wanted), Type::Record(given)) => {
                let written = tree.and_then(Tree::fields).unwrap_or_default();
                for (name, ty) in given.iter() {
                    let tree =
                        written.iter().find(|(field, _)| field == name).map(|(_, tree)| tree);
                    let unknown = || {
                        let span = tree.map_or(span, |tree| tree.span);
                        Problem::unknown(
                            span,
                            "field of the schema",
                            name,
                            wanted.iter().map(|f| &f.name),
                        )
                    };
                    let field =
                        wanted.iter().find(|field| field.name == *name).ok_or_else(unknown)?;
                    self.check_part(field.shape, ty, tree, span)?;
                }
                let is_absent = |field: &&Field| {
                    field.default.is_none() && given.iter().all(|(n, _)| *n != field.name)
                };
                wanted.iter().find(is_absent).map_or(Ok(()), |field| {
                    let message = format!(
                        "the schema's field `{}` is missing, and has no default",
                        field.name
                    );
                    Err(Problem::new(span, message)
                        .hint(format!("give it {}", self.shapes[field.shape])))
                })
            }
            (Shape::List(item), Type::List(ty)) => self.check_part(*item, ty, None, span),
            (Shape::Map(item), Type::Record(given)) => {
                given.iter().try_for_each(|(_, ty)| self.check_part(*item, ty, None, span))
            }
            (shape, _) if shape.takes(ty, false) => Ok(()),
            (shape, _) => {
                let problem = Problem::new(span, format!("the schema wants {shape}, not {ty}"));
                Err(match (shape, ty) {
                    (Shape::Int(_), Type::Float) => problem.hint("`floor(x)` gives an integer"),
                    (Shape::Text, _) => problem.hint("`{concat: [...]}` gives a string"),
                    _ => problem,
                })
            }
        }
    }
}
