//! A sink for a target that answers requests: it batches, bounds what is in flight, and times out.
//!
//! A request waits here for its turn, so its response time counts that and its service time does not.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use throng_datafactories::Envelope;
use tokio::runtime::Runtime;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::{JoinSet, LocalSet};
use tokio::time::timeout;

use crate::crash::{self, Owner};
use crate::net::wait::{Patience, WAKE_INTERVAL};
use crate::{Delivery, Fate, Item, Reply, Sink, TargetError};

/// Records that may wait for their turn, besides a batch. Larger ones count for more.
const WAITING: usize = 2000;
const BYTES_PER_PLACE: usize = 8 << 10;
/// How long requests go on once the run has been stopped.
const GRACE: Duration = Duration::from_secs(1);

pub(crate) struct Letter {
    number: u64,
    time: i64,
    item: Box<[u8]>,
    _place: tokio::sync::OwnedSemaphorePermit,
}

impl Letter {
    pub fn open(&self) -> Envelope<'_> {
        Envelope::open(&self.item)
    }
}

pub(crate) struct Answer {
    pub status: Option<u16>,
    pub outcome: Result<(), TargetError>,
}

pub(crate) trait Carrier: Send + 'static {
    /// Why it cannot carry this one, which then fails alone and not with its batch.
    fn unfit(&self, _letter: &Letter) -> Option<TargetError> {
        None
    }

    /// Makes one request of these.
    async fn carry(&self, letters: &[Letter]) -> Answer;
}

#[derive(Clone, Copy)]
pub(crate) struct Terms {
    pub batch: usize,
    /// How long a batch waits to fill.
    pub linger: Duration,
    pub in_flight: usize,
    pub timeout: Duration,
}

pub(crate) fn runtime() -> Result<Runtime, TargetError> {
    let owner = Owner::current();
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let built = builder.enable_all().on_thread_start(move || owner.adopt()).build();
    built.map_err(|error| {
        TargetError::new(format!("cannot start a client: {error}"), "raise `ulimit -n`")
    })
}

pub(crate) struct Post {
    queue: Option<mpsc::UnboundedSender<Letter>>,
    room: Arc<Semaphore>,
    taken: u64,
    replies: Receiver<Reply>,
    hurry: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Post {
    /// `carrier` was made on `runtime`.
    pub fn start(
        name: String,
        terms: Terms,
        runtime: Runtime,
        carrier: impl Carrier,
    ) -> Box<dyn Sink> {
        let ((queue, waiting), (told, replies)) =
            (mpsc::unbounded_channel(), crossbeam_channel::unbounded());
        let hurry = Arc::<AtomicBool>::default();
        let office =
            Office { name, terms, carrier, told, hurry: hurry.clone(), timed_out: false.into() };
        let thread =
            crash::spawn(move || LocalSet::new().block_on(&runtime, Rc::new(office).work(waiting)));
        let room = Arc::new(Semaphore::new(WAITING + terms.batch * (terms.in_flight + 1)));
        Box::new(Self { queue: Some(queue), room, taken: 0, replies, hurry, thread: Some(thread) })
    }
}

impl Sink for Post {
    fn send(&mut self, items: &[Item], patience: &dyn Fn() -> bool) -> Delivery {
        let mut patience = Patience::new(patience);
        for (done, item) in items.iter().enumerate() {
            let places = (item.bytes.len() / BYTES_PER_PLACE).clamp(1, WAITING) as u32;
            let place = loop {
                match self.room.clone().try_acquire_many_owned(places) {
                    Ok(place) => break place,
                    Err(_) if patience.next_wait().is_some() => {
                        std::thread::sleep(Duration::from_millis(1))
                    }
                    Err(_) => {
                        return Delivery {
                            unsent: (items.len() - done) as u64,
                            ..Delivery::default()
                        };
                    }
                }
            };
            let letter = Letter {
                number: self.taken,
                time: item.time,
                item: item.bytes.into(),
                _place: place,
            };
            self.taken += 1;
            // Its thread ends only once the queue is closed.
            let _ = self.queue.as_ref().map(|queue| queue.send(letter).is_ok());
        }
        Delivery::default()
    }

