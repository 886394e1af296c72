//! `throng experiment`

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use throng_experiment::wording::{amount, ranged};
use throng_experiment::{Error, ExperimentOptions, Findings};

use crate::args::warehouse::WarehouseArg;
use crate::error::CommandError;
use crate::{console, signals};

/// Run a scenario over many loads or configurations, or search for a capacity
#[derive(clap::Args)]
#[command(after_help = "Example: throng init matrices && throng experiment matrices/work.yaml")]
pub struct Experiment {
    /// The experiment's file. If an earlier start of it is unfinished, that one goes on
    file: String,
    /// The folder for its trials and findings [default: one under runs/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// What the trials' seeds and order derive from
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// local, ssh://USER@HOST:PORT or kubernetes://CONTEXT/NAMESPACE
    #[arg(long)]
    platform: Option<String>,
    /// Begin anew, even if an earlier start is unfinished
    #[arg(long, conflicts_with_all = ["retry", "analyze"])]
    fresh: bool,
    /// Run again the trials of the last start that were aborted or degraded
    #[arg(long, conflicts_with = "analyze")]
    retry: bool,
    /// Run nothing, and analyse the trials of the last start
    #[arg(long)]
    analyze: bool,
    /// Run nothing, and write the whole experiment into this folder as scripts
    #[arg(long, value_name = "DIR", conflicts_with_all = ["out", "retry", "analyze"])]
    emit: Option<PathBuf>,
    /// Writes the script of the next trial, and prints its path
    #[arg(long, hide = true, requires = "out")]
    emit_next: bool,
    /// Print the findings as one object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    warehouse: WarehouseArg,
}

impl From<Error> for CommandError {
    fn from(error: Error) -> Self {
        match error {
            Error::Load(error) => error.into(),
            Error::Refused(cause) => Self::bad_input(cause),
            Error::Broken(cause) => Self::broken(cause),
        }
    }
}

impl Experiment {
    pub async fn execute(self) -> Result<(), CommandError> {
        let interrupted = Arc::<AtomicBool>::default();
        let signal = signals::interruption()?;
        let flag = interrupted.clone();
        tokio::spawn(async move {
            signal.await;
            console::eprint("stopping, and tearing down; the same command resumes");
            flag.store(true, Relaxed);
        });
        tokio::task::spawn_blocking(move || self.run(&interrupted))
            .await
            .map_err(CommandError::broken)?
    }

    fn run(self, interrupted: &AtomicBool) -> Result<(), CommandError> {
        let warehouse = self.warehouse.place()?;
        let request = ExperimentOptions {
            file: self.file,
            out: self.emit.clone().or(self.out),
            seed: self.seed,
            platform: self.platform,
            is_fresh: self.fresh,
            wants_earlier: self.retry || self.analyze,
            warehouse: warehouse.clone(),
            warehouse_argument: self.warehouse.warehouse.display().to_string(),
        };
        let mut experiment = throng_experiment::Experiment::open(request, console::eprint)?;
        if self.emit.is_some() {
            console::eprint(&format!(
                "wrote the scripts; {} runs them all",
                experiment.emit()?.display()
            ));
            return Ok(());
        } else if self.emit_next {
            return console::print(
                experiment.emit_next()?.unwrap_or_default().as_os_str().as_encoded_bytes(),
            );
        }
        warehouse.check().and_then(|()| warehouse.open())?;
        let (findings, json) = if self.analyze {
            experiment.analyse()
        } else {
            experiment.run(self.retry, interrupted)
        }?;
        let redact = experiment.redactor();
        console::print(
            if self.json { format!("{json:#}\n") } else { redact(&report(&findings)) }.as_bytes(),
        )?;
        console::eprint(&format!(
            "{}; the report is {}",
            findings.status,
            experiment.folder().join("report.html").display()
        ));
        match findings.status {
            "passed" => Ok(()),
            "failed" => Err(CommandError::Failed),
            _ => Err(CommandError::Broken(None)),
        }
    }
}

fn report(findings: &Findings) -> String {
    let mut text = String::new();
    // A search's progress has shown each load already.
    for one in findings.analyses.iter().filter(|_| findings.capacities.is_empty()) {
        let is_slower = one.levels.last().is_some_and(|level| level.speedup.value < 1.0);
        let rows = one.levels.iter().map(|level| {
            let ratio = if is_slower { level.degradation } else { level.speedup };
            [
                level.label.clone(),
                level.values.len().to_string(),
                ranged(level.mean, |value| amount(value, one.unit)),
                ranged(ratio, |value| amount(value, "")),
            ]
        });
        let columns = [
            &*one.series,
            "trials",
            "mean (95% interval)",
            if is_slower { "degradation" } else { "speedup" },
        ];
        text += &format!("\n{}\n{}\n", one.metric, console::table(&columns, rows));
        one.remarks.iter().for_each(|remark| text += &format!("{remark}\n"));
    }
    text += "\n";
    for trial in findings.trials.iter().filter(|trial| !trial.analysed) {
        text += &format!(
            "left out: trial {} {}, {}: {}\n",
            trial.number,
            serde_json::json!(trial.factors),
            trial.status,
            trial.reason
        );
    }
    text + &findings.reasons.join("\n") + "\n"
}
