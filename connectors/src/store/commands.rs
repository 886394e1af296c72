//! One command from beginning to end: the read that must come before it, its steps and its timeout.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use smallvec::SmallVec;
use throng_analysis::{Access, AccessKind, Version};
use throng_contentmodels::{Nanos, Text};
use throng_datafactories::storage::{Layout, Op, Request, Status};

use super::guard::Guard;
use super::interface::{Answer, Call, Store, WRONG_TYPE};
use super::options::{ReadBackOptions, StoreOptions};
use super::read_back::ChangedKeys;
use super::response::{response, status_of};
use super::transfer::{Inbound, Outbound, Progress};
use crate::driver::{Context, Slot, with_timeout};
use crate::{Fate, Response, TargetError};

/// A command that cannot be sent takes this long to fail, so that its actor does not spin.
const PAUSE: Duration = Duration::from_millis(10);

pub(super) struct CommandRunner<S> {
    pub store: S,
    pub options: StoreOptions,
    pub layout: Layout,
    pub context: Context,
    /// `None` if the store's reads are not checked.
    pub read_back: Option<ReadBackOptions>,
    guard: Option<Guard>,
    pub changed: RefCell<ChangedKeys>,
    /// The accesses that have not been reported yet.
    pub history: RefCell<Vec<Access>>,
    /// What its reads are to the verifier: the scenario's, and in the end the final read-back's.
    pub read_kind: Cell<AccessKind>,
    /// How many commands have got no answer.
    failures: Cell<u64>,
}

impl<S: Store> CommandRunner<S> {
    pub fn new(
        store: S,
        options: StoreOptions,
        layout: Layout,
        context: Context,
        read_back: Option<ReadBackOptions>,
        guard: Option<Guard>,
    ) -> Self {
        Self {
            store,
            options,
            layout,
            context,
            read_back,
            guard,
            changed: RefCell::new(ChangedKeys::new(read_back.map_or(0, |own| own.most_keys))),
            history: RefCell::default(),
            read_kind: Cell::new(AccessKind::Read),
            failures: Cell::new(0),
        }
    }

    /// Grows with each sign that the store may have gone down, and so may have lost data.
    #[inline]
    pub fn outages(&self) -> u64 {
        self.failures.get() + self.store.disconnections()
    }

    /// Runs a command that was started at `began`, on the connection numbered `connection_index`.
    pub async fn run(
        &self,
        connection_index: usize,
        request: &Request,
        mut began: Nanos,
    ) -> Response {
        let mut withheld = None;
        let mut overhead = 0;
        if self.must_read_first(request) {
            withheld = Box::pin(self.read_first(connection_index, request)).await;
            // That read is Throng's own, so it is in none of the command's times, unless it has
            // answered a delete in the store's place.
            if !matches!(withheld, Some(Ok(Status::NotFound))) {
                overhead = self.now() - began;
                began += overhead;
            }
        }
        let call = Call { connection_index, request };
        let progress = &Progress::default();
        let mut inbound = Inbound::new(request, &self.layout, progress);
        let (size, mut read_ended) = (request.size(), None);
        let largest = self.options.abilities.largest_value;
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
                Box::pin(self.step(connection_index, progress, self.store.provoke(call))).await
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
        let ended = self.now();
        if status_of(&answer) == Status::Error {
            Box::pin(tokio::time::sleep(PAUSE)).await;
        }
        let halves = read_ended.map(|middle| {
            [("first_half_service", middle - began), ("second_half_service", ended - middle)]
        });
        Response {
            times: Some((began, ended)),
            overhead,
            steps: halves.map(Vec::from).unwrap_or_default(),
            ..response(request, answer, size + inbound.bytes, inbound.into_value())
        }
    }

    /// Gives the digests of what the command writes, if the store has taken it into its pipeline.
    #[inline]
    pub fn start_pipelined(&self, slot: Slot, request: &Request) -> Option<SmallVec<[Version; 1]>> {
        let progress = Progress::default();
        let mut from = Outbound::new(request, &progress);
        let call = Call { connection_index: slot.connection, request };
        (request.size() <= self.options.abilities.largest_value
            && !self.must_read_first(request)
            && self.store.start_pipelined(call, slot.tag, &mut from))
        .then_some(from.versions)
    }

