//! `throng runs`

use std::path::PathBuf;

use serde_json::json;
use throng_proto::{Run, RunsRequest};
use throng_warehouse::Warehouse;

use crate::access::Access;
use crate::{Stopped, console, loading};

/// List the runs of a warehouse or a coordinator, newest first
#[derive(clap::Args)]
#[command(after_help = "Example: throng runs --coordinator http://127.0.0.1:7070")]
pub struct Runs {
    /// Ask this coordinator, and not the warehouse
    #[arg(long, value_name = "URL", env = "THRONG_COORDINATOR")]
    coordinator: Option<String>,
    /// The SQLite file that stores the runs
    #[arg(long, value_name = "PATH", env = "THRONG_WAREHOUSE", default_value = loading::WAREHOUSE)]
    warehouse: PathBuf,
    /// The most runs to list
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// Print an array of objects
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    access: Access,
}

impl Runs {
    pub async fn execute(self) -> Result<(), Stopped> {
        let runs = match &self.coordinator {
            Some(url) => {
                self.access
                    .client(url)
                    .await?
                    .list_runs(RunsRequest { limit: self.limit })
                    .await?
                    .into_inner()
                    .runs
            }
            None if !self.warehouse.exists() => {
                let path = self.warehouse.display();
                return Err(Stopped::bad_input(format!(
                    "there is no warehouse `{path}`; pass `--warehouse` or `--coordinator`"
                )));
            }
            None => {
                let stored = Warehouse::open(&self.warehouse)
                    .and_then(|warehouse| warehouse.latest_runs(self.limit));
                stored
                    .map_err(Stopped::bad_input)?
                    .into_iter()
                    .map(throng_coordinator::listed)
                    .collect()
            }
        };
        let row = |Run { id, name, status, started, .. }| {
            [id, name, status, console::instant(started)].map(|cell| json!(cell))
        };
        console::list(["id", "name", "status", "started"], runs.into_iter().map(row), self.json)
    }
}
