//! How far a paced worker may go, and when it should next wake. It is handed the time.
//!
//! Deadlines are absolute, so a sleep that overshoots costs no rate. After a stall the backlog is
//! worked off at a quarter above the asked rate, not in one burst that the target would be blamed
//! for mishandling.

use throng_contentmodels::Nanos;
use throng_contentmodels::units::MILLISECOND;

/// The least time between wakes. At high rates, all that falls due in it goes as one batch.
pub const TICK: Nanos = MILLISECOND / 4;
/// A delay up to this is no stall, but a moment of other work on the core. It is made up for at once,
/// since spreading it out would make four times as many items late.
const HICCUP: Nanos = 20 * MILLISECOND;
/// The most of a stall that is made up for at once.
const BURST: Nanos = 2 * MILLISECOND;
/// A backlog older than this is released uncapped: by then smoothness is lost, and time is short.
const CAPPED_BACKLOG: Nanos = 500 * MILLISECOND;
/// So much of a run's beginning is made before it begins. That is when `count` actors all start at
/// once, and when memory is first touched.
pub const HEAD_START: Nanos = 50 * MILLISECOND;
/// A worker this far behind has not reached the rate, and a network output sheds what is older.
pub const MAX_LAG: Nanos = 1000 * MILLISECOND;

/// All times count from the run's beginning.
pub struct Pacer {
    /// Events before this may happen.
    released: Nanos,
    released_at: Nanos,
    /// When it last asked to be woken. Time until then was idle, not stalled.
    wake: Nanos,
    /// Whether catching up is capped. A file does not mind a burst.
    smooth: bool,
}

impl Pacer {
    pub fn new(now: Nanos, smooth: bool) -> Self {
        Self { released: now, released_at: now, wake: now, smooth }
    }

    /// The time before which events may happen, given that the `next` is still to.
    pub fn limit(&mut self, now: Nanos, next: Nanos) -> Nanos {
        if next >= self.released {
            let expected = self.wake.max(self.released_at);
            let counted =
                if now - expected > HICCUP { expected + BURST } else { now } - self.released_at;
            let capped = (self.released + counted + counted / 4 + 1).max(now - CAPPED_BACKLOG);
            self.released = if self.smooth { capped.min(now + 1) } else { now + 1 };
            self.released_at = now;
        }
        self.released
    }

    /// When to wake for the `next` event, or at `latest`.
    pub fn wake(&mut self, next: Nanos, latest: Nanos) -> Nanos {
        let ahead = next.min(latest).saturating_sub(self.released).max(0);
        self.wake = next.min(latest).max(self.released_at + (ahead / 5 * 4).max(TICK));
        self.wake
    }
}

#[cfg(test)]
mod tests {
    use throng_contentmodels::units::SECOND;

    use super::*;

    /// Runs a worker's loop on a fake clock, and gives the time at which each item was sent.
    fn send_times(rate: i64, seconds: i64, oversleep: impl Fn(Nanos) -> Nanos) -> Vec<Nanos> {
        let (mut pacer, mut now, mut sent) = (Pacer::new(0, true), 0, Vec::new());
        let due = |sent: &Vec<Nanos>| sent.len() as i64 * SECOND / rate;
        while now < seconds * SECOND {
            let limit = pacer.limit(now, due(&sent));
            while due(&sent) < limit {
                assert!(due(&sent) <= now, "nothing is sent early");
                sent.push(now);
            }
            let wake = pacer.wake(due(&sent), now + 20 * MILLISECOND);
            now = wake + oversleep(wake);
        }
        sent
    }

    #[test]
    fn sleeps_that_overshoot_cost_no_rate() {
        let sent = send_times(150_000, 10, |_| 60_000).len() as f64;
        assert!((sent / 1_500_000.0 - 1.0).abs() < 0.001, "{sent}");
    }

    #[test]
    fn a_slow_rate_is_on_time() {
        let sent = send_times(1, 5, |_| 60_000);
        assert!(
            sent.iter().zip(0..).all(|(at, second)| at - second * SECOND < MILLISECOND),
            "{sent:?}"
        );
        assert_eq!(sent.len(), 5);
    }

    #[test]
    fn a_hiccup_delays_only_what_fell_due_in_it() {
        let hiccup = |wake| if (SECOND..SECOND + TICK).contains(&wake) { HICCUP } else { 0 };
        let sent = send_times(10_000, 2, hiccup);
        let late = sent.iter().zip(0..).filter(|(at, n)| *at - n * 100_000 > MILLISECOND).count();
        assert!((180..=200).contains(&late), "{late}");
    }

    #[test]
    fn a_stall_is_worked_off_without_a_burst() {
        let stall =
            |wake| if (SECOND..SECOND + TICK).contains(&wake) { 200 * MILLISECOND } else { 0 };
        let sent = send_times(10_000, 30, stall);
        let mut bins = vec![0; 3000];
        sent.iter().for_each(|at| bins[(at / (10 * MILLISECOND)) as usize] += 1);
        assert!(bins.iter().filter(|count| **count == 0).count() >= 19, "the stall happened");
        assert!(bins.iter().filter(|count| (50..=150).contains(*count)).count() >= 2970);
        assert!(bins.iter().all(|count| *count <= 150), "{:?}", bins.iter().max());
        assert!(sent.len() >= 299_990, "it caught up: {}", sent.len());
    }
}
