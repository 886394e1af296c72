//! Changes to a run that is under way: what is allowed, and when each takes effect.

use std::sync::Arc;

use throng_contentmodels::units::MILLISECOND;
use throng_contentmodels::{Nanos, Problem};
use throng_engine::{Change, Load, LoadSetting, Plan};
use throng_proto::{Amend, Pause, Resume, Timeline, amend, pack, to_agent};

use crate::cluster::change::{ChangeError, RunChange};
use crate::cluster::member::Member;

/// How far ahead of the wall clock a change takes effect: after all that central nets have
/// dispatched, and late enough for every agent to hear of it first.
const NOTICE: Nanos = 400 * MILLISECOND;
const PAUSE_NOTICE: Nanos = 50 * MILLISECOND;
const SCALES: std::ops::RangeInclusive<f64> = 0.0..=1e6;

pub(crate) struct RunControl {
    pub plan: Arc<Plan>,
    pub timeline: Timeline,
    pub paced: bool,
    pub settings: Vec<LoadSetting>,
}

impl RunControl {
    /// The earliest time at which every member can do something together.
    pub fn soon(&self, members: &[Member], notice: Nanos) -> Nanos {
        let round_trip = members.iter().map(|member| member.round_trip).max().unwrap_or_default();
        self.timeline.elapsed().max(0) + notice + round_trip
    }

    /// Sends a change to the members. Returns the scenario time at which it takes effect, and what
    /// the central engine must apply.
    pub fn steer(
        &mut self,
        requested: RunChange,
        members: &[Member],
    ) -> Result<(Nanos, Option<Change>), ChangeError> {
        let (change, amendment) = match (requested, self.timeline.hold()) {
            (RunChange::Pause, Some(_)) => return Err(ChangeError::AlreadyPaused),
            (RunChange::Resume, None) => return Err(ChangeError::NotPaused),
            (RunChange::Pause, None) => {
                let at = self.soon(members, PAUSE_NOTICE);
                self.timeline.pause(at);
                members
                    .iter()
                    .for_each(|member| member.agent.send(to_agent::Message::Pause(Pause { at })));
                return Ok((at, None));
            }
            (RunChange::Resume, Some(at)) => {
                self.timeline.resume_here();
                for member in members {
                    let zero = self.timeline.zero() + member.offset;
                    member.agent.send(to_agent::Message::Resume(Resume { zero }));
                }
                return Ok((at, None));
            }
            _ if !self.paced => {
                return Err(ChangeError::NotPaced);
            }
            (RunChange::Params(scenario), _) if !self.plan.has_the_shape_of(&scenario.plan) => {
                return Err(ChangeError::Fixed);
            }
            (RunChange::Params(scenario), _) => {
                let plan = Arc::new(Plan { start: self.plan.start, ..scenario.plan });
                (Change::Plan(plan), amend::Change::Recipe(pack(&scenario.recipe)))
            }
            (RunChange::Scale(entry, factor), _) => {
                self.scale(entry.as_deref(), factor).map(|()| self.load())?
            }
            (RunChange::Switch(entry, on), _) => {
                let entry = self.entry(&entry)?;
                self.settings[entry].on = on;
                self.load()
            }
        };
        let amend = Amend { at: self.soon(members, NOTICE), change: Some(amendment) };
        members
            .iter()
            .for_each(|member| member.agent.send(to_agent::Message::Amend(amend.clone())));
        Ok((amend.at, Some(change)))
    }

    fn load(&self) -> (Change, amend::Change) {
        (Change::Load(self.settings.clone()), amend::Change::Settings(pack(&self.settings)))
    }

    fn entry(&self, name: &str) -> Result<usize, ChangeError> {
        let names = || self.plan.entries.iter().map(|entry| &entry.name);
        names().position(|known| known == name).ok_or_else(|| {
            let problem = Problem::unknown(Default::default(), "load entry", name, names());
            ChangeError::UnknownEntry {
                message: problem.message,
                hint: problem.hint.unwrap_or_default(),
            }
        })
    }

    fn scale(&mut self, name: Option<&str>, factor: f64) -> Result<(), ChangeError> {
        let chosen = name.map(|name| self.entry(name)).transpose()?;
        let is_scaled = |entry: &usize| {
            matches!(self.plan.entries[*entry].load, Load::Rate(_))
                && chosen.is_none_or(|one| one == *entry)
        };
        let entries: Vec<_> = (0..self.settings.len()).filter(is_scaled).collect();
        if !SCALES.contains(&factor) {
            return Err(ChangeError::FactorOutOfRange { most: *SCALES.end() });
        } else if entries.is_empty() {
            return Err(ChangeError::NothingToScale);
        }
        entries.into_iter().for_each(|entry| self.settings[entry].scale = factor);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use throng_engine::Entry;

    use super::*;

    /// A run with no members and one load entry, `users`, which has a count and no rate.
    fn control(paced: bool) -> RunControl {
        let users = Entry {
            name: "users".into(),
            span: Default::default(),
            load: Load::Count(1),
            program: 0,
            first_op: 0,
            selector: None,
            begin: 0,
            window: None,
            after: None,
        };
        RunControl {
            plan: Arc::new(Plan { entries: vec![users], ..Plan::default() }),
            timeline: Timeline::new(0, throng_proto::clock()),
            paced,
            settings: vec![LoadSetting::default()],
        }
    }

    fn refusal(control: &mut RunControl, change: RunChange) -> Option<ChangeError> {
        control.steer(change, &[]).err()
    }

    #[test]
    fn a_run_pauses_and_resumes_only_in_turn() {
        let control = &mut control(false);
        assert_eq!(refusal(control, RunChange::Resume), Some(ChangeError::NotPaused));
        let (at, _) = control.steer(RunChange::Pause, &[]).unwrap();
        assert_eq!(control.timeline.hold(), Some(at));
        assert_eq!(refusal(control, RunChange::Pause), Some(ChangeError::AlreadyPaused));
        assert_eq!(refusal(control, RunChange::Resume), None);
        assert_eq!(control.timeline.hold(), None);
    }

    #[test]
    fn only_a_paced_run_can_change_its_load_and_the_change_lies_in_the_future() {
        let switch_off = || RunChange::Switch("users".into(), false);
        assert_eq!(refusal(&mut control(false), switch_off()), Some(ChangeError::NotPaced));
        let (at, change) = control(true).steer(switch_off(), &[]).unwrap();
        assert!(at >= NOTICE);
        assert!(matches!(change, Some(Change::Load(settings)) if !settings[0].on));
    }

    #[test]
    fn a_refused_change_leaves_the_load_as_it_was() {
        let control = &mut control(true);
        let mut scale =
            |entry: &str, factor| refusal(control, RunChange::Scale(Some(entry.into()), factor));
        assert_eq!(scale("users", 2.0), Some(ChangeError::NothingToScale));
        assert!(matches!(scale("users", f64::NAN), Some(ChangeError::FactorOutOfRange { .. })));
        assert!(matches!(scale("user", 2.0), Some(ChangeError::UnknownEntry { .. })));
        assert_eq!(control.settings, [LoadSetting::default()]);
    }
}
