//! `throng ycsb`

mod report;

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};

use throng_scenario::ycsb::{self, Properties, WorkloadError};
use throng_scenario::{Extensions, Overrides, Scenario, SourceError};

use self::report::Report;
use crate::args::loading;
use crate::commands::run::Local;
use crate::console;
use crate::error::CommandError;

/// Run YCSB's workload files, with its keys, data layout and report
#[derive(clap::Subcommand)]
#[command(after_help = "Example: throng ycsb load memory: -p recordcount=1000")]
pub enum Ycsb {
    /// Insert a workload's records
    #[command(after_help = "Example: throng ycsb load redis://localhost -P workloada")]
    Load(Phase),
    /// Make a workload's operations on the records that were loaded
    #[command(
        after_help = "Example: throng ycsb run redis://localhost -P workloada -p threadcount=16"
    )]
    Run(Phase),
}

#[derive(clap::Args)]
pub struct Phase {
    /// The store, or several that share the keys. With null: or file:NAME there is no store
    #[arg(required = true, value_name = "URL")]
    urls: Vec<String>,
    /// A workload file. A later one overrides an earlier
    #[arg(short = 'P', value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A property, which overrides the files'. As in YCSB, `-threads N` sets threadcount, and
    /// `-target N` sets target
    #[arg(short = 'p', value_name = "NAME=VALUE", value_parser = loading::assignment)]
    properties: Vec<(String, String)>,
    /// Accepted as in YCSB; progress is shown without it
    #[arg(short = 's')]
    _status: bool,
    /// The seed of every random draw
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Print the scenario that the workload amounts to, and send nothing
    #[arg(long)]
    print: bool,
    #[command(flatten)]
    local: Local,
}

/// Rewrites YCSB's `-threads N` and `-target N` as the properties that they set. The parser of the
/// command line has no long options with a single dash.
pub fn translate_flags(mut arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut translated = Vec::<OsString>::new();
    let mut is_ycsb = false;
    while let Some(argument) = arguments.next() {
        is_ycsb |= translated.last().is_some_and(|command| command == "ycsb")
            && (argument == "load" || argument == "run");
        let mut property = OsString::from(match argument.to_str() {
            Some("-threads") if is_ycsb => "threadcount=",
            Some("-target") if is_ycsb => "target=",
            _ => {
                translated.push(argument);
                continue;
            }
        });
        property.push(arguments.next().unwrap_or_default());
        translated.extend(["-p".into(), property]);
    }
    translated
}

impl Ycsb {
    pub async fn execute(self) -> Result<(), CommandError> {
        let is_load = matches!(self, Self::Load(_));
        let (Self::Load(mut phase) | Self::Run(mut phase)) = self;
        let properties = phase.properties().map_err(CommandError::bad_input)?;
        // One worker keeps up with most stores, and leaves the other cores to them.
        let workers = *phase.local.threads.get_or_insert(1) * phase.local.agents.unwrap_or(1);
        let urls = Vec::from_iter(phase.urls.iter().map(|url| from_here(url)));
        let workload = ycsb::compile(&properties, is_load, &urls, workers.into())
            .map_err(CommandError::bad_input)?;
        let report =
            Report::read(&properties, workload.is_scheduled).map_err(CommandError::bad_input)?;
        let export = properties.text("exportfile");
        if let ignored @ [_, ..] = &properties.ignored()[..] {
            console::eprint(&format!(
                "warning: these properties are ignored: {}",
                ignored.join(", ")
            ));
        }
        let overrides = Overrides {
            seed: phase.seed,
            spare_seed: throng_scenario::spare_seed(),
            ..Overrides::default()
        };
        let scenario = Scenario::from_text(
            "ycsb.yaml",
            &workload.scenario,
            overrides,
            &Extensions::default(),
        )?;
        if phase.print {
            return console::print(workload.scenario.as_bytes());
        }
        phase.files.iter().for_each(|file| phase.local.protected.add(file, "a workload file"));
        if let Some(path) = &export {
            let checked = phase.local.protected.check(Path::new(path));
            checked.map_err(|cause| CommandError::bad_input(format!("`exportfile`: {cause}")))?;
        }
        let (summary, out) =
            phase.local.run(scenario, workload.is_paced, Default::default()).await?;
        let verdict = console::print_summary(&summary, &out);
        let text = report.of(&summary);
        match export {
            Some(path) => std::fs::write(path, text)
                .map_err(|error| CommandError::broken(format!("cannot write `{path}`: {error}")))?,
            None => console::print(text.as_bytes())?,
        }
        verdict
    }
}

impl Phase {
    fn properties(&self) -> Result<Properties, WorkloadError> {
        let mut properties = Properties::default();
        for path in &self.files {
            let name = path.to_string_lossy();
            properties.add_file(
                &name,
                File::open(path).map_err(|error| WorkloadError::Unreadable {
                    file: name.to_string(),
                    cause: SourceError::Io(error),
                })?,
            )?;
        }
        self.properties.iter().for_each(|(name, value)| properties.set(name, value, "-p".into()));
        Ok(properties)
    }
}

/// Makes a `dir:` URL absolute. Both phases must use the same folder, so it cannot be relative to
/// the `--out` of either.
fn from_here(url: &str) -> String {
    let folder = url.strip_prefix("dir:").and_then(|path| std::path::absolute(path).ok());
    folder.map_or_else(|| url.into(), |folder| format!("dir:{}", folder.display()))
}
