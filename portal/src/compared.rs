//! Whether a run, or a set of runs, is worse than a baseline: `throng compare` and the compare page.

mod figures;
mod settings;
mod windows;

use serde::Serialize;
use serde_json::Value;
use throng_analysis::statistics::{ALPHA, Change, Criteria, FEWEST_WINDOWS, Statistic, Verdict};
use throng_warehouse::{Reader, StoredRun, WarehouseError};

use self::figures::{Figure, Figures, Kind};
pub use self::windows::stored_latencies;
use crate::page;

pub struct Terms {
    /// By default the rates, the mistakes, the scores, and the median, p99 and mean of the latencies.
    pub metrics: Vec<String>,
    /// The share of the first side by which the second may be worse.
    pub tolerance: f64,
    /// The chance of any false alarm, over all the metrics together.
    pub alpha: f64,
}

impl Default for Terms {
    fn default() -> Self {
        Self { metrics: Vec::new(), tolerance: 0.0, alpha: ALPHA }
    }
}

#[derive(Serialize)]
pub struct Comparison {
    /// `worse`, `no worse` or `cannot tell`.
    pub verdict: Verdict,
    /// Why the second side did not pass.
    pub reasons: Vec<String>,
    /// How the runs differ in what was asked of them, or in how they ended.
    pub notes: Vec<String>,
    pub metrics: Vec<Difference>,
}

#[derive(Serialize)]
pub struct Difference {
    pub metric: String,
    pub unit: &'static str,
    #[serde(flatten)]
    pub found: Change,
}

/// A run with its summary.
struct Run<'a> {
    stored: &'a StoredRun,
    summary: Value,
    figures: Figures,
}

impl<'a> Run<'a> {
    fn of(stored: &'a StoredRun) -> Result<Self, String> {
        let summary = page::summary_of(stored);
        let run = Self { stored, figures: Figures::of(&summary), summary };
        if run.summary.is_null() && !run.is_cut_short() {
            let StoredRun { id, status, .. } = stored;
            return Err(format!("run {id} is {status}, and has no results to compare"));
        }
        Ok(run)
    }

    fn is_cut_short(&self) -> bool {
        ["aborted", "interrupted"].contains(&self.stored.status.as_str())
    }

    /// The first reason for which it is degraded or aborted. A failed run may have one too.
    fn reason(&self) -> Option<&str> {
        self.summary["reasons"][0].as_str()
    }

    fn seconds(&self) -> f64 {
        self.summary["wall_seconds"].as_f64().unwrap_or_default()
    }

    /// `run 2026-... is degraded (the rate was not reached)`
    fn ending(&self) -> String {
        let reason = self.reason().map(|reason| format!(" ({reason})")).unwrap_or_default();
        format!("run {} is {}{reason}", self.stored.id, self.stored.status)
    }
}

/// The baseline's runs, and the candidate's.
struct Sides<'a> {
    runs: [Vec<Run<'a>>; 2],
    /// Whether some runs were paced and others not.
    is_mixed: bool,
    are_paced: bool,
}

