//! What each check of a run looked at, how much of it, and what it left unchecked.

use throng_analysis::{MistakeCount, Rule};
use throng_connectors::Counts;

use super::Evidence;
use crate::observed::Observed;
use crate::summary::Coverage;
use crate::verifying::Verified;

/// What was asked for and could not be checked. Each of these degrades the run.
pub(super) fn shortfalls(evidence: &Evidence, is_judged: &dyn Fn(&str) -> bool) -> Vec<String> {
    let mut reasons = Vec::new();
    // A reason that is about this output or observer, or about the whole run, has said it already.
    let is_explained = |subject: &str| {
        let is_general =
            |reason: &str| !["output `", "observer `"].iter().any(|s| reason.starts_with(s));
        evidence.reasons.iter().any(|reason| reason.starts_with(subject) || is_general(reason))
    };
    for (channel, name, meter) in evidence.outputs() {
        let (subject, undelivered) = (format!("output `{name}`"), evidence.undelivered(channel));
        let Counts { planned, .. } = meter.counts;
        if undelivered > 0 && !is_explained(&subject) {
            reasons.push(format!(
                "{subject}: {undelivered} of {planned} items did not reach the target or had no answer"
            ));
        }
    }
    for (spec, meter) in evidence.channels.iter().zip(&evidence.totals.meters) {
        let (planned, settled) = (meter.counts.planned, meter.counts.settled());
        if planned != settled {
            reasons.push(format!(
                "output `{}`: {planned} items were planned and {settled} are accounted for, which is a bug",
                spec.name
            ));
        }
    }
    for Observed { name, rule, score, flaw, .. } in evidence.observed {
        let subject = format!("observer `{name}`");
        let is_unjudged = |some: &MistakeCount| {
            let mut figures = some.counted_by.iter().chain([&some.figure]);
            some.count > 0 && !figures.any(|figure| is_judged(&format!("{name}.{figure}")))
        };
        if *rule == Rule::Labels
            && evidence.are_stories_altered()
            && score.mistakes(*rule).iter().any(is_unjudged)
        {
            reasons.push(format!(
                "{subject}: its mistakes may come from the scenario's faults or from items that failed, \
                 so say with thresholds on `recall` and `precision` how many are allowed"
            ));
        }
        if let Some(flaw) = flaw.as_ref().filter(|_| !is_judged(&format!("{name}.unreadable"))) {
            let count = score.unreadable;
            reasons
                .push(format!("{subject} could not read {count} record(s); of the first: {flaw}"));
        } else if is_explained(&subject) {
            continue;
        } else if score.unchecked > 0 {
            let count = score.unchecked;
            reasons.push(match rule {
                Rule::Windows(_) => format!(
                    "{subject} could not judge {count} window(s), which had not ended with the run"
                ),
                _ => format!("{subject} could not judge {count} result(s)"),
            });
        } else if score.expected() + score.false_alarms == 0 {
            reasons.push(format!(
                "{subject} checked nothing, as nothing that it expects was sent in full"
            ));
        }
    }
    reasons
}

pub(super) fn all(evidence: &Evidence) -> Vec<Coverage> {
    let stores = evidence.verified.iter();
    (of_delivery(evidence).into_iter())
        .chain(evidence.observed.iter().map(of_observer))
        .chain(stores.map(|(channel, one)| of_store(&evidence.channels[*channel].name, one)))
        .collect()
}

/// Each count that is above zero, before its words.
fn counted<'a>(counts: impl IntoIterator<Item = (u64, &'a str)>) -> Vec<String> {
    let counts = counts.into_iter().filter(|(count, _)| *count > 0);
    counts.map(|(count, words)| format!("{count} {words}")).collect()
}

fn of_delivery(evidence: &Evidence) -> Option<Coverage> {
    evidence.outputs().next()?;
    let (mut planned, mut unchecked, mut not_checked) = (0, 0, Vec::new());
    for (channel, name, meter) in evidence.outputs() {
        let undelivered = evidence.undelivered(channel);
        planned += meter.counts.planned.saturating_sub(evidence.unmade(channel));
        unchecked += undelivered;
        let words = format!("item(s) of `{name}` that did not reach the target or had no answer");
        not_checked.extend(counted([(undelivered, &*words)]));
    }
    if evidence.observed.is_empty() && evidence.verified.is_empty() {
        not_checked.push("what the target did with them, as nothing was read back".into());
    }
    Some(Coverage {
        name: "outputs".into(),
        checked: planned.saturating_sub(unchecked),
        what: "item(s), for whether the target took them".into(),
        unchecked,
        not_checked,
    })
}

fn of_observer(observed: &Observed) -> Coverage {
    let Observed { name, rule, score, compared, .. } = observed;
    let things = match rule {
        Rule::Labels => "label(s)",
        Rule::Records | Rule::Fields { .. } => "record(s)",
        Rule::Windows(_) => "window(s)",
    };
    let unjudged = format!("{things} that rest on items of unknown fate, or that still had time");
    let mut not_checked = counted([
        (score.unchecked, &*unjudged),
        (score.unreadable, "result(s) that could not be read"),
        (score.cut_short, "label(s) whose stories the end of the run cut short"),
    ]);
    if *rule == Rule::Records {
        not_checked.push("their values, as `expect` names no `fields`".into());
    }
    let compared = Vec::from_iter(compared.iter().map(|field| format!("`{field}`")));
    Coverage {
        name: name.clone(),
        checked: score.expected(),
        what: format!("{things}, by {}", compared.join(", ")),
        unchecked: score.unchecked + score.unreadable + score.cut_short,
        not_checked,
    }
}

fn of_store(name: &str, Verified { whole: found, left_out, .. }: &Verified) -> Coverage {
    let mut not_checked = counted([
        (found.unchecked, "key(s) or read(s) that could not be read back or judged"),
        (
            found.unmarked,
            "read(s) of values that are older than the run and do not describe themselves",
        ),
        (found.replaced_unchecked, "write(s) that were replaced before any read"),
    ]);
    not_checked.extend(left_out.iter().cloned());
    Coverage {
        name: name.into(),
        checked: found.verified,
        what: "read(s), against all writes".into(),
        unchecked: found.unchecked + found.unmarked,
        not_checked,
    }
}
