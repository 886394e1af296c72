//! A client for a ClickHouse server's HTTP interface.

use std::fmt;
use std::time::{Duration, Instant};

use serde_json::Value;
use throng_connectors::LineServer;

use crate::error::{ErrorCause, UrlError};
use crate::rows::{Row, RowVisitor};

const VERSION: usize = MIGRATIONS.len();
/// Entry N takes a database from version N to N + 1. Append; never edit one that was released.
const MIGRATIONS: &[&str] =
    &[include_str!("migrations/clickhouse_1.sql"), include_str!("migrations/clickhouse_2.sql")];
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const REMOVAL_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub struct Server {
    endpoint: LineServer,
    database: String,
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.endpoint, self.database)
    }
}

pub(crate) fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"))
}

pub(crate) fn batch_of_import(import: i64) -> String {
    format!("import {import}")
}

/// Returns the SQL condition that a row is visible. A batch may be delivered several times, and
/// only one committed attempt counts. `commits` is the name of the table of commits.
fn is_committed(commits: &str) -> String {
    format!("attempt IN (SELECT min(attempt) FROM {commits} GROUP BY run, batch)")
}

/// Returns a query of one resource's table. It bypasses the view, because an old server would scan
/// every table behind that.
pub(crate) fn points(table: &str, condition: &str) -> String {
    let shown = is_committed("commits");
    format!("SELECT nanos, value FROM {table} WHERE {condition} AND {shown} ORDER BY nanos")
}

fn unescaped(cell: &str) -> String {
    let mut text = String::new();
    let mut letters = cell.chars();
    while let Some(letter) = letters.next() {
        text.push(match if letter == '\\' { letters.next() } else { None } {
            None => letter,
            Some('n') => '\n',
            Some('t') => '\t',
            Some('r') => '\r',
            Some('0') => '\0',
            Some('b') => '\u{8}',
            Some('f') => '\u{c}',
            Some(other) => other,
        });
    }
    text
}

fn cell(text: &str, kind: &str) -> Value {
    let is_number = ["Int", "UInt", "Float", "Decimal"]
        .iter()
        .any(|name| kind.trim_start_matches("Nullable(").starts_with(name));
    match text {
        "\\N" => Value::Null,
        _ if !is_number => unescaped(text).into(),
        _ if kind.contains("Int")
            && let Ok(whole) = text.parse::<i64>() =>
        {
            whole.into()
        }
        _ => text.parse::<f64>().ok().into(),
    }
}

impl Server {
    /// Parses `clickhouse://USER:PASSWORD@HOST:8123/DATABASE`, or the same URL with `http` or
    /// `https`.
    pub(crate) fn parse(text: &str) -> Result<Self, UrlError> {
        let mut url = url::Url::parse(text).map_err(UrlError::Malformed)?;
        let database = Some(url.path().trim_matches('/'))
            .filter(|name| !name.is_empty())
            .unwrap_or("throng")
            .to_owned();
        if !database.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            || url.query().is_some()
        {
            return Err(UrlError::InvalidDatabase);
        }
        url.set_path("/");
        if url.scheme() == "clickhouse" {
            let _ = url.set_port(url.port().or(Some(8123)));
        }
        let endpoint = LineServer::parse(&url.as_str().replacen("clickhouse:", "http:", 1));
        Ok(Self { endpoint: endpoint.map_err(|_| UrlError::UnsupportedScheme)?, database })
    }

    fn call(
        &self,
        settings: &[(&str, &str)],
        sql: String,
        timeout: Duration,
        line: &mut (dyn FnMut(&str) -> bool + Send),
    ) -> Result<(), ErrorCause> {
        self.endpoint.post(settings, sql, timeout, line).map_err(|error| match error.fate {
            throng_connectors::Fate::Refused => {
                ErrorCause::Refused(error.cause().lines().next().unwrap_or_default().into())
            }
            _ => ErrorCause::Unreachable(error.cause().into()),
        })
    }

    /// Executes a statement, with `$DB` replaced by the database, and returns the lines of the
    /// response.
    fn execute(&self, sql: &str) -> Result<Vec<String>, ErrorCause> {
        // `$DB` is replaced only before the first quote, because text from users may follow that.
        let (head, rest) = sql.split_at(sql.find('\'').unwrap_or(sql.len()));
        let sql = head.replace("$DB", &format!("`{}`", self.database)) + rest;
        let mut lines = Vec::new();
        self.call(&[], sql, REQUEST_TIMEOUT, &mut |line| {
            lines.push(line.to_owned());
            true
        })?;
        Ok(lines)
    }

    fn tables(&self) -> Result<Vec<String>, ErrorCause> {
        self.execute(&format!(
            "SELECT name FROM system.tables WHERE database = '{}'",
            self.database
        ))
    }

