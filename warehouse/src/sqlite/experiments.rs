//! An experiment's findings and trials. Its runs are stored as any others are.

use rusqlite::params;

use crate::error::ErrorCause;
use crate::sqlite::transaction::WriteTransaction;
use crate::{StoredExperiment, StoredTrial, Warehouse, WarehouseError, clock};

const FINDING_ROW: &str = "SELECT *, ? FROM findings WHERE experiment = ?";

/// Adds an experiment's current row to the outbox for ClickHouse, without its trials.
pub(crate) fn spool_for_clickhouse(change: &WriteTransaction, id: &str) -> Result<(), ErrorCause> {
    let version = clock::now();
    let batch = change.batch(id, &format!("findings {version}"))?;
    batch.map_or(Ok(()), |batch| batch.copy("finding_rows", FINDING_ROW, (version, id)))
}

impl Warehouse {
    /// Stores an experiment and these trials, replacing any earlier rows of them.
    pub fn store_experiment(
        &mut self,
        experiment: &StoredExperiment,
        trials: &[StoredTrial],
    ) -> Result<(), WarehouseError> {
        let StoredExperiment { id, name, status, started, reason, findings_json } = experiment;
        let version = clock::now();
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
