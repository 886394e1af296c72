//! Drafts a scenario whose records fit a given schema, for `throng init --from`.

mod datagen;
mod error;
mod json_schema;
mod nodes;
mod numbers;
mod omissions;
mod outlined;

use serde_json::{Map, Value as Json, json};

pub use self::error::DraftError;
use self::nodes::constant;
use self::omissions::Omissions;
use crate::compiler::record_schemas::{self, SchemaError};
use crate::source::files::{OnDisk, text_of};

pub struct Draft {
    pub text: String,
    /// What the schema asks for and the values may not meet, each with its field.
    pub left_out: Vec<String>,
}

/// Drafts a scenario for the schema in the file at `path`. Its output file is called after `name`.
pub fn draft(path: &str, name: &str, message: Option<&str>) -> Result<Draft, DraftError> {
    let mut read = |path: &str| {
        Ok::<_, SchemaError>(text_of(&OnDisk { name: path.into(), path: path.into() })?)
    };
    let text = read(path)?;
    let lower = path.to_lowercase();
    let as_json = serde_json::from_str::<Json>(&text).ok();
    let is_avro = lower.ends_with(".avsc")
        || as_json.as_ref().is_some_and(|schema| schema["fields"].is_array());
    let mut omissions = Omissions::default();
    let (mut output, tree) = if is_avro || lower.ends_with(".proto") {
        let outline = record_schemas::load(path, is_avro, message, &mut read)?.outline;
        let (format, ending) = if is_avro { ("avro", "avro") } else { ("protobuf", "pb") };
        let output = json!({ "to": format!("file:{name}.{ending}"), "format": format, "schema": constant(path) });
        (output, outlined::tree(&outline, as_json.as_ref(), &mut omissions))
    } else {
        let schema = serde_json::from_str(&text).map_err(DraftError::NotJson)?;
        (json!({ "to": format!("file:{name}.jsonl") }), json_schema::tree(&schema, &mut omissions)?)
    };
    if let Some(message) = message.filter(|_| output["format"] == "protobuf") {
        output["message"] = constant(message);
    }
    let tree = tree.ok_or(DraftError::NoRecordFits)?;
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

/// Writes a value after the colon of its key. A short value stays on that line, as JSON.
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
