//! The columns of delimited text: their names, and the type that all of a column's cells share.

use rustc_hash::FxHashSet;

use super::body::Body;
use super::cells::Row;
use super::number::{self, Decimal, Evidence, Number};
use super::options::Header;
use super::{Options, TableError, layout, shown};
use crate::{Input, Text, Type, Value, limits};

#[derive(Clone, Copy)]
enum Kind {
    Text,
    Bool,
    Int(Decimal),
    Float(Decimal),
}

pub(super) struct Columns {
    body: Body,
    /// The header has a space after each separator, so such spaces are not part of the cells.
    padded: bool,
    /// Each field's position in a row, and how it is read.
    fields: Vec<(Text, (usize, Kind))>,
}

/// Counts of what a column's non-empty cells look like, from which its type is decided.
#[derive(Clone, Default)]
struct ColumnStats {
    cells: u64,
    booleans: u64,
    /// Cells like `555 123 456`, which is more often a telephone number than an amount.
    spaced: u64,
    /// Whether a cell has a character that a number in JSON could not have.
    has_local_notation: bool,
    /// Cells that are numbers under either decimal mark.
    numeric: u64,
    /// The first cell that is neither a number like those above it, nor a code like `007`.
    first_non_number: Option<(u64, String)>,
    numbers: Evidence,
}

impl ColumnStats {
    fn add(&mut self, line: u64, cell: &str) {
        let was_numeric = self.numbers.is_numeric();
        self.numbers.add(line, cell);
        let numeric = self.numbers.is_numeric() || number::is_number(cell);
        self.cells += 1;
        self.booleans += u64::from(boolean(cell).is_some());
        self.spaced += u64::from(cell.contains(' ') && !cell.contains([',', '.']));
        self.has_local_notation |=
            cell.contains(|c| !matches!(c, '0'..='9' | '.' | '-' | '+' | 'e' | 'E'));
        self.numeric += u64::from(numeric);
        let fits = numeric && was_numeric == self.numbers.is_numeric();
        let is_code = || cell.bytes().all(|byte| byte.is_ascii_digit() || b"+ ".contains(&byte));
        if self.first_non_number.is_none() && !fits && !is_code() {
            self.first_non_number = Some((line, cell.to_owned()));
        }
    }

    /// Accepts the column as text unless most of its cells are numbers, so that one `n/a` cannot
    /// silently turn a numeric column into text.
    fn check_text(&self, name: &str) -> Result<Kind, TableError> {
        match &self.first_non_number {
            Some((line, cell)) if 2 * self.numeric > self.cells => Err(TableError::at(
                *line,
                format!("{} is not a number like the others in {}", shown(cell), shown(name)),
                format!("correct or empty the cell, or add `text: {name:?}` beside `file`"),
            )),
            _ => Ok(Kind::Text),
        }
    }
}

impl Columns {
    pub fn survey(
        input: &dyn Input,
        options: &Options,
        count: &mut impl FnMut(u64, usize) -> Result<(), TableError>,
    ) -> Result<Self, TableError> {
        let layout = layout::find(input, options)?;
        let names = names(&layout, options)?;
        let layout::Layout { dialect, header, .. } = layout;
        let named = options.header != Some(Header::Absent);
        let width = names.len();
        let padded = width > 1 && (1..width).all(|at| header.cells[at].starts_with(' '));
        let first_line = header.line + u64::from(named);
        let body = Body { dialect, first_line, totals: options.totals };
        let mut columns = Self { body, padded, fields: Vec::new() };

        let mut seen =
            vec![
                ColumnStats { numbers: Evidence::new(options.decimal), ..ColumnStats::default() };
                width
            ];
        columns.body.each(input, |row| {
            if !layout::fits(row, width) {
                return Err(wrong_width(row, &header, width));
            }
            for (at, seen) in
                seen.iter_mut().enumerate().filter(|(at, _)| !row.cell(*at).is_empty())
            {
                seen.add(row.line, row.cell(at));
            }
            count(row.line, width)
        })?;

        let is_unused = |name: &Text| {
            !options.used.is_empty()
                && !options.used.iter().any(|used| used.eq_ignore_ascii_case(name))
        };
        let mut as_text = Vec::from_iter(names.iter().map(is_unused));
        for name in &options.text {
            if options.keeps_spelling {
                let position = names.iter().position(|known| known.eq_ignore_ascii_case(name));
                position.into_iter().for_each(|at| as_text[at] = true);
                continue;
            }
            as_text[names.iter().position(|known| known == name).ok_or_else(|| {
                let message = format!("`text` names {}, which is not a column", shown(name));
                TableError::at(header.line, message, "spell it as the header does")
            })?] = true;
        }
        let proven = |decimal| {
            (0..width).any(|at| !as_text[at] && seen[at].numbers.proven() == Some(decimal))
        };
        let elsewhere = match Decimal::BOTH.map(proven) {
            [true, false] => Some(Decimal::Point),
            // In a comma-separated file, one cell like `"1,2"` does not prove that `1.234` means a
            // thousand.
            [false, true] if dialect.separator != b',' => Some(Decimal::Comma),
            _ => None,
        };
        for (at, (name, seen)) in names.into_iter().zip(&seen).enumerate() {
            let is_local = seen.numbers.is_numeric()
                && (seen.has_local_notation || elsewhere == Some(Decimal::Comma));
            let kind = match seen {
                ColumnStats { cells: 0, .. } if named && header.cell(at).is_empty() => continue,
                _ if as_text[at] || seen.cells == 0 || seen.spaced == seen.cells => Kind::Text,
                _ if options.keeps_spelling && !is_local => Kind::Text,
                _ if seen.booleans == seen.cells => Kind::Bool,
                _ if !seen.numbers.is_numeric() => seen.check_text(&name)?,
                ColumnStats { numbers, .. } => {
                    match numbers.decide(elsewhere, dialect.separator)? {
                        decimal if numbers.would_round(decimal) => Kind::Text,
                        decimal if numbers.is_fractional(decimal) => Kind::Float(decimal),
                        decimal => Kind::Int(decimal),
                    }
                }
            };
            columns.fields.push((name, (at, kind)));
        }
        Ok(columns)
    }

