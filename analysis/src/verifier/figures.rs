//! What the verification of a store has found, and what it could not check.

use serde::{Deserialize, Serialize};
use throng_contentmodels::{Nanos, Text};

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
    /// Keys that were to be read back and commands that were to be judged, and were not.
    pub unchecked: u64,
    /// Acknowledged writes that were replaced before any read. This is normal for hot keys.
    pub replaced_unchecked: u64,
    /// Reads of a value that this run did not write, and that does not describe itself.
    pub unmarked: u64,
}

impl Verification {
    pub fn figures(&self) -> [(&'static str, u64); 11] {
        [
            ("verified", self.verified),
            ("wrong", self.wrong()),
            ("corrupt", self.corrupt),
            ("stale", self.stale),
            ("missing", self.missing),
            ("revived", self.revived),
            ("lost_writes", self.lost_writes),
            ("unknown_writes", self.unknown_writes),
            ("unchecked", self.unchecked),
            ("replaced_unchecked", self.replaced_unchecked),
            ("unmarked", self.unmarked),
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
        self.unchecked += other.unchecked;
        self.replaced_unchecked += other.replaced_unchecked;
        self.unmarked += other.unmarked;
    }
}

/// The parts of [`Verification::unchecked`], by cause, for the whole run.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Unchecked {
    /// Keys with no judged read-back after their last acknowledged write.
    pub keys_not_read_back: u64,
    /// Keys that the verifier forgot in order to make room.
    pub keys_forgotten: u64,
    /// Commands that came when some writes were not known, or after the verifier had stopped.
    pub commands_not_judged: u64,
    /// Reads of a field with so many unacknowledged writes that they were not all kept.
    pub doubtful_reads: u64,
    /// Scans whose keys were in no known order, so that an omitted key could not be found.
    pub unordered_scans: u64,
}
