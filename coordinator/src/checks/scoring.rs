//! The thread that scores what observers read against what agents have sent.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use bytes::Bytes;
use crossbeam_channel::Receiver;
use throng_analysis::{Judgements, Mistake, Observations, Scorer};
use throng_contentmodels::Nanos;
use throng_contentmodels::units::SECOND;
use throng_datafactories::Envelope;
use throng_engine::Roster;
use throng_proto::{RecordedPart, Timeline, unpack};
use throng_scenario::{Observer, Reading, Scenario};
use throng_sql::{Deadlines, Outcome, SqlError};

use crate::checks::drift::Drift;
use crate::checks::error::CheckError;
use crate::checks::queries::Recording;
use crate::checks::sent_values::SentValues;
use crate::cluster::member::Member;
use crate::results::cut_short;
use crate::results::observed::Observed;
use crate::results::state::SharedRunState;

/// How often it decides what it can.
const ROUND: Duration = Duration::from_millis(100);
/// Records that one observer may have waiting for their match, at about 200 bytes each.
const HELD: usize = 30_000_000;
/// Messages from each agent that may wait, at four a second.
const BACKLOG: usize = 120;
/// The longest that a paced run waits, after its last send, for its last window to end.
const WINDOW_WAIT: Nanos = 60 * SECOND;
/// The most lines in one observer's file of mistakes.
const MISTAKES: usize = 100_000;

pub(crate) enum ScoringInput {
    /// The member with this index has reported what it sent and read.
    Observations(usize, Bytes),
    Recorded(RecordedPart),
    Lost(usize),
    Stop,
}

struct ScoredObserver {
    observer: Observer,
    /// The index of the member that reads the results.
    member_index: usize,
    scorer: Scorer,
    found_until: Nanos,
    is_open: bool,
    /// What it would have failed to read, if the run ended now.
    unread: Option<String>,
    sent_values: SentValues,
    mistakes: BufWriter<File>,
    listed: usize,
    /// The time by which all results were due, once the observer has read that far.
    closed_at: Option<Nanos>,
}

pub(crate) struct Scoring {
    observers: Vec<ScoredObserver>,
    recording: Option<Recording>,
    paced: bool,
    /// Scenario time follows the clock for the whole run, so a query can say when a row is due.
    follows_clock: bool,
    has_lost_agent: bool,
    /// For each member, the time before which it has reported all that it sent.
    expected_until: Vec<Nanos>,
    /// The drift of each member's clock. It is empty if there is one agent, because that agent's
    /// times are only compared with each other.
    drifts: Vec<Drift>,
    /// When the last agent was heard to have sent all.
    sent_at: Option<Nanos>,
    /// How many of the labels that were cut short the scorers have been told of.
    cut_short_passed_on: usize,
}

/// By how much the clocks of a sender and of the observer at `member_index` may differ. `errors` has each
/// member's own.
fn clock_error(errors: &[Nanos], member_index: usize) -> Nanos {
    let others = errors.iter().enumerate().filter(|(other, _)| *other != member_index);
    others.map(|(_, sender)| sender + errors[member_index]).max().unwrap_or(0)
}

impl ScoredObserver {
    fn abandon(&mut self) {
        self.is_open = false;
        self.scorer.abandon();
    }

    /// Lists the mistakes, whose times count from `zero`, and adds the counts to the run's.
    fn enter(
        &mut self,
        number: usize,
        (judgements, zero): (&Judgements, Nanos),
        state: &SharedRunState,
    ) -> Result<(), CheckError> {
        let line = |mistake: &Mistake| {
            mistake.to_json(self.observer.check.mistake_name(mistake.what), zero)
        };
        let mut lines = judgements.mistakes.iter().take(MISTAKES - self.listed).map(line);
        let written = lines
            .try_for_each(|line| writeln!(self.mistakes, "{line}"))
            .and_then(|()| self.mistakes.flush());
        self.listed = MISTAKES.min(self.listed + judgements.mistakes.len());
        state.lock().observed[number].add(judgements);
        state.lock().breakdowns.add_judgements(number, judgements);
        written.map_err(|error| CheckError::WriteMistakes(self.observer.name.clone(), error))
    }
}

