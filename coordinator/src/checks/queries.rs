//! The coordinator's part in SQL checks: it tries each query before the run, keeps the recording,
//! and has it compared afterwards.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use throng_analysis::sql::Query;
use throng_contentmodels::{ColumnType, Problem};
use throng_datafactories::{ChannelSpec, TableReader};
use throng_proto::RecordedPart;
use throng_scenario::{LoadError, Observer, Scenario};
use throng_sql::{
    Comparison, Deadlines, Outcome, PartBuilder, RecordingFolder, Side, SqlError, Table,
    check_query,
};

/// The label of a table's first part, which has its columns and no rows.
const EMPTY_PART: &str = "0";

pub(crate) struct Recording {
    out: PathBuf,
    folder: RecordingFolder,
    channels: Arc<[ChannelSpec]>,
    parts: u64,
}

impl Recording {
    /// Begins a recording in the run's folder, if any observer has a query.
    pub fn begin(scenario: &Scenario, out: &Path) -> io::Result<Option<Self>> {
        let queried = Vec::from_iter(scenario.observers.iter().filter(|one| one.query.is_some()));
        if queried.is_empty() {
            return Ok(None);
        }
        let (folder, channels) = (RecordingFolder::of_run(out), scenario.plan.channels.clone());
        folder.write_manifest(false)?;
        let sent = channels.iter().filter(|spec| spec.is_recorded()).map(|spec| {
            (Side::Sent, &*spec.name, PartBuilder::for_sent(&TableReader::new(spec).columns))
        });
        let found =
            queried.iter().map(|one| (Side::Found, &*one.name, Ok(PartBuilder::for_results())));
        for (side, name, part) in sent.chain(found) {
            let mut part = part.map_err(io::Error::other)?;
            folder.write_part(
                side,
                name,
                EMPTY_PART,
                part.take_file().map_err(io::Error::other)?,
            )?;
        }
        Ok(Some(Self { out: out.into(), folder, channels, parts: 0 }))
    }

    /// Stores a part that an agent has sent. `observer` is the name of the one whose results it has.
    pub fn add(&mut self, part: &RecordedPart, observer: Option<&str>) -> io::Result<()> {
        let channel = self.channels.get(part.observer_or_channel as usize);
        let (side, name) = match (observer, channel.filter(|spec| spec.is_recorded())) {
            (Some(observer), _) => (Side::Found, observer),
            (None, Some(channel)) => (Side::Sent, &*channel.name),
            (None, None) => return Err(io::Error::other("a part belongs to no table")),
        };
        self.parts += 1;
        self.folder.write_part(side, name, &format!("{:08}", self.parts), &part.content)
    }

    pub fn mark_complete(&self) -> io::Result<()> {
        self.folder.write_manifest(true)
    }

    fn tables(&self, observer: &Observer) -> io::Result<Vec<Table>> {
        let table = |channel: &usize| {
            let name = self.channels[*channel].name.to_string();
            Ok(Table { files: self.folder.parts(Side::Sent, &name)?, name })
        };
        observer.tables.iter().map(table).collect()
    }

    pub fn judge(
        &self,
        (observer, query): (&Observer, &Query),
        deadlines: Deadlines,
        most_listed: usize,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Outcome, SqlError> {
        let comparison = Comparison {
            query,
            tables: &self.tables(observer)?,
            results: &self.folder.parts(Side::Found, &observer.name)?,
            deadlines: Some(deadlines),
            spill_in: &self.out,
            most_listed,
        };
        comparison.judge(is_cancelled)
    }

    /// Returns what to do about an error of a query.
    pub fn hint(&self, sql: &str, error: &SqlError) -> String {
        let tables = self.channels.iter().filter(|spec| spec.can_be_table());
        error.hint(sql, &Vec::from_iter(tables.map(|spec| &*spec.name)))
    }

    /// Says whether the error may come only from columns that are not known before the run.
    fn may_pass_with_rows(&self, observer: &Observer, error: &SqlError) -> bool {
        let SqlError::Query { class, message, .. } = error else { return false };
        let mut readers = observer.tables.iter().map(|at| TableReader::new(&self.channels[*at]));
        class == "Binder"
            && readers.any(|reader| {
                let has_untyped = reader.columns.iter().any(|(_, ty)| *ty == ColumnType::Unknown);
                reader.has_further_columns || (has_untyped && message.contains("NULL"))
            })
    }
}

/// Checks that DuckDB is installed, and that it accepts every observer's query.
pub fn check_queries(scenario: &Scenario) -> Result<(), LoadError> {
    let queries = scenario.observers.iter().filter_map(|one| Some((one, one.query.as_ref()?)));
    let mut queries = queries.peekable();
    let Some((_, first)) = queries.peek() else { return Ok(()) };
    let span = first.span;
    let cannot_try = |error: io::Error| {
        let problem =
            Problem::new(span, format!("cannot make the tables to try the query: {error}"));
        LoadError::new(problem, &scenario.sources)
    };
    let folder = tempfile::tempdir().map_err(cannot_try)?;
    let Some(recording) = Recording::begin(scenario, folder.path()).map_err(cannot_try)? else {
        return Ok(());
    };
    for (observer, query) in queries {
        let tables = recording.tables(observer).map_err(cannot_try)?;
        let checked = check_query(query, &tables, folder.path());
        if let Some(error) = checked.err().filter(|e| !recording.may_pass_with_rows(observer, e)) {
            let message = format!("observer `{}`: {}", observer.name, error.describe(&query.sql));
            let problem =
                Problem::new(query.span, message).hint(recording.hint(&query.sql, &error));
            return Err(LoadError::new(problem, &scenario.sources));
        }
    }
    Ok(())
}
