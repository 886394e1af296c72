//! Where a trace's rows have their time: in one column, or in several such as a date and a time of day.

use std::borrow::Cow;

use throng_contentmodels::table::time::{self, Spelled};
use throng_contentmodels::table::{TableError, shown};
use throng_contentmodels::{Compiler, Problem, Syntax, Text, Type, Value};

/// The fields that lead to each part of the time.
pub struct TimeColumns(Vec<Vec<Text>>);

impl TimeColumns {
    pub fn compile(compiler: &mut Compiler, syntax: &Syntax, row: &Type) -> Result<Self, Problem> {
        let mut paths = Vec::new();
        for column in syntax.one_or_many() {
            paths.push(path(row, &compiler.text(column)?, column)?);
        }
        if paths.is_empty() {
            return Err(syntax.mismatch("a column, or a list of them", "[Date, Time]"));
        }
        Ok(Self(paths))
    }

    pub fn name(&self) -> String {
        Vec::from_iter(self.0.iter().map(|path| path.join("."))).join(", ")
    }

    /// Returns the time of a row. If it is in several columns, they are joined with spaces.
    pub fn read<'a>(&self, line: u64, row: &'a Value) -> Result<Cow<'a, Value>, TableError> {
        if let [only] = &self.0[..] {
            return part(line, row, only).map(Cow::Borrowed);
        }
        let text = |path: &Vec<Text>| Ok(part(line, row, path)?.to_string().trim().to_owned());
        let parts: Vec<String> = self.0.iter().map(text).collect::<Result<_, TableError>>()?;
        Ok(Cow::Owned(Value::text(parts.join(" "))))
    }
}

/// The fields that lead to `name`, which may itself hold dots.
fn path(ty: &Type, name: &str, syntax: &Syntax) -> Result<Vec<Text>, Problem> {
    let Type::Record(fields) = ty else { return Ok(name.split('.').map(Text::new).collect()) };
    // Letter case counts only where it tells two columns apart.
    let find = |name: &str| {
        let mut alike = fields.iter().filter(|(field, _)| field.eq_ignore_ascii_case(name));
        let only = alike.next().filter(|_| alike.next().is_none());
        only.or_else(|| fields.iter().find(|(field, _)| field == name))
    };
    if let Some((field, _)) = find(name) {
        return Ok(vec![field.clone()]);
    }
    let nested = name.split_once('.').and_then(|(outer, inner)| Some((find(outer)?, inner)));
    let names = fields.iter().map(|(name, _)| name);
    let ((outer, ty), inner) =
        nested.ok_or_else(|| Problem::unknown(syntax.span, "column", name, names))?;
    Ok([vec![outer.clone()], path(ty, inner, syntax)?].concat())
}

fn part<'a>(line: u64, row: &'a Value, path: &[Text]) -> Result<&'a Value, TableError> {
    let found = path.iter().try_fold(row, |value, name| value.field(name));
    let empty =
        |value: &Value| *value == Value::Null || matches!(value, Value::Text(t) if t.is_empty());
    found.filter(|value| !empty(value)).ok_or_else(|| {
        let message = format!("the row has no time in `{}`", path.join("."));
        TableError::at(line, message, "give every row a time, or remove this one")
    })
}

/// Notices when a column of dates changes, because times of day alone would then put the rows in
/// the wrong order.
#[derive(Default)]
pub struct DateColumns {
    /// The columns of dates, each with its value in the first row.
    first: Option<Vec<(Text, Value)>>,
    /// The first line on which one of them has another value, and that column.
    change: Option<(u64, Text)>,
}

impl DateColumns {
    pub fn add(&mut self, line: u64, row: &Value) {
        let Value::Record(fields) = row else { return };
        let is_date = |(name, value): &&(Text, Value)| {
            let text = value.to_string();
            ["date", "day"].iter().any(|known| name.eq_ignore_ascii_case(known))
                || (!text.contains(':') && matches!(time::read(&text), Some(Spelled::Dated(_))))
        };
        let first =
            self.first.get_or_insert_with(|| fields.iter().filter(is_date).cloned().collect());
        if self.change.is_none() {
            let changed = first.iter().find(|(name, value)| row.field(name) != Some(value));
            self.change = changed.map(|(name, _)| (line, name.clone()));
        }
    }

    pub fn check_same_day(&self, time: &TimeColumns) -> Result<(), TableError> {
        let Some((line, date)) = &self.change else { return Ok(()) };
        let time = time.name();
        Err(TableError::at(
            *line,
            format!(
                "{} has only times of day, and the date in {} changes",
                shown(&time),
                shown(date)
            ),
            format!(
                "write `time: [{date}, {time}]`; if that is not the rows' date and they are all \
                 of one day, add `same_day: true`"
            ),
        ))
    }
}
