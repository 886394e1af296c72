//! Puts findings into the warehouse, and into the experiment's folder.

use std::path::Path;

use serde_json::Value;
use throng_warehouse::{
    Csv, Export, Row, RowVisitor, StoredExperiment, StoredTrial, WarehouseLocation,
};

use crate::Error;
use crate::files::write_file;
use crate::results::findings::{Findings, TrialRow};

/// While trials run, this folder has the findings and the report as they read if nothing more is done.
pub const IF_KILLED: &str = ".if-killed";
const FINDINGS: &str = "findings.json";
const REPORT: &str = "report.html";

/// Writes the findings and the report. Each file is replaced atomically, so that nobody ever sees
/// half of one.
fn write_findings(folder: &Path, stored: &StoredExperiment, json: &Value) -> Result<(), Error> {
    let report = throng_portal::experiment_report(stored);
    for (name, content) in [(FINDINGS, format!("{json:#}\n")), (REPORT, report)] {
        let draft = folder.join(format!(".{name}.new"));
        let path = folder.join(name);
        write_file(&draft, content)?;
        std::fs::rename(&draft, &path).map_err(|error| {
            Error::Broken(format!("cannot write `{}`: {error}", path.display()))
        })?;
    }
    Ok(())
}

/// Puts the findings that were prepared for an interruption in place. This is for an experiment
/// that ends with an error and cannot publish again.
pub fn mark_interrupted(folder: &Path) {
    for name in [FINDINGS, REPORT] {
        let _ = std::fs::rename(folder.join(IF_KILLED).join(name), folder.join(name));
    }
}

/// Writes the findings to the folder and the warehouse. `json` has them with their secrets masked.
pub fn publish(
    findings: &Findings,
    json: &Value,
    warehouse: &WarehouseLocation,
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
    write_findings(folder, &stored, json)?;
    write_file(&folder.join("trials.csv"), table(rows))?;
    if findings.status == "running" {
        let stored = StoredExperiment { status: "interrupted".into(), ..stored.clone() };
        let mut json = json.clone();
        (json["status"], json["seconds_left"]) = (stored.status.as_str().into(), Value::Null);
        let stored = StoredExperiment { findings_json: json.to_string(), ..stored };
        write_findings(&folder.join(IF_KILLED), &stored, &json)?;
    } else {
        let _ = std::fs::remove_dir_all(folder.join(IF_KILLED));
    }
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
    // Writing to memory cannot fail.
    let _ = csv.finish();
    bytes
}
