//! Finds the times in which an observer was not up to date with its source.
//!
//! The cause may be a stopped agent, a silent connection, a broker that is down, or more results
//! than the observer can decode. In each case, results are read later than they were written.

use std::time::{Duration, Instant};

use throng_connectors::Progress;

/// Sources confirm that they are up to date a few times a second, so less than this shows nothing.
const MIN_TOLERANCE: Duration = Duration::from_millis(500);
const MAX_TOLERANCE: Duration = Duration::from_secs(1);

#[derive(Debug, PartialEq)]
pub enum Status {
    UpToDate,
    /// An outage has lasted this long so far.
    Behind(Duration),
    /// An outage of this length has just ended.
    Recovered(Duration),
    /// An outage ended a moment ago, and results that it held up may still be on their way.
    Settling,
}

pub struct Health {
    tolerance: Duration,
    caught_up_at: Instant,
    outage_began: Option<Instant>,
    settles_at: Instant,
}

impl Health {
    /// `within` is how long the observer allows for a result.
    pub fn new(within: Duration, now: Instant) -> Self {
        Self {
            tolerance: (within / 2).clamp(MIN_TOLERANCE, MAX_TOLERANCE),
            caught_up_at: now,
            outage_began: None,
            settles_at: now,
        }
    }

    /// Takes the source's progress after each poll.
    pub fn update(&mut self, Progress { read_until: now, caught_up_at }: Progress) -> Status {
        // The earlier confirmation is used here, since a whole outage may fit in one poll.
        if now.saturating_duration_since(self.caught_up_at) > self.tolerance {
            self.outage_began.get_or_insert(self.caught_up_at);
        }
        self.caught_up_at = self.caught_up_at.max(caught_up_at);
        match self.outage_began {
            Some(began) if now.saturating_duration_since(self.caught_up_at) > self.tolerance => {
                Status::Behind(now - began)
            }
            Some(began) => {
                self.outage_began = None;
                self.settles_at = now + self.tolerance;
                Status::Recovered(now - began)
            }
            None if now < self.settles_at => Status::Settling,
            None => Status::UpToDate,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Status::*;
    use super::*;

    fn millis(count: u64) -> Duration {
        Duration::from_millis(count)
    }

    /// Each poll is the time of its end and of the source's last confirmation, in milliseconds.
    fn statuses<const N: usize>(polls: [(u64, u64); N]) -> [Status; N] {
        let start = Instant::now();
        let mut health = Health::new(millis(2000), start);
        polls.map(|(now, confirmed)| {
            let caught_up_at = start + millis(confirmed);
            health.update(Progress { read_until: start + millis(now), caught_up_at })
        })
    }

    #[test]
    fn a_source_that_keeps_confirming_is_up_to_date() {
        assert_eq!(
            statuses([(900, 800), (1700, 1600), (2500, 1600)]),
            [UpToDate, UpToDate, UpToDate]
        );
    }

    #[test]
    fn a_silent_source_is_behind_until_it_confirms_again() {
        assert_eq!(
            statuses([(1500, 0), (3000, 0), (4000, 3900), (4500, 4400), (5100, 5000)]),
            [
                Behind(millis(1500)),
                Behind(millis(3000)),
                Recovered(millis(4000)),
                Settling,
                UpToDate
            ]
        );
    }

    #[test]
    fn a_stop_between_two_polls_is_an_outage() {
        assert_eq!(statuses([(100, 100), (4100, 4100)]), [UpToDate, Recovered(millis(4000))]);
    }
}