impl<'a> Sides<'a> {
    fn of([a, b]: [&'a [StoredRun]; 2]) -> Result<Self, String> {
        if let Some(run) = a.iter().find(|run| b.iter().any(|other| other.id == run.id)) {
            return Err(format!(
                "run {} is on both sides, and a run cannot be judged against itself; name the runs by id or folder",
                run.id
            ));
        }
        let side = |runs: &'a [StoredRun]| runs.iter().map(Run::of).collect::<Result<Vec<_>, _>>();
        let runs = [side(a)?, side(b)?];
        let finished = runs.iter().flatten().filter(|run| !run.is_cut_short());
        let paced = Vec::from_iter(finished.map(|run| run.summary["paced"] == true));
        let (are_paced, has_paced) = (!paced.contains(&false), paced.contains(&true));
        Ok(Self { runs, is_mixed: has_paced && !are_paced, are_paced })
    }

    /// The figure of each run of one side, if every one of them has it.
    fn find(&self, side: usize, name: &str) -> Option<Vec<Figure>> {
        self.runs[side].iter().map(|run| run.figures.find(name)).collect()
    }

    fn is_shared(&self, name: &str) -> bool {
        self.find(0, name).and(self.find(1, name)).is_some()
    }

    fn shared_names(&self) -> Vec<String> {
        self.runs[0][0].figures.names().filter(|name| self.is_shared(name)).collect()
    }

    fn has_cut_short(&self) -> bool {
        self.runs.iter().flatten().any(Run::is_cut_short)
    }

    /// What is compared if the user names nothing: whatever the baseline measured, and the mistakes
    /// that either side made.
    fn usual_names(&self) -> Result<Vec<String>, String> {
        if !self.has_cut_short() && !self.shared_names().iter().any(|name| name.contains('.')) {
            return Err(
                "the runs have no output or observer of the same name, so there is nothing to compare"
                    .into(),
            );
        }
        let measured = self.runs[0].iter().flat_map(|run| run.figures.usual(self.is_mixed));
        let mistakes = self.runs.iter().flatten().flat_map(|run| run.figures.mistakes());
        let mut names = Vec::from_iter(measured.chain(mistakes));
        // A store that is no longer checked has no mistakes to show, which must not pass.
        let checks = self.runs[0].iter().flat_map(|run| run.figures.checks());
        names.extend(checks.filter(|name| self.find(1, name).is_none()));
        names.sort();
        names.dedup();
        Ok(names)
    }

    fn check_names(&self, names: &[String]) -> Result<(), String> {
        for name in names {
            let figure = self.runs.iter().flatten().find_map(|run| run.figures.find(name));
            if self.is_mixed && figure.as_ref().is_some_and(Figure::depends_on_pacing) {
                return Err(format!(
                    "`{name}` does not mean the same in a paced run and in one with `--fast`; compare a `service` time"
                ));
            } else if !self.is_shared(name) && !self.has_cut_short() {
                let shared = self.shared_names().join(", ");
                return Err(format!("the runs do not both have `{name}`; they have {shared}"));
            }
        }
        Ok(())
    }

    fn difference(
        &self,
        reader: &Reader,
        name: &str,
        criteria: Criteria,
    ) -> Result<Difference, WarehouseError> {
        let any = self.runs.iter().flatten().find_map(|run| run.figures.find(name));
        let is_more_better = any.as_ref().is_some_and(Figure::is_more_better);
        let criteria = Criteria { is_more_better, ..criteria };
        let found = match [self.find(0, name), self.find(1, name)] {
            [Some(a), Some(b)] => {
                let sides = [(&self.runs[0], &a), (&self.runs[1], &b)]
                    .map(|(runs, figures)| Vec::from_iter(runs.iter().zip(figures)));
                windows::change(reader, &sides, criteria)?
            }
            [a, b] => Change::unknown(figures::mean(a.as_deref()), figures::mean(b.as_deref())),
        };
        Ok(Difference { metric: name.into(), unit: any.map_or("", |one| one.unit()), found })
    }

    /// Whether other figures settle any doubt about this one. The scenario sets the rate of a paced
    /// run, a share settles a count of mistakes that the baseline made too, and the percentiles
    /// settle a mean that hardly changed.
    fn is_settled_by_others(&self, difference: &Difference, criteria: Criteria) -> bool {
        let Difference { metric, found, .. } = difference;
        let figures = &self.runs[0][0].figures;
        let is_settled = figures.find(metric).is_some_and(|figure| match figure.kind {
            Kind::Rate => self.are_paced,
            Kind::Count { .. } => found.a > 0.0 && figures.has_share_counting(&figure),
            Kind::Time { statistic: Statistic::Mean, .. } => found.is_small(criteria),
            _ => false,
        });
        is_settled && !found.difference.low.is_nan()
    }

    /// What the ways in which the runs ended mean for the verdict.
    fn judge_endings(&self, are_metrics_named: bool, comparison: &mut Comparison) {
        let is_baseline_whole = self.runs[0].iter().all(|run| run.reason().is_none());
        let has_baseline_failed = self.runs[0].iter().any(|run| run.stored.status == "failed");
        for (side, run) in
            (0..2).flat_map(|side| self.runs[side].iter().map(move |run| (side, run)))
        {
            let sentence = format!("{}'s {}", ["A", "B"][side], run.ending());
            let is_newly_amiss = side == 1
                && ((is_baseline_whole && run.reason().is_some())
                    || (!has_baseline_failed && run.stored.status == "failed"));
            if run.is_cut_short() {
                comparison.add([Verdict::CannotTell, Verdict::Worse][side], sentence);
            } else if is_newly_amiss && !are_metrics_named {
                comparison.add(Verdict::CannotTell, sentence);
            } else if run.stored.status != "passed" {
                comparison.notes.push(sentence);
            }
        }
    }

    /// A side of one run must be long enough to show how it varies.
    fn is_too_short(&self) -> bool {
        let is_short =
            |run: &Run| !run.is_cut_short() && run.seconds().round() < FEWEST_WINDOWS as f64;
        self.runs.iter().all(|runs| runs.len() == 1) && self.runs.iter().flatten().any(is_short)
    }
}

impl Comparison {
    fn add(&mut self, verdict: Verdict, reason: String) {
        if self.verdict != Verdict::Worse {
            self.verdict = verdict;
        }
        self.reasons.push(reason);
    }

