//! Runs an experiment from end to end: the set-up, each trial, the tear-down and the findings.

mod capacity;
mod checks;
mod scripts;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use serde_json::Value;
use throng_coordinator::Status;
use throng_scenario::{Document, Measure, Sources};
use throng_warehouse::WarehouseLocation;

use crate::definition::factors::{FactorValues, label};
use crate::files::write_file;
use crate::folder::{DEPLOYED, FINISHED};
use crate::procedure::Procedure;
use crate::results::findings::{Findings, Record};
use crate::results::publish::IF_KILLED;
use crate::schedule::{FinishedTrial, Schedule, Trial};
use crate::steps::emit;
use crate::steps::runner;
use crate::steps::runner::StepError;
use crate::steps::step::{GRACE, Script, line, quoted};
use crate::{Error, wording};

/// Findings are stored before each of the first trials. That takes longer as they grow, so after
/// these they are stored only every so often.
const ALWAYS_PUBLISHED: usize = 100;
const PUBLISH_EVERY: Duration = Duration::from_secs(3);

pub struct ExperimentOptions {
    pub file: String,
    pub out: Option<PathBuf>,
    pub seed: Option<u64>,
    pub platform: Option<String>,
    /// Whether to begin anew even if an earlier start is unfinished. With `wants_earlier`, there
    /// must be an earlier start to retry or analyse.
    pub is_fresh: bool,
    pub wants_earlier: bool,
    pub warehouse: WarehouseLocation,
    /// The value of `--warehouse` as the user wrote it, which is passed on to each trial.
    pub warehouse_argument: String,
}

pub struct Experiment {
    request: ExperimentOptions,
    document: Document,
    procedure: Procedure,
    /// The metrics to analyse.
    measures: Vec<Measure>,
    /// The scenario's sources, which can mask its secrets.
    scenario_sources: Sources,
    /// The values of `set` and `to` that were made from the environment.
    secret_values: BTreeSet<String>,
    /// For each trial's number, the values of its factors and the command that runs it again.
    described: BTreeMap<usize, (FactorValues, String)>,
    report: fn(&str),
}

/// A child process that marks the findings as interrupted and runs the tear-down if this process is
/// killed. It holds the folder's lock until it is done.
struct TeardownWatchdog(Child);

