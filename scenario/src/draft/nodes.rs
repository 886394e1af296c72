//! Builds the nodes of a drafted tree, as JSON.

use serde_json::{Map, Value as Json, json};

pub fn constant(text: &str) -> Json {
    text.replace("${", "$${").into()
}

pub fn expression(text: impl std::fmt::Display) -> Json {
    format!("${{{text}}}").into()
}

pub fn literal(value: &Json) -> Json {
    match value {
        Json::String(text) => constant(text),
        Json::Array(items) => json!({ "list": Vec::from_iter(items.iter().map(literal)) }),
        Json::Object(fields) => {
            json!({ "record": Map::from_iter(fields.iter().map(|(n, v)| (n.clone(), literal(v)))) })
        }
        scalar => scalar.clone(),
    }
}

pub fn letters(count: Json) -> Json {
    json!({ "repeat": { "times": count, "of": { "choice": ["a", "b", "c", "d"] }, "join": "" } })
}

pub fn child_path(path: &str, field: &str) -> String {
    if path.is_empty() { field.into() } else { format!("{path}.{field}") }
}

pub fn list_of(item: Option<Json>, least: u64, most: u64) -> Json {
    item.map_or(json!({ "list": [] }), |item| json!({ "repeat": { "times": expression(format!("int({least}, {most})")), "of": item } }))
}

/// Returns a tree whose text suits the name of the field at `path`, such as an address for `email`.
pub fn text_for(path: &str) -> Json {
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
