//! An experiment's findings and trials. Its runs are stored as any others are.

use rusqlite::params;

use crate::error::Problem;
use crate::{Change, Reader, Row, Warehouse, WarehouseError, runs};

#[derive(Clone, Debug)]
pub struct StoredExperiment {
    pub id: String,
    pub name: String,
    pub status: String,
    pub started: i64,
    pub reason: String,
    /// Empty in a list.
    pub findings_json: String,
}

pub struct StoredTrial {
    pub number: u32,
    pub run: Option<String>,
    pub seed: u64,
    pub status: &'static str,
    pub factors_json: String,
}

const FINDING_ROW: &str = "SELECT *, ? FROM findings WHERE experiment = ?";

/// Sends ClickHouse an experiment's row again, without its trials.
pub(crate) fn post(change: &Change, id: &str) -> Result<(), Problem> {
    let version = crate::now();
    let batch = change.batch(id, &format!("findings {version}"))?;
    batch.map_or(Ok(()), |batch| batch.copy("finding_rows", FINDING_ROW, (version, id)))
}

impl Warehouse {
    /// Replaces what it had of the experiment, and of these trials.
    pub fn store_experiment(
        &mut self,
        experiment: &StoredExperiment,
        trials: &[StoredTrial],
    ) -> Result<(), WarehouseError> {
        let (StoredExperiment { id, name, status, started, reason, findings_json }, version) =
            (experiment, crate::now());
        self.write(|change| {
            change.execute(
                "INSERT INTO findings VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE SET status = ?3, reason = ?5, findings = ?6",
                params![id, name, status, started, reason, findings_json],
            )?;
            let batch = change.batch(id, &format!("findings {version}"))?;
            for StoredTrial { number, run, seed, status, factors_json } in trials {
                let row = (id, number, run, seed.to_string(), status, factors_json);
                change.prepare_cached("INSERT OR REPLACE INTO trials VALUES (?, ?, ?, ?, ?, ?)")?.execute(row)?;
                let own = "SELECT *, ? FROM trials WHERE experiment = ? AND number = ?";
                batch.iter().try_for_each(|batch| batch.copy("trial_rows", own, (version, id, number)))?;
            }
            batch.map_or(Ok(()), |batch| batch.copy("finding_rows", FINDING_ROW, (version, id)))
        })
    }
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

    /// As [`Reader::find_run`].
    pub fn find_experiment(&self, name: &str) -> Result<Option<StoredExperiment>, WarehouseError> {
        Ok(self.experiments("findings", &self.named("experiment", name))?.pop())
    }
}
