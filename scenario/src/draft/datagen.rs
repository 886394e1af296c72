//! The `arg.properties` with which Confluent's datagen connector narrows the values of an Avro type.

use std::collections::HashMap;

use serde_json::{Map, Value as Json, json};
use throng_datafactories::schemas::{Outline, Shape};

use super::nodes::{constant, expression, letters, literal};
use super::numbers::{Bound, Constraints};

const KEY: &str = "arg.properties";

/// Finds the JSON that defines each shape of the outline, because the outline does not keep
/// attributes.
pub fn definitions<'a>(outline: &Outline, schema: &'a Json) -> HashMap<usize, &'a Json> {
    let mut found = HashMap::new();
    let mut waiting = vec![(outline.root, schema)];
    while let Some((shape, json)) = waiting.pop() {
        if json["type"].is_object() || json["type"].is_array() {
            waiting.push((shape, &json["type"]));
            continue;
        }
        let children = |list: &'a Json| list.as_array().into_iter().flatten();
        match &outline.shapes[shape] {
            // This only refers to a named type, which is defined elsewhere.
            Shape::Record(..) if json.get("fields").is_none() => continue,
            _ if !(json.is_object() || json.is_array()) => continue,
            Shape::Record(_, fields) => {
                let types = children(&json["fields"]).map(|field| &field["type"]);
                waiting.extend(fields.iter().map(|field| field.shape).zip(types));
            }
            Shape::Union(branches) => waiting.extend(branches.iter().copied().zip(children(json))),
            Shape::List(item) => waiting.push((*item, &json["items"])),
            Shape::Map(item) => waiting.push((*item, &json["values"])),
            _ => {}
        }
        found.insert(shape, json);
    }
    found
}

/// The properties of one type. Each is removed once a tree meets it, so the rest are left out.
pub struct Properties(Map<String, Json>);

impl Properties {
    pub fn of(definition: &Json) -> Self {
        Self(definition[KEY].as_object().cloned().unwrap_or_default())
    }

    pub fn left_out(&self) -> impl Iterator<Item = String> {
        self.0.keys().map(|name| format!("`{KEY}.{name}`"))
    }

    fn take<T>(&mut self, name: &str, read: impl FnOnce(&Json) -> Option<T>) -> Option<T> {
        let value = read(self.0.get(name)?)?;
        self.0.shift_remove(name);
        Some(value)
    }

    /// Returns the least and the greatest length, both inclusive. In the schema, `max` is
    /// exclusive.
    pub fn length(&mut self) -> Option<(u64, u64)> {
        self.take("length", |length| {
            if let Some(exactly) = length.as_u64() {
                return Some((exactly, exactly));
            }
            let least = length.as_object()?.get("min").map_or(Some(0), Json::as_u64)?;
            let end = length.get("max").map_or(least.checked_add(8), Json::as_u64)?;
            (least < end).then(|| (least, end - 1))
        })
    }

    /// A tree in place of the usual one for the shape, if the properties ask for one.
    pub fn tree(&mut self, shape: &Shape) -> Option<Json> {
        let is_binary = matches!(shape, Shape::Bytes(_) | Shape::Decimal { .. });
        let options = self.take("options", |options| {
            let options = options.as_array().filter(|all| !all.is_empty() && !is_binary)?;
            Some(json!({ "choice": Vec::from_iter(options.iter().map(literal)) }))
        });
        options.or_else(|| match shape {
            Shape::Bool => (self
                .take("odds", |odds| Some(format!("chance({:?})", odds.as_f64()?))))
            .or_else(|| {
                let first = self.take("iteration", |iteration| iteration["start"].as_bool())?;
                Some(format!("index % 2 == {}", u8::from(!first)))
            })
            .map(expression),
            Shape::Int(_) | Shape::Time(_) | Shape::Duration(_) | Shape::Float { .. } => {
                let is_whole = !matches!(shape, Shape::Float { .. });
                (self.take("iteration", iteration))
                    .or_else(|| self.take("range", |bounds| range(bounds, is_whole)))
            }
            Shape::Decimal { scale, .. } => self.take("range", |bounds| {
                let step = format!("1e-{}", scale.min(&2)).parse().ok()?;
                Some(Constraints { multiple_of: vec![step], ..constraints(bounds)? }.grid()?.tree())
            }),
            Shape::Text => match self.take("iteration", iteration) {
                Some(number) => Some(json!({ "concat": [number] })),
                None => self.length().map(|(least, most)| letters(draw(least, most))),
            },
            Shape::Bytes(None) => self
                .length()
                .map(|(least, most)| expression(format!("bytes(int({least}, {most}))"))),
            _ => None,
        })
    }

    /// Puts any `prefix` and `suffix` around a tree of text.
    pub fn affix(&mut self, text: Json) -> Json {
        let [prefix, suffix] =
            ["prefix", "suffix"].map(|name| self.take(name, |affix| affix.as_str().map(constant)));
        if prefix.is_none() && suffix.is_none() {
            return text;
        }
        json!({ "concat": Vec::from_iter([prefix, Some(text), suffix].into_iter().flatten()) })
    }
}

fn draw(least: u64, most: u64) -> Json {
    expression(format!("int({least}, {most})"))
}

/// `min` is included, and `max` is not.
fn constraints(bounds: &Json) -> Option<Constraints> {
    let bound = |key: &str, is_exclusive| {
        Vec::from_iter(bounds[key].as_f64().map(|value| Bound { value, is_exclusive }))
    };
    let lower = bound("min", false);
    let upper = bound("max", true);
    (lower.len() + upper.len() > 0).then(|| Constraints { lower, upper, multiple_of: Vec::new() })
}

fn range(bounds: &Json, is_whole: bool) -> Option<Json> {
    let multiple_of = Vec::from_iter(is_whole.then_some(1.0));
    Some(Constraints { multiple_of, ..constraints(bounds)? }.grid()?.tree())
}

/// Counts from `initial` in steps, and goes back to `start` on reaching `restart`.
fn iteration(settings: &Json) -> Option<Json> {
    let optional =
        |key: &str| settings.get(key).map_or(Some(None), |value| value.as_i64().map(Some));
    let start = settings["start"].as_i64()?;
    let restart = optional("restart")?;
    let initial = optional("initial")?.unwrap_or(start);
    let step = optional("step")?.unwrap_or(if restart.is_some_and(|r| r < start) { -1 } else { 1 });
    let sign = if step < 0 { '-' } else { '+' };
    let stride = step.unsigned_abs();
    Some(expression(match restart {
        None => format!("{initial} {sign} {stride} * index"),
        Some(restart) if restart == start || (restart < start) != (step < 0) => return None,
        Some(restart) => {
            let offset = initial.abs_diff(start);
            let period = restart.abs_diff(start);
            format!("{start} {sign} ({offset} + {stride} * index) % {period}")
        }
    }))
}
