//! Judges each read of a store against all the writes of all agents.
//!
//! Each field of each key is a regular register (Lamport, 1986). A read may give any write that
//! began before the read ended, unless another write began after that one was acknowledged and was
//! itself acknowledged before the read began. So writes that overlap may land in either order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};
use throng_contentmodels::{Nanos, Seed, Text};

use crate::{Access, Deed, Version};

/// Stands for whatever the store held before.
const ANYTHING: u64 = u64::MAX;
/// With more unacknowledged writes than this, a register may hold anything.
const DOUBTS: usize = 64;

/// From the mildest on. A read of several fields is named for its worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wrong {
    Stale,
    Revived,
    Missing,
    Corrupt,
}

impl Wrong {
    pub fn name(self) -> &'static str {
        ["stale", "revived", "missing", "corrupt"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct WrongRead {
    pub wrong: Wrong,
    pub key: Text,
    pub field: usize,
    pub began: Nanos,
}

/// Part of `summary.json`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Verification {
    /// Reads that were judged, and those of them that were wrong in each way.
    pub verified: u64,
    pub corrupt: u64,
    pub stale: u64,
    pub missing: u64,
    pub revived: u64,
    /// Acknowledged writes and deletes that a stale, missing or revived read showed to be gone.
    pub lost_writes: u64,
    pub unknown_writes: u64,
}

impl Verification {
    pub fn figures(&self) -> [(&'static str, u64); 8] {
        [
            ("verified", self.verified),
            ("wrong", self.wrong()),
            ("corrupt", self.corrupt),
            ("stale", self.stale),
            ("missing", self.missing),
            ("revived", self.revived),
            ("lost_writes", self.lost_writes),
            ("unknown_writes", self.unknown_writes),
        ]
    }

    pub fn wrong(&self) -> u64 {
        self.corrupt + self.stale + self.missing + self.revived
    }
}

impl std::ops::AddAssign for Verification {
    fn add_assign(&mut self, other: Self) {
        self.verified += other.verified;
        self.corrupt += other.corrupt;
        self.stale += other.stale;
        self.missing += other.missing;
        self.revived += other.revived;
        self.lost_writes += other.lost_writes;
        self.unknown_writes += other.unknown_writes;
    }
}

#[derive(Clone)]
struct Register {
    /// The digests that a read may give, each with the time of its acknowledgement.
    live: SmallVec<[(u64, Nanos); 2]>,
    /// Parts of the last ones that it may not, for values that do not describe themselves.
    past: [u32; 3],
    /// Its last write has been counted as lost.
    is_blamed: bool,
    lapses: Nanos,
}

impl Register {
    fn new() -> Self {
        let live = smallvec![(ANYTHING, Nanos::MIN)];
        Self { live, past: [0; 3], is_blamed: false, lapses: Nanos::MAX }
    }

    fn begin(&mut self, digest: u64, ended: Nanos) {
        self.live.push((digest, ended));
        if ended == Nanos::MAX && self.live.iter().filter(|(_, end)| *end == ended).count() > DOUBTS
        {
            self.live = smallvec![(ANYTHING, Nanos::MAX)];
        }
    }

    /// A write that began at `began` has been acknowledged.
    fn acknowledge(&mut self, began: Nanos) {
        self.is_blamed = false;
        self.live.retain(|&mut (digest, ended)| {
            if ended < began && digest != ANYTHING && digest != 0 {
                self.past = [digest as u32, self.past[0], self.past[1]];
            }
            ended >= began
        });
    }

    fn judge(&self, found: Version, at: Nanos) -> Option<Wrong> {
        let may_be = |digest| self.live.iter().any(|(live, _)| *live == digest);
        let is_earlier = found.is_sound() || self.past.contains(&(found.digest() as u32));
        Some(match found {
            _ if may_be(found.digest()) || (may_be(ANYTHING) && !found.is_damaged()) => {
                return None;
            }
            Version::ABSENT => return (at < self.lapses).then_some(Wrong::Missing),
            _ if !is_earlier => Wrong::Corrupt,
            _ if self.live.iter().all(|(live, _)| *live == 0) => Wrong::Revived,
            _ => Wrong::Stale,
        })
    }
}

struct Record {
    registers: Box<[Register]>,
    written: Nanos,
}

/// A read that is wrong unless a write explains it that begins before the read has ended.
struct Suspect {
    key: Text,
    began: Nanos,
    ended: Nanos,
    /// Each with its digest.
    fields: Vec<(Wrong, usize, u64)>,
}

/// What is to be done when a write has been acknowledged, or a suspect read has ended.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Ending {
    at: Nanos,
    key: u64,
    /// A write's beginning, first field and number of fields.
    write: Option<(Nanos, usize, usize)>,
}

pub struct Verifier {
    width: usize,
    most_keys: usize,
    waiting: Vec<Access>,
    records: FxHashMap<u64, Record>,
    suspects: FxHashMap<u64, Vec<Suspect>>,
    endings: BinaryHeap<Reverse<Ending>>,
    pub totals: Verification,
    /// Since the caller last emptied it.
    pub wrong_reads: Vec<WrongRead>,
    /// Keys that were last written before this may have been forgotten.
    pub forgotten_before: Option<Nanos>,
}

impl Verifier {
    /// It follows at most `registers` fields, and then forgets those longest unwritten.
    pub fn new(width: usize, registers: usize) -> Self {
        let (waiting, records, suspects, endings, totals, wrong_reads) = Default::default();
        let most_keys = (registers / width).max(2);
        Self {
            width,
            most_keys,
            waiting,
            records,
            suspects,
            endings,
            totals,
            wrong_reads,
            forgotten_before: None,
        }
    }

