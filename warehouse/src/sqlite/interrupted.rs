//! Runs and experiments whose process ended before they did.
//!
//! A reader shows them as `interrupted` without changing the file, and the next writer stores that.

use std::collections::BTreeMap;
use std::path::Path;

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::error::ErrorCause;
use crate::sqlite::{experiments, locks, runs};
use crate::{Warehouse, WarehouseError};

const REASON: &str = "the coordinator stopped before the run had ended, as when its process is \
                      killed; the counts are those that had been stored by then";
/// The column `findings` of an experiment that was interrupted.
const FINDINGS: &str = "json_set(findings, '$.status', 'interrupted', '$.seconds_left', NULL)";

/// The ids of the runs and experiments that are stored as running, but that no process has locked.
struct Abandoned {
    runs: Vec<String>,
    experiments: Vec<String>,
}

impl Abandoned {
    fn find(connection: &Connection, warehouse: &Path) -> Result<Self, ErrorCause> {
        let unlocked = |query: &str| -> Result<Vec<String>, ErrorCause> {
            let mut ids: Vec<String> = connection
                .prepare_cached(query)?
                .query_map([], |row| row.get(0))?
                .collect::<Result<_, _>>()?;
            ids.retain(|id| !locks::is_held(warehouse, id));
            Ok(ids)
        };
        Ok(Self {
            runs: unlocked("SELECT id FROM main.runs WHERE finished IS NULL")?,
            experiments: unlocked("SELECT experiment FROM main.findings WHERE status = 'running'")?,
        })
    }

    fn is_empty(&self) -> bool {
        self.runs.is_empty() && self.experiments.is_empty()
    }
}

/// The time of a run's last report, and a `summary.json` of the counts in its reports.
fn end_of(connection: &Connection, run: &str) -> Result<(i64, String), ErrorCause> {
    let (name, seed, release, started, scenario_start, paced, finished): (
        String,
        String,
        String,
        i64,
        i64,
        bool,
        i64,
    ) = connection.query_row(
        "SELECT name, seed, release, started, scenario_start, paced,
                max(started, coalesce((SELECT max(time) FROM reports WHERE run = ?1), started))
         FROM main.runs WHERE id = ?1",
        [run],
        |row| row.try_into(),
    )?;
    let mut query = connection.prepare(
        "SELECT instance, metric, total(value) FROM measured WHERE run = ? AND resource = ?
         GROUP BY instance, metric",
    )?;
    let mut totals_of = |resource: &str| -> Result<_, ErrorCause> {
        let mut totals = BTreeMap::<String, BTreeMap<String, u64>>::new();
        for row in query.query_map([run, resource], |row| row.try_into())? {
            let (instance, metric, total): (String, String, f64) = row?;
            totals.entry(instance).or_default().insert(metric, total as u64);
        }
        Ok(totals)
    };
    let outputs = totals_of("output")?.into_iter().map(|(name, totals)| (name, output(&totals)));
    let engine = totals_of("engine")?.remove("").unwrap_or_default();
    let [firings, actors, errors] =
        ["firings", "actors", "errors"].map(|metric| engine.get(metric).copied().unwrap_or(0));
    let errors = (errors > 0)
        .then(|| json!({ "at": "the scenario", "message": "actions failed", "count": errors }));
    let start = jiff::Timestamp::from_nanosecond(scenario_start.into()).unwrap_or_default();
    let summary = json!({
        "version": 1,
        "run": run,
        "name": name,
        "release": release,
        "status": "aborted",
        "reasons": [REASON],
        "warnings": [],
        "seed": seed.parse::<u64>().unwrap_or_default(),
        "start": start.to_string(),
        "paced": paced,
        "reproducible": false,
        "wall_seconds": (finished - started) as f64 / 1e9,
        "firings": firings,
        "actors": actors,
        "outputs": serde_json::Map::from_iter(outputs),
        "truth": {},
        "observers": {},
        "pools": {},
        "errors": Vec::from_iter(errors),
        "agents": [],
        "gaps": [],
        "changes": [],
        "thresholds": [],
    });
    Ok((finished, format!("{summary:#}\n")))
}