    /// Returns the schema's version, or 0 if the database has no warehouse yet. It changes nothing.
    pub(crate) fn version(&self) -> Result<usize, ErrorCause> {
        let tables = self.tables()?;
        if !tables.iter().any(|name| name == "throng_schema") {
            return if tables.is_empty() { Ok(0) } else { Err(ErrorCause::Foreign) };
        }
        match self
            .execute("SELECT max(version) FROM $DB.throng_schema")?
            .concat()
            .parse()
            .unwrap_or(0)
        {
            found if found > VERSION => Err(ErrorCause::Newer { found, known: VERSION }),
            found => Ok(found),
        }
    }

    /// Creates or migrates the tables. Every step is idempotent.
    pub(crate) fn prepare(&self) -> Result<(), ErrorCause> {
        for migration in &MIGRATIONS[self.version()?..] {
            self.execute("CREATE DATABASE IF NOT EXISTS $DB")?;
            self.execute("CREATE TABLE IF NOT EXISTS $DB.throng_schema (version UInt32) ENGINE = MergeTree() ORDER BY version")?;
            let steps =
                Vec::from_iter(migration.lines().filter(|line| !line.starts_with("--"))).join("\n");
            let steps = steps.replace("$SHOWN", &is_committed("$DB.commits"));
            steps.split(";\n").try_for_each(|step| self.execute(step).map(drop))?;
        }
        Ok(())
    }

    pub(crate) fn insert(&self, table: &str, rows: &str) -> Result<(), ErrorCause> {
        if table.starts_with("resource_") {
            self.execute(&format!(
                "CREATE TABLE IF NOT EXISTS $DB.{table} AS $DB.measurement_rows"
            ))?;
        }
        self.call(
            &[],
            format!("INSERT INTO `{}`.{table} FORMAT TabSeparated\n{rows}", self.database),
            REQUEST_TIMEOUT,
            &mut |_| true,
        )
    }

    pub(crate) fn query(
        &self,
        sql: &str,
        limit: Duration,
        visit: &mut dyn RowVisitor,
    ) -> Result<(), ErrorCause> {
        let seconds = limit.as_secs_f64().ceil().to_string();
        let settings = [
            ("database", &*self.database),
            ("default_format", "TabSeparatedWithNamesAndTypes"),
            ("max_execution_time", &seconds),
            ("readonly", "1"),
        ];
        let mut names = None;
        let mut kinds = None;
        let mut stray = None;
        self.call(&settings, sql.into(), limit + REQUEST_TIMEOUT, &mut |line| {
            let cells = Vec::from_iter(line.split('\t'));
            match (&names, &kinds) {
                (None, _) => {
                    visit.columns(names.insert(Vec::from_iter(cells.into_iter().map(unescaped))))
                }
                (_, None) => kinds = Some(Vec::from_iter(cells.into_iter().map(unescaped))),
                // If an error occurs after the first rows, the server appends it to them as plain
                // text.
                (_, Some(kinds))
                    if cells.len() != kinds.len()
                        || line.contains("DB::Exception") && line.starts_with("Code: ") =>
                {
                    stray = Some(line.to_owned())
                }
                (_, Some(kinds)) => {
                    return visit.row(Row(cells
                        .into_iter()
                        .zip(kinds)
                        .map(|(text, kind)| cell(text, kind))
                        .collect()));
                }
            }
            true
        })?;
        stray.map_or(Ok(()), |error| Err(ErrorCause::Refused(error)))
    }

    pub(crate) fn remove_run(&self, run: &str) -> Result<(), ErrorCause> {
        let condition = format!("run = {}", literal(run));
        self.delete("commits", &condition)?;
        let tables = self.tables()?;
        let mut own = tables.iter().filter(|name| {
            name.starts_with("resource_") || (name.ends_with("_rows") && *name != "sample_rows")
        });
        own.try_for_each(|table| self.delete(table, &condition))
    }

    pub(crate) fn remove_import(&self, run: &str, import: i64) -> Result<(), ErrorCause> {
        self.delete(
            "commits",
            &format!("run = {} AND batch = '{}'", literal(run), batch_of_import(import)),
        )?;
        let tables = self.tables()?;
        let mut own =
            tables.iter().filter(|name| name.starts_with("resource_") || *name == "overview_rows");
        own.try_for_each(|table| self.delete(table, &format!("import = {import}")))
    }

    /// The server deletes in the background. Rows are hidden as soon as their commits are gone, so
    /// only that is waited for.
    fn delete(&self, table: &str, condition: &str) -> Result<(), ErrorCause> {
        self.execute(&format!("ALTER TABLE $DB.{table} DELETE WHERE {condition}"))?;
        let began = Instant::now();
        while table == "commits"
            && self.execute(&format!("SELECT count() FROM $DB.commits WHERE {condition}"))? != ["0"]
        {
            if began.elapsed() > REMOVAL_TIMEOUT {
                return Err(ErrorCause::Refused("it has not yet carried out the removal".into()));
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        Ok(())
    }
}
