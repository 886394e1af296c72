//! A first scenario for records of a given schema.

mod datagen;
mod json_schema;
mod numbers;
mod outlined;

use indexmap::IndexSet;
use serde_json::{Map, Value as Json, json};

use crate::compiler::record_schemas as schemas;
use crate::source::recipe::OnDisk;

/// Types that hold each other many times over would otherwise make a draft without end.
const NODES: usize = 5000;
const DEPTH: usize = 12;

pub struct Draft {
    pub text: String,
    /// What the schema asks for and the values may not meet, each with its field.
    pub left_out: Vec<String>,
}

#[derive(Default)]
struct Omissions(IndexSet<String>);

impl Omissions {
    fn add(&mut self, path: &str, constraint: impl std::fmt::Display) {
        let place = if path.is_empty() { "the record" } else { path };
        // Each becomes a comment of one line, and a line on a terminal.
        let breaks_line = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
        self.0.insert(format!("{place}: {constraint}").replace(breaks_line, " "));
    }
}

/// The scenario names the schema as `path`.
pub fn draft(path: &str, name: &str, message: Option<&str>) -> Result<Draft, String> {
    let mut read = |path: &str| schemas::text_of(&OnDisk { name: path.into(), path: path.into() });
    let (text, lower) = (read(path)?, path.to_lowercase());
    let as_json = serde_json::from_str::<Json>(&text).ok();
    let is_avro = lower.ends_with(".avsc")
        || as_json.as_ref().is_some_and(|schema| schema["fields"].is_array());
    let mut omissions = Omissions::default();
    let (mut output, tree) = if is_avro || lower.ends_with(".proto") {
        let outline = schemas::load(path, is_avro, message, &mut read)?.outline;
        let (format, ending) = if is_avro { ("avro", "avro") } else { ("protobuf", "pb") };
        let output = json!({ "to": format!("file:{name}.{ending}"), "format": format, "schema": constant(path) });
        (output, outlined::tree(&outline, as_json.as_ref(), &mut omissions))
    } else {
        let schema = serde_json::from_str(&text)
            .map_err(|error| format!("it is not JSON, nor named `.proto`: {error}"))?;
        (json!({ "to": format!("file:{name}.jsonl") }), json_schema::tree(&schema, &mut omissions)?)
    };
    if let Some(message) = message.filter(|_| output["format"] == "protobuf") {
        output["message"] = constant(message);
    }
    let tree =
        tree.ok_or(format!("no record of under {NODES} fields and {DEPTH} levels fits it"))?;
    let left_out = Vec::from_iter(omissions.0);
    let mut text =
        String::from("# A draft: make the values like your own, and point `to` at your system.\n");
    if !left_out.is_empty() {
        text += "# The values may not meet these constraints of the schema:\n";
        text.extend(left_out.iter().map(|constraint| format!("#   {constraint}\n")));
    }
    text += "version: 1\nduration: 10s\noutputs:\n  records:";
    write_yaml(&output, 4, &mut text);
    text += "load:\n  users:\n    rate: 100/s\n    do:\n      - emit:\n          output: records\n          value:";
    write_yaml(&tree, 12, &mut text);
    Ok(Draft { text, left_out })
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

fn literal(value: &Json) -> Json {
    match value {
        Json::String(text) => constant(text),
        Json::Array(items) => json!({ "list": Vec::from_iter(items.iter().map(literal)) }),
        Json::Object(fields) => {
            json!({ "record": Map::from_iter(fields.iter().map(|(n, v)| (n.clone(), literal(v)))) })
        }
        scalar => scalar.clone(),
    }
}

fn letters(count: Json) -> Json {
    json!({ "repeat": { "times": count, "of": { "choice": ["a", "b", "c", "d"] }, "join": "" } })
}

fn child_path(path: &str, field: &str) -> String {
    if path.is_empty() { field.into() } else { format!("{path}.{field}") }
}

fn list_of(item: Option<Json>, least: u64, most: u64) -> Json {
    item.map_or(json!({ "list": [] }), |item| json!({ "repeat": { "times": expression(format!("int({least}, {most})")), "of": item } }))
}

/// Text that suits the name of the field at this path.
fn text_for(path: &str) -> Json {
    let field = path.rsplit('.').next().unwrap_or_default().trim_end_matches("[]");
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
