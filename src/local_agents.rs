//! The agents of a run on this machine: one inside this process, or several processes.

use std::process::Stdio;
use std::time::Duration;

use throng_agent::{AgentOptions, Credentials, Dialer};
use throng_contentmodels::Text;
use throng_coordinator::Coordinator;
use tokio::process::Command;
use tokio::task::JoinSet;

use crate::error::CommandError;

pub const MAX_AGENTS: u32 = 256;
pub const MAX_THREADS: i64 = 256;
/// How long agents get to leave once they are dismissed, before they are killed.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(1);

pub struct LocalAgents {
    pub count: usize,
    pub threads: u32,
    /// A task for each agent, which returns a description of how that agent ended.
    tasks: JoinSet<String>,
}

impl LocalAgents {
    pub fn start(
        coordinator: &Coordinator,
        (url, token): (&str, &str),
        processes: Option<u32>,
        threads: Option<u32>,
        selectors: &[Text],
    ) -> Result<Self, CommandError> {
        let count = processes.unwrap_or(1) as usize;
        let threads = threads.unwrap_or((cores() / count as u32).max(1));
        let credentials = Credentials { token: Some(token.into()), ..Credentials::default() };
        let dialer = Dialer::new(url, &credentials).map_err(CommandError::broken)?;
        let names: Vec<String> = (1..=count).map(|number| format!("agent-{number}")).collect();
        let mut tasks = JoinSet::new();
        for (name, tags) in names.iter().cloned().zip(assign_tags(selectors, &names)) {
            let settings = AgentOptions {
                tags,
                threads,
                rejoins: false,
                ..AgentOptions::new(dialer.clone(), name)
            };
            if processes.is_none() {
                let settings =
                    AgentOptions { local_uploads: Some(coordinator.local_uploads()), ..settings };
                let serving = throng_agent::serve(settings, std::future::pending());
                tasks.spawn(async {
                    serving.await.map_or_else(|error| error.cause, |()| "the agent ended".into())
                });
                continue;
            }
            let mut child = process(&settings, url, token)
                .map_err(|error| CommandError::broken(format!("cannot start an agent: {error}")))?;
            tasks.spawn(async move {
                let status = child
                    .wait()
                    .await
                    .map_or_else(|error| error.to_string(), |status| status.to_string());
                format!("agent `{}` ended before the run began ({status})", settings.name)
            });
        }
        Ok(Self { count, threads, tasks })
    }

    pub async fn first_failure(&mut self) -> String {
        self.tasks
            .join_next()
            .await
            .and_then(Result::ok)
            .unwrap_or_else(|| "an agent crashed".into())
    }

    pub async fn finish(mut self) {
        let _ = tokio::time::timeout(SHUTDOWN_GRACE, async {
            while self.tasks.join_next().await.is_some() {}
        })
        .await;
        self.tasks.shutdown().await;
    }
}

pub fn cores() -> u32 {
    std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS as usize) as u32
}

fn process(
    settings: &AgentOptions,
    url: &str,
    token: &str,
) -> std::io::Result<tokio::process::Child> {
    Command::new(std::env::current_exe()?)
        .args(["agent", "--once", "--join", url, "--name", &settings.name])
        .args(["--threads", &settings.threads.to_string()])
        .args(settings.tags.iter().map(|tag| format!("--tag={tag}")))
        // The other THRONG_ variables are meant for a cluster's agents, so they are not passed on.
        .env_clear()
        .envs(std::env::vars_os().filter(|(name, _)| {
            name == "THRONG_LOG" || !name.as_encoded_bytes().starts_with(b"THRONG_")
        }))
        // The token goes in the environment, where other users cannot read it.
        .env("THRONG_TOKEN", token)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        // The agent gets its own process group, so that Ctrl-C reaches only this process, which
        // stops the run gracefully.
        .process_group(0)
        .kill_on_drop(true)
        .spawn()
}

/// Assigns the agent names and tags that a scenario asks for to the local agents, round robin,
/// until each of them has an agent and each agent has one. So a scenario for a cluster also runs on
/// one machine.
fn assign_tags(selectors: &[Text], agents: &[String]) -> Vec<Vec<String>> {
    let wanted: Vec<_> =
        selectors.iter().filter(|selector| !agents.iter().any(|name| name == *selector)).collect();
    let mut tags = vec![Vec::new(); agents.len()];
    for (turn, selector) in wanted.iter().cycle().take(wanted.len().max(agents.len())).enumerate() {
        tags[turn % agents.len()].push(selector.to_string());
    }
    tags
}