/// What was planned and had no outcome by the last report is `unknown`.
fn output(totals: &BTreeMap<String, u64>) -> Value {
    let [planned, sent, failed, unsent, unknown, bytes] =
        ["planned", "sent", "failed", "unsent", "unknown", "bytes"]
            .map(|metric| totals.get(metric).copied().unwrap_or(0));
    let planned = planned.max(sent + failed + unsent + unknown);
    json!({
        "planned": planned,
        "sent": sent,
        "failed": failed,
        "unsent": unsent,
        "unknown": planned - sent - failed - unsent,
        "bytes": bytes,
        "response": null,
        "service": null,
        "lag": null,
    })
}

/// Hides `runs` and `findings` behind temporary views, which only this connection sees.
///
/// A run may store its end and release its lock between the query and the test of that lock, so
/// the views replace only the rows that are still unfinished when they are read.
pub(crate) fn show(connection: &Connection, warehouse: &Path) -> Result<(), ErrorCause> {
    let abandoned = Abandoned::find(connection, warehouse)?;
    if abandoned.is_empty() {
        return Ok(());
    }
    connection.execute_batch(
        "CREATE TEMP TABLE interrupted_runs (id TEXT PRIMARY KEY, finished INTEGER, summary TEXT);
         CREATE TEMP TABLE interrupted_experiments (id TEXT PRIMARY KEY)",
    )?;
    for run in &abandoned.runs {
        let (finished, summary) = end_of(connection, run)?;
        connection
            .execute("INSERT INTO interrupted_runs VALUES (?, ?, ?)", (run, finished, summary))?;
    }
    for experiment in &abandoned.experiments {
        connection.execute("INSERT INTO interrupted_experiments VALUES (?)", [experiment])?;
    }
    Ok(connection.execute_batch(&format!(
        "CREATE TEMP VIEW runs (id, name, seed, release, status, started, finished, scenario_start,
                                paced, settings, summary, experiment) AS
         SELECT r.id, r.name, r.seed, r.release, iif(i.id IS NULL, r.status, 'interrupted'),
                r.started, coalesce(r.finished, i.finished), r.scenario_start, r.paced, r.settings,
                coalesce(r.summary, i.summary), r.experiment
         FROM main.runs AS r LEFT JOIN interrupted_runs AS i ON i.id = r.id AND r.finished IS NULL;

         CREATE TEMP VIEW findings (experiment, name, status, started, reason, findings) AS
         SELECT f.experiment, f.name, iif(i.id IS NULL, f.status, 'interrupted'), f.started,
                f.reason, iif(i.id IS NULL, f.findings, {FINDINGS})
         FROM main.findings AS f
         LEFT JOIN interrupted_experiments AS i ON i.id = f.experiment AND f.status = 'running'"
    ))?)
}

impl Warehouse {
    /// Stores the status `interrupted` for the runs and experiments whose process is gone.
    pub fn store_interruptions(&mut self) -> Result<(), WarehouseError> {
        let path = self.path.clone();
        // There are seldom any, and looking needs no write lock.
        let found = Abandoned::find(&self.connection, &path);
        if found.map_err(|problem| problem.at(path.display()))?.is_empty() {
            return Ok(());
        }
        let abandoned = self.write(|change| {
            let abandoned = Abandoned::find(change, &path)?;
            for run in &abandoned.runs {
                let (finished, summary) = end_of(change, run)?;
                runs::finish(change, run, "interrupted", finished, Some(&summary))?;
            }
            for experiment in &abandoned.experiments {
                change.execute(
                    &format!(
                        "UPDATE findings SET status = 'interrupted', findings = {FINDINGS}
                         WHERE experiment = ?"
                    ),
                    [experiment],
                )?;
                experiments::spool_for_clickhouse(change, experiment)?;
            }
            Ok(abandoned)
        })?;
        for id in abandoned.runs.iter().chain(&abandoned.experiments) {
            locks::remove_stale(&path, id);
        }
        Ok(())
    }
}