    fn replies(&self) -> Option<Receiver<Reply>> {
        Some(self.replies.clone())
    }

    fn cancel_flag(&self) -> Option<Arc<AtomicBool>> {
        Some(self.hurry.clone())
    }

    fn close(&mut self) -> Result<(), TargetError> {
        self.queue = None;
        let crashed = |_| TargetError::new("its client crashed", "this is a bug");
        self.thread.take().map_or(Ok(()), |thread| thread.join().map_err(crashed))
    }
}

struct Office<C> {
    name: String,
    terms: Terms,
    carrier: C,
    told: Sender<Reply>,
    hurry: Arc<AtomicBool>,
    /// The latest request to end had no answer.
    timed_out: std::cell::Cell<bool>,
}

impl<C: Carrier> Office<C> {
    async fn work(self: Rc<Self>, mut waiting: mpsc::UnboundedReceiver<Letter>) {
        let (mut requests, (cut, is_cut)) = (JoinSet::new(), tokio::sync::watch::channel(false));
        let hurry = self.hurry.clone();
        tokio::task::spawn_local(async move {
            while !hurry.load(Relaxed) {
                tokio::time::sleep(WAKE_INTERVAL).await;
            }
            tokio::time::sleep(GRACE).await;
            cut.send(true)
        });
        loop {
            if requests.len() >= self.terms.in_flight {
                requests.join_next().await;
            }
            let mut letters = self.batch(&mut waiting).await;
            if letters.is_empty() {
                break;
            }
            letters.retain(|letter| {
                let Some(error) = self.carrier.unfit(letter) else { return true };
                self.settle(
                    std::slice::from_ref(letter),
                    Instant::now(),
                    Answer { status: None, outcome: Err(error) },
                );
                false
            });
            if letters.is_empty() {
                continue;
            }
            // At the end, a target that has gone silent is not asked for each of the rest in turn.
            if *is_cut.borrow() || (waiting.is_closed() && self.timed_out.get()) {
                let error = TargetError::new(
                    format!("records still waited for {} at the end", self.name),
                    "look at its load",
                );
                self.settle(
                    &letters,
                    Instant::now(),
                    Answer {
                        status: None,
                        outcome: Err(error.of_kind("unsent").with(Fate::Unsent)),
                    },
                );
            } else {
                requests.spawn_local(self.clone().request(letters, is_cut.clone()));
            }
        }
        requests.join_all().await;
    }

    async fn batch(&self, waiting: &mut mpsc::UnboundedReceiver<Letter>) -> Vec<Letter> {
        let (Terms { batch, linger, .. }, mut letters) = (self.terms, Vec::new());
        waiting.recv_many(&mut letters, batch).await;
        if letters.len() < batch && !linger.is_zero() {
            let fill = async {
                while let room @ 1.. = batch - letters.len()
                    && waiting.recv_many(&mut letters, room).await > 0
                {}
            };
            let _ = timeout(linger, fill).await;
        }
        letters
    }

    async fn request(
        self: Rc<Self>,
        letters: Vec<Letter>,
        mut is_cut: tokio::sync::watch::Receiver<bool>,
    ) {
        let began = Instant::now();
        let answer = tokio::select! {
            biased;
            answer = timeout(self.terms.timeout, self.carrier.carry(&letters)) => answer.ok(),
            _ = is_cut.wait_for(|is_cut| *is_cut) => None,
        };
        self.timed_out.set(answer.is_none());
        let answer = answer.unwrap_or_else(|| {
            let error = TargetError::new(
                format!("{} did not answer in time", self.name),
                "look at its load, or raise `timeout`",
            );
            Answer { status: None, outcome: Err(error.of_kind("timeout").with(Fate::Unknown)) }
        });
        self.settle(&letters, began, answer);
    }

    fn settle(&self, letters: &[Letter], began: Instant, Answer { status, outcome }: Answer) {
        let ended = Instant::now();
        for letter in letters {
            let outcome = outcome.clone().map(|()| letter.open().record.len() as u64);
            let _ = self.told.send(Reply {
                number: letter.number,
                status,
                ..Reply::new(letter.time, began, ended, outcome)
            });
        }
    }
}
