//! A layered layout, after Sugiyama: rows, then an order within each row, then positions.
//!
//! Figures have the even rows. An arc has a cell of its own in every row that it passes, one of
//! which holds its label, so that it runs through no figure and no text.
//!
//! Graphviz does this job well, and `Diagram::dot` writes its input. But it is a separate program,
//! and the portal and the reports must draw nets where it is not installed. They also need a
//! `data-place` attribute on each place, and a limit on the work that a large net can cause.

use super::{Diagram, layers, wrap};

pub(super) const LINE_HEIGHT: f64 = 15.0;
/// Wide enough for a character of a 12-pixel monospaced font.
const CHARACTER_WIDTH: f64 = 7.3;
pub(super) const MARGIN: f64 = 20.0;
const GAP: f64 = 14.0;
const SWEEPS: usize = 24;
const FIGURES: usize = 2000;
const CELLS: usize = 50_000;

/// The limit that a diagram exceeds, so that it cannot be laid out.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum TooLarge {
    #[error("{FIGURES} places and transitions")]
    Figures,
    #[error("{CELLS} rows passed by arcs")]
    Arcs,
}

/// A figure, or an arc's passage through a row.
#[derive(Clone, Default)]
pub(super) struct Cell {
    pub row: usize,
    /// The middle of a figure, or the line of an arc.
    pub x: f64,
    /// How far it reaches from `x`.
    pub left: f64,
    pub right: f64,
    pub height: f64,
    pub lines: Vec<String>,
    /// The cells that it is joined to in the row above, and in the row below.
    pub neighbours: [Vec<usize>; 2],
}

pub(super) struct Layout {
    /// All the cells. Those of the figures come first, in the diagram's order.
    pub cells: Vec<Cell>,
    /// For each link, its cells from start to end.
    pub routes: Vec<Vec<usize>>,
    /// The top and bottom of each row.
    pub bands: Vec<(f64, f64)>,
    rows: Vec<Vec<usize>>,
}

pub(super) fn text_width(lines: &[String]) -> f64 {
    // From Hangul on, most scripts take two columns.
    let columns = |line: &String| line.chars().map(|c| 1 + u32::from(c >= '\u{1100}')).sum::<u32>();
    f64::from(lines.iter().map(columns).max().unwrap_or(0)) * CHARACTER_WIDTH
}

impl Layout {
    /// Lays the diagram out below the height `top`.
    pub fn of(diagram: &Diagram, top: f64) -> Result<Self, TooLarge> {
        if diagram.figures.len() > FIGURES {
            return Err(TooLarge::Figures);
        }
        if diagram.links.len() > CELLS {
            return Err(TooLarge::Arcs);
        }
        let mut this = Self { cells: vec![], routes: vec![], bands: vec![], rows: vec![] };
        for (figure, layer) in diagram.figures.iter().zip(layers::assign(diagram)) {
            let lines = figure.lines();
            let width = text_width(&lines);
            let height = lines.len() as f64 * LINE_HEIGHT;
            // An ellipse through the corners of its text is √2 times as large.
            let scale = if figure.is_place() { 1.35 } else { 1.0 };
            let half = (width * scale / 2.0 + 10.0).max(22.0);
            let height = height * scale + 14.0;
            let row = 2 * layer;
            this.cells.push(Cell {
                row,
                left: half,
                right: half,
                height,
                lines,
                ..Cell::default()
            });
        }
        for link in &diagram.links {
            this.route(link.ends(), wrap(&link.label));
            if this.cells.len() > CELLS + FIGURES {
                return Err(TooLarge::Arcs);
            }
        }
        this.rows = vec![Vec::new(); this.cells.iter().map(|c| c.row + 1).max().unwrap_or(0)];
        this.cells.iter().enumerate().for_each(|(number, cell)| this.rows[cell.row].push(number));
        this.order();
        this.position();
        this.stack(top);
        Ok(this)
    }

    fn route(&mut self, (from, to): (usize, usize), mut label: Vec<String>) {
        let mut route = vec![from];
        let last_row = self.cells[to].row;
        let mut previous = from;
        let down = last_row > self.cells[from].row;
        while previous != to {
            let row =
                if down { self.cells[previous].row + 1 } else { self.cells[previous].row - 1 };
            let next = if row == last_row { to } else { self.cells.len() };
            if next != to {
                let lines = std::mem::take(&mut label);
                let right = text_width(&lines) + 4.0;
                let height = lines.len() as f64 * LINE_HEIGHT;
                self.cells.push(Cell { row, right, height, lines, ..Cell::default() });
            }
            self.cells[previous].neighbours[usize::from(down)].push(next);
            self.cells[next].neighbours[usize::from(!down)].push(previous);
            route.push(next);
            previous = next;
        }
        self.routes.push(route);
    }

