//! Limits that end a run when they are exceeded. `docs/limits.md` lists them for users.

/// Actors alive at once on one worker.
pub const ACTORS: usize = 5_000_000;
/// Once this many actors of a `count` are alive, the engine projects whether all of them would
/// exceed [`ACTORS`].
pub(crate) const ACTORS_TO_EXTRAPOLATE: u64 = 100_000;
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
/// The bits of an actor's index within its load entry. The entry's number takes the bits above
/// them.
pub const INDEX_BITS: u32 = 48;
pub const ENTRIES: usize = 10_000;
