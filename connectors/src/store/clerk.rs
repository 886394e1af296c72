//! The thread that drives one store for one worker: it bounds what is in flight, sheds what has
//! waited too long, and at the end reads back what was written.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use throng_analysis::History;
use throng_contentmodels::{Nanos, Text, Value};
use throng_datafactories::storage::{Layout, Op, Request, Status};
use tokio::sync::{mpsc, oneshot};
use tokio::task::LocalSet;

use super::desk::Desk;
use super::flights::{Flight, Flights};
use super::{Store, Terms, unreachable};
use crate::SinkError;

/// How often the verifier is told, and a stop is looked for.
const ROUND: Duration = Duration::from_millis(200);
/// Rounds that commands in flight get once the run has been stopped.
const GRACE: u32 = 5;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// Readings of [`Office::clock`].
#[derive(Clone, Copy)]
pub struct Timed {
    pub began: Nanos,
    /// Between the two halves of a read-modify-write.
    pub read_ended: Option<Nanos>,
    pub ended: Nanos,
}

pub struct Finished {
    pub request: Request,
    pub status: Status,
    pub error: Option<Box<SinkError>>,
    pub timed: Timed,
    pub bytes: u64,
    /// For its actor.
    pub reply: Value,
}

type Finish = Box<dyn Fn(&mut Vec<Finished>) + Send>;

/// What a clerk is told at the start, and whom it tells.
pub struct Office {
    /// Real time from the run's beginning.
    pub clock: Box<dyn Fn() -> Nanos + Send>,
    pub verifies: bool,
    /// The most keys that are read back at the end.
    pub audited: usize,
    /// The store may drop any key.
    pub evicts: bool,
    /// Takes all that it is given.
    pub finish: Finish,
    pub tell: Box<dyn Fn(History) + Send>,
    pub warn: Box<dyn Fn(String) + Send>,
}

pub struct Clerk {
    office: Option<oneshot::Sender<Office>>,
    queue: Option<mpsc::UnboundedSender<Vec<Request>>>,
    hurry: Arc<AtomicBool>,
    thread: JoinHandle<()>,
}

impl Clerk {
    /// Returns once the store has answered.
    pub(super) fn start<S: Store, F: Future<Output = Result<S, SinkError>>>(
        terms: Terms,
        layout: Layout,
        connect: impl FnOnce() -> F + Send + 'static,
    ) -> Result<Self, SinkError> {
        let (runtime, hurry) = (crate::post::runtime()?, Arc::<AtomicBool>::default());
        let ((office, start), (queue, waiting)) = (oneshot::channel(), mpsc::unbounded_channel());
        let ((opened, outcome), stop) = (crossbeam_channel::bounded(1), hurry.clone());
        let life = async move || {
            let may_guard = layout.is_deleted_from && !terms.delete_any;
            let opening = async {
                let store = connect().await?;
                Ok((may_guard && !store.is_empty().await?, store))
            };
            let opening = tokio::time::timeout(CONNECT_TIMEOUT, opening).await;
            let (is_guarded, store) =
                match opening.unwrap_or_else(|_| Err(unreachable("it does not answer"))) {
                    Ok(opened) => opened,
                    Err(error) => return drop(opened.send(Err(error))),
                };
            let _ = opened.send(Ok(()));
            let Ok(office) = start.await else { return };
            let (changed, has_overflowed, history) = Default::default();
            work(
                &Desk {
                    store,
                    terms,
                    layout,
                    office,
                    is_guarded,
                    changed,
                    has_overflowed,
                    history,
                },
                waiting,
                &stop,
            )
            .await;
        };
        let thread = std::thread::spawn(move || {
            LocalSet::new().block_on(&runtime, life());
            // A file operation that hangs must not hold up the run's end.
            runtime.shutdown_background();
        });
        outcome
            .recv()
            .unwrap_or_else(|_| Err(SinkError::new("its client crashed", "this is a bug")))?;
        Ok(Self { office: Some(office), queue: Some(queue), hurry, thread })
    }

    pub fn begin(&mut self, office: Office) {
        self.office.take().map(|start| start.send(office));
    }

    /// Each is finished once, at the latest by the time that the clerk has closed.
    pub fn ask(&self, requests: Vec<Request>) {
        self.queue.as_ref().map(|queue| queue.send(requests));
    }

    /// What waits is not sent, and nothing is read back.
    pub fn hurry(&self) {
        self.hurry.store(true, Relaxed);
    }

    pub fn close(&mut self) {
        self.queue = None;
    }

    pub fn has_closed(&self) -> bool {
        self.thread.is_finished()
    }
}

