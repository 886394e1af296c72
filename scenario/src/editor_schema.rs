//! A JSON Schema for editors, generated from the tables that the loader checks files against.

use serde_json::{Map, Value, json};
use throng_contentmodels::{Key, Takes};

use crate::Extensions;
use crate::compiler::{actions, observers, top_level};

pub fn json_schema(extensions: &Extensions) -> Value {
    let mut node_keys: Vec<Key> = extensions
        .nodes
        .iter()
        .map(|kind| Key::optional(kind.name, kind.takes, kind.about))
        .collect();
    let one_kind: Vec<Value> =
        node_keys.iter().map(|key| json!({ "required": [key.name] })).collect();
    node_keys.push(Key::optional(
        "annotate",
        Takes::Named(&Takes::Tree),
        "facts for the truth channel",
    ));
    let mut node = object(&node_keys);
    node["type"] = json!("object");
    node["oneOf"] = one_kind.into();
    let mut schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Throng scenario",
        "definitions": {
            "scalar": { "type": ["string", "number", "boolean", "null"] },
            "tree": { "anyOf": [describe(&Takes::Scalar), node] },
            "action": object(&actions::keys(&extensions.factories)),
        },
    });
    if let (Value::Object(schema), Value::Object(top)) = (&mut schema, object(top_level::KEYS)) {
        schema.extend(top);
    }
    let mut observer = object(&observers::keys());
    observer["properties"]["expect"]["allOf"][0] = object(&observers::expect_keys());
    schema["properties"]["observe"]["allOf"][0]["additionalProperties"] = observer;
    schema
}

fn object(keys: &[Key]) -> Value {
    // In draft 7 a `$ref` hides whatever stands beside it, so the description goes around it.
    let property = |key: &Key| {
        (key.name.into(), json!({ "description": key.about, "allOf": [describe(&key.takes)] }))
    };
    let required: Vec<_> = keys.iter().filter(|key| key.required).map(|key| key.name).collect();
    json!({
        "type": if required.is_empty() { json!(["object", "null"]) } else { json!("object") },
        "properties": keys.iter().map(property).collect::<Map<_, _>>(),
        "required": required,
        "additionalProperties": false,
    })
}

fn describe(takes: &Takes) -> Value {
    let action = || json!({ "$ref": "#/definitions/action" });
    match takes {
        Takes::Tree => json!({ "$ref": "#/definitions/tree" }),
        Takes::Scalar => json!({ "$ref": "#/definitions/scalar" }),
        Takes::Word(words) => {
            json!({ "anyOf": [{ "enum": words }, { "type": "string", "pattern": "\\$\\{" }] })
        }
        Takes::Actions => json!({ "anyOf": [{ "type": "array", "items": action() }, action()] }),
        Takes::Keys(keys) => object(keys),
        Takes::Named(each) => {
            json!({ "type": ["object", "null"], "additionalProperties": describe(each) })
        }
        Takes::List(each) => json!({ "type": ["array", "null"], "items": describe(each) }),
        Takes::Either(forms) => json!({ "anyOf": forms.iter().map(describe).collect::<Vec<_>>() }),
        Takes::Anything => json!({}),
    }
}
