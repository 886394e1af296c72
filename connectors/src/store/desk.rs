//! One command from beginning to end: the read that must come before it, its steps and its timeout.

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::time::Duration;

use smallvec::SmallVec;
use throng_analysis::{Access, Deed, Version};
use throng_contentmodels::{Nanos, Text, Value};
use throng_datafactories::storage::{Layout, Op, Request, Status};

use super::clerk::{Finished, Office, Timed};
use super::flights::Flight;
use super::guard::Guard;
use super::read_back::ChangedKeys;
use super::transfer::{Inbound, Outbound, Progress};
use super::{Answer, Call, Store, Terms, WRONG_TYPE};
use crate::{Fate, TargetError};

/// A command that cannot be sent takes this long to fail, so that a client does not spin.
const PAUSE: Duration = Duration::from_millis(10);

pub(crate) struct Desk<S> {
    pub store: S,
    pub terms: Terms,
    pub layout: Layout,
    pub office: Office,
    guard: Option<Guard>,
    pub changed: RefCell<ChangedKeys>,
    pub history: RefCell<Vec<Access>>,
    /// What its reads are to the verifier: the scenario's, and in the end the final read-back's.
    pub read_deed: Cell<Deed>,
    /// Commands that got no answer.
    failures: Cell<u64>,
}

fn timed_out() -> TargetError {
    let error = TargetError::new(
        "the store did not answer in time",
        "look at its load, or raise `timeout`",
    );
    error.of_kind("timeout").with(Fate::Unknown)
}

#[inline]
fn finished(request: Request, answer: Answer, timed: Timed, bytes: u64, value: Value) -> Finished {
    let status = match &answer {
        Ok(status) => *status,
        Err(error) if error.fate == Fate::Refused => Status::Refused,
        Err(error) if error.kind() == "timeout" => Status::Timeout,
        Err(_) => Status::Error,
    };
    Finished {
        status,
        error: answer.err().map(Box::new),
        timed,
        bytes,
        reply: request.reply(status, value),
        request,
    }
}

impl<S: Store> Desk<S> {
    pub fn new(
        store: S,
        terms: Terms,
        layout: Layout,
        office: Office,
        guard: Option<Guard>,
    ) -> Self {
        let changed = RefCell::new(ChangedKeys::new(office.audited));
        let (history, read_deed, failures) =
            (RefCell::default(), Cell::new(Deed::Read), Cell::new(0));
        Self { store, terms, layout, office, guard, changed, history, read_deed, failures }
    }

    /// Grows with each sign that the store may have gone down, and so may have lost data.
    #[inline]
    pub fn outages(&self) -> u64 {
        self.failures.get() + self.store.disconnections()
    }

    pub async fn perform(&self, lane: usize, mut request: Request, mut began: Nanos) -> Finished {
        let mut withheld = None;
        if self.must_read_first(&request) {
            withheld = Box::pin(self.read_first(lane, &request)).await;
            // That read is Throng's own, so it is in none of the command's times, unless it has
            // answered a delete in the store's place.
            if !matches!(withheld, Some(Ok(Status::NotFound))) {
                let now = self.now();
                request.due = request.due.saturating_add(now - began);
                began = now;
            }
        }
        let (call, progress) = (Call { lane, request: &request }, &Progress::default());
        let mut inbound = Inbound::new(&request, &self.layout, progress);
        let (size, mut read_ended) = (request.size(), None);
        let largest = self.terms.abilities.largest_value;
        let answer = match (withheld, request.op) {
            (Some(answer), _) => answer,
            _ if size > largest => Err(TargetError::new(
                format!("a value passes this store's limit of {} MiB", largest >> 20),
                "larger ones are streamed to `dir:` and `s3://`",
            )),
            (_, Op::Read) => self.read(call, began, &mut inbound, progress).await,
            (_, Op::Write | Op::Insert | Op::Update) => self.write(call, began, progress).await,
            // The rest are boxed, so that the common commands' state stays small.
            (_, Op::Scan) => Box::pin(self.scan(call, began, &mut inbound, progress)).await,
            (_, Op::Delete) => Box::pin(self.delete(call, began, progress)).await,
            (_, Op::Invalid) => {
                Box::pin(self.patiently(lane, progress, self.store.provoke(call))).await
            }
            (_, Op::ReadModifyWrite) => {
                match Box::pin(self.read(call, began, &mut inbound, progress)).await {
                    Ok(Status::Ok) => {
                        let now = *read_ended.insert(self.now());
                        Box::pin(self.write(call, now, progress)).await
                    }
                    other => other,
                }
            }
        };
        let timed = Timed { began, read_ended, ended: self.now() };
        let (bytes, value) = (size + inbound.bytes, inbound.into_value());
        let finished = finished(request, answer, timed, bytes, value);
        if finished.status == Status::Error {
            Box::pin(tokio::time::sleep(PAUSE)).await;
        }
        finished
    }

