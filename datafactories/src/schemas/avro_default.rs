//! The defaults of an Avro schema's fields, encoded once when the schema loads.
//!
//! A default is JSON with rules of its own: bytes are a string with one character for each byte,
//! and the default of a union belongs to the first branch that it matches.

use std::collections::HashMap;

use serde_json::Value as Json;
use throng_contentmodels::{Value, limits};

use super::avro_write;
use super::outline::{Outline, Shape};
use super::varint::{write_long, write_sized};

/// The declared default of each field, by the position of its record and its own position there.
pub type Declared = HashMap<(usize, usize), Json>;

/// Gives each field its encoded default. A nullable field that declares none defaults to null.
pub fn fill_in(outline: &mut Outline, declared: &Declared) {
    for record in 0..outline.shapes.len() {
        let Shape::Record(_, fields) = &outline.shapes[record] else { continue };
        let defaults = Vec::from_iter(fields.iter().enumerate().map(|(position, field)| {
            let mut writer = Writer { outline, declared, budget: 100_000, out: Vec::new() };
            let is_union = matches!(outline.shapes[field.shape], Shape::Union(_));
            let default = declared.get(&(record, position)).or(is_union.then_some(&Json::Null))?;
            writer.write(field.shape, default, 0).map(|()| writer.out)
        }));
        if let Shape::Record(_, fields) = &mut outline.shapes[record] {
            fields.iter_mut().zip(defaults).for_each(|(field, default)| field.default = default);
        }
    }
}

struct Writer<'a> {
    outline: &'a Outline,
    declared: &'a Declared,
    /// How many more values may be written. Defaults can refer to each other without end.
    budget: u32,
    out: Vec<u8>,
}

impl Writer<'_> {
    fn write(&mut self, shape: usize, json: &Json, depth: u32) -> Option<()> {
        self.budget = self.budget.checked_sub(1).filter(|_| depth < 2 * limits::VALUE_DEPTH)?;
        let Self { outline, declared, .. } = *self;
        match (&outline.shapes[shape], json) {
            (Shape::Union(branches), _) => {
                let start = self.out.len();
                (0..).zip(branches).find_map(|(number, branch)| {
                    self.out.truncate(start);
                    write_long(number, &mut self.out);
                    self.write(*branch, json, depth + 1)
                })?;
            }
            (Shape::Record(_, fields), Json::Object(given)) => {
                for (position, field) in fields.iter().enumerate() {
                    let json = given.get(field.name.as_str()).or(declared.get(&(shape, position)));
                    self.write(field.shape, json.unwrap_or(&Json::Null), depth + 1)?;
                }
            }
            (Shape::List(item), Json::Array(items)) => {
                write_long(items.len() as i64, &mut self.out);
                items.iter().try_for_each(|json| self.write(*item, json, depth + 1))?;
                self.out.extend((!items.is_empty()).then_some(0));
            }
            (Shape::Map(item), Json::Object(entries)) => {
                write_long(entries.len() as i64, &mut self.out);
                for (name, json) in entries {
                    write_sized(name.as_bytes(), &mut self.out);
                    self.write(*item, json, depth + 1)?;
                }
                self.out.extend((!entries.is_empty()).then_some(0));
            }
            (form @ (Shape::Bytes(_) | Shape::Decimal { .. }), Json::String(text)) => {
                let bytes = text.chars().map(|c| u8::try_from(c).ok()).collect::<Option<_>>()?;
                avro_write::scalar(form, &Value::Bytes(bytes), &mut self.out)?;
            }
            (Shape::Uuid(None), Json::String(text)) => write_sized(text.as_bytes(), &mut self.out),
            (Shape::Decimal { .. }, _) => return None,
            (form, _) => avro_write::scalar(form, &Value::from_json(json.clone()), &mut self.out)?,
        }
        Some(())
    }
}
