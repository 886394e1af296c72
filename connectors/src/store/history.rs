//! What the verifier is told of each command that a store has answered, or has failed to answer.

use smallvec::{SmallVec, smallvec};
use throng_analysis::{Access, AccessKind, Version};
use throng_contentmodels::Nanos;
use throng_datafactories::storage::{Op, Request, Status};

use super::commands::CommandRunner;
use super::transfer::Inbound;
use super::{Answer, Store, WRONG_TYPE};
use crate::Fate;

/// A store's clock is taken to gain on the agent's by at most one part in this many.
const DRIFT: Nanos = 5_000;

type Versions = SmallVec<[Version; 1]>;

impl<S: Store> CommandRunner<S> {
    #[inline]
    fn record(&self, access: Access) {
        self.history.borrow_mut().push(access);
    }

    /// The same version for one field, or for all.
    pub fn same_for_each(&self, field: Option<u16>, version: Version) -> Versions {
        smallvec![version; self.layout.selected(field).len()]
    }

    #[inline]
    pub fn record_read(
        &self,
        request: &Request,
        kind: AccessKind,
        times: (Nanos, Nanos),
        answer: &Answer,
        read: &mut Inbound,
    ) {
        let versions = match answer {
            _ if self.read_back.is_none() => return,
            Ok(_) => std::mem::take(&mut read.versions),
            // The key holds something, and it is no value that this run can have written.
            Err(error) if error.kind() == WRONG_TYPE => {
                self.same_for_each(request.read, Version::plain(1))
            }
            Err(_) => return,
        };
        self.record(Access::new(
            request.key.clone(),
            kind,
            times,
            request.read.unwrap_or(0),
            versions,
        ));
    }

    /// Each record of a scan is a read, and its list of keys is checked for omissions.
    pub fn record_scan(&self, request: &Request, times: (Nanos, Nanos), read: &mut Inbound) {
        if self.read_back.is_none() {
            return;
        }
        let records = std::mem::take(&mut read.records);
        let mut scan =
            Access::new(request.key.clone(), AccessKind::Scanned, times, 0, SmallVec::new());
        let positions = records.iter().map(|(key, _)| self.store.scan_position(key));
        if let Some(mut positions) = positions.collect::<Option<Vec<_>>>()
            && positions.is_sorted_by(|earlier, later| earlier < later)
            && let Some(from) = self.store.scan_position(&request.key)
        {
            let is_full = read.is_cut_short || records.len() >= request.length as usize;
            let to = is_full.then(|| positions.pop().unwrap_or_default());
            scan.set_scan((from, to), request.length, records.iter().map(|(key, _)| key.as_str()));
        }
        self.record(scan);
        for (key, versions) in records {
            self.record(Access::new(
                key,
                AccessKind::Read,
                times,
                request.read.unwrap_or(0),
                versions,
            ));
        }
    }

    /// Records a write, an update or a delete. `versions` has one for each field that was sent.
    #[inline]
    pub fn record_change(
        &self,
        request: &Request,
        times: (Nanos, Nanos),
        answer: &Answer,
        versions: Versions,
    ) {
        if self.read_back.is_none() {
            return;
        }
        let (key, first_field) = (&request.key, request.written.unwrap_or(0));
        let record_absence = |kind| {
            let versions = self.same_for_each(request.written, Version::ABSENT);
            self.record(Access::new(key.clone(), kind, times, first_field, versions));
        };
        let kind = match answer {
            Ok(Status::Ok) => AccessKind::Wrote,
            Ok(Status::NotFound) => return record_absence(AccessKind::Read),
            // A refusal too, since a replicated store may refuse what some replicas have taken.
            Err(error) if error.fate != Fate::Failed => AccessKind::MayHaveWritten,
            _ => return,
        };
        if kind == AccessKind::Wrote {
            let mut changed = self.changed.borrow_mut();
            // If an insert succeeds on a key that we wrote, the store had lost that key. The absence is
            // recorded first, because the insert then hides it.
            if request.op == Op::Insert && !self.store.insert_replaces() && changed.contains(key) {
                record_absence(AccessKind::ReadBack);
            }
            changed.add(key, request.size(), self.outages());
        }
        let expiry = self.expiry(request, times.0);
        if versions.is_empty() && expiry.is_none() {
            return;
        }
        let mut access = Access::new(key.clone(), kind, times, first_field, versions);
        if let Some(at) = expiry {
            access.set_expiry(at, !self.options.abilities.has_retention_per_field);
        }
        if self.layout.is_scanned
            && request.op.creates()
            && let Some(position) = self.store.scan_position(key)
        {
            access.set_position(position);
        }
        self.record(access);
    }

    /// The earliest time at which the store may drop what the request writes, which is the greatest
    /// time if it clears the retention. `None` if it leaves the retention as it is.
    #[inline]
    fn expiry(&self, request: &Request, began: Nanos) -> Option<Nanos> {
        let abilities = self.options.abilities;
        if !(abilities.keeps_retention && self.layout.has_retention && request.op.writes()) {
            return None;
        }
        match request.retention {
            Some(lasts) => {
                Some(began.saturating_add(lasts - lasts / DRIFT - abilities.early_expiry))
            }
            None => {
                (request.op.creates() || abilities.has_retention_per_field).then_some(Nanos::MAX)
            }
        }
    }
}