    /// They may come in any order.
    pub fn add(&mut self, accesses: impl IntoIterator<Item = Access>) {
        self.waiting.extend(accesses);
    }

    pub fn held(&self) -> usize {
        self.waiting.len()
    }

    /// Every access that began before `until` has been added.
    pub fn advance(&mut self, until: Nanos) {
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.sort_by_key(|access| access.began);
        for access in waiting.drain(..waiting.partition_point(|access| access.began < until)) {
            self.end_before(access.began);
            let key = Seed::default().with_bytes(access.key.as_bytes()).short();
            match access.deed {
                Deed::Read => self.read(key, access),
                _ => self.write(key, &access),
            }
        }
        self.waiting = waiting;
        self.end_before(until);
    }

    fn read(&mut self, key: u64, access: Access) {
        self.totals.verified += 1;
        let (record, unwritten) = (self.records.get(&key), Register::new());
        let judge = |(field, found): (usize, &Version)| {
            let register = record.and_then(|record| record.registers.get(field));
            Some((
                register.unwrap_or(&unwritten).judge(*found, access.ended)?,
                field,
                found.digest(),
            ))
        };
        let fields =
            Vec::from_iter((access.first_field.into()..).zip(&access.versions).filter_map(judge));
        if !fields.is_empty() {
            let Access { began, ended, .. } = access;
            self.suspects.entry(key).or_default().push(Suspect {
                key: access.key,
                began,
                ended,
                fields,
            });
            self.endings.push(Reverse(Ending { at: ended, key, write: None }));
        }
    }

    fn write(&mut self, key: u64, access: &Access) {
        if self.records.len() >= self.most_keys {
            self.forget();
        }
        let fresh = || Record { registers: vec![Register::new(); self.width].into(), written: 0 };
        let (record, first) =
            (self.records.entry(key).or_insert_with(fresh), access.first_field.into());
        record.written = access.began;
        let mut explain = |is_explained: &dyn Fn(&Suspect, usize, u64) -> bool| {
            for suspect in self.suspects.get_mut(&key).into_iter().flatten() {
                let mut fields = std::mem::take(&mut suspect.fields);
                fields.retain(|(_, field, digest)| !is_explained(suspect, *field, *digest));
                suspect.fields = fields;
            }
        };
        if access.deed == Deed::Lapses {
            record.registers.iter_mut().for_each(|one| one.lapses = one.lapses.min(access.ended));
            return explain(&|suspect, _, digest| digest == 0 && access.ended <= suspect.ended);
        }
        let ended = if access.deed == Deed::Wrote { access.ended } else { Nanos::MAX };
        for (register, version) in record.registers.iter_mut().skip(first).zip(&access.versions) {
            register.begin(version.digest(), ended);
        }
        let written = |field: usize| access.versions.get(field.checked_sub(first)?);
        explain(&|_, field, digest| written(field).is_some_and(|one| one.digest() == digest));
        if ended == Nanos::MAX {
            self.totals.unknown_writes += 1;
        } else {
            let write = Some((access.began, first, access.versions.len()));
            self.endings.push(Reverse(Ending { at: ended, key, write }));
        }
    }

    fn end_before(&mut self, time: Nanos) {
        while self.endings.peek().is_some_and(|Reverse(ending)| ending.at < time)
            && let Some(Reverse(Ending { at, key, write })) = self.endings.pop()
        {
            match (write, self.records.get_mut(&key)) {
                (Some((began, first, count)), Some(record)) => {
                    let registers = record.registers.iter_mut().skip(first).take(count);
                    registers.for_each(|register| register.acknowledge(began));
                }
                (Some(_), None) => {}
                (None, _) => self.convict(key, at),
            }
        }
    }

