//! What engines and the conductor say to each other.
//!
//! Both ends are one release, which the plan's hash has checked, so these are no stored format.

use serde::{Deserialize, Serialize};
use throng_contentmodels::units::MILLISECOND;
use throng_contentmodels::{Journal, Nanos, Value};
use throng_datafactories::Job;
use throng_petrinet::NEVER;

use crate::Plan;
use crate::actor::identity::{Address, Birth};

/// In a run with feedback, how far any engine may get ahead of the slowest.
pub(crate) const QUANTUM: Nanos = 50 * MILLISECOND;

/// A worker says how many dispatches it has started once it has started this many more.
pub(crate) const DISPATCHES_PER_REPORT: u64 = 1024;

/// From an engine to the conductor.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub(crate) status: Status,
    pub(crate) mail: Vec<Mail>,
    /// From the central engine: work for the agents of each selector.
    pub(crate) dispatches: Vec<(Option<usize>, Dispatch)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Status {
    /// How many [`Update`] it has read.
    pub seen: u64,
    /// How many dispatches it has started.
    pub consumed: u64,
    /// The earliest time at which one of its actors will act unprompted.
    pub next: Nanos,
    /// Changes whenever an actor has acted.
    pub steps: u64,
    /// By load entry.
    pub endings: Vec<Ending>,
    /// From the central engine: no dispatch will come for a time before this.
    pub dispatched_until: Nanos,
    /// The counted entries of which some actor has ended.
    pub dwindling: Vec<usize>,
    /// Where the plan bounds the skew: its targets have every item from before this time.
    pub sent_until: Nanos,
}

/// What is known of when a load entry ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ending {
    pub not_before: Nanos,
    /// It ended at exactly that time.
    pub certain: bool,
}

/// From the conductor to an engine.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Update {
    pub(crate) grant: Grant,
    pub(crate) mail: Vec<Mail>,
    pub(crate) dispatches: Vec<Dispatch>,
    /// How many of the engine's letters the conductor has read.
    pub(crate) acknowledged: u64,
    /// Nothing more can happen anywhere, so waiting actors wait in vain.
    pub(crate) abandon: bool,
}

/// How far engines may go.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Grant {
    /// No actor anywhere will act before this.
    pub floor: Nanos,
    pub dispatched_until: Nanos,
    pub endings: Vec<Ending>,
    /// No worker sends anything from this time on, since another is too far behind.
    pub horizon: Nanos,
    pub losses: Vec<Loss>,
}

/// A lost worker, whose share of the load from a time on goes to the others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Loss {
    pub worker: usize,
    pub from: Nanos,
    /// As in its last [`Status`]. Nobody knows which of these entries' actors were left.
    pub dwindling: Vec<usize>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Mail {
    Push {
        pool: u32,
        time: Nanos,
        value: Value,
    },
    Take {
        pool: u32,
        time: Nanos,
        remove: bool,
        wait: bool,
        from: Address,
    },
    Draw {
        tree: u32,
        time: Nanos,
        count: u32,
        index: i64,
        from: Address,
    },
    /// No values for an empty pool, or for a child that has ended.
    Answer {
        to: Address,
        time: Nanos,
        values: Result<Vec<Value>, String>,
        lender: Option<u32>,
    },
}

impl Mail {
    pub fn time(&self) -> Nanos {
        let (Self::Push { time, .. }
        | Self::Take { time, .. }
        | Self::Draw { time, .. }
        | Self::Answer { time, .. }) = self;
        *time
    }
}

/// Work that a central actor hands to a worker.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Dispatch {
    Child(Birth),
    Action(Box<Errand>),
}

impl Dispatch {
    pub fn time(&self) -> Nanos {
        match self {
            Self::Child(birth) => birth.time,
            Self::Action(errand) => errand.job.order.time,
        }
    }
}

/// One action of a central actor, with all that its trees can see.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Errand {
    pub op: u32,
    pub job: Job,
    pub variables: Vec<Value>,
    pub locals: Vec<Value>,
    pub counts: Vec<i64>,
    /// What its pools and sequences gave on the coordinator.
    pub journal: Journal,
}

impl Grant {
    pub fn first(plan: &Plan) -> Self {
        Self {
            floor: if plan.has_feedback() { 0 } else { NEVER },
            dispatched_until: if plan.has_central() { 0 } else { NEVER },
            endings: vec![Default::default(); plan.entries.len()],
            horizon: plan.skew.unwrap_or(NEVER),
            losses: Vec::new(),
        }
    }
}
