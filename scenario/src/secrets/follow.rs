//! Follows each place that takes a secret back to all the literals that can reach it.
//!
//! Every branch is followed, and so are both a default and the value that overrides it. A secret
//! that this run does not use must still be masked.

use std::cell::Cell;
use std::collections::HashSet;
use std::ops::Range;

use throng_contentmodels::Text;

use super::flow::{Flow, Literal, Namespace, Origin};
use super::names::auth_scheme_length;
use super::survey::{Definition, Survey, key};
use super::url;

/// The work, in bytes and steps, that is spent on telling a secret from what surrounds it. Past
/// this, whole URLs and records are masked, which takes one more visit to each definition.
const BUDGET: usize = 4 << 20;
/// How many names deep a value is worked out, and how many fields deep a record is told apart.
const DEPTH: usize = 32;
/// Stands for a part of a URL whose value is not known.
const UNKNOWN: &str = "x";

/// Some bytes of a literal's text that are secret.
pub struct Found {
    pub literal: Literal,
    pub range: Range<usize>,
    /// Whether the bytes are a whole secret, and not a piece of one.
    pub is_whole: bool,
}

#[derive(Default)]
pub struct Findings {
    pub secrets: Vec<Found>,
    /// The parts of URLs that are not secret.
    pub addresses: Vec<String>,
    /// The params and variables that feed a secret.
    pub names: HashSet<Text>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Usage {
    Secret,
    /// The value is part of a URL, between these two texts.
    InUrl(Text, Text),
}

/// The fields that are taken from a value, the first of them last. `None` is any field.
type Path = Vec<Option<Text>>;

struct Follower<'a> {
    survey: &'a Survey,
    spent: Cell<usize>,
    pending: Vec<(&'a Flow, Path, Usage)>,
    visited: HashSet<((Namespace, Text), Path, Usage)>,
    findings: Findings,
}

pub fn follow(mut survey: Survey) -> Findings {
    let pushes = std::mem::take(&mut survey.pushes);
    let namer = Follower::new(&survey);
    let pools: Vec<_> =
        pushes.iter().map(|(pool, _)| namer.value(&Flow::of_tree(pool), &[], 0)).collect();
    for (pool, (_, value)) in pools.into_iter().zip(&pushes) {
        survey.define_tree(Namespace::Pool, &pool.unwrap_or_default(), value);
    }
    let mut follower = Follower::new(&survey);
    let whole_url = Usage::InUrl(Text::default(), Text::default());
    follower.pending.extend(survey.secrets.iter().map(|flow| (flow, Path::new(), Usage::Secret)));
    follower.pending.extend(survey.urls.iter().map(|flow| (flow, Path::new(), whole_url.clone())));
    while let Some((flow, path, usage)) = follower.pending.pop() {
        follower.step(flow, path, usage);
    }
    follower.findings
}

fn with_field(path: &[Option<Text>], field: Option<Text>) -> Path {
    path.iter().cloned().chain([field]).collect()
}

impl<'a> Follower<'a> {
    fn new(survey: &'a Survey) -> Self {
        Self {
            survey,
            spent: Cell::new(0),
            pending: Vec::new(),
            visited: HashSet::new(),
            findings: Findings::default(),
        }
    }

    /// Whether the budget allows this much more work.
    fn spend(&self, work: usize) -> bool {
        self.spent.set(self.spent.get().saturating_add(work));
        self.spent.get() < BUDGET
    }

    fn definitions(&self, namespace: Namespace, name: &str) -> &'a [Definition] {
        self.survey.definitions.get(&key(namespace, name)).map_or(&[], Vec::as_slice)
    }

    fn step(&mut self, flow: &'a Flow, mut path: Path, mut usage: Usage) {
        let context = match &usage {
            Usage::InUrl(before, after) => before.len() + after.len(),
            Usage::Secret => 0,
        };
        if !self.spend(1 + path.len() + context) {
            (path, usage) = (Path::new(), Usage::Secret);
        } else if path.len() > DEPTH {
            path.clear();
        }
        match flow {
            Flow::Literal(literal) if path.is_empty() => self.mark(literal, &usage),
            Flow::Literal(_) => {}
            Flow::Joined(parts) => match &usage {
                Usage::InUrl(before, after) if path.is_empty() => self.join(parts, before, after),
                _ => self.pending.extend(parts.iter().map(|p| (p, path.clone(), usage.clone()))),
            },
            Flow::Either(options) => {
                self.pending.extend(options.iter().map(|flow| (flow, path.clone(), usage.clone())));
            }
            Flow::Record(fields) => {
                let wanted = path.pop().flatten();
                for (name, field) in fields {
                    if wanted.as_ref().is_none_or(|wanted| wanted == name) {
                        self.pending.push((field, path.clone(), usage.clone()));
                    }
                }
            }
            Flow::Field(record, name) => {
                self.pending.push((record, with_field(&path, Some(name.clone())), usage));
            }
            Flow::Item(whole) => {
                if !path.is_empty() {
                    self.pending.push((whole, with_field(&path, None), usage.clone()));
                }
                self.pending.push((whole, path, usage));
            }
            Flow::Computed(input) => self.pending.push((input, Path::new(), usage)),
            Flow::Name(name) => {
                // A URL is fixed when the file loads, so no actor's variable hides a param in it.
                if usage == Usage::Secret || self.definitions(Namespace::Param, name).is_empty() {
                    self.enter(Namespace::Variable, name, &path, &usage);
                }
                self.enter(Namespace::Param, name, &path, &usage);
            }
            Flow::Defined(namespace, name) => self.enter(*namespace, name, &path, &usage),
            Flow::Lookup(namespace, name) => {
                let name = self.value(name, &[], 0).unwrap_or_default();
                self.enter(*namespace, &name, &path, &usage);
            }
        }
    }

