//! The agents of a run on this machine: one inside this process, or several processes.

use std::process::Stdio;
use std::time::Duration;

use throng_agent::Settings;
use throng_contentmodels::Text;
use throng_coordinator::Coordinator;
use tokio::process::Command;
use tokio::task::JoinSet;

use crate::Stopped;

pub const MAX_AGENTS: i64 = 256;
pub const MAX_THREADS: i64 = 256;
/// How long agents get to leave once they are dismissed, before they are killed.
const FAREWELL: Duration = Duration::from_secs(1);

pub struct LocalAgents {
    pub count: usize,
    pub threads: u32,
    /// Each gives how its agent ended.
    lives: JoinSet<String>,
}

impl LocalAgents {
    pub fn start(
        coordinator: &Coordinator,
        token: &str,
        processes: Option<u32>,
        threads: Option<u32>,
        selectors: &[Text],
    ) -> Result<Self, Stopped> {
        let count = processes.unwrap_or(1) as usize;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = threads.unwrap_or((cores / count).clamp(1, MAX_THREADS as usize) as u32);
        let names: Vec<String> = (1..=count).map(|number| format!("agent-{number}")).collect();
        let mut lives = JoinSet::new();
        for (name, tags) in names.iter().cloned().zip(deal_tags(selectors, &names)) {
            let settings = Settings {
                join: coordinator.url().into(),
                token: token.into(),
                name,
                tags,
                threads,
                extensions: Default::default(),
                hatch: processes.is_none().then(|| coordinator.hatch()),
            };
            if processes.is_none() {
                lives.spawn(async {
                    format!("the agent ended: {:?}", throng_agent::serve(settings).await)
                });
                continue;
            }
            let mut child = process(&settings)
                .map_err(|error| Stopped::broken(format!("cannot start an agent: {error}")))?;
            lives.spawn(async move {
                let status = child
                    .wait()
                    .await
                    .map_or_else(|error| error.to_string(), |status| status.to_string());
                format!("agent `{}` ended before the run began ({status})", settings.name)
            });
        }
        Ok(Self { count, threads, lives })
    }

    pub async fn first_failure(&mut self) -> String {
        self.lives
            .join_next()
            .await
            .and_then(Result::ok)
            .unwrap_or_else(|| "an agent crashed".into())
    }

    pub async fn finish(mut self) {
        let _ = tokio::time::timeout(FAREWELL, async {
            while self.lives.join_next().await.is_some() {}
        })
        .await;
        self.lives.shutdown().await;
    }
}

fn process(settings: &Settings) -> std::io::Result<tokio::process::Child> {
    Command::new(std::env::current_exe()?)
        .args(["agent", "--join", &settings.join, "--name", &settings.name])
        .args(["--threads", &settings.threads.to_string()])
        .args(settings.tags.iter().map(|tag| format!("--tag={tag}")))
        // In the environment, where other users cannot read it.
        .env("THRONG_TOKEN", &settings.token)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        // Out of the terminal's reach, so that Ctrl-C stops the run in order.
        .process_group(0)
        .kill_on_drop(true)
        .spawn()
}

/// Deals the names that a scenario asks for to the agents as tags, in turn, until every name has
/// an agent and every agent a name. So a scenario for a cluster also runs on one machine.
fn deal_tags(selectors: &[Text], agents: &[String]) -> Vec<Vec<String>> {
    let wanted: Vec<_> =
        selectors.iter().filter(|selector| !agents.iter().any(|name| name == *selector)).collect();
    let mut tags = vec![Vec::new(); agents.len()];
    for (turn, selector) in wanted.iter().cycle().take(wanted.len().max(agents.len())).enumerate() {
        tags[turn % agents.len()].push(selector.to_string());
    }
    tags
}
