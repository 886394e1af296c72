//! The mistakes of a run, each with the figures that count it.

use throng_analysis::{MistakeKind, Rule, Verification};

use super::Evidence;
use crate::observed::Observed;

/// Mistakes of one kind. No mistake is in two of these.
pub(super) struct Mistakes {
    /// The figure that reports them if no threshold judges them, such as `results.lost`.
    pub shown_as: String,
    /// Every figure that counts them. A threshold on any of these judges them.
    pub counted_by: Vec<String>,
    pub count: u64,
    /// How many things were checked for them.
    pub samples: u64,
    /// They are mistakes whatever became of what could not be checked.
    pub is_proven: bool,
}

impl Evidence<'_> {
    /// The items that actions failed to make. They count in `errors` and in the output's `failed`.
    pub(super) fn unmade(&self, channel: usize) -> u64 {
        self.totals.tally.failed.get(channel).copied().unwrap_or(0)
    }

    /// The items that the target refused in its own words.
    fn refused(&self, channel: usize) -> u64 {
        self.totals.meters[channel].refused
    }

    /// Whether a detector may have seen other stories than the labels tell, as the scenario's own
    /// faults changed some records, or some items failed.
    pub(super) fn are_stories_altered(&self) -> bool {
        self.outputs().any(|(channel, _, meter)| {
            let has_faults = self.channels[channel].faults.as_ref().is_some_and(|faults| {
                let late = faults.late.as_ref().map_or(0.0, |(share, _)| *share);
                late + faults.duplicate + faults.drop + faults.corrupt > 0.0
            });
            has_faults || meter.counts.failed > 0
        })
    }

    /// The items that did not reach the target, or that it never answered for.
    pub(super) fn undelivered(&self, channel: usize) -> u64 {
        let counts = self.totals.meters[channel].counts;
        let unreached = counts.failed.saturating_sub(self.unmade(channel) + self.refused(channel));
        counts.unsent + counts.unknown + unreached
    }
}

pub(super) fn all(evidence: &Evidence, is_judged: &dyn Fn(&str) -> bool) -> Vec<Mistakes> {
    let mut all = of_actions_and_outputs(evidence);
    for observed in evidence.observed {
        all.extend(of_observer(observed, evidence, is_judged));
    }
    for (channel, verified) in evidence.verified {
        all.extend(of_store(&evidence.channels[*channel].name, &verified.whole, is_judged));
    }
    all.retain(|some| some.count > 0);
    all
}

fn of_actions_and_outputs(evidence: &Evidence) -> Vec<Mistakes> {
    let tally = &evidence.totals.tally;
    let proven = |counted_by: Vec<String>, count, samples| Mistakes {
        shown_as: counted_by[0].clone(),
        counted_by,
        count,
        samples,
        is_proven: true,
    };
    // An action may fail for want of a lost agent's value, or of a reply that a store never gave.
    let had_all_inputs = !evidence.has_gaps
        && (evidence.outputs()).all(|(channel, ..)| {
            !evidence.channels[channel].is_store || evidence.undelivered(channel) == 0
        });
    let of_actions = |counted_by, count| Mistakes {
        is_proven: had_all_inputs,
        ..proven(counted_by, count, tally.actors)
    };
    let (mut all, mut other_errors) = (Vec::new(), tally.errors());
    for (channel, name, meter) in evidence.outputs() {
        let (failed, unmade) = (format!("{name}.failed"), evidence.unmade(channel));
        other_errors = other_errors.saturating_sub(unmade);
        all.push(of_actions(vec!["errors".into(), failed.clone()], unmade));
        all.push(proven(vec![failed], evidence.refused(channel), meter.counts.planned));
    }
    all.push(of_actions(vec!["errors".into()], other_errors));
    all
}

fn of_observer(
    observed: &Observed,
    evidence: &Evidence,
    is_judged: &dyn Fn(&str) -> bool,
) -> Vec<Mistakes> {
    let Observed { name, rule, score, .. } = observed;
    let named = |figure: &str| format!("{name}.{figure}");
    // What seems to be missing may be among what the observer could not read.
    let read_all = !observed.is_impaired
        && observed.suspect_outage().is_none()
        && (score.unreadable == 0 || is_judged(&named("unreadable")));
    // What seems to have no cause may answer something that a lost agent sent.
    let knows_all = !evidence.has_gaps;
    // A label's story, or the record that closes a window, may be among what was not delivered.
    let delivered_all =
        knows_all && evidence.outputs().all(|(channel, ..)| evidence.undelivered(channel) == 0);
    let is_proven = |kind| match (kind, rule) {
        (_, Rule::Labels) if evidence.are_stories_altered() => false,
        (MistakeKind::Missed | MistakeKind::Late, Rule::Records | Rule::Fields { .. }) => read_all,
        (MistakeKind::Missed | MistakeKind::Late, _) => read_all && delivered_all,
        (_, Rule::Labels) => delivered_all,
        (MistakeKind::Wrong, Rule::Windows(_)) => read_all && knows_all,
        _ => knows_all,
    };
    let kinds = score.mistakes(*rule).into_iter().map(|some| Mistakes {
        shown_as: named(some.figure),
        counted_by: [some.figure].iter().chain(some.counted_by).map(|one| named(one)).collect(),
        count: some.count,
        samples: score.expected() + score.found,
        is_proven: is_proven(some.kind),
    });
    kinds.collect()
}

fn of_store(name: &str, found: &Verification, is_judged: &dyn Fn(&str) -> bool) -> Vec<Mistakes> {
    let named = |figure: &str| format!("{name}.{figure}");
    // A value that is damaged does not show that a write is gone.
    let lost_writes = (found.lost_writes > 0).then_some("lost_writes");
    let kinds = [
        ("corrupt", found.corrupt, None),
        ("stale", found.stale, lost_writes),
        ("missing", found.missing, lost_writes),
        ("revived", found.revived, lost_writes),
    ];
    let mut all = Vec::from_iter(kinds.map(|(figure, count, also)| Mistakes {
        shown_as: named(figure),
        counted_by: [figure, "wrong"].into_iter().chain(also).map(named).collect(),
        count,
        samples: found.verified,
        is_proven: true,
    }));
    let judged = |some: &Mistakes| some.count > 0 && some.counted_by.iter().any(|f| is_judged(f));
    if !all.iter().any(judged) {
        all.iter_mut().for_each(|some| some.shown_as = named("wrong"));
    }
    all
}
