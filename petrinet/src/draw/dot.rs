//! A diagram in Graphviz's language.

use super::{Diagram, LinkKind, Shape, wrap};

impl Diagram {
    pub fn dot(&self) -> String {
        let mut out = format!("digraph net {{\n  label={};\n", quoted(&wrap(&self.title)));
        out += "  labelloc=t;\n  fontname=\"sans-serif\";\n";
        out += "  node [fontname=\"sans-serif\", fontsize=11];\n";
        out += "  edge [fontname=\"sans-serif\", fontsize=10];\n";
        for (number, figure) in self.figures.iter().enumerate() {
            let look = match figure.shape {
                Shape::Place { .. } => "shape=ellipse",
                Shape::Timed => "shape=box",
                Shape::Immediate => "shape=box, style=filled, fillcolor=gray20, fontcolor=white",
            };
            out += &format!("  n{number} [label={}, {look}];\n", quoted(&figure.lines()));
        }
        for link in &self.links {
            let look = match link.kind {
                LinkKind::Take | LinkKind::Put => "",
                LinkKind::Read => ", arrowhead=none",
                LinkKind::Inhibit => ", arrowhead=odot",
                LinkKind::MayPut => ", style=dashed",
            };
            let (from, to) = link.ends();
            let label = quoted(&wrap(&link.label));
            out += &format!("  n{from} -> n{to} [label={label}{look}];\n");
        }
        out + "}\n"
    }
}

/// Graphviz reads both backslash escapes and HTML entities in a label.
fn quoted(lines: &[String]) -> String {
    let escape =
        |line: &String| line.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    format!("\"{}\"", lines.iter().map(escape).collect::<Vec<_>>().join("\\n"))
}
