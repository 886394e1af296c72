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
    /// The pool that gave the answer up, and wants it back if it goes unused.
    lender: Option<u32>,
}

impl Journal {
    /// Notes the answer to what a draw needed, and goes back to the first step.
    pub fn answer(&mut self, site: Site, need: Need, answer: Option<Value>) {
        let lender = match need {
            Need::Pooled { pool, remove: true, .. } => Some(pool),
            _ => None,
        };
        self.steps.push(Step { site, answer, lender });
        self.rewind();
    }

    pub fn rewind(&mut self) {
        self.used = 0;
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// Removes the steps that the last attempt did not use, and gives the values popped for them.
    pub fn unused(&mut self) -> impl Iterator<Item = (u32, Value)> + '_ {
        self.steps.drain(self.used..).filter_map(|step| Some((step.lender?, step.answer?)))
    }

    pub(crate) fn recall(&mut self, site: Site) -> Option<Option<Value>> {
        let ahead = self.steps[self.used..].iter().position(|step| step.site == site)?;
        self.steps[self.used..=self.used + ahead].rotate_right(1);
        self.used += 1;
        Some(self.steps[self.used - 1].answer.clone())
    }

    pub(crate) fn record(&mut self, site: Site, answer: Option<Value>, lender: Option<u32>) {
        self.steps.insert(self.used, Step { site, answer, lender });
        self.used += 1;
    }
}
