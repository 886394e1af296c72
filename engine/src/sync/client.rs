//! What an engine remembers of its exchange with the sync server.

use throng_contentmodels::Nanos;
use throng_petrinet::NEVER;

use crate::Plan;
use crate::sync::messages::{Grant, Status};

pub(crate) struct Link {
    /// The plan has feedback, so all engines keep within a quantum of each other.
    pub coupled: bool,
    /// Some entry waits for another to end.
    pub gated: bool,
    pub central: bool,
    pub grant: Grant,
    /// What the conductor allows: events before this time.
    pub bound: Nanos,
    /// The same, but for the limit on skew.
    pub free_bound: Nanos,
    /// The time of the oldest item that waits for a target.
    pub queued_from: Nanos,
    /// The earliest time at which a response may wake an actor.
    pub replies_from: Nanos,
    pub losses: usize,
    pub seen: u64,
    pub consumed: u64,
    pub steps: u64,
    pub posted: u64,
    pub acknowledged: u64,
    pub reported: Option<Status>,
    pub served: u64,
}

impl Link {
    pub fn new(plan: &Plan, central: bool) -> Self {
        Self {
            coupled: plan.has_feedback(),
            gated: plan.entries.iter().any(|entry| entry.after.is_some()),
            central,
            grant: Grant::first(plan),
            bound: 0,
            free_bound: 0,
            queued_from: NEVER,
            replies_from: NEVER,
            losses: 0,
            seen: 0,
            consumed: 0,
            steps: 0,
            posted: 0,
            acknowledged: 0,
            reported: None,
            served: 0,
        }
    }
}
