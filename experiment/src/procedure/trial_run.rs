//! The arguments and the environment of the `throng run` that makes the load of a trial.

use std::collections::BTreeMap;

use throng_contentmodels::Value;
use throng_scenario::Overrides;

use crate::definition::environment::EnvUse;
use crate::definition::factors::spelled;

#[derive(Clone)]
pub struct TrialRun {
    pub scenario: String,
    pub overrides: Overrides,
    pub is_fast: bool,
    pub is_submitted: bool,
    /// The flags that say where and how the trial runs.
    pub flags: Vec<String>,
    /// The values of `set` and `to` that hold a secret, by flag and name. They reach the run in its
    /// environment, since other users of the machine can read its arguments.
    pub secrets: BTreeMap<(&'static str, String), EnvUse>,
}

impl TrialRun {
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
    pub fn source_variables(&self) -> BTreeMap<String, String> {
        let names = self.secrets.values().flat_map(|used| &used.variables);
        names.filter_map(|name| Some((name.clone(), std::env::var(name).ok()?))).collect()
    }

    /// Returns the environment variables that [`Self::arguments`] refer to.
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

    /// Returns the arguments of `throng` that run the trial.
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
