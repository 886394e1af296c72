//! Starts requests on a client within its limits, times them out, and gathers their responses.

use std::cell::Cell;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use smallvec::smallvec;
use throng_contentmodels::Nanos;

use super::in_flight::{Batch, Held, InFlight, Slot};
use crate::client::{Client, Limits, Start};
use crate::error::TargetError;
use crate::request::{Completion, Request, Response};

/// Awaits `work`, and gives up once `progress` has stood still for a whole `timeout`. A large
/// transfer counts its blocks there, so that it may take longer as long as it moves.
pub async fn with_timeout<T>(
    timeout: Duration,
    progress: &Cell<u64>,
    work: impl Future<Output = T>,
) -> Option<T> {
    let mut work = pin!(work);
    loop {
        let before = progress.get();
        match tokio::time::timeout(timeout, &mut work).await {
            Ok(result) => return Some(result),
            Err(_) if progress.get() == before => return None,
            Err(_) => {}
        }
    }
}

pub(crate) struct Dispatcher<'a, C> {
    client: &'a C,
    limits: Limits,
    /// The target, as messages name it.
    name: &'a str,
    /// Each task gives its tag with its response.
    tasks: FuturesUnordered<LocalBoxFuture<'a, (usize, Response)>>,
    /// A task that [`Dispatcher::wait`] has seen end.
    ended_task: Option<(usize, Response)>,
    pub in_flight: InFlight,
}

impl<'a, C: Client> Dispatcher<'a, C> {
    pub fn new(client: &'a C, name: &'a str) -> Self {
        let limits = client.limits();
        let in_flight = InFlight::new(limits.connections, limits.depth);
        Self { client, limits, name, tasks: FuturesUnordered::new(), ended_task: None, in_flight }
    }

    /// Starts a request, or gives it back if the client is busy. If the client takes batches,
    /// `more` fills the batch. `on_started` sees each request that leaves for the target.
    #[inline]
    pub fn start(
        &mut self,
        slot: Slot,
        mut request: Request,
        mut more: impl FnMut() -> Option<Request>,
        on_started: impl Fn(&mut Request),
    ) -> Option<Request> {
        let offer = self.client.check(&request).map(|()| self.client.start(slot, &request));
        match offer.unwrap_or_else(Start::Rejected) {
            Start::Busy => return Some(request),
            Start::Rejected(error) => self.fail_unstarted(request, error, slot.began),
            Start::Pipelined => {
                on_started(&mut request);
                self.in_flight.insert(slot, Held::Pipelined(request));
            }
            Start::AsTask => {
                let mut batch: Batch = smallvec![request];
                while batch.len() < self.limits.batch
                    && let Some(request) = more()
                {
                    match self.client.check(&request) {
                        Ok(()) => batch.push(request),
                        Err(error) => self.fail_unstarted(request, error, slot.began),
                    }
                }
                batch.iter_mut().for_each(on_started);
                self.spawn(slot, Rc::new(batch));
            }
        }
        None
    }

    fn spawn(&mut self, slot: Slot, batch: Rc<Batch>) {
        let Self { client, name, limits: Limits { timeout, .. }, .. } = *self;
        self.in_flight.insert(slot, Held::Task(batch.clone()));
        if C::TIMES_EACH_STEP {
            // These may stream a value of any size, so they must yield to other tasks. Their order
            // does not matter, since an actor waits for each response before its next request.
            return self
                .tasks
                .push(Box::pin(async move { (slot.tag, client.send(slot, &batch).await) }));
        }
        self.tasks.push(Box::pin(async move {
            // The tasks share one budget of the runtime's. If it ran out while they begin, they would
            // be woken again in another order, and their requests would leave in that order.
            let sending = tokio::task::unconstrained(client.send(slot, &batch));
            let response = tokio::time::timeout(timeout, sending).await;
            let response = response.unwrap_or_else(|_| {
                client.abandon(slot.connection);
                client.response_to_failure(&batch[0], TargetError::timeout(name))
            });
            (slot.tag, response)
        }));
    }

    pub fn fail_unstarted(&mut self, request: Request, error: TargetError, now: Nanos) {
        let response = self.client.response_to_failure(&request, error);
        self.in_flight.completed.push(Completion::unstarted(request, response, now));
    }

    /// Waits until there may be something to collect. It can be dropped at any time.
    pub async fn wait(&mut self) {
        tokio::select! {
            biased;
            () = self.client.responses_ready() => {}
            Some(ended) = self.tasks.next(), if self.ended_task.is_none() => {
                self.ended_task = Some(ended);
            }
        }
    }

    /// Moves every request that has ended to `in_flight.completed`.
    pub fn collect(&mut self, now: Nanos) {
        self.in_flight.now = now;
        self.client.collect(&mut self.in_flight);
        let first = self.ended_task.take().or_else(|| self.tasks.next().now_or_never()?);
        let all = std::iter::successors(first, |_| self.tasks.next().now_or_never()?);
        all.for_each(|(tag, response)| self.in_flight.complete(tag, |_, _| response));
    }

    /// Has the client drop each connection on which a pipelined request has passed the time-out.
    /// Gives the time at which the oldest request in flight began.
    pub fn time_out(&self, now: Nanos) -> Option<Nanos> {
        let oldest = self.in_flight.oldest();
        let began_by = now - self.limits.timeout.as_nanos() as Nanos;
        if oldest? < began_by {
            for (slot, held) in self.in_flight.slots() {
                if slot.began < began_by && matches!(held, Held::Pipelined(_)) {
                    self.client.abandon(slot.connection);
                }
            }
        }
        oldest
    }

    /// Ends every request in flight with `error`, and gives the time at which the oldest began.
    pub fn give_up(&mut self, error: &TargetError, now: Nanos) -> Option<Nanos> {
        self.collect(now);
        self.tasks.clear();
        let oldest = self.in_flight.oldest();
        for tag in Vec::from_iter(self.in_flight.slots().map(|(slot, _)| slot.tag)) {
            self.in_flight.complete(tag, |request, _| {
                self.client.response_to_failure(request, error.clone())
            });
        }
        oldest
    }
}
