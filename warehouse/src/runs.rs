//! A run's own record: its start, its nodes, its changes and its end.

use std::collections::BTreeMap;

use rusqlite::{Connection, Transaction, params};

use crate::error::Problem;
use crate::{NewRun, Node, StoredRun};

pub(crate) fn begin(transaction: &Transaction, run: &NewRun, status: &str) -> Result<(), Problem> {
    transaction.execute("DELETE FROM runs WHERE id = ? AND status = 'queued'", [&run.id])?;
    let added = transaction.execute(
        "INSERT INTO runs (id, name, seed, release, status, started, scenario_start, paced, settings)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
        params![
            run.id,
            run.name,
            run.seed.to_string(),
            run.release,
            status,
            run.started,
            run.scenario_start,
            run.paced,
            run.settings_json,
        ],
    )?;
    if added == 0 {
        return Err(Problem::DuplicateRun(run.id.clone()));
    }
    let mut add_source = transaction
        .prepare("INSERT INTO sources (run, position, name, text) VALUES (?, ?, ?, ?)")?;
    for (position, (name, text)) in (0_i64..).zip(&run.sources) {
        add_source.execute(params![run.id, position, name, text])?;
    }
    Ok(())
}

pub(crate) fn add_node(transaction: &Transaction, run: &str, node: &Node) -> Result<(), Problem> {
    require(transaction, run)?;
    let tags = serde_json::Value::from(node.tags.as_slice()).to_string();
    transaction.execute(
        "INSERT OR REPLACE INTO nodes (run, name, tags, workers) VALUES (?, ?, ?, ?)",
        params![run, node.name, tags, node.workers],
    )?;
    Ok(())
}

pub(crate) fn finish(
    transaction: &Transaction,
    run: &str,
    status: &str,
    finished: i64,
    summary_json: &str,
) -> Result<(), Problem> {
    require(transaction, run)?;
    transaction.execute(
        "UPDATE runs SET status = ?, finished = ?, summary = ? WHERE id = ?",
        params![status, finished, summary_json, run],
    )?;
    Ok(())
}

pub(crate) fn add_change(
    transaction: &Transaction,
    run: &str,
    time: i64,
    elapsed: i64,
    change: &str,
) -> Result<(), Problem> {
    require(transaction, run)?;
    transaction.execute(
        "INSERT INTO changes (run, time, elapsed, change) VALUES (?, ?, ?, ?)",
        params![run, time, elapsed, change],
    )?;
    Ok(())
}

/// `rest` is what follows `FROM runs`.
pub(crate) fn select(
    connection: &Connection,
    rest: &str,
    values: impl rusqlite::Params,
) -> Result<Vec<StoredRun>, Problem> {
    let sql = format!("SELECT id, name, status, started, summary FROM runs {rest}");
    let run = |(id, name, status, started, summary_json)| StoredRun {
        id,
        name,
        status,
        started,
        summary_json,
    };
    let runs = connection
        .prepare(&sql)?
        .query_map(values, |row| row.try_into().map(run))?
        .collect::<Result<_, _>>();
    Ok(runs?)
}

pub(crate) fn ended_by_status(connection: &Connection) -> Result<BTreeMap<String, u32>, Problem> {
    let sql = "SELECT status, count(*) FROM runs WHERE finished IS NOT NULL GROUP BY status";
    Ok(connection
        .prepare_cached(sql)?
        .query_map([], |row| row.try_into())?
        .collect::<Result<_, _>>()?)
}

pub(crate) fn require(transaction: &Transaction, run: &str) -> Result<(), Problem> {
    let known = transaction.prepare_cached("SELECT 1 FROM runs WHERE id = ?")?.exists([run])?;
    if known { Ok(()) } else { Err(Problem::UnknownRun(run.to_owned())) }
}
