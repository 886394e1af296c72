//! An agent that takes part in a run.
//!
//! The members of a run are listed in order of name, and a `member_index` is a position in that list.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;

use throng_contentmodels::Nanos;

use crate::cluster::roster::Agent;

/// An agent's part in one run.
pub(crate) struct Member {
    pub agent: Agent,
    pub workers: std::ops::Range<usize>,
    /// Its clock less the coordinator's, to within half of `round_trip`.
    pub offset: Nanos,
    pub round_trip: Nanos,
    /// The latest time in its uploads.
    pub delivered: Arc<AtomicI64>,
    pub finished: bool,
    /// One of its workers is the only sender of an `ordered` output, so none can take its place.
    pub is_sole_sender: bool,
    /// Until this reading of the clock, the run does not end without its last counts.
    pub awaited_until: Nanos,
}

impl Member {
    pub fn name(&self) -> &str {
        &self.agent.hello.name
    }
}

/// Returns each member's index, by name.
pub(crate) fn member_indexes(members: &[Member]) -> HashMap<String, usize> {
    members
        .iter()
        .enumerate()
        .map(|(member_index, member)| (member.name().into(), member_index))
        .collect()
}
