//! The steps of an experiment's set-up, of each trial, and of its tear-down.

mod deployer;
mod load;
mod trial_run;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use throng_contentmodels::{Compiler, Problem, Syntax, Value};

pub use self::trial_run::TrialRun;
use crate::definition::command::{CommandReader, CommandSpec};
use crate::definition::design::{Design, at, entries};
use crate::definition::factors::{FactorValues, spelled};
use crate::definition::platform::Platform;
use crate::folder::{FAILURE, Folder};
use crate::schedule::Trial;
use crate::steps::kubernetes;
use crate::steps::step::{Command, ProcessRole, Script, Step, words};

const COMMAND_TIME: Duration = Duration::from_secs(600);
/// Monitors get this environment, so that they write times and numbers in the same way on every
/// machine.
const MONITOR_ENV: [(&str, &str); 3] = [("LC_ALL", "C"), ("TZ", "UTC"), ("S_TIME_FORMAT", "ISO")];

pub struct Procedure {
    pub design: Design,
    pub folder: Folder,
    /// This program, the folder that it was started in, and its `--warehouse`.
    pub throng: String,
    pub current: PathBuf,
    pub warehouse: String,
    /// The names of the scenario's params, and of the metrics to take.
    pub params: Vec<String>,
    pub metrics: Vec<String>,
    /// The flags and names of `set` and `to` whose values the scenario uses as secrets.
    pub literal_secrets: BTreeSet<(&'static str, String)>,
}

/// Evaluates the experiment's file for one trial or, for the set-up and the tear-down, with only
/// the constant factors known.
struct Scope<'a, 'c> {
    procedure: &'a Procedure,
    compiler: &'a mut Compiler<'c>,
    reader: CommandReader<'a>,
    /// The values of the factors that vary.
    setting: FactorValues,
    env: Vec<(String, String)>,
    logs: PathBuf,
}

impl Procedure {
    fn scope<'a, 'c>(
        &'a self,
        compiler: &'a mut Compiler<'c>,
        root: &'a Syntax,
        trial: Option<Trial>,
    ) -> Result<Scope<'a, 'c>, Problem> {
        let Design { factors, platform, .. } = &self.design;
        let folder = &self.folder;
        let host = platform.host(&folder.deployment());
        let mut setting = FactorValues::new();
        let mut env = vec![
            ("TARGET_HOST".into(), host.clone()),
            ("EXPERIMENT_OUT".into(), folder.path.display().to_string()),
        ];
        compiler
            .params
            .extend(factors.constants.iter().cloned().chain([("host".into(), Value::text(host))]));
        if let Some(Trial { number, point, rung, seed }) = trial {
            setting = factors.bind(compiler, factors.chosen(point, rung))?;
            let out = Value::text(folder.of_trial(number).to_string_lossy());
            let facts = [
                ("number", Value::Int(number as i64)),
                ("seed", Value::Int(seed as i64)),
                ("out", out),
            ];
            env.extend(facts.iter().map(|(name, value)| {
                (format!("TRIAL_{}", name.to_uppercase()), value.to_string())
            }));
            compiler.params.insert(
                "trial".into(),
                Value::record(facts.map(|(name, value)| (name.into(), value)).into()),
            );
        }
        env.extend(setting.iter().chain(&factors.constants).map(|(name, value)| {
            (
                format!(
                    "FACTOR_{}",
                    name.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_")
                ),
                spelled(value),
            )
        }));
        if let Platform::Kubernetes { context, namespace } = platform {
            env.extend(kubernetes::environment(context, namespace));
        }
        let reader = CommandReader {
            root,
            platform,
            names: factors.names().map(|name| name.as_str()).collect(),
        };
        let logs = trial.map_or(folder.path.clone(), |trial| folder.of_trial(trial.number));
        Ok(Scope { procedure: self, compiler, reader, setting, env, logs })
    }

    /// Returns the steps of the set-up, and those of the tear-down.
    pub fn setup_and_teardown(
        &self,
        compiler: &mut Compiler,
        root: &Syntax,
    ) -> Result<[Script; 2], Problem> {
        let mut scope = self.scope(compiler, root, None)?;
        let mut both = || {
            let setup = [scope.hook("before")?, scope.set_up()?].into_iter().flatten().collect();
            let teardown =
                [scope.tear_down()?, scope.hook("after")?].into_iter().flatten().collect();
            Ok([
                Script { steps: setup, finally: Vec::new() },
                Script { steps: Vec::new(), finally: teardown },
            ])
        };
        both().map_err(|problem: Problem| {
            let is_varied = self
                .design
                .factors
                .names()
                .any(|name| problem.message.contains(&format!("`{name}`")));
            if is_varied && problem.message.starts_with("unknown") {
                problem.hint("this runs once, so it sees only the factors that do not vary")
            } else {
                problem
            }
        })
    }

    /// Returns the values of a trial's factors, and its `throng run`.
    pub fn load(
        &self,
        compiler: &mut Compiler,
        root: &Syntax,
        trial: Trial,
    ) -> Result<(FactorValues, TrialRun), Problem> {
        let mut scope = self.scope(compiler, root, Some(trial))?;
        scope.load(trial).map(|load| (scope.setting, load))
    }