    /// Gives the digests of what it writes, if the store has taken it as [`Store::post`] says.
    #[inline]
    pub fn post(
        &self,
        lane: usize,
        tag: usize,
        request: &Request,
    ) -> Option<SmallVec<[Version; 1]>> {
        let (size, progress) = (request.size(), Progress::default());
        let mut from = Outbound::new(request, &progress);
        (size <= self.terms.abilities.largest_value
            && !self.must_read_first(request)
            && self.store.post(Call { lane, request }, tag, &mut from))
        .then_some(from.versions)
    }

    /// Ends a command that was posted, and whose reply came at `ended`.
    #[inline]
    pub fn conclude(
        &self,
        Flight { began, posted, .. }: Flight,
        ended: Nanos,
        read: &dyn Fn(&Request, &mut Inbound) -> Answer,
    ) -> Option<Finished> {
        let ((request, versions), progress) = (posted?, Progress::default());
        let mut inbound = Inbound::new(&request, &self.layout, &progress);
        let is_late = ended - began > self.terms.timeout.as_nanos() as Nanos;
        let mut answer = read(&request, &mut inbound).map_err(|error| {
            if is_late && error.fate == Fate::Unknown { timed_out() } else { error }
        });
        self.count_failure(&answer);
        if request.op == Op::Read {
            self.record_read(&request, self.read_deed.get(), (began, ended), &answer, &mut inbound);
            answer = answer.map(|status| self.unless_damaged(status, &inbound));
        } else {
            self.after_write(&request, (began, ended), &answer, versions);
        }
        let (bytes, value) = (request.size() + inbound.bytes, inbound.into_value());
        Some(finished(request, answer, Timed { began, read_ended: None, ended }, bytes, value))
    }

    /// A command that waited too long for its turn.
    pub fn shed(&self, request: Request) -> Finished {
        let (reply, now) = (request.reply(Status::Unsent, Value::Null), self.now());
        let timed = Timed { began: now, read_ended: None, ended: now };
        Finished { status: Status::Unsent, error: None, timed, bytes: 0, reply, request }
    }

    pub fn now(&self) -> Nanos {
        (self.office.clock)()
    }

    /// Reads a key back while the load goes on. It has a connection of its own, the one after the
    /// scenario's, so that no command waits behind it. One that fails is not tried again.
    pub async fn sample(&self, key: Text) {
        let (request, progress) = (Request::bare(Op::Read, key), &Progress::default());
        let (call, began) = (Call { lane: self.terms.connections, request: &request }, self.now());
        let mut found = Inbound::new(&request, &self.layout, progress);
        let answer = self.patiently(call.lane, progress, self.store.read(call, &mut found)).await;
        self.record_read(&request, Deed::ReadBack, (began, self.now()), &answer, &mut found);
        if answer.is_err() {
            self.changed.borrow_mut().note_failed_sample(self.now());
        }
    }

    #[inline]
    fn guard_of(&self, request: &Request) -> Option<&Guard> {
        self.guard.as_ref().filter(|guard| guard.applies_to(request))
    }

    /// Whether the request would destroy data that may not be ours, or the evidence of a loss.
    #[inline]
    fn must_read_first(&self, request: &Request) -> bool {
        (request.op.writes() || request.op == Op::Delete)
            && (self.guard_of(request).is_some()
                || self.changed.borrow().is_in_doubt(&request.key, self.outages()))
    }

