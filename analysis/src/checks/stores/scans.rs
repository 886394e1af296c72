//! Finds the keys that a scan should have given and did not.

use std::ops::Bound;

use rustc_hash::FxHashSet;

use super::register::Judgement;
use super::{Finding, PendingRead, Verifier, Wrong};
use crate::checks::stores::history::key_hash;
use crate::checks::stores::history::{Access, AccessKind, Version};

impl Verifier {
    /// A key must be listed if a write made it before the scan began, nothing may have removed it,
    /// and no write to it overlaps the scan. Each omitted key is judged as a read that found nothing.
    pub(super) fn scan(&mut self, Access { began, ended, details, local, .. }: Access) {
        let Some(scan) = details.and_then(|details| details.scan) else {
            self.totals.unchecked += 1;
            return self.unchecked.unordered_scans += 1;
        };
        if ended >= self.writes_known_until {
            return self.count_not_judged(1);
        }
        self.totals.verified += 1;
        if self.evicts || scan.to.as_ref().is_some_and(|to| *to < scan.from) {
            return;
        }
        let given = FxHashSet::from_iter(scan.keys);
        let range = (Bound::Included(scan.from), scan.to.map_or(Bound::Unbounded, Bound::Included));
        let (mut room, mut omitted, mut unlisted) = (scan.length, Vec::new(), Vec::new());
        for (position, name) in self.scan_order.range::<Vec<u8>, _>(range) {
            let key = key_hash(name);
            if room == 0 {
                break;
            } else if given.contains(&key) {
                room -= 1;
                continue;
            }
            let record = self.records.get(&key).filter(|record| record.must_be_listed);
            if record.is_some_and(|record| record.written_until >= began) {
                continue;
            }
            let registers = record.iter().flat_map(|record| record.registers.iter().enumerate());
            let findings = Vec::from_iter(registers.filter_map(|(field, register)| {
                let (wrong, found) = (Wrong::Missing, Version::ABSENT);
                let finding = Finding { wrong, field, found, generation: register.generation };
                (register.judge(found, ended) == Judgement::Wrong(wrong)).then_some(finding)
            }));
            if findings.is_empty() {
                unlisted.push(position.clone());
            } else {
                room -= 1;
                omitted.push((key, name.clone(), findings));
            }
        }
        // Keys that were deleted or have expired leave the order, or every scan would pass them again.
        for position in unlisted {
            self.scan_order.remove(&position);
        }
        for (key, name, findings) in omitted {
            let (kind, counts_if_right, is_doubtful) = (AccessKind::Scanned, false, false);
            let read = PendingRead {
                name,
                kind,
                began,
                ended,
                local,
                findings,
                counts_if_right,
                is_doubtful,
            };
            self.hold_until_end(key, read);
        }
    }
}
