//! Which workers take part in a run.

/// The workers of a run. Each is a participant with its number; the central engine comes last.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Roster {
    pub workers: usize,
    /// For each of the plan's selectors, the workers of the agents that it matches.
    pub selected: Vec<Vec<usize>>,
}

impl Roster {
    pub fn central(&self) -> usize {
        self.workers
    }

    pub fn members(&self, selector: Option<usize>) -> Vec<usize> {
        selector.map_or_else(|| (0..self.workers).collect(), |s| self.selected[s].clone())
    }

    /// The worker whose agent reads for an observer with this selector.
    pub fn reader(&self, selector: Option<usize>) -> Option<usize> {
        self.members(selector).first().copied()
    }
}
