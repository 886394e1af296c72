//! What an engine counts.

use serde::{Deserialize, Serialize};
use throng_contentmodels::{Fault, Nanos, Span};

use crate::CutShort;

/// Counts since they were last taken.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    pub firings: u64,
    pub actors: u64,
    /// Actors that ended while still waiting for a pool's value.
    pub starved: u64,
    /// Actions that failed to make their item, by channel.
    pub failed: Vec<u64>,
    /// How many values were evicted from each pool.
    pub evicted: Vec<u64>,
    pub failures: Vec<Failure>,
    /// The latest count of tokens, by participant, and then by program and place.
    pub tokens: std::collections::BTreeMap<usize, Vec<Vec<f64>>>,
    /// For each lost worker: its number, the time of the reassignment, and whether any actors were
    /// taken over.
    pub inherited: Vec<(usize, Nanos, bool)>,
    pub cut_short: Vec<CutShort>,
}

/// The failures at one place in the scenario, with the first one's message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub span: Span,
    pub message: String,
    pub count: u64,
}

impl Tally {
    pub(crate) fn note(&mut self, fault: &Fault, otherwise_at: Span) {
        self.count(fault.span().unwrap_or(otherwise_at), fault.message(), 1);
    }

    fn count(&mut self, span: Span, message: &str, count: u64) {
        match self.failures.iter_mut().find(|known| known.span == span) {
            Some(known) => known.count += count,
            None => self.failures.push(Failure { span, message: message.to_owned(), count }),
        }
    }

    pub fn errors(&self) -> u64 {
        self.failures.iter().map(|failure| failure.count).sum()
    }

    pub fn add(&mut self, other: &Self) {
        self.firings += other.firings;
        self.actors += other.actors;
        self.starved += other.starved;
        for (ours, theirs) in
            [(&mut self.failed, &other.failed), (&mut self.evicted, &other.evicted)]
        {
            ours.resize(ours.len().max(theirs.len()), 0);
            ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| *ours += theirs);
        }
        self.tokens.extend(other.tokens.clone());
        self.inherited.extend(&other.inherited);
        self.cut_short.extend_from_slice(&other.cut_short);
        other.failures.iter().for_each(|f| self.count(f.span, &f.message, f.count));
    }
}
