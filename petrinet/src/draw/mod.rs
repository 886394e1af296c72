//! A net as a picture: DOT for Graphviz to lay out, or SVG that is laid out here.

mod dot;
mod layers;
mod layout;
mod svg;

pub use layout::TooLarge;
use throng_contentmodels::Text;

/// Characters in a line of a label, and lines in one name or note.
const COLUMNS: usize = 38;
const LINES: usize = 6;

pub struct Diagram {
    pub title: Text,
    pub figures: Vec<Figure>,
    pub links: Vec<Link>,
}

/// A place or a transition.
pub struct Figure {
    pub name: Text,
    pub shape: Shape,
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// A place, with its initial number of tokens unless a note describes them.
    Place {
        tokens: Option<u64>,
    },
    Timed,
    Immediate,
}

/// An arc between two of the figures.
pub struct Link {
    pub place: usize,
    pub transition: usize,
    pub kind: LinkKind,
    pub label: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum LinkKind {
    Take,
    Read,
    Inhibit,
    Put,
    /// A `put` among the actions, which a firing may or may not reach.
    MayPut,
}

impl Figure {
    fn is_place(&self) -> bool {
        matches!(self.shape, Shape::Place { .. })
    }

    fn lines(&self) -> Vec<String> {
        let mut lines = wrap(&self.name);
        match self.shape {
            Shape::Place { tokens: Some(few @ 1..=4) } => lines.push("●".repeat(few as usize)),
            Shape::Place { tokens: Some(many @ 5..) } => lines.push(format!("{many} ●")),
            _ => {}
        }
        lines.extend(self.notes.iter().flat_map(|note| wrap(note)));
        lines
    }
}

impl Link {
    /// The figures that it goes from and to.
    fn ends(&self) -> (usize, usize) {
        match self.kind {
            LinkKind::Put | LinkKind::MayPut => (self.transition, self.place),
            _ => (self.place, self.transition),
        }
    }
}

/// Wraps text into short lines, without the characters that XML cannot hold.
fn wrap(text: &str) -> Vec<String> {
    let blank =
        |c: char| c.is_whitespace() || c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    let mut lines: Vec<Vec<char>> = Vec::new();
    for word in text.split(blank) {
        for piece in word.chars().collect::<Vec<_>>().chunks(COLUMNS) {
            match lines.last_mut().filter(|line| line.len() + piece.len() < COLUMNS) {
                Some(line) => line.extend([' '].iter().chain(piece)),
                None => lines.push(piece.to_vec()),
            }
        }
    }
    if lines.len() > LINES {
        lines.truncate(LINES);
        lines[LINES - 1].push('…');
    }
    lines.into_iter().map(String::from_iter).collect()
}
