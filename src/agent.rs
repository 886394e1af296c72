//! `throng agent`, which `throng run --agents` starts.

use throng_agent::Settings;

use crate::Stopped;
use crate::local_agents::MAX_THREADS;

/// Make traffic for a coordinator
#[derive(clap::Args)]
pub struct Agent {
    /// The coordinator's URL
    #[arg(long, value_name = "URL")]
    join: String,
    /// A name that no other agent of the coordinator has
    #[arg(long, default_value = "agent")]
    name: String,
    /// A further name that scenarios can ask for
    #[arg(long)]
    tag: Vec<String>,
    /// How many workers to run
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=MAX_THREADS))]
    threads: u32,
}

impl Agent {
    pub async fn execute(self) -> Result<(), Stopped> {
        let Self { join, name, tag: tags, threads } = self;
        let token = std::env::var("THRONG_TOKEN")
            .map_err(|_| Stopped::bad_input("set THRONG_TOKEN to the coordinator's token"))?;
        let settings = Settings {
            join,
            token,
            name: name.clone(),
            tags,
            threads,
            extensions: Default::default(),
            hatch: None,
        };
        throng_agent::serve(settings)
            .await
            .map_err(|error| Stopped::broken(format!("agent `{name}`: {error}")))
    }
}
