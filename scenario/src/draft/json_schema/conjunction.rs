//! Several JSON Schemas that one value must all meet, read as one.

use serde_json::Value as Json;

use crate::draft::numbers::{Bound, Constraints};

/// The JSON types in order of preference, each with the keywords that suggest it when no `type` is
/// given.
const TYPES: [(&str, &[&str]); 7] = [
    ("string", &["format", "pattern", "minLength", "maxLength"]),
    ("number", &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"]),
    ("integer", &[]),
    ("boolean", &[]),
    ("object", &["properties", "required", "additionalProperties"]),
    ("array", &["items", "prefixItems", "minItems", "maxItems"]),
    ("null", &[]),
];

#[derive(Default)]
pub struct Conjunction<'a> {
    pub parts: Vec<&'a Json>,
}

fn allows_type(schema: &Json, kind: &str) -> bool {
    let covers = |name: &Json| name == kind || (name == "number" && kind == "integer");
    match &schema["type"] {
        Json::Null => true,
        Json::Array(names) => names.iter().any(covers),
        name => covers(name),
    }
}

fn type_of(value: &Json) -> &'static str {
    match value {
        Json::Null => "null",
        Json::Bool(_) => "boolean",
        Json::Number(number) if number.as_f64().is_some_and(|n| n.fract() == 0.0) => "integer",
        Json::Number(_) => "number",
        Json::String(_) => "string",
        Json::Array(_) => "array",
        Json::Object(_) => "object",
    }
}

/// The values of a schema's `const` or `enum`.
fn listed(schema: &Json) -> Option<&[Json]> {
    schema.get("const").map(std::slice::from_ref).or_else(|| Some(&schema["enum"].as_array()?[..]))
}

/// The schemas of a list's first items, and that of the rest. Drafts before 2020-12 have other
/// keywords for them.
fn items(schema: &Json) -> (&[Json], Option<&Json>) {
    match (schema["prefixItems"].as_array(), schema["items"].as_array()) {
        (_, Some(first)) => (first, schema.get("additionalItems")),
        (first, None) => (first.map_or(&[][..], Vec::as_slice), schema.get("items")),
    }
}

impl<'a> Conjunction<'a> {
    pub fn all(&self, keyword: &'static str) -> impl Iterator<Item = &'a Json> + use<'a, '_> {
        self.parts.iter().filter_map(move |&part| part.get(keyword))
    }

    pub fn has(&self, keyword: &'static str) -> bool {
        self.all(keyword).next().is_some()
    }

    /// Returns the type to draft, or `None` if no type satisfies all the parts.
    pub fn kind(&self) -> Option<&'static str> {
        let allowed =
            || TYPES.iter().filter(|(kind, _)| self.parts.iter().all(|p| allows_type(p, kind)));
        let suggested = allowed().find(|(_, keywords)| keywords.iter().any(|key| self.has(key)));
        suggested.or_else(|| allowed().next()).map(|(kind, _)| *kind)
    }

    /// The greatest of the lower limits, and the least of the upper ones.
    pub fn sizes(&self, lower: &'static str, upper: &'static str) -> (u64, u64) {
        let limits = |keyword| self.all(keyword).filter_map(Json::as_f64).map(|n| n as u64);
        (limits(lower).max().unwrap_or(0), limits(upper).min().unwrap_or(u64::MAX))
    }

    pub fn numbers(&self) -> Constraints {
        let bounds = |inclusive: &str, exclusive: &str| {
            let of_part = |part: &&Json| {
                // In draft 4, the exclusive keyword is a flag on the other.
                [(inclusive, part[exclusive] == true), (exclusive, true)].map(
                    |(key, is_exclusive)| Some(Bound { value: part[key].as_f64()?, is_exclusive }),
                )
            };
            self.parts.iter().flat_map(of_part).flatten().collect()
        };
        let whole = (self.kind() == Some("integer")).then_some(1.0);
        Constraints {
            lower: bounds("minimum", "exclusiveMinimum"),
            upper: bounds("maximum", "exclusiveMaximum"),
            multiple_of: self.all("multipleOf").filter_map(Json::as_f64).chain(whole).collect(),
        }
    }

    /// The values that every `const` and `enum` lists, and that have the right type and size.
    pub fn listed_values(&self) -> Option<Vec<&'a Json>> {
        let lists: Vec<_> = self.parts.iter().filter_map(|&part| listed(part)).collect();
        let (first, others) = lists.split_first()?;
        let numbers = self.numbers();
        let (shortest, longest) = self.sizes("minLength", "maxLength");
        let fits = |value: &&Json| {
            let length = value.as_str().map(|text| text.chars().count() as u64);
            others.iter().all(|list| list.contains(value))
                && self.parts.iter().all(|part| allows_type(part, type_of(value)))
                && value.as_f64().is_none_or(|number| numbers.is_within_bounds(number))
                && length.is_none_or(|length| (shortest..=longest).contains(&length))
        };
        Some(first.iter().filter(fits).collect())
    }

    /// How many of a list's items have schemas of their own.
    pub fn tuple_length(&self) -> usize {
        self.parts.iter().map(|part| items(part).0.len()).max().unwrap_or(0)
    }

    /// The schemas of a list's item at this position.
    pub fn item(&self, position: usize) -> Vec<&'a Json> {
        let all = self.parts.iter().map(|&part| items(part));
        all.filter_map(|(first, rest)| first.get(position).or(rest)).collect()
    }

    /// The schemas of an object's property of this name.
    pub fn property(&self, name: &str) -> Vec<&'a Json> {
        let of_part = |&part: &&'a Json| {
            let additional = part.get("additionalProperties");
            let additional = additional.filter(|_| part.get("patternProperties").is_none());
            part["properties"].get(name).or(additional)
        };
        self.parts.iter().filter_map(of_part).collect()
    }

    /// Whether it is plain that no drafted value meets `other`: by its type, its listed values, or
    /// those of a required property.
    pub fn excludes(&self, other: &Json) -> bool {
        if let Some(own) = self.listed_values() {
            let fits = |value: &&Json| {
                allows_type(other, type_of(value))
                    && listed(other).is_none_or(|l| l.contains(value))
            };
            return !own.iter().any(fits);
        }
        let required = self.all("required").filter_map(Json::as_array).flatten();
        match self.kind() {
            // A drafted number may happen to be whole.
            Some("number") => !allows_type(other, "integer"),
            Some("object") if allows_type(other, "object") => {
                required.filter_map(Json::as_str).any(|name| {
                    let own = Self { parts: self.property(name) };
                    own.listed_values().is_some() && own.excludes(&other["properties"][name])
                })
            }
            kind => kind.is_some_and(|kind| !allows_type(other, kind)),
        }
    }
}
