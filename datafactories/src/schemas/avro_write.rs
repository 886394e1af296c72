//! Writes values in Avro's binary encoding.
//!
//! `apache-avro` would need each record copied into its own value type first, and it writes a map's
//! entries in a different order on each run.

use throng_contentmodels::{Type, Value, encode, limits};

use super::decimal;
use super::error::EncodeError;
use super::outline::{Field, Outline, Shape};
use super::varint::{put_before, write_long, write_sized};

pub fn write(
    outline: &Outline,
    shape: usize,
    value: &Value,
    out: &mut Vec<u8>,
) -> Result<(), EncodeError> {
    Writer { outline, depth: 0 }.write(shape, value, out)
}

#[derive(Clone, Copy)]
struct Writer<'a> {
    outline: &'a Outline,
    /// How many shapes enclose the one that is being written.
    depth: u32,
}

impl Writer<'_> {
    fn write(self, shape: usize, value: &Value, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        let shape = &self.outline.shapes[shape];
        let inner = Self { depth: self.depth + 1, ..self };
        match (shape, value) {
            _ if self.depth > 4 * limits::VALUE_DEPTH => {
                return Err(EncodeError::new("it is nested too deeply"));
            }
            (Shape::Record(_, wanted), Value::Record(given)) => inner.record(wanted, given, out)?,
            (Shape::Union(branches), _) => inner.union(branches, value, out)?,
            (Shape::List(item), Value::List(items)) => {
                write_long(items.len() as i64, out);
                items.iter().try_for_each(|value| inner.write(*item, value, out))?;
                out.extend((!items.is_empty()).then_some(0));
            }
            (Shape::Map(item), Value::Record(entries)) => {
                write_long(entries.len() as i64, out);
                for (name, value) in entries.iter() {
                    write_sized(name.as_bytes(), out);
                    inner.write(*item, value, out).map_err(|error| error.within(name))?;
                }
                out.extend((!entries.is_empty()).then_some(0));
            }
            _ => scalar(shape, value, out).ok_or_else(|| EncodeError::wanted(shape, value))?,
        }
        Ok(())
    }

    fn record(
        self,
        wanted: &[Field],
        given: &[(throng_contentmodels::Text, Value)],
        out: &mut Vec<u8>,
    ) -> Result<(), EncodeError> {
        // Fields are most often written in the schema's order.
        let in_order =
            given.len() == wanted.len() && given.iter().zip(wanted).all(|((n, _), f)| *n == f.name);
        if !in_order
            && let Some((name, _)) = given.iter().find(|(n, _)| wanted.iter().all(|f| f.name != *n))
        {
            return Err(EncodeError::new("the schema has no such field").within(name));
        }
        for (place, field) in wanted.iter().enumerate() {
            let found = if in_order {
                given.get(place)
            } else {
                given.iter().find(|(n, _)| *n == field.name)
            };
            match (found, &field.default) {
                (Some((_, value)), _) => self
                    .write(field.shape, value, out)
                    .map_err(|error| error.within(&field.name))?,
                (None, Some(default)) => out.extend_from_slice(default),
                (None, None) => {
                    return Err(
                        EncodeError::new("it is missing, and has no default").within(&field.name)
                    );
                }
            }
        }
        Ok(())
    }

    /// Uses the first branch that takes the value as it is, or else the first that can convert it.
    /// Failing both, a record with one field names its branch, as in Avro's JSON encoding.
    fn union(
        self,
        branches: &[usize],
        value: &Value,
        out: &mut Vec<u8>,
    ) -> Result<(), EncodeError> {
        let ty = match value {
            Value::List(_) => Type::list(Type::Any),
            Value::Record(_) => Type::Record(Default::default()),
            scalar => Type::of(scalar),
        };
        let start = out.len();
        let mut first_error = None;
        for is_natural in [true, false] {
            for (number, branch) in (0..).zip(branches) {
                let shape = &self.outline.shapes[*branch];
                if shape.takes(&ty, true) != is_natural
                    || matches!(shape, Shape::Null) != (ty == Type::Null)
                {
                    continue;
                }
                write_long(number, out);
                match self.write(*branch, value, out) {
                    Ok(()) => return Ok(()),
                    Err(error) => drop(first_error.get_or_insert(error)),
                }
                out.truncate(start);
            }
        }
        if let Value::Record(fields) = value
            && let [(name, value)] = &fields[..]
            && let Some((number, branch)) = self.outline.branch_named(branches, name)
        {
            write_long(number, out);
            return self.write(branch, value, out).map_err(|error| error.within(name));
        }
        Err(first_error.unwrap_or_else(|| EncodeError::wanted("one of its union's types", value)))
    }
}

