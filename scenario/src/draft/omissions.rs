//! The limits on the size of a draft, and the list of the constraints that it leaves out.

use indexmap::IndexSet;

/// The most nodes in a draft. Without a limit, types that contain each other many times could make
/// it endless.
pub const NODES: usize = 5000;

pub const DEPTH: usize = 12;

#[derive(Default)]
pub struct Omissions(pub IndexSet<String>);

impl Omissions {
    pub fn add(&mut self, path: &str, constraint: impl std::fmt::Display) {
        let place = if path.is_empty() { "the record" } else { path };
        // Each becomes a comment of one line, and a line on a terminal.
        let breaks_line = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
        self.0.insert(format!("{place}: {constraint}").replace(breaks_line, " "));
    }
}
