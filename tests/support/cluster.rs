//! A coordinator on a free port of the loopback, with agents and clients, each a real process.

use std::process::Command;

use serde_json::Value;

use super::running::Running;
use super::{Ended, Folder};

/// The coordinator keeps its runs in `data/`, and each process logs to `NAME.log`.
pub struct Cluster {
    pub coordinator: Running,
    pub agents: Vec<Running>,
    pub url: String,
    /// Given to every process, as for `THRONG_TOKEN`.
    pub variables: Vec<(String, String)>,
    pub folder: Folder,
}

impl Cluster {
    /// Has so many agents of one worker, called `a0`, `a1` and so on.
    pub fn of(agents: usize, scenario: &str) -> Self {
        Self::start(Folder::with_scenario(scenario), "", &[]).with_agents(agents)
    }

    /// Has no agents yet. `arguments` are the coordinator's.
    pub fn start(folder: Folder, arguments: &str, variables: &[(&str, &str)]) -> Self {
        let mut command =
            folder.command(&format!("coordinator --listen 127.0.0.1:0 --data data {arguments}"));
        command.envs(variables.iter().copied());
        let coordinator = Running::spawn(command, folder.path("coordinator.log"));
        // In a JSON log a quote follows it.
        let url = coordinator.wait_for("listening on ").split('"').next().unwrap().into();
        let variables = variables.iter().map(|&(name, value)| (name.into(), value.into()));
        Self { coordinator, agents: Vec::new(), url, variables: variables.collect(), folder }
    }

    pub fn with_agents(mut self, count: usize) -> Self {
        let agents = (0..count).map(|number| self.agent(&format!("a{number}"), "--threads 1"));
        self.agents = agents.collect();
        self.throng(&format!("agents --wait-for {count}")).expect(0);
        self
    }

    /// Starts an agent, which may not have joined yet.
    pub fn agent(&self, name: &str, arguments: &str) -> Running {
        self.spawn(name, &format!("agent --name {name} {arguments}"))
    }

    /// Starts another coordinator at the address and with the data of one that has ended.
    pub fn restart(&mut self, arguments: &str) {
        let address = self.url.split_once("://").unwrap().1;
        let arguments = format!("coordinator --listen {address} --data data {arguments}");
        self.coordinator = self.spawn("coordinator", &arguments);
        self.coordinator.wait_for("listening on ");
    }

    /// `throng` with these arguments, told where the coordinator is.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.folder.command(arguments);
        command.env("THRONG_COORDINATOR", &self.url).envs(self.variables.iter().cloned());
        command
    }

    pub fn spawn(&self, log: &str, arguments: &str) -> Running {
        Running::spawn(self.command(arguments), self.folder.path(&format!("{log}.log")))
    }

    pub fn throng(&self, arguments: &str) -> Ended {
        self.command(arguments).output().unwrap().into()
    }

    /// The arguments that submit `scenario.yaml`.
    pub fn submission(&self, more_arguments: &str) -> String {
        format!("run scenario.yaml --coordinator {} {more_arguments}", self.url)
    }

    /// Submits `scenario.yaml`, and fetches its files to `out`.
    pub fn run(&self, more_arguments: &str) -> Ended {
        self.throng(&self.submission(&format!("--out out {more_arguments}")))
    }

    /// Submits `scenario.yaml`, and gives the run's id.
    #[track_caller]
    pub fn detach(&self, more_arguments: &str) -> String {
        let ended = self.throng(&self.submission(&format!("--detach {more_arguments}")));
        ended.expect(0).stdout.trim().into()
    }

    /// Waits until the run has ended, fetches its files to `out`, and gives its summary too.
    pub fn follow(&self, run: &str) -> (Ended, Value) {
        let ended = self.spawn("follow", &format!("follow {run} --out out")).wait();
        assert!(self.folder.path("out/summary.json").exists(), "{}", ended.stderr);
        (ended, self.folder.json("out/summary.json"))
    }

    /// What `throng agents` or `throng runs` gives.
    #[track_caller]
    pub fn list(&self, what: &str) -> Vec<Value> {
        serde_json::from_str(&self.throng(&format!("{what} --json")).expect(0).stdout).unwrap()
    }

    #[track_caller]
    pub fn status(&self, run: &str) -> String {
        let listed = self.list("runs").into_iter().find(|listed| listed["id"] == run);
        listed.unwrap()["status"].as_str().unwrap().into()
    }

    pub fn warehouse(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.folder.path("data/warehouse.sqlite")).unwrap()
    }
}

/// Sends `index` a hundred times a second, to `file:kept.jsonl` and to `url`.
pub fn counting(url: &str, seconds: u64) -> String {
    format!(
        "version: 1\nduration: {seconds}s\n\
         outputs: {{ kept: {{ to: 'file:kept.jsonl' }}, feed: {{ to: '{url}' }} }}\n\
         load: {{ users: {{ rate: 100/s, do: [emit: {{ output: kept, value: '${{index}}' }},\n  \
           emit: {{ output: feed, value: '${{index}}' }}] }} }}\n"
    )
}

/// Checks the indices that a `counting` run gave: none twice, and all that lie in no gap.
#[track_caller]
pub fn whole_but_for_gaps(found: impl IntoIterator<Item = Value>, seconds: u64, summary: &Value) {
    let mut seen = vec![false; seconds as usize * 100];
    for index in found {
        let again = std::mem::replace(&mut seen[index.as_u64().unwrap() as usize], true);
        assert!(!again, "{index} came twice: {summary}");
    }
    for (index, _) in seen.iter().enumerate().filter(|(_, seen)| !**seen) {
        let at = Some(index as f64 / 100.0);
        let covers = |gap: &Value| {
            gap["from"].as_f64() <= at && (gap["to"].is_null() || at < gap["to"].as_f64())
        };
        let gaps = summary["gaps"].as_array().unwrap();
        assert!(gaps.iter().any(covers), "{index} is missing: {summary}");
    }
}
