//! Reads files of labels and of results, for `throng score`.

use throng_contentmodels::table::time::Survey;
use throng_contentmodels::table::{Options, Table, TableError};
use throng_contentmodels::{FieldPath, Nanos, Problem, Text, Type, Value};

use crate::LoadError;
use crate::compiler::filter::Filter;
use crate::data_files::json_rows::is_kept;
use crate::diagnostics::NOWHERE;
use crate::source::files::{OnDisk, text_of};

/// A row's time, key and line.
type Row = (Nanos, Text, u64);

/// Which rows and fields to read from a CSV, JSON Lines or JSON file.
pub struct Recorded<'a> {
    pub path: &'a str,
    /// The fields of the key. With one field, `has_list_key` says that it holds the parts of a key.
    pub key: &'a [String],
    pub has_list_key: bool,
    pub filter: Option<&'a Filter>,
    pub time: &'a str,
    /// If this is set, only the rows with this `kind` are read.
    pub kind: Option<&'a str>,
    /// The unit of times that are plain numbers.
    pub unit: Option<Nanos>,
    pub time_format: Option<&'a str>,
}

impl Recorded<'_> {
    /// Returns the rows in order of time, and how many the filter has left out.
    pub fn read(&self) -> Result<(Vec<Row>, u64), LoadError> {
        self.rows().map_err(|mut problem| {
            // The hints name the keys of a scenario, so they are reworded to name the command's
            // flags.
            for (key, flag) in [("`time_format: ", "`--time-format "), ("`unit: ", "`--unit ")] {
                problem.hint = problem.hint.map(|hint| hint.replace(key, flag));
            }
            if problem.hint.as_ref().is_some_and(|hint| hint.contains("beside `file`")) {
                problem.hint = Some(
                    "correct that, so that it has one header and only results below it".into(),
                );
            }
            LoadError { problem, sources: Default::default() }
        })
    }

    fn rows(&self) -> Result<(Vec<Row>, u64), Problem> {
        let input = OnDisk::at(self.path)
            .map_err(|error| Problem::new(NOWHERE, error.in_file(self.path)))?;
        let placed = |error: TableError| error.of(&input, NOWHERE);
        let options = match self.filter {
            Some(_) => Options::default(),
            None => Options::default().only(&Vec::from_iter(self.names())),
        };
        let table = match Table::survey(&input, &options, None) {
            // A pipeline may have found nothing, and have written at most a header.
            Err(_) if text_of(&input).is_ok_and(|text| self.is_bare_header(text.trim())) => {
                return Ok(Default::default());
            }
            table => table.map_err(placed)?,
        };
        let field = |name: &str| {
            let names = if let Type::Record(fields) = &table.ty { &fields[..] } else { &[] };
            let names = || names.iter().map(|(name, _)| name);
            let spelled = names()
                .find(|n| *n == name)
                .or_else(|| names().find(|n| n.eq_ignore_ascii_case(name)));
            let path = FieldPath(spelled.cloned().unwrap_or(name.into()));
            let unknown =
                || Problem::unknown(NOWHERE, &format!("field of {}", self.path), name, names());
            path.find_type(&table.ty).map(|_| path).ok_or_else(unknown)
        };
        let key = self.key.iter().map(|name| field(name)).collect::<Result<Vec<_>, _>>()?;
        let time = field(self.time)?;
        let kind = self.kind.map(|_| field("kind")).transpose()?;
        let mut survey = Survey::new(self.unit, self.time_format.map(Text::new));
        let (mut rows, mut ignored) = (Vec::new(), 0);
        survey.name_column(&time.0);
        let mut other_kinds = std::collections::BTreeSet::new();
        let read = table.each(|line, row| {
            if !self.filter.map_or(Ok(true), |filter| is_kept(filter, line, &row))? {
                ignored += 1;
                return Ok(());
            }
            let need = |path: &FieldPath| {
                let found = path.find(&row).filter(|value| **value != Value::text("")).cloned();
                found.ok_or_else(|| {
                    TableError::at(
                        line,
                        format!("the row has no `{}`", path.0),
                        "give it one, or remove it",
                    )
                })
            };
            match kind.as_ref().map(need).transpose()?.map(|kind| kind.to_key()) {
                Some(other) if Some(&*other) != self.kind => drop(other_kinds.insert(other)),
                _ => {
                    let time = need(&time)?;
                    survey.add(line, &time)?;
                    let key = match &key.iter().map(need).collect::<Result<Vec<_>, _>>()?[..] {
                        [Value::List(parts)] if self.has_list_key => {
                            FieldPath::composite_key(&parts[..])
                        }
                        [whole] => whole.to_key(),
                        parts => FieldPath::composite_key(parts),
                    };
                    rows.push((line, time, key));
                }
            }
            Ok(())
        });
        let clock = read.and_then(|()| survey.finish_dated()).map_err(placed)?;
        if let Some(kind) = self.kind.filter(|_| rows.is_empty()) {
            return Err(Problem::unknown(NOWHERE, "kind of label", kind, other_kinds));
        }
        let timed =
            rows.into_iter().map(|(line, time, key)| Ok((clock.read(line, &time)?, key, line)));
        let mut timed = timed.collect::<Result<Vec<_>, TableError>>().map_err(placed)?;
        timed.sort_by_key(|(time, ..)| *time);
        Ok((timed, ignored))
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.key.iter().map(String::as_str).chain([self.time])
    }

    fn is_bare_header(&self, text: &str) -> bool {
        text.is_empty()
            || text.split_whitespace().collect::<String>() == "[]"
            || (!text.contains(['\n', '{']) && self.names().all(|name| text.contains(name)))
    }
}

/// Parses a single time: a date, or a count from the Unix epoch, whose unit is guessed from its
/// size.
pub fn read_time(value: &Value) -> Option<Nanos> {
    if let Value::Time(time) = value {
        return Some(*time);
    }
    let mut survey = Survey::new(None, None);
    survey.add(0, value).and_then(|()| survey.finish_dated()?.read(0, value)).ok()
}
