//! Why a draw gave no value.

use crate::{Nanos, Span, limits};

/// Identifies a node that has side effects, so that the journal can recognise its steps.
pub type Site = u32;

/// The error of a draw: it failed, passed a limit, or must wait for a [`Need`]. It is boxed, so
/// that a `Result` on the hot path is no larger than its value.
#[derive(Clone, Debug)]
pub struct Fault(Box<Cause>);

#[derive(Clone, Debug)]
struct Cause {
    message: String,
    span: Option<Span>,
    ends_run: bool,
    need: Option<(Site, Need)>,
}

/// What a blocked draw is waiting for. Trees never suspend: the engine obtains it, and then draws
/// again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// A value from a pool that is empty, or that the coordinator holds.
    Pooled { pool: u32, remove: bool, wait: bool },
    /// A draw of a tree on another agent.
    Remote { tree: u32 },
    /// The clock must reach this time, at which a worker that is further ahead pushed the value
    /// that the draw took.
    Time(Nanos),
}

impl Fault {
    /// Makes a failure of one action. The run counts it and goes on.
    #[cold]
    pub fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Cause { message: message.into(), span: None, ends_run: false, need: None }))
    }

    /// Makes the fault for an exceeded limit, which ends the run.
    #[cold]
    pub fn limit(message: impl Into<String>) -> Self {
        let mut fault = Self::new(message);
        fault.0.ends_run = true;
        fault
    }

    pub(crate) fn blocked(site: Site, need: Need) -> Self {
        let mut fault = Self::new(String::new());
        fault.0.need = Some((site, need));
        fault
    }

    #[cold]
    pub(crate) fn overflow() -> Self {
        Self::new("arithmetic overflow")
    }

    #[inline]
    pub fn check_size(bytes: usize) -> Result<(), Self> {
        if bytes <= limits::VALUE_BYTES {
            return Ok(());
        }
        Err(Self::new(format!("a value passes the limit of {} MiB", limits::VALUE_BYTES >> 20)))
    }

    /// Sets the fault's position in the source, unless an inner node has set it already.
    #[cold]
    pub fn at(mut self, span: Span) -> Self {
        self.0.span.get_or_insert(span);
        self
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn span(&self) -> Option<Span> {
        self.0.span
    }

    pub fn ends_run(&self) -> bool {
        self.0.ends_run
    }

    pub fn need(&self) -> Option<(Site, Need)> {
        self.0.need
    }
}
