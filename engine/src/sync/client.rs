//! What an engine remembers of its exchange with the sync server.

use throng_contentmodels::Nanos;
use throng_petrinet::NEVER;

use crate::Plan;
use crate::sync::messages::{Barrier, Status};

pub(crate) struct SyncClient {
    /// Whether the plan has feedback, so that all engines keep within a quantum of each other.
    pub has_feedback: bool,
    /// Whether some load entry waits for another to end.
    pub has_dependent_entries: bool,
    pub central: bool,
    pub barrier: Barrier,
    /// The engine may process only events before this time.
    pub bound: Nanos,
    /// What `bound` would be without the limit on skew.
    pub free_bound: Nanos,
    /// The time of the oldest item that waits for a target.
    pub queued_from: Nanos,
    /// The earliest time at which a response may wake an actor.
    pub replies_from: Nanos,
    /// How many of the barrier's losses have been handled.
    pub losses: usize,
    /// How many updates have been received.
    pub seen: u64,
    /// How many dispatches have been started.
    pub consumed: u64,
    pub steps: u64,
    pub messages_sent: u64,
    pub acknowledged: u64,
    pub reported: Option<Status>,
    /// How many requests for remote draws have been served.
    pub served: u64,
}

impl SyncClient {
    pub fn new(plan: &Plan, central: bool) -> Self {
        Self {
            has_feedback: plan.has_feedback(),
            has_dependent_entries: plan.entries.iter().any(|entry| entry.after.is_some()),
            central,
            barrier: Barrier::first(plan),
            bound: 0,
            free_bound: 0,
            queued_from: NEVER,
            replies_from: NEVER,
            losses: 0,
            seen: 0,
            consumed: 0,
            steps: 0,
            messages_sent: 0,
            acknowledged: 0,
            reported: None,
            served: 0,
        }
    }
}
