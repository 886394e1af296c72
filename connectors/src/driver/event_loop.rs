//! The loop that moves requests from the queue to the client, and their responses to the host.

use std::pin::pin;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::time::Duration;

use futures_util::FutureExt;
use throng_contentmodels::Nanos;
use throng_contentmodels::units::{MILLISECOND, show};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::mpsc::error::TryRecvError;

use super::context::Context;
use super::dispatcher::Dispatcher;
use super::queue::{Queue, Submission, Turn};
use crate::client::{Client, Limits};
use crate::error::{Fate, TargetError};

/// How often time-outs are looked for.
const TICK: Nanos = 200 * MILLISECOND;
/// How soon a client that was busy is offered a request again.
const BUSY_PAUSE: Nanos = 2 * MILLISECOND;
/// The time that a client has after [`Client::on_abort`].
const ABORT_TIME: Nanos = 300 * MILLISECOND;
/// The runtime looks at sockets and timers only while the loop waits, so a busy loop yields this often.
const YIELD_GAP: Nanos = 5 * MILLISECOND;

struct EventLoop<'a, C> {
    client: &'a C,
    context: &'a Context,
    name: &'a str,
    limits: Limits,
    queue: Queue,
    dispatcher: Dispatcher<'a, C>,
    /// When the driver stops waiting for what is left. It is set once no more requests will come.
    drain_deadline: Nanos,
    /// When it told the client that it was giving up.
    aborted_at: Option<Nanos>,
}

/// Drives `client` until `inbox` has closed and every request has been completed.
pub(super) async fn drive<C: Client>(
    client: &C,
    context: &Context,
    name: &str,
    mut inbox: UnboundedReceiver<Submission>,
) {
    let limits = client.limits();
    let mut state = EventLoop {
        client,
        context,
        name,
        limits,
        queue: Queue::new(&limits),
        dispatcher: Dispatcher::new(client, name),
        drain_deadline: Nanos::MAX,
        aborted_at: None,
    };
    let abandoned_from = state.run(&mut inbox).await;
    client.finish(abandoned_from).await;
}

