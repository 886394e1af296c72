//! Moves what an agent tells the scorer onto the coordinator's clock.
//!
//! Agents are told once when to begin, and their clocks then drift apart by up to seconds a day.
//! Left as they are, their times would make results seem late, or earlier than their causes.

use throng_analysis::Observations;
use throng_contentmodels::Nanos;
use throng_proto::clock;

use crate::cluster::member::Member;
use crate::cluster::roster::Agent;

pub(crate) struct Drift {
    agent: Agent,
    /// The offset by which the agent was told when to begin, and the most that it was wrong by.
    first_offset: Nanos,
    first_error: Nanos,
    /// The agent has told of all expectations, and of all results, from before these times.
    reported_until: Watermarks,
}

struct Watermarks {
    expected: Nanos,
    /// By observer.
    found: Vec<Nanos>,
}

impl Drift {
    pub fn new(member: &Member, observers: usize) -> Self {
        Self {
            agent: member.agent.clone(),
            first_offset: member.offset,
            first_error: member.round_trip / 2,
            reported_until: Watermarks { expected: Nanos::MIN, found: vec![Nanos::MIN; observers] },
        }
    }

    /// The most that a corrected time may be wrong by.
    pub fn error(&self) -> Nanos {
        self.agent.clock_offset().map_or(self.first_error, |known| known.error_at(clock()))
    }

    pub fn correct(&mut self, observations: &mut Observations) {
        let gained = self.agent.clock_offset().map_or(0, |known| known.offset - self.first_offset);
        self.reported_until.shift(observations, gained);
    }
}

impl Watermarks {
    /// Moves every time back by `gained`, but not behind a watermark that was given earlier.
    fn shift(&mut self, observations: &mut Observations, gained: Nanos) {
        let shifted = |time: Nanos, watermark: Nanos| match time {
            Nanos::MAX => time,
            _ => time.saturating_sub(gained).max(watermark),
        };
        for expected in observations.expected.iter_mut().flatten() {
            expected.at = shifted(expected.at, self.expected);
        }
        observations.expected_until = shifted(observations.expected_until, self.expected);
        self.expected = observations.expected_until;
        for (observer, results) in &mut observations.results {
            let Some(watermark) = self.found.get_mut(*observer) else { continue };
            for found in &mut results.found {
                found.at = shifted(found.at, *watermark);
            }
            *watermark = shifted(results.until, *watermark);
            results.until = *watermark;
        }
    }
}

#[cfg(test)]
mod tests {
    use throng_analysis::{Expected, Found, ReadResults};

    use super::*;

    #[test]
    fn times_move_back_by_what_the_clock_has_gained_and_never_behind_a_watermark() {
        let mut told = Watermarks { expected: Nanos::MIN, found: vec![Nanos::MIN] };
        let mut shift = |at: Nanos, gained: Nanos| {
            let found = vec![Found { at, ..Found::default() }];
            let mut observations = Observations {
                expected: vec![vec![Expected { at, ..Expected::default() }]],
                expected_until: at + 10,
                stalls: Vec::new(),
                results: vec![(0, ReadResults { found, until: at + 10, ..ReadResults::default() })],
            };
            told.shift(&mut observations, gained);
            [observations.expected[0][0].at, observations.results[0].1.found[0].at]
        };
        assert_eq!(shift(1000, 300), [700, 700]);
        assert_eq!(shift(1010, 305), [710, 710]);
        assert_eq!(shift(2000, -50), [2050, 2050]);
    }
}
