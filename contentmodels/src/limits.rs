//! Limits on what a tree may be and make. `docs/limits.md` lists them for users.

/// Bytes in one value or record.
pub const VALUE_BYTES: usize = 64 << 20;
/// Levels of lists and records in one value.
pub const VALUE_DEPTH: u32 = 64;
/// Rounds of `repeat`, `map` and `filter` in one draw, nested ones multiplied out.
pub const ROUNDS: u32 = 4_000_000;
/// Levels of nesting in a file, an expression, or a tree with its references followed.
pub const NESTING: usize = 128;
/// Nodes in a scenario once aliases and references are written out.
pub const NODES: usize = 1_000_000;
/// Values in a pool that has no `capacity`.
pub const POOL_VALUES: usize = 10_000_000;
/// Distinct fields in a scenario's annotations.
pub const ANNOTATIONS: usize = u128::BITS as usize;
/// Cells in a `rows` file, and lines in a dictionary, which are held in memory.
pub const TABLE_CELLS: u64 = 50_000_000;
/// Columns in a table.
pub const COLUMNS: usize = 4000;
/// Bytes in one row of a table.
pub const ROW_BYTES: usize = 16 << 20;
/// Recordings that one `audio` may give.
pub const RECORDINGS: usize = 100_000;
/// Keys of one `popular` node, at 16 bytes each.
pub const POPULAR_KEYS: u64 = 50_000_000;
