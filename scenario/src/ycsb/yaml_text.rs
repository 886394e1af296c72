//! Writes values into the YAML text of a generated scenario.

/// Quotes `text` so that neither YAML nor a scenario's `${...}` changes it.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text.replace("${", "$${")).to_string()
}
