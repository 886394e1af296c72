//! Runs read-only queries on a SQLite file or a ClickHouse server. Both have the same views.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode};
use serde_json::Value;
use tempfile::TempPath;

use crate::clickhouse::{self, Server};
use crate::error::ErrorCause;
use crate::rows::{CELL_BYTES, Row, RowVisitor};
use crate::sqlite::{interrupted, open, resources, runs};
use crate::{StoredExperiment, StoredRun, WarehouseError};

/// The time limit of Throng's own queries.
const QUERY_TIMEOUT: Duration = Duration::from_secs(600);

enum Backend {
    /// A connection, and the deadline of its current query.
    File(Connection, Arc<Mutex<Instant>>),
    Server(Server),
}

pub struct Reader {
    source: Backend,
    name: String,
    /// The migrated copy that is read in place of a file with an older schema.
    _copy: Option<TempPath>,
}

fn only_reading(context: AuthContext) -> Authorization {
    match context.action {
        AuthAction::Select
        | AuthAction::Read { .. }
        | AuthAction::Function { .. }
        | AuthAction::Recursive => Authorization::Allow,
        _ => Authorization::Deny,
    }
}

impl Reader {
    pub fn of_file(path: &Path) -> Result<Self, WarehouseError> {
        let opening = || {
            let (mut connection, copy) = open::for_reading(path)?;
            interrupted::show(&connection, path)?;
            connection.execute_batch("PRAGMA query_only = ON")?;
            connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, CELL_BYTES)?;
            connection.authorizer(Some(only_reading))?;
            let deadline = Arc::new(Mutex::new(Instant::now()));
            let own = deadline.clone();
            connection.progress_handler(
                1000,
                Some(move || own.lock().is_ok_and(|at| Instant::now() > *at)),
            )?;
            Ok(Self {
                source: Backend::File(connection, deadline),
                name: path.display().to_string(),
                _copy: copy,
            })
        };
        opening().map_err(|problem: ErrorCause| problem.at(path.display()))
    }

    pub(crate) fn of_server(server: Server) -> Self {
        Self { name: server.to_string(), source: Backend::Server(server), _copy: None }
    }

    /// Quotes `text` as a string literal in this warehouse's dialect of SQL.
    pub fn literal(&self, text: &str) -> String {
        match self.source {
            Backend::File(..) => format!("'{}'", text.replace('\'', "''").replace('\0', "")),
            Backend::Server(_) => clickhouse::literal(text),
        }
    }

    /// Runs one statement, and stops it after `limit`.
    pub fn query(
        &self,
        sql: &str,
        limit: Duration,
        visit: &mut dyn RowVisitor,
    ) -> Result<(), WarehouseError> {
        let outcome = match &self.source {
            Backend::Server(server) => server.query(sql, limit, visit),
            Backend::File(connection, deadline) => {
                query_file(connection, sql, (deadline, limit), visit).map_err(|error| {
                    match error.sqlite_error_code() {
                        Some(ErrorCode::OperationInterrupted) => ErrorCause::Refused(format!(
                            "the query passed its time limit of {limit:?}"
                        )),
                        Some(ErrorCode::AuthorizationForStatementDenied | ErrorCode::ReadOnly) => {
                            ErrorCause::Refused("queries are readonly".into())
                        }
                        _ => ErrorCause::Refused(error.to_string()),
                    }
                })
            }
        };
        outcome.map_err(|problem| problem.at(&self.name))
    }

    pub fn each(&self, sql: &str, mut visit: impl FnMut(Row) + Send) -> Result<(), WarehouseError> {
        self.query(sql, QUERY_TIMEOUT, &mut |row| {
            visit(row);
            true
        })
    }

    pub fn rows(&self, sql: &str) -> Result<Vec<Row>, WarehouseError> {
        let mut rows = Vec::new();
        self.each(sql, |row| rows.push(row)).map(|()| rows)
    }

    fn runs(&self, rest: &str) -> Result<Vec<StoredRun>, WarehouseError> {
        let run = |row: Row| {
            let [id, name, status] = [0, 1, 2].map(|at| row.text(at).to_owned());
            StoredRun {
                id,
                name,
                status,
                started: row.integer(3),
                summary_json: row.0[4].as_str().map(String::from),
            }
        };
        Ok(self.rows(&runs::query(rest))?.into_iter().map(run).collect())
    }

    /// Newest first.
    pub fn latest_runs(&self, limit: u32) -> Result<Vec<StoredRun>, WarehouseError> {
        self.runs(&runs::latest(limit))
    }

    /// The run with this id, or else the latest with this name, or for `latest` the latest of all.
    pub fn find_run(&self, name: &str) -> Result<Option<StoredRun>, WarehouseError> {
        Ok(self.runs(&self.named("id", name))?.pop())
    }

    /// Returns the `WHERE` and `ORDER BY` clauses that select the row which `name` stands for. `id`
    /// is the column of ids.
    pub(crate) fn named(&self, id: &str, name: &str) -> String {
        let literal = self.literal(name);
        let any = u8::from(name == "latest");
        format!(
            "WHERE {id} = {literal} OR name = {literal} OR {any} = 1 ORDER BY {id} = {literal} DESC, started DESC LIMIT 1"
        )
    }

    /// The times and values of an imported series, which is named by its host, resource, instance and metric.
    pub fn points(
        &self,
        run: &str,
        names: [&str; 4],
        (from, to): (i64, i64),
    ) -> Result<Vec<Row>, WarehouseError> {
        let [host, resource, instance, metric] = names.map(|name| self.literal(name));
        let table = resources::table_of(names[1]);
        let series = format!(
            "run = {} AND resource = {resource} AND instance = {instance} AND metric = {metric} AND host = {host}",
            self.literal(run)
        );
        self.rows(&match &self.source {
            Backend::File(..) => format!("SELECT time, value FROM {table} WHERE series = (SELECT id FROM series WHERE {series}) AND time BETWEEN {from} AND {to} AND {} ORDER BY time", resources::SHOWN),
            Backend::Server(_) => clickhouse::points(&table, &format!("{series} AND nanos BETWEEN {from} AND {to}")),
        })
    }
}

