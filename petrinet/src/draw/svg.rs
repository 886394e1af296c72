//! A diagram as SVG.

use quick_xml::escape::escape;

use super::layout::{LINE_HEIGHT, Layout, MARGIN, TooLarge, text_width};
use super::{Diagram, LinkKind, Shape, wrap};

/// The straight part of an arc next to a row of figures, which holds its head.
const STUB: f64 = 9.0;
const MARKERS: &str = r##"<defs>
<marker id="arrow" markerWidth="9" markerHeight="8" refX="9" refY="4" orient="auto" markerUnits="userSpaceOnUse"><path d="M0 0L9 4L0 8z" fill="#444"/></marker>
<marker id="ring" markerWidth="10" markerHeight="10" refX="9" refY="5" orient="auto" markerUnits="userSpaceOnUse"><circle cx="5" cy="5" r="4" fill="white" stroke="#444"/></marker>
</defs>
"##;

impl Diagram {
    /// Lays the diagram out and draws it.
    pub fn svg(&self) -> Result<String, TooLarge> {
        let title = [wrap(&self.title).join(" ")];
        let layout = Layout::of(self, 2.0 * MARGIN + LINE_HEIGHT)?;
        let edges = layout.cells.iter().map(|cell| cell.x + cell.right);
        let width = edges.fold(MARGIN + text_width(&title), f64::max) + MARGIN;
        let height = layout.bands.last().map_or(2.0 * MARGIN, |band| band.1) + MARGIN;
        let mut out = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width:.0}\" height=\"{height:.0}\" \
             viewBox=\"0 0 {width:.0} {height:.0}\" font-family=\"monospace\" font-size=\"12\">\n\
             <title>{}</title>\n{MARKERS}<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n",
            escape(&title[0]),
        );
        out += &text(&title, MARGIN, MARGIN + LINE_HEIGHT / 2.0, "font-weight=\"bold\"");
        for (link, route) in self.links.iter().zip(&layout.routes) {
            let look = match link.kind {
                LinkKind::Take | LinkKind::Put => " marker-end=\"url(#arrow)\"",
                LinkKind::MayPut => " marker-end=\"url(#arrow)\" stroke-dasharray=\"5 3\"",
                LinkKind::Inhibit => " marker-end=\"url(#ring)\"",
                LinkKind::Read => "",
            };
            let path = self.path(&layout, route);
            out += &format!("<path d=\"{path}\" fill=\"none\" stroke=\"#444\"{look}/>\n");
            let labelled = &layout.cells[route[1]];
            let y = middle(&layout, route[1]);
            out += &text(&labelled.lines, labelled.x + 4.0, y, "fill=\"#1a4f8b\"");
        }
        for (number, (figure, cell)) in self.figures.iter().zip(&layout.cells).enumerate() {
            let x = cell.x;
            let y = middle(&layout, number);
            let rx = cell.left;
            let ry = cell.height / 2.0;
            let (fill, ink) = match figure.shape {
                Shape::Place { .. } => ("#eaf2fb", "black"),
                Shape::Timed => ("white", "black"),
                Shape::Immediate => ("#333", "white"),
            };
            out += &if figure.is_place() {
                let name = escape(figure.name.replace(char::is_control, " "));
                format!(
                    "<ellipse data-place=\"{name}\" cx=\"{x:.1}\" cy=\"{y:.1}\" rx=\"{rx:.1}\" ry=\"{ry:.1}\""
                )
            } else {
                let x = x - rx;
                let y = y - ry;
                let width = 2.0 * rx;
                let height = 2.0 * ry;
                format!(
                    "<rect x=\"{x:.1}\" y=\"{y:.1}\" width=\"{width:.1}\" height=\"{height:.1}\""
                )
            };
            out += &format!(" fill=\"{fill}\" stroke=\"#222\"/>\n");
            let look = format!("text-anchor=\"middle\" fill=\"{ink}\"");
            out += &text(&cell.lines, x, y, &look);
        }
        Ok(out + "</svg>\n")
    }

    /// Returns the SVG path of an arc, which is straight through each row and curved between rows.
    fn path(&self, layout: &Layout, route: &[usize]) -> String {
        let last = route.len() - 1;
        let down = layout.cells[route[1]].row > layout.cells[route[0]].row;
        let stub = if down { STUB } else { -STUB };
        // Where the arc enters a cell's row, and where it leaves.
        let band = |cell: usize| {
            let (top, bottom) = layout.bands[layout.cells[cell].row];
            if down { (top, bottom) } else { (bottom, top) }
        };
        let curve = |(x1, y1): (f64, f64), (x2, y2): (f64, f64)| {
            let y = f64::midpoint(y1, y2);
            format!("V{y1:.1}C{x1:.1} {y:.1} {x2:.1} {y:.1} {x2:.1} {y2:.1}")
        };
        let (x, y) = self.port(layout, route[0], route[1]);
        let mut path = format!("M{x:.1} {y:.1}");
        let mut from = (x, band(route[0]).1);
        for &cell in &route[1..last] {
            path += &curve(from, (layout.cells[cell].x, band(cell).0));
            from = (layout.cells[cell].x, band(cell).1);
        }
        let (x, y) = self.port(layout, route[last], route[last - 1]);
        path + &curve(from, (x, band(route[last]).0 - stub)) + &format!("V{y:.1}")
    }

    /// Where the arc through `passage` meets a figure. Arcs share a side in the order they come.
    fn port(&self, layout: &Layout, figure: usize, passage: usize) -> (f64, f64) {
        let cell = &layout.cells[figure];
        let passage = &layout.cells[passage];
        let below = passage.row > cell.row;
        let all = &cell.neighbours[usize::from(below)];
        let before = all.iter().filter(|other| layout.cells[**other].x < passage.x).count();
        let across = 2.0 * (before + 1) as f64 / (all.len() + 1) as f64 - 1.0;
        let outline =
            if self.figures[figure].is_place() { (1.0 - across * across).sqrt() } else { 1.0 };
        let reach = outline * cell.height / if below { 2.0 } else { -2.0 };
        (cell.x + across * cell.left, middle(layout, figure) + reach)
    }
}

fn middle(layout: &Layout, cell: usize) -> f64 {
    let (top, bottom) = layout.bands[layout.cells[cell].row];
    f64::midpoint(top, bottom)
}

/// Draws lines of text, centred vertically on `y`.
fn text(lines: &[String], x: f64, y: f64, look: &str) -> String {
    let first_baseline = y + 4.0 - (lines.len() as f64 - 1.0) * LINE_HEIGHT / 2.0;
    let lines = (0..).zip(lines).map(|(number, line)| {
        let y = first_baseline + f64::from(number) * LINE_HEIGHT;
        format!("<text x=\"{x:.1}\" y=\"{y:.1}\" {look}>{}</text>\n", escape(line))
    });
    lines.collect()
}