impl Scoring {
    pub fn new(
        scenario: &Scenario,
        members: &[Member],
        roster: &Roster,
        out: &Path,
        paced: bool,
    ) -> std::io::Result<Self> {
        let observers = &scenario.observers;
        let scored = |observer: &Observer| {
            let worker = roster.reader(observer.selector).unwrap_or(0);
            let member_index =
                members.iter().position(|member| member.workers.contains(&worker)).unwrap_or(0);
            Ok(ScoredObserver {
                scorer: Scorer::new(&*observer.check, observer.within, 0),
                mistakes: BufWriter::new(File::create(out.join(observer.mistakes_file()))?),
                observer: observer.clone(),
                member_index,
                found_until: Nanos::MIN,
                is_open: true,
                unread: None,
                sent_values: SentValues::new(observer),
                listed: 0,
                closed_at: None,
            })
        };
        Ok(Self {
            observers: observers.iter().map(scored).collect::<std::io::Result<_>>()?,
            recording: Recording::begin(scenario, out)?,
            paced,
            follows_clock: paced && !scenario.backfill,
            has_lost_agent: false,
            expected_until: vec![Nanos::MIN; members.len()],
            drifts: (members.iter().filter(|_| members.len() > 1))
                .map(|member| Drift::new(member, observers.len()))
                .collect(),
            sent_at: None,
            cut_short_passed_on: 0,
        })
    }

    /// Runs until each observer has waited out its `within`, or it is told to stop. An error ends the run.
    pub fn run(
        mut self,
        inputs: &Receiver<ScoringInput>,
        timeline: &Timeline,
        state: &SharedRunState,
    ) -> Result<(), CheckError> {
        while self.observers.iter().any(|scored| scored.is_open) {
            let (deadline, mut is_stopped) = (Instant::now() + ROUND, false);
            while let Some(input) = inputs
                .recv_deadline(deadline)
                .map_or_else(|e| e.is_disconnected().then_some(ScoringInput::Stop), Some)
            {
                match input {
                    ScoringInput::Observations(member_index, bytes) => {
                        self.add_observations(member_index, unpack(&bytes)?, state)
                    }
                    ScoringInput::Recorded(part) => self.add_part(&part)?,
                    ScoringInput::Lost(member_index) => self.lose(member_index, state),
                    ScoringInput::Stop => is_stopped = true,
                }
                // A channel gives what it has even after the deadline.
                if is_stopped || Instant::now() > deadline {
                    break;
                }
            }
            self.pass_on_cut_short(state);
            self.allow_for_clocks(state);
            self.decide(timeline, state)?;
            if inputs.len() > BACKLOG * self.expected_until.len() {
                return Err(CheckError::ScorerBehind);
            }
            if is_stopped {
                self.observers
                    .iter_mut()
                    .filter(|scored| scored.is_open)
                    .for_each(ScoredObserver::abandon);
                return self.decide(timeline, state);
            }
        }
        self.judge_queries(inputs, timeline, state)
    }

    fn add_part(&mut self, part: &RecordedPart) -> Result<(), CheckError> {
        let reader =
            self.observers.get(part.observer_or_channel as usize).filter(|_| part.is_found);
        match &mut self.recording {
            Some(recording) if !part.is_found || reader.is_some_and(|scored| scored.is_open) => {
                let observer = reader.map(|scored| &*scored.observer.name);
                recording.add(part, observer).map_err(CheckError::WriteRecording)
            }
            _ => Ok(()),
        }
    }

