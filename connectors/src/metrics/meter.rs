//! The counts and times of one output.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use throng_datafactories::storage::{Op, Status};

use crate::{Delivery, Fate, Finished, Item, Reply, TargetError, Times};

/// What thresholds may name of a store's timers.
pub(crate) const STORE_TIMERS: [&str; 10] = {
    let [a, b, c, d, e, f, g, h] = Op::NAMES;
    [a, b, c, d, e, f, g, h, "hot", "cold"]
};

const SERVICE_TIMERS: [&str; Op::ALL.len()] = [
    "write_service",
    "insert_service",
    "read_service",
    "update_service",
    "delete_service",
    "scan_service",
    "read_modify_write_service",
    "invalid_service",
];

/// How many storage commands of each op ended with each status.
pub type Outcomes = [[u64; Status::ALL.len()]; Op::ALL.len()];

/// Items whose times agree to this many bits of nanoseconds, 16 µs, are recorded together.
const TOGETHER_BITS: u32 = 14;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub planned: u64,
    pub sent: u64,
    pub failed: u64,
    pub unsent: u64,
    /// Items that were sent, and of which the target never said whether it has them.
    pub unknown: u64,
    pub bytes: u64,
}

impl Counts {
    /// The items whose fate has been counted. At the end of a run this must equal `planned`.
    pub fn settled(&self) -> u64 {
        self.sent + self.failed + self.unsent + self.unknown
    }
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.planned += other.planned;
        self.sent += other.sent;
        self.failed += other.failed;
        self.unsent += other.unsent;
        self.unknown += other.unknown;
        self.bytes += other.bytes;
    }
}

#[derive(Clone, Debug, Default)]
pub struct Meter {
    pub counts: Counts,
    /// Those of the failed items that the target refused in its own words. The others could not be
    /// made, or could not be brought to it.
    pub refused: u64,
    /// From when an item was meant to be sent until the target had it.
    pub response: Times,
    /// From when the sending began until then.
    pub service: Times,
    /// From when an item was meant to be sent until the generator had made it.
    pub lag: Times,
    /// The response times of particular items, such as the set-up of a call.
    pub timers: BTreeMap<String, Times>,
    /// The means that its sinks sent by.
    pub via: BTreeSet<String>,
    /// The failed and the unknown items, by kind.
    pub failures: BTreeMap<String, u64>,
    /// The items that had each of HTTP's statuses.
    pub statuses: BTreeMap<u32, u64>,
    pub outcomes: Outcomes,
}

impl Meter {
    /// Counts items as planned. `now` is the scenario time that the wall clock shows, if paced.
    pub fn plan(&mut self, times: impl ExactSizeIterator<Item = i64>, now: Option<i64>) {
        self.counts.planned += times.len() as u64;
        if let Some(now) = now {
            record_ages(&mut self.lag, times, now);
        }
    }

    /// Counts what became of `items` in a send that took `service` and ended at `now`.
    pub fn deliver(&mut self, items: &[Item], delivery: &Delivery, service: i64, now: Option<i64>) {
        let Delivery { sent, failed, unsent, bytes, .. } = *delivery;
        self.counts += Counts { sent, failed, unsent, bytes, ..Counts::default() };
        self.count_failures(delivery.error.as_ref().map_or("error", TargetError::kind), failed);
        if sent > 0 {
            self.service.record(service, sent);
        }
        if let Some(now) = now {
            record_ages(&mut self.response, items.iter().take(sent as usize).map(|i| i.time), now);
        }
    }

    /// Counts a reply. `now` is an instant with its scenario time, if paced. Unpaced, an item has
    /// no intended time to count from, so its timer counts from the actual send.
    pub fn answer(&mut self, reply: &Reply, now: Option<(Instant, i64)>) {
        reply
            .status
            .into_iter()
            .for_each(|status| *self.statuses.entry(status.into()).or_default() += 1);
        let bytes = match &reply.outcome {
            Ok(bytes) => *bytes,
            Err(error) => return self.fail(error.kind(), error.fate),
        };
        self.counts += Counts { sent: 1, bytes, ..Counts::default() };
        let service = reply.ended.saturating_duration_since(reply.began).as_nanos() as i64;
        let response = now.map(|(instant, now)| {
            now - instant.saturating_duration_since(reply.ended).as_nanos() as i64 - reply.time
        });
        self.service.record(service, 1);
        response.into_iter().for_each(|response| self.response.record(response, 1));
        if let Some(timer) = reply.timer {
            self.time(timer, response.unwrap_or(service));
        }
    }

