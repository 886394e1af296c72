//! Reads two columns of a user's table, for `throng analyze`.

use throng_contentmodels::table::{Options, Table, TableError, shown};
use throng_contentmodels::{Text, Type, Value};

use crate::source::files::OnDisk;

const CELLS: u64 = 4_000_000;

/// Which file to read, and how.
pub struct Columns<'a> {
    pub path: &'a str,
    /// The names of the two columns. Unless `are_named` is set, a table with only two columns may
    /// call them anything.
    pub names: [&'a str; 2],
    pub are_named: bool,
    pub options: Options,
}

impl Columns<'_> {
    /// Groups the numbers of the second column by the name in the first, ignoring letter case.
    pub fn groups(&self) -> Result<Vec<(String, Vec<f64>)>, TableError> {
        let mut groups = indexmap::IndexMap::<String, (String, Vec<f64>)>::new();
        self.each(true, |line, [name, value]| {
            let name = name.to_string().trim().to_owned();
            groups
                .entry(name.to_lowercase())
                .or_insert((name, Vec::new()))
                .1
                .push(number(line, value)?);
            Ok(())
        })?;
        Ok(groups.into_values().collect())
    }

    pub fn points(&self) -> Result<Vec<(f64, f64)>, TableError> {
        let mut points = Vec::new();
        self.each(false, |line, [x, y]| {
            points.push((number(line, x)?, number(line, y)?));
            Ok(())
        })?;
        Ok(points)
    }

    fn each(
        &self,
        is_labelled: bool,
        mut visit: impl FnMut(u64, [&Value; 2]) -> Result<(), TableError>,
    ) -> Result<(), TableError> {
        let input = OnDisk::at(self.path)?;

        let mut options = self.options.clone();
        if !self.are_named && Table::begins_with_a_pair(&input, &options)? {
            options = options.without_header();
        }
        let names = self.choose(&Table::names(&input, &options)?)?;
        let options = options.only(&names).with_text(&names[..usize::from(is_labelled)]);
        Table::survey(&input, &options, Some(CELLS))?.each(|line, row| {
            let cell = |name: &Text| {
                let filled = row.field(name).filter(|cell| {
                    !cell.to_string().trim().is_empty() && Type::of(cell) != Type::Null
                });
                filled.ok_or_else(|| {
                    TableError::at(
                        line,
                        format!("the row has no {}", shown(name)),
                        "give it one, or remove it",
                    )
                })
            };
            visit(line, [cell(&names[0])?, cell(&names[1])?])
        })
    }

    fn choose(&self, all: &[Text]) -> Result<[Text; 2], TableError> {
        let found =
            self.names.map(|name| all.iter().position(|known| known.eq_ignore_ascii_case(name)));
        let chosen = match found {
            [Some(first), Some(second)] => [first, second],
            [Some(1), None] | [None, Some(0)] if all.len() == 2 && !self.are_named => [1, 0],
            _ if all.len() == 2 && !self.are_named => [0, 1],
            _ => {
                let [first, second] = self.names;
                let all = Vec::from_iter(all.iter().take(20).map(|name| shown(name)));
                let message = format!(
                    "it has the columns {}, and not `{first}` and `{second}`",
                    all.join(", ")
                );
                return Err(TableError::whole(message, "name two with `--columns FIRST,SECOND`"));
            }
        };
        Ok(chosen.map(|at| all[at].clone()))
    }
}

fn number(line: u64, cell: &Value) -> Result<f64, TableError> {
    // A table keeps as text a number with more digits than a float has.
    let number = cell.as_number().ok().or_else(|| cell.to_string().trim().parse().ok());
    number.filter(|number: &f64| number.is_finite()).ok_or_else(|| {
        TableError::at(
            line,
            format!("{} is not a number", shown(&cell.to_string())),
            "write plain numbers, with any unit in the header",
        )
    })
}
