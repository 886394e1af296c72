//! The thread that scores what observers read against what agents have sent.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use bytes::Bytes;
use crossbeam_channel::Receiver;
use throng_analysis::{Observations, Scorer};
use throng_contentmodels::Nanos;
use throng_contentmodels::units::SECOND;
use throng_datafactories::Envelope;
use throng_engine::Roster;
use throng_proto::{Timeline, unpack};
use throng_scenario::{Observer, Reading};

use crate::checks::drift::Drift;
use crate::checks::error::CheckError;
use crate::checks::sent_values::SentValues;
use crate::cluster::member::Member;
use crate::results::cut_short;
use crate::results::state::SharedBooks;

/// How often it decides what it can.
const ROUND: Duration = Duration::from_millis(100);
/// Records that one observer may have waiting for their match, at about 200 bytes each.
const HELD: usize = 30_000_000;
/// Messages from each agent that may wait, at four a second.
const BACKLOG: usize = 120;
/// The longest that a paced run waits, after its last send, for its last window to end.
const WINDOW_WAIT: Nanos = 60 * SECOND;
/// Lines in one observer's file.
const MISTAKES: usize = 100_000;

pub(crate) enum ScoringInput {
    /// From the member at this seat.
    Observations(usize, Bytes),
    Lost(usize),
    Stop,
}

struct Desk {
    observer: Observer,
    /// Of the member that reads for it.
    seat: usize,
    scorer: Scorer,
    found_until: Nanos,
    is_open: bool,
    /// What it would have failed to read, if the run ended now.
    unread: Option<String>,
    sent_values: SentValues,
    mistakes: BufWriter<File>,
    listed: usize,
}

pub(crate) struct Scoring {
    desks: Vec<Desk>,
    paced: bool,
    /// By seat.
    expected_until: Vec<Nanos>,
    /// By seat. It is empty for one agent, whose times are only compared with each other.
    drifts: Vec<Drift>,
    /// When the last agent was heard to have sent all.
    sent_at: Option<Nanos>,
    /// How many of the labels that were cut short the scorers have been told of.
    told_cut_short: usize,
}

/// By how much the clocks of a sender and of the observer at `seat` may differ. `errors` has each
/// seat's own.
fn clock_error(errors: &[Nanos], seat: usize) -> Nanos {
    let others = errors.iter().enumerate().filter(|(other, _)| *other != seat);
    others.map(|(_, sender)| sender + errors[seat]).max().unwrap_or(0)
}

impl Desk {
    fn abandon(&mut self) {
        self.is_open = false;
        self.scorer.abandon();
    }
}

impl Scoring {
    pub fn new(
        observers: &[Observer],
        members: &[Member],
        roster: &Roster,
        out: &Path,
        paced: bool,
    ) -> std::io::Result<Self> {
        let desk = |observer: &Observer| {
            let worker = roster.reader(observer.selector).unwrap_or(0);
            let seat =
                members.iter().position(|member| member.workers.contains(&worker)).unwrap_or(0);
            Ok(Desk {
                scorer: Scorer::new(&*observer.check, observer.within, 0),
                mistakes: BufWriter::new(File::create(out.join(observer.mistakes_file()))?),
                observer: observer.clone(),
                seat,
                found_until: Nanos::MIN,
                is_open: true,
                unread: None,
                sent_values: SentValues::new(observer),
                listed: 0,
            })
        };
        let desks = observers.iter().map(desk).collect::<std::io::Result<_>>()?;
        Ok(Self {
            desks,
            paced,
            expected_until: vec![Nanos::MIN; members.len()],
            drifts: (members.iter().filter(|_| members.len() > 1))
                .map(|member| Drift::new(member, observers.len()))
                .collect(),
            sent_at: None,
            told_cut_short: 0,
        })
    }

    /// Runs until each observer has waited out its `within`, or it is told to stop. An error ends the run.
    pub fn run(
        mut self,
        news: &Receiver<ScoringInput>,
        timeline: &Timeline,
        books: &SharedBooks,
    ) -> Result<(), CheckError> {
        while self.desks.iter().any(|desk| desk.is_open) {
            let (deadline, mut is_stopped) = (Instant::now() + ROUND, false);
            while let Some(news) = news
                .recv_deadline(deadline)
                .map_or_else(|e| e.is_disconnected().then_some(ScoringInput::Stop), Some)
            {
                match news {
                    ScoringInput::Observations(seat, bytes) => {
                        self.hear(seat, unpack(&bytes).map_err(CheckError::BadMessage)?, books)
                    }
                    ScoringInput::Lost(seat) => self.lose(seat, books),
                    ScoringInput::Stop => is_stopped = true,
                }
                // A channel gives what it has even after the deadline.
                if is_stopped || Instant::now() > deadline {
                    break;
                }
            }
            self.tell_cut_short(books);
            self.allow_for_clocks(books);
            self.decide(timeline, books)?;
            if news.len() > BACKLOG * self.expected_until.len() {
                return Err(CheckError::ScorerBehind);
            }
            if is_stopped {
                self.desks.iter_mut().filter(|desk| desk.is_open).for_each(Desk::abandon);
                return self.decide(timeline, books);
            }
        }
        Ok(())
    }

