//! The state of a run: the counts, scores and reasons that the coordinator's threads share.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use throng_connectors::{Counts, Meter};
use throng_contentmodels::Nanos;
use throng_contentmodels::units::{SECOND, seconds};
use throng_datafactories::ChannelRole;
use throng_proto::RELEASE;
use throng_scenario::{Measure, Observer, Sources, Threshold, Timetable};
use throng_warehouse::Sample;

use crate::cluster::member::Member;
use crate::results::breakdowns::Breakdowns;
use crate::results::commands::Commands;
use crate::results::disruptions::DisruptionInputs;
use crate::results::gaps::Gaps;
use crate::results::ledger::{Entry, Ledger, Readings};
use crate::results::observed::Observed;
use crate::results::remarks::Remarks;
use crate::results::summary;
use crate::results::summary::Summary;
use crate::results::verified::Verified;
use crate::results::{cut_short, disruptions, phases, verdict};
use crate::run::merge::Written;

pub(crate) struct RunState {
    pub ledger: Ledger,
    /// What the coordinator's own threads have counted since that was last entered.
    pub own: Readings,
    /// The member that each worker belongs to.
    owners: Vec<usize>,
    reasons: Remarks,
    aborted: bool,
    warnings: Remarks,
    pub observed: Vec<Observed>,
    /// What the verification of each store has found, by channel.
    pub verified: BTreeMap<usize, Verified>,
    pub breakdowns: Breakdowns,
    pub commands: Commands,
    /// The clock's reading when the merged files were complete.
    pub files_written_at: Nanos,
    /// The scenario time at which `duration` ends the run.
    pub end: Nanos,
    pub gaps: Gaps,
    /// The changes that clients have made, each with its scenario time.
    pub changes: Vec<(Nanos, String)>,
}

#[derive(Clone)]
pub(crate) struct SharedRunState(Arc<Mutex<RunState>>);

impl SharedRunState {
    pub fn new(
        plan: &throng_engine::Plan,
        members: &[Member],
        observers: &[Observer],
        timetable: Timetable,
    ) -> Self {
        let outputs: Vec<bool> =
            plan.channels.iter().map(|channel| channel.role == ChannelRole::Output).collect();
        Self(Arc::new(Mutex::new(RunState {
            own: Readings::new(outputs.len()),
            owners: (0..)
                .zip(members)
                .flat_map(|(member_index, member)| {
                    member.workers.clone().map(move |_| member_index)
                })
                .collect(),
            ledger: Ledger::new(outputs, members.len()),
            reasons: Remarks::default(),
            aborted: false,
            warnings: Remarks::default(),
            observed: observers.iter().map(Observed::new).collect(),
            verified: BTreeMap::new(),
            breakdowns: Breakdowns::new(timetable, plan.channels.clone(), observers),
            commands: Commands::default(),
            files_written_at: 0,
            end: plan.end(),
            gaps: Gaps::default(),
            changes: Vec::new(),
        })))
    }

    pub fn lock(&self) -> MutexGuard<'_, RunState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What a summary says that does not come from the state.
pub(crate) struct RunFacts<'a> {
    pub run: &'a str,
    pub name: &'a str,
    pub plan: &'a throng_engine::Plan,
    pub sources: &'a Sources,
    pub thresholds: &'a [Threshold],
    pub measures: &'a [Measure],
    pub members: &'a [Member],
    pub paced: bool,
    /// It was paced from its beginning, and so was no backfill.
    pub is_in_real_time: bool,
    pub wall_seconds: f64,
}

impl RunState {
    /// How long the load took, in a run that began and ended at these readings of the clock. Closing
    /// connections and reading keys back are no part of it.
    pub fn length_of_load(&self, begins: Nanos, ended: Nanos) -> Nanos {
        let busy_until = self.ledger.agents.iter().map(|agent| agent.busy_until).max().unwrap_or(0);
        match busy_until {
            1.. if !self.aborted => busy_until.max(self.files_written_at - begins),
            _ => ended - begins,
        }
    }

    pub fn degrade(&mut self, reason: String) {
        self.reasons.add(reason);
    }

    pub fn warn(&mut self, warning: String) {
        self.warnings.add(warning);
    }

