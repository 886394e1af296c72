//! The thread that drives one store for one worker: it bounds what is in flight, sheds what has
//! waited too long, and reads back what was written.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use throng_analysis::{Deed, History};
use throng_contentmodels::units::show;
use throng_contentmodels::{Nanos, Value};
use throng_datafactories::storage::{Layout, Op, Request, Status};
use tokio::sync::{mpsc, oneshot};
use tokio::task::LocalSet;
use tokio::time::MissedTickBehavior;

use super::desk::Desk;
use super::flights::{Flight, Flights};
use super::guard::{ClaimedKeys, Guard};
use super::read_back::FinalReadBack;
use super::{Store, Terms, unreachable};
use crate::TargetError;

/// How often the verifier is told, and a stop is looked for.
const ROUND: Duration = Duration::from_millis(200);
/// Rounds that commands in flight get once the run has been stopped.
const GRACE: u32 = 5;
/// How often a key may be read back during the run, and the end of the load is looked for.
const SAMPLE_GAP: Duration = Duration::from_millis(10);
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
    pub error: Option<Box<TargetError>>,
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
    /// The most keys that are read back.
    pub audited: usize,
    /// Whether every worker's load has ended, so that the final read-back may begin.
    pub has_load_ended: Box<dyn Fn() -> bool + Send>,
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
    pub(crate) fn start<S: Store, F: Future<Output = Result<S, TargetError>>>(
        terms: Terms,
        layout: Layout,
        claimed: ClaimedKeys,
        connect: impl FnOnce() -> F + Send + 'static,
    ) -> Result<Self, TargetError> {
        let (runtime, hurry) = (crate::post::runtime()?, Arc::<AtomicBool>::default());
        let ((office, start), (queue, waiting)) = (oneshot::channel(), mpsc::unbounded_channel());
        let ((opened, outcome), stop) = (crossbeam_channel::bounded(1), hurry.clone());
        let life = async move || {
            let opening = async {
                let store = connect().await?;
                Ok((Guard::open(&store, &layout, terms, claimed).await?, store))
            };
            let opening = tokio::time::timeout(CONNECT_TIMEOUT, opening).await;
            let (guard, store) =
                match opening.unwrap_or_else(|_| Err(unreachable("it does not answer"))) {
                    Ok(opened) => opened,
                    Err(error) => return drop(opened.send(Err(error))),
                };
            let _ = opened.send(Ok(()));
            let Ok(office) = start.await else { return };
            work(&Desk::new(store, terms, layout, office, guard), waiting, &stop).await;
        };
        let thread = crate::crash::spawn(move || {
            LocalSet::new().block_on(&runtime, life());
            // A file operation that hangs must not hold up the run's end.
            runtime.shutdown_background();
        });
        outcome
            .recv()
            .unwrap_or_else(|_| Err(TargetError::new("its client crashed", "this is a bug")))?;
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

/// What a clerk is doing.
enum Phase {
    /// It sends the scenario's commands, and now and then reads a key back.
    Load,
    /// Its own commands ended at this time, and other workers may still have some.
    AwaitingOthers(Nanos, FinalReadBack),
    ReadingBack(Nanos, FinalReadBack),
}

impl Phase {
    fn load_ended(&self) -> Option<Nanos> {
        match self {
            Self::Load => None,
            Self::AwaitingOthers(time, _) | Self::ReadingBack(time, _) => Some(*time),
        }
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
    let (mut is_open, mut phase, mut silent_since) = (true, Phase::Load, None);
    // At most one key is being read back during the load, since the time that is kept here.
    let (mut sampling, mut sampling_since) = (FuturesUnordered::new(), None);
    let mut samples = tokio::time::interval(SAMPLE_GAP);
    samples.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut has_told_outage = false;
    let tell = |until, load_ended, read_back_failures| {
        if office.verifies {
            (office.tell)(History {
                accesses: desk.history.take(),
                until,
                load_ended,
                evicts: office.evicts || desk.store.evicts(),
                read_back_failures,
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
        if let Phase::ReadingBack(_, read_back) = &mut phase {
            for Finished { request, timed, error, .. } in finished.drain(..) {
                read_back.note_outcome(request.key, timed.began, error.as_deref());
            }
        } else if !finished.is_empty() {
            (office.finish)(&mut finished);
        }
        if office.audited > 0 && !has_told_outage && desk.outages() > 0 {
            has_told_outage = true;
            (office.warn)(format!(
                "a connection to the store broke or timed out after {}; from then on, each written \
                 key was read back before it was changed again",
                show(now)
            ));
        }
        if !is_open && waiting.is_empty() && lanes.is_empty() && matches!(phase, Phase::Load) {
            sampling.clear();
            sampling_since = None;
            desk.read_deed.set(Deed::FinalRead);
            phase = Phase::AwaitingOthers(now, desk.changed.take().into_final_read_back(timeout));
            tell(now, Some(now), Vec::new());
        }
        phase = match phase {
            Phase::AwaitingOthers(time, read_back)
                if read_back.is_empty() || is_hurried || (office.has_load_ended)() =>
            {
                Phase::ReadingBack(time, read_back)
            }
            same => same,
        };
        // The final reads must be seen to begin after the signal that allowed them.
        let now = if matches!(phase, Phase::Load) { now } else { desk.now() };
        while let Some((lane, tag)) = lanes.free()
            && let Some(request) = match &mut phase {
                Phase::Load => waiting.pop_front().map(|(_, request)| request),
                Phase::ReadingBack(_, read_back) if !is_hurried => {
                    read_back.next_key(now).map(|key| Request::bare(Op::Read, key))
                }
                _ => None,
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
        if (matches!(phase, Phase::ReadingBack(..)) && lanes.is_empty()) || grace == 0 {
            break;
        }
        tokio::select! {
            biased;
            _ = rounds.tick() => {
                let oldest = lanes.oldest().into_iter().chain(sampling_since).min();
                tell(oldest.unwrap_or(now), phase.load_ended(), Vec::new());
                grace -= u32::from(is_hurried);
                let overdue = lanes.all().filter(|one| one.posted.is_some() && now - one.began > timeout);
                overdue.for_each(|one| desk.store.abandon(one.lane));
            }
            Some(()) = sampling.next() => sampling_since = None,
            _ = samples.tick(), if office.audited > 0 => {
                if sampling_since.is_none() && let Some(key) = desk.changed.borrow_mut().sample(desk.now()) {
                    sampling_since = Some(now);
                    sampling.push(desk.sample(key));
                }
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
    let (until, load_ended) = (lanes.oldest().unwrap_or(Nanos::MAX), phase.load_ended());
    let failures = match phase {
        Phase::ReadingBack(_, read_back) => read_back.into_failures(hurry.load(Relaxed)),
        _ => Vec::new(),
    };
    tell(until, load_ended, failures);
}
