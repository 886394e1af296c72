//! Writes a run's own record: its start, its nodes and its end.

use rusqlite::{Transaction, params};

use crate::error::Problem;
use crate::{NewRun, Node};

pub(crate) fn begin(transaction: &Transaction, run: &NewRun) -> Result<(), Problem> {
    let added = transaction.execute(
        "INSERT INTO runs (id, name, seed, release, status, started, scenario_start, paced, settings)
         VALUES (?, ?, ?, ?, 'running', ?, ?, ?, ?) ON CONFLICT DO NOTHING",
        params![
            run.id,
            run.name,
            run.seed.to_string(),
            run.release,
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

pub(crate) fn require(transaction: &Transaction, run: &str) -> Result<(), Problem> {
    let known = transaction.prepare_cached("SELECT 1 FROM runs WHERE id = ?")?.exists([run])?;
    if known { Ok(()) } else { Err(Problem::UnknownRun(run.to_owned())) }
}
