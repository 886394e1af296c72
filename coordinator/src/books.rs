//! All that is noted of a run while it goes, by the coordinator's threads together.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use throng_contentmodels::Nanos;
use throng_contentmodels::units::seconds;
use throng_datafactories::Role;
use throng_proto::RELEASE;
use throng_scenario::{Measure, Observer, Sources, Threshold};
use throng_warehouse::Sample;

use crate::gaps::Gaps;
use crate::gather::Written;
use crate::launch::Member;
use crate::ledger::{Entry, Ledger, Readings};
use crate::observed::Observed;
use crate::summary::{self, Status, Summary};
use crate::verdict;
use crate::verifying::Verified;

pub(crate) struct Books {
    pub ledger: Ledger,
    /// What the coordinator's own threads have counted since that was last entered.
    pub own: Readings,
    /// By channel: items that were planned only to keep a truth channel's numbering.
    placeholders: Vec<u64>,
    /// The member that each worker belongs to.
    owners: Vec<usize>,
    reasons: Vec<String>,
    aborted: bool,
    warnings: Vec<String>,
    pub observed: Vec<Observed>,
    /// By channel.
    pub verified: BTreeMap<usize, Verified>,
    /// When the last worker that went on to read back its writes had ended, from the beginning.
    pub load_ended: Option<Nanos>,
    pub gaps: Gaps,
    /// Each with its scenario time.
    pub changes: Vec<(Nanos, String)>,
}

#[derive(Clone)]
pub(crate) struct SharedBooks(Arc<Mutex<Books>>);

impl SharedBooks {
    pub fn new(plan: &throng_engine::Plan, members: &[Member], observers: &[Observer]) -> Self {
        let outputs: Vec<bool> =
            plan.channels.iter().map(|channel| channel.role == Role::Output).collect();
        Self(Arc::new(Mutex::new(Books {
            own: Readings::new(outputs.len()),
            placeholders: vec![0; outputs.len()],
            owners: (0..)
                .zip(members)
                .flat_map(|(seat, member)| member.workers.clone().map(move |_| seat))
                .collect(),
            ledger: Ledger::new(outputs, members.len()),
            reasons: Vec::new(),
            aborted: false,
            warnings: Vec::new(),
            observed: observers.iter().map(Observed::new).collect(),
            verified: BTreeMap::new(),
            load_ended: None,
            gaps: Gaps::default(),
            changes: Vec::new(),
        })))
    }

    pub fn lock(&self) -> MutexGuard<'_, Books> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What a summary says that does not come from the books.
pub(crate) struct Facts<'a> {
    pub run: &'a str,
    pub name: &'a str,
    pub plan: &'a throng_engine::Plan,
    pub sources: &'a Sources,
    pub thresholds: &'a [Threshold],
    pub measures: &'a [Measure],
    pub members: &'a [Member],
    pub paced: bool,
    pub wall_seconds: f64,
}

/// Of remarks that differ only in their figures or their agent, the first is kept.
fn add_unless_known(remarks: &mut Vec<String>, remark: String) {
    let gist = |remark: &str| {
        let general = remark.split(" (on agent").next().unwrap_or_default();
        general.replace(|c: char| c.is_ascii_digit() || c == '.', "")
    };
    if !remarks.iter().any(|known| gist(known) == gist(&remark)) {
        remarks.push(remark);
    }
}

impl Books {
    pub fn degrade(&mut self, reason: String) {
        add_unless_known(&mut self.reasons, reason);
    }

    pub fn warn(&mut self, warning: String) {
        add_unless_known(&mut self.warnings, warning);
    }

    pub fn abort(&mut self, reason: String) {
        self.aborted = true;
        self.degrade(reason);
    }

    pub fn add_written(&mut self, written: &Written) {
        let Written { items, delivery, service, now, .. } = written;
        self.own.meters[written.channel].deliver(items, delivery, *service, *now);
        self.placeholders[written.channel] += written.placeholders;
        for (worker, sent) in written.sent.iter().enumerate() {
            self.ledger.credit(self.owners[worker], written.channel, *sent);
        }
    }

    /// Enters what the coordinator's own threads have counted, and gives it.
    pub fn enter_own(&mut self, plan: &throng_engine::Plan) -> Entry {
        let fresh = Readings::new(self.own.meters.len());
        let mut entry = self.ledger.add_own(std::mem::replace(&mut self.own, fresh));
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

    pub fn summarise(&mut self, facts: &Facts) -> Summary {
        let gaps = self.gaps.explain(facts.plan, facts.members, &self.ledger.agents, !self.aborted);
        let (gaps, reasons): (_, Vec<_>) = gaps.into_iter().unzip();
        self.reasons.extend(reasons);
        let (Facts { plan, sources, .. }, totals) = (facts, &mut self.ledger.totals);
        for (meter, placeholders) in totals.meters.iter_mut().zip(&mut self.placeholders) {
            meter.counts.planned =
                meter.counts.planned.saturating_sub(std::mem::take(placeholders));
        }
        let channels = |outputs: bool| {
            let channels = plan
                .channels
                .iter()
                .zip(&totals.meters)
                .filter(|(c, _)| (c.role == Role::Output) == outputs);
            channels
                .map(|(channel, meter)| (channel.name.to_string(), verdict::output(meter)))
                .collect()
        };
        let implied = verdict::implied(plan, facts.thresholds, totals, &self.verified);
        let evidence = verdict::Evidence {
            totals,
            observed: &self.observed,
            verified: &self.verified,
            wall_seconds: facts.wall_seconds,
        };
        let judge = |threshold| verdict::judge(threshold, &evidence);
        let measure = |one: &Measure| (one.name.clone(), verdict::measure(one.metric, &evidence));
        let thresholds: Vec<_> = facts.thresholds.iter().chain(&implied).map(judge).collect();
        let tally = &mut totals.tally.clone();
        tally.failures.sort_by_key(|failure| failure.span);
        tally.evicted.resize(plan.pools.len(), 0);
        let starved =
            format!("{} actor(s) ended while waiting for a value from a pool", tally.starved);
        let agent = |(member, account): (&Member, &crate::ledger::Account)| summary::Agent {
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
            status: match () {
                () if self.aborted => Status::Aborted,
                () if !self.reasons.is_empty() => Status::Degraded,
                () if thresholds.iter().any(|outcome| !outcome.passed) => Status::Failed,
                () => Status::Passed,
            },
            reasons: self.reasons.iter().map(|reason| sources.redact(reason)).collect(),
            warnings: ((tally.starved > 0).then_some(starved).into_iter())
                .chain(self.warnings.clone())
                .chain(self.observed.iter().filter_map(Observed::warning))
                .map(|warning| sources.redact(&warning))
                .collect(),
            seed: plan.seed,
            start: jiff::Timestamp::from_nanosecond(plan.start.into())
                .unwrap_or_default()
                .to_string(),
            paced: facts.paced,
            reproducible: plan.is_reproducible()
                && self.reasons.is_empty()
                && self.changes.is_empty(),
            wall_seconds: facts.wall_seconds,
            firings: tally.firings,
            actors: tally.actors,
            outputs: channels(true),
            truth: channels(false),
            observers: self.observed.iter().map(|one| (one.name.clone(), one.summary())).collect(),
            verification: (self.verified.iter())
                .map(|(channel, one)| (plan.channels[*channel].name.to_string(), one.whole))
                .collect(),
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
            measures: facts.measures.iter().map(measure).collect(),
        }
    }
}
