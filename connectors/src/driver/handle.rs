//! A worker's end of a driver, and the thread on which the driver and its client run.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::thread::JoinHandle;

use throng_contentmodels::Nanos;
use tokio::sync::{mpsc, oneshot};
use tokio::task::LocalSet;

use super::context::{Context, Host, Shared};
use super::event_loop::drive;
use super::queue::{MOST_BYTES, MOST_REQUESTS, Submission};
use crate::client::Client;
use crate::crash;
use crate::error::TargetError;
use crate::runtime::runtime;

/// In virtual time a worker has no need to get further ahead of its target than this, and what it
/// has made is sent faster while it is still in the cache.
const UNPACED_REQUESTS: usize = 8192;
const UNPACED_BYTES: usize = 2 << 20;

pub struct Driver {
    /// `None` once the run has begun.
    beginning: Option<oneshot::Sender<Box<dyn Host>>>,
    /// `None` once it has been closed.
    inbox: Option<mpsc::UnboundedSender<Submission>>,
    shared: Arc<Shared>,
    batch: usize,
    thread: JoinHandle<()>,
}

impl Driver {
    /// Starts a thread, and returns once `connect` has made a client on it. `name` is the target as
    /// messages name it.
    pub fn connect<C: Client, F: Future<Output = Result<C, TargetError>>>(
        name: String,
        connect: impl FnOnce(Context) -> F + Send + 'static,
    ) -> Result<Self, TargetError> {
        let runtime = runtime()?;
        let shared = Arc::<Shared>::default();
        let (beginning, begun) = oneshot::channel();
        let (inbox, submissions) = mpsc::unbounded_channel();
        let (connected, outcome) = crossbeam_channel::bounded(1);
        let thread_shared = shared.clone();
        let life = async move || {
            let context = Context::new(thread_shared);
            let client = match connect(context.clone()).await {
                Ok(client) => client,
                Err(error) => return drop(connected.send(Err(error))),
            };
            let _ = connected.send(Ok(client.limits().batch));
            // The handle is dropped instead if the run never begins.
            if let Ok(host) = begun.await {
                context.begin(host);
                drive(&client, &context, &name, submissions).await;
            }
        };
        let thread = crash::spawn(move || {
            LocalSet::new().block_on(&runtime, life());
            // A file operation that hangs must not hold up the end of the run.
            runtime.shutdown_background();
        });
        let crashed = |_| TargetError::new("its client crashed", "this is a bug");
        let batch = outcome.recv().map_err(crashed)??;
        Ok(Self { beginning: Some(beginning), inbox: Some(inbox), shared, batch, thread })
    }

    pub fn begin(&mut self, host: impl Host + 'static) {
        if let Some(beginning) = self.beginning.take() {
            let _ = beginning.send(Box::new(host));
        }
    }

    /// Each request is completed once, at the latest when the driver has closed.
    pub fn submit(&self, submission: Submission) {
        let (count, bytes) = submission.requests.size();
        self.shared.unfinished.fetch_add(count, Relaxed);
        self.shared.waiting.fetch_add(count, Relaxed);
        self.shared.waiting_bytes.fetch_add(bytes, Relaxed);
        // This fails only if the thread has crashed, which aborts the run.
        let _ = self.inbox.as_ref().map(|inbox| inbox.send(submission).is_ok());
    }

    /// A thread that has crashed will never empty its queue, so the worker must not wait for that.
    fn waiting(&self) -> usize {
        if self.has_closed() { 0 } else { self.shared.waiting.load(Acquire) }
    }

    /// Whether the worker should make no more for now. The driver of a paced run sheds instead, so
    /// there this holds only if its own thread cannot keep up.
    pub fn is_full(&self, paced: bool) -> bool {
        let (requests, bytes) = match paced {
            true => (2 * MOST_REQUESTS, 2 * MOST_BYTES),
            false => (UNPACED_REQUESTS, UNPACED_BYTES),
        };
        let waiting = self.waiting();
        waiting >= 2 * self.batch
            && (waiting >= requests || self.shared.waiting_bytes.load(Relaxed) >= bytes)
    }

    /// No request in the queue is from before this scenario time. `None` if the queue is empty.
    pub fn queued_from(&self) -> Option<Nanos> {
        (self.waiting() > 0).then(|| self.shared.left_until.load(Relaxed))
    }

    /// Whether the fate of some request is still open.
    pub fn is_busy(&self) -> bool {
        !self.has_closed() && self.shared.unfinished.load(Acquire) > 0
    }

    /// The run has been stopped, so what is left is not worth a long wait.
    pub fn cancel(&self) {
        self.shared.is_cancelled.store(true, Relaxed);
        self.shared.cancellation.notify_one();
    }

    /// Says that no more requests will come. The driver drains what it has, and then closes.
    pub fn close(&mut self) {
        self.inbox = None;
    }

    pub fn has_closed(&self) -> bool {
        self.thread.is_finished()
    }
}
