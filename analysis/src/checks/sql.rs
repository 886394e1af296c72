//! `expect: {sql: QUERY}`: the results should be the rows of a query over what was sent.
//!
//! Nothing is judged while the run goes on. Both sides are recorded, and afterwards `throng_sql` has
//! DuckDB cancel the equal rows. [`Differences`] judges the rest.

mod differences;
mod latest;
mod nested;
mod pairing;
mod row;
mod words;

use std::collections::VecDeque;
use std::sync::Arc;

use throng_contentmodels::{Compiler, Key, Nanos, Problem, Syntax, Takes, units};

pub use self::differences::{Differences, GroupTooLarge, Uncertainty};
pub use self::row::{Column, Difference, OFFSET_BITS, UPDATES, ValueKind};
pub use self::words::words;
use super::kind::{
    Check, CheckKind, CompiledCheck, Declaration, Judge, RecordInputs, ResultFormat, SentInputs,
    SplitKey, count_figures, refuse_keys, usual_mistake_name,
};
use super::observations::{Expected, Found};
pub use super::query::Query;
use super::report::Premise::{AllDelivered, AllResultsRead, AllSendsKnown};
use super::report::{Figure, MistakeCount, MistakeKind};
use super::score::{Judgements, Score};

const TOLERANCE: Key = Key::optional(
    "tolerance",
    Takes::Scalar,
    "the share by which a float may differ; by default 1e-9, and less of a large one",
);
const MEMORY: Key =
    Key::optional("memory", Takes::Scalar, "what DuckDB may use before it spills; by default 1GB");
const TIMEOUT: Key =
    Key::optional("timeout", Takes::Scalar, "how long DuckDB may take; by default 30m");

pub(super) const KIND: CheckKind = CheckKind {
    name: "queries",
    selected_by: "sql",
    expect_keys: &[
        Key::optional("sql", Takes::Scalar, "a query whose rows the results should be"),
        TOLERANCE,
        MEMORY,
        TIMEOUT,
    ],
    observer_keys: &[],
    compile: |compiler, declaration| {
        let written = declaration.expect.need("sql")?;
        let sql = compiler.text(written)?.into();
        compile(compiler, declaration, sql, written)
    },
};

pub(super) const FILE_KIND: CheckKind = CheckKind {
    selected_by: "sql_file",
    expect_keys: &[
        Key::optional("sql_file", Takes::Scalar, "a file that has such a query"),
        TOLERANCE,
        MEMORY,
        TIMEOUT,
    ],
    compile: |compiler, declaration| {
        let written = declaration.expect.need("sql_file")?;
        let sql = compiler.input(written)?.text(Query::MAX_BYTES as u64);
        let sql =
            sql.map_err(|cause| written.problem(format!("cannot read the query: {cause}")))?;
        compile(compiler, declaration, sql, written)
    },
    ..KIND
};

/// Compiles `expect: {output}` under `upsert`, as a query for the latest record of each key.
pub(super) fn compile_latest(
    compiler: &mut Compiler,
    declaration: &Declaration,
    compiled: CompiledCheck,
) -> Result<CompiledCheck, Problem> {
    let written = declaration.expect.need(RecordInputs::OUTPUT.name)?;
    let SentInputs::Records(sent) = &compiled.sent else { return Ok(compiled) };
    refuse_keys(declaration.expect, &["distinct"], "is implied by `upsert`")?;
    if declaration.key.is_empty() {
        return Err(written
            .problem("`upsert` compares the latest record of each key, and `key` is missing")
            .hint("name the fields of a result that identify its row"));
    }
    let sent_key = if sent.key.is_empty() { declaration.key } else { &sent.key };
    let pairs =
        sent_key.iter().zip(declaration.key).chain(sent.fields.iter().zip(&compiled.result_fields));
    let sql =
        latest::query(&compiler.text(written)?, sent_key, pairs, declaration.is_ordered_by_key);
    let query =
        Query { tolerance: Some(0.0), needs_order: true, ..new_query(declaration, sql, written) };
    let check = SqlCheck { upsert: true, compares_only_keys: sent.fields.is_empty() };
    Ok(CompiledCheck { check: Arc::new(check), ..compiled_check(query) })
}

fn new_query(declaration: &Declaration, sql: String, written: &Syntax) -> Query {
    Query {
        key: declaration.key.iter().map(|path| path.0.clone()).collect(),
        upsert: declaration.upsert == Some(true),
        is_csv: declaration.format == ResultFormat::Csv,
        ..Query::new(sql, written.span)
    }
}

