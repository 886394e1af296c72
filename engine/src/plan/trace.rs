//! The source of a `replay` entry's rows. The caller implements it, since it reads a file.

use std::sync::Arc;

use throng_contentmodels::{Fault, Nanos, Value};

/// A recorded trace, in order of time.
pub trait Trace: Send + Sync {
    fn rows(self: Arc<Self>) -> Box<dyn Rows>;
}

pub trait Rows: Send {
    /// Moves to the next row, and gives how long after the first it is to be replayed.
    fn next_offset(&mut self) -> Result<Option<Nanos>, Fault>;
    /// The row last moved to. Rows of other workers are never asked for.
    fn row(&mut self) -> Result<Value, Fault>;
}
