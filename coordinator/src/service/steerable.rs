//! What the service keeps of a run's scenario, so that it can compile it again with other params.

use throng_scenario::{Recipe, Scenario, Sources, Timetable};

/// What it takes to compile a run's scenario again with other params.
pub(crate) struct Steerable {
    pub recipe: Recipe,
    pub connections: Vec<Connection>,
    pub credentials: Vec<String>,
    pub timetable: Timetable,
    pub switches: Vec<String>,
    pub entries: Vec<String>,
    pub sources: Sources,
}

impl Steerable {
    pub fn of(scenario: &Scenario) -> Self {
        Self {
            recipe: scenario.recipe.clone(),
            connections: connections(scenario),
            credentials: scenario.credentials(),
            timetable: scenario.timetable.clone(),
            switches: (scenario.params.iter())
                .filter(|(_, value)| value.as_bool().is_ok())
                .map(|(name, _)| name.to_string())
                .collect(),
            entries: scenario.plan.entries.iter().map(|entry| entry.name.to_string()).collect(),
            sources: scenario.sources.clone(),
        }
    }
}

/// An output's or observer's URL and options, with the latter's `within`.
pub(crate) type Connection = (String, Vec<(String, String)>, Option<i64>);

pub(crate) fn connections(scenario: &Scenario) -> Vec<Connection> {
    let outputs =
        scenario.destinations.iter().map(|to| (to.target.to_string(), to.options.clone(), None));
    let observers = scenario
        .observers
        .iter()
        .map(|o| (o.source.to_string(), o.options.clone(), Some(o.within)));
    outputs.chain(observers).collect()
}
