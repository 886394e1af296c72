//! The counts that scoring gives, and the names that they go by.

use serde_json::{Map, Value as Json, json};
use throng_contentmodels::{Nanos, Text, Value};

use crate::Totals;

/// What an observer's records are held against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Labels,
    Records,
    /// Tumbling windows of this length, aligned to the Unix epoch.
    Windows(Nanos),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Score {
    pub found: u64,
    pub matched: u64,
    pub missed: u64,
    /// Windows whose last result was not right.
    pub wrong: u64,
    pub false_alarms: u64,
    pub repeats: u64,
    pub out_of_order: u64,
    pub unreadable: u64,
}

pub struct Figure {
    pub name: &'static str,
    /// `None` for a share of nothing.
    pub value: Option<f64>,
    pub is_share: bool,
    /// How many things it rests on.
    pub samples: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Error {
    Missed,
    FalseAlarm,
    Wrong,
}

#[derive(Debug, PartialEq)]
pub struct Mistake {
    pub what: Error,
    pub at: Nanos,
    pub key: Text,
    /// A window's start, with what was expected and what was found.
    pub window: Option<(Nanos, [Option<Totals>; 2])>,
}

/// What has been decided since these were last taken.
#[derive(Default)]
pub struct Verdicts {
    pub score: Score,
    pub latencies: Vec<Nanos>,
    pub mistakes: Vec<Mistake>,
}

impl Mistake {
    /// `zero` is the time from the Unix epoch that `at` counts from.
    pub fn to_json(&self, rule: Rule, zero: Nanos) -> Json {
        let what = match (self.what, rule) {
            (Error::Wrong, _) => "wrong",
            (Error::Missed, _) => rule.words()[1],
            (Error::FalseAlarm, Rule::Labels) => "false_alarm",
            (Error::FalseAlarm, _) => rule.words()[2],
        };
        let time = |nanos| Value::Time(nanos).to_string();
        let mut line =
            json!({ "mistake": what, "time": time(zero.saturating_add(self.at)), "key": self.key });
        if let Some((start, [expected, found])) = self.window {
            (line["window_start"], line["expected"], line["found"]) =
                (time(start).into(), json!(expected), json!(found));
        }
        line
    }
}

impl Rule {
    /// Its words for what is matched, missed, found without cause, and found again.
    fn words(self) -> [&'static str; 4] {
        match self {
            Self::Labels => ["matched", "missed", "false_alarms", "repeats"],
            Self::Records => ["matched", "lost", "unexpected", "duplicated"],
            Self::Windows(_) => ["correct", "missing", "unexpected", "updates"],
        }
    }
}

impl Score {
    pub fn add(&mut self, other: &Self) {
        self.found += other.found;
        self.matched += other.matched;
        self.missed += other.missed;
        self.wrong += other.wrong;
        self.false_alarms += other.false_alarms;
        self.repeats += other.repeats;
        self.out_of_order += other.out_of_order;
        self.unreadable += other.unreadable;
    }

    pub fn to_json(&self, rule: Rule) -> Map<String, Json> {
        let entry = |Figure { name, value, is_share, .. }| {
            (
                name.into(),
                if is_share { json!(value) } else { json!(value.map(|count| count as u64)) },
            )
        };
        self.figures(rule).into_iter().map(entry).collect()
    }

    /// Always the same names in the same order, for one rule.
    pub fn figures(&self, rule: Rule) -> Vec<Figure> {
        let Self { found, matched, missed, wrong, false_alarms, repeats, unreadable, .. } = *self;
        let expected = matched + missed + wrong;
        let samples = expected + found + unreadable;
        let count = |(name, count): (_, u64)| Figure {
            name,
            value: Some(count as f64),
            is_share: false,
            samples,
        };
        let share = |name, part: u64, samples: u64| {
            let value = (samples > 0).then(|| part as f64 / samples as f64);
            Figure { name, value, is_share: true, samples }
        };
        let mut figures = Vec::from([("expected", expected), ("found", found)].map(count));
        figures.extend(
            rule.words().into_iter().zip([matched, missed, false_alarms, repeats]).map(count),
        );
        match rule {
            Rule::Labels => figures.extend([
                share("precision", matched, matched + false_alarms),
                share("recall", matched, expected),
                share("f1", 2 * matched, matched + false_alarms + expected),
            ]),
            Rule::Records => figures.extend([
                count(("out_of_order", self.out_of_order)),
                share("recall", matched, expected),
            ]),
            Rule::Windows(_) => figures.extend([
                count(("wrong", wrong)),
                share("accuracy", matched, expected + false_alarms),
            ]),
        }
        figures.push(count(("unreadable", unreadable)));
        figures
    }
}