impl TeardownWatchdog {
    fn spawn(teardown: &Script, folder: &Path, lock: &File) -> std::io::Result<Self> {
        let steps = emit::unconditional(&teardown.finally);
        let script = format!(
            "mv -f {}/* {}\nsleep {}\n({steps}) >&2\nrm -f {}\n",
            quoted(&folder.join(IF_KILLED).to_string_lossy()),
            quoted(&folder.to_string_lossy()),
            GRACE.as_secs(),
            quoted(&folder.join(DEPLOYED).to_string_lossy())
        );
        // The shell first reads its input to the end, which comes only when this process ends.
        let mut child = std::process::Command::new("sh")
            .args(["-c", r#"script=$(cat); eval "$script""#])
            .stdin(Stdio::piped())
            .stdout(lock.try_clone()?)
            .stderr(runner::append_to(&folder.join("teardown.log"))?)
            .process_group(0)
            .spawn()?;
        child.stdin.iter_mut().try_for_each(|input| input.write_all(script.as_bytes()))?;
        Ok(Self(child))
    }

    fn cancel(mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn mask(json: &mut Value, redact: &dyn Fn(&str) -> String) {
    match json {
        Value::String(text) => *text = redact(text),
        Value::Array(items) => items.iter_mut().for_each(|item| mask(item, redact)),
        // The values of these keys are Throng's own words, which must stay intact even if a secret
        // happens to occur in one.
        Value::Object(fields) => fields
            .iter_mut()
            .filter(|(key, _)| !["id", "run", "status", "verdict"].contains(&key.as_str()))
            .for_each(|(_, field)| mask(field, redact)),
        _ => {}
    }
}

impl Experiment {
    pub fn folder(&self) -> &Path {
        &self.procedure.folder.shown
    }

    /// Returns a function that masks the experiment's secrets in a text.
    pub fn redactor(&self) -> impl Fn(&str) -> String + use<> {
        let sources = [self.document.sources(), self.scenario_sources.clone()];
        // A very short value would be found inside other words.
        let values =
            Vec::from_iter(self.secret_values.iter().filter(|value| value.len() >= 4).cloned());
        move |text| {
            let text = sources[1].redact(&sources[0].redact(text));
            values.iter().fold(text, |text, value| text.replace(value, "***"))
        }
    }

    fn schedule(&self) -> Schedule {
        let Procedure { design, folder, .. } = &self.procedure;
        Schedule::of(design, folder.header.seed, |trial| folder.outcome(trial))
    }

    fn describe(&mut self, trial: Trial) -> Result<&(FactorValues, String), Error> {
        if !self.described.contains_key(&trial.number) {
            let (setting, load) =
                self.document.read(|compiler, root| self.procedure.load(compiler, root, trial))?;
            self.secret_values.extend(load.values_from_env());
            self.described
                .insert(trial.number, (setting, format!("throng {}", line(load.arguments()))));
        }
        Ok(&self.described[&trial.number])
    }

    fn run_script(&self, script: &Script, interrupted: &AtomicBool) -> Result<(), StepError> {
        let redact = self.redactor();
        runner::run(script, interrupted, &|warning| {
            (self.report)(&format!("warning: {}", redact(warning)))
        })
    }

    /// Stores the findings. Returns them unmasked, and as JSON with secrets masked.
    fn publish(
        &mut self,
        schedule: &Schedule,
        amend: impl FnOnce(&mut Findings),
    ) -> Result<(Findings, Value), Error> {
        schedule.done.iter().try_for_each(|done| self.describe(done.trial).map(drop))?;
        let record = |done| {
            let (setting, replay) = &self.described[&FinishedTrial::number(done)];
            Record { done, setting, replay }
        };
        let Procedure { design, folder, .. } = &self.procedure;
        let redact = self.redactor();
        let mut findings = Findings {
            id: folder.header.id.clone(),
            name: redact(&design.name),
            seed: folder.header.seed,
            started: folder.header.started as f64 / 1e9,
            sources: self
                .document
                .sources()
                .storable()
                .take(1)
                .chain(self.scenario_sources.storable().take(1))
                .collect(),
            ..Findings::of(
                design,
                schedule,
                &Vec::from_iter(schedule.done.iter().map(record)),
                &self.measures,
            )
        };
        if !schedule.pending.is_empty() {
            findings.status = "interrupted";
            findings.reasons.insert(
                0,
                format!(
                    "{} trials are done, and about {} are left.",
                    schedule.done.len(),
                    schedule.remaining
                ),
            );
        }
        amend(&mut findings);
        let mut json = serde_json::json!(findings);
        mask(&mut json, &redact);
        crate::results::publish::publish(&findings, &json, &self.request.warehouse, &folder.path)?;
        Ok((findings, json))
    }

    /// Publishes the findings of the trials that are done, without running anything.
    pub fn analyse(&mut self) -> Result<(Findings, Value), Error> {
        let _lock = self.procedure.folder.claim(&self.report)?;
        self.check_latest_backlog()?;
        let schedule = self.schedule();
        if schedule.pending.is_empty() {
            write_file(&self.procedure.folder.path.join(FINISHED), "")?;
        }
        self.publish(&schedule, |_| {})
    }

    /// Runs the trials that are not done, and with `retry` those that could not be carried out.
    pub fn run(
        &mut self,
        retry: bool,
        interrupted: &AtomicBool,
    ) -> Result<(Findings, Value), Error> {
        self.check_coordinator()?;
        let lock = self.procedure.folder.claim(&self.report)?;
        let path = self.procedure.folder.path.clone();
        let _under_way = (self.request.warehouse.lock_run(&self.procedure.folder.header.id))
            .map_err(|error| Error::Refused(error.to_string()))?;
        let [setup, teardown] = self
            .document
            .read(|compiler, root| self.procedure.setup_and_teardown(compiler, root))?;
        self.check_latest_backlog()?;
        if retry {
            self.set_aside_for_retry()?;
        }
        let mut schedule = self.schedule();
        let mut failures = Vec::new();
        let mut tried = Ok(());
        self.announce(&schedule);
        let marker = path.join(DEPLOYED);
        if marker.exists() {
            (self.report)("tearing down what was left deployed");
            if let Err(StepError::Failed(cause)) = self.run_script(&teardown, interrupted) {
                (self.report)(&format!("warning: {}", self.redactor()(&cause)));
            }
        }
        if !schedule.pending.is_empty() {
            let _ = std::fs::remove_file(path.join(FINISHED));
            write_file(&marker, "")?;
            let watchdog = TeardownWatchdog::spawn(&teardown, &path, &lock)
                .map_err(|error| Error::Broken(format!("cannot start `sh`: {error}")))?;
            let set_up = self.run_script(&setup, interrupted);
            if set_up.is_ok() {
                tried = self.run_trials(&mut schedule, interrupted);
            }
            for halt in [set_up, self.run_script(&teardown, interrupted)] {
                failures.extend(if let Err(StepError::Failed(cause)) = halt {
                    Some(cause)
                } else {
                    None
                });
            }
            watchdog.cancel();
        }
        let _ = std::fs::remove_file(&marker);
        tried.inspect_err(|_| crate::results::publish::mark_interrupted(&path))?;
        if schedule.pending.is_empty() {
            write_file(&path.join(FINISHED), "")?;
        }
        self.publish(&schedule, |findings| {
            if !failures.is_empty() {
                findings.status =
                    if schedule.pending.is_empty() { Status::Degraded } else { Status::Aborted }
                        .name();
                findings.reasons.splice(
                    ..0,
                    failures.iter().map(|cause| format!("The experiment broke, as {cause}.")),
                );
            }
        })
    }

    /// Sets the aborted and degraded trials aside, so that they run again. In a search, the later
    /// trials depended on them, so those are set aside too.
    fn set_aside_for_retry(&self) -> Result<(), Error> {
        let Procedure { design, folder, .. } = &self.procedure;
        let mut has_diverged = false;
        for done in self.schedule().done {
            let needs_retry = if design.factors.ladder.is_some() {
                done.held().is_none()
            } else {
                matches!(done.status(), Status::Aborted | Status::Degraded)
            };
            has_diverged |= needs_retry && design.factors.ladder.is_some();
            if needs_retry || has_diverged {
                folder.set_aside(done.trial.number)?;
            }
        }
        Ok(())
    }

    fn announce(&self, schedule: &Schedule) {
        let Procedure { design, folder, params, .. } = &self.procedure;
        let name = &design.name;
        let about = if design.factors.ladder.is_some() { "about " } else { "" };
        let resumed = if schedule.done.is_empty() {
            String::new()
        } else {
            format!(", resumed after {}", schedule.done.len())
        };
        let total = schedule.done.len() + schedule.remaining;
        let text = format!(
            "{name}: seed {}, {about}{total} trials on {}{resumed}, in {}",
            folder.header.seed,
            design.platform,
            folder.shown.display()
        );
        (self.report)(&self.redactor()(&text));
        let others = design
            .factors
            .chosen(0, Some(0))
            .into_iter()
            .filter(|(name, _)| !params.iter().any(|param| param == name));
        others.for_each(|(name, _)| (self.report)(&format!("note: the scenario has no param `{name}`, so only this file and its commands see that factor")));
    }

    fn run_trials(
        &mut self,
        schedule: &mut Schedule,
        interrupted: &AtomicBool,
    ) -> Result<(), Error> {
        let began = Instant::now();
        let before = schedule.done.len();
        let mut published = None::<Instant>;
        let seconds_left = |schedule: &Schedule| {
            let timed = schedule.done.len() - before;
            (timed > 0)
                .then(|| began.elapsed().as_secs_f64() / timed as f64 * schedule.remaining as f64)
        };
        while let Some(&trial) = schedule.pending.first() {
            if schedule.done.len() < ALWAYS_PUBLISHED
                || published.is_none_or(|at| at.elapsed() > PUBLISH_EVERY)
            {
                let left = seconds_left(schedule);
                self.publish(schedule, |findings| {
                    (findings.status, findings.seconds_left) = ("running", left)
                })?;
                published = Some(Instant::now());
            }
            self.procedure.folder.set_aside(trial.number)?;
            let script =
                self.document.read(|compiler, root| self.procedure.trial(compiler, root, trial))?;
            self.describe(trial)?;
            let outcome = self.run_script(&script, interrupted);
            let folder = &self.procedure.folder;
            let redact = self.redactor();
            let failure = match &outcome {
                Err(StepError::Failed(cause)) => Some(redact(cause)),
                Ok(()) if folder.outcome(trial).is_none() => {
                    Some("the run was interrupted from outside".into())
                }
                _ => None,
            };
            failure
                .map_or(Ok(()), |cause| write_file(&self.procedure.failure_file(trial), cause))?;
            self.check_backlog(trial)?;
            let Procedure { design, folder, .. } = &self.procedure;
            let mut known = BTreeMap::from_iter(
                std::mem::take(&mut schedule.done).into_iter().map(|done| (done.number(), done)),
            );
            known.extend(folder.outcome(trial).map(|done| (trial.number, done)));
            *schedule =
                Schedule::of(design, folder.header.seed, |trial| known.remove(&trial.number));
            if matches!(outcome, Err(StepError::Interrupted)) {
                break;
            }
            let progress = self.progress(schedule, trial, seconds_left(schedule))?;
            (self.report)(&redact(&progress));
        }
        Ok(())
    }

    fn progress(
        &mut self,
        schedule: &Schedule,
        trial: Trial,
        seconds_left: Option<f64>,
    ) -> Result<String, Error> {
        let setting = label(&self.describe(trial)?.0);
        let count = schedule.done.len();
        let mut text = format!(
            "[{count}/{}] {}",
            count + schedule.remaining,
            if setting.is_empty() { "trial" } else { &setting }
        );
        if let Some(done) = schedule.done.iter().find(|done| done.number() == trial.number) {
            let figure = |measure: &Measure| {
                Some(format!(
                    "{} {}",
                    measure.name,
                    wording::amount(
                        done.summary.as_ref()?.measures.get(&measure.name).copied()??,
                        measure.unit()
                    )
                ))
            };
            let detail = if done.status() == Status::Passed {
                Vec::from_iter(self.measures.iter().filter_map(figure).take(2)).join(", ")
            } else {
                done.reason()
            };
            text += &format!(": {}, {detail}", done.status().name());
        }
        let left = seconds_left.filter(|_| schedule.remaining > 0).map(|left| {
            format!("; about {:#} left", jiff::SignedDuration::from_secs(left.ceil() as i64))
        });
        Ok(text + &left.unwrap_or_default())
    }
}
