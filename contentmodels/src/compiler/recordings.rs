//! Finds the recordings that a scenario may play, so that they can be read before the run.

use crate::{Text, Tree, Value};

/// A constant or a table that may hold the names of recordings.
pub(crate) struct Mention {
    pub tree: Tree,
    /// The prefix of its relative paths: the folder of a table, or nothing for a constant.
    pub folder: Text,
}

pub fn is_recording(name: &str) -> bool {
    name.len() > 4 && name.as_bytes()[name.len() - 4..].eq_ignore_ascii_case(b".wav")
}

/// Visits each text in `value` that looks like the path of a recording.
pub fn recordings_in(value: &Value, visit: &mut impl FnMut(&Text)) {
    match value {
        Value::Text(text) if is_recording(text) && !text.contains("://") => visit(text),
        Value::List(items) => items.iter().for_each(|item| recordings_in(item, visit)),
        Value::Record(fields) => fields.iter().for_each(|(_, item)| recordings_in(item, visit)),
        _ => {}
    }
}
