//! Values in Avro's binary encoding.

use prost::encoding::encode_varint;
use throng_contentmodels::{Type, Value, encode, limits};

use super::{Field, Misfit, Outline, Shape, put_before};

pub fn long(number: i64, out: &mut Vec<u8>) {
    encode_varint(((number << 1) ^ (number >> 63)) as u64, out);
}

pub fn sized(bytes: &[u8], out: &mut Vec<u8>) {
    long(bytes.len() as i64, out);
    out.extend_from_slice(bytes);
}

pub fn write(
    outline: &Outline,
    shape: usize,
    value: &Value,
    out: &mut Vec<u8>,
) -> Result<(), Misfit> {
    Writer { outline, depth: 0 }.write(shape, value, out)
}

#[derive(Clone, Copy)]
struct Writer<'a> {
    outline: &'a Outline,
    /// Defaults could otherwise lead on for ever.
    depth: u32,
}

impl Writer<'_> {
    fn write(self, shape: usize, value: &Value, out: &mut Vec<u8>) -> Result<(), Misfit> {
        let (shape, inner) = (&self.outline.shapes[shape], Self { depth: self.depth + 1, ..self });
        match (shape, value) {
            _ if self.depth > 4 * limits::VALUE_DEPTH => {
                return Err(Misfit::new("it is nested too deeply"));
            }
            (Shape::Record(_, wanted), Value::Record(given)) => inner.record(wanted, given, out)?,
            (Shape::Union(branches), _) => inner.union(branches, value, out)?,
            (Shape::List(item), Value::List(items)) => {
                long(items.len() as i64, out);
                items.iter().try_for_each(|value| inner.write(*item, value, out))?;
                out.extend((!items.is_empty()).then_some(0));
            }
            (Shape::Map(item), Value::Record(entries)) => {
                long(entries.len() as i64, out);
                for (name, value) in entries.iter() {
                    sized(name.as_bytes(), out);
                    inner.write(*item, value, out).map_err(|misfit| misfit.within(name))?;
                }
                out.extend((!entries.is_empty()).then_some(0));
            }
            _ => scalar(shape, value, out).ok_or_else(|| Misfit::wanted(shape, value))?,
        }
        Ok(())
    }

    fn record(
        self,
        wanted: &[Field],
        given: &[(throng_contentmodels::Text, Value)],
        out: &mut Vec<u8>,
    ) -> Result<(), Misfit> {
        // They are most often written in the schema's order.
        let in_order =
            given.len() == wanted.len() && given.iter().zip(wanted).all(|((n, _), f)| *n == f.name);
        if !in_order
            && let Some((name, _)) = given.iter().find(|(n, _)| wanted.iter().all(|f| f.name != *n))
        {
            return Err(Misfit::new("the schema has no such field").within(name));
        }
        for (place, field) in wanted.iter().enumerate() {
            let found = if in_order {
                given.get(place)
            } else {
                given.iter().find(|(n, _)| *n == field.name)
            };
            let value = found.map(|(_, value)| value).or(field.default.as_ref());
            let value = value.ok_or_else(|| Misfit::new("it is missing, and has no default"));
            value
                .and_then(|value| self.write(field.shape, value, out))
                .map_err(|m| m.within(&field.name))?;
        }
        Ok(())
    }

    /// The first branch that takes the value as it is, or else the first that can convert it.
    fn union(self, branches: &[usize], value: &Value, out: &mut Vec<u8>) -> Result<(), Misfit> {
        let ty = match value {
            Value::List(_) => Type::list(Type::Any),
            Value::Record(_) => Type::Record(Default::default()),
            scalar => Type::of(scalar),
        };
        let (start, mut first_misfit) = (out.len(), None);
        for is_natural in [true, false] {
            for (number, branch) in (0..).zip(branches) {
                let shape = &self.outline.shapes[*branch];
                if shape.takes(&ty, true) != is_natural
                    || matches!(shape, Shape::Null) != (ty == Type::Null)
                {
                    continue;
                }
                long(number, out);
                match self.write(*branch, value, out) {
                    Ok(()) => return Ok(()),
                    Err(misfit) => drop(first_misfit.get_or_insert(misfit)),
                }
                out.truncate(start);
            }
        }
        Err(first_misfit.unwrap_or_else(|| Misfit::wanted("one of its union's types", value)))
    }
}