    /// An agent reports these before it says that it has sent all, so they are known in time.
    fn tell_cut_short(&mut self, books: &SharedBooks) {
        let books = books.lock();
        let labels = &books.ledger.totals.tally.cut_short;
        if self.desks.iter().any(|desk| desk.observer.expects_labels) {
            for label in &labels[self.told_cut_short..] {
                for expectation in Envelope::open(&label.item).expectations() {
                    let desk = &mut self.desks[usize::from(expectation.observer)];
                    if cut_short::open_for(label, books.end) < desk.observer.within.max(1) {
                        let key = String::from_utf8_lossy(expectation.key);
                        desk.scorer.cut_short(&key, expectation.time);
                    }
                }
            }
        }
        self.told_cut_short = labels.len();
    }

    fn allow_for_clocks(&mut self, books: &SharedBooks) {
        let errors = Vec::from_iter(self.drifts.iter().map(Drift::error));
        for (desk, observed) in self.desks.iter_mut().zip(&mut books.lock().observed) {
            observed.clock_error = observed.clock_error.max(clock_error(&errors, desk.seat));
            desk.scorer.set_clock_error(observed.clock_error);
        }
    }

    fn hear(&mut self, seat: usize, mut observations: Observations, books: &SharedBooks) {
        self.drifts.get_mut(seat).into_iter().for_each(|drift| drift.correct(&mut observations));
        self.expected_until[seat] = self.expected_until[seat].max(observations.expected_until);
        for (desk, mut expected) in
            self.desks.iter_mut().zip(observations.expected).filter(|(desk, _)| desk.is_open)
        {
            desk.sent_values.note(&expected);
            if matches!(desk.observer.reading, Reading::Csv(_)) {
                // The spaces around a key in CSV are not read.
                expected.iter_mut().for_each(|one| one.key = one.key.trim().into());
            }
            desk.scorer.expect(expected);
        }
        for (number, findings) in observations.findings {
            let Some(desk) = self.desks.get_mut(number).filter(|desk| desk.is_open) else {
                continue;
            };
            desk.scorer.find(findings.found);
            desk.scorer.judgements.score.unreadable += findings.unreadable;
            (desk.found_until, desk.unread) = (findings.until, findings.unread);
            let (mut books, name) = (books.lock(), &desk.observer.name);
            books.observed[number].flaw = books.observed[number].flaw.take().or(findings.flaw);
            for outage in findings.outages {
                books.warn(format!("observer `{name}`: {}", outage.description));
                books.observed[number].outages.push(outage);
            }
            books.observed[number].is_impaired |= !findings.troubles.is_empty();
            findings
                .troubles
                .iter()
                .for_each(|trouble| books.degrade(format!("observer `{name}`: {trouble}")));
        }
    }

    fn lose(&mut self, seat: usize, books: &SharedBooks) {
        self.expected_until[seat] = Nanos::MAX;
        for desk in self.desks.iter_mut().filter(|desk| desk.is_open && desk.seat == seat) {
            desk.abandon();
            books.lock().degrade(format!(
                "observer `{}` was lost with its agent; its scores end there",
                desk.observer.name
            ));
        }
    }

    fn decide(&mut self, timeline: &Timeline, books: &SharedBooks) -> Result<(), CheckError> {
        let expected_until = self.expected_until.iter().copied().min().unwrap_or(Nanos::MAX);
        self.sent_at = self.sent_at.or((expected_until == Nanos::MAX).then(|| timeline.elapsed()));
        for (number, desk) in self.desks.iter_mut().enumerate() {
            let (Observer { name, within, check, .. }, scorer) = (&desk.observer, &mut desk.scorer);
            if desk.is_open {
                scorer.advance(expected_until, desk.found_until);
                // A pipeline that goes by the clock gives the last window's result only at its end.
                let window_end =
                    scorer.last_due_time().map(|end| end.saturating_sub(timeline.start));
                let last_cause = self.sent_at.map(|sent_at| {
                    let is_near =
                        |end: &Nanos| self.paced && end.saturating_sub(sent_at) <= WINDOW_WAIT;
                    window_end.filter(is_near).map_or(sent_at, |end| end.max(sent_at))
                });
                if let Some(at) =
                    last_cause.filter(|at| desk.found_until >= at.saturating_add(*within))
                {
                    desk.is_open = false;
                    scorer.finish(timeline.start.saturating_add(at));
                    let mut books = books.lock();
                    for trouble in
                        [desk.unread.take(), desk.sent_values.trouble()].into_iter().flatten()
                    {
                        books.observed[number].is_impaired = true;
                        books.degrade(format!("observer `{name}`: {trouble}"));
                    }
                }
            }
            let judgements = std::mem::take(&mut scorer.judgements);
            let mut lines =
                judgements.mistakes.iter().take(MISTAKES - desk.listed).map(|mistake| {
                    mistake.to_json(check.mistake_name(mistake.what), timeline.start)
                });
            let written = lines
                .try_for_each(|line| writeln!(desk.mistakes, "{line}"))
                .and_then(|()| desk.mistakes.flush());
            desk.listed = MISTAKES.min(desk.listed + judgements.mistakes.len());
            books.lock().observed[number].add(&judgements);
            written.map_err(|error| CheckError::WriteMistakes(name.clone(), error))?;
            if scorer.held() > HELD {
                return Err(CheckError::TooManyHeld { observer: name.clone(), limit: HELD });
            }
        }
        Ok(())
    }
}
