//! The `throng run` of a trial, and that of its warm-up.

use std::collections::BTreeMap;
use std::path::Path;

use throng_contentmodels::{Nanos, Problem, Seed, Value};
use throng_scenario::Overrides;

use super::Scope;
use crate::design::{at, entries};
use crate::environment::{EnvUse, FactorEnv};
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
    /// The values of `set` and `to` that hold a secret, by flag and name. They reach the run in its
    /// environment, since other users of the machine can read its arguments.
    secrets: BTreeMap<(&'static str, String), EnvUse>,
}

impl Load {
    /// Each flag, name and value of `set` and `to`, with the variable that carries it if it is secret.
    fn assignments(&self) -> Vec<(&'static str, &str, &str, Option<String>)> {
        let mut all = Vec::new();
        for (flag, pairs) in [("set", &self.overrides.set), ("to", &self.overrides.to)] {
            for (position, (name, value)) in pairs.iter().enumerate() {
                let variable = self.secrets.get(&(flag, name.clone())).map(|used| {
                    // With the user's own variable, the command that replays a trial works as it is.
                    let holds_it =
                        |own: &&String| std::env::var(own).is_ok_and(|text| text == *value);
                    let made = || format!("THRONG_{}_{}", flag.to_uppercase(), position + 1);
                    used.variables.iter().find(holds_it).cloned().unwrap_or_else(made)
                });
                all.push((flag, name.as_str(), value.as_str(), variable));
            }
        }
        all
    }

    /// The variables that the secrets were made from. The run masks their values too.
    fn source_variables(&self) -> BTreeMap<String, String> {
        let names = self.secrets.values().flat_map(|used| &used.variables);
        names.filter_map(|name| Some((name.clone(), std::env::var(name).ok()?))).collect()
    }

    /// What [`Self::arguments`] need in the environment.
    pub fn environment(&self) -> Vec<(String, String)> {
        let carried = self.assignments().into_iter();
        let carried =
            carried.filter_map(|(_, _, value, variable)| Some((variable?, value.to_owned())));
        carried.chain(self.source_variables()).collect()
    }

    pub fn values_from_env(&self) -> Vec<String> {
        let is_from_env = |flag: &'static str, name: &str| {
            self.secrets.get(&(flag, name.to_owned())).is_some_and(EnvUse::is_secret)
        };
        let all = self.assignments().into_iter();
        all.filter(|(flag, name, ..)| is_from_env(flag, name))
            .map(|(_, _, value, _)| value.to_owned())
            .collect()
    }

    /// What follows `throng` to run it again.
    pub fn arguments(&self) -> Vec<String> {
        let Overrides { seed, duration, .. } = &self.overrides;
        let assignments =
            self.assignments().into_iter().map(|(flag, name, value, variable)| match variable {
                Some(variable) => format!("--{flag}-env={name}={variable}"),
                None => format!("--{flag}={name}={value}"),
            });
        let lead = if self.scenario.starts_with('-') { "./" } else { "" };
        (["run".into(), format!("{lead}{}", self.scenario)].into_iter())
            .chain(seed.map(|seed| format!("--seed={seed}")))
            .chain(duration.map(|nanos| format!("--duration={}", spelled(&Value::Duration(nanos)))))
            .chain(assignments)
            .chain(self.flags.clone())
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
        let (factor_env, mut secrets) = (FactorEnv::of(root), BTreeMap::new());
        let mut note = |flag: &'static str, name: &str, used: EnvUse| {
            if used.is_secret() || procedure.spelled_secrets.contains(&(flag, name.to_owned())) {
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
        Ok(Load {
            scenario: procedure.design.scenario.clone(),
            overrides,
            is_fast,
            is_submitted: coordinator.is_some(),
            flags,
            secrets,
        })
    }

    /// In the folder that the experiment was started in, with its warehouse.
    pub(super) fn throng(&self, label: &str, log: &str, words: Vec<String>) -> Command {
        // Not as an argument, since other users could read a password there.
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

    fn run(&self, (label, log): (&str, &str), load: &Load, out: &Path, more: Vec<String>) -> Step {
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
