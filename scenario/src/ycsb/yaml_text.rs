//! Writes values into the YAML text of a generated scenario.

/// A string in YAML that stays text, whatever it holds.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text.replace("${", "$${")).to_string()
}