    pub fn ty(&self) -> Type {
        let ty = |kind: &Kind| match kind {
            Kind::Text => Type::Text,
            Kind::Bool => Type::Bool,
            Kind::Int(_) => Type::Int,
            Kind::Float(_) => Type::Float,
        };
        Type::Record(self.fields.iter().map(|(name, (_, kind))| (name.clone(), ty(kind))).collect())
    }

    pub fn each(
        &self,
        input: &dyn Input,
        mut visit: impl FnMut(u64, Value) -> Result<(), TableError>,
    ) -> Result<(), TableError> {
        self.body.each(input, |row| {
            let fields = self.fields.iter();
            let fields =
                fields.map(|(name, (at, kind))| (name.clone(), self.value(row, *at, *kind)));
            visit(row.line, Value::record(fields.collect()))
        })
    }

    fn value(&self, row: &Row, at: usize, kind: Kind) -> Value {
        let cell = row.cell(at);
        match kind {
            Kind::Text if self.padded => Some(Value::text(cell)),
            Kind::Text => row.cells.get(at).map(Value::text),
            Kind::Bool => boolean(cell).map(Value::Bool),
            Kind::Float(decimal) => number::parse(cell, decimal).map(|n| Value::Float(n.float())),
            Kind::Int(decimal) => number::parse(cell, decimal).map(|number| match number {
                Number::Int(int) => Value::Int(int),
                Number::Float(float) => Value::Float(float),
            }),
        }
        .unwrap_or_default()
    }
}

/// Returns the columns' names. A column without one is called `column1` and so on, by its position.
pub(super) fn names(layout: &layout::Layout, options: &Options) -> Result<Vec<Text>, TableError> {
    let header = &layout.header;
    let named = options.header != Some(Header::Absent);
    let error = |message: String, hint| Err(TableError::at(header.line, message, hint));
    let width = if named { header.width() } else { header.cells.len() };
    if width > limits::COLUMNS {
        return error(format!("more than {} columns", limits::COLUMNS), "drop some columns");
    }
    if options.header.is_none() && header.filled().all(number::is_number) {
        let first = shown(header.filled().next().unwrap_or_default());
        let hint = format!(
            "add a header, or `header: false` beside `file` to name the columns `column1` and so \
             on; if this is the header, add `header: {}`",
            header.line
        );
        let message = format!("the first row holds numbers such as {first}, not names");
        return Err(TableError::at(header.line, message, hint));
    }
    // A command that asks for columns by name finds out for itself whether the row has them.
    if let Some(at) = layout.like_data
        && options.header.is_none()
        && options.used.is_empty()
        && !options.keeps_spelling
    {
        let cell = shown(header.cell(at));
        let message = format!("the first row may be data: {cell} looks like the cells below it");
        let hint = format!(
            "add `header: false` beside `file` to name the columns `column1` and so on; if this \
             is the header, add `header: {}`",
            header.line
        );
        return Err(TableError::at(header.line, message, hint));
    }
    let mut names = Vec::new();
    let mut taken = FxHashSet::default();
    for at in 0..width {
        let name: Text = match header.cell(at) {
            name if named && !name.is_empty() => name.into(),
            _ => format!("column{}", at + 1).into(),
        };
        if !taken.insert(name.clone()) {
            let hint = "rename one; if this is not the header, give its line beside `file`, as \
                        in `header: 3`";
            return error(format!("two columns are called {}", shown(&name)), hint);
        }
        names.push(name);
    }
    Ok(names)
}

fn boolean(cell: &str) -> Option<bool> {
    let is = |word| cell.eq_ignore_ascii_case(word);
    (is("true") || is("false")).then(|| is("true"))
}

fn wrong_width(row: &Row, header: &Row, width: usize) -> TableError {
    let found = if row.cells.len() < width { row.cells.len() } else { row.width() };
    TableError::at(
        row.line,
        format!(
            "the row that starts with {} has {found} cell{}, but the header on line {} has {width}",
            shown(row.filled().next().unwrap_or_default()),
            if found == 1 { "" } else { "s" },
            header.line
        ),
        "give every row a cell for each column, and quote a cell that holds the separator; \
         if the layout was misread, add `separator: \";\"` or `header: LINE` beside `file`",
    )
}
