//! Changes to a run that is under way: what is allowed, and when each takes effect.

use std::sync::Arc;

use throng_contentmodels::units::MILLISECOND;
use throng_contentmodels::{Nanos, Problem};
use throng_engine::{Change, Load, LoadSetting, Plan};
use throng_proto::{Amend, Pause, Resume, Timeline, amend, pack, to_agent};
use throng_scenario::Scenario;
use tokio::sync::oneshot;

use crate::launch::Member;

/// How far ahead of the wall clock a change takes effect: after all that central nets have
/// dispatched, and late enough for every agent to hear of it first.
const NOTICE: Nanos = 400 * MILLISECOND;
const PAUSE_NOTICE: Nanos = 50 * MILLISECOND;
const SCALES: std::ops::RangeInclusive<f64> = 0.0..=1e6;

pub(crate) struct Steer {
    pub run: String,
    pub wish: Wish,
    /// As it is stored.
    pub text: String,
    /// The scenario time at which it takes effect, or why it does not.
    pub reply: oneshot::Sender<Result<Nanos, String>>,
}

pub(crate) enum Wish {
    Pause,
    Resume,
    /// Of one entry, or of all that have a rate.
    Scale(Option<String>, f64),
    Switch(String, bool),
    /// The scenario with other params.
    Params(Box<Scenario>),
}

pub(crate) struct Helm {
    pub plan: Arc<Plan>,
    pub timeline: Timeline,
    pub paced: bool,
    pub settings: Vec<LoadSetting>,
}

impl Helm {
    /// The earliest time at which every member can do something together.
    pub fn soon(&self, members: &[Member], notice: Nanos) -> Nanos {
        let round_trip = members.iter().map(|member| member.round_trip).max().unwrap_or_default();
        self.timeline.elapsed().max(0) + notice + round_trip
    }

    /// Tells the members, and gives the time of the change with the central engine's part in it.
    pub fn steer(
        &mut self,
        wish: Wish,
        members: &[Member],
    ) -> Result<(Nanos, Option<Change>), String> {
        let (change, amendment) = match (wish, self.timeline.hold()) {
            (Wish::Pause, Some(_)) => return Err("the run is paused already".into()),
            (Wish::Resume, None) => return Err("the run is not paused".into()),
            (Wish::Pause, None) => {
                let at = self.soon(members, PAUSE_NOTICE);
                self.timeline.pause(at);
                members
                    .iter()
                    .for_each(|member| member.agent.tell(to_agent::Message::Pause(Pause { at })));
                return Ok((at, None));
            }
            (Wish::Resume, Some(at)) => {
                self.timeline.resume_here();
                for member in members {
                    let zero = self.timeline.zero() + member.offset;
                    member.agent.tell(to_agent::Message::Resume(Resume { zero }));
                }
                return Ok((at, None));
            }
            _ if !self.paced => {
                return Err(
                    "a `--fast` run has no common present to change at; it can only be paused"
                        .into(),
                );
            }
            (Wish::Params(scenario), _) if !self.plan.has_the_shape_of(&scenario.plan) => {
                return Err(FIXED.into());
            }
            (Wish::Params(scenario), _) => {
                let plan = Arc::new(Plan { start: self.plan.start, ..scenario.plan });
                (Change::Plan(plan), amend::Change::Recipe(pack(&scenario.recipe)))
            }
            (Wish::Scale(entry, factor), _) => {
                self.scale(entry.as_deref(), factor).map(|()| self.load())?
            }
            (Wish::Switch(entry, on), _) => {
                let entry = self.entry(&entry)?;
                self.settings[entry].on = on;
                self.load()
            }
        };
        let amend = Amend { at: self.soon(members, NOTICE), change: Some(amendment) };
        members
            .iter()
            .for_each(|member| member.agent.tell(to_agent::Message::Amend(amend.clone())));
        Ok((amend.at, Some(change)))
    }

    fn load(&self) -> (Change, amend::Change) {
        (Change::Load(self.settings.clone()), amend::Change::Settings(pack(&self.settings)))
    }

    fn entry(&self, name: &str) -> Result<usize, String> {
        let names = || self.plan.entries.iter().map(|entry| &entry.name);
        names().position(|known| known == name).ok_or_else(|| {
            let problem = Problem::unknown(Default::default(), "load entry", name, names());
            format!("{}; {}", problem.message, problem.hint.unwrap_or_default())
        })
    }

    fn scale(&mut self, name: Option<&str>, factor: f64) -> Result<(), String> {
        let chosen = name.map(|name| self.entry(name)).transpose()?;
        let is_scaled = |entry: &usize| {
            matches!(self.plan.entries[*entry].load, Load::Rate(_))
                && chosen.is_none_or(|one| one == *entry)
        };
        let entries: Vec<_> = (0..self.settings.len()).filter(is_scaled).collect();
        if !SCALES.contains(&factor) {
            return Err(format!("a factor is from 0 to {}", SCALES.end()));
        } else if entries.is_empty() {
            return Err(
                "only a load entry with a `rate` can be scaled; for a net, `set` one of its params"
                    .into(),
            );
        }
        entries.into_iter().for_each(|entry| self.settings[entry].scale = factor);
        Ok(())
    }
}

pub(crate) const FIXED: &str = "that would change what is fixed when a run starts: its outputs, observers, \
    pools, duration, counts of actors or initial tokens, or when entries begin and end";