    fn enter(&mut self, namespace: Namespace, name: &str, path: &Path, usage: &Usage) {
        if *usage == Usage::Secret {
            self.findings.names.insert(name.into());
        }
        if self.visited.insert((key(namespace, name), path.clone(), usage.clone())) {
            for definition in self.definitions(namespace, name) {
                self.pending.push((&**definition, path.clone(), usage.clone()));
            }
        }
    }

    /// Decides how each part of a URL is used, from the values of the parts around it.
    fn join(&mut self, parts: &'a [Flow], before: &str, after: &str) {
        let value = |part| self.value(part, &[], 0).unwrap_or_else(|| UNKNOWN.into());
        let values: Vec<String> = parts.iter().map(value).collect();
        let whole = [before, &values.concat(), after].concat();
        let mut start = before.len();
        for (part, value) in parts.iter().zip(&values) {
            let before = &whole[..start];
            let after = &whole[start + value.len()..];
            // What stands in a password's place is secret, whichever characters it has.
            let is_in_secret = || {
                let secrets = url::secrets_of(&[before, UNKNOWN, after].concat());
                !matches!(part, Flow::Literal(_)) && secrets.iter().any(|at| at.contains(&start))
            };
            let usage = if !self.spend(whole.len()) || is_in_secret() {
                Usage::Secret
            } else {
                Usage::InUrl(before.into(), after.into())
            };
            self.pending.push((part, Path::new(), usage));
            start += value.len();
        }
    }

    fn mark(&mut self, literal: &Literal, usage: &Usage) {
        let text = literal.text.as_str();
        let mut add = |range: Range<usize>, is_whole: bool| {
            let is_separator = !is_whole && !text[range.clone()].contains(char::is_alphanumeric);
            if !range.is_empty() && (!is_separator || range.len() > 2) {
                self.findings.secrets.push(Found { literal: literal.clone(), range, is_whole });
            }
        };
        let Usage::InUrl(before, after) = usage else {
            return add(auth_scheme_length(text)..text.len(), !literal.is_fragment);
        };
        let start = before.len();
        let end = before.len() + text.len();
        let mut secrets = url::secrets_of(&[before.as_str(), text, after.as_str()].concat());
        secrets.retain(|at| at.start < end && start < at.end);
        secrets.sort_by_key(|at| at.start);
        let mut address = String::new();
        let mut shown_from = 0;
        for secret in secrets {
            let own = secret.start.max(start) - start..secret.end.min(end) - start;
            address += text.get(shown_from..own.start).unwrap_or_default();
            shown_from = shown_from.max(own.end);
            add(own.clone(), own.len() == secret.len());
        }
        // A host that comes from the environment is masked like any other such value.
        if !matches!(literal.origin, Origin::Env) || text.contains("://") {
            self.findings.addresses.push(address + &text[shown_from..]);
        }
    }

    /// Returns the text that `flow` gives if every choice takes its first option that has a value.
    fn value(&self, flow: &Flow, path: &[Option<Text>], depth: usize) -> Option<String> {
        let of = |inner: &Flow| self.value(inner, path, depth + 1);
        let defined = |namespace: Namespace, name: &str| {
            self.definitions(namespace, name).first().and_then(|first| of(first))
        };
        match flow {
            Flow::Literal(literal) => {
                self.spend(literal.text.len());
                Some(literal.text.clone())
            }
            _ if depth > DEPTH || !self.spend(1) => None,
            Flow::Joined(parts) => {
                Some(parts.iter().map(|part| of(part).unwrap_or_else(|| UNKNOWN.into())).collect())
            }
            Flow::Either(options) => options.iter().find_map(of),
            Flow::Record(fields) => {
                let (wanted, rest) = path.split_last().unwrap_or((&None, &[]));
                let is_wanted = |name: &Text| wanted.as_ref().is_none_or(|wanted| wanted == name);
                let (_, field) = fields.iter().find(|(name, _)| is_wanted(name))?;
                self.value(field, rest, depth + 1)
            }
            Flow::Field(record, name) => {
                self.value(record, &with_field(path, Some(name.clone())), depth + 1)
            }
            Flow::Item(inner) | Flow::Computed(inner) => of(inner),
            Flow::Name(name) => {
                defined(Namespace::Param, name).or_else(|| defined(Namespace::Variable, name))
            }
            Flow::Defined(namespace, name) => defined(*namespace, name),
            Flow::Lookup(namespace, name) => {
                defined(*namespace, &self.value(name, &[], depth + 1)?)
            }
        }
    }
}