    /// Reads the key that `request` is about to change. Gives an answer if it must not be sent.
    async fn read_first(&self, lane: usize, request: &Request) -> Option<Answer> {
        let (key, guard) = (&request.key, self.guard_of(request));
        let (read, progress) = (Request::bare(Op::Read, key.clone()), &Progress::default());
        let (call, began, outages) = (Call { lane, request: &read }, self.now(), self.outages());
        let is_in_doubt = self.changed.borrow().is_in_doubt(key, outages);
        let mut found = Inbound::new(&read, &self.layout, progress);
        let answer = self.patiently(lane, progress, self.store.read(call, &mut found)).await;
        let times = (began, self.now());
        if is_in_doubt {
            self.record_read(&read, Deed::ReadBack, times, &answer, &mut found);
        }
        if is_in_doubt && answer.is_ok() {
            self.changed.borrow_mut().note_read_back(key, outages);
        }
        match (answer, guard) {
            (Err(error), None) if error.fate == Fate::Refused => None,
            (Err(error), _) if error.kind() == WRONG_TYPE => Some(Ok(Status::Foreign)),
            (Err(error), _) => Some(Err(error.with(Fate::Failed))),
            (Ok(_), None) => None,
            (Ok(Status::NotFound), Some(_)) if request.op == Op::Delete => {
                self.record_change(request, times, &Ok(Status::NotFound), SmallVec::new());
                Some(Ok(Status::NotFound))
            }
            (Ok(Status::Ok), Some(guard)) if !found.is_ours() && !guard.is_from_this_run(key) => {
                Some(Ok(Status::Foreign))
            }
            (Ok(_), Some(guard)) => {
                guard.claim(key);
                None
            }
        }
    }

    /// Gives up once `work` has made no progress for a whole timeout.
    async fn patiently(
        &self,
        lane: usize,
        progress: &Progress,
        work: impl Future<Output = Answer>,
    ) -> Answer {
        let (mut work, mut seen) = (pin!(work), progress.get());
        let answer = loop {
            match tokio::time::timeout(self.terms.timeout, &mut work).await {
                Ok(answer) => break answer,
                Err(_) if progress.get() != seen => seen = progress.get(),
                Err(_) => {
                    self.store.abandon(lane);
                    break Err(timed_out());
                }
            }
        };
        // A store may have no room for the extra connection, and be well all the same.
        if lane < self.terms.connections {
            self.count_failure(&answer);
        }
        answer
    }

    #[inline]
    fn count_failure(&self, answer: &Answer) {
        if answer.as_ref().is_err_and(|error| error.fate != Fate::Refused) {
            self.failures.set(self.failures.get() + 1);
        }
    }

    async fn read(
        &self,
        call: Call<'_>,
        began: Nanos,
        into: &mut Inbound<'_>,
        progress: &Progress,
    ) -> Answer {
        let answer = self.patiently(call.lane, progress, self.store.read(call, into)).await;
        self.record_read(call.request, self.read_deed.get(), (began, self.now()), &answer, into);
        Ok(self.unless_damaged(answer?, into))
    }

    #[inline]
    fn unless_damaged(&self, status: Status, read: &Inbound) -> Status {
        if read.is_damaged && self.office.verifies { Status::Corrupt } else { status }
    }

    async fn scan(
        &self,
        call: Call<'_>,
        began: Nanos,
        into: &mut Inbound<'_>,
        progress: &Progress,
    ) -> Answer {
        let status = self.patiently(call.lane, progress, self.store.scan(call, into)).await?;
        self.record_scan(call.request, (began, self.now()), into);
        Ok(self.unless_damaged(status, into))
    }

    async fn write(&self, call: Call<'_>, began: Nanos, progress: &Progress) -> Answer {
        let (request, mut from) = (call.request, Outbound::new(call.request, progress));
        let answer = self.patiently(call.lane, progress, self.store.write(call, &mut from)).await;
        self.after_write(request, (began, self.now()), &answer, from.versions);
        answer
    }

    #[inline]
    fn after_write(
        &self,
        request: &Request,
        times: (Nanos, Nanos),
        answer: &Answer,
        versions: SmallVec<[Version; 1]>,
    ) {
        if let (Some(guard), true, Ok(Status::Ok)) = (&self.guard, request.op.creates(), answer) {
            guard.claim(&request.key);
        }
        self.record_change(request, times, answer, versions);
    }

    async fn delete(&self, call: Call<'_>, began: Nanos, progress: &Progress) -> Answer {
        let answer = self.patiently(call.lane, progress, self.store.delete(call)).await;
        let versions = self.same_for_each(None, Version::ABSENT);
        self.record_change(call.request, (began, self.now()), &answer, versions);
        answer
    }
}
