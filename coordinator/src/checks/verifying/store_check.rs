//! The verification of one output: it puts all workers' histories on one clock, has them judged, and
//! says at the end what could not be checked.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use throng_analysis::{AccessKind, History, Verifier};
use throng_contentmodels::{Nanos, Text, encode};
use throng_scenario::{Scenario, Verify};

use crate::checks::error::CheckError;
use crate::cluster::roster::ClockOffset;
use crate::results::state::SharedRunState;
use crate::run::launch::is_per_agent;

/// Fields that one output's verifier follows, unless `audit` asks for more.
const REGISTERS: usize = 10_000_000;
/// Commands that may wait to be judged.
const HELD: usize = 20_000_000;
/// The most lines in one store's file of wrong reads.
const LISTED: usize = 100_000;

/// Turns an agent's times into the coordinator's. Both count from the run's beginning.
#[derive(Clone, Copy)]
pub(super) struct AgentClock {
    /// `None` if the agent's times are taken as they are.
    pub measured: Option<ClockOffset>,
    /// The offset by which the agent was told when to begin.
    pub first_offset: Nanos,
    /// The coordinator's clock at the run's beginning.
    pub begins: Nanos,
}

impl AgentClock {
    fn corrected(self, time: Nanos) -> Nanos {
        time.saturating_sub(self.measured.map_or(0, |known| known.offset - self.first_offset))
    }

    /// The most that it may be wrong by at `time`, which is the coordinator's.
    pub fn error(self, time: Nanos) -> Nanos {
        self.measured.map_or(0, |measured| measured.error_at(self.begins.saturating_add(time)))
    }

    fn earliest(self, time: Nanos) -> Nanos {
        self.corrected(time) - self.error(self.corrected(time))
    }

    fn latest(self, time: Nanos) -> Nanos {
        self.corrected(time).saturating_add(self.error(self.corrected(time)))
    }
}

struct Worker {
    member_index: usize,
    /// It has reported every access that began before this. The greatest time means all of them.
    reported_until: Nanos,
    has_load_ended: bool,
}

pub(super) struct StoreCheck {
    pub channel: usize,
    name: Text,
    fields: Vec<Text>,
    verify: Verify,
    /// There is one verifier for all agents, or one for each if each has a store of its own.
    verifiers: Vec<Verifier>,
    most_keys: usize,
    workers: Vec<Worker>,
    judged_until: Nanos,
    /// Why commands were not judged, and why keys were not read back. Each is a clause that completes
    /// "N command(s) were not checked, as".
    judging_failures: BTreeSet<String>,
    read_back_failures: BTreeSet<String>,
    file: BufWriter<File>,
    listed: usize,
}

impl StoreCheck {
    /// Returns `None` if the output is not verified. `member_indexes` has the member of each worker.
    pub fn new(
        scenario: &Scenario,
        channel: usize,
        member_indexes: &[usize],
        out: &Path,
    ) -> std::io::Result<Option<Self>> {
        let (output, spec) = (&scenario.destinations[channel], &scenario.plan.channels[channel]);
        let Some(verify) = output.verify else { return Ok(None) };
        let last_member = member_indexes.last().filter(|_| is_per_agent(scenario, output));
        let (stores, width) =
            (last_member.map_or(1, |member_index| member_index + 1), spec.layout.width());
        let asked_for = if verify.is_audit_given { verify.audit * member_indexes.len() } else { 0 };
        let most_keys = (REGISTERS / width).max(asked_for);
        let worker = |&member_index: &usize| Worker {
            member_index,
            reported_until: Nanos::MIN,
            has_load_ended: false,
        };
        Ok(Some(Self {
            channel,
            name: spec.name.clone(),
            fields: spec.layout.fields.clone(),
            verify,
            verifiers: (0..stores).map(|_| Verifier::new(width, most_keys / stores)).collect(),
            most_keys,
            workers: member_indexes.iter().map(worker).collect(),
            judged_until: Nanos::MIN,
            judging_failures: BTreeSet::new(),
            read_back_failures: BTreeSet::new(),
            file: BufWriter::new(File::create(out.join(spec.wrong_reads_file()))?),
            listed: 0,
        }))
    }

