//! The record that lets a draw be repeated without repeating its side effects.

use serde::{Deserialize, Serialize};

use crate::{Need, Site, Value};

/// The steps with side effects that a blocked draw has taken. When it is drawn again, each step
/// gives the same answer and is not taken twice.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Journal {
    steps: Vec<Step>,
    /// Steps before this one have been used in this attempt.
    used: usize,
}

#[derive(Debug, Serialize, Deserialize)]
struct Step {
    site: Site,
    answer: Option<Value>,
    /// The pool that the answer was popped from. The value goes back there if the draw does not use
    /// it.
    popped_from: Option<u32>,
}

impl Journal {
    /// Records the answer to what a draw needed, and rewinds for the next attempt.
    pub fn answer(&mut self, site: Site, need: Need, answer: Option<Value>) {
        let popped_from = match need {
            Need::Pooled { pool, remove: true, .. } => Some(pool),
            _ => None,
        };
        self.steps.push(Step { site, answer, popped_from });
        self.rewind();
    }

    pub fn rewind(&mut self) {
        self.used = 0;
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// Removes the steps that the last attempt did not use, and returns the values that were popped
    /// for them.
    pub fn unused(&mut self) -> impl Iterator<Item = (u32, Value)> + '_ {
        self.steps.drain(self.used..).filter_map(|step| Some((step.popped_from?, step.answer?)))
    }

    pub(crate) fn recall(&mut self, site: Site) -> Option<Option<Value>> {
        let ahead = self.steps[self.used..].iter().position(|step| step.site == site)?;
        self.steps[self.used..=self.used + ahead].rotate_right(1);
        self.used += 1;
        Some(self.steps[self.used - 1].answer.clone())
    }

    pub(crate) fn record(&mut self, site: Site, answer: Option<Value>, popped_from: Option<u32>) {
        self.steps.insert(self.used, Step { site, answer, popped_from });
        self.used += 1;
    }
}
