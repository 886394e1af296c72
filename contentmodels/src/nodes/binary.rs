//! Lists and joins of bytes, which stay bytes and never become base64 text.

use crate::{Context, Fault, Node, Tree, Type, Value, encode};

/// Whether a value of this type is bytes, or a list with bytes at some depth. `None` if that shows
/// only when it is drawn.
pub(crate) fn is_binary_type(ty: &Type) -> Option<bool> {
    match ty {
        Type::Any => None,
        Type::List(item) => is_binary_type(item),
        other => Some(*other == Type::Bytes),
    }
}

/// Whether the value is bytes, or a list with bytes at some depth.
pub(super) fn is_binary(value: &Value) -> bool {
    match value {
        Value::List(items) => items.iter().any(is_binary),
        other => matches!(other, Value::Bytes(_)),
    }
}

/// Whether a value that stands where bytes are wanted is a list of their parts. Any other list is
/// written as JSON.
pub(super) fn is_list_of_parts(value: &Value) -> bool {
    matches!(value, Value::List(items) if items.is_empty() || is_binary(value))
}

/// Appends the items end to end. An integer is one byte, and text is its UTF-8.
pub(super) fn write_parts(items: &[Value], out: &mut Vec<u8>) -> Result<(), Fault> {
    for item in items {
        match item {
            Value::List(inner) => write_parts(inner, out)?,
            Value::Bytes(_) | Value::Text(_) | Value::Null => encode::raw(item, out),
            Value::Int(number) => out.push(u8::try_from(*number).map_err(|_| {
                Fault::new(format!("{number} is in a list of bytes, and is not from 0 to 255"))
            })?),
            other => return Err(other.mismatch("bytes, text or an integer in a list of bytes")),
        }
    }
    Ok(())
}

/// Joins items with a separator. The result is bytes if any item is, and otherwise text.
pub(crate) struct Joiner<'a> {
    separator: &'a [u8],
    joined: &'a mut Vec<u8>,
    is_first: bool,
    is_binary: bool,
}

impl<'a> Joiner<'a> {
    /// The type of the result, for items of the type `item`.
    pub fn result_type(item: &Type) -> Type {
        is_binary_type(item).map_or(Type::Any, |is| if is { Type::Bytes } else { Type::Text })
    }

    /// `buffer` is empty. `result` is what [`Joiner::result_type`] gave.
    pub fn new(separator: &'a [u8], result: &Type, buffer: &'a mut Vec<u8>) -> Self {
        Self { separator, joined: buffer, is_first: true, is_binary: *result == Type::Bytes }
    }

    pub fn push(&mut self, item: &Value) -> Result<(), Fault> {
        if !std::mem::take(&mut self.is_first) {
            self.joined.extend_from_slice(self.separator);
        }
        self.is_binary |= is_binary(item);
        match item {
            Value::List(parts) if self.is_binary && is_list_of_parts(item) => {
                write_parts(parts, self.joined)?
            }
            _ => encode::raw(item, self.joined),
        }
        Fault::check_size(self.joined.len())
    }

    pub fn finish(self) -> Value {
        if self.is_binary {
            Value::Bytes(self.joined[..].into())
        } else {
            Value::text(String::from_utf8_lossy(self.joined))
        }
    }
}

impl Tree {
    /// The tree for a place where bytes are wanted: a list of bytes gives its items end to end.
    pub fn into_binary(self) -> Self {
        let ty = match is_binary_type(&self.ty) {
            Some(true) if self.ty != Type::Bytes => Type::Bytes,
            Some(_) => return self,
            None => Type::Any,
        };
        let effects = self.effects;
        let span = self.span;
        Self::new(Flattened(self), ty, effects, span)
    }
}

struct Flattened(Tree);

impl Node for Flattened {
    fn value(&self, cx: &mut Context) -> Result<Value, Fault> {
        let value = self.0.value(cx)?;
        if !is_list_of_parts(&value) {
            return Ok(value);
        }
        cx.with_buffer(|_, bytes| {
            write_parts(value.as_list()?, bytes).map_err(|fault| fault.at(self.0.span))?;
            Ok(Value::Bytes(bytes[..].into()))
        })
    }
}
