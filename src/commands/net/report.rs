//! What `throng net explore` prints.

use indicatif::HumanCount;
use serde_json::{Map, Value as Json, json};
use throng_contentmodels::{Text, Value, encode};
use throng_engine::Explored;
use throng_petrinet::{Deadlock, Holding};
use throng_scenario::Sources;

/// The most steps of a trace that the text lists. `RUNS` limits the groups of equal tokens in a
/// place. The JSON has all of both.
const STEPS: usize = 200;
const RUNS: usize = 12;

pub struct Report<'a> {
    pub net: Text,
    pub entry: Option<Text>,
    pub sources: &'a Sources,
    pub explored: &'a Explored,
}

impl Report<'_> {
    pub fn json(&self) -> Json {
        let Explored { folding, findings, .. } = self.explored;
        let complete = findings.limit.is_none();
        let bounds = folding.places.iter().zip(&findings.bounds);
        let bounds: Map<_, _> =
            bounds.map(|(place, most)| (place.to_string(), json!(*most as u64))).collect();
        let trace = findings.nearest.as_ref().map(|deadlock| {
            let steps = deadlock.trace.iter().map(|step| {
                let tokens = step.tokens.iter();
                let tokens = tokens.map(|(name, v)| json!({"name": name, "value": self.value(v)}));
                let mut entry =
                    json!({"transition": step.transition, "tokens": Json::from_iter(tokens)});
                if step.resumes {
                    entry["resumes"] = true.into();
                }
                entry
            });
            Json::from_iter(steps)
        });
        let marking = findings.nearest.as_ref().map(|deadlock| {
            let places = deadlock.marking.iter().map(|Holding { place, tokens }| {
                let runs = tokens.iter().map(|(value, count)| {
                    json!({"value": value.as_ref().map(|value| self.value(value)), "count": count})
                });
                (place.to_string(), Json::from_iter(runs))
            });
            Map::from_iter(places)
        });
        json!({
            "version": 1,
            "net": self.net,
            "states": findings.states,
            "deadlock": (complete || findings.deadlocks > 0).then_some(findings.deadlocks > 0),
            "complete": complete,
            "limit": findings.limit,
            "deadlocks": findings.deadlocks,
            "trace": trace,
            "marking": marking,
            "bounds": bounds,
            "dead_transitions": complete.then(|| self.unfired()),
            "atomic_firings": self.explored.lasting,
            "failures": self.failures(),
        })
    }

    pub fn text(&self) -> String {
        let Explored { folding, findings, lasting } = self.explored;
        let complete = findings.limit.is_none();
        let at_least = if complete { "" } else { "at least " };
        let mut lines = vec![match &self.entry {
            Some(entry) => format!("net {}, as the first actor of `{entry}` runs it", self.net),
            None => format!("net {}", self.net),
        }];
        lines.push(format!("states: {at_least}{}", HumanCount(findings.states.into())));
        match &findings.nearest {
            Some(deadlock) => {
                lines.push(format!(
                    "deadlocks: {at_least}{}",
                    HumanCount(findings.deadlocks.into())
                ));
                self.describe(deadlock, &mut lines);
            }
            None if complete => lines.push("deadlocks: none".into()),
            None => lines.push("deadlocks: none so far".into()),
        }
        let unfired = self.unfired();
        let unfired = if unfired.is_empty() { "none".into() } else { unfired.join(", ") };
        lines.push(format!(
            "{}: {unfired}",
            if complete { "dead transitions" } else { "not fired so far" }
        ));
        lines.push(if complete { "bounds:" } else { "most tokens so far:" }.into());
        let width =
            folding.places.iter().map(|name| name.chars().count()).max().unwrap_or(0).min(40);
        let bounds = folding.places.iter().zip(&findings.bounds);
        lines.extend(bounds.map(|(place, most)| format!("  {:width$}  {most}", place.as_str())));
        lines.extend(self.failures().iter().map(|failure| format!("failure: {failure}")));
        if *lasting && complete {
            let note = "note: some firings take time. The states in which one is under way are not \
                        counted, since they change none of these findings.";
            lines.push(note.into());
        }
        // A name must not move the cursor or start a line.
        lines.iter().map(|line| line.replace(char::is_control, " ") + "\n").collect()
    }

    fn describe(&self, deadlock: &Deadlock, lines: &mut Vec<String>) {
        let length = deadlock.trace.len();
        lines.push(
            if length == 0 { "  the first state is one" } else { "  a shortest trace:" }.into(),
        );
        for (number, step) in (1..).zip(&deadlock.trace).take(STEPS) {
            let tokens = step.tokens.iter().map(|(name, v)| format!("  {name}={}", self.value(v)));
            let detail = if step.resumes { "  resumes".into() } else { String::from_iter(tokens) };
            lines.push(format!("    {number}. {}{detail}", step.transition));
        }
        lines.extend((length > STEPS).then(|| format!("    ... {length} in all; see --json")));
        let empty = deadlock.marking.is_empty();
        lines.push(if empty { "  no tokens are left" } else { "  tokens left:" }.into());
        for Holding { place, tokens } in &deadlock.marking {
            let runs = tokens.iter().take(RUNS).map(|run| match run {
                (None, count) => count.to_string(),
                (Some(value), 1) => self.value(value).to_string(),
                (Some(value), count) => format!("{count} x {}", self.value(value)),
            });
            let more = if tokens.len() > RUNS { ", ..." } else { "" };
            lines.push(format!("    {place}: {}{more}", runs.collect::<Vec<_>>().join(", ")));
        }
    }

    fn unfired(&self) -> Vec<&str> {
        let transitions =
            self.explored.folding.transitions.iter().zip(&self.explored.findings.fired);
        transitions.filter(|(_, fired)| !**fired).map(|(name, _)| name.as_str()).collect()
    }

    fn failures(&self) -> Vec<String> {
        self.explored.findings.failures.iter().map(|fault| self.sources.describe(fault)).collect()
    }

    /// Converts a token's value to JSON as an output would, with secrets masked.
    fn value(&self, value: &Value) -> Json {
        match value {
            Value::Text(text) => self.sources.redact(text).into(),
            Value::List(items) => items.iter().map(|item| self.value(item)).collect(),
            Value::Record(fields) => {
                fields.iter().map(|(k, v)| (k.as_str(), self.value(v))).collect()
            }
            scalar => {
                let mut text = Vec::new();
                encode::json(scalar, &mut text);
                serde_json::from_slice(&text).expect("a scalar is written as JSON")
            }
        }
    }
}