    pub fn has_load_ended(&self) -> bool {
        self.workers.iter().all(|worker| worker.has_load_ended)
    }

    /// How long the final read-back must wait for the last write to show.
    pub fn lag(&self) -> Nanos {
        if self.verify.audit > 0 { self.verify.lag } else { 0 }
    }

    pub fn add(&mut self, mut history: History, clock: AgentClock) {
        let worker = &mut self.workers[history.worker];
        if worker.reported_until == Nanos::MAX {
            return;
        }
        // Each access is taken to last longer by all that its clock may be wrong. It cannot have
        // begun before the worker's last watermark, whatever a newer measurement of the clock says.
        for access in &mut history.accesses {
            if access.kind == AccessKind::Wrote {
                access.ended = access.ended.saturating_add(self.verify.lag);
            }
            if clock.measured.is_some() {
                let began = clock.earliest(access.began).max(worker.reported_until);
                access.move_to_shared_clock(
                    worker.member_index,
                    began,
                    clock.latest(access.ended).max(began),
                );
            }
        }
        worker.reported_until = match history.until {
            Nanos::MAX => Nanos::MAX,
            until => clock.earliest(until).max(worker.reported_until),
        };
        worker.has_load_ended |= history.load_ended.is_some();
        self.read_back_failures.extend(history.read_back_failures);
        let stores = self.verifiers.len();
        let verifier = &mut self.verifiers[worker.member_index % stores];
        verifier.evicts |= history.evicts;
        verifier.add(history.accesses);
        if self.verifiers.iter().map(Verifier::held).sum::<usize>() > HELD {
            self.stop(&format!("{HELD} commands waited for one that had not ended"));
        }
    }

    pub fn lose_agent(&mut self, member_index: usize, name: &str) {
        self.close_workers(
            |worker| worker.member_index == member_index,
            &format!("agent `{name}` was lost"),
        );
    }

    /// Stops waiting for these workers. One whose load had not ended may have made unknown writes.
    fn close_workers(&mut self, is_closed: impl Fn(&Worker) -> bool, cause: &str) {
        let stores = self.verifiers.len();
        for worker in &mut self.workers {
            if !is_closed(worker) || worker.reported_until == Nanos::MAX {
                continue;
            }
            if !worker.has_load_ended {
                self.verifiers[worker.member_index % stores]
                    .lose_writes_from(worker.reported_until);
                self.judging_failures.insert(format!("{cause} and its last writes are not known"));
            }
            self.read_back_failures.insert(cause.into());
            (worker.reported_until, worker.has_load_ended) = (Nanos::MAX, true);
        }
    }

    /// Judges nothing more, and counts what comes as unchecked.
    pub fn stop(&mut self, cause: &str) {
        self.verifiers.iter_mut().for_each(Verifier::stop);
        self.judging_failures.insert(cause.into());
        self.read_back_failures.insert(cause.into());
    }

    /// Judges all that every worker has told. `start` is the wall time of the run's beginning.
    pub fn judge(&mut self, start: Nanos, state: &SharedRunState) -> Result<(), CheckError> {
        let until =
            self.workers.iter().map(|worker| worker.reported_until).min().unwrap_or(Nanos::MAX);
        if std::mem::replace(&mut self.judged_until, until) == until {
            return Ok(());
        }
        self.verifiers.iter_mut().for_each(|verifier| verifier.advance(until));
        self.enter_totals(state);
        self.list_wrong_reads(start)
            .map_err(|error| CheckError::WriteWrongReads(self.name.to_string(), error))
    }

