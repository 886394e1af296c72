//! An agent's part in scoring a run: what it has sent, and what its observers read. This outlasts
//! the sending, until the coordinator has waited for the last results.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use throng_analysis::{Findings, Sightings};
use throng_connectors::{Source, crash};
use throng_contentmodels::Nanos;
use throng_contentmodels::units::{SECOND, show};
use throng_proto::Timeline;
use throng_scenario::Observer;

use crate::observers::reader::Reader;
use crate::outputs::expectations::Expectations;

/// Dropping it ends its observers.
pub struct Watching {
    timeline: Timeline,
    observers: usize,
    pub expectations: Vec<Expectations>,
    /// Of the observers that read here, each with its number.
    findings: Vec<(usize, Arc<Mutex<Findings>>)>,
}

impl Watching {
    /// `sources` has one for each observer that reads here.
    pub fn start(
        observers: Vec<Observer>,
        sources: Vec<Option<Box<dyn Source>>>,
        timeline: Timeline,
    ) -> Self {
        let mut watching = Self {
            timeline,
            observers: observers.len(),
            expectations: Vec::new(),
            findings: Vec::new(),
        };
        for (number, (observer, source)) in observers.into_iter().zip(sources).enumerate() {
            let Some(source) = source else { continue };
            let findings = Arc::default();
            let (shared, timeline) = (Arc::downgrade(&findings), watching.timeline.clone());
            let name = format!("observer `{}`", observer.name);
            crash::spawn_as(name, move || observe(observer, source, &timeline, &shared));
            watching.findings.push((number, findings));
        }
        watching
    }

    /// What has been seen since the last call.
    pub fn news(&self, has_sent_all: bool) -> Sightings {
        let (mut expected, now) = (vec![Vec::new(); self.observers], self.timeline.elapsed());
        let promises = self.expectations.iter().map(|one| one.lock().tell(now, &mut expected));
        let promised = promises.fold(now, Nanos::min);
        let findings = self.findings.iter().map(|(number, findings)| {
            let mut findings = findings.lock().unwrap_or_else(PoisonError::into_inner);
            let (until, unread) = (findings.until, findings.unread.clone());
            let rest = Findings { until, unread, ..Findings::default() };
            (*number, std::mem::replace(&mut *findings, rest))
        });
        let expected_until = if has_sent_all { Nanos::MAX } else { promised };
        Sightings { expected, expected_until, findings: findings.collect() }
    }
}

fn observe(
    observer: Observer,
    mut source: Box<dyn Source>,
    timeline: &Timeline,
    shared: &Weak<Mutex<Findings>>,
) {
    let (patience, mut reader) = ((observer.within / 2).max(SECOND), Reader::new(observer));
    let (mut fresh, mut caught_up, mut has_complained) =
        (Findings::default(), timeline.elapsed(), false);
    loop {
        let polled =
            source.poll(&mut |message| reader.read(&message, timeline.elapsed(), &mut fresh));
        let (Some(shared), now) = (shared.upgrade(), timeline.elapsed()) else { return };
        let mut findings = shared.lock().unwrap_or_else(PoisonError::into_inner);
        findings.found.append(&mut fresh.found);
        findings.troubles.append(&mut fresh.troubles);
        findings.unreadable += std::mem::take(&mut fresh.unreadable);
        (findings.until, findings.flaw) = (now, findings.flaw.take().or(fresh.flaw.take()));
        findings.unread =
            source.unread().map(|error| error.to_string()).or_else(|| reader.unread());
        let trouble = match polled {
            Ok(true) if now - caught_up > patience => {
                format!(
                    "it has not caught up with its results for {}, so their times are its own and not the pipeline's",
                    show(patience)
                )
            }
            Ok(true) => continue,
            Ok(false) => {
                caught_up = now;
                continue;
            }
            Err(error) => error.to_string(),
        };
        findings
            .troubles
            .extend((!std::mem::replace(&mut has_complained, true)).then_some(trouble));
    }
}
