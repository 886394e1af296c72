//! Writes one host's periodic report.

use rusqlite::{OptionalExtension, Transaction, params};

use crate::error::Problem;
use crate::{Histogram, Report, Sample, runs};

pub(crate) fn add(transaction: &Transaction, run: &str, report: &Report) -> Result<(), Problem> {
    runs::require(transaction, run)?;
    // SQLite's integers are signed. The cast keeps distinct numbers distinct.
    let number = report.number.cast_signed();
    let added = transaction
        .prepare_cached(
            "INSERT INTO reports (run, host, number, time) VALUES (?, ?, ?, ?)
             ON CONFLICT DO NOTHING",
        )?
        .execute(params![run, report.host, number, report.time])?;
    if added == 0 {
        return Ok(());
    }

    let mut add_measurement = transaction.prepare_cached(
        "INSERT INTO measurements (series, report, time, value) VALUES (?, ?, ?, ?)
         ON CONFLICT (series, report) DO UPDATE SET value = value + excluded.value",
    )?;
    for Sample { resource, instance, metric, value } in &report.samples {
        let series = series_id(transaction, [run, &report.host, resource, instance, metric])?;
        add_measurement.execute(params![series, number, report.time, value])?;
    }

    let mut add_histogram = transaction.prepare_cached(
        "INSERT INTO histograms (series, report, time, encoded) VALUES (?, ?, ?, ?)",
    )?;
    for Histogram { resource, instance, metric, encoded } in &report.histograms {
        let series = series_id(transaction, [run, &report.host, resource, instance, metric])?;
        add_histogram.execute(params![series, number, report.time, encoded])?;
    }
    Ok(())
}

/// Finds or creates the series named by its run, host, resource, instance and metric.
fn series_id(transaction: &Transaction, names: [&str; 5]) -> rusqlite::Result<i64> {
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
