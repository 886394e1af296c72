//! Why a query could not be checked or compared.

use std::time::Duration;

#[derive(Debug, thiserror::Error)]
pub enum SqlError {
    #[error("a SQL check needs DuckDB, and its command `duckdb` is not on the PATH")]
    NotInstalled,
    #[error("cannot run DuckDB: {0}")]
    Io(#[from] std::io::Error),
    /// DuckDB refused the query, or failed while it evaluated it.
    #[error("{message}")]
    Query {
        message: String,
        /// DuckDB's class of the error, such as `Parser` or `Binder`.
        class: String,
        /// The byte of the query at which it is wrong.
        position: Option<usize>,
    },
    #[error("DuckDB ended unexpectedly: {0}")]
    Crashed(String),
    #[error("DuckDB's answer cannot be read: {0}")]
    BadAnswer(#[from] serde_json::Error),
    #[error("DuckDB did not finish within {0:?}")]
    TimedOut(Duration),
    #[error("the run was stopped before DuckDB had finished")]
    Cancelled,
    #[error("the query has no column to compare, since all of its names begin with `_`")]
    NoColumns,
    #[error("the query's column `{0}` has no name that a result's field could have")]
    UnnamedColumn(String),
    #[error("the query's column `{name}` has no effect; did you mean `{meant}`?")]
    Misspelt { name: String, meant: &'static str },
    #[error("the key `{key}` is not a column of the query, which has {columns}")]
    UnknownKey { key: String, columns: String },
    #[error("the query's column `{name}` must be a {wanted}, and is of type {found}")]
    WrongType { name: &'static str, wanted: &'static str, found: String },
    #[error(transparent)]
    TooManyDifferences(#[from] throng_analysis::sql::GroupTooLarge),
}

impl SqlError {
    /// Words the error with the line of `sql` that causes it, if that is known.
    pub fn describe(&self, sql: &str) -> String {
        let Self::Query { position: Some(position), .. } = self else { return self.to_string() };
        let (before, after) = sql.split_at(sql.floor_char_boundary(*position));
        let start_of_line = before.rsplit('\n').next().unwrap_or_default();
        let rest_of_line = after.lines().next().unwrap_or_default();
        let (line, column) = (before.split('\n').count(), start_of_line.chars().count() + 1);
        format!(
            "{self}\nat line {line}, column {column} of the query:\n  {start_of_line}{rest_of_line}\n  {:>column$}",
            '^'
        )
    }

    /// Says what to do about it. `tables` has the names that the query may read.
    pub fn hint(&self, sql: &str, tables: &[&str]) -> String {
        let has_bare_at = throng_analysis::sql::words(sql)
            .any(|word| !word.is_quoted && word.text.eq_ignore_ascii_case("at"));
        let class = if let Self::Query { class, .. } = self { class.as_str() } else { "" };
        match (self, class) {
            (Self::NotInstalled, _) => "install it with `pip install duckdb-cli`".into(),
            (_, "Parser") if has_bare_at => {
                "`at` is a keyword in DuckDB, so write a field of that name as \"at\"".into()
            }
            (_, "Parser") => "write one SELECT statement in DuckDB's dialect".into(),
            (_, "Catalog") if tables.is_empty() => "name an output, or `labels`, after FROM".into(),
            (_, "Catalog") => format!("the query's tables are `{}`", tables.join("`, `")),
            (_, "Binder") => "each top-level field of an output is a column; if a field's type is \
                              known only during the run, cast it, as in `sold::TIMESTAMP`"
                .into(),
            (_, "Permission") => "a query reads only the run's own tables".into(),
            (_, "Out of Memory") => "raise `expect.memory`, or free some space on the disk".into(),
            (Self::TimedOut(_), _) => "simplify the query, or raise `expect.timeout`".into(),
            (Self::UnnamedColumn(_), _) => "name it as the results do, with `AS name`".into(),
            (Self::TooManyDifferences(_), _) => "give the observer a more selective `key`".into(),
            (Self::Io(_) | Self::Crashed(_) | Self::BadAnswer(_), _) => {
                "check that `duckdb --version` works, and shows 1.4 or later".into()
            }
            _ => "correct the query".into(),
        }
    }
}
