//! `throng agents`

use std::time::Duration;

use serde_json::json;
use throng_contentmodels::Nanos;
use throng_proto::{JoinedAgent, Nothing};

use crate::args::connection::Remote;
use crate::args::loading;
use crate::console;
use crate::error::CommandError;

const POLL: Duration = Duration::from_millis(100);

/// List the agents that have joined a coordinator
#[derive(clap::Args)]
#[command(after_help = "Example: throng agents --wait-for 3")]
pub struct Agents {
    /// First wait until the coordinator answers and so many have joined
    #[arg(long, value_name = "N")]
    wait_for: Option<usize>,
    /// How long to wait for that
    #[arg(long, value_name = "D", default_value = "60s", value_parser = loading::duration)]
    wait: Nanos,
    /// Print an array of objects
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    remote: Remote,
}

impl Agents {
    pub async fn execute(self) -> Result<(), CommandError> {
        let deadline = throng_proto::clock().saturating_add(self.wait);
        let agents = loop {
            match self.enough().await {
                Err(CommandError::Broken(_))
                    if self.wait_for.is_some() && throng_proto::clock() < deadline => {}
                listed => break listed?,
            }
            tokio::time::sleep(POLL).await;
        };
        let rows =
            agents.into_iter().map(|JoinedAgent { name, tags, workers, incarnation, joined }| {
                [
                    json!(name),
                    json!(tags),
                    json!(workers),
                    json!(incarnation),
                    json!(console::instant(joined)),
                ]
            });
        console::list(&["name", "tags", "workers", "incarnation", "joined"], rows, self.json)
    }

    async fn enough(&self) -> Result<Vec<JoinedAgent>, CommandError> {
        let agents = self.remote.client().await?.list_agents(Nothing {}).await?.into_inner().agents;
        match self.wait_for.filter(|wanted| agents.len() < *wanted) {
            Some(wanted) => Err(CommandError::broken(format!(
                "only {} of {wanted} agents have joined",
                agents.len()
            ))),
            None => Ok(agents),
        }
    }
}
