//! Changes to a run that is under way. Every engine makes each at the same scenario time.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use throng_contentmodels::Nanos;
use throng_petrinet::NEVER;

use crate::Plan;

#[derive(Clone)]
pub enum Change {
    /// A setting for each load entry.
    Load(Vec<LoadSetting>),
    /// The plan with other params, and of the same shape.
    Plan(Arc<Plan>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoadSetting {
    /// Multiplies a rate as it is written.
    pub scale: f64,
    /// Whether the entry is on. While it is off, a rate starts no actors, and any other entry's
    /// actors send nothing.
    pub on: bool,
}

impl Default for LoadSetting {
    fn default() -> Self {
        Self { scale: 1.0, on: true }
    }
}

/// The current setting of each load entry, and the changes that are not yet due.
pub(crate) struct ChangeQueue {
    pub settings: Vec<LoadSetting>,
    pub pending: VecDeque<(Nanos, Change)>,
}

impl ChangeQueue {
    pub fn new(plan: &Plan) -> Self {
        Self {
            settings: vec![LoadSetting::default(); plan.entries.len()],
            pending: VecDeque::new(),
        }
    }

    pub fn next_time(&self) -> Nanos {
        self.pending.front().map_or(NEVER, |(at, _)| *at)
    }
}