    /// Compares the recorded results with each query. This waits until every observer has closed,
    /// because nothing else is scored meanwhile.
    fn judge_queries(
        &mut self,
        inputs: &Receiver<ScoringInput>,
        timeline: &Timeline,
        state: &SharedRunState,
    ) -> Result<(), CheckError> {
        let Some(recording) = &self.recording else { return Ok(()) };
        state.lock().commands.close();
        let is_cancelled = || inputs.try_iter().any(|input| matches!(input, ScoringInput::Stop));
        let is_whole = |(scored, observed): (&ScoredObserver, &Observed)| {
            let has_read_all = scored.closed_at.is_some() && !observed.is_impaired;
            scored.observer.query.is_none() || has_read_all
        };
        if !self.has_lost_agent && self.observers.iter().zip(&state.lock().observed).all(is_whole) {
            recording.mark_complete().map_err(CheckError::WriteRecording)?;
        }
        for (number, scored) in self.observers.iter_mut().enumerate() {
            let Observer { name, query: Some(query), within, .. } = &scored.observer else {
                continue;
            };
            let Some(closed_at) = scored.closed_at.filter(|_| !self.has_lost_agent) else {
                state.lock().degrade(format!(
                    "observer `{name}` was not judged, as a lost agent took part of the recording with it"
                ));
                continue;
            };
            let deadlines = Deadlines {
                within: self
                    .follows_clock
                    .then(|| within.saturating_add(scored.scorer.longest_stall())),
                last: timeline.start.saturating_add(closed_at),
            };
            match recording.judge((&scored.observer, query), deadlines, MISTAKES, &is_cancelled) {
                Ok(Outcome { judgements, compared, left_out }) => {
                    state.lock().observed[number].compared = compared;
                    state.lock().observed[number].left_out = left_out;
                    scored.enter(number, (&judgements, 0), state)?;
                }
                Err(SqlError::Cancelled) => break,
                Err(error) => {
                    let (cause, hint) = match query.needs_order {
                        true if matches!(error, SqlError::Query { .. }) => {
                            (error.to_string(), "give the `emit` the row's key as its `key`".into())
                        }
                        _ => (error.describe(&query.sql), recording.hint(&query.sql, &error)),
                    };
                    state
                        .lock()
                        .degrade(format!("observer `{name}` was not judged: {cause}\n{hint}"));
                }
            }
        }
        Ok(())
    }

    /// An agent reports these before it says that it has sent all, so they are known in time.
    fn pass_on_cut_short(&mut self, state: &SharedRunState) {
        let state = state.lock();
        let labels = &state.ledger.totals.tally.cut_short;
        if self.observers.iter().any(|scored| scored.observer.expects_labels) {
            for label in &labels[self.cut_short_passed_on..] {
                for expectation in Envelope::open(&label.item).expectations() {
                    let scored = &mut self.observers[usize::from(expectation.observer)];
                    if cut_short::open_for(label, state.end) < scored.observer.within.max(1) {
                        let key = String::from_utf8_lossy(expectation.key);
                        scored.scorer.cut_short(&key, expectation.time);
                    }
                }
            }
        }
        self.cut_short_passed_on = labels.len();
    }

    fn allow_for_clocks(&mut self, state: &SharedRunState) {
        let errors = Vec::from_iter(self.drifts.iter().map(Drift::error));
        for (scored, observed) in self.observers.iter_mut().zip(&mut state.lock().observed) {
            observed.clock_error =
                observed.clock_error.max(clock_error(&errors, scored.member_index));
            scored.scorer.set_clock_error(observed.clock_error);
        }
    }

