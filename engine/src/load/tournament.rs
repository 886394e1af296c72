//! Which of many load entries has the next arrival, in logarithmic time.

use throng_contentmodels::Nanos;
use throng_petrinet::NEVER;

/// A binary tree in an array. Its second half holds each entry's time and number, and every node
/// before that the lesser of its two children.
#[derive(Default)]
pub(crate) struct Tournament(Vec<(Nanos, usize)>);

impl Tournament {
    pub fn new(times: impl ExactSizeIterator<Item = Nanos>) -> Self {
        let mut nodes = vec![(NEVER, 0); times.len()];
        nodes.extend(times.zip(0..));
        for node in (1..nodes.len() / 2).rev() {
            nodes[node] = nodes[2 * node].min(nodes[2 * node + 1]);
        }
        Self(nodes)
    }

    /// The earliest time, and the first entry that has it.
    #[inline]
    pub fn winner(&self) -> (Nanos, usize) {
        self.0.get(1).copied().unwrap_or((NEVER, 0))
    }

    #[inline]
    pub fn set(&mut self, entry: usize, time: Nanos) {
        let mut node = self.0.len() / 2 + entry;
        let mut least = (time, entry);
        while node > 1 {
            self.0[node] = least;
            (node, least) = (node / 2, least.min(self.0[node ^ 1]));
        }
        self.0[1] = least;
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use throng_contentmodels::Seed;

    use super::*;

    #[test]
    fn the_winner_is_the_earliest_entry() {
        let mut random = Seed::new(1).stream();
        for entries in 1..40 {
            let mut times = Vec::from_iter((0..entries).map(|_| random.random_range(0..20)));
            let mut tournament = Tournament::new(times.iter().copied());
            for _ in 0..200 {
                assert_eq!(Some(tournament.winner()), times.iter().copied().zip(0..).min());
                let entry = random.random_range(0..entries);
                times[entry] = random.random_range(0..20);
                tournament.set(entry, times[entry]);
            }
        }
    }
}
