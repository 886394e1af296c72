//! Watermarks. A watermark is an engine's promise that it will send nothing earlier, so the items
//! before it can be handed over and merged in order.

use throng_contentmodels::Nanos;
use throng_datafactories::{Batch, Mark};
use throng_petrinet::NEVER;

use super::Engine;
use crate::actor::identity::Identity;

impl Engine {
    /// Returns the first time at which something may still be sent.
    pub(crate) fn open_from(&self) -> Nanos {
        self.published.time.saturating_add(Nanos::from(self.published.root > 0))
    }

    /// Advances the watermark, gives `receive` each channel's items that lie before it, and returns
    /// it. `limit` is as for [`Engine::advance`].
    pub fn cut(&mut self, limit: Nanos, receive: impl FnMut(usize, &mut Batch)) -> Mark {
        let (time, entry) = self.next_arrivals.winner();
        let root = Identity::of_entry(
            Default::default(),
            entry,
            self.arrivals.get(entry).map_or(0, |a| a.index),
        )
        .root;
        let others = self.wheel.next_time().min(self.next_dispatch()).min(self.next_send());
        let limit = if self.is_exhausted() { NEVER } else { limit.min(self.changes.next_time()) };
        let others = others.min(limit).min(self.sync.bound).min(self.answers_from());
        let mark = Mark::at(others).min(Mark { time, root });
        self.published = self.published.max(if mark.time == NEVER { Mark::END } else { mark });
        self.executor.outputs.cut(self.published, receive);
        self.published
    }

    /// The time of the last watermark.
    pub fn reached(&self) -> Nanos {
        self.published.time
    }

    /// Whether everything has been handed over by [`Engine::cut`].
    pub fn is_done(&self) -> bool {
        self.published == Mark::END
    }

    /// Whether there is nothing left to make, now or later.
    fn is_exhausted(&self) -> bool {
        self.sync.bound == NEVER
            && self.next_action().min(self.next_send()) == NEVER
            && self.answers_from() == NEVER
    }
}