    fn add_observations(
        &mut self,
        member_index: usize,
        mut observations: Observations,
        state: &SharedRunState,
    ) {
        self.drifts
            .get_mut(member_index)
            .into_iter()
            .for_each(|drift| drift.correct(&mut observations));
        self.expected_until[member_index] =
            self.expected_until[member_index].max(observations.expected_until);
        for (scored, mut expected) in self
            .observers
            .iter_mut()
            .zip(observations.expected)
            .filter(|(scored, _)| scored.is_open)
        {
            observations.stalls.iter().for_each(|stall| scored.scorer.add_stall(*stall));
            scored.sent_values.note(&expected);
            if matches!(scored.observer.reading, Reading::Csv(_)) {
                // The spaces around a key in CSV are not read.
                expected.iter_mut().for_each(|one| one.key = one.key.trim().into());
            }
            scored.scorer.expect(expected);
        }
        for (number, results) in observations.results {
            let Some(scored) = self.observers.get_mut(number).filter(|scored| scored.is_open)
            else {
                continue;
            };
            results.stalls.into_iter().for_each(|stall| scored.scorer.add_stall(stall));
            scored.scorer.find(results.found);
            scored.scorer.judgements.score.unreadable += results.unreadable;
            scored.scorer.judgements.score.ignored += results.ignored;
            (scored.found_until, scored.unread) = (results.until, results.unread);
            let (mut state, name) = (state.lock(), &scored.observer.name);
            state.observed[number].first_error =
                state.observed[number].first_error.take().or(results.first_error);
            for outage in results.outages {
                state.warn(format!("observer `{name}`: {}", outage.description));
                state.observed[number].outages.push(outage);
            }
            state.observed[number].is_impaired |= !results.troubles.is_empty();
            results
                .troubles
                .iter()
                .for_each(|trouble| state.degrade(format!("observer `{name}`: {trouble}")));
        }
    }

    fn lose(&mut self, member_index: usize, state: &SharedRunState) {
        self.has_lost_agent |= self.expected_until[member_index] != Nanos::MAX;
        self.expected_until[member_index] = Nanos::MAX;
        for scored in self
            .observers
            .iter_mut()
            .filter(|scored| scored.is_open && scored.member_index == member_index)
        {
            scored.abandon();
            state.lock().degrade(format!(
                "observer `{}` was lost with its agent; its scores end there",
                scored.observer.name
            ));
        }
    }

    fn decide(&mut self, timeline: &Timeline, state: &SharedRunState) -> Result<(), CheckError> {
        let expected_until = self.expected_until.iter().copied().min().unwrap_or(Nanos::MAX);
        self.sent_at = self.sent_at.or((expected_until == Nanos::MAX).then(|| timeline.elapsed()));
        for (number, scored) in self.observers.iter_mut().enumerate() {
            let (Observer { name, within, .. }, scorer) = (&scored.observer, &mut scored.scorer);
            state.lock().observed[number].longest_stall = scorer.longest_stall();
            let within = within.saturating_add(scorer.longest_stall());
            if scored.is_open {
                scorer.advance(expected_until, scored.found_until);
                // A pipeline that goes by the clock gives the last window's result only at its end.
                let window_end =
                    scorer.last_due_time().map(|end| end.saturating_sub(timeline.start));
                let last_cause = self.sent_at.map(|sent_at| {
                    let is_near =
                        |end: &Nanos| self.paced && end.saturating_sub(sent_at) <= WINDOW_WAIT;
                    window_end.filter(is_near).map_or(sent_at, |end| end.max(sent_at))
                });
                if let Some(at) =
                    last_cause.filter(|at| scored.found_until >= at.saturating_add(within))
                {
                    scored.is_open = false;
                    scored.closed_at = Some(at.saturating_add(within));
                    scorer.finish(timeline.start.saturating_add(at));
                    let mut state = state.lock();
                    for trouble in
                        [scored.unread.take(), scored.sent_values.trouble()].into_iter().flatten()
                    {
                        state.observed[number].is_impaired = true;
                        state.degrade(format!("observer `{name}`: {trouble}"));
                    }
                }
            }
            let judgements = std::mem::take(&mut scorer.judgements);
            if scorer.held() > HELD {
                return Err(CheckError::TooManyHeld { observer: name.clone(), limit: HELD });
            }
            scored.enter(number, (&judgements, timeline.start), state)?;
        }
        Ok(())
    }
}