/// Appends a value that has no parts, or gives `None` if it does not fit.
pub fn scalar(shape: &Shape, value: &Value, out: &mut Vec<u8>) -> Option<()> {
    match (shape, value) {
        (Shape::Null, Value::Null) => {}
        (Shape::Bool, Value::Bool(flag)) => out.push(u8::from(*flag)),
        (Shape::Int(range), _) => {
            write_long(value.as_int().ok().filter(|n| range.contains(n))?, out)
        }
        (Shape::Float { is_double }, Value::Int(_) | Value::Float(_) | Value::Duration(_)) => {
            match is_double {
                true => out.extend_from_slice(&value.to_amount()?.to_le_bytes()),
                false => out.extend_from_slice(&to_float32(value.to_amount()?)?.to_le_bytes()),
            }
        }
        (Shape::Text, Value::Text(text)) => write_sized(text.as_bytes(), out),
        (Shape::Text, Value::Time(time)) => {
            let start = out.len();
            encode::time(*time, out);
            put_before(start, out, |length, out| write_long(length as i64, out));
        }
        (Shape::Bytes(size) | Shape::Decimal { size, .. }, Value::Bytes(given)) => {
            bytes(given, *size, out)?
        }
        (Shape::Bytes(size), Value::Text(given)) => bytes(given.as_bytes(), *size, out)?,
        (Shape::Decimal { precision, scale, size }, _) => {
            let units = decimal::encode(value, *precision, *scale)?;
            match size {
                None => write_sized(&units, out),
                Some(size) => {
                    let sign = if units[0] >= 0x80 { 0xff } else { 0 };
                    out.extend(std::iter::repeat_n(sign, size.checked_sub(units.len())?));
                    out.extend_from_slice(&units);
                }
            }
        }
        (Shape::Uuid(binary), Value::Text(text)) => {
            let uuid = apache_avro::Uuid::try_parse(text).ok()?;
            match binary.as_deref() {
                Some(Shape::Bytes(size)) => bytes(uuid.as_bytes(), *size, out)?,
                _ => write_sized(text.as_bytes(), out),
            }
        }
        (Shape::Time(unit), Value::Time(nanos))
        | (Shape::Duration(unit), Value::Duration(nanos)) => {
            write_count(shape, nanos.div_euclid(*unit), out)?
        }
        (Shape::Time(_) | Shape::Duration(_), Value::Int(count)) => {
            write_count(shape, *count, out)?
        }
        (Shape::Enum(symbols), Value::Text(text)) => {
            write_long(symbols.iter().position(|s| s == text)? as i64, out)
        }
        _ => return None,
    }
    Some(())
}

/// The nearest 32-bit float, or `None` if the number is too large for one.
pub fn to_float32(number: f64) -> Option<f32> {
    Some(number as f32).filter(|float| float.is_finite() || !number.is_finite())
}

fn write_count(shape: &Shape, count: i64, out: &mut Vec<u8>) -> Option<()> {
    shape.count_range().contains(&count).then(|| write_long(count, out))
}

fn bytes(given: &[u8], size: Option<usize>, out: &mut Vec<u8>) -> Option<()> {
    match size {
        None => write_sized(given, out),
        Some(size) => out.extend_from_slice(Some(given).filter(|given| given.len() == size)?),
    }
    Some(())
}
