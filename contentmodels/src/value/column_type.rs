//! The type of a field as a column of a recorded table.

use crate::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnType {
    /// The values decide it as they come.
    Unknown,
    Bool,
    Int,
    Float,
    Float32,
    Decimal {
        precision: u32,
        scale: u32,
    },
    Time,
    Text,
    /// A list or a record.
    Json,
}

impl ColumnType {
    /// Returns the type that values of `ty` have once they are written as JSON.
    pub fn of(ty: &Type) -> Self {
        match ty {
            Type::Any | Type::Null => Self::Unknown,
            Type::Bool => Self::Bool,
            Type::Int => Self::Int,
            Type::Float | Type::Duration | Type::Rate => Self::Float,
            Type::Text | Type::Bytes => Self::Text,
            Type::Time => Self::Time,
            Type::List(_) | Type::Record(_) => Self::Json,
        }
    }
}
