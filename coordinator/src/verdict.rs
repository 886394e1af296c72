//! The one rule by which a run passes, fails or is degraded.
//!
//! - A mistake fails the run, unless a threshold judges a figure that counts it.
//! - A threshold that does not hold fails the run.
//! - Whatever was asked for and could not be sent, read or judged degrades the run.
//! - With both, the run fails if the failure is proven whatever became of the rest.
//!
//! Each kind of check only lists its [`mistakes`], and what it left unchecked ([`coverage`]).

mod coverage;
mod figures;
mod mistakes;

use std::collections::BTreeMap;

use throng_connectors::Meter;
use throng_datafactories::{ChannelSpec, Role};
use throng_scenario::Threshold;

pub use self::figures::times;
pub(crate) use self::figures::{measure, output};
use self::mistakes::Mistakes;
use crate::ledger::Readings;
use crate::observed::Observed;
use crate::summary::{Coverage, Outcome, Status};
use crate::verifying::Verified;

/// All that is known of a run that has ended.
pub(crate) struct Evidence<'a> {
    pub channels: &'a [ChannelSpec],
    pub totals: &'a Readings,
    pub observed: &'a [Observed],
    /// By channel.
    pub verified: &'a BTreeMap<usize, Verified>,
    pub wall_seconds: f64,
    /// An agent was lost, so not all that it sent is known.
    pub has_gaps: bool,
    pub is_aborted: bool,
    /// What went wrong on the way, each of which degrades the run.
    pub reasons: &'a [String],
}

impl Evidence<'_> {
    /// Each output's channel, name and totals.
    fn outputs(&self) -> impl Iterator<Item = (usize, &str, &Meter)> {
        let channels = self.channels.iter().zip(&self.totals.meters).enumerate();
        channels
            .filter(|(_, (spec, _))| spec.role == Role::Output)
            .map(|(channel, (spec, meter))| (channel, &*spec.name, meter))
    }
}

pub(crate) struct Verdict {
    pub status: Status,
    pub reasons: Vec<String>,
    /// Those of the scenario, and then one for each figure with mistakes that none of those judges.
    pub thresholds: Vec<Outcome>,
    pub coverage: Vec<Coverage>,
}

pub(crate) fn decide(thresholds: &[Threshold], evidence: &Evidence) -> Verdict {
    let is_judged = |figure: &str| thresholds.iter().any(|threshold| threshold.name == figure);
    let mut reasons = evidence.reasons.to_vec();
    if !evidence.is_aborted {
        reasons.extend(coverage::shortfalls(evidence, &is_judged));
    }
    reasons.extend(
        evidence.observed.iter().filter_map(|one| outage_reason(one, thresholds, evidence)),
    );
    let is_whole = reasons.is_empty();
    let mistakes = mistakes::all(evidence, &is_judged);
    let written = thresholds.iter().map(|threshold| {
        let outcome = judge(threshold, evidence);
        let is_decided = outcome.passed || is_whole || is_proven(threshold, &mistakes, evidence);
        Outcome { undecided: !is_decided, ..outcome }
    });
    let unjudged = mistakes.iter().filter(|some| !some.counted_by.iter().any(|one| is_judged(one)));
    let thresholds = Vec::from_iter(written.chain(implied(unjudged, is_whole)));
    let status = match () {
        () if evidence.is_aborted => Status::Aborted,
        () if thresholds.iter().any(|one| !one.passed && !one.undecided) => Status::Failed,
        () if !is_whole => Status::Degraded,
        () => Status::Passed,
    };
    Verdict { status, reasons, thresholds, coverage: coverage::all(evidence) }
}

/// An observer's outage degrades the run if it could explain a mistake, or a latency that is too high.
fn outage_reason(
    observed: &Observed,
    thresholds: &[Threshold],
    evidence: &Evidence,
) -> Option<String> {
    let latency = format!("{}.latency", observed.name);
    let is_too_slow =
        thresholds.iter().any(|one| one.name.starts_with(&latency) && !judge(one, evidence).passed);
    let outage = observed.suspect_outage().or(observed.outages.first().filter(|_| is_too_slow))?;
    Some(format!(
        "observer `{}`: {}, so its figures may not be the pipeline's",
        observed.name, outage.description
    ))
}

/// A threshold with no samples fails: a check that had nothing to look at has shown nothing.
fn judge(threshold: &Threshold, evidence: &Evidence) -> Outcome {
    let (samples, value, unit, found) = figures::read(threshold.metric, evidence);
    Outcome {
        threshold: threshold.text.clone(),
        passed: samples > 0 && threshold.comparison.holds(value, threshold.limit),
        value: (samples > 0).then_some(value / unit),
        samples,
        found: if samples > 0 { found } else { "0 samples".into() },
        implied: false,
        undecided: false,
    }
}

/// Whether the proven mistakes alone break a threshold, with all else at its best. No other figure
/// of a degraded run is proven: a time, for one, may be the generator's own.
fn is_proven(threshold: &Threshold, mistakes: &[Mistakes], evidence: &Evidence) -> bool {
    let counted = mistakes.iter().filter(|some| some.counted_by.contains(&threshold.name));
    let proven = counted.filter(|some| some.is_proven).map(|some| some.count).sum::<u64>() as f64;
    let Threshold { comparison, limit, metric, .. } = *threshold;
    let (samples, value, ..) = figures::read(metric, evidence);
    if figures::is_share(metric, evidence) {
        let undelivered: u64 = evidence.outputs().map(|(c, ..)| evidence.undelivered(c)).sum();
        let best = 1.0 - proven / (samples + undelivered) as f64;
        proven > 0.0 && best <= limit && !comparison.holds(best, limit)
    } else {
        // Many wrong reads may show one lost write.
        let best = proven.min(value);
        best > 0.0 && best >= limit && comparison.is_upper_bound() && !comparison.holds(best, limit)
    }
}

/// `FIGURE == 0` for each figure that has such mistakes.
fn implied<'a>(unjudged: impl Iterator<Item = &'a Mistakes>, is_whole: bool) -> Vec<Outcome> {
    let mut figures = indexmap::IndexMap::<_, (u64, u64, bool)>::new();
    for some in unjudged {
        let (count, samples, is_proven) = figures.entry(&some.shown_as).or_default();
        *count += some.count;
        *samples = some.samples;
        *is_proven |= some.is_proven || is_whole;
    }
    let outcome = |(figure, (count, samples, is_proven)): (_, (u64, u64, bool))| Outcome {
        threshold: format!("{figure} == 0"),
        passed: false,
        value: Some(count as f64),
        samples,
        found: count.to_string(),
        implied: true,
        undecided: !is_proven,
    };
    figures.into_iter().map(outcome).collect()
}