    pub fn abort(&mut self, reason: String) {
        self.aborted = true;
        self.degrade(reason);
    }

    /// Puts each lost write of a store down to the last disruption before the read that showed it.
    /// `read_times` are in real time from the beginning of the run.
    pub fn add_lost_writes(&mut self, channel: usize, losses: impl Iterator<Item = Range<Nanos>>) {
        for Range { start: written, end: read } in losses {
            let due = self.commands.due();
            let Some(last) = due.iter().rposition(|one| one.due_in_real_time <= read) else {
                continue;
            };
            // A command takes a moment to do its harm, so it can lose a write that came just after it.
            let first = due.iter().position(|one| one.due_in_real_time + SECOND >= written);
            for disruption in first.unwrap_or(last).min(last)..=last {
                *self.breakdowns.lost_writes.entry((channel, disruption)).or_default() += 1;
            }
        }
    }

    /// `start` is the scenario time at the beginning, from the Unix epoch.
    pub fn add_written(&mut self, written: &Written, start: Nanos) {
        self.breakdowns.add_written(written, start);
        let Written { items, delivery, service, now, .. } = written;
        self.own.meters[written.channel].deliver(items, delivery, *service, *now);
        for (worker, sent) in written.sent.iter().enumerate() {
            self.ledger.credit(self.owners[worker], written.channel, *sent);
        }
    }

    /// Enters what the coordinator's own threads have counted, and gives it.
    pub fn enter_own(&mut self, plan: &throng_engine::Plan) -> Entry {
        let fresh = Readings::new(self.own.meters.len());
        let mut entry = self.ledger.add_own(std::mem::replace(&mut self.own, fresh));
        self.breakdowns.enter_own(&mut entry.scores);
        let (samples, histograms) = &mut entry.scores;
        self.observed.iter_mut().for_each(|one| one.report(samples, histograms));
        for (channel, verified) in &mut self.verified {
            samples.extend(std::mem::take(&mut verified.fresh).figures().map(|(metric, count)| {
                let instance = plan.channels[*channel].name.to_string();
                Sample { resource: "verification", instance, metric, value: count as f64 }
            }));
        }
        entry
    }

    /// Says whether an outage accounts for every observed record whose fate is not known. A record
    /// that failed may be such a one too, as after HTTP's status 502.
    fn are_doubts_in_outages(&self, plan: &throng_engine::Plan, in_outages: &[Meter]) -> bool {
        let doubts = |Counts { failed, unknown, .. }: Counts| failed + unknown;
        let (mut all, mut excused) = (0, 0);
        for (channel, spec) in plan.channels.iter().enumerate() {
            if !spec.subscriptions.is_empty() {
                let unmade = self.ledger.totals.tally.failed.get(channel).copied().unwrap_or(0);
                all += doubts(self.ledger.totals.meters[channel].counts).saturating_sub(unmade);
                excused += doubts(in_outages[channel].counts);
            }
        }
        excused > 0 && excused >= all
    }

