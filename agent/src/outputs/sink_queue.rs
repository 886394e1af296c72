//! A worker's connection to one network output, on a thread of its own.
//!
//! A slow target holds up only this thread. A paced run then sheds what has grown too old, as
//! `unsent`; an unpaced one waits, unless the target takes nothing at all for a long time.

use std::sync::Arc;
use std::sync::atomic::{
    AtomicBool, AtomicI64, AtomicUsize,
    Ordering::{Acquire, Relaxed},
};
use std::thread::JoinHandle;

use crossbeam_channel::Sender;
use throng_connectors::{Sink, crash};
use throng_contentmodels::Nanos;
use throng_datafactories::Batch;
use throng_proto::Timeline;

use crate::gauges::Gauges;
use crate::outputs::expectations::Expectations;
use crate::outputs::live_truth::Endings;
use crate::outputs::sink_writer::Pump;

/// The most that waits for one connection. An unpaced worker has no need to get far ahead, and what
/// it has made is sent faster while it is still in the cache.
const QUEUE_BYTES: usize = 16 << 20;
const UNPACED_QUEUE_BYTES: usize = 1 << 20;

pub struct Outlet {
    queue: Sender<(Batch, bool)>,
    shared: Arc<Shared>,
    thread: JoinHandle<()>,
}

#[derive(Default)]
pub struct Shared {
    pub queued_bytes: AtomicUsize,
    /// The time of the last item that has left the queue.
    pub sent_until: AtomicI64,
    /// Items that the sink has taken, and will tell the fate of in a reply.
    pub unanswered: AtomicUsize,
    /// The run has been stopped, so what waits is not worth a long wait.
    pub hurry: Arc<AtomicBool>,
    /// The queue has been full in a paced run.
    pub overflowed: AtomicBool,
}

/// What an outlet is for, and whom it tells.
pub struct Duties {
    pub name: String,
    pub channel: usize,
    pub timeline: Timeline,
    pub gauges: Gauges,
    pub expectations: Option<Expectations>,
    /// Where it notes how each item ended, if truth lines wait for that.
    pub endings: Option<Endings>,
    /// Its sink opens envelopes itself, and numbers its replies.
    pub takes_messages: bool,
}

pub fn weight(batch: &Batch) -> usize {
    batch.bytes.capacity() + size_of_val(&batch.items[..])
}

impl Outlet {
    pub fn start(sink: Box<dyn Sink>, duties: Duties) -> Self {
        let (queue, waiting) = crossbeam_channel::unbounded();
        let hurry = sink.cancel_flag().unwrap_or_default();
        let shared = Arc::new(Shared { hurry, ..Shared::default() });
        let name = format!("output `{}`", duties.name);
        let pump = Pump::new(sink, duties, shared.clone());
        Self { queue, shared, thread: crash::spawn_as(name, move || pump.run(&waiting)) }
    }

    /// A thread that has crashed will never empty its queue, so the worker must not wait for that.
    fn queued_bytes(&self) -> usize {
        if self.has_closed() { 0 } else { self.shared.queued_bytes.load(Acquire) }
    }

    pub fn is_full(&self, paced: bool) -> bool {
        self.queued_bytes() > if paced { QUEUE_BYTES } else { UNPACED_QUEUE_BYTES }
    }

    pub fn is_half_full(&self) -> bool {
        self.queued_bytes() > QUEUE_BYTES / 2
    }

    /// No item in the queue is from before this time. `None` if it is empty.
    pub fn queued_from(&self) -> Option<Nanos> {
        (self.queued_bytes() > 0).then(|| self.shared.sent_until.load(Relaxed))
    }

    /// Whether the fate of some item is still open.
    pub fn is_busy(&self) -> bool {
        self.queued_bytes() + self.shared.unanswered.load(Relaxed) > 0
    }

    /// Takes the batch, unless it is `paced` and there is no room.
    pub fn offer(&self, batch: &mut Batch, paced: bool) -> bool {
        if paced && self.is_full(paced) {
            self.shared.overflowed.store(true, Relaxed);
            return false;
        }
        let taken = Batch { bytes: batch.take_bytes(), items: batch.items.clone() };
        self.shared.queued_bytes.fetch_add(weight(&taken), Relaxed);
        self.queue.send((taken, paced)).is_ok()
    }

    pub fn hurry(&self) {
        self.shared.hurry.store(true, Relaxed);
    }

    /// Lets the thread finish what waits and close the connection.
    pub fn close(&mut self) {
        self.queue = crossbeam_channel::bounded(0).0;
    }

    pub fn has_closed(&self) -> bool {
        self.thread.is_finished()
    }
}
