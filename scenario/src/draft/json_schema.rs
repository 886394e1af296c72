//! A tree for a JSON Schema. It heeds types, choices, formats and bounds, but no `pattern`.

use serde_json::{Map, Value as Json, json};

use super::{DEPTH, NODES, constant, expression, list_of, text_for};

pub fn tree(schema: &Json) -> Result<Option<Json>, String> {
    if !["type", "properties", "$ref", "allOf", "anyOf", "oneOf", "enum"]
        .iter()
        .any(|key| schema.get(key).is_some())
    {
        return Err("it is neither an Avro schema nor a JSON Schema".into());
    }
    Drafter { root: schema, within: Vec::new(), nodes: 0 }.tree(schema, "")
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

/// The least and most that it allows, or a span beside the one bound that it has.
fn bounds(schema: &Json, step: f64) -> (f64, f64) {
    let bound = |inclusive: &str, exclusive: &str, step: f64| {
        schema[inclusive].as_f64().or_else(|| Some(schema[exclusive].as_f64()? + step))
    };
    match (bound("minimum", "exclusiveMinimum", step), bound("maximum", "exclusiveMaximum", -step))
    {
        (Some(least), most) => (least, most.unwrap_or(least + 1000.0)),
        (None, most) => (
            most.map_or(1.0, |most| if most > 1.0 { 1.0 } else { most - 1000.0 }),
            most.unwrap_or(1000.0),
        ),
    }
}

struct Drafter<'a> {
    root: &'a Json,
    /// The references that are being followed.
    within: Vec<&'a str>,
    nodes: usize,
}

impl<'a> Drafter<'a> {
    /// `None` for what would hold itself.
    fn tree(&mut self, schema: &'a Json, field: &str) -> Result<Option<Json>, String> {
        self.nodes += 1;
        let first_of = |key: &str| schema[key].as_array().into_iter().flatten();
        if let Some(reference) = schema["$ref"].as_str() {
            let target = reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer));
            let target = target.ok_or_else(|| {
                format!("`{reference}` is not in the file; bundle the schema into one")
            })?;
            if reference == "#"
                || self.within.contains(&reference)
                || self.within.len() > DEPTH
                || self.nodes > NODES
            {
                return Ok(None);
            }
            self.within.push(reference);
            let tree = self.tree(target, field);
            self.within.pop();
            return tree;
        } else if let Some(value) = schema.get("const") {
            return Ok(Some(literal(value)));
        } else if schema["enum"].is_array() {
            return Ok(Some(json!({ "choice": Vec::from_iter(first_of("enum").map(literal)) })));
        } else if let Some(branch) =
            first_of("oneOf").chain(first_of("anyOf")).find(|b| b["type"] != "null")
            && schema.get("properties").is_none()
        {
            return self.tree(branch, field);
        }
        let kind = schema["type"]
            .as_str()
            .or_else(|| first_of("type").filter_map(Json::as_str).find(|t| *t != "null"));
        let count = |key: &str, default| schema[key].as_u64().unwrap_or(default);
        Ok(Some(match kind {
            Some("null") => Json::Null,
            Some("boolean") => expression("chance(0.5)"),
            Some("integer") => {
                let ((least, most), step) = (bounds(schema, 1.0), count("multipleOf", 1).max(1));
                let draw = format!(
                    "int({}, {})",
                    (least / step as f64).ceil() as i64,
                    (most / step as f64).floor() as i64
                );
                expression(if step == 1 { draw } else { format!("{step} * {draw}") })
            }
            Some("number") => {
                let (least, most) = bounds(schema, 0.01);
                expression(format!("round(uniform({least:?}, {most:?}), 2)"))
            }
            Some("array") => {
                let least = count("minItems", 1).min(count("maxItems", u64::MAX));
                list_of(
                    self.tree(&schema["items"], field)?,
                    least,
                    count("maxItems", u64::MAX).min(least.saturating_add(2)),
                )
            }
            Some("object") | None
                if kind.is_some()
                    || schema["properties"].is_object()
                    || schema["allOf"].is_array() =>
            {
                return self.record(schema, field);
            }
            _ => match schema["format"].as_str() {
                Some("date-time") => expression("now"),
                Some("date") => expression("format(now, \"%Y-%m-%d\")"),
                Some("uuid") => text_for("id"),
                Some("email") => text_for("mail"),
                Some("ipv4") => text_for("ip"),
                Some("uri") => "https://example.com/${int(1, 1000)}".into(),
                _ if schema.get("minLength").or(schema.get("maxLength")).is_some() => {
                    let times = count("minLength", 0).max(count("maxLength", 8).min(8));
                    json!({ "repeat": { "times": times, "of": { "choice": ["a", "b", "c", "d"] }, "join": "" } })
                }
                _ => text_for(field),
            },
        }))
    }

    fn record(&mut self, schema: &'a Json, field: &str) -> Result<Option<Json>, String> {
        let mut fields = Map::new();
        for part in schema["allOf"].as_array().into_iter().flatten() {
            match self.tree(part, field)? {
                Some(tree) if tree["record"].is_object() => {
                    fields.extend(tree["record"].as_object().cloned().unwrap_or_default())
                }
                other if fields.is_empty() && schema.get("properties").is_none() => {
                    return Ok(other);
                }
                _ => {}
            }
        }
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            match self.tree(property, name)? {
                Some(tree) => drop(fields.insert(name.clone(), tree)),
                None if schema["required"]
                    .as_array()
                    .is_some_and(|all| all.contains(&json!(name))) =>
                {
                    return Ok(None);
                }
                None => {}
            }
        }
        Ok(Some(json!({ "record": fields })))
    }
}