fn scalar(shape: &Shape, value: &Value, out: &mut Vec<u8>) -> Option<()> {
    match (shape, value) {
        (Shape::Null, Value::Null) => {}
        (Shape::Bool, Value::Bool(flag)) => out.push(u8::from(*flag)),
        (Shape::Int(range), _) => long(value.as_int().ok().filter(|n| range.contains(n))?, out),
        (Shape::Float { is_double }, Value::Int(_) | Value::Float(_) | Value::Duration(_)) => {
            match is_double {
                true => out.extend_from_slice(&value.to_amount()?.to_le_bytes()),
                false => out.extend_from_slice(&(value.to_amount()? as f32).to_le_bytes()),
            }
        }
        (Shape::Text, Value::Text(text)) => sized(text.as_bytes(), out),
        (Shape::Text, Value::Time(time)) => {
            let start = out.len();
            encode::time(*time, out);
            put_before(start, out, |length, out| long(length as i64, out));
        }
        (Shape::Bytes(size) | Shape::Decimal { size, .. }, Value::Bytes(given)) => {
            bytes(given, *size, out)?
        }
        (Shape::Bytes(size), Value::Text(given)) => bytes(given.as_bytes(), *size, out)?,
        (Shape::Decimal { precision, scale, size }, _) => {
            let units = unscaled(value, *scale)
                .filter(|units| units.unsigned_abs() < 10u128.pow(*precision))?;
            let needed = (136 - (units ^ (units >> 127)).leading_zeros() as usize) / 8;
            let (length, sign) = (size.unwrap_or(needed), (units >> 127) as u8);
            size.is_none().then(|| long(length as i64, out));
            out.extend(std::iter::repeat_n(sign, length.checked_sub(needed)?));
            out.extend_from_slice(&units.to_be_bytes()[16 - needed..]);
        }
        (Shape::Uuid(binary), Value::Text(text)) => {
            let uuid = apache_avro::Uuid::try_parse(text).ok()?;
            match binary.as_deref() {
                Some(Shape::Bytes(size)) => bytes(uuid.as_bytes(), *size, out)?,
                _ => sized(text.as_bytes(), out),
            }
        }
        (Shape::Time(unit), Value::Time(nanos))
        | (Shape::Duration(unit), Value::Duration(nanos)) => long(nanos.div_euclid(*unit), out),
        (Shape::Time(_) | Shape::Duration(_), Value::Int(units)) => long(*units, out),
        (Shape::Enum(symbols), Value::Text(text)) => {
            long(symbols.iter().position(|s| s == text)? as i64, out)
        }
        _ => return None,
    }
    Some(())
}

fn bytes(given: &[u8], size: Option<usize>, out: &mut Vec<u8>) -> Option<()> {
    match size {
        None => sized(given, out),
        Some(size) => out.extend_from_slice(Some(given).filter(|given| given.len() == size)?),
    }
    Some(())
}

/// The value in units of its last decimal place. Text is exact; a float is rounded to `scale`.
fn unscaled(value: &Value, scale: u32) -> Option<i128> {
    let text = match value {
        Value::Int(whole) => return i128::from(*whole).checked_mul(10i128.checked_pow(scale)?),
        Value::Float(number) => {
            // Its shortest spelling is what was meant: 0.1, not 0.1000000000000000055.
            let shortest = number.to_string();
            let decimals = shortest.split_once('.').map_or(0, |(_, decimals)| decimals.len());
            if decimals <= scale as usize {
                shortest
            } else {
                format!("{number:.0$}", scale as usize)
            }
        }
        Value::Text(text) => text.to_string(),
        _ => return None,
    };
    let (whole, decimals) = text.split_once('.').unwrap_or((&text, ""));
    let zeros = scale.checked_sub(decimals.len() as u32)?;
    format!("{whole}{decimals}").parse::<i128>().ok()?.checked_mul(10i128.checked_pow(zeros)?)
}
