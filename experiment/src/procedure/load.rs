//! The `throng run` of a trial, and that of its warm-up.

use std::collections::BTreeMap;
use std::path::Path;

use throng_contentmodels::{Nanos, Problem, Seed};
use throng_scenario::Overrides;

use super::Scope;
use super::trial_run::TrialRun;
use crate::definition::design::{at, entries};
use crate::definition::environment::{EnvUse, FactorEnv};
use crate::definition::factors::spelled;
use crate::schedule::Trial;
use crate::steps::step::{Command, Step};

impl Scope<'_, '_> {
    pub(super) fn load(&mut self, trial: Trial) -> Result<TrialRun, Problem> {
        let root = self.reader.root;
        let procedure = self.procedure;
        let compiler = &mut *self.compiler;
        let factors = self.setting.iter().chain(&procedure.design.factors.constants);
        let params = factors.filter(|(name, _)| procedure.params.iter().any(|param| param == name));
        let mut overrides = Overrides {
            seed: Some(trial.seed),
            duration: at(root, &["duration"]).map(|time| compiler.duration(time)).transpose()?,
            set: params.map(|(name, value)| (name.to_string(), spelled(value))).collect(),
            measure: procedure.metrics.clone(),
            ..Overrides::default()
        };
        let factor_env = FactorEnv::of(root);
        let mut secrets = BTreeMap::new();
        let mut note = |flag: &'static str, name: &str, used: EnvUse| {
            if used.is_secret() || procedure.literal_secrets.contains(&(flag, name.to_owned())) {
                secrets.insert((flag, name.to_owned()), used);
            }
        };
        overrides.set.iter().for_each(|(name, _)| note("set", name, factor_env.use_by(name)));
        for (name, value) in entries(root, &["set"])? {
            note("set", name.name(), factor_env.use_in(value));
            overrides.set.push((name.name().into(), spelled(&compiler.constant(value)?)));
        }
        for (name, url) in entries(root, &["to"])? {
            note("to", name.name(), factor_env.use_in(url));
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
        Ok(TrialRun {
            scenario: procedure.design.scenario.clone(),
            overrides,
            is_fast,
            is_submitted: coordinator.is_some(),
            flags,
            secrets,
        })
    }

    /// Makes a command for Throng itself. It runs in the folder that the experiment was started in,
    /// and uses its warehouse.
    pub(super) fn throng(&self, label: &str, log: &str, words: Vec<String>) -> Command {
        // The warehouse is not passed as an argument, because other users could read its password
        // there.
        let warehouse = ("THRONG_WAREHOUSE".into(), self.procedure.warehouse.clone());
        // Only the experiment's file says whether a trial goes to a cluster.
        let env = vec![warehouse, ("THRONG_COORDINATOR".into(), String::new())];
        Command {
            env,
            folder: self.procedure.current.clone(),
            timeout: None,
            ..self.here(label, log, words)
        }
    }

    fn run(
        &self,
        (label, log): (&str, &str),
        load: &TrialRun,
        out: &Path,
        more: Vec<String>,
    ) -> Step {
        let words = [
            vec![self.procedure.throng.clone()],
            load.arguments(),
            vec![format!("--out={}", out.display())],
            load.source_variables().keys().map(|name| format!("--secret-env={name}")).collect(),
            more,
        ];
        let mut command = self.throng(label, log, words.concat());
        command.env.splice(..0, load.environment());
        Step::Load(command, out.join("summary.json"))
    }

    /// Returns the warm-up. It is a separate run, so that any backlog of a cold target is gone
    /// before the measurement.
    pub(super) fn warm_up(&self, load: &TrialRun, length: Nanos) -> Step {
        let mut load = load.clone();
        let out = self.logs.join("warm-up");
        load.overrides.duration = Some(length);
        load.overrides.seed = load.overrides.seed.map(|seed| Seed::new(seed).short() >> 16);
        self.run(
            ("the warm-up", "warm-up"),
            &load,
            &out,
            vec![format!("--warehouse={}", out.join("warehouse.sqlite").display())],
        )
    }

    pub(super) fn measure(&self, load: &TrialRun) -> Step {
        let metrics = load.overrides.measure.iter().map(|metric| format!("--measure={metric}"));
        let experiment = (!load.is_submitted)
            .then(|| format!("--experiment={}", self.procedure.folder.header.id));
        self.run(("the run", "run"), load, &self.logs, metrics.chain(experiment).collect())
    }
}
