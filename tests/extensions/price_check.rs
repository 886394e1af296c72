//! A kind of check that Throng does not have: `expect: {output: NAME, at_most: FIELD}`.
//!
//! Each record must come back, and its field may be lower than what was sent but never higher.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use throng_analysis::{
    Check, CheckKind, CompiledCheck, Declaration, Expected, Figure, Found, Judge, Judgements,
    Mistake, MistakeCount, MistakeKind, Premise, RecordInputs, Score, SentInputs, SplitKey,
};
use throng_contentmodels::{Compiler, FieldPath, Key, Nanos, Problem, Takes, Text};

use crate::support::Folder;
use crate::support::pipeline::Pipeline;

pub const KIND: CheckKind = CheckKind {
    name: "prices",
    selected_by: "at_most",
    expect_keys: &[
        RecordInputs::OUTPUT,
        Key::optional("at_most", Takes::Scalar, "the field that must not come back higher"),
    ],
    observer_keys: &[],
    compile,
};

fn compile(compiler: &mut Compiler, declaration: &Declaration) -> Result<CompiledCheck, Problem> {
    let fields = vec![FieldPath(compiler.text(declaration.expect.need("at_most")?)?)];
    Ok(CompiledCheck {
        check: Arc::new(PriceCheck),
        sent: SentInputs::Records(RecordInputs { fields: fields.clone(), ..Default::default() }),
        result_fields: fields,
        window: None,
    })
}

struct PriceCheck;

impl Check for PriceCheck {
    fn unit(&self) -> &'static str {
        "price(s)"
    }

    fn split_key(&self) -> SplitKey {
        SplitKey::RecordKey
    }

    fn judge(&self, _within: Nanos) -> Box<dyn Judge> {
        Box::new(Quotes::default())
    }

    fn own_figures(&self, score: &Score) -> Vec<Figure> {
        vec![
            Figure::count("discounted", score.custom("discounted"), score.samples()),
            Figure::count("overcharged", score.wrong, score.samples()),
            Figure::count("unbilled", score.missed, score.samples()),
            Figure::share("fair", score.matched, score.expected()),
        ]
    }

    fn headline_figures(&self) -> &'static [&'static str] {
        &["fair"]
    }

    fn mistakes(&self, score: &Score) -> Vec<MistakeCount> {
        let mistakes = |kind, figure, count| MistakeCount {
            kind,
            figure,
            count,
            also_counted_by: &["fair"],
            premises: &[Premise::AllResultsRead],
        };
        vec![
            mistakes(MistakeKind::Wrong, "overcharged", score.wrong),
            mistakes(MistakeKind::Missed, "unbilled", score.missed),
        ]
    }
}

/// The records that have had no result yet, by key.
#[derive(Default)]
struct Quotes(HashMap<Text, Expected>);

fn price(values: &str) -> Option<f64> {
    serde_json::from_str::<Value>(values).ok()?[0].as_f64()
}

impl Judge for Quotes {
    fn expect(&mut self, expected: Expected) {
        self.0.insert(expected.key.clone(), expected);
    }

    fn find(&mut self, found: Found, judgements: &mut Judgements) {
        let Some(quote) = self.0.remove(&found.key) else { return };
        match price(&found.values).zip(price(&quote.values)) {
            Some((charged, quoted)) if charged <= quoted => {
                judgements.score.matched += 1;
                judgements.score.add_custom("discounted", (charged < quoted).into());
            }
            _ => {
                judgements.score.wrong += 1;
                judgements.mistakes.push(Mistake::new(MistakeKind::Wrong, found.at, found.key));
            }
        }
    }

    fn expire(&mut self, time: Nanos, judgements: &mut Judgements) {
        for (_, quote) in self.0.extract_if(|_, quote| quote.at < time) {
            judgements.score.unchecked += u64::from(quote.doubtful);
            judgements.score.missed += u64::from(!quote.doubtful);
        }
    }

    fn abandon(&mut self, unseen: VecDeque<Expected>, judgements: &mut Judgements) {
        judgements.score.unchecked += (unseen.len() + self.0.drain().count()) as u64;
    }

    fn held(&self) -> usize {
        self.0.len()
    }
}

const SCENARIO: &str = r#"
version: 1
duration: 1s
outputs: { events: { to: "null:" } }
load:
  orders:
    rate: 20/s
    do:
      - emit:
          output: events
          value: { record: { id: "${index}", price: 100 } }
observe:
  results: { from: "file:none", expect: { output: events, at_most: price }, key: id, within: 4s }
"#;

/// Runs the scenario against a shop that charges 90 for each order but the fourth.
fn run_shop(fourth_price: u64, thresholds: &str, status: i32) -> (Folder, Value) {
    let shop = Pipeline::start(Duration::ZERO, move |order| {
        let price = if order["id"] == 3 { fourth_price } else { 90 };
        Some(vec![json!({ "id": order["id"], "price": price })])
    });
    let folder = Folder::with_scenario(&format!("{SCENARIO}{thresholds}"));
    crate::run(&folder, &format!("--agents 2 {}", shop.flags())).expect(status);
    let summary = serde_json::from_str(&folder.text("out/summary.json")).unwrap();
    (folder, summary)
}

pub fn an_added_check_passes_a_sound_system_and_fails_a_faulty_one() {
    let (_, summary) = run_shop(100, "", 0);
    assert_eq!(summary["observers"]["results"]["discounted"], 19);
    assert_eq!(summary["observers"]["results"]["fair"], 1.0);
    assert_eq!(summary["coverage"][1]["what"], "price(s), by `id`, `price`");

    let (folder, summary) = run_shop(101, "", 1);
    assert_eq!(summary["thresholds"][0]["threshold"], "results.overcharged == 0");
    assert_eq!(summary["thresholds"][0]["found"], "1");
    assert!(folder.text("out/results.mistakes.jsonl").contains(r#""key":"3""#));
}

pub fn a_threshold_finds_an_added_figure_by_name() {
    let (_, summary) = run_shop(101, "thresholds: [results.fair >= 0.9]", 0);
    assert_eq!(summary["thresholds"][0]["value"], 0.95);
}
