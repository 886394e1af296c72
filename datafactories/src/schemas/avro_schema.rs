//! Parses an Avro schema, and lowers it to an outline.

use std::collections::HashMap;

use apache_avro::Schema;
use apache_avro::schema::{InnerDecimalSchema, Name, RecordField, UuidSchema};
use serde_json::{Value as Json, json};
use throng_contentmodels::Text;
use throng_contentmodels::units::MILLISECOND;

use super::error::SchemaError;
use super::outline::{DAY, Field, Outline, Shape};
use super::source_file::SourceFile;
use super::{avro_default, decimal};

/// Lowers the last of `files`, which may use the types that the others define.
pub fn outline(files: &[SourceFile]) -> Result<Outline, SchemaError> {
    let mut lowering = Lowering::default();
    if let [only] = files {
        lowering.outline.root = lowering.add(&Schema::parse(serde_json::from_str(&only.text)?)?)?;
    } else {
        // As the fields of one record, each file sees the types of those before it.
        let mut fields = Vec::new();
        for position in in_order_of_use(files) {
            let schema: Json = serde_json::from_str(&files[position].text)?;
            fields.push(json!({ "name": format!("file{position}"), "type": schema }));
        }
        let all = json!({ "type": "record", "name": "ThrongSchemaFiles", "fields": fields });
        if let Schema::Record(all) = Schema::parse(all)? {
            for field in &all.fields {
                lowering.outline.root = lowering.add(&field.schema)?;
            }
        }
    }
    avro_default::fill_in(&mut lowering.outline, &lowering.defaults);
    Ok(lowering.outline)
}

/// The positions of the last file and of all that it needs, each after those that it imports.
fn in_order_of_use(files: &[SourceFile]) -> Vec<usize> {
    fn visit(files: &[SourceFile], position: usize, seen: &mut [bool], order: &mut Vec<usize>) {
        if std::mem::replace(&mut seen[position], true) {
            return;
        }
        for import in &files[position].imports {
            if let Some(imported) = files.iter().position(|file| file.name == *import) {
                visit(files, imported, seen, order);
            }
        }
        order.push(position);
    }
    let mut order = Vec::new();
    if let Some(last) = files.len().checked_sub(1) {
        visit(files, last, &mut vec![false; files.len()], &mut order);
    }
    order
}

#[derive(Default)]
struct Lowering {
    outline: Outline,
    named: HashMap<Name, usize>,
    defaults: avro_default::Declared,
}

impl Lowering {
    fn add(&mut self, schema: &Schema) -> Result<usize, SchemaError> {
        if let Schema::Ref { name } = schema {
            return self
                .named
                .get(name)
                .copied()
                .ok_or_else(|| SchemaError::UndefinedName(name.to_string()));
        }
        // The type gets its position before it is lowered, since its own fields may refer to it.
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
            Schema::Decimal(decimal) if decimal.precision.get() > decimal::MAX_DIGITS => {
                return Err(SchemaError::DecimalTooLong { limit: decimal::MAX_DIGITS });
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
            Schema::Date => Shape::Time(DAY),
            Schema::TimestampMillis | Schema::LocalTimestampMillis => Shape::Time(MILLISECOND),
            Schema::TimestampMicros | Schema::LocalTimestampMicros => Shape::Time(1000),
            Schema::TimestampNanos | Schema::LocalTimestampNanos => Shape::Time(1),
            Schema::TimeMillis => Shape::Duration(MILLISECOND),
            Schema::TimeMicros => Shape::Duration(1000),
            Schema::Enum(choice) => Shape::Enum(choice.symbols.iter().map(Text::new).collect()),
            Schema::Array(array) => Shape::List(self.add(&array.items)?),
            Schema::Map(map) => Shape::Map(self.add(&map.types)?),
            Schema::Union(union) => {
                let mut branches = Vec::new();
                for variant in union.variants() {
                    let branch = self.add(variant)?;
                    self.outline.type_names.insert(branch, type_name(variant));
                    branches.push(branch);
                }
                Shape::Union(branches)
            }
            Schema::Record(record) => {
                let fields = record.fields.iter().enumerate();
                let fields = fields.map(|(position, field)| self.field((place, position), field));
                Shape::Record(record.name.name().into(), fields.collect::<Result<_, _>>()?)
            }
        };
        Ok(place)
    }

    fn field(&mut self, key: (usize, usize), field: &RecordField) -> Result<Field, SchemaError> {
        let shape = self.add(&field.schema)?;
        self.defaults.extend(field.default.clone().map(|default| (key, default)));
        Ok(Field { name: Text::new(&field.name), shape, default: None, is_alternative: false })
    }
}

/// The name of a type in Avro's JSON encoding of unions. A logical type goes by its underlying one.
fn type_name(schema: &Schema) -> String {
    if let Some(name) = schema.name() {
        return name.to_string();
    }
    let json = serde_json::to_value(schema).unwrap_or_default();
    json.as_str().or(json["type"].as_str()).unwrap_or_default().into()
}
