//! An Avro schema's text as an outline.

use std::collections::HashMap;

use apache_avro::Schema;
use apache_avro::schema::{InnerDecimalSchema, Name, RecordField, UuidSchema};
use throng_contentmodels::units::{MILLISECOND, SECOND};
use throng_contentmodels::{Text, Value};

use super::{Field, Outline, Shape};

/// What an `i128` holds.
const DECIMAL_DIGITS: usize = 38;

pub fn outline(text: &str) -> Result<Outline, String> {
    let json: serde_json::Value =
        serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"))?;
    let schema = Schema::parse(json).map_err(|error| error.to_string())?;
    let mut lowering = Lowering::default();
    lowering.outline.root = lowering.add(&schema)?;
    Ok(lowering.outline)
}

#[derive(Default)]
struct Lowering {
    outline: Outline,
    named: HashMap<Name, usize>,
}

impl Lowering {
    fn add(&mut self, schema: &Schema) -> Result<usize, String> {
        if let Schema::Ref { name } = schema {
            return self.named.get(name).copied().ok_or_else(|| format!("`{name}` is not defined"));
        }
        // Its place is taken first, since its fields may name it.
        let place = self.outline.add(Shape::Null);
        self.named.extend(schema.name().map(|name| (name.clone(), place)));
        self.outline.shapes[place] = match schema {
            Schema::Null | Schema::Ref { .. } => Shape::Null,
            Schema::Boolean => Shape::Bool,
            Schema::Int => Shape::INT,
            Schema::Long => Shape::LONG,
            Schema::Float | Schema::Double => {
                Shape::Float { is_double: matches!(schema, Schema::Double) }
            }
            Schema::String => Shape::Text,
            Schema::Bytes | Schema::BigDecimal => Shape::Bytes(None),
            Schema::Fixed(fixed) | Schema::Duration(fixed) => Shape::Bytes(Some(fixed.size)),
            Schema::Decimal(decimal) if decimal.precision.get() > DECIMAL_DIGITS => {
                return Err(format!("a decimal has over the limit of {DECIMAL_DIGITS} digits"));
            }
            Schema::Decimal(decimal) => Shape::Decimal {
                precision: decimal.precision.get() as u32,
                scale: decimal.scale as u32,
                size: if let InnerDecimalSchema::Fixed(fixed) = &decimal.inner {
                    Some(fixed.size)
                } else {
                    None
                },
            },
            Schema::Uuid(UuidSchema::String) => Shape::Uuid(None),
            Schema::Uuid(UuidSchema::Bytes) => Shape::Uuid(Some(Shape::Bytes(None).into())),
            Schema::Uuid(UuidSchema::Fixed(_)) => Shape::Uuid(Some(Shape::Bytes(Some(16)).into())),
            Schema::Date => Shape::Time(86_400 * SECOND),
            Schema::TimestampMillis | Schema::LocalTimestampMillis => Shape::Time(MILLISECOND),
            Schema::TimestampMicros | Schema::LocalTimestampMicros => Shape::Time(1000),
            Schema::TimestampNanos | Schema::LocalTimestampNanos => Shape::Time(1),
            Schema::TimeMillis => Shape::Duration(MILLISECOND),
            Schema::TimeMicros => Shape::Duration(1000),
            Schema::Enum(choice) => Shape::Enum(choice.symbols.iter().map(Text::new).collect()),
            Schema::Array(array) => Shape::List(self.add(&array.items)?),
            Schema::Map(map) => Shape::Map(self.add(&map.types)?),
            Schema::Union(union) => Shape::Union(
                union.variants().iter().map(|v| self.add(v)).collect::<Result<_, _>>()?,
            ),
            Schema::Record(record) => {
                let fields = record.fields.iter().map(|field| self.field(field));
                Shape::Record(record.name.name().into(), fields.collect::<Result<_, _>>()?)
            }
        };
        Ok(place)
    }

    fn field(&mut self, field: &RecordField) -> Result<Field, String> {
        let shape = self.add(&field.schema)?;
        let shapes = &self.outline.shapes;
        let branches =
            if let Shape::Union(branches) = &shapes[shape] { &branches[..] } else { &[shape] };
        let default = match (
            field.default.clone().map(Value::from_json),
            branches.first().map(|b| &shapes[*b]),
        ) {
            // The default of bytes is text, with a character for each.
            (Some(Value::Text(text)), Some(Shape::Bytes(_) | Shape::Decimal { .. })) => {
                Some(Value::Bytes(text.chars().map(|c| c as u8).collect()))
            }
            (None, _) => {
                branches.iter().any(|b| matches!(shapes[*b], Shape::Null)).then_some(Value::Null)
            }
            (default, _) => default,
        };
        Ok(Field { name: Text::new(&field.name), shape, default, is_alternative: false })
    }
}
