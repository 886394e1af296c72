//! Avro's binary encoding back into values.

use prost::encoding::decode_varint;
use throng_contentmodels::{Text, Value, limits};

use super::{Outline, Shape};

pub fn read(outline: &Outline, bytes: &[u8]) -> Result<Value, String> {
    let mut reader = Reader { outline, rest: bytes, budget: limits::ROUNDS };
    let value = reader.value(outline.root, 0).filter(|_| reader.rest.is_empty());
    value.ok_or_else(|| "it is not Avro of that schema".into())
}

pub(super) fn long(rest: &mut &[u8]) -> Option<i64> {
    decode_varint(rest).ok().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}

struct Reader<'a> {
    outline: &'a Outline,
    rest: &'a [u8],
    /// A few bytes can claim any number of nulls.
    budget: u32,
}

impl<'a> Reader<'a> {
    fn long(&mut self) -> Option<i64> {
        long(&mut self.rest)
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
                // Its size in bytes follows.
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
            Shape::Decimal { scale, size, .. } => {
                let bytes = self.bytes(*size)?;
                let sign = -i128::from(bytes.first().is_some_and(|byte| *byte >= 0x80));
                let units = bytes
                    .iter()
                    .try_fold(sign, |n, b| Some(n.checked_mul(256)? + i128::from(*b)))?;
                match i64::try_from(units) {
                    Ok(whole) if *scale == 0 => Value::Int(whole),
                    _ => Value::Float(format!("{units}e-{scale}").parse().ok()?),
                }
            }
            Shape::Time(unit) => Value::Time(self.long()?.saturating_mul(*unit)),
            Shape::Duration(unit) => Value::Duration(self.long()?.saturating_mul(*unit)),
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
