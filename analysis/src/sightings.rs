//! What was sent and what came back. Every `at` is on one clock.

use serde::{Deserialize, Serialize};
use throng_contentmodels::{Nanos, Text};

/// A label, or a record that the target has.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Expected {
    pub at: Nanos,
    pub key: Text,
    /// The target never said whether it has the record, so its absence is no loss.
    pub doubtful: bool,
    /// The record's own time from the Unix epoch, and what it adds to its window's sum.
    pub event_time: Nanos,
    pub amount: f64,
    /// The worker that sent it, and how many that had sent before.
    pub sender: u32,
    pub sequence: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Found {
    pub at: Nanos,
    pub key: Text,
    /// Order holds only within one of these.
    pub partition: i32,
    pub window: Option<Box<(Nanos, Totals)>>,
}

/// Of one key in one window. A pipeline may give either.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub count: Option<u64>,
    pub sum: Option<f64>,
}

/// What one observer has read, in order.
#[derive(Default, Serialize, Deserialize)]
pub struct Findings {
    pub found: Vec<Found>,
    /// Nothing that is still to come is from before this.
    pub until: Nanos,
    /// How many records could not be read, and why the first could not.
    pub unreadable: u64,
    pub flaw: Option<String>,
    /// What makes the scores untrustworthy.
    pub troubles: Vec<String>,
}

/// One agent's news, by observer.
#[derive(Default, Serialize, Deserialize)]
pub struct Sightings {
    pub expected: Vec<Vec<Expected>>,
    /// Nothing that is still to be expected is from before this.
    pub expected_until: Nanos,
    pub findings: Vec<(usize, Findings)>,
}
