//! One field of one key: the values that a read of it may give.

use smallvec::{SmallVec, smallvec};
use throng_contentmodels::Nanos;

use super::figures::Wrong;
use crate::checks::stores::history::Version;

/// A field that a read got wrong.
pub(super) struct Finding {
    pub wrong: Wrong,
    pub field: usize,
    pub found: Version,
    /// The register's, when the read began.
    pub generation: u32,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Acknowledgement {
    pub began: Nanos,
    /// The ends, in order, of the writes that seem to overlap this one but are known to precede it.
    pub preceding: Vec<Nanos>,
    /// The first field and the one after the last: of those written, and of those whose retention
    /// it has set or cleared.
    pub written: (u16, u16),
    pub retained: (u16, u16),
}

impl Acknowledgement {
    /// Whether this write came after the one that ended at `ended`.
    pub fn replaces(&self, ended: Nanos) -> bool {
        ended < self.began || self.preceding.binary_search(&ended).is_ok()
    }

    pub fn wrote(&self, field: usize) -> bool {
        (usize::from(self.written.0)..usize::from(self.written.1)).contains(&field)
    }
}

/// A digest has 62 bits. These stand for whatever the store held before the run, and for the
/// values of unacknowledged writes that are too many to keep.
const ANYTHING: u64 = 1 << 62;
const UNKEPT_VALUE: u64 = ANYTHING + 1;
const ABSENT: u64 = 0;
const UNREAD: u64 = 1 << 63;
/// The most unacknowledged writes that a register keeps.
const UNACKNOWLEDGED: usize = 64;

/// A write whose value a read may give.
#[derive(Clone, Copy)]
struct Write {
    /// The digest, with [`UNREAD`] set until a read has checked it. A flag of its own would make
    /// every register a fifth larger.
    bits: u64,
    /// When it was acknowledged, or the greatest time if it never was.
    ended: Nanos,
}

impl Write {
    fn digest(self) -> u64 {
        self.bits & !UNREAD
    }
}

/// A retention that may be in force.
#[derive(Clone, Copy)]
struct Retention {
    expires: Nanos,
    /// When the write that set it was acknowledged, or the greatest time if it never was.
    ended: Nanos,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Judgement {
    Right,
    /// The store may have held it before the run, and it does not say whether it is sound.
    Unmarked,
    /// Only a write that the register did not keep can explain it.
    Doubtful,
    Wrong(Wrong),
}

/// What a wrong read adds to the figures.
pub(super) struct Report {
    pub counts_as_wrong: bool,
    pub shows_new_loss: bool,
}

#[derive(Clone)]
pub(super) struct Register {
    live: SmallVec<[Write; 2]>,
    /// Parts of the last digests that a read may not give, for values that do not describe themselves.
    past: [u32; 3],
    retentions: Option<Box<SmallVec<[Retention; 2]>>>,
    /// Counts acknowledged writes, so that a wrong read can be tied to the write that it missed.
    pub generation: u32,
    /// The generation of the last wrong read, and part of the digest that it found.
    reported_generation: u32,
    reported_digest: u32,
    /// A bit for each kind of [`Wrong`] that has been reported of that generation.
    reported: u8,
    /// What a read-back has reported, and no read of the scenario has found yet.
    reported_ahead: u8,
}

impl Register {
    pub fn new() -> Self {
        Self {
            live: smallvec![Write { bits: ANYTHING, ended: Nanos::MIN }],
            past: [0; 3],
            retentions: None,
            generation: 0,
            reported_generation: 0,
            reported_digest: 0,
            reported: 0,
            reported_ahead: 0,
        }
    }

    /// A write has begun, which is acknowledged at `ended`, or never if that is the greatest time.
    pub fn begin_write(&mut self, mut digest: u64, ended: Nanos) {
        if ended == Nanos::MAX {
            let unacknowledged = || self.live.iter().filter(|write| write.ended == Nanos::MAX);
            // A delete is always kept, so that a key is known for missing whatever else was sent.
            if digest != ABSENT && unacknowledged().count() >= UNACKNOWLEDGED {
                digest = UNKEPT_VALUE;
            }
            if unacknowledged().any(|write| write.digest() == digest) {
                return;
            }
        }
        self.live.push(Write { bits: digest | UNREAD, ended });
    }

    /// Gives how many writes the acknowledged one has replaced that no read had checked.
    pub fn acknowledge_write(&mut self, newer: &Acknowledgement) -> u64 {
        let mut unread = 0;
        self.generation = self.generation.wrapping_add(1);
        self.live.retain(|write| {
            let is_replaced = newer.replaces(write.ended);
            if is_replaced && ![ANYTHING, ABSENT].contains(&write.digest()) {
                self.past = [write.digest() as u32, self.past[0], self.past[1]];
            }
            unread += u64::from(is_replaced && write.bits & UNREAD != 0);
            !is_replaced
        });
        unread
    }