    fn convict(&mut self, key: u64, ended: Nanos) {
        let Some(mut suspects) = self.suspects.remove(&key) else { return };
        for Suspect { key: name, began, fields, .. } in
            suspects.extract_if(.., |one| one.ended <= ended)
        {
            let Some(&(wrong, field, _)) =
                fields.iter().max_by_key(|(wrong, field, _)| (*wrong, Reverse(*field)))
            else {
                continue;
            };
            let Verification { stale, revived, missing, corrupt, .. } = &mut self.totals;
            *[stale, revived, missing, corrupt][wrong as usize] += 1;
            self.wrong_reads.push(WrongRead { wrong, key: name, field, began });
            let registers =
                self.records.get_mut(&key).map_or(&mut [][..], |one| &mut one.registers);
            let mut is_news = false;
            for (_, field, _) in fields.iter().filter(|(wrong, ..)| *wrong != Wrong::Corrupt) {
                is_news |= registers
                    .get_mut(*field)
                    .is_some_and(|one| !std::mem::replace(&mut one.is_blamed, true));
            }
            self.totals.lost_writes += u64::from(is_news);
        }
        self.suspects.extend((!suspects.is_empty()).then_some((key, suspects)));
    }

    /// Drops the older half. A key stays while a write or an expiry may yet change it, since
    /// that would later look like an error.
    fn forget(&mut self) {
        let mut times = Vec::from_iter(self.records.values().map(|record| record.written));
        let (middle, now) = (times.len() / 2, times.iter().copied().max().unwrap_or(0));
        let median = *times.select_nth_unstable(middle).1;
        let is_open = |register: &Register| {
            register.live.iter().any(|(_, ended)| *ended >= now)
                || (now..Nanos::MAX).contains(&register.lapses)
        };
        self.records
            .retain(|_, record| record.written > median || record.registers.iter().any(is_open));
        self.most_keys = self.most_keys.max(self.records.len() / 4 * 5);
        self.forgotten_before = Some(median);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn access(key: u8, deed: Deed, (began, ended): (Nanos, Nanos), digest: u64) -> Access {
        let version = if digest == 0 { Version::ABSENT } else { Version::sound(digest) };
        Access {
            key: key.to_string().into(),
            deed,
            began,
            ended,
            first_field: 0,
            versions: smallvec![version],
        }
    }

    fn verify(history: &[Access], registers: usize, step: Nanos) -> Verifier {
        let mut verifier = Verifier::new(1, registers);
        for from in (0..400).step_by(step as usize) {
            verifier.add(
                history
                    .iter()
                    .rev()
                    .filter(|one| (from..from + step).contains(&one.began))
                    .cloned(),
            );
            verifier.advance(from + step);
        }
        verifier
    }

    /// The definition, word for word.
    fn is_allowed(read: &Access, history: &[Access]) -> bool {
        let writes = || history.iter().filter(|one| one.key == read.key && one.deed != Deed::Read);
        let stands = |ended| {
            !writes().any(|w| w.deed == Deed::Wrote && ended < w.began && w.ended < read.began)
        };
        let explains = |write: &Access| {
            write.versions == read.versions
                && write.began <= read.ended
                && (write.deed != Deed::Wrote || stands(write.ended))
        };
        stands(Nanos::MIN) || writes().any(explains)
    }

    #[test]
    fn each_error_is_named_and_a_loss_counts_once() {
        let history = [
            access(1, Deed::Wrote, (0, 1), 11),
            access(1, Deed::Wrote, (2, 3), 12),
            access(1, Deed::Read, (4, 5), 11),
            access(1, Deed::Read, (6, 7), 0),
            access(1, Deed::Wrote, (8, 9), 0),
            access(1, Deed::Read, (10, 11), 12),
            Access {
                versions: smallvec![Version::damaged(5)],
                ..access(2, Deed::Read, (12, 13), 0)
            },
            access(3, Deed::Wrote, (0, 1), 31),
            access(3, Deed::Lapses, (0, 20), 0),
            access(3, Deed::Read, (21, 22), 0),
        ];
        let verifier = verify(&history, 100, 400);
        let names = Vec::from_iter(verifier.wrong_reads.iter().map(|read| read.wrong.name()));
        assert_eq!(names, ["stale", "missing", "revived", "corrupt"]);
        assert_eq!((verifier.totals.lost_writes, verifier.totals.verified), (2, 5));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn it_finds_what_the_definition_does_and_forgetting_raises_no_alarm(
            drawn in prop::collection::vec((0..4u8, 0..9usize, 0..300i64, 0..30i64, 0..5u64), 0..120),
            step in 1..100i64,
        ) {
            let deed = |kind| match kind { 0 => Deed::MayHaveWritten, 1..5 => Deed::Wrote, _ => Deed::Read };
            let history = Vec::from_iter(drawn.into_iter().map(|(key, kind, at, lasts, digest)| access(key, deed(kind), (at, at + lasts), digest)));
            let wrong = history.iter().filter(|one| one.deed == Deed::Read && !is_allowed(one, &history));
            let mut wrong = Vec::from_iter(wrong.map(|read| (read.began, read.key.clone())));
            let found = |registers| {
                let mut found = Vec::from_iter(verify(&history, registers, step).wrong_reads.into_iter().map(|read| (read.began, read.key)));
                found.sort();
                found
            };
            wrong.sort();
            prop_assert!(found(2).iter().all(|read| wrong.contains(read)));
            prop_assert_eq!(found(100), wrong);
        }
    }
}
