//! Reads Avro's binary encoding back into values.
//!
//! `apache-avro` can read it too, but only into its own value type, which would be copied again for
//! each record. Its limit on allocation is also one setting for the whole process, whereas an
//! observer must bound the work that each damaged record can cause.

use throng_contentmodels::{Text, Value, limits};

use super::decimal;
use super::error::DecodeError;
use super::outline::{Outline, Shape};
use super::varint::read_long;

pub fn read(outline: &Outline, bytes: &[u8]) -> Result<Value, DecodeError> {
    let mut reader = Reader { outline, rest: bytes, budget: limits::ROUNDS };
    let value = reader.value(outline.root, 0).filter(|_| reader.rest.is_empty());
    value.ok_or(DecodeError::Avro)
}

struct Reader<'a> {
    outline: &'a Outline,
    rest: &'a [u8],
    /// How many more values may be read. Without it, a few bytes could claim any number of nulls.
    budget: u32,
}

impl<'a> Reader<'a> {
    fn long(&mut self) -> Option<i64> {
        read_long(&mut self.rest)
    }

    fn bytes(&mut self, size: Option<usize>) -> Option<&'a [u8]> {
        let size = size.or_else(|| self.long()?.try_into().ok())?;
        self.rest.split_off(..size)
    }

    fn text(&mut self) -> Option<Text> {
        str::from_utf8(self.bytes(None)?).ok().map(Text::new)
    }

    fn blocks<T>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        loop {
            let count = self.long()?;
            match count {
                0 => return Some(items),
                // A negative count is followed by the block's size in bytes.
                ..0 => drop(self.long()?),
                _ => {}
            }
            for _ in 0..count.unsigned_abs() {
                items.push(item(self)?);
            }
        }
    }

    fn value(&mut self, shape: usize, depth: u32) -> Option<Value> {
        self.budget = self.budget.checked_sub(1).filter(|_| depth < 2 * limits::VALUE_DEPTH)?;
        Some(match &self.outline.shapes[shape] {
            Shape::Null => Value::Null,
            Shape::Bool => Value::Bool(self.bytes(Some(1))? != [0]),
            Shape::Int(_) => Value::Int(self.long()?),
            Shape::Float { is_double: true } => {
                Value::Float(f64::from_le_bytes(self.bytes(Some(8))?.try_into().ok()?))
            }
            Shape::Float { .. } => {
                Value::Float(f32::from_le_bytes(self.bytes(Some(4))?.try_into().ok()?).into())
            }
            Shape::Text | Shape::Uuid(None) => Value::Text(self.text()?),
            Shape::Uuid(Some(binary)) => {
                let bytes =
                    self.bytes(if let Shape::Bytes(size) = **binary { size } else { None })?;
                Value::text(apache_avro::Uuid::from_slice(bytes).ok()?.to_string())
            }
            Shape::Bytes(size) => Value::Bytes(self.bytes(*size)?.into()),
            Shape::Decimal { scale, size, .. } => decimal::decode(self.bytes(*size)?, *scale)?,
            // A count that is too large for nanoseconds stays a count, so that it stays distinct.
            Shape::Time(unit) => {
                let count = self.long()?;
                count.checked_mul(*unit).map_or(Value::Int(count), Value::Time)
            }
            Shape::Duration(unit) => {
                let count = self.long()?;
                count.checked_mul(*unit).map_or(Value::Int(count), Value::Duration)
            }
            Shape::Enum(symbols) => Value::Text(symbols.get(self.long()? as usize)?.clone()),
            Shape::List(item) => Value::list(self.blocks(|this| this.value(*item, depth + 1))?),
            Shape::Map(item) => Value::record(
                self.blocks(|this| Some((this.text()?, this.value(*item, depth + 1)?)))?,
            ),
            Shape::Record(_, fields) => {
                let fields =
                    fields.iter().map(|f| Some((f.name.clone(), self.value(f.shape, depth + 1)?)));
                Value::record(fields.collect::<Option<_>>()?)
            }
            Shape::Union(branches) => {
                let branch = *branches.get(self.long()? as usize)?;
                self.value(branch, depth + 1)?
            }
        })
    }
}