    /// Judges what is left, and degrades the run for whatever could not be checked.
    pub fn finish(mut self, start: Nanos, state: &SharedRunState) -> Result<(), CheckError> {
        self.close_workers(|_| true, "a worker was stopped");
        self.judge(start, state)?;
        if self.verify.audit > 0 {
            self.verifiers.iter_mut().for_each(Verifier::count_keys_not_read_back);
        }
        self.enter_totals(state);
        let left_out = [
            (
                self.verify.audit == 0,
                "writes that the scenario did not read, as `verify.audit` is 0",
            ),
            (
                self.verifiers.iter().any(|one| one.evicts),
                "whether keys are missing, as the store may evict any",
            ),
        ];
        let left_out = left_out.into_iter().filter(|(applies, _)| *applies);
        state.lock().verified.entry(self.channel).or_default().left_out =
            left_out.map(|(_, words)| words.into()).collect();
        for reason in self.reasons() {
            state.lock().degrade(format!("output `{}`: {reason}", self.name));
        }
        Ok(())
    }

    fn enter_totals(&mut self, state: &SharedRunState) {
        let mut state = state.lock();
        let loss_times = self.verifiers.iter_mut().flat_map(|one| one.loss_times.drain(..));
        state.add_lost_writes(self.channel, loss_times);
        let verified = state.verified.entry(self.channel).or_default();
        for verifier in &mut self.verifiers {
            let totals = std::mem::take(&mut verifier.totals);
            verified.whole += totals;
            verified.fresh += totals;
        }
    }

    fn list_wrong_reads(&mut self, start: Nanos) -> std::io::Result<()> {
        let reads = self.verifiers.iter_mut().flat_map(|one| std::mem::take(&mut one.wrong_reads));
        for read in reads.collect::<Vec<_>>().into_iter().take(LISTED - self.listed) {
            let mut time = Vec::new();
            encode::time(start + read.began, &mut time);
            let (time, field) = (String::from_utf8_lossy(&time), self.fields.get(read.field));
            let line = serde_json::json!({ "time": time, "wrong": read.wrong.name(), "key": read.key, "field": field });
            writeln!(self.file, "{line}")?;
            self.listed += 1;
        }
        self.file.flush()
    }

    /// A sentence for each cause of `unchecked`, with its count.
    fn reasons(&self) -> Vec<String> {
        let sum = |part: fn(&Verifier) -> u64| self.verifiers.iter().map(part).sum::<u64>();
        // When a store goes down every worker tells of it, each in slightly other words.
        let listed = |causes: &BTreeSet<String>| {
            Vec::from_iter(causes.iter().take(3).map(String::as_str)).join(", and ")
        };
        let read_back_cause = match self.read_back_failures.is_empty() {
            true => {
                "the agents' clocks were too uncertain to place the read after the write".into()
            }
            false => listed(&self.read_back_failures),
        };
        let parts = [
            (
                sum(|one| one.unchecked.keys_not_read_back),
                "written key(s) were not checked at the end",
                read_back_cause,
            ),
            (
                sum(|one| one.unchecked.commands_not_judged),
                "command(s) were not checked",
                listed(&self.judging_failures),
            ),
            (
                sum(|one| one.unchecked.keys_forgotten),
                "written key(s) were not checked to the end",
                format!(
                    "the verifier follows at most {} keys (raise `verify.audit`)",
                    self.most_keys
                ),
            ),
            (
                sum(|one| one.unchecked.doubtful_reads),
                "read(s) were not checked",
                "their keys had too many unacknowledged writes".into(),
            ),
            (
                sum(|one| one.unchecked.unordered_scans),
                "scan(s) were not checked for omitted keys",
                "the store's order is not the one that Throng knows (in PostgreSQL, give the key \
                 column `COLLATE \"C\"`)"
                    .into(),
            ),
        ];
        let parts = parts.into_iter().filter(|(count, ..)| *count > 0);
        parts.map(|(count, what, cause)| format!("{count} {what}, as {cause}")).collect()
    }
}