fn compiled_check(query: Query) -> CompiledCheck {
    CompiledCheck {
        check: Arc::new(SqlCheck { upsert: query.upsert, compares_only_keys: false }),
        sent: SentInputs::Tables(query.into()),
        result_fields: Vec::new(),
        window: None,
    }
}

fn compile(
    compiler: &mut Compiler,
    declaration: &Declaration,
    sql: String,
    written: &Syntax,
) -> Result<CompiledCheck, Problem> {
    if sql.len() > Query::MAX_BYTES {
        let limit = Query::MAX_BYTES;
        return Err(written.problem(format!("the query is over the limit of {limit} bytes")));
    }
    let mut query = new_query(declaration, sql, written);
    if let Some(given) = declaration.expect.get("tolerance") {
        query.tolerance = Some(compiler.share(given)?);
    }
    if let Some(given) = declaration.expect.get("memory") {
        let memory =
            units::size(&compiler.text(given)?).filter(|size| Query::MEMORY.contains(size));
        query.memory = memory.ok_or_else(|| given.mismatch("a size from 100MB to 1TB", "4GB"))?;
    }
    if let Some(given) = declaration.expect.get("timeout") {
        query.timeout = std::time::Duration::from_nanos(compiler.duration(given)?.max(0) as u64);
    }
    Ok(compiled_check(query))
}

pub struct SqlCheck {
    pub upsert: bool,
    pub compares_only_keys: bool,
}

impl Check for SqlCheck {
    fn unit(&self) -> &'static str {
        "row(s)"
    }

    fn split_key(&self) -> SplitKey {
        SplitKey::Unsplittable
    }

    fn judge(&self, _within: Nanos) -> Box<dyn Judge> {
        Box::new(JudgedAfterwards)
    }

    fn own_figures(&self, score: &Score) -> Vec<Figure> {
        let counts = [
            ("expected", score.expected()),
            ("found", score.found),
            ("correct", score.matched),
            ("wrong", score.wrong),
            ("missing", score.missed),
            ("unexpected", score.false_alarms),
            ("duplicated", score.repeats),
            ("late", score.late),
            ("updates", score.custom(UPDATES)),
        ];
        let mut figures = count_figures(score, &counts);
        let judged = score.expected() + score.false_alarms + score.repeats;
        figures.push(Figure::share("accuracy", score.matched, judged));
        figures
    }

    fn headline_figures(&self) -> &'static [&'static str] {
        &["accuracy"]
    }

    /// The record that would have closed a window may be among those that were not delivered. The
    /// update or the tombstone that corrects a row may be among the results that were not read.
    fn mistakes(&self, score: &Score) -> Vec<MistakeCount> {
        let absent = |kind, count, also_counted_by| MistakeCount {
            kind,
            figure: "missing",
            count,
            also_counted_by,
            premises: &[AllResultsRead, AllDelivered],
        };
        let present = |kind, figure, count| MistakeCount {
            kind,
            figure,
            count,
            also_counted_by: &["accuracy"],
            premises: if self.upsert { &[AllSendsKnown, AllResultsRead] } else { &[AllSendsKnown] },
        };
        vec![
            absent(MistakeKind::Missed, score.never_found(), &["accuracy"]),
            absent(MistakeKind::Late, score.late, &["late", "accuracy"]),
            present(MistakeKind::Wrong, "wrong", score.wrong),
            present(MistakeKind::FalseAlarm, "unexpected", score.false_alarms),
            present(MistakeKind::Duplicated, "duplicated", score.repeats),
        ]
    }

    fn mistake_name(&self, kind: MistakeKind) -> &'static str {
        if kind == MistakeKind::Missed { "missing" } else { usual_mistake_name(kind) }
    }

    fn describe_unchecked(&self) -> &'static str {
        "row(s), which depend on records of unknown fate and are listed as `undecided`"
    }

    fn left_out(&self) -> Option<&'static str> {
        if self.compares_only_keys {
            return Some("their values, as `expect` names no `fields`");
        }
        self.upsert.then_some("results that a later one replaced")
    }
}

/// Gets no record and no result, since those go to the recording.
struct JudgedAfterwards;

impl Judge for JudgedAfterwards {
    fn expect(&mut self, _: Expected) {}

    fn find(&mut self, _: Found, _: &mut Judgements) {}

    fn expire(&mut self, _: Nanos, _: &mut Judgements) {}

    fn abandon(&mut self, _: VecDeque<Expected>, _: &mut Judgements) {}

    fn held(&self) -> usize {
        0
    }
}
