//! Which values of an experiment's file come from the environment, directly or through factors.
//!
//! This reads the expressions and not their results, so a secret is followed through any function.

use std::collections::{BTreeMap, BTreeSet};

use throng_contentmodels::{Form, Syntax};

use crate::definition::design::entries;

/// What a value takes from the environment.
#[derive(Clone, Default)]
pub struct EnvUse {
    /// The variables that it reads, and that are set.
    pub variables: BTreeSet<String>,
    /// Whether the value reads a variable whose name is computed.
    has_computed_name: bool,
}

impl EnvUse {
    pub fn is_secret(&self) -> bool {
        self.has_computed_name || !self.variables.is_empty()
    }

    fn add(&mut self, other: &Self) {
        self.variables.extend(other.variables.iter().cloned());
        self.has_computed_name |= other.has_computed_name;
    }

    /// `call` is what follows the word `env` in an expression.
    fn add_call(&mut self, call: &str) {
        let Some(arguments) = call.trim_start().strip_prefix('(') else { return };
        let name = arguments.split([',', ')']).next().unwrap_or_default().trim();
        let unquoted =
            ['"', '\''].iter().find_map(|quote| name.strip_prefix(*quote)?.strip_suffix(*quote));
        match unquoted.filter(|name| name.chars().all(is_in_word)) {
            Some(name) => self.variables.extend(std::env::var_os(name).map(|_| name.to_owned())),
            None => self.has_computed_name = true,
        }
    }
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// What each factor takes from the environment.
pub struct FactorEnv(BTreeMap<String, EnvUse>);

impl FactorEnv {
    pub fn of(root: &Syntax) -> Self {
        let mut factors = Self(BTreeMap::new());
        // A factor may use only those above it.
        for (name, body) in entries(root, &["factors"]).unwrap_or_default() {
            let used = factors.use_in(body);
            factors.0.insert(name.name().into(), used);
        }
        factors
    }

    pub fn use_by(&self, factor: &str) -> EnvUse {
        self.0.get(factor).cloned().unwrap_or_default()
    }

    pub fn use_in(&self, syntax: &Syntax) -> EnvUse {
        let mut used = EnvUse::default();
        match &syntax.form {
            Form::List(items) => items.iter().for_each(|item| used.add(&self.use_in(item))),
            Form::Map(entries) => {
                entries.iter().for_each(|(_, value)| used.add(&self.use_in(value)))
            }
            Form::Scalar { text, .. } => {
                for rest in text.split("${").skip(1) {
                    let expression = rest.rsplit_once('}').map_or(rest, |(inside, _)| inside);
                    expression.split("env").skip(1).for_each(|call| used.add_call(call));
                    let words = expression.split(|c| !is_in_word(c));
                    words.filter_map(|word| self.0.get(word)).for_each(|factor| used.add(factor));
                }
            }
        }
        used
    }
}