    fn judge_metrics(&mut self) {
        type Test = fn(&Change) -> bool;
        let causes: [(Verdict, &str, Test); 4] = [
            (Verdict::Worse, "worse by more than chance", |_| true),
            (Verdict::CannotTell, "not measured in every run", |one| one.difference.value.is_nan()),
            (Verdict::CannotTell, "too few measurements for an interval", |one| {
                !one.difference.value.is_nan() && one.difference.low.is_nan()
            }),
            (Verdict::CannotTell, "the interval is too wide to pass", |one| {
                !one.difference.low.is_nan()
            }),
        ];
        for (verdict, cause, applies) in causes {
            let metrics = self.metrics.iter();
            let metrics = metrics.filter(|one| one.found.verdict == verdict && applies(&one.found));
            let names = Vec::from_iter(metrics.map(|one| one.metric.as_str())).join(", ");
            if !names.is_empty() {
                self.add(verdict, format!("{cause}: {names}"));
            }
        }
    }
}

/// Each side has at least one run. An error says in plain words why there is no answer.
pub fn compare(
    reader: &Reader,
    runs: [&[StoredRun]; 2],
    terms: &Terms,
) -> Result<Comparison, String> {
    let (sides, are_named) = (Sides::of(runs)?, !terms.metrics.is_empty());
    sides.check_names(&terms.metrics)?;
    let names = if are_named { terms.metrics.clone() } else { sides.usual_names()? };
    let Terms { tolerance, alpha, .. } = *terms;
    let criteria = Criteria { tolerance, alpha, figures: names.len(), is_more_better: false };
    let mut metrics = Vec::new();
    for name in &names {
        let mut one =
            sides.difference(reader, name, criteria).map_err(|error| error.to_string())?;
        if one.found.verdict == Verdict::CannotTell
            && !are_named
            && sides.is_settled_by_others(&one, criteria)
        {
            one.found.verdict = Verdict::NotJudged;
        }
        metrics.push(one);
    }
    let notes = settings::differences(reader, &sides.runs).map_err(|error| error.to_string())?;
    let mut comparison =
        Comparison { verdict: Verdict::NoWorse, reasons: Vec::new(), notes, metrics };
    sides.judge_endings(are_named, &mut comparison);
    comparison.judge_metrics();
    if sides.is_mixed {
        comparison.notes.push(
            "rates and response times are left out, as they mean something else with `--fast`"
                .into(),
        );
    }
    if comparison.metrics.is_empty() {
        let cause = "the runs have no figure that means the same in both";
        comparison.add(Verdict::CannotTell, cause.into());
    }
    let lacks_interval = |one: &Difference| one.found.difference.low.is_nan();
    if comparison.verdict != Verdict::Worse
        && sides.is_too_short()
        && comparison.metrics.iter().any(lacks_interval)
    {
        return Err(format!(
            "too few points: a run needs {FEWEST_WINDOWS} seconds of measurements; run for longer, or give each side several runs, as in `A1,A2 B1,B2`"
        ));
    }
    Ok(comparison)
}