    /// A write has begun that lets the store drop the value at `expires`.
    pub fn begin_retention(&mut self, expires: Nanos, ended: Nanos) {
        if expires == Nanos::MAX {
            return;
        }
        let retentions = self.retentions.get_or_insert_default();
        // Nothing replaces an unacknowledged one, so of those only the earliest matters.
        match retentions.iter_mut().find(|known| known.ended == ended) {
            Some(known) => known.expires = known.expires.min(expires),
            None => retentions.push(Retention { expires, ended }),
        }
    }

    /// A write that set a retention, or cleared it, has been acknowledged. If it did not write this
    /// field, and an earlier retention may have run out first, the field may be gone for good.
    pub fn acknowledge_retention(
        &mut self,
        newer: &Acknowledgement,
        ended: Nanos,
        is_written: bool,
    ) {
        let Some(retentions) = &mut self.retentions else { return };
        let may_have_expired =
            retentions.iter().any(|old| newer.replaces(old.ended) && old.expires <= ended);
        retentions.retain(|old| !newer.replaces(old.ended));
        if may_have_expired && !is_written {
            self.live.retain(|write| write.bits != ABSENT || write.ended > ended);
            self.live.push(Write { bits: ABSENT, ended });
        }
    }

    fn expires(&self) -> Nanos {
        let retentions = self.retentions.iter().flat_map(|all| all.iter());
        retentions.map(|retention| retention.expires).min().unwrap_or(Nanos::MAX)
    }

    /// Judges a read that begins now and ends at `ended`.
    pub fn judge(&self, found: Version, ended: Nanos) -> Judgement {
        let may_be = |digest| self.live.iter().any(|write| write.digest() == digest);
        let is_earlier = || found.is_sound() || self.past.contains(&(found.digest() as u32));
        if may_be(found.digest()) {
            return Judgement::Right;
        } else if may_be(ANYTHING) && !found.is_damaged() {
            let can_tell = found.is_sound() || found == Version::ABSENT;
            return if can_tell { Judgement::Right } else { Judgement::Unmarked };
        }
        Judgement::Wrong(match found {
            Version::ABSENT if self.expires() <= ended => return Judgement::Right,
            Version::ABSENT => Wrong::Missing,
            _ if may_be(UNKEPT_VALUE) && !found.is_damaged() => return Judgement::Doubtful,
            _ if !is_earlier() => Wrong::Corrupt,
            _ if self.live.iter().all(|write| write.digest() == ABSENT) => Wrong::Revived,
            _ => Wrong::Stale,
        })
    }

    /// Returns when the last write was acknowledged that a read which `began` then should have found.
    pub fn last_acknowledged(&self, began: Nanos) -> Option<Nanos> {
        self.live.iter().map(|write| write.ended).filter(|ended| *ended < began).max()
    }

    /// A read has checked the write that it found. One that is wrong has checked those it missed.
    pub fn mark_read(&mut self, found: Version, began: Nanos, is_wrong: bool) {
        for write in &mut self.live {
            if write.digest() == found.digest() || (is_wrong && write.ended < began) {
                write.bits &= !UNREAD;
            }
        }
    }

    /// How often a key is read back depends on timing, and the figures must not. So a fault counts
    /// once for each read of the scenario that finds it, or once in all if only read-backs do.
    pub fn report(&mut self, finding: &Finding, is_read_back: bool) -> Report {
        let (wrong, digest) = (finding.wrong, finding.found.digest() as u32);
        // A corrupt value can be read both before and after its write is acknowledged.
        let is_same_corruption = wrong == Wrong::Corrupt && digest == self.reported_digest;
        if finding.generation != self.reported_generation && !is_same_corruption {
            (self.reported, self.reported_ahead) = (0, 0);
        }
        (self.reported_generation, self.reported_digest) = (finding.generation, digest);
        let bit = 1 << wrong as u8;
        let losses = !(1 << Wrong::Corrupt as u8);
        let shows_new_loss = bit & losses != 0 && self.reported & losses == 0;
        let known = if is_read_back { self.reported } else { self.reported_ahead };
        let counts_as_wrong = known & bit == 0;
        if !is_read_back {
            self.reported_ahead &= !bit;
        } else if counts_as_wrong {
            self.reported_ahead |= bit;
        }
        self.reported |= bit;
        Report { counts_as_wrong, shows_new_loss }
    }

    /// Whether a write or an expiry may still change it after `now`.
    pub fn may_change_after(&self, now: Nanos) -> bool {
        self.live.iter().any(|write| write.ended >= now)
            || (now..Nanos::MAX).contains(&self.expires())
    }
}
