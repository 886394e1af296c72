//! Drafts a tree for an Avro or Protobuf schema.

use std::collections::HashMap;

use serde_json::{Map, Value as Json, json};
use throng_datafactories::schemas::{Field, Hint, Outline, Shape};

use super::datagen::{self, Properties};
use super::nodes::{child_path, expression, list_of, text_for};
use super::omissions::{DEPTH, NODES, Omissions};

/// The most text that a map of several entries takes in a draft.
const MAP_BYTES: u64 = 10_000;

/// Drafts the tree of a record. `avro` is the schema's JSON, if it is an Avro schema. Returns
/// `None` if every record would have to contain itself.
pub fn tree(outline: &Outline, avro: Option<&Json>, omissions: &mut Omissions) -> Option<Json> {
    let definitions = avro.map(|schema| datagen::definitions(outline, schema)).unwrap_or_default();
    let mut hints = HashMap::<_, Vec<_>>::new();
    outline.hints.iter().for_each(|(shape, hint)| hints.entry(*shape).or_default().push(hint));
    Drafter { outline, definitions, hints, omissions, within: Vec::new(), nodes: 0 }
        .tree(outline.root, "")
}

struct Drafter<'a> {
    outline: &'a Outline,
    /// Both maps are keyed by the index of a shape in the outline.
    definitions: HashMap<usize, &'a Json>,
    hints: HashMap<usize, Vec<&'a Hint>>,
    omissions: &'a mut Omissions,
    /// The records that are being drafted.
    within: Vec<usize>,
    nodes: usize,
}

impl<'a> Drafter<'a> {
    /// Drafts one shape. Returns `None` for a record that would have to contain itself.
    fn tree(&mut self, shape: usize, path: &str) -> Option<Json> {
        self.nodes += 1;
        let form = &self.outline.shapes[shape];
        let mut properties = Properties::of(self.definition(shape));
        let mut tree = (properties.tree(form))
            .or_else(|| self.special(shape, path))
            .or_else(|| self.usual(shape, path, &mut properties))?;
        if matches!(form, Shape::Text) {
            tree = properties.affix(tree);
        }
        properties.left_out().for_each(|property| self.omissions.add(path, property));
        Some(tree)
    }

