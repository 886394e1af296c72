//! `throng net`

mod report;

use std::path::{Path, PathBuf};

use report::Report;
use throng_contentmodels::Problem;
use throng_engine::Explored;
use throng_petrinet::Pnml;
use throng_scenario::{ChosenNet, Overrides, Sources};

use crate::args::loading::assignment;
use crate::console;
use crate::error::CommandError;

/// Explore or draw a net, from a scenario or a PNML file
#[derive(clap::Subcommand)]
#[command(after_help = "Example: throng net explore builtin:call-centre")]
pub enum Net {
    Explore(Explore),
    Draw(Draw),
}

/// Find a net's reachable states, deadlocks, bounds and dead transitions, with time ignored
#[derive(clap::Args)]
#[command(after_help = "Example: throng net explore builtin:call-centre")]
pub struct Explore {
    #[command(flatten)]
    net: NetArgs,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    /// Stop, with status 3, if there are more states than this
    #[arg(long, value_name = "N", default_value_t = 1_000_000)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=100_000_000))]
    max_states: u32,
}

/// Draw a net as SVG or DOT
#[derive(clap::Args)]
#[command(after_help = "Example: throng net draw builtin:call-centre --out net.svg")]
pub struct Draw {
    #[command(flatten)]
    net: NetArgs,
    /// [default: dot if --out ends in .dot or .gv, or else svg]
    #[arg(long)]
    format: Option<Format>,
    /// Write to this file, not to standard output
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Svg,
    Dot,
}

#[derive(clap::Args)]
struct NetArgs {
    /// A scenario file, builtin:NAME, or a PNML file (.pnml or .xml)
    file: String,
    /// Which of a scenario's nets [default: the first that a load entry runs]
    #[arg(long, value_name = "NAME")]
    net: Option<String>,
    /// The seed of the first tokens [default: the scenario's, or 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Overrides a param
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// Gives the net a variable, in place of a load entry's or a spawn's `with`
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    with: Vec<(String, String)>,
}

enum Loaded {
    Scenario(Box<ChosenNet>),
    Pnml(Pnml, Sources),
}

impl Net {
    pub fn execute(self) -> Result<(), CommandError> {
        match self {
            Self::Explore(command) => command.execute(),
            Self::Draw(command) => command.execute(),
        }
    }
}

impl Explore {
    fn execute(self) -> Result<(), CommandError> {
        let (net, entry, sources, explored) = match self.net.load()? {
            Loaded::Pnml(pnml, sources) => {
                let explored = (pnml.explore(self.max_states))
                    .map(|(folding, findings)| Explored { folding, findings, lasting: false });
                (pnml.name, None, sources, explored)
            }
            Loaded::Scenario(chosen) => {
                let ChosenNet { scenario, name, entry, subject, .. } = *chosen;
                (name, entry, scenario.sources, subject.explore(scenario.plan, self.max_states))
            }
        };
        let explored = explored.map_err(|problem| refused(&sources, &problem))?;
        let report = Report { net, entry, sources: &sources, explored: &explored };
        let text = if self.json { format!("{:#}\n", report.json()) } else { report.text() };
        console::print(text.as_bytes())?;
        explored.findings.limit.map_or(Ok(()), |limit| {
            let more = limit == format!("{} states", self.max_states);
            let hint = if more { "; raise it with --max-states" } else { "" };
            Err(CommandError::broken(format!("the search stopped at the limit of {limit}{hint}")))
        })
    }
}

impl Draw {
    fn execute(self) -> Result<(), CommandError> {
        let mut protected = throng_coordinator::ProtectedFiles::default();
        protected.add(Path::new(&self.net.file), "the net's own file");
        let diagram = match self.net.load()? {
            Loaded::Pnml(pnml, _) => pnml.diagram,
            Loaded::Scenario(chosen) => {
                protected.add_scenario(&chosen.scenario);
                chosen.diagram
            }
        };
        self.out
            .iter()
            .try_for_each(|out| protected.check(out))
            .map_err(CommandError::bad_input)?;
        let format = match (self.format, &self.out) {
            (Some(format), _) => format,
            (None, Some(out)) if ends_in(out, &["dot", "gv"]) => Format::Dot,
            (None, Some(out)) if out.extension().is_some() && !ends_in(out, &["svg"]) => {
                let cause = "--out must end in .svg, .dot or .gv, unless --format is given";
                return Err(CommandError::bad_input(cause));
            }
            (None, _) => Format::Svg,
        };
        let picture = match format {
            Format::Dot => diagram.dot(),
            Format::Svg => diagram.svg().map_err(|limit| {
                CommandError::bad_input(format!("SVG has a limit of {limit}; use --format dot"))
            })?,
        };
        let Some(out) = self.out else { return console::print(picture.as_bytes()) };
        std::fs::write(&out, picture).map_err(|cause| {
            CommandError::bad_input(format!("cannot write `{}`: {cause}", out.display()))
        })
    }
}

impl NetArgs {
    fn load(self) -> Result<Loaded, CommandError> {
        let Self { file, net, seed, set, with } = self;
        if !ends_in(Path::new(&file), &["pnml", "xml"]) {
            let overrides = Overrides { seed, set, ..Overrides::default() };
            return ChosenNet::load(&file, overrides, net.as_deref(), &with)
                .map(|chosen| Loaded::Scenario(Box::new(chosen)))
                .map_err(|error| CommandError::BadInput(error.render(console::coloured())));
        }
        if net.is_some() || seed.is_some() || !set.is_empty() || !with.is_empty() {
            return Err(CommandError::bad_input(
                "--net, --seed, --set and --with are not for PNML",
            ));
        }
        let text = read_pnml(&file)
            .map_err(|cause| CommandError::bad_input(format!("cannot read `{file}`: {cause}")))?;
        let parsed = Pnml::parse(&text);
        let mut sources = Sources::default();
        sources.files.push((file, text));
        Ok(Loaded::Pnml(parsed.map_err(|problem| refused(&sources, &problem))?, sources))
    }
}

fn read_pnml(path: &str) -> std::io::Result<String> {
    throng_scenario::read_text(std::fs::File::open(path)?, Pnml::BYTES)
        .map_err(std::io::Error::other)
}

fn ends_in(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|e| own.eq_ignore_ascii_case(e)))
}

fn refused(sources: &Sources, problem: &Problem) -> CommandError {
    CommandError::BadInput(sources.render(problem, console::coloured()))
}
