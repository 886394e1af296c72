//! The `throng run` of a trial, and that of its warm-up.

use std::path::Path;

use throng_contentmodels::{Nanos, Problem, Seed, Value};
use throng_scenario::Overrides;

use super::Scope;
use crate::design::{at, entries};
use crate::factors::spelled;
use crate::schedule::Trial;
use crate::step::{Command, Step};

#[derive(Clone)]
pub struct Load {
    pub scenario: String,
    pub overrides: Overrides,
    pub is_fast: bool,
    is_submitted: bool,
    /// Those that say where and how it runs.
    flags: Vec<String>,
}

impl Load {
    /// What follows `throng` to run it again.
    pub fn arguments(&self) -> Vec<String> {
        let Overrides { seed, duration, set, to, .. } = &self.overrides;
        let pairs = |flag: &'static str, pairs: &[(String, String)]| {
            Vec::from_iter(pairs.iter().map(|(name, value)| format!("--{flag}={name}={value}")))
        };
        let lead = if self.scenario.starts_with('-') { "./" } else { "" };
        (["run".into(), format!("{lead}{}", self.scenario)].into_iter())
            .chain(seed.map(|seed| format!("--seed={seed}")))
            .chain(duration.map(|nanos| format!("--duration={}", spelled(&Value::Duration(nanos)))))
            .chain([pairs("set", set), pairs("to", to), self.flags.clone()].concat())
            .collect()
    }
}

impl Scope<'_, '_> {
    pub(super) fn load(&mut self, trial: Trial) -> Result<Load, Problem> {
        let (root, procedure, compiler) = (self.reading.root, self.procedure, &mut *self.compiler);
        let factors = self.setting.iter().chain(&procedure.design.factors.constants);
        let params = factors.filter(|(name, _)| procedure.params.iter().any(|param| param == name));
        let mut overrides = Overrides {
            seed: Some(trial.seed),
            duration: at(root, &["duration"]).map(|time| compiler.duration(time)).transpose()?,
            set: params.map(|(name, value)| (name.to_string(), spelled(value))).collect(),
            measure: procedure.metrics.clone(),
            ..Overrides::default()
        };
        for (name, value) in entries(root, &["set"])? {
            overrides.set.push((name.name().into(), spelled(&compiler.constant(value)?)));
        }
        for (name, url) in entries(root, &["to"])? {
            overrides.to.push((name.name().into(), compiler.text(url)?.into()));
        }
        let is_fast = at(root, &["fast"]).map_or(Ok(false), |flag| compiler.flag(flag))?;
        let mut flags = Vec::from_iter(is_fast.then(|| "--fast".into()));
        let coordinator = at(root, &["coordinator"]).map(|url| compiler.text(url)).transpose()?;
        for (key, written) in
            ["agents", "threads"].into_iter().filter_map(|key| Some((key, at(root, &[key])?)))
        {
            match compiler
                .count(written, if coordinator.is_some() { u32::MAX.into() } else { 256 })?
            {
                0 => return Err(written.mismatch("1 or more", "2")),
                _ if key == "threads" && coordinator.is_some() => {
                    return Err(written.problem("a coordinator's agents have their own threads"));
                }
                count => flags.push(format!("--{key}={count}")),
            }
        }
        flags.extend(coordinator.iter().map(|url| format!("--coordinator={url}")));
        Ok(Load {
            scenario: procedure.design.scenario.clone(),
            overrides,
            is_fast,
            is_submitted: coordinator.is_some(),
            flags,
        })
    }

    /// In the folder that the experiment was started in, with its warehouse.
    pub(super) fn throng(&self, label: &str, log: &str, words: Vec<String>) -> Command {
        // Not as an argument, since other users could read a password there.
        let env = vec![("THRONG_WAREHOUSE".into(), self.procedure.warehouse.clone())];
        Command {
            env,
            folder: self.procedure.current.clone(),
            timeout: None,
            ..self.here(label, log, words)
        }
    }

    fn run(&self, (label, log): (&str, &str), load: &Load, out: &Path, more: Vec<String>) -> Step {
        let words = [
            vec![self.procedure.throng.clone()],
            load.arguments(),
            vec![format!("--out={}", out.display())],
            more,
        ];
        Step::Load(self.throng(label, log, words.concat()), out.join("summary.json"))
    }

    /// A run of its own, so that whatever a cold target left waiting is over before the measurement.
    pub(super) fn warm_up(&self, load: &Load, length: Nanos) -> Step {
        let (mut load, out) = (load.clone(), self.logs.join("warm-up"));
        load.overrides.duration = Some(length);
        load.overrides.seed = load.overrides.seed.map(|seed| Seed::new(seed).short() >> 16);
        self.run(
            ("the warm-up", "warm-up"),
            &load,
            &out,
            vec![format!("--warehouse={}", out.join("warehouse.sqlite").display())],
        )
    }

    pub(super) fn measure(&self, load: &Load) -> Step {
        let metrics = load.overrides.measure.iter().map(|metric| format!("--measure={metric}"));
        let experiment = (!load.is_submitted)
            .then(|| format!("--experiment={}", self.procedure.folder.header.id));
        self.run(("the run", "run"), load, &self.logs, metrics.chain(experiment).collect())
    }
}