    pub fn summarise(&mut self, facts: &RunFacts) -> Summary {
        let load_ended = (facts.wall_seconds * SECOND as f64) as Nanos;
        let timetable = &self.breakdowns.timetable;
        self.reasons.all.extend(self.commands.shortfalls(&timetable.disruptions, load_ended));
        let reached = Vec::from_iter(self.ledger.agents.iter().map(|account| account.reached));
        let gaps = self.gaps.explain(facts.plan, facts.members, &reached, !self.aborted);
        let (gaps, reasons): (Vec<_>, Vec<_>) = gaps.into_iter().unzip();
        self.reasons.all.extend(reasons);
        let (RunFacts { plan, sources, .. }, totals) = (facts, &self.ledger.totals);
        let channels = |outputs: bool| {
            let channels = plan.channels.iter().enumerate();
            let channels =
                channels.filter(|(_, spec)| (spec.role == ChannelRole::Output) == outputs);
            let output = |channel: usize| summary::Output {
                planned_is_lower_bound: self.ledger.planned_is_lower_bound[channel],
                ..summary::output(&totals.meters[channel])
            };
            channels.map(|(channel, spec)| (spec.name.to_string(), output(channel))).collect()
        };
        let stores = self.verified.iter().map(|(at, one)| one.outcome(&plan.channels[*at].name));
        let outage_totals = self.breakdowns.in_outages();
        let are_doubts_excused = self.are_doubts_in_outages(plan, &outage_totals);
        let observers = self.observed.iter().map(|one| one.outcome(are_doubts_excused));
        let checks = Vec::from_iter(observers.chain(stores));
        let paced_until = facts.is_in_real_time.then(|| load_ended.min(self.end));
        let phases = phases::totals(&self.breakdowns, &self.observed, paced_until);
        let Self { breakdowns, commands, observed, verified, .. } = &*self;
        let disruptions = DisruptionInputs { breakdowns, commands, observed, verified }.summarise();
        let awaited = plan.sendings.iter().filter(|sending| sending.response.is_some());
        let awaited_channels = Vec::from_iter(awaited.map(|sending| sending.channel));
        let evidence = verdict::Evidence {
            channels: &plan.channels,
            totals,
            awaited_channels: &awaited_channels,
            checks: &checks,
            wall_seconds: facts.wall_seconds,
            phases: &phases,
            disruptions: &Vec::from_iter(disruptions.values()),
            outage_totals: &outage_totals,
            has_broken_command: self.commands.is_any_broken(),
            has_gaps: !gaps.is_empty(),
            is_aborted: self.aborted,
            reasons: &self.reasons.all,
        };
        let verdict::Verdict { status, reasons, thresholds, coverage } =
            verdict::decide(facts.thresholds, &evidence);
        let measure = |one: &Measure| (one.name.clone(), verdict::measure(&one.metric, &evidence));
        let measures = facts.measures.iter().map(measure).collect();
        let tally = &mut totals.tally.clone();
        tally.failures.sort_by_key(|failure| failure.span);
        tally.evicted.resize(plan.pools.len(), 0);
        let starved =
            format!("{} actor(s) ended while waiting for a value from a pool", tally.starved);
        let agent =
            |(member, account): (&Member, &crate::results::ledger::AgentTotals)| summary::Agent {
                name: member.name().into(),
                sent: account.sent,
                firings: account.firings,
                actors: account.actors,
            };
        let error = |failure: &throng_engine::Failure| summary::ActionError {
            at: sources.place(failure.span),
            message: sources.redact(&failure.message),
            count: failure.count,
        };
        Summary {
            version: summary::VERSION,
            run: facts.run.into(),
            name: sources.redact(facts.name),
            release: RELEASE.into(),
            status,
            reasons: reasons.iter().map(|reason| sources.redact(reason)).collect(),
            warnings: ((tally.starved > 0).then_some(starved).into_iter())
                .chain(self.warnings.all.clone())
                .chain(disruptions::warnings(&disruptions))
                .map(|warning| sources.redact(&warning))
                .collect(),
            seed: plan.seed,
            start: jiff::Timestamp::from_nanosecond(plan.start.into())
                .unwrap_or_default()
                .to_string(),
            paced: facts.paced,
            reproducible: plan.is_reproducible()
                && self.reasons.all.is_empty()
                && self.changes.is_empty()
                && disruptions.is_empty(),
            wall_seconds: facts.wall_seconds,
            firings: tally.firings,
            actors: tally.actors,
            outputs: channels(true),
            truth: channels(false),
            observers: self.observed.iter().map(|one| (one.name.clone(), one.summary())).collect(),
            verification: (self.verified.iter())
                .map(|(channel, one)| (plan.channels[*channel].name.to_string(), one.whole))
                .collect(),
            phases: phases::summarise(&self.breakdowns, &phases),
            disruptions,
            meters: totals.meters.clone(),
            pools: plan
                .pools
                .iter()
                .zip(&tally.evicted)
                .map(|(pool, &evicted)| (pool.name.to_string(), summary::Pool { evicted }))
                .collect(),
            errors: tally.failures.iter().map(error).collect(),
            agents: facts.members.iter().zip(&self.ledger.agents).map(agent).collect(),
            gaps,
            changes: (self.changes.iter())
                .map(|(at, change)| summary::Change { at: seconds(*at), change: change.clone() })
                .collect(),
            thresholds,
            coverage,
            cut_short: cut_short::lines(&tally.cut_short, plan),
            measures,
        }
    }
}
