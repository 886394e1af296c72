//! A scenario as written: scalars, lists and mappings that remember their place.

pub(crate) mod keys;
pub(crate) mod problem;
pub(crate) mod span;
use std::sync::Arc;

use crate::{Problem, Seed, Span, Text, Value, units};

#[derive(Clone, Debug)]
pub struct Syntax {
    pub span: Span,
    pub form: Form,
}

#[derive(Clone, Debug)]
pub enum Form {
    Scalar {
        text: Text,
        /// Whether it was written without quotes, so that it may be a number, a boolean or a
        /// duration.
        plain: bool,
        /// The offset of `text` in the file, if it appears there verbatim.
        offset: Option<u32>,
    },
    List(Arc<[Syntax]>),
    /// Keys are scalars, and distinct.
    Map(Arc<[(Syntax, Syntax)]>),
}

impl Syntax {
    pub fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(self.span, message)
    }

    pub fn scalar(&self) -> Option<&str> {
        match &self.form {
            Form::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    /// The text of a mapping's key.
    pub fn name(&self) -> &str {
        self.scalar().unwrap_or_default()
    }

    pub fn is_null(&self) -> bool {
        matches!(self.literal(), Some(Value::Null))
    }

    /// Makes the error for finding this syntax where `wanted` was expected.
    pub fn mismatch(&self, wanted: &str, example: &str) -> Problem {
        let found = match &self.form {
            Form::Scalar { .. } if self.is_null() => "nothing".to_owned(),
            Form::Scalar { text, .. } => format!("`{text}`"),
            Form::List(_) => "a list".to_owned(),
            Form::Map(_) => "a mapping".to_owned(),
        };
        self.problem(format!("expected {wanted}, found {found}"))
            .hint(format!("write it like `{example}`"))
    }

    /// Returns the items of a list. Null counts as an empty list.
    pub fn items(&self) -> Result<&[Syntax], Problem> {
        match &self.form {
            Form::List(items) => Ok(items),
            _ if self.is_null() => Ok(&[]),
            _ => Err(self.mismatch("a list", "[first, second]")),
        }
    }

    /// Returns the items of a list, or this syntax as the only item if it is not a list.
    pub fn one_or_many(&self) -> &[Syntax] {
        self.items().unwrap_or(std::slice::from_ref(self))
    }

    /// Returns the entries of a mapping. Null counts as an empty mapping.
    pub fn entries(&self) -> Result<&[(Syntax, Syntax)], Problem> {
        match &self.form {
            Form::Map(entries) => Ok(entries),
            _ if self.is_null() => Ok(&[]),
            _ => Err(self.mismatch("a mapping", "{name: value}")),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Syntax> {
        let Form::Map(entries) = &self.form else { return None };
        entries.iter().find(|(name, _)| name.name() == key).map(|(_, value)| value)
    }

    /// Returns the span of a range of a scalar's text. If the text is not verbatim, it is the whole
    /// scalar's span.
    pub fn span_of(&self, range: std::ops::Range<usize>) -> Span {
        match self.form {
            Form::Scalar { offset: Some(offset), .. } => Span {
                start: offset + range.start as u32,
                end: offset + range.end as u32,
                ..self.span
            },
            _ => self.span,
        }
    }

    /// A scalar's constant value: YAML 1.2's core schema, with durations and rates added.
    pub fn literal(&self) -> Option<Value> {
        let Form::Scalar { text, plain, .. } = &self.form else { return None };
        Some(if *plain { Self::spelled(text) } else { Value::Text(text.clone()) })
    }

    /// The value that unquoted `text` spells.
    pub fn spelled(text: &str) -> Value {
        let radix = |prefix, radix| i64::from_str_radix(text.strip_prefix(prefix)?, radix).ok();
        let all_digits = text.trim_start_matches(['-', '+']).bytes().all(|b| b.is_ascii_digit());
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
            "true" | "True" | "TRUE" => Some(Value::Bool(true)),
            "false" | "False" | "FALSE" => Some(Value::Bool(false)),
            // Digits that no integer holds stay text, so that a long identifier loses none.
            _ if all_digits => text.parse().ok().map(Value::Int),
            _ => (radix("0x", 16).or_else(|| radix("0o", 8)).map(Value::Int))
                .or_else(|| text.parse().ok().filter(|x: &f64| x.is_finite()).map(Value::Float))
                .or_else(|| units::duration(text).map(Value::Duration))
                .or_else(|| units::rate(text).map(Value::Rate)),
        }
        .unwrap_or_else(|| Value::text(text))
    }

    /// Hashes the content into `seed`. Its position and its YAML style do not count.
    pub fn digest(&self, seed: Seed) -> Seed {
        match &self.form {
            Form::Scalar { .. } => self.literal().unwrap_or_default().digest(seed),
            Form::List(items) => items.iter().fold(seed.with(20), |s, item| item.digest(s)),
            Form::Map(entries) => {
                entries.iter().fold(seed.with(21), |s, (key, value)| value.digest(key.digest(s)))
            }
        }
    }
}
