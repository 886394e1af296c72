//! What a tree may give, known when the file loads, so that the files it names can be read then.

use crate::{Compiler, Problem, Span, Syntax, Text, Tree, Value};

/// A value, with the place of the tree that holds it.
pub type Outcome = (Value, Span);

/// A constant or a table that may hold the names of recordings.
pub(crate) struct Mention {
    tree: Tree,
    /// What stands before a relative path in it: the folder of a table, or nothing.
    folder: Text,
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

impl Tree {
    /// All that it may give, unless that depends on more than a choice among fixed values.
    pub fn outcomes(&self) -> Option<Vec<Outcome>> {
        let mut found = Vec::new();
        self.add_outcomes(&mut found).then_some(found)
    }
}

impl Compiler<'_> {
    pub(crate) fn mention(&mut self, tree: &Tree) {
        self.mentions
            .entry(tree.span)
            .or_insert_with(|| Mention { tree: tree.clone(), folder: Text::default() });
    }

    pub(crate) fn mention_constant(&mut self, tree: &Tree) {
        match tree.as_constant() {
            Some(Value::Text(text)) if is_recording(text) => self.mention(tree),
            Some(Value::List(_) | Value::Record(_)) => self.mention(tree),
            _ => {}
        }
    }

    /// Notes that `tree` gives what the table named by `body` holds.
    pub fn mention_table(&mut self, tree: Tree, body: &Syntax) -> Result<Tree, Problem> {
        let path = self.text(body.get("file").unwrap_or(body))?;
        let folder = path[..path.rfind('/').map_or(0, |slash| slash + 1)].into();
        self.mentions.insert(tree.span, Mention { tree: tree.clone(), folder });
        Ok(tree)
    }

    /// The path that `name` means where it stands at `span`: one in a table is relative to it.
    pub fn path_of(&self, name: &str, span: Span) -> String {
        let table = self.mentions.get(&span).filter(|_| !name.starts_with('/'));
        format!("{}{name}", table.map_or("", |mention| &mention.folder))
    }

    /// Every recording that a constant or table names. A variable can hold no other.
    pub fn mentioned_recordings(&self) -> Vec<(Text, Span)> {
        let mut names = Vec::new();
        for (value, span) in self.mentions.values().filter_map(|m| m.tree.outcomes()).flatten() {
            recordings_in(&value, &mut |name| names.push((name.clone(), span)));
        }
        names
    }
}
