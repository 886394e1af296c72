//! A position in a scenario's source, which diagnostics point at.

use serde::{Deserialize, Serialize};

/// A range of bytes in one of a scenario's source files.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Span {
    pub file: u32,
    pub start: u32,
    pub end: u32,
}
