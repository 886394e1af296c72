//! A first scenario for records of a given schema.

mod json_schema;

use serde_json::{Map, Value as Json, json};
use throng_datafactories::schemas::{Outline, Shape};

use crate::recipe::OnDisk;
use crate::schemas;

/// Types that hold each other many times over would otherwise make a draft without end.
const NODES: usize = 5000;
const DEPTH: usize = 12;

/// The scenario's text. It names the schema as `path`.
pub fn draft(path: &str, name: &str, message: Option<&str>) -> Result<String, String> {
    let mut read = |path: &str| schemas::text_of(&OnDisk { name: path.into(), path: path.into() });
    let (text, lower) = (read(path)?, path.to_lowercase());
    let as_json = serde_json::from_str::<Json>(&text).ok();
    let is_avro = lower.ends_with(".avsc")
        || as_json.as_ref().is_some_and(|schema| schema["fields"].is_array());
    let (mut output, tree) = if is_avro || lower.ends_with(".proto") {
        let outline = schemas::load(path, is_avro, message, &mut read)?.outline;
        let (format, ending) = if is_avro { ("avro", "avro") } else { ("protobuf", "pb") };
        let output = json!({ "to": format!("file:{name}.{ending}"), "format": format, "schema": constant(path) });
        (output, Drafter { outline: &outline, within: Vec::new(), nodes: 0 }.tree(outline.root, ""))
    } else {
        let schema = serde_json::from_str(&text)
            .map_err(|error| format!("it is not JSON, nor named `.proto`: {error}"))?;
        (json!({ "to": format!("file:{name}.jsonl") }), json_schema::tree(&schema)?)
    };
    if let Some(message) = message.filter(|_| output["format"] == "protobuf") {
        output["message"] = constant(message);
    }
    let tree =
        tree.ok_or(format!("no record of under {NODES} fields and {DEPTH} levels fits it"))?;
    let mut text = String::from(
        "# A draft: make the values like your own, and point `to` at your system.\nversion: 1\nduration: 10s\noutputs:\n  records:",
    );
    write_yaml(&output, 4, &mut text);
    text += "load:\n  users:\n    rate: 100/s\n    do:\n      - emit:\n          output: records\n          value:";
    write_yaml(&tree, 12, &mut text);
    Ok(text)
}

/// Goes on after a key's colon. What is short stays on that line, as JSON.
fn write_yaml(value: &Json, indent: usize, out: &mut String) {
    let is_long = |map: &&Map<_, _>| {
        value.to_string().len() > 60 || map.contains_key("record") || map.contains_key("to")
    };
    let Some(map) = value.as_object().filter(is_long) else {
        return *out += &format!(" {value}\n");
    };
    out.push('\n');
    for (key, value) in map {
        let is_plain = key.starts_with(char::is_alphabetic)
            && key.chars().all(|c| c.is_alphanumeric() || c == '_');
        *out += &format!(
            "{:indent$}{}:",
            "",
            if is_plain { key.clone() } else { json!(key).to_string() }
        );
        write_yaml(value, indent + 2, out);
    }
}

fn constant(text: &str) -> Json {
    text.replace("${", "$${").into()
}

fn expression(text: impl std::fmt::Display) -> Json {
    format!("${{{text}}}").into()
}

fn list_of(item: Option<Json>, least: u64, most: u64) -> Json {
    item.map_or(json!({ "list": [] }), |item| json!({ "repeat": { "times": expression(format!("int({least}, {most})")), "of": item } }))
}

/// Text that suits a field of this name.
fn text_for(field: &str) -> Json {
    let name = field.to_lowercase();
    match &*name {
        _ if name == "id" || name.ends_with("_id") || field.ends_with("Id") => expression("uuid()"),
        _ if name.contains("mail") => "user${int(1, 100000)}@example.com".into(),
        _ if name == "ip" || name.ends_with("_ip") => expression("ip(\"198.18.0.0/15\")"),
        "country" => json!({ "choice": ["DE", "FR", "US"] }),
        "currency" => json!({ "choice": ["EUR", "USD"] }),
        _ => {
            format!("{}-${{int(1, 1000)}}", name.replace(|c: char| !c.is_alphanumeric(), "")).into()
        }
    }
}

struct Drafter<'a> {
    outline: &'a Outline,
    /// The records that are being drafted.
    within: Vec<usize>,
    nodes: usize,
}

impl Drafter<'_> {
    /// `None` for a record that would hold itself.
    fn tree(&mut self, shape: usize, field: &str) -> Option<Json> {
        self.nodes += 1;
        Some(match &self.outline.shapes[shape] {
            Shape::Null => Json::Null,
            Shape::Bool => expression("chance(0.5)"),
            Shape::Int(_) => expression("int(1, 1000)"),
            Shape::Float { .. } => expression("round(lognormal(3, 1), 2)"),
            Shape::Text => text_for(field),
            Shape::Bytes(size) => expression(format!("bytes({})", size.unwrap_or(16))),
            Shape::Decimal { precision, scale, .. } => {
                let most = 10f64.powi(precision.saturating_sub(*scale).min(3) as i32) * 0.9;
                expression(format!("round(uniform(0, {most}), {})", scale.min(&2)))
            }
            Shape::Uuid(_) => expression("uuid()"),
            Shape::Time(_) => expression("now"),
            Shape::Duration(_) => expression("uniform(1s, 1h)"),
            Shape::Enum(symbols) => json!({ "choice": symbols }),
            Shape::List(item) => list_of(self.tree(*item, field), 1, 3),
            Shape::Map(item) => {
                let key = if field.is_empty() { "key" } else { "1" };
                json!({ "record": Map::from_iter(self.tree(*item, field).map(|item| (key.into(), item))) })
            }
            Shape::Union(branches) => {
                let is_null =
                    |branch: &&usize| matches!(self.outline.shapes[**branch], Shape::Null);
                let (nulls, others): (Vec<_>, Vec<_>) = branches.iter().partition(is_null);
                others
                    .into_iter()
                    .chain(nulls)
                    .find_map(|branch: usize| self.tree(branch, field))?
            }
            Shape::Record(..)
                if self.within.contains(&shape)
                    || self.within.len() > DEPTH
                    || self.nodes > NODES =>
            {
                return None;
            }
            Shape::Record(_, fields) => {
                self.within.push(shape);
                let fields = fields.iter().filter(|field| !field.is_alternative);
                let fields = fields.map(|field| {
                    Some((field.name.to_string(), self.tree(field.shape, &field.name)?))
                });
                let fields = fields.collect::<Option<Map<_, _>>>();
                self.within.pop();
                json!({ "record": fields? })
            }
        })
    }
}