    /// The mean position of a cell's neighbours on these sides, or its own if it has none.
    fn pull(&self, cell: usize, sides: &[usize]) -> f64 {
        let cell = &self.cells[cell];
        let others = sides.iter().flat_map(|side| &cell.neighbours[*side]);
        match others.clone().count() {
            0 => cell.x,
            count => others.map(|other| self.cells[*other].x).sum::<f64>() / count as f64,
        }
    }

    /// Sweeps down and up, sorting each row by the one before, and keeps the best order seen.
    fn order(&mut self) {
        let count = self.rows.len();
        (0..count).for_each(|row| self.spread(row));
        let mut best = (self.crossings(), self.rows.clone());
        for side in (0..SWEEPS).map(|sweep| sweep % 2) {
            for row in (0..count).map(|step| if side == 0 { step } else { count - 1 - step }) {
                let mut pulls: Vec<_> =
                    self.rows[row].iter().map(|c| (self.pull(*c, &[side]), *c)).collect();
                pulls.sort_by(|a, b| a.0.total_cmp(&b.0));
                self.rows[row] = pulls.into_iter().map(|(_, cell)| cell).collect();
                self.spread(row);
            }
            let crossings = self.crossings();
            if crossings < best.0 {
                best = (crossings, self.rows.clone());
            }
        }
        self.rows = best.1;
    }

    fn spread(&mut self, row: usize) {
        for (position, cell) in self.rows[row].iter().enumerate() {
            self.cells[*cell].x = (position as f64 + 0.5) / self.rows[row].len() as f64;
        }
    }

    fn crossings(&self) -> usize {
        let mut crossings = 0;
        for row in &self.rows {
            let mut earlier: Vec<f64> = Vec::new();
            for cell in row {
                let mut ends: Vec<_> =
                    self.cells[*cell].neighbours[1].iter().map(|c| self.cells[*c].x).collect();
                ends.sort_by(f64::total_cmp);
                for end in ends {
                    let at = earlier.partition_point(|other| *other <= end);
                    crossings += earlier.len() - at;
                    earlier.insert(at, end);
                }
            }
        }
        crossings
    }

    fn position(&mut self) {
        let count = self.rows.len();
        for row in (0..2 * SWEEPS).flat_map(|_| (0..count).chain((0..count).rev())) {
            self.align(row);
        }
        let least = self.cells.iter().map(|cell| cell.x - cell.left).fold(f64::MAX, f64::min);
        self.cells.iter_mut().for_each(|cell| cell.x += MARGIN - least);
    }

    /// Moves a row's cells as near to their neighbours as their order and widths allow. Cells that
    /// would overlap become a block, which goes to the mean of their preferred positions.
    fn align(&mut self, row: usize) {
        let mut offsets = Vec::new();
        let mut reach = 0.0;
        let mut blocks: Vec<(f64, usize)> = Vec::new();
        for &cell in &self.rows[row] {
            let offset = reach + self.cells[cell].left;
            reach = offset + self.cells[cell].right + GAP;
            offsets.push(offset);
            let mut shift = self.pull(cell, &[0, 1]) - offset;
            let mut size = 1;
            while let Some((before, more)) = blocks.pop_if(|(before, _)| *before > shift) {
                shift = (shift * size as f64 + before * more as f64) / (size + more) as f64;
                size += more;
            }
            blocks.push((shift, size));
        }
        let shifts = blocks.into_iter().flat_map(|(shift, size)| std::iter::repeat_n(shift, size));
        for ((cell, offset), shift) in self.rows[row].iter().zip(offsets).zip(shifts) {
            self.cells[*cell].x = offset + shift;
        }
    }

    /// Gives each row its top and bottom. The further arcs go sideways below a row, the more room
    /// they get.
    fn stack(&mut self, mut top: f64) {
        for row in &self.rows {
            let cells = row.iter().map(|cell| &self.cells[*cell]);
            let bottom = top + cells.clone().map(|cell| cell.height).fold(0.0, f64::max);
            let sideways = cells.flat_map(|cell| {
                cell.neighbours[1].iter().map(|below| (self.cells[*below].x - cell.x).abs())
            });
            self.bands.push((top, bottom));
            top = bottom + (sideways.fold(0.0, f64::max) / 4.0).clamp(26.0, 120.0);
        }
    }
}