impl<C: Client> EventLoop<'_, C> {
    /// Gives the time at which the oldest request began that it gave up on, if there was one.
    async fn run(&mut self, inbox: &mut UnboundedReceiver<Submission>) -> Option<Nanos> {
        let mut background = pin!(self.client.background().fuse());
        let mut next_tick = Nanos::MIN;
        let mut next_yield = Nanos::MIN;
        loop {
            self.queue.is_closed = loop {
                match inbox.try_recv() {
                    Ok(submission) => self.queue.add(submission),
                    Err(error) => break error == TryRecvError::Disconnected,
                }
            };
            let now = self.context.now();
            if self.context.is_cancelled() && !self.queue.is_cancelled() {
                self.queue.cancel(now);
                self.client.on_cancel();
            }
            self.dispatcher.collect(now);
            self.report_completions();
            // Counting takes time, which must not become part of the next requests' service times.
            let now = self.context.now();
            if now >= next_tick {
                next_tick = now + TICK;
                self.client.on_tick(self.dispatcher.time_out(now));
            }
            if self.queue.is_closed {
                self.drain(now);
            }
            let next_start = self.start_requests(now);
            self.report_completions();
            let is_idle = self.queue.size().0 == 0 && self.dispatcher.in_flight.is_empty();
            let is_abort_over = self.aborted_at.is_some_and(|at| now >= at + ABORT_TIME);
            if self.queue.is_closed && (is_idle || is_abort_over) {
                return self.give_up(now);
            }
            if now >= next_yield {
                next_yield = now + YIELD_GAP;
                tokio::task::yield_now().await;
            }
            let rest = Duration::from_nanos((next_tick.min(next_start) - now) as u64);
            tokio::select! {
                biased;
                () = &mut background => {}
                () = self.dispatcher.wait() => {}
                submission = inbox.recv(), if !self.queue.is_closed => {
                    submission.into_iter().for_each(|submission| self.queue.add(submission));
                }
                () = self.context.shared.cancellation.notified() => {}
                () = tokio::time::sleep(rest) => {}
            }
        }
    }

    /// Sheds what has waited too long, and starts what there is room for. Gives the time at which
    /// to try again even if nothing else happens.
    fn start_requests(&mut self, now: Nanos) -> Nanos {
        let Self { queue, dispatcher, context, limits, name, .. } = self;
        let (count_before, bytes_before) = queue.size();
        let mut error = None;
        let mut shed = |dispatcher: &mut Dispatcher<C>, request| {
            let error =
                error.get_or_insert_with(|| shed_error(name, limits, context.is_cancelled()));
            dispatcher.fail_unstarted(request, error.clone(), now);
        };
        let next_start = loop {
            if let Some(request) = queue.pop_expired(now) {
                shed(dispatcher, request);
                continue;
            }
            let Some(slot) = dispatcher.in_flight.free_slot(now) else { break Nanos::MAX };
            if let Turn::At(time) = queue.turn(now) {
                break time;
            }
            let Some(mut first) = queue.pop(now) else { break Nanos::MAX };
            let more = || queue.pop(now).map(|next| next.request);
            let on_started = |request: &mut _| context.on_started(request, limits.keeps_order);
            if let Some(request) = dispatcher.start(slot, first.request, more, on_started) {
                first.request = request;
                queue.put_back(first);
                break now + BUSY_PAUSE;
            }
        };
        while let Some(request) = queue.pop_excess() {
            shed(dispatcher, request);
        }
        let (count, bytes) = queue.size();
        if count < count_before {
            context.shared.left_until.fetch_max(queue.left_until, Relaxed);
            context.shared.waiting_bytes.fetch_sub(bytes_before - bytes, Relaxed);
            context.shared.waiting.fetch_sub(count_before - count, Release);
        }
        next_start
    }

    fn report_completions(&mut self) {
        let completed = &mut self.dispatcher.in_flight.completed;
        let count = completed.len();
        if count > 0 {
            completed.iter().for_each(|completion| self.queue.note(completion));
            self.context.on_completed(completed);
            self.context.shared.unfinished.fetch_sub(count, Release);
        }
    }

    /// Bounds the wait for what is left after the load has ended.
    fn drain(&mut self, now: Nanos) {
        let is_hopeless = self.queue.is_cancelled() || self.queue.is_target_silent(now);
        let waits = self.limits.drain.into_iter().chain(is_hopeless.then_some(self.limits.grace));
        let deadlines = waits.map(|wait| now + wait.as_nanos() as Nanos);
        self.drain_deadline = deadlines.fold(self.drain_deadline, Nanos::min);
        if now >= self.drain_deadline && self.aborted_at.is_none() {
            self.aborted_at = Some(now);
            self.queue.shed_all();
            self.client.on_abort();
        }
    }

    fn give_up(&mut self, now: Nanos) -> Option<Nanos> {
        let cause = format!("{} had not answered when the run ended", self.name);
        let error = TargetError::new(cause, "look at its load").timed_out();
        let abandoned_from = self.dispatcher.give_up(&error, now);
        self.report_completions();
        abandoned_from
    }
}

fn shed_error(name: &str, limits: &Limits, is_cancelled: bool) -> TargetError {
    let error = if is_cancelled {
        let cause = format!("requests still waited for {name} when the run was stopped");
        TargetError::new(cause, "they are unsent")
    } else {
        let cause = format!(
            "the target did not take items as fast as they came, so some are unsent (they wait at \
             most {} in a paced run)",
            show(limits.longest_wait.as_nanos() as Nanos)
        );
        TargetError::new(cause, format!("look at the load of {name}, or allow more in flight"))
    };
    error.of_kind("unsent").with(Fate::Unsent)
}
