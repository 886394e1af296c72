//! The entry in the timer wheel that wakes an actor.

use throng_contentmodels::Nanos;

use super::Actor;

/// Wakes an actor. At one instant children go before parents, so a parent that awaits several
/// finds all that have ended, whichever slots they had.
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

    /// Whether the actor still wants it.
    #[inline]
    pub fn holds(self, time: Nanos, actors: &[Actor]) -> bool {
        let actor = &actors[self.id() as usize];
        actor.wake == time && actor.stamp == self.0 as u16
    }
}
