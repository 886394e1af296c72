//! One command from beginning to end: its steps, its timeout, and what the verifier is told of it.

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::time::Duration;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use throng_analysis::{Access, Deed, Version};
use throng_contentmodels::{Nanos, Text, Value};
use throng_datafactories::storage::{Layout, Op, Request, Status};

use super::clerk::{Finished, Office, Timed};
use super::flights::Flight;
use super::transfer::{Inbound, Outbound, Progress};
use super::{Answer, Call, Store, Terms};
use crate::{Fate, SinkError};

/// A command that cannot be sent takes this long to fail, so that a client does not spin.
const PAUSE: Duration = Duration::from_millis(10);
/// Keys that one worker remembers having written, for deletes.
const KNOWN_KEYS: usize = 1_000_000;

pub(super) struct Desk<S> {
    pub store: S,
    pub terms: Terms,
    pub layout: Layout,
    pub office: Office,
    /// The store held something at the start, so a delete must show that its key is ours.
    pub is_guarded: bool,
    /// The keys that this worker has changed, each with whether it wrote the key whole.
    pub changed: RefCell<FxHashMap<Text, bool>>,
    pub has_overflowed: Cell<bool>,
    pub history: RefCell<Vec<Access>>,
}

fn timed_out() -> SinkError {
    let error =
        SinkError::new("the store did not answer in time", "look at its load, or raise `timeout`");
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
    pub async fn perform(&self, lane: usize, request: Request, began: Nanos) -> Finished {
        let (call, progress) = (Call { lane, request: &request }, &Progress::default());
        let mut inbound = Inbound::new(&request, &self.layout, progress);
        let (size, mut read_ended) = (request.size(), None);
        let answer = match request.op {
            _ if size > self.terms.largest_value => Err(SinkError::new(
                format!(
                    "a value passes this store's limit of {} MiB",
                    self.terms.largest_value >> 20
                ),
                "larger ones are streamed to `dir:` and `s3://`",
            )),
            Op::Read => self.read(call, began, &mut inbound, progress).await,
            Op::Scan => self.scan(call, began, &mut inbound, progress).await,
            Op::Write | Op::Insert | Op::Update => self.write(call, began, progress).await,
            // The rest are boxed, so that the common commands' state stays small.
            Op::Delete => Box::pin(self.delete(call, began, progress)).await,
            Op::Invalid => Box::pin(self.patiently(lane, progress, self.store.provoke(call))).await,
            Op::ReadModifyWrite => {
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
        (size <= self.terms.largest_value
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
        if request.op == Op::Read {
            answer = answer
                .map(|status| self.after_read(&request, (began, ended), status, &mut inbound));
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

    /// Gives up once `work` has made no progress for a whole timeout.
    async fn patiently(
        &self,
        lane: usize,
        progress: &Progress,
        work: impl Future<Output = Answer>,
    ) -> Answer {
        let (mut work, mut seen) = (pin!(work), progress.get());
        loop {
            match tokio::time::timeout(self.terms.timeout, &mut work).await {
                Ok(answer) => return answer,
                Err(_) if progress.get() != seen => seen = progress.get(),
                Err(_) => break,
            }
        }
        self.store.abandon(lane);
        Err(timed_out())
    }

    fn tell(
        &self,
        key: &Text,
        deed: Deed,
        times: (Nanos, Nanos),
        first: Option<u16>,
        versions: SmallVec<[Version; 1]>,
    ) {
        if self.office.verifies {
            let ((began, ended), key, first_field) = (times, key.clone(), first.unwrap_or(0));
            self.history.borrow_mut().push(Access {
                key,
                deed,
                began,
                ended,
                first_field,
                versions,
            });
        }
    }

    fn absent(&self, field: Option<u16>) -> SmallVec<[Version; 1]> {
        smallvec![Version::ABSENT; self.layout.selected(field).len()]
    }

    async fn read(
        &self,
        call: Call<'_>,
        began: Nanos,
        into: &mut Inbound<'_>,
        progress: &Progress,
    ) -> Answer {
        let status = self.patiently(call.lane, progress, self.store.read(call, into)).await?;
        Ok(self.after_read(call.request, (began, self.now()), status, into))
    }

    #[inline]
    fn after_read(
        &self,
        request: &Request,
        times: (Nanos, Nanos),
        status: Status,
        read: &mut Inbound,
    ) -> Status {
        self.tell(
            &request.key,
            Deed::Read,
            times,
            request.read,
            std::mem::take(&mut read.versions),
        );
        self.unless_damaged(status, read)
    }

    #[inline]
    fn unless_damaged(&self, status: Status, read: &Inbound) -> Status {
        if read.damaged.is_empty() || !self.office.verifies { status } else { Status::Corrupt }
    }

    /// A scan's records are checked against themselves, and not against the history.
    async fn scan(
        &self,
        call: Call<'_>,
        began: Nanos,
        into: &mut Inbound<'_>,
        progress: &Progress,
    ) -> Answer {
        let status =
            Box::pin(self.patiently(call.lane, progress, self.store.scan(call, into))).await?;
        for (key, field, version) in &into.damaged {
            self.tell(
                key,
                Deed::Read,
                (began, self.now()),
                Some(*field as u16),
                smallvec![*version],
            );
        }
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
        times @ (began, _): (Nanos, Nanos),
        answer: &Answer,
        versions: SmallVec<[Version; 1]>,
    ) {
        self.remember(&request.key, answer, request.op.creates());
        if self.office.verifies {
            if let Some(lasts) =
                request.retention.or((self.office.evicts || self.store.evicts()).then_some(0))
            {
                // Cassandra counts whole seconds, and so may be up to one early.
                let lapses = began.saturating_add(lasts - 1_000_000_000);
                self.tell(&request.key, Deed::Lapses, (began, lapses), None, SmallVec::new());
            }
            self.tell_change(request, times, answer, request.written, versions);
        }
    }

    fn tell_change(
        &self,
        request: &Request,
        times: (Nanos, Nanos),
        answer: &Answer,
        first: Option<u16>,
        versions: SmallVec<[Version; 1]>,
    ) {
        let key = &request.key;
        match answer {
            Ok(Status::NotFound) => self.tell(key, Deed::Read, times, first, self.absent(first)),
            _ if versions.is_empty() => {}
            Ok(Status::Ok) => self.tell(key, Deed::Wrote, times, first, versions),
            // A refusal too, since a replicated store may refuse what some replicas have taken.
            Err(error) if error.fate != Fate::Failed => {
                self.tell(key, Deed::MayHaveWritten, times, first, versions)
            }
            _ => {}
        }
    }

    fn remember(&self, key: &Text, answer: &Answer, is_made: bool) {
        let room = self.office.audited.max(if self.is_guarded { KNOWN_KEYS } else { 0 });
        if room == 0 || !matches!(answer, Ok(Status::Ok)) {
            return;
        }
        let mut changed = self.changed.borrow_mut();
        if let Some(is_ours) = changed.get_mut(key) {
            *is_ours |= is_made;
        } else if changed.len() < room {
            changed.insert(key.clone(), is_made);
        } else {
            self.has_overflowed.set(true);
        }
    }

    async fn delete(&self, call: Call<'_>, began: Nanos, progress: &Progress) -> Answer {
        let request = call.request;
        if self.is_guarded
            && !request.is_vouched
            && self.changed.borrow().get(&request.key) != Some(&true)
        {
            let mut found = Inbound::new(request, &self.layout, progress);
            let read =
                self.patiently(call.lane, progress, self.store.read(call, &mut found)).await?;
            match read {
                Status::Ok if found.is_ours && found.bytes > 0 => {}
                Status::Ok => return Ok(Status::Foreign),
                _ => {
                    self.tell_change(
                        request,
                        (began, self.now()),
                        &Ok(read),
                        None,
                        SmallVec::new(),
                    );
                    return Ok(read);
                }
            }
        }
        let answer = self.patiently(call.lane, progress, self.store.delete(call)).await;
        self.remember(&request.key, &answer, false);
        self.tell_change(request, (began, self.now()), &answer, None, self.absent(None));
        answer
    }
}