    pub fn trial(
        &self,
        compiler: &mut Compiler,
        root: &Syntax,
        trial: Trial,
    ) -> Result<Script, Problem> {
        let mut scope = self.scope(compiler, root, Some(trial))?;
        let (mut steps, undeploy) = scope.scale()?;
        let load = scope.load(trial)?;
        steps.extend(scope.hook("before_trial")?);
        let mut time = |key| at(root, &[key]).map_or(Ok(0), |time| scope.compiler.duration(time));
        let warm_up = time("warm_up")?;
        let drain = Duration::from_nanos(time("drain")? as u64);
        if warm_up > 0 {
            steps.extend([scope.warm_up(&load, warm_up), Step::Pause(drain)]);
        }
        let mut finally = vec![Step::Stop(ProcessRole::Monitor)];
        for (name, monitor) in scope.named(&["monitors"], false)? {
            let [start, import] = scope.monitor(&name, monitor);
            steps.push(start);
            finally.push(import);
        }
        steps.extend([scope.measure(&load), Step::Pause(drain)]);
        finally.extend(scope.hook("after_trial")?.into_iter().chain(undeploy));
        Ok(Script { steps, finally })
    }

    pub fn failure_file(&self, trial: Trial) -> PathBuf {
        self.folder.of_trial(trial.number).join(FAILURE)
    }
}

impl Scope<'_, '_> {
    /// Makes a command that runs on this machine, in the folder of the experiment's file. `log` is
    /// the stem of its log file.
    fn here(&self, label: &str, log: &str, mut words: Vec<String>) -> Command {
        let design = &self.procedure.design;
        if let (Platform::Kubernetes { context, namespace }, "kubectl") =
            (&design.platform, &*words[0])
        {
            words
                .splice(1..1, [format!("--context={context}"), format!("--namespace={namespace}")]);
        }
        let folder = design.home.clone();
        let log = self.logs.join(format!("{log}.log"));
        Command {
            label: label.into(),
            words,
            env: self.env.clone(),
            folder,
            log,
            timeout: Some(COMMAND_TIME),
            ..Command::default()
        }
    }

    /// Makes a command from the file. It runs at `site`, unless it has an `at` of its own.
    fn command(&self, label: &str, log: &str, written: &CommandSpec, site: &Platform) -> Command {
        let mut words = written.words.clone();
        let site = written.at.as_ref().unwrap_or(site);
        if written.is_shell && matches!(self.reader.platform, Platform::Kubernetes { .. }) {
            words[2].insert_str(0, kubernetes::SHELL_LEAD);
        }
        let mut command = self.here(label, log, words);
        command.env.extend(written.env.iter().cloned());
        Command {
            remote: self.remote(site),
            timeout: written.timeout.or(command.timeout),
            ..command
        }
    }

    fn hook(&mut self, name: &str) -> Result<Vec<Step>, Problem> {
        let commands = self.reader.stage(self.compiler, &["hooks", name])?;
        Ok(commands
            .iter()
            .map(|written| {
                Step::Run(self.command(
                    &format!("the hook `{name}`"),
                    name,
                    written,
                    &Platform::Local,
                ))
            })
            .collect())
    }

    /// Reads a mapping of named commands. The names must be plain, because they become file names.
    fn named(
        &mut self,
        path: &[&str],
        are_services: bool,
    ) -> Result<Vec<(String, CommandSpec)>, Problem> {
        let mut commands = Vec::new();
        for (name, body) in entries(self.reader.root, path)? {
            if name.name().is_empty()
                || !name.name().chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
            {
                return Err(name.mismatch("a name of letters, digits, `-` and `_`", "cpu"));
            }
            commands.extend(
                self.reader
                    .command(self.compiler, body, are_services)?
                    .map(|command| (name.name().into(), command)),
            );
        }
        Ok(commands)
    }

    /// Returns the step that starts a monitor, and the step that imports what it printed.
    fn monitor(&self, name: &str, mut written: CommandSpec) -> [Step; 2] {
        written.env.splice(..0, MONITOR_ENV.map(|(name, value)| (name.into(), value.into())));
        let label = format!("the monitor `{name}`");
        let log = format!("monitor-{name}");
        let output = self.logs.join(format!("{name}.txt"));
        let start =
            Command { output: Some(output.clone()), ..self.deployed(&label, &log, &written) };
        // If a trial broke early it has no run, and importing into an unknown name would create
        // one.
        let script = r#"[ ! -e "$0/summary.json" ] || exec "$@""#;
        let trial = self.logs.to_string_lossy();
        let throng = &self.procedure.throng;
        let mut import = words([
            "sh",
            "-c",
            script,
            &trial,
            throng,
            "import",
            &output.to_string_lossy(),
            "--zone=UTC",
            "--run",
            &trial,
        ]);
        if let site @ Platform::Ssh { .. } = written.at.as_ref().unwrap_or(self.reader.platform) {
            import.push(format!("--host={}", site.host("")));
        }
        [
            Step::Start(start, ProcessRole::Monitor),
            Step::Try(self.throng(&format!("the import of {label}"), &log, import)),
        ]
    }
}
