//! Recognises trees that give each actor of a load entry values of its own, since they hold `index`.

use crate::expression::is_index;
use crate::nodes::joined_parts;
use crate::{Text, Tree, Value};

/// Where `index` stands in a tree's value. If two trees have the same pattern, then whatever they
/// give for two different indexes differs.
#[derive(Clone, Debug, PartialEq)]
pub struct IndexPattern {
    /// The fields that lead to it, innermost first.
    fields: Vec<Text>,
    /// The constant text on either side of it.
    before: Text,
    after: Text,
}

impl Tree {
    /// Gives a pattern for `${index}`, for it between constant texts, and for a record with such a
    /// field. Other trees may be as distinct, but that is not known.
    pub fn index_pattern(&self) -> Option<IndexPattern> {
        let tree = self.unannotated();
        if let Some(fields) = tree.fields() {
            return fields.iter().find_map(|(name, field)| {
                let mut pattern = field.index_pattern()?;
                pattern.fields.push(name.clone());
                Some(pattern)
            });
        }
        let parts = joined_parts(tree).unwrap_or(std::slice::from_ref(tree));
        let position = parts.iter().position(is_index)?;
        let text = |parts: &[Tree]| {
            let texts = parts.iter().map(|part| part.as_constant().map(Value::to_string));
            texts.collect::<Option<String>>().map(Text::from)
        };
        let before = text(&parts[..position])?;
        let after = text(&parts[position + 1..])?;
        Some(IndexPattern { fields: Vec::new(), before, after })
    }
}
