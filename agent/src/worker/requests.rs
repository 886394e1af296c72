//! A worker's dealings with its stores: commands go to each one's clerk, and replies wake actors.

use std::collections::BTreeSet;

use crossbeam_channel::Sender;
use throng_analysis::History;
use throng_connectors::{Clerk, Finished, Office};
use throng_contentmodels::units::MILLISECOND;
use throng_contentmodels::{Nanos, Value};
use throng_datafactories::storage::{Op, Request, Status, VIRTUAL_TIME};
use throng_engine::Engine;
use throng_proto::from_agent::Message;
use throng_proto::{Timeline, clock, pack};
use throng_scenario::Verify;

use crate::gauges::Gauges;
use crate::session::Uplink;
use crate::worker::Instruction;

const NEVER: Nanos = Nanos::MAX;
/// Unanswered commands at which a worker makes no more, when paced and when not.
const UNANSWERED: (usize, usize) = (100_000, 8192);
/// In virtual time, how far a worker may get ahead of its oldest unanswered command.
const LEAD: Nanos = 50 * MILLISECOND;

#[derive(Clone)]
pub struct Answered {
    ticket: u64,
    /// When its command was made, if that was in virtual time.
    asked_at: Option<Nanos>,
    reply: Value,
}

#[derive(Default)]
pub struct Stores {
    /// Each with its channel.
    clerks: Vec<(usize, Clerk)>,
    unanswered: usize,
    /// Those of them that were made in virtual time.
    virtual_times: BTreeSet<(Nanos, u64)>,
}

/// Whom a worker's clerks tell.
#[derive(Clone)]
pub struct Contacts {
    pub worker: usize,
    /// The clock's reading at the run's beginning.
    pub begins: Nanos,
    pub timeline: Timeline,
    pub gauges: Gauges,
    pub inbox: Sender<Instruction>,
    pub uplink: Uplink,
}

impl Contacts {
    fn office(self, channel: usize, name: &str, verify: Option<Verify>) -> Office {
        let (Self { worker, begins, timeline, gauges, inbox, uplink }, name) =
            (self, name.to_owned());
        let (warned, about) = (gauges.clone(), name.clone());
        let run = timeline.clone();
        let told = std::cell::Cell::new(0u16);
        let finish = move |finished: &mut Vec<Finished>| {
            let (mut readings, ahead) = (gauges.lock(), timeline.elapsed() - (clock() - begins));
            for done in &*finished {
                readings.meters[channel].finish(done, ahead);
                let bit = 1 << done.status as u16;
                if let Some(trouble) = (told.get() & bit == 0).then(|| trouble(done)).flatten() {
                    told.set(told.get() | bit);
                    let remarks = if done.status.is_answer() && done.status != Status::Foreign {
                        &mut readings.warnings
                    } else {
                        &mut readings.troubles
                    };
                    remarks.push(format!("output `{name}`: {trouble}"));
                }
            }
            drop(readings);
            let answered = finished.drain(..).map(|Finished { request, reply, .. }| Answered {
                ticket: request.ticket,
                asked_at: (request.due == NEVER).then_some(request.time),
                reply,
            });
            let _ = inbox.send(Instruction::Replies(answered.collect()));
        };
        Office {
            clock: Box::new(move || clock() - begins),
            verifies: verify.is_some(),
            audited: verify.map_or(0, |verify| verify.audit),
            has_load_ended: Box::new(move || run.load_has_ended()),
            evicts: verify.is_some_and(|verify| verify.evicts),
            finish: Box::new(finish),
            tell: Box::new(move |history| {
                uplink.tell(Message::History(pack(&History { worker, channel, ..history })))
            }),
            warn: Box::new(move |warning| {
                warned.lock().warnings.push(format!("output `{about}`: {warning}"))
            }),
        }
    }
}

/// What to say of a command that failed.
fn trouble(Finished { request, status, error, .. }: &Finished) -> Option<String> {
    let (op, key) = (request.op.name(), &request.key);
    Some(match (status, error) {
        _ if request.expected.has(*status) => return None,
        (_, Some(error)) => error.to_string(),
        (Status::Unsent, _) => "the store did not take commands as fast as they came, so some are unsent (they wait at most its `timeout`)".into(),
        (Status::Foreign, _) if request.op == Op::Delete => format!("`{key}` was not deleted, as its value is not known to be Throng's; delete by a write's token, or set the option `delete_any`"),
        (Status::Foreign, _) => format!("`{key}` was not written, as the value that it holds is not known to be Throng's; use other keys, or give the output `overwrite: true`"),
        _ => format!("the `{op}` of `{key}` gave `{}`, which it did not `expect`", status.name()),
    })
}

impl Stores {
    pub fn add(
        &mut self,
        channel: usize,
        mut clerk: Clerk,
        name: &str,
        verify: Option<Verify>,
        contacts: &Contacts,
    ) {
        clerk.begin(contacts.clone().office(channel, name, verify));
        self.clerks.push((channel, clerk));
    }

    pub fn is_empty(&self) -> bool {
        self.clerks.is_empty()
    }

    pub fn is_waiting(&self) -> bool {
        self.unanswered > 0
    }

    pub fn is_full(&self, paced: bool) -> bool {
        self.unanswered >= if paced { UNANSWERED.0 } else { UNANSWERED.1 }
    }

    /// The time before which actors may act.
    pub fn bound(&self) -> Nanos {
        self.virtual_times.first().map_or(NEVER, |(time, _)| time.saturating_add(LEAD))
    }

    /// Sends the engine's new commands, and tells it from when on a reply may wake an actor. `now`
    /// is the scenario time that the wall clock shows, if paced.
    pub fn ask(&mut self, engine: &mut Engine, now: Option<Nanos>, gauges: &Gauges) {
        let mut requests = engine.take_requests();
        self.unanswered += requests.len();
        if now.is_none() {
            self.virtual_times
                .extend(requests.iter().map(|request| (request.time, request.ticket)));
            requests.iter_mut().for_each(|request| request.due = NEVER);
        }
        for (channel, clerk) in &self.clerks {
            let own: Vec<Request> = match requests.iter().all(|request| request.channel == *channel)
            {
                true => std::mem::take(&mut requests),
                false => requests.extract_if(.., |request| request.channel == *channel).collect(),
            };
            if !own.is_empty() {
                gauges.lock().meters[*channel].plan(own.iter().map(|request| request.time), now);
                clerk.ask(own);
            }
        }
        let oldest = self.virtual_times.first().map(|(time, _)| *time).or(now);
        engine.note_replies_from(oldest.filter(|_| self.is_waiting()).unwrap_or(NEVER));
    }

    pub fn hear(&mut self, replies: Vec<Answered>, engine: &mut Engine, now: Nanos) {
        self.unanswered -= replies.len();
        engine.warm_up_for(replies.iter().map(|reply| reply.ticket));
        for Answered { ticket, asked_at, reply } in replies {
            asked_at.inspect(|time| _ = self.virtual_times.remove(&(*time, ticket)));
            engine.reply(
                ticket,
                asked_at.map_or(now, |time| time.saturating_add(VIRTUAL_TIME)),
                reply,
            );
        }
    }

    pub fn hurry(&self) {
        self.clerks.iter().for_each(|(_, clerk)| clerk.hurry());
    }

    pub fn close(&mut self) {
        self.clerks.iter_mut().for_each(|(_, clerk)| clerk.close());
    }

    pub fn have_closed(&self) -> bool {
        self.clerks.iter().all(|(_, clerk)| clerk.has_closed())
    }
}
