//! The counts that scoring gives, and the names that they go by.

use serde_json::{Map, Value as Json, json};
use throng_contentmodels::{Nanos, Text, Value};

/// What an observer's records are held against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Labels,
    /// The sent records, by their keys alone.
    Records,
    /// The sent records, by their keys and the values of some fields.
    Fields {
        /// The results cannot tell a null from an empty text.
        is_csv: bool,
    },
    /// Tumbling windows of this length, aligned to the Unix epoch.
    Windows(Nanos),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Score {
    pub found: u64,
    pub matched: u64,
    pub missed: u64,
    /// Those of `missed` whose result came after its time was up.
    pub late: u64,
    /// Records that came back with other values, or windows whose last result was not right.
    pub wrong: u64,
    pub false_alarms: u64,
    pub repeats: u64,
    pub out_of_order: u64,
    pub unreadable: u64,
    /// Labels with no result, whose stories the end of the run cut short.
    pub cut_short: u64,
    /// What could be judged neither right nor wrong: it rests on records of unknown fate, or it
    /// still had time when the scoring was stopped.
    pub unchecked: u64,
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
    /// The result of something that has been listed as missed.
    Late,
    FalseAlarm,
    Duplicated,
    Wrong,
}

#[derive(Debug, PartialEq)]
pub struct Mistake {
    pub what: Error,
    pub at: Nanos,
    pub key: Text,
    /// What more there is to say, such as `expected` and `found`.
    pub details: Vec<(&'static str, Json)>,
}

/// The mistakes of one kind, for the verdict.
pub struct MistakeCount {
    pub kind: Error,
    /// The figure that shows them.
    pub figure: &'static str,
    pub count: u64,
    /// The other figures that count them, so that a threshold on one of those judges them.
    pub counted_by: &'static [&'static str],
}

/// What has been decided since these were last taken.
#[derive(Default)]
pub struct Verdicts {
    pub score: Score,
    pub latencies: Vec<Nanos>,
    pub mistakes: Vec<Mistake>,
}

impl Mistake {
    pub(crate) fn new(what: Error, at: Nanos, key: Text) -> Self {
        Self { what, at, key, details: Vec::new() }
    }

    /// `zero` is the time from the Unix epoch that `at` counts from.
    pub fn to_json(&self, rule: Rule, zero: Nanos) -> Json {
        let what = match (self.what, rule) {
            (Error::Wrong, _) => "wrong",
            (Error::Late, _) => "late",
            (Error::Duplicated, _) => "duplicated",
            (Error::Missed, _) => rule.words()[1],
            (Error::FalseAlarm, Rule::Labels) => "false_alarm",
            (Error::FalseAlarm, _) => rule.words()[2],
        };
        let time = Value::Time(zero.saturating_add(self.at)).to_string();
        let mut line = json!({ "mistake": what, "time": time, "key": self.key });
        self.details.iter().for_each(|(name, detail)| line[name] = detail.clone());
        line
    }
}

impl Rule {
    /// Its words for what is matched, missed, found without cause, and found again.
    fn words(self) -> [&'static str; 4] {
        match self {
            Self::Labels => ["matched", "missed", "false_alarms", "repeats"],
            Self::Records | Self::Fields { .. } => ["matched", "lost", "unexpected", "duplicated"],
            Self::Windows(_) => ["correct", "missing", "unexpected", "updates"],
        }
    }
}

impl Score {
    pub fn add(&mut self, other: &Self) {
        self.found += other.found;
        self.matched += other.matched;
        self.missed += other.missed;
        self.late += other.late;
        self.wrong += other.wrong;
        self.false_alarms += other.false_alarms;
        self.repeats += other.repeats;
        self.out_of_order += other.out_of_order;
        self.unreadable += other.unreadable;
        self.cut_short += other.cut_short;
        self.unchecked += other.unchecked;
    }

    /// How many labels, records or windows were judged.
    pub fn expected(&self) -> u64 {
        self.matched + self.missed + self.wrong
    }

    /// Every kind of mistake that the rule knows. No mistake is in two of them.
    pub fn mistakes(&self, rule: Rule) -> Vec<MistakeCount> {
        let [_, missed, surplus, repeated] = rule.words();
        let [of_missed, of_late, of_others]: [&[&str]; 3] = match rule {
            Rule::Labels => [&["recall", "f1"], &["late", "recall", "f1"], &["precision", "f1"]],
            Rule::Records | Rule::Fields { .. } => {
                [&["recall", "accuracy"], &["late", "recall", "accuracy"], &["accuracy"]]
            }
            Rule::Windows(_) => [&["accuracy"], &["late", "accuracy"], &["accuracy"]],
        };
        let mut kinds = vec![
            (Error::Missed, missed, self.missed.saturating_sub(self.late), of_missed),
            (Error::Late, missed, self.late, of_late),
            (Error::FalseAlarm, surplus, self.false_alarms, of_others),
            (Error::Wrong, "wrong", self.wrong, of_others),
        ];
        if matches!(rule, Rule::Records | Rule::Fields { .. }) {
            kinds.push((Error::Duplicated, repeated, self.repeats, of_others));
        }
        let counted =
            |(kind, figure, count, counted_by)| MistakeCount { kind, figure, count, counted_by };
        kinds.into_iter().map(counted).collect()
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
        let expected = self.expected();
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
        figures.push(count(("late", self.late)));
        if matches!(rule, Rule::Fields { .. } | Rule::Windows(_)) {
            figures.push(count(("wrong", wrong)));
        }
        match rule {
            Rule::Labels => figures.extend([
                count(("cut_short", self.cut_short)),
                share("precision", matched, matched + false_alarms),
                share("recall", matched, expected),
                share("f1", 2 * matched, matched + false_alarms + expected),
            ]),
            Rule::Records | Rule::Fields { .. } => figures.extend([
                count(("out_of_order", self.out_of_order)),
                share("recall", matched, expected),
                share("accuracy", matched, expected + false_alarms + repeats),
            ]),
            Rule::Windows(_) => figures.push(share("accuracy", matched, expected + false_alarms)),
        }
        figures.extend([("unreadable", unreadable), ("unchecked", self.unchecked)].map(count));
        figures
    }
}
