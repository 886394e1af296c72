//! The thread that judges what stores gave against what all agents wrote to them.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use bytes::Bytes;
use crossbeam_channel::Receiver;
use throng_analysis::{Deed, History, Verifier};
use throng_contentmodels::{Nanos, Text, encode};
use throng_proto::unpack;
use throng_scenario::{Scenario, Verify};

use crate::books::SharedBooks;
use crate::launch::Member;

/// Fields that one store's verifier follows, at about 100 bytes each.
const REGISTERS: usize = 10_000_000;
/// Commands that may wait to be judged, and messages for each worker that may wait to be read.
const HELD: usize = 20_000_000;
const BACKLOG: usize = 1000;
/// Lines in one store's file.
const LISTED: usize = 100_000;
/// Two machines' clocks are taken to drift from the coordinator's by one part in this many each.
const DRIFT: Nanos = 10_000;

pub(crate) enum News {
    History(Bytes),
    /// The member at this seat.
    Lost(usize),
    End,
}

struct Desk {
    channel: usize,
    name: Text,
    fields: Vec<Text>,
    verify: Verify,
    /// One for all agents, or one for each if each has a store of its own.
    verifiers: Vec<Verifier>,
    /// By worker.
    told_until: Vec<Nanos>,
    is_open: bool,
    file: BufWriter<File>,
    listed: usize,
}

pub(crate) struct Verifying {
    desks: Vec<Desk>,
    /// For each worker, its member's seat and the error of that one's clock at the beginning.
    clocks: Vec<(usize, Nanos)>,
    has_one_clock: bool,
}

impl Verifying {
    /// `None` if the scenario verifies no store.
    pub fn new(
        scenario: &Scenario,
        members: &[Member],
        out: &Path,
    ) -> std::io::Result<Option<Self>> {
        let clock = |(seat, member): (usize, &Member)| {
            let error = member.round_trip / 2;
            member.workers.clone().map(move |_| (seat, error))
        };
        let (clocks, mut desks) =
            (Vec::from_iter(members.iter().enumerate().flat_map(clock)), Vec::new());
        for (channel, (to, spec)) in
            scenario.destinations.iter().zip(&*scenario.plan.channels).enumerate()
        {
            let Some(verify) = to.verify else { continue };
            let is_per_agent = to.target.abilities().is_some_and(|store| store.is_per_agent);
            let stores = if is_per_agent { members.len() } else { 1 };
            desks.push(Desk {
                channel,
                name: spec.name.clone(),
                fields: spec.layout.fields.clone(),
                verify,
                verifiers: (0..stores)
                    .map(|_| Verifier::new(spec.layout.width(), REGISTERS / stores))
                    .collect(),
                told_until: vec![Nanos::MIN; clocks.len()],
                is_open: true,
                file: BufWriter::new(File::create(out.join(spec.wrong_reads_file()))?),
                listed: 0,
            });
        }
        Ok((!desks.is_empty()).then_some(Self { desks, clocks, has_one_clock: members.len() == 1 }))
    }

    /// `start` is the wall time of the run's beginning. An error ends the run.
    pub fn run(
        mut self,
        news: &Receiver<News>,
        start: Nanos,
        books: &SharedBooks,
    ) -> Result<(), String> {
        for next in news {
            match next {
                News::History(bytes) => self.hear(unpack(&bytes)?, start, books)?,
                News::Lost(seat) => {
                    let workers = Vec::from_iter(
                        (0..self.clocks.len()).filter(|worker| self.clocks[*worker].0 == seat),
                    );
                    for desk in &mut self.desks {
                        if workers.iter().any(|worker| desk.told_until[*worker] != Nanos::MAX) {
                            desk.give_up(
                                "an agent was lost, whose last writes are not known",
                                books,
                            );
                        }
                    }
                }
                News::End => break,
            }
            if news.len() > BACKLOG * self.clocks.len() {
                let cause = "it fell too far behind; lower the rate";
                self.desks.iter_mut().for_each(|desk| desk.give_up(cause, books));
            }
        }
        Ok(())
    }

    fn hear(&mut self, history: History, start: Nanos, books: &SharedBooks) -> Result<(), String> {
        let History { worker, channel, mut accesses, until, audit_began } = history;
        let desk = self.desks.iter_mut().find(|desk| desk.channel == channel && desk.is_open);
        let (Some(desk), Some(&(seat, error))) = (desk, self.clocks.get(worker)) else {
            return Ok(());
        };
        // Each access is taken to last longer by all that its clock may be wrong.
        let margin = |time: Nanos| if self.has_one_clock { 0 } else { error + time / DRIFT };
        for access in &mut accesses {
            let lag = if access.deed == Deed::Wrote { desk.verify.lag } else { 0 };
            if access.deed != Deed::Lapses {
                access.ended = (access.ended + margin(access.ended)).saturating_add(lag);
            }
            access.began -= margin(access.began);
        }
        desk.told_until[worker] = if until == Nanos::MAX { until } else { until - margin(until) };
        let stores = desk.verifiers.len();
        desk.verifiers[seat % stores].add(accesses);
        let until = desk.told_until.iter().copied().min().unwrap_or(Nanos::MAX);
        desk.judge(until, start, books).map_err(|error| {
            format!("output `{}`: cannot write its wrong reads: {error}", desk.name)
        })?;
        let load_ended = &mut books.lock().load_ended;
        *load_ended = audit_began.max(*load_ended);
        Ok(())
    }
}

impl Desk {
    fn judge(&mut self, until: Nanos, start: Nanos, books: &SharedBooks) -> std::io::Result<()> {
        for verifier in &mut self.verifiers {
            verifier.advance(until);
            for read in
                std::mem::take(&mut verifier.wrong_reads).into_iter().take(LISTED - self.listed)
            {
                let mut time = Vec::new();
                encode::time(start + read.began, &mut time);
                let (time, field) = (String::from_utf8_lossy(&time), self.fields.get(read.field));
                let line = serde_json::json!({ "time": time, "wrong": read.wrong.name(), "key": read.key, "field": field });
                writeln!(self.file, "{line}")?;
                self.listed += 1;
            }
            let mut books = books.lock();
            books
                .verified
                .entry(self.channel)
                .or_default()
                .add(std::mem::take(&mut verifier.totals));
            if verifier.forgotten_before.take().is_some() {
                books.warn(format!("output `{}`: past {REGISTERS} fields, those longest unwritten are checked for corruption only", self.name));
            }
        }
        if self.verifiers.iter().map(Verifier::held).sum::<usize>() > HELD {
            self.give_up(&format!("{HELD} commands waited on one that had not ended"), books);
        }
        self.file.flush()
    }

    fn give_up(&mut self, cause: &str, books: &SharedBooks) {
        if std::mem::take(&mut self.is_open) {
            self.verifiers.clear();
            books
                .lock()
                .degrade(format!("output `{}`: verification ended early, as {cause}", self.name));
        }
    }
}

/// What has been found of one store.
#[derive(Default)]
pub(crate) struct Verified {
    pub whole: throng_analysis::Verification,
    /// Since it was last stored.
    pub fresh: throng_analysis::Verification,
}

impl Verified {
    fn add(&mut self, more: throng_analysis::Verification) {
        self.whole += more;
        self.fresh += more;
    }
}
