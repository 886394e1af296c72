//! Limits whose passing ends a run. `docs/limits.md` lists them for users.

/// Actors alive at once on one worker.
pub const ACTORS: usize = 5_000_000;
/// So many live actors of a `count` tell whether all of them will pass [`ACTORS`].
pub(crate) const FORETELLING: u64 = 100_000;
/// Tokens in one place whose tokens have values.
pub const TOKENS: i64 = 10_000_000;
/// Firings of one actor that are under way at once.
pub const UNDER_WAY: usize = 5_000_000;
/// Firings and `while` rounds of one actor at one instant, besides ten for each initial token.
pub const STEPS_PER_INSTANT: u64 = 1_000_000;
/// How many rounds of an `each` count as one such step.
pub const ROUNDS_PER_STEP: u64 = 16;
/// Generations of children that are born at one instant.
pub const GENERATIONS_PER_INSTANT: u16 = 1000;
/// Actors in one load entry, and entries in one scenario: together they fill an identity.
pub const INDEX_BITS: u32 = 48;
pub const ENTRIES: usize = 10_000;
