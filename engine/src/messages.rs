//! What engines and the conductor say to each other.
//!
//! Both ends are one release, which the plan's hash has checked, so these are no stored format.

use serde::{Deserialize, Serialize};
use throng_contentmodels::units::MILLISECOND;
use throng_contentmodels::{Journal, Nanos, Seed, Value};
use throng_datafactories::Job;

/// In a run with feedback, how far any engine may get ahead of the slowest.
pub(crate) const QUANTUM: Nanos = 50 * MILLISECOND;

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

/// A waiting task: its engine's number in the roster, and its ticket there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Address {
    pub participant: usize,
    pub ticket: u64,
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

/// Everything that makes an actor what it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Birth {
    pub identity: Identity,
    pub program: u32,
    pub first_op: u32,
    pub variables: Vec<Value>,
    pub time: Nanos,
    pub deadline: Nanos,
    pub role: Role,
    /// Who is told of its end.
    pub parent: Option<Address>,
    /// How many ancestors it has, and how many of them were born at this same instant.
    pub depth: u16,
    pub generation: u16,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub seed: Seed,
    /// As in [`throng_datafactories::Order`].
    pub root: u64,
    pub lineage: u64,
    pub serial: u32,
    pub child_number: u16,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Role {
    /// An actor of a load entry that workers share, or its descendant.
    #[default]
    Own,
    Central,
    /// A central actor's descendant, on a worker.
    Dispatched,
    /// The same on the coordinator, where it sends nothing and only shows when it ends.
    Shadow,
    /// Draws a tree for another agent.
    Server,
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
