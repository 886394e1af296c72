//! Puts findings into the warehouse, and into the experiment's folder.

use std::path::Path;

use serde_json::Value;
use throng_warehouse::{Csv, Export, Place, Row, StoredExperiment, StoredTrial, Visit};

use crate::findings::{Findings, TrialRow};
use crate::{Error, write_file};

/// `json` has the findings with their secrets masked.
pub fn publish(
    findings: &Findings,
    json: &Value,
    warehouse: &Place,
    folder: &Path,
) -> Result<(), Error> {
    let stored = StoredExperiment {
        id: findings.id.clone(),
        name: findings.name.clone(),
        status: findings.status.into(),
        started: (findings.started * 1e9) as i64,
        reason: json["reasons"][0].as_str().unwrap_or_default().into(),
        findings_json: json.to_string(),
    };
    let rows = json["trials"].as_array().map_or(&[][..], Vec::as_slice);
    let trial =
        |(TrialRow { number, run, seed, status, .. }, row): (&TrialRow, &Value)| StoredTrial {
            number: *number as u32,
            run: run.clone(),
            seed: *seed,
            status,
            factors_json: row["factors"].to_string(),
        };
    let files = [
        ("findings.json", format!("{json:#}\n").into_bytes()),
        ("report.html", throng_portal::experiment_report(&stored).into_bytes()),
        ("trials.csv", table(rows)),
    ];
    files
        .iter()
        .try_for_each(|(name, content)| write_file(&folder.join(name), content))
        .map_err(Error::Broken)?;
    warehouse
        .open()?
        .store_experiment(&stored, &Vec::from_iter(findings.trials.iter().zip(rows).map(trial)))?;
    // What a server cannot take now stays in the spool, as a run's does.
    let _ = warehouse.deliver();
    Ok(())
}

fn table(trials: &[Value]) -> Vec<u8> {
    const OWN: [&str; 5] = ["number", "seed", "run", "status", "analysed"];
    let mut columns = Vec::from(OWN.map(|name| (None, name.to_owned())));
    for part in ["factors", "measures"] {
        let fullest = trials
            .iter()
            .filter_map(|trial| trial[part].as_object())
            .max_by_key(|fields| fields.len());
        columns.extend(fullest.into_iter().flatten().map(|(name, _)| (Some(part), name.clone())));
    }
    let mut bytes = Vec::new();
    let mut csv = Box::new(Csv::new(&mut bytes));
    csv.columns(&Vec::from_iter(columns.iter().map(|(_, name)| name.clone())));
    for trial in trials {
        csv.row(Row(columns
            .iter()
            .map(|(part, name)| part.map_or(trial, |part| &trial[part])[name].clone())
            .collect()));
    }
    // Memory takes every write.
    let _ = csv.finish();
    bytes
}
