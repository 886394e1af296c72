//! Writes hosts' periodic reports.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use rusqlite::{OptionalExtension, Transaction, params};

use crate::error::ErrorCause;
use crate::sqlite::outbox::{Batch, Rows};
use crate::sqlite::runs;
use crate::sqlite::transaction::WriteTransaction;
use crate::{Histogram, Report, Sample, Warehouse, WarehouseError};

/// The ids of one host's series, by resource, instance and metric.
type Known<'a> = HashMap<[&'a str; 3], i64>;

impl Warehouse {
    /// Adds all or none. A second report with the same run, host and number changes nothing, so
    /// retrying is safe.
    pub fn add_reports(&mut self, run: &str, reports: &[Report]) -> Result<(), WarehouseError> {
        self.write(|change| add_all(change, run, reports))
    }
}

fn add_all(
    transaction: &WriteTransaction,
    run: &str,
    reports: &[Report],
) -> Result<(), ErrorCause> {
    runs::require(transaction, run)?;
    // Reports are written host by host, so that each database page is visited once, however small
    // SQLite's cache is.
    let mut reports: Vec<_> = reports.iter().collect();
    reports.sort_by_key(|report| &report.host);
    let mut added = Vec::new();
    for reports in reports.chunk_by(|a, b| a.host == b.host) {
        let mut known = Known::new();
        for report in reports {
            added.extend(add(transaction, run, report, &mut known)?.then_some(*report));
        }
    }
    let Some(Report { host, number, .. }) = added.first() else { return Ok(()) };
    transaction
        .batch(run, &format!("reports {host} {number}"))?
        .map_or(Ok(()), |batch| spool_for_clickhouse(&batch, run, &added))
}

fn spool_for_clickhouse(batch: &Batch, run: &str, reports: &[&Report]) -> Result<(), ErrorCause> {
    let mut measurements = Rows::default();
    let mut histograms = Rows::default();
    for Report { host, time, samples, histograms: own, .. } in reports {
        for Sample { resource, instance, metric, value } in samples {
            measurements
                .texts([run, host, resource, instance, metric])
                .number(time)
                .number(value)
                .number(0)
                .end();
        }
        for Histogram { resource, instance, metric, encoded } in own {
            histograms
                .texts([run, host, resource, instance, metric])
                .number(time)
                .text(&hex::encode_upper(encoded))
                .end();
        }
    }
    batch
        .add("measurement_rows", measurements)
        .and_then(|()| batch.add("histogram_rows", histograms))
}

/// Stores one report. Returns `false` if it had been stored before.
fn add<'a>(
    transaction: &Transaction,
    run: &str,
    report: &'a Report,
    known: &mut Known<'a>,
) -> Result<bool, ErrorCause> {
    let mut series = |names @ [resource, instance, metric]: [&'a str; 3]| match known.entry(names) {
        Entry::Occupied(id) => Ok(*id.get()),
        Entry::Vacant(place) => {
            series_id(transaction, [run, &report.host, resource, instance, metric])
                .map(|id| *place.insert(id))
        }
    };
    // SQLite's integers are signed. The cast keeps distinct numbers distinct.
    let number = report.number.cast_signed();
    let added = transaction
        .prepare_cached(
            "INSERT INTO reports (run, host, number, time) VALUES (?, ?, ?, ?)
             ON CONFLICT DO NOTHING",
        )?
        .execute(params![run, report.host, number, report.time])?;
    if added == 0 {
        return Ok(false);
    }

    let mut add_measurement = transaction.prepare_cached(
        "INSERT INTO measurements (series, report, time, value) VALUES (?, ?, ?, ?)
         ON CONFLICT (series, report) DO UPDATE SET value = value + excluded.value",
    )?;
    for Sample { resource, instance, metric, value } in &report.samples {
        let series = series([resource, instance, metric])?;
        add_measurement.execute(params![series, number, report.time, value])?;
    }

    let mut add_histogram = transaction.prepare_cached(
        "INSERT INTO histograms (series, report, time, encoded) VALUES (?, ?, ?, ?)",
    )?;
    for Histogram { resource, instance, metric, encoded } in &report.histograms {
        let series = series([resource, instance, metric])?;
        add_histogram.execute(params![series, number, report.time, encoded])?;
    }
    Ok(true)
}

/// Finds or creates the series named by its run, host, resource, instance and metric.
pub(crate) fn series_id(transaction: &Transaction, names: [&str; 5]) -> rusqlite::Result<i64> {
    let known = transaction
        .prepare_cached(
            "SELECT id FROM series
             WHERE run = ? AND host = ? AND resource = ? AND instance = ? AND metric = ?",
        )?
        .query_row(names, |row| row.get(0))
        .optional()?;
    match known {
        Some(id) => Ok(id),
        None => transaction
            .prepare_cached(
                "INSERT INTO series (run, host, resource, instance, metric) VALUES (?, ?, ?, ?, ?)",
            )?
            .insert(names),
    }
}