fn query_file(
    connection: &Connection,
    sql: &str,
    (deadline, limit): (&Mutex<Instant>, Duration),
    visit: &mut dyn RowVisitor,
) -> rusqlite::Result<()> {
    *deadline.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now() + limit;
    let mut statement = connection.prepare(sql)?;
    let names = Vec::from_iter(statement.column_names().map(String::from));
    visit.columns(&names);
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        let cell = |column| match row.get_ref_unwrap(column) {
            ValueRef::Null => Value::Null,
            ValueRef::Integer(number) => number.into(),
            ValueRef::Real(number) => number.into(),
            ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
            ValueRef::Blob(bytes) => hex::encode_upper(bytes).into(),
        };
        if !visit.row(Row((0..names.len()).map(cell).collect())) {
            break;
        }
    }
    Ok(())
}

impl Reader {
    fn experiments(
        &self,
        findings: &str,
        rest: &str,
    ) -> Result<Vec<StoredExperiment>, WarehouseError> {
        let experiment = |row: Row| {
            let [id, name, status, reason, findings_json] =
                [0, 1, 2, 4, 5].map(|at| row.text(at).to_owned());
            StoredExperiment { id, name, status, started: row.integer(3), reason, findings_json }
        };
        let rows = self.rows(&format!(
            "SELECT experiment, name, status, started, reason, {findings} FROM findings {rest}"
        ))?;
        Ok(rows.into_iter().map(experiment).collect())
    }

    /// Newest first.
    pub fn latest_experiments(&self, limit: u32) -> Result<Vec<StoredExperiment>, WarehouseError> {
        self.experiments("''", &runs::latest(limit))
    }

    /// Finds an experiment by its id, by its name or as `latest`, as [`Reader::find_run`] does for
    /// a run.
    pub fn find_experiment(&self, name: &str) -> Result<Option<StoredExperiment>, WarehouseError> {
        Ok(self.experiments("findings", &self.named("experiment", name))?.pop())
    }
}
