//! Random streams, derived from the run's seed and from who is drawing.

pub(crate) mod weights;
use serde::{Deserialize, Serialize};

/// The random generator. It is named explicitly, since rand's default may change in any release.
pub type Random = rand_pcg::Pcg64Mcg;

/// Identifies a random stream. It has 128 bits, since with 64 a run of billions of streams would
/// repeat some.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Seed(u64, u64);

impl Seed {
    pub fn new(seed: u64) -> Self {
        Self(0x243f_6a88_85a3_08d3, 0x1319_8a2e_0370_7344).with(seed)
    }

    /// Derives the seed of the part numbered `part`. Different parts never get the same seed.
    #[inline]
    pub fn with(self, part: u64) -> Self {
        let first = scramble(self.0.wrapping_add(0x9e37_79b9_7f4a_7c15) ^ part);
        Self(scramble(self.1 ^ first), first)
    }

    pub fn with_bytes(self, bytes: &[u8]) -> Self {
        bytes.chunks(8).fold(self.with(bytes.len() as u64), |seed, chunk| {
            let mut word = [0; 8];
            word[..chunk.len()].copy_from_slice(chunk);
            seed.with(u64::from_le_bytes(word))
        })
    }

    /// Derives a seed from the current state of `stream`, without advancing it.
    #[inline]
    pub fn beside(stream: &Random) -> Self {
        Self((stream.state() >> 64) as u64, stream.state() as u64)
    }

    #[inline]
    pub fn short(self) -> u64 {
        self.0
    }

    pub(crate) fn halves(self) -> (u64, u64) {
        (self.0, self.1)
    }

    #[inline]
    pub fn stream(self) -> Random {
        Random::new(u128::from(self.0) << 64 | u128::from(self.1))
    }
}

/// The finaliser of SplitMix64: a bijection in which every bit affects every other.
#[inline]
fn scramble(mut x: u64) -> u64 {
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}
