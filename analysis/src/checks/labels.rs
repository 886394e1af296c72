//! `expect: {label: KIND}`: a detector should raise an alert for each label, and for nothing else.

use std::sync::Arc;

use throng_contentmodels::{Compiler, Key, Nanos, Problem, Takes};

use super::kind::{
    Check, CheckKind, CompiledCheck, Declaration, Judge, SentInputs, SplitKey, count_figures,
    usual_mistake_name,
};
use super::matching::{MatchBy, Matcher};
use super::report::Premise::{AllDelivered, AllResultsRead, RecordsUnaltered};
use super::report::{Figure, MistakeCount, MistakeKind};
use super::score::Score;

pub(super) const KIND: CheckKind = CheckKind {
    name: "labels",
    selected_by: "label",
    expect_keys: &[Key::optional(
        "label",
        Takes::Scalar,
        "the kind of label that each result should point to",
    )],
    observer_keys: &[],
    compile,
};

fn compile(compiler: &mut Compiler, declaration: &Declaration) -> Result<CompiledCheck, Problem> {
    let kind = declaration.expect.need("label")?;
    Ok(CompiledCheck {
        check: Arc::new(LabelCheck),
        sent: SentInputs::Labels(compiler.text(kind)?, kind.span),
        result_fields: Vec::new(),
        window: None,
    })
}

pub struct LabelCheck;

impl Check for LabelCheck {
    fn unit(&self) -> &'static str {
        "label(s)"
    }

    fn split_key(&self) -> SplitKey {
        SplitKey::RecordKey
    }

    fn judge(&self, within: Nanos) -> Box<dyn Judge> {
        Box::new(Matcher::new(MatchBy::Labels, within, 0))
    }

    fn own_figures(&self, score: &Score) -> Vec<Figure> {
        let Score { matched, false_alarms, .. } = *score;
        let counts = [
            ("expected", score.expected()),
            ("found", score.found),
            ("matched", matched),
            ("missed", score.missed),
            ("false_alarms", false_alarms),
            ("repeats", score.repeats),
            ("late", score.late),
            ("cut_short", score.cut_short),
        ];
        let mut figures = count_figures(score, &counts);
        figures.extend([
            Figure::share("precision", matched, matched + false_alarms),
            Figure::share("recall", matched, score.expected()),
            Figure::share("f1", 2 * matched, matched + false_alarms + score.expected()),
        ]);
        figures
    }

    fn times_results(&self) -> bool {
        true
    }

    fn headline_figures(&self) -> &'static [&'static str] {
        &["recall", "precision"]
    }

    /// A label describes a story of many records. If any of those was changed or not delivered,
    /// the detector has seen another story, and may be right about that one.
    fn mistakes(&self, score: &Score) -> Vec<MistakeCount> {
        vec![
            MistakeCount {
                kind: MistakeKind::Missed,
                figure: "missed",
                count: score.never_found(),
                also_counted_by: &["recall", "f1"],
                premises: &[RecordsUnaltered, AllDelivered, AllResultsRead],
            },
            MistakeCount {
                kind: MistakeKind::Late,
                figure: "missed",
                count: score.late,
                also_counted_by: &["late", "recall", "f1"],
                premises: &[RecordsUnaltered, AllDelivered, AllResultsRead],
            },
            MistakeCount {
                kind: MistakeKind::FalseAlarm,
                figure: "false_alarms",
                count: score.false_alarms,
                also_counted_by: &["precision", "f1"],
                premises: &[RecordsUnaltered, AllDelivered],
            },
        ]
    }

    fn mistake_name(&self, kind: MistakeKind) -> &'static str {
        match kind {
            MistakeKind::Missed => "missed",
            MistakeKind::FalseAlarm => "false_alarm",
            _ => usual_mistake_name(kind),
        }
    }
}
