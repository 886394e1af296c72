//! The figures of each disruption of a run that has ended.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use throng_analysis::MistakeKind;
use throng_analysis::statistics::{Activity, Availability, Impact, RecoveryTimes};
use throng_connectors::Counts;
use throng_contentmodels::Nanos;
use throng_contentmodels::units::seconds;

use crate::results::breakdowns::Breakdowns;
use crate::results::commands::Commands;
use crate::results::observed::Observed;
use crate::results::summary;
use crate::results::verified::Verified;

/// What a run has counted that its disruptions' figures are made from.
pub(crate) struct DisruptionInputs<'a> {
    pub breakdowns: &'a Breakdowns,
    pub commands: &'a Commands,
    pub observed: &'a [Observed],
    pub verified: &'a BTreeMap<usize, Verified>,
}

/// The figures of several outputs and observers, from which those of the whole are made. A `None`
/// in a list is a figure that applies and is not known, so the whole's is not known either.
#[derive(Default)]
struct Parts {
    impacts: Vec<Option<Impact>>,
    lost: Vec<Option<u64>>,
    repeated: Vec<Option<u64>>,
}

impl Parts {
    /// Takes the worst of each time and of the backlogs, and adds up the counts.
    fn combined(&self) -> summary::Impact {
        let impacts = self.impacts.iter().copied().collect::<Option<Vec<_>>>().unwrap_or_default();
        let times = impacts.iter().map(|impact| impact.times).collect::<Option<Vec<_>>>();
        let longest =
            |time: fn(&RecoveryTimes) -> Nanos| times.iter().flatten().map(time).max().map(seconds);
        let sum = |counts: &[Option<u64>]| match counts {
            [] => None,
            _ => counts.iter().copied().sum(),
        };
        summary::Impact {
            recovered: (!impacts.is_empty()).then_some(times.is_some()),
            downtime: longest(|times| times.downtime),
            catch_up: longest(|times| times.catch_up),
            recovery: longest(|times| times.recovery),
            backlog: impacts.iter().map(|impact| impact.backlog).max(),
            lost: sum(&self.lost),
            repeated: sum(&self.repeated),
        }
    }

    /// Adds the figures of one output or observer, and lists them under its name if it has any.
    fn add(&mut self, name: &str, own: Self, listed: &mut IndexMap<String, summary::Impact>) {
        let figures = own.combined();
        if figures != summary::Impact::default() {
            listed.insert(name.into(), figures);
        }
        self.impacts.extend(own.impacts);
        self.lost.extend(own.lost);
        self.repeated.extend(own.repeated);
    }
}

impl DisruptionInputs<'_> {
    /// Returns the figures in the order of the timetable.
    pub fn summarise(&self) -> IndexMap<String, summary::Disruption> {
        let Breakdowns { timetable, outputs, observers, .. } = self.breakdowns;
        let Some(grid) = timetable.spans().grid else { return IndexMap::new() };
        let availability = |activity: &Activity| activity.availability(&grid);
        let outputs = Vec::from_iter(outputs.iter().map(|one| availability(&one.activity)));
        let observers = Vec::from_iter(observers.iter().map(|one| availability(&one.activity)));
        let named = timetable.disruptions.iter().enumerate();
        named
            .map(|(number, one)| (one.name.clone(), self.of(number, &outputs, &observers)))
            .collect()
    }

    fn of(
        &self,
        number: usize,
        outputs: &[Availability],
        observers: &[Availability],
    ) -> summary::Disruption {
        let all = &self.breakdowns.timetable.disruptions;
        let (at, command) = (all[number].at, self.commands.due().get(number));
        let mut counts = Counts::default();
        for output in &self.breakdowns.outputs {
            output.outages.get(&number).into_iter().for_each(|meter| counts += meter.counts);
        }
        let mut figures = summary::Disruption {
            at: seconds(at),
            outage: seconds(all[number].outage),
            began: command.and_then(|command| command.began).map(seconds),
            ended: command.and_then(|command| command.ended).map(seconds),
            failed: counts.failed,
            unsent: counts.unsent,
            unknown: counts.unknown,
            ..summary::Disruption::default()
        };
        // A system that was never disrupted has shown nothing about its recovery.
        if figures.began.is_none() {
            return figures;
        }
        let next = all.iter().map(|other| other.at).find(|other| *other > at).unwrap_or(Nanos::MAX);
        let impacts = |one: &Availability| Vec::from_iter(one.impact(at..next).map(Some));
        let mut whole = Parts::default();
        for (channel, name) in self.breakdowns.output_names() {
            let lost = self.breakdowns.lost_writes.get(&(channel, number)).copied().unwrap_or(0);
            let store = self.verified.get(&channel);
            let lost = store.map(|store| (store.whole.verified > 0).then_some(lost));
            let (impacts, lost) = (impacts(&outputs[channel]), Vec::from_iter(lost));
            whole.add(name, Parts { impacts, lost, ..Parts::default() }, &mut figures.outputs);
        }
        for (index, observed) in self.observed.iter().enumerate() {
            let losses = self.breakdowns.observers[index].losses[number];
            let (impacts, [lost, repeated]) = match observed.check.times_results() {
                true => (impacts(&observers[index]), [losses.lost, losses.repeated].map(Some)),
                false => (vec![None], untimed_losses(observed, all.len())),
            };
            let has_judged = observed.score.expected() > 0;
            let [lost, repeated] = [lost, repeated].map(|count| count.filter(|_| has_judged));
            let repeated = Vec::from_iter(observed.check.counts_duplicates().then_some(repeated));
            let own = Parts { impacts, lost: vec![lost], repeated };
            whole.add(&observed.name, own, &mut figures.observers);
        }
        summary::Disruption { impact: whole.combined(), ..figures }
    }
}

/// Returns what a check that counts only for the whole run has found lost and repeated. A count
/// cannot be shared out among several disruptions, unless it is zero.
fn untimed_losses(observed: &Observed, disruptions: usize) -> [Option<u64>; 2] {
    let mistakes = observed.check.mistakes(&observed.score);
    let count = |kinds: &[MistakeKind]| {
        let counts = mistakes.iter().filter(|some| kinds.contains(&some.kind));
        Some(counts.map(|some| some.count).sum::<u64>()).filter(|sum| *sum == 0 || disruptions == 1)
    };
    [count(&[MistakeKind::Missed, MistakeKind::Late]), count(&[MistakeKind::Duplicated])]
}

/// Returns a warning for each output and observer that had not recovered when the run ended.
pub(crate) fn warnings(disruptions: &IndexMap<String, summary::Disruption>) -> Vec<String> {
    let mut warnings = Vec::new();
    for (name, disruption) in disruptions {
        for (kind, parts) in [("output", &disruption.outputs), ("observer", &disruption.observers)]
        {
            let down = parts.iter().filter(|(_, impact)| impact.recovered == Some(false));
            warnings.extend(down.map(|(part, _)| {
                format!("disruption `{name}`: {kind} `{part}` had not recovered when the run ended")
            }));
        }
    }
    warnings
}