    fn definition(&self, shape: usize) -> &'a Json {
        self.definitions.get(&shape).copied().unwrap_or(&Json::Null)
    }

    fn hints(&self, shape: usize) -> Vec<&'a Hint> {
        self.hints.get(&shape).cloned().unwrap_or_default()
    }

    /// A tree for a type that has rules beyond its shape. Rules that are not known are named.
    fn special(&mut self, shape: usize, path: &str) -> Option<Json> {
        let is_understood = matches!(
            self.outline.shapes[shape],
            Shape::Decimal { .. } | Shape::Uuid(_) | Shape::Time(_) | Shape::Duration(_)
        );
        match self.definition(shape)["logicalType"].as_str().filter(|_| !is_understood) {
            // Any 12 bytes are a duration.
            None | Some("duration") => {}
            // The length of the unscaled value, that value, and a scale of 2.
            Some("big-decimal") => {
                return Some(
                    json!({ "pack": [{ "u8": 2 }, { "u8": "${int(1, 127)}" }, { "u8": 4 }] }),
                );
            }
            Some(other) => self.omissions.add(path, format!("`logicalType: {other}`")),
        }
        for hint in self.hints(shape) {
            match hint {
                Hint::CommonType(name) => match name.strip_prefix("google.protobuf.") {
                    Some("Any") => return Some(packed_text(text_for("text"))),
                    Some("FieldMask") => {
                        return Some(json!({ "record": { "paths": { "list": [] } } }));
                    }
                    Some("Struct" | "Value" | "ListValue" | "Empty") => {}
                    _ => self.omissions.add(path, format!("the rules of `{name}`")),
                },
                Hint::FieldOption(field, option) => {
                    self.omissions.add(&child_path(path, field), format!("the option `({option})`"))
                }
                Hint::BooleanKeys => {}
            }
        }
        None
    }

    fn usual(&mut self, shape: usize, path: &str, properties: &mut Properties) -> Option<Json> {
        let outline = self.outline;
        Some(match &outline.shapes[shape] {
            Shape::Null => Json::Null,
            Shape::Bool => expression("chance(0.5)"),
            Shape::Int(_) => expression("int(1, 1000)"),
            Shape::Float { .. } => expression("round(lognormal(3, 1), 2)"),
            Shape::Text => text_for(path),
            Shape::Bytes(size) => expression(format!("bytes({})", size.unwrap_or(16))),
            Shape::Decimal { precision, scale, .. } => {
                let most = 10f64.powi(precision.saturating_sub(*scale).min(3) as i32) * 0.9;
                expression(format!("round(uniform(0, {most}), {})", scale.min(&2)))
            }
            Shape::Uuid(_) => expression("uuid()"),
            Shape::Time(_) => expression("now"),
            Shape::Duration(_) => expression("uniform(1s, 1h)"),
            Shape::Enum(symbols) => json!({ "choice": symbols }),
            Shape::List(item) => {
                let item = self.tree(*item, &format!("{path}[]"));
                let (least, most) =
                    item.as_ref().and_then(|_| properties.length()).unwrap_or((1, 3));
                list_of(item, least, most)
            }
            Shape::Map(item) => {
                let Some(item) = self.tree(*item, &format!("{path}[]")) else {
                    return Some(json!({ "record": {} }));
                };
                let entries = properties.length().map_or(1, |(least, most)| least.max(most.min(1)));
                // Each entry is written out, so maps within maps could grow without bound.
                let fits = entries <= 1
                    || entries.saturating_mul(item.to_string().len() as u64) <= MAP_BYTES;
                if !fits {
                    self.omissions.add(path, "`arg.properties.length`");
                }
                let is_boolean =
                    self.hints(shape).iter().any(|hint| matches!(hint, Hint::BooleanKeys));
                // A number suits keys of every other type.
                let key = |number: u64| if is_boolean { "true".into() } else { number.to_string() };
                let entries = if fits { entries } else { 1 };
                json!({ "record": Map::from_iter((1..=entries).map(|n| (key(n), item.clone()))) })
            }
            Shape::Union(branches) => {
                let is_null = |branch: &&usize| matches!(outline.shapes[**branch], Shape::Null);
                let (nulls, others): (Vec<_>, Vec<_>) = branches.iter().partition(is_null);
                others.into_iter().chain(nulls).find_map(|branch: usize| self.tree(branch, path))?
            }
            Shape::Record(_, fields) => self.record(shape, fields, path)?,
        })
    }

    fn record(&mut self, shape: usize, fields: &[Field], path: &str) -> Option<Json> {
        if self.within.contains(&shape) || self.within.len() > DEPTH || self.nodes > NODES {
            return None;
        }
        for field in self.definition(shape)["fields"].as_array().into_iter().flatten() {
            let path = child_path(path, field["name"].as_str().unwrap_or_default());
            for property in Properties::of(field).left_out() {
                self.omissions.add(&path, format!("{property}, which stands beside its `type`"));
            }
        }
        self.within.push(shape);
        let fields = fields.iter().filter(|field| !field.is_alternative).map(|field| {
            Some((field.name.to_string(), self.tree(field.shape, &child_path(path, &field.name))?))
        });
        let fields = fields.collect::<Option<Map<_, _>>>();
        self.within.pop();
        Some(json!({ "record": fields? }))
    }
}

/// A `google.protobuf.Any` that holds a `StringValue`, whose text is under 128 bytes long.
fn packed_text(text: Json) -> Json {
    json!({ "record": {
        "type_url": "type.googleapis.com/google.protobuf.StringValue",
        "value": { "pack": [{ "u8": 10 }, { "prefixed": { "length": "u8", "of": text } }] },
    } })
}
