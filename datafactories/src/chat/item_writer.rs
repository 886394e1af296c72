//! Writes one actor's frames or requests to its output, in the order in which they are made.

use throng_contentmodels::Note;

use crate::wire::tcp::Frames;
use crate::{Order, Outputs};

/// One action may make thousands of frames, and an actor's end is no action. So chat frames are
/// counted for the whole actor, from above the numbers of its actions.
pub const FIRST_ORDINAL: u64 = 1 << 63;

pub struct ItemWriter<'a> {
    pub outputs: &'a mut Outputs,
    pub channel: usize,
    /// The order of the next item.
    pub order: &'a mut Order,
    /// The facts of the next item's truth line, if it has one.
    pub notes: Option<&'a [Note]>,
}

impl Frames for ItemWriter<'_> {
    #[inline]
    fn add(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let out = self.outputs.buffer(self.channel);
        let start = out.len();
        write(out);
        self.outputs.commit(self.channel, start, *self.order, self.notes.take());
        // The lowest bit is left for a duplicate.
        self.order.ordinal += 2;
    }
}
