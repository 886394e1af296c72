//! JSON Lines: an object on each line.

use serde_json::Value as Json;

use super::lines::Lines;
use super::{Flaw, has_extension, shown};
use crate::{Input, Type, Value, limits};

const HINT: &str =
    "each line is one whole JSON object, and `jq -c '.[]'` makes those from an array";

pub(super) fn is_json(input: &dyn Input) -> Result<bool, Flaw> {
    if has_extension(input, &["jsonl", "ndjson", "json"]) {
        return Ok(true);
    }
    let mut lines = Lines::open(input)?;
    while let Some((_, line)) = lines.next()? {
        if !line.trim().is_empty() {
            return Ok(line.trim().strip_prefix('{').is_some_and(|s| s.trim().starts_with('"')));
        }
    }
    Ok(false)
}

/// Checks every line, and gives the type that the rows share.
pub(super) fn survey(
    input: &dyn Input,
    count: &mut impl FnMut(u64, usize) -> Result<(), Flaw>,
) -> Result<Type, Flaw> {
    let mut shared = None;
    each(input, |line, row| {
        let types = shared.take().into_iter().chain([Type::of(&row).bounded(limits::COLUMNS)]);
        // Objects whose keys are data would make it grow with every row.
        shared = Some(Type::common(types).bounded(limits::COLUMNS));
        count(line, cells(&row))
    })?;
    Ok(shared.unwrap_or(Type::Any))
}

fn cells(value: &Value) -> usize {
    match value {
        Value::List(items) => items.iter().map(cells).sum::<usize>().max(1),
        Value::Record(fields) => fields.iter().map(|(_, field)| cells(field)).sum::<usize>().max(1),
        _ => 1,
    }
}

pub(super) fn each(
    input: &dyn Input,
    mut visit: impl FnMut(u64, Value) -> Result<(), Flaw>,
) -> Result<(), Flaw> {
    let mut lines = Lines::open(input)?;
    while let Some((line, text)) = lines.next()? {
        let flaw = |message: String| Flaw::at(line, message, HINT);
        let row = match serde_json::from_str(text) {
            Ok(object @ Json::Object(_)) => Value::from_json(object),
            Ok(_) => return Err(flaw(format!("{} is not a JSON object", shown(text)))),
            Err(_) if text.trim().is_empty() => continue,
            Err(error) => {
                let cause = error.to_string().replace(" at line 1 column", " at column");
                return Err(flaw(format!("{} is not JSON: {cause}", shown(text))));
            }
        };
        visit(line, row.within_limits().map_err(|fault| flaw(fault.message().into()))?)?;
    }
    Ok(())
}

impl Value {
    pub fn from_json(json: Json) -> Self {
        match json {
            Json::Null => Value::Null,
            Json::Bool(flag) => Value::Bool(flag),
            Json::Number(number) => match (number.as_i64(), number.as_f64()) {
                (Some(int), _) => Value::Int(int),
                (_, Some(float)) if number.is_f64() => Value::Float(float),
                _ => Value::text(number.to_string()),
            },
            Json::String(text) => Value::text(text),
            Json::Array(items) => Value::list(items.into_iter().map(Self::from_json).collect()),
            Json::Object(fields) => Value::record(
                fields.into_iter().map(|(name, v)| (name.into(), Self::from_json(v))).collect(),
            ),
        }
    }
}
