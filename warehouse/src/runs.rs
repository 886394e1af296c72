//! A run's own record: its start, its nodes, its changes and its end.

use std::collections::BTreeMap;

use rusqlite::{Connection, Transaction, params};

use crate::error::Problem;
use crate::{Change, NewRun, Node, StoredRun, Workload};

/// What a run's beginning adds besides its own row: the table here, and in ClickHouse.
const PARTS: [(&str, &str); 3] =
    [("sources", "source_rows"), ("workloads", "workload_rows"), ("nets", "net_rows")];

pub(crate) fn begin(change: &Change, run: &NewRun, status: &str) -> Result<(), Problem> {
    let NewRun {
        id, name, release, started, scenario_start, paced, settings_json, experiment, ..
    } = run;
    change.execute("DELETE FROM runs WHERE id = ? AND status = 'queued'", [id])?;
    if let Some(experiment) = experiment {
        change.execute(
            "INSERT INTO experiments VALUES (?, ?) ON CONFLICT DO NOTHING",
            (experiment, started),
        )?;
    }
    let added = change.execute(
        "INSERT INTO runs (id, name, seed, release, status, started, scenario_start, paced, settings, experiment)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
        params![id, name, run.seed.to_string(), release, status, started, scenario_start, paced, settings_json, experiment],
    )?;
    if added == 0 {
        return Err(Problem::DuplicateRun(id.clone()));
    }
    for (position, (name, text)) in (0_i64..).zip(&run.sources) {
        change
            .prepare_cached("INSERT INTO sources VALUES (?, ?, ?, ?)")?
            .execute((id, position, name, text))?;
    }
    for (position, Workload { name, kind, amount }) in (0_i64..).zip(&run.workloads) {
        change
            .prepare_cached("INSERT INTO workloads VALUES (?, ?, ?, ?, ?)")?
            .execute((id, position, name, kind, amount))?;
    }
    for (name, drawing) in &run.nets {
        change.prepare_cached("INSERT INTO nets VALUES (?, ?, ?)")?.execute((id, name, drawing))?;
    }
    if let Some(batch) = change.batch(id, "scenario")? {
        PARTS.iter().try_for_each(|(table, target)| {
            batch.copy(target, &format!("SELECT * FROM {table} WHERE run = ?"), [id])
        })?;
    }
    post(change, id)
}

/// ClickHouse takes a run's whole row again whenever it changes, and shows the latest.
fn post(change: &Change, run: &str) -> Result<(), Problem> {
    let version = crate::now();
    let batch = change.batch(run, &format!("run {version}"))?;
    batch.map_or(Ok(()), |batch| {
        batch.copy("run_rows", "SELECT *, ? FROM runs WHERE id = ?", (version, run))
    })
}

pub(crate) fn add_nodes(change: &Change, run: &str, nodes: &[Node]) -> Result<(), Problem> {
    require(change, run)?;
    for node in nodes {
        let tags = serde_json::Value::from(node.tags.as_slice()).to_string();
        change.prepare_cached("INSERT OR REPLACE INTO nodes VALUES (?, ?, ?, ?)")?.execute((
            run,
            &node.name,
            tags,
            node.workers,
        ))?;
    }
    change
        .batch(run, "nodes")?
        .map_or(Ok(()), |batch| batch.copy("node_rows", "SELECT * FROM nodes WHERE run = ?", [run]))
}

pub(crate) fn set_start(
    change: &Change,
    run: &str,
    started: i64,
    scenario_start: i64,
) -> Result<(), Problem> {
    change.execute(
        "UPDATE runs SET started = ?, scenario_start = ? WHERE id = ?",
        (started, scenario_start, run),
    )?;
    post(change, run)
}

pub(crate) fn finish(
    change: &Change,
    run: &str,
    status: &str,
    finished: i64,
    summary_json: Option<&str>,
) -> Result<(), Problem> {
    require(change, run)?;
    change.execute(
        "UPDATE runs SET status = ?, finished = ?, summary = ? WHERE id = ?",
        (status, finished, summary_json, run),
    )?;
    post(change, run)
}

pub(crate) fn add_change(
    change: &Change,
    run: &str,
    time: i64,
    elapsed: i64,
    text: &str,
) -> Result<(), Problem> {
    require(change, run)?;
    let row = (run, time, elapsed, text);
    change.execute("INSERT INTO changes (run, time, elapsed, change) VALUES (?, ?, ?, ?)", row)?;
    change
        .batch(run, &format!("change {time}"))?
        .map_or(Ok(()), |batch| batch.copy("change_rows", "SELECT ?, ?, ?, ?", row))
}

/// The query for the columns of a [`StoredRun`]. `rest` is what follows `FROM runs`.
pub(crate) fn query(rest: &str) -> String {
    format!("SELECT id, name, status, started, summary FROM runs {rest}")
}

/// The end of a query for the newest runs or experiments.
pub(crate) fn latest(limit: u32) -> String {
    format!("ORDER BY started DESC LIMIT {limit}")
}

pub(crate) fn select(
    connection: &Connection,
    rest: &str,
    values: impl rusqlite::Params,
) -> Result<Vec<StoredRun>, Problem> {
    let sql = query(rest);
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
