//! One output's counts by phase and by outage, and its activity around disruptions.
//!
//! An item belongs to each phase in which it fell due. One that was not sent also belongs to the
//! first outage in which it fell due, or at whose start it was still waiting for its answer.

use std::collections::BTreeMap;
use std::ops::Range;

use throng_analysis::statistics::{Activity, TimeGrid};
use throng_contentmodels::Nanos;

use super::meter::{Meter, record_ages};
use crate::{Completion, Fate};

/// The spans of a run that have counts of their own, in scenario time from its beginning.
#[derive(Clone, Debug, Default)]
pub struct Spans {
    pub phases: Vec<Range<Nanos>>,
    /// The outage of each disruption, which may be empty.
    pub outages: Vec<Range<Nanos>>,
    /// `None` if the run has no disruption.
    pub grid: Option<TimeGrid>,
}

impl Spans {
    pub fn is_empty(&self) -> bool {
        self.phases.is_empty() && self.outages.is_empty()
    }

    /// Returns the numbers of the phases that `time` is in.
    pub fn phases_at(&self, time: Nanos) -> impl Iterator<Item = usize> {
        let phases = self.phases.iter().enumerate();
        phases.filter(move |(_, phase)| phase.contains(&time)).map(|(number, _)| number)
    }

    /// Returns the number of the outage of an item that fell due and ended at these times.
    pub fn outage_of(&self, due: Nanos, ended: Nanos) -> Option<usize> {
        let overlaps = |outage: &Range<Nanos>| {
            !outage.is_empty() && due < outage.end && ended.max(due) >= outage.start
        };
        self.outages.iter().position(overlaps)
    }
}

/// What became of some items that went to a sink together.
#[derive(Clone, Copy)]
pub struct Settlement {
    /// `None` if they were sent.
    pub fate: Option<Fate>,
    /// When that was known, in scenario time from the beginning.
    pub at: Nanos,
    /// How long the sending took, if they were sent anywhere.
    pub service: Option<Nanos>,
    pub is_paced: bool,
}

/// Its meters count items once their fates are known, so their `planned` is always zero.
#[derive(Clone, Debug, Default)]
pub struct Breakdown {
    /// By the number of each phase that has any items.
    pub phases: BTreeMap<usize, Meter>,
    /// The items that were not sent, by the number of their outage.
    pub outages: BTreeMap<usize, Meter>,
    pub activity: Activity,
}

impl Breakdown {
    /// Counts a request that ended at the scenario time `ended`.
    pub fn complete(&mut self, spans: &Spans, completion: &Completion, ended: Nanos) {
        let (due, has_failed) = (completion.request.time, completion.response.error.is_some());
        for phase in spans.phases_at(due) {
            self.phases.entry(phase).or_default().complete(completion);
        }
        if has_failed && let Some(outage) = spans.outage_of(due, ended) {
            self.outages.entry(outage).or_default().complete(completion);
        }
        if let Some(grid) = &spans.grid {
            self.activity.record(grid, due..ended, !has_failed);
        }
    }

    /// Counts items that fell due at `times` in their phases only. This is all that is kept of items
    /// that go to no target on the network.
    pub fn settle_in_phases(
        &mut self,
        spans: &Spans,
        times: impl Iterator<Item = Nanos> + Clone,
        settlement: Settlement,
    ) {
        for (number, phase) in spans.phases.iter().enumerate() {
            let own = times.clone().filter(|time| phase.contains(time));
            let count = own.clone().count() as u64;
            if count == 0 {
                continue;
            }
            let meter = self.phases.entry(number).or_default();
            count_fate(meter, settlement.fate, count);
            if let (None, Some(service)) = (settlement.fate, settlement.service) {
                meter.service.record(service, count);
                if settlement.is_paced {
                    record_ages(&mut meter.response, own, settlement.at);
                }
            }
        }
    }

    /// Counts items that fell due at `times`. Returns whether they all failed within outages.
    pub fn settle(
        &mut self,
        spans: &Spans,
        times: impl Iterator<Item = Nanos> + Clone,
        settlement: Settlement,
    ) -> bool {
        self.settle_in_phases(spans, times.clone(), settlement);
        let Some(grid) = &spans.grid else { return false };
        let mut are_in_outages = true;
        for due in times {
            self.activity.record(grid, due..settlement.at, settlement.fate.is_none());
            match settlement.fate.and_then(|_| spans.outage_of(due, settlement.at)) {
                Some(outage) => {
                    count_fate(self.outages.entry(outage).or_default(), settlement.fate, 1)
                }
                None => are_in_outages = false,
            }
        }
        are_in_outages
    }

    pub fn add(&mut self, other: &Self) {
        for (own, others) in
            [(&mut self.phases, &other.phases), (&mut self.outages, &other.outages)]
        {
            others.iter().for_each(|(number, meter)| own.entry(*number).or_default().add(meter));
        }
        self.activity.add(&other.activity);
    }

    pub fn is_empty(&self) -> bool {
        self.phases.is_empty() && self.outages.is_empty() && self.activity.is_empty()
    }
}

fn count_fate(meter: &mut Meter, fate: Option<Fate>, count: u64) {
    let counts = &mut meter.counts;
    *match fate {
        None => &mut counts.sent,
        Some(Fate::Failed | Fate::Refused) => &mut counts.failed,
        Some(Fate::Unsent) => &mut counts.unsent,
        Some(Fate::Unknown) => &mut counts.unknown,
    } += count;
    meter.refused += if fate == Some(Fate::Refused) { count } else { 0 };
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spans() -> Spans {
        let grid = Some(TimeGrid::around(10, 30));
        Spans { phases: vec![0..10, 5..20], outages: vec![10..20, 15..25, 30..30], grid }
    }

    #[test]
    fn an_item_is_in_the_first_outage_that_its_life_overlaps() {
        let lives = [(5, 9), (5, 10), (19, 99), (20, 20), (25, 26), (29, 31)];
        let outages = lives.map(|(due, ended)| spans().outage_of(due, ended));
        assert_eq!(outages, [None, Some(0), Some(0), Some(1), None, None]);
    }

    #[test]
    fn shed_items_count_in_each_of_their_phases_and_in_one_outage() {
        let mut breakdown = Breakdown::default();
        let shed = Settlement { fate: Some(Fate::Unsent), at: 27, service: None, is_paced: true };
        assert!(breakdown.settle(&spans(), [7, 17].into_iter(), shed));
        assert!(!breakdown.settle(&spans(), [24, 25].into_iter(), shed));
        let unsent = |meters: &BTreeMap<_, Meter>| {
            Vec::from_iter(meters.values().map(|meter| meter.counts.unsent))
        };
        assert_eq!([unsent(&breakdown.phases), unsent(&breakdown.outages)], [[1, 2], [2, 1]]);
    }
}
