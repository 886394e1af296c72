//! What agents tell the verifier of their commands to a store.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use throng_contentmodels::{Nanos, Text};

/// A value's digest, with what it says of itself in the two lowest bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version([u8; 8]);

impl Version {
    pub const ABSENT: Self = Self([0; 8]);

    fn new(digest: u64, mark: u64) -> Self {
        Self((digest << 2 | mark).to_le_bytes())
    }

    pub fn plain(digest: u64) -> Self {
        Self::new(digest, 1)
    }

    pub fn sound(digest: u64) -> Self {
        Self::new(digest, 2)
    }

    pub fn damaged(digest: u64) -> Self {
        Self::new(digest, 3)
    }

    pub(crate) fn digest(self) -> u64 {
        u64::from_le_bytes(self.0) >> 2
    }

    pub(crate) fn is_sound(self) -> bool {
        self.0[0] & 3 == 2
    }

    pub fn is_damaged(self) -> bool {
        self.0[0] & 3 == 3
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Deed {
    Read,
    /// A delete writes [`Version::ABSENT`].
    Wrote,
    /// It was sent and not acknowledged, so it may take effect at any later time, or never.
    MayHaveWritten,
    /// From `ended` on, the store may drop the key.
    Lapses,
}

/// Times are real ones, from the run's beginning.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Access {
    pub key: Text,
    pub deed: Deed,
    pub began: Nanos,
    pub ended: Nanos,
    pub first_field: u16,
    /// Of each field from the first on.
    pub versions: SmallVec<[Version; 1]>,
}

/// What one worker has done to one store since it last told.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct History {
    pub worker: usize,
    pub channel: usize,
    pub accesses: Vec<Access>,
    /// Every access that began before this has now been told.
    pub until: Nanos,
    /// When its own commands had ended, if it has since been reading back what it wrote.
    pub audit_began: Option<Nanos>,
}
