//! Why a draw gave no value.

use crate::{Nanos, Span, limits};

/// The number of a node that keeps state.
pub type Site = u32;

/// Boxed, so that a result on the hot path is no larger than its value.
#[derive(Clone, Debug)]
pub struct Fault(Box<Cause>);

#[derive(Clone, Debug)]
struct Cause {
    message: String,
    span: Option<Span>,
    ends_run: bool,
    need: Option<(Site, Need)>,
}

/// What a draw lacks. The engine gets it and draws again: trees never suspend.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// A value from a pool that is empty, or that the coordinator holds.
    Pooled { pool: u32, remove: bool, wait: bool },
    /// A draw of a tree on another agent.
    Remote { tree: u32 },
    /// This time, at which a worker that is further on pushed the value that the draw took.
    Time(Nanos),
}

impl Fault {
    /// A failure of one action. The run goes on, and counts it.
    #[cold]
    pub fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Cause { message: message.into(), span: None, ends_run: false, need: None }))
    }

    /// A limit whose passing ends the run.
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

    /// Gives the fault a place, unless it has a nearer one already.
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