    /// Ends a pipelined command. `read` decodes the store's reply.
    #[inline]
    pub fn end_pipelined(
        &self,
        request: &Request,
        versions: SmallVec<[Version; 1]>,
        (began, ended): (Nanos, Nanos),
        read: &dyn Fn(&Request, &mut Inbound) -> Answer,
    ) -> Response {
        let progress = Progress::default();
        let mut inbound = Inbound::new(request, &self.layout, &progress);
        let mut answer = read(request, &mut inbound).map_err(|error| {
            let is_late = ended - began > self.options.timeout.as_nanos() as Nanos;
            if is_late && error.fate == Fate::Unknown {
                TargetError::timeout("the store")
            } else {
                error
            }
        });
        self.count_failure(&answer);
        if request.op == Op::Read {
            self.record_read(request, self.read_kind.get(), (began, ended), &answer, &mut inbound);
            answer = answer.map(|status| self.unless_damaged(status, &inbound));
        } else {
            self.after_write(request, (began, ended), &answer, versions);
        }
        response(request, answer, request.size() + inbound.bytes, inbound.into_value())
    }

    pub fn now(&self) -> Nanos {
        self.context.now()
    }

    /// Reads a key back while the load goes on. It has a connection of its own, the one after the
    /// scenario's, so that no command waits behind it. One that fails is not tried again.
    pub async fn sample(&self, key: Text) {
        let (request, progress) = (Request::bare(Op::Read, key), &Progress::default());
        let (call, began) =
            (Call { connection_index: self.options.connections, request: &request }, self.now());
        let mut found = Inbound::new(&request, &self.layout, progress);
        let answer =
            self.step(call.connection_index, progress, self.store.read(call, &mut found)).await;
        self.record_read(&request, AccessKind::ReadBack, (began, self.now()), &answer, &mut found);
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
    async fn read_first(&self, connection_index: usize, request: &Request) -> Option<Answer> {
        let (key, guard) = (&request.key, self.guard_of(request));
        let (read, progress) = (Request::bare(Op::Read, key.clone()), &Progress::default());
        let (call, began, outages) =
            (Call { connection_index, request: &read }, self.now(), self.outages());
        let is_in_doubt = self.changed.borrow().is_in_doubt(key, outages);
        let mut found = Inbound::new(&read, &self.layout, progress);
        let answer = self.step(connection_index, progress, self.store.read(call, &mut found)).await;
        let times = (began, self.now());
        if is_in_doubt {
            self.record_read(&read, AccessKind::ReadBack, times, &answer, &mut found);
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

    /// Runs one step of a command, and gives up once it has made no progress for a whole time-out.
    async fn step(
        &self,
        connection_index: usize,
        progress: &Progress,
        work: impl Future<Output = Answer>,
    ) -> Answer {
        let answer =
            with_timeout(self.options.timeout, progress, work).await.unwrap_or_else(|| {
                self.store.abandon(connection_index);
                Err(TargetError::timeout("the store"))
            });
        // A store may have no room for the extra connection, and be well all the same.
        if connection_index < self.options.connections {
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
        let answer = self.step(call.connection_index, progress, self.store.read(call, into)).await;
        self.record_read(call.request, self.read_kind.get(), (began, self.now()), &answer, into);
        Ok(self.unless_damaged(answer?, into))
    }

    #[inline]
    fn unless_damaged(&self, status: Status, read: &Inbound) -> Status {
        if read.is_damaged && self.read_back.is_some() { Status::Corrupt } else { status }
    }

    async fn scan(
        &self,
        call: Call<'_>,
        began: Nanos,
        into: &mut Inbound<'_>,
        progress: &Progress,
    ) -> Answer {
        let status =
            self.step(call.connection_index, progress, self.store.scan(call, into)).await?;
        self.record_scan(call.request, (began, self.now()), into);
        Ok(self.unless_damaged(status, into))
    }

    async fn write(&self, call: Call<'_>, began: Nanos, progress: &Progress) -> Answer {
        let (request, mut from) = (call.request, Outbound::new(call.request, progress));
        let answer =
            self.step(call.connection_index, progress, self.store.write(call, &mut from)).await;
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
        let answer = self.step(call.connection_index, progress, self.store.delete(call)).await;
        let versions = self.same_for_each(None, Version::ABSENT);
        self.record_change(call.request, (began, self.now()), &answer, versions);
        answer
    }
}
