//! The arguments that say which scenario to load, and how to change it.

use throng_contentmodels::{Nanos, units};
use throng_scenario::{Extensions, Overrides, Scenario};

use crate::{Stopped, console};

#[derive(clap::Args)]
pub struct ScenarioArgs {
    /// A scenario file, or builtin:NAME
    scenario: String,
    /// The seed of every random draw
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How long it runs, as in 30s or 5m
    #[arg(long, value_name = "D", value_parser = duration)]
    duration: Option<Nanos>,
    /// Overrides a param
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// Sends an output elsewhere
    #[arg(long, value_name = "OUTPUT=URL", value_parser = assignment)]
    to: Vec<(String, String)>,
}

impl ScenarioArgs {
    pub fn load(self) -> Result<Scenario, Stopped> {
        let Self { scenario, seed, duration, set, to } = self;
        // Small enough to survive a JSON reader that has only floats.
        let spare_seed = rand::random::<u64>() >> 16;
        Scenario::load(
            &scenario,
            Overrides { seed, spare_seed, duration, set, to },
            &Extensions::default(),
        )
        .map_err(|error| Stopped::BadInput(error.render(console::coloured())))
    }
}

fn duration(text: &str) -> Result<Nanos, &'static str> {
    units::duration(text)
        .filter(|nanos| *nanos >= 0)
        .ok_or("write a number and a unit, as in 250ms, 30s, 5m, 1h or 7d")
}

pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.into(), value.into()))
        .ok_or("write it as NAME=VALUE")
}
