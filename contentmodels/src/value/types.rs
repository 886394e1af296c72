//! What is known about a value when the file loads.

use std::fmt;
use std::sync::Arc;

use crate::Text;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// The type is not known until the value is drawn.
    Any,
    Null,
    Bool,
    Int,
    /// A float, or a number that may be either kind.
    Float,
    Text,
    Bytes,
    Duration,
    Rate,
    Time,
    List(Arc<Type>),
    Record(Arc<[(Text, Type)]>),
}

impl Type {
    pub fn list(item: Type) -> Self {
        Self::List(Arc::new(item))
    }

    /// The type of a value that has one of `types`.
    pub fn common(types: impl IntoIterator<Item = Type>) -> Self {
        types.into_iter().reduce(Self::either).unwrap_or(Self::Any)
    }

    fn either(self, other: Self) -> Self {
        match (self, other) {
            (a, b) if a == b => a,
            (Self::Int, Self::Float) | (Self::Float, Self::Int) => Self::Float,
            (Self::List(a), Self::List(b)) => Self::list((*a).clone().either((*b).clone())),
            (Self::Record(a), Self::Record(b)) => {
                let mut fields = a.to_vec();
                for (name, theirs) in b.iter() {
                    match fields.iter_mut().find(|(field, _)| field == name) {
                        Some((_, ours)) => *ours = ours.clone().either(theirs.clone()),
                        None => fields.push((name.clone(), theirs.clone())),
                    }
                }
                Self::Record(fields.into())
            }
            _ => Self::Any,
        }
    }

    /// Whether a value of this type may be one of `wanted`.
    pub fn fits(&self, wanted: &Type) -> bool {
        match (self, wanted) {
            (Self::Any, _) | (_, Self::Any) => true,
            (Self::Int | Self::Float, Self::Int | Self::Float) => true,
            _ => std::mem::discriminant(self) == std::mem::discriminant(wanted),
        }
    }

    pub fn item(&self) -> Type {
        match self {
            Self::List(item) => (**item).clone(),
            _ => Self::Any,
        }
    }

    /// Replaces a type that has more than `budget` parts by `Any`. Otherwise variables that are
    /// built from each other could double its size at every step.
    pub(crate) fn bounded(self, mut budget: usize) -> Self {
        if self.spend(&mut budget) { self } else { Self::Any }
    }

    fn spend(&self, budget: &mut usize) -> bool {
        let Some(left) = budget.checked_sub(1) else { return false };
        *budget = left;
        match self {
            Self::List(item) => item.spend(budget),
            Self::Record(fields) => fields.iter().all(|(_, field)| field.spend(budget)),
            _ => true,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Any => "any value",
            Self::Null => "null",
            Self::Bool => "a boolean",
            Self::Int => "an integer",
            Self::Float => "a number",
            Self::Text => "a string",
            Self::Bytes => "bytes",
            Self::Duration => "a duration",
            Self::Rate => "a rate",
            Self::Time => "a time",
            Self::List(_) => "a list",
            Self::Record(_) => "a record",
        })
    }
}
