//! The closing lines about a run's phases and disruptions.

use indicatif::HumanCount;
use throng_contentmodels::Nanos;
use throng_contentmodels::units::show;
use throng_coordinator::{Disruption, Impact, Summary, Times};

fn time(seconds: f64) -> String {
    if seconds == 0.0 { "0 s".into() } else { show((seconds * 1e9).round() as Nanos) }
}

/// Words each count that is known, as in `3 lost`.
fn counts<const N: usize>(counts: [(Option<u64>, &str); N]) -> Vec<String> {
    let word = |(count, name): (Option<u64>, &str)| Some(format!("{} {name}", HumanCount(count?)));
    counts.into_iter().filter_map(word).collect()
}

fn percentiles(name: &str, times: &Times) -> String {
    format!("{name} p50 {}, p99 {}", time(times.p50), time(times.p99))
}

/// Returns a line for each output and observer of each phase.
pub fn phase_lines(summary: &Summary) -> Vec<String> {
    let mut lines = Vec::new();
    for (name, phase) in &summary.phases {
        let to = phase.to.map_or("the end".into(), time);
        lines.push(format!("phase {name}, from {} to {to}", time(phase.from)));
        for (name, output) in &phase.outputs {
            let any = |count: u64| Some(count).filter(|count| *count > 0);
            let mut parts = counts([
                (Some(output.sent), "sent"),
                (any(output.failed), "failed"),
                (any(output.unsent), "unsent"),
                (any(output.unknown), "unknown"),
            ]);
            let timer = |name: &str| Some(percentiles(name, output.timers.get(name)?));
            parts.extend(timer("response").or_else(|| timer("service")));
            lines.push(format!("  {name}: {}", parts.join(", ")));
        }
        for (name, observer) in &phase.observers {
            let mut parts =
                counts([(Some(observer.lost), "lost"), (observer.repeated, "repeated")]);
            parts.extend(observer.latency.as_ref().map(|times| percentiles("latency", times)));
            lines.push(format!("  {name}: {}", parts.join(", ")));
        }
    }
    lines
}

/// Returns the lines of each disruption. Its outputs and observers get their own unless one of them
/// tells the whole story.
pub fn disruption_lines(summary: &Summary) -> Vec<String> {
    let mut lines = Vec::new();
    for (name, disruption) in &summary.disruptions {
        let Disruption { at, began, impact, failed, unsent, unknown, .. } = disruption;
        let figures = if began.is_some() { describe(impact) } else { "it did not happen".into() };
        lines.push(format!("disruption {name} at {}: {figures}", time(*at)));
        let parts = Vec::from_iter(disruption.outputs.iter().chain(&disruption.observers));
        if !matches!(parts[..], [(_, only)] if only == impact) {
            lines.extend(parts.iter().map(|(name, own)| format!("  {name}: {}", describe(own))));
        }
        if failed + unsent + unknown > 0 {
            let all = [(failed, "failed"), (unsent, "unsent"), (unknown, "unknown")];
            let all = counts(all.map(|(count, name)| (Some(*count), name))).join(", ");
            lines.push(format!("  within its outage of {}: {all}", time(disruption.outage)));
        }
    }
    lines
}

fn describe(impact: &Impact) -> String {
    let Impact { recovered, downtime, catch_up, recovery, backlog, lost, repeated } = *impact;
    let mut parts = Vec::from_iter((recovered == Some(false)).then(|| "no recovery".to_owned()));
    for (name, seconds) in [("downtime", downtime), ("catch-up", catch_up), ("recovery", recovery)]
    {
        parts.extend(seconds.map(|seconds| format!("{name} {}", time(seconds))));
    }
    parts.extend(backlog.map(|backlog| format!("largest backlog {}", HumanCount(backlog))));
    parts.extend(counts([(lost, "lost"), (repeated, "repeated")]));
    if parts.is_empty() { "nothing was measured".into() } else { parts.join(", ") }
}