    /// Counts a storage command. Scenario time is `ahead` of the clock that timed it.
    pub fn finish(
        &mut self,
        Finished { request, status, error, timed, bytes, .. }: &Finished,
        ahead: i64,
    ) {
        self.outcomes[request.op as usize][*status as usize] += 1;
        let (op, service) = (request.op.name(), timed.ended - timed.began);
        if *status == Status::Unsent {
            return self.counts.unsent += 1;
        } else if !request.expected.has(*status) {
            self.time(&format!("{op}_failed"), service);
            let fate = match error {
                Some(error) => error.fate,
                None if status.is_answer() && *status != Status::Foreign => Fate::Refused,
                None => Fate::Failed,
            };
            return self.fail(status.name(), fate);
        }
        self.counts += Counts { sent: 1, bytes: *bytes, ..Counts::default() };
        self.service.record(service, 1);
        let mut latency = service;
        if request.due != i64::MAX {
            latency = timed.ended + ahead - request.due;
            self.response.record(latency, 1);
        }
        self.time(op, latency);
        self.time(SERVICE_TIMERS[request.op as usize], service);
        request.is_hot.inspect(|is_hot| self.time(if *is_hot { "hot" } else { "cold" }, latency));
        if let Some(between) = timed.read_ended {
            self.time("first_half_service", between - timed.began);
            self.time("second_half_service", timed.ended - between);
        }
    }

    /// Counts one item that did not succeed.
    fn fail(&mut self, kind: &str, fate: Fate) {
        match fate {
            Fate::Unsent => return self.counts.unsent += 1,
            Fate::Unknown => self.counts.unknown += 1,
            Fate::Failed | Fate::Refused => self.counts.failed += 1,
        }
        self.refused += u64::from(fate == Fate::Refused);
        self.count_failures(kind, 1);
    }

    /// Notes the kind of items that are counted as failed or unknown.
    pub fn count_failures(&mut self, kind: &str, count: u64) {
        if count == 0 {
            return;
        }
        match self.failures.get_mut(kind) {
            Some(known) => *known += count,
            None => _ = self.failures.insert(kind.into(), count),
        }
    }

    fn time(&mut self, timer: &str, nanos: i64) {
        match self.timers.get_mut(timer) {
            Some(times) => times.record(nanos, 1),
            None => self.timers.entry(timer.into()).or_default().record(nanos, 1),
        }
    }

    /// Adds the counts of another's `outcomes`, op by op.
    pub fn add_outcomes(&mut self, counts: &[u64]) {
        self.outcomes
            .as_flattened_mut()
            .iter_mut()
            .zip(counts)
            .for_each(|(ours, more)| *ours += more);
    }

    /// Each of its histograms, by name.
    pub fn times(&self) -> impl Iterator<Item = (&str, &Times)> {
        let named = self.timers.iter().map(|(name, times)| (name.as_str(), times));
        [("response", &self.response), ("service", &self.service), ("lag", &self.lag)]
            .into_iter()
            .chain(named)
    }

    pub fn add(&mut self, other: &Self) {
        self.counts += other.counts;
        self.refused += other.refused;
        self.response.add(&other.response);
        self.service.add(&other.service);
        self.lag.add(&other.lag);
        for (name, times) in &other.timers {
            self.timers.entry(name.clone()).or_default().add(times);
        }
        for (kind, count) in &other.failures {
            *self.failures.entry(kind.clone()).or_default() += count;
        }
        for (status, count) in &other.statuses {
            *self.statuses.entry(*status).or_default() += count;
        }
        self.add_outcomes(other.outcomes.as_flattened());
        self.via.extend(other.via.iter().cloned());
    }
}

fn record_ages(ages: &mut Times, times: impl Iterator<Item = i64>, now: i64) {
    let mut times = times.peekable();
    while let Some(first) = times.next() {
        let mut count = 1;
        while times.next_if(|time| time >> TOGETHER_BITS == first >> TOGETHER_BITS).is_some() {
            count += 1;
        }
        ages.record(now.saturating_sub(first), count);
    }
}
