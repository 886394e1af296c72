//! The entry in the timer wheel that wakes an actor.

use throng_contentmodels::Nanos;

use super::Actor;

/// A timer that wakes an actor. At one instant children are woken before their parents, so a parent
/// that awaits several finds all that have ended, whichever slots they had.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Alarm(u64);

impl Alarm {
    #[inline]
    pub fn new(actor: &Actor, id: u32) -> Self {
        Self(u64::from(!actor.depth) << 48 | u64::from(id) << 16 | u64::from(actor.stamp))
    }

    #[inline]
    pub fn id(self) -> u32 {
        (self.0 >> 16) as u32
    }

    /// Whether this is still the actor's current alarm. Outdated ones stay in the wheel, and are
    /// skipped.
    #[inline]
    pub fn holds(self, time: Nanos, actors: &[Actor]) -> bool {
        let actor = &actors[self.id() as usize];
        actor.wake == time && actor.stamp == self.0 as u16
    }
}