async fn work<S: Store>(
    desk: &Desk<S>,
    mut queue: mpsc::UnboundedReceiver<Vec<Request>>,
    hurry: &AtomicBool,
) {
    let (Terms { connections, pipeline, timeout, .. }, office) = (desk.terms, &desk.office);
    let (mut lanes, timeout) = (Flights::new(connections, pipeline), timeout.as_nanos() as Nanos);
    let (mut waiting, mut flying, mut finished) =
        (VecDeque::new(), FuturesUnordered::new(), Vec::<Finished>::new());
    let (mut rounds, mut grace) = (tokio::time::interval(ROUND), GRACE);
    let (mut is_open, mut audit, mut silent_since) = (true, None::<Audit>, None);
    let tell = |until, audit: &Option<Audit>| {
        if office.verifies {
            let audit_began = audit.as_ref().map(|audit| audit.began);
            (office.tell)(History {
                accesses: desk.history.take(),
                until,
                audit_began,
                ..History::default()
            });
        }
    };
    loop {
        let (now, is_hurried) = (desk.now(), hurry.load(Relaxed));
        for done in &finished {
            match done.status {
                Status::Timeout => silent_since = silent_since.or(Some(done.timed.ended)),
                Status::Error => {}
                _ => silent_since = None,
            }
        }
        // In virtual time a command has no hurry, unless the store has stopped answering at all.
        while let Some((_, request)) =
            waiting.pop_front_if(|(since, request): &mut (Nanos, Request)| {
                let since =
                    if request.due == Nanos::MAX { silent_since.unwrap_or(now) } else { *since };
                is_hurried || now - since > timeout
            })
        {
            finished.push(desk.shed(request));
        }
        match &mut audit {
            Some(audit) => audit.count(&mut finished),
            None if finished.is_empty() => {}
            None => (office.finish)(&mut finished),
        }
        if !is_open && waiting.is_empty() && lanes.is_empty() && audit.is_none() {
            audit = Some(Audit::new(desk, now));
        }
        while let Some((lane, tag)) = lanes.free()
            && let Some(request) = match &mut audit {
                Some(audit) => audit.next(is_hurried),
                None => waiting.pop_front().map(|(_, request)| request),
            }
        {
            let posted = match desk.post(lane, tag, &request) {
                Some(versions) => Some((request, versions)),
                None => {
                    flying.push(async move { (tag, desk.perform(lane, request, now).await) });
                    None
                }
            };
            lanes.enter(Flight { lane, began: now, posted });
        }
        if (audit.is_some() && lanes.is_empty()) || grace == 0 {
            break;
        }
        tokio::select! {
            biased;
            _ = rounds.tick() => {
                tell(lanes.oldest().unwrap_or(now), &audit);
                grace -= u32::from(is_hurried);
                let overdue = lanes.all().filter(|one| one.posted.is_some() && now - one.began > timeout);
                overdue.for_each(|one| desk.store.abandon(one.lane));
            }
            requests = queue.recv(), if is_open => {
                is_open = requests.is_some();
                let now = desk.now();
                waiting.extend(requests.into_iter().flatten().map(|request| (now, request)));
            }
            () = desk.store.mail() => {
                let now = desk.now();
                desk.store.collect(|tag, read| finished.extend(lanes.leave(tag).and_then(|one| desk.conclude(one, now, read))));
            }
            Some(first) = flying.next() => {
                for (tag, done) in std::iter::successors(Some(first), |_| flying.next().now_or_never()?) {
                    lanes.leave(tag);
                    finished.push(done);
                }
            }
        }
    }
    // What is still in flight was never told, so nothing from then on can be judged.
    tell(lanes.oldest().unwrap_or(Nanos::MAX), &audit);
    audit.into_iter().filter(|_| !hurry.load(Relaxed)).for_each(|audit| audit.close(desk));
}

/// The reading back of what one worker has written.
struct Audit {
    began: Nanos,
    keys: Vec<Text>,
    unread: usize,
}

impl Audit {
    fn new<S>(desk: &Desk<S>, began: Nanos) -> Self {
        let keys = desk.changed.take().into_keys().take(desk.office.audited).collect();
        Self { began, keys, unread: 0 }
    }

    /// It ends at the first failure, since each further one might take a whole timeout.
    fn next(&mut self, is_hurried: bool) -> Option<Request> {
        let key = self.keys.pop_if(|_| self.unread == 0 && !is_hurried)?;
        Some(Request::bare(Op::Read, key))
    }

    fn count(&mut self, finished: &mut Vec<Finished>) {
        self.unread += finished.drain(..).filter(|done| done.error.is_some()).count();
    }

    fn close<S>(self, desk: &Desk<S>) {
        let Office { warn, audited, .. } = &desk.office;
        if self.unread > 0 {
            let keys = self.unread + self.keys.len();
            warn(format!(
                "{keys} or more written keys could not be read back at the end, so they may be lost"
            ));
        }
        if desk.has_overflowed.get() && *audited > 0 {
            warn(format!(
                "only the first {audited} keys of each worker were read back; raise `verify.audit`"
            ));
        }
    }
}
