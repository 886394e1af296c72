//! `phases` and `disruptions`: the spans of a run that have figures of their own, and the commands
//! that break the system under test.

use std::ops::Range;

use throng_analysis::statistics::TimeGrid;
use throng_connectors::Spans;
use throng_contentmodels::units::show;
use throng_contentmodels::{Compiler, Fields, Key, Nanos, Problem, Span, Syntax, Takes};

/// The most phases of one scenario, and the most disruptions.
const MOST: usize = 100;

const NAME: Key = Key::required("name", Takes::Scalar, "what thresholds put before its figures");

pub const PHASE_KEYS: &[Key] = &[
    NAME,
    Key::optional("from", Takes::Scalar, "when it begins; by default with the run"),
    Key::optional("to", Takes::Scalar, "when it ends; by default with the run"),
];

pub const DISRUPTION_KEYS: &[Key] = &[
    NAME,
    Key::required("at", Takes::Scalar, "when its command runs, from the beginning of the run"),
    Key::required("run", Takes::Scalar, "a shell command, which needs `--allow-commands`"),
    Key::optional(
        "outage",
        Takes::Scalar,
        "how long targets may then be down without degrading the run; by default 0s",
    ),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Phase {
    pub name: String,
    pub from: Nanos,
    /// `None` if it lasts to the end of the run.
    pub to: Option<Nanos>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Disruption {
    pub name: String,
    pub at: Nanos,
    pub outage: Nanos,
    /// It may hold secrets, so no message shows it.
    pub command: String,
    pub span: Span,
}

impl Disruption {
    pub fn outage_span(&self) -> Range<Nanos> {
        self.at..self.at.saturating_add(self.outage)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Timetable {
    pub phases: Vec<Phase>,
    /// In order of time.
    pub disruptions: Vec<Disruption>,
}

impl Timetable {
    pub fn spans(&self) -> Spans {
        let phase = |phase: &Phase| phase.from..phase.to.unwrap_or(Nanos::MAX);
        let ends = self.disruptions.first().zip(self.disruptions.last());
        Spans {
            phases: self.phases.iter().map(phase).collect(),
            outages: self.disruptions.iter().map(Disruption::outage_span).collect(),
            grid: ends.map(|(first, last)| TimeGrid::around(first.at, last.at)),
        }
    }
}

/// What the rest of the scenario says that its timetable must agree with.
pub struct Surroundings<'a> {
    pub duration: Option<Nanos>,
    pub is_backfill: bool,
    /// The names of the outputs and the observers.
    pub taken_names: Vec<&'a str>,
}

pub fn compile(
    compiler: &mut Compiler,
    top_level: Fields,
    surroundings: &Surroundings,
) -> Result<Timetable, Problem> {
    let Timetable { mut phases, mut disruptions } = Timetable::default();
    for syntax in items(top_level, "phases")? {
        let fields = syntax.fields(PHASE_KEYS)?;
        let name = read_name(compiler, fields, phases.iter().map(|phase| &*phase.name))?;
        let from = optional_duration(compiler, fields, "from")?.unwrap_or(0);
        let to = optional_duration(compiler, fields, "to")?;
        if to.is_some_and(|to| to <= from) {
            let problem = fields.need("to")?.problem("a phase must end after it begins");
            return Err(problem.hint("`from` and `to` both count from the beginning of the run"));
        }
        phases.push(Phase { name, from, to });
    }
    for syntax in items(top_level, "disruptions")? {
        let disruption = read_disruption(compiler, syntax, &disruptions, surroundings)?;
        disruptions.push(disruption);
    }
    disruptions.sort_by_key(|disruption| disruption.at);
    Ok(Timetable { phases, disruptions })
}

fn read_disruption(
    compiler: &mut Compiler,
    syntax: &Syntax,
    earlier: &[Disruption],
    surroundings: &Surroundings,
) -> Result<Disruption, Problem> {
    let fields = syntax.fields(DISRUPTION_KEYS)?;
    let others = earlier.iter().map(|disruption| &*disruption.name);
    let name = read_name(compiler, fields, others.chain(surroundings.taken_names.iter().copied()))?;
    let (time, run) = (fields.need("at")?, fields.need("run")?);
    let at = compiler.duration(time)?;
    if let Some(duration) = surroundings.duration.filter(|duration| at >= *duration) {
        let problem = time.problem(format!("the run ends at {}, before this", show(duration)));
        return Err(problem.hint("give the run a longer `duration`, or disrupt it earlier"));
    } else if surroundings.is_backfill {
        let problem = time.problem("a disruption needs real time, and a backfill is not paced");
        return Err(problem.hint("fill the system in one run, and disrupt it in another"));
    }
    let command = match run.scalar().filter(|_| !run.is_null()) {
        Some(_) => compiler.text(run)?.to_string(),
        None => String::new(),
    };
    if command.trim().is_empty() || command.contains('\0') {
        let problem = run.problem("expected a shell command, as one string");
        return Err(problem.hint("write it like `docker restart db`"));
    }
    let outage = optional_duration(compiler, fields, "outage")?.unwrap_or(0);
    Ok(Disruption { name, at, outage, command, span: fields.need("name")?.span })
}

fn items<'a>(top_level: Fields<'a>, key: &str) -> Result<&'a [Syntax], Problem> {
    let items = top_level.get(key).map_or(Ok(&[][..]), Syntax::items)?;
    match items.get(MOST) {
        Some(extra) => Err(extra.problem(format!("a scenario has at most {MOST} {key}"))),
        None => Ok(items),
    }
}

fn optional_duration(
    compiler: &mut Compiler,
    fields: Fields,
    key: &str,
) -> Result<Option<Nanos>, Problem> {
    fields.get(key).map(|given| compiler.duration(given)).transpose()
}

/// A name must be one that a threshold can spell, and must stand for one thing there.
fn read_name<'a>(
    compiler: &mut Compiler,
    fields: Fields,
    mut taken: impl Iterator<Item = &'a str>,
) -> Result<String, Problem> {
    let syntax = fields.need("name")?;
    let name = compiler.text(syntax)?.to_string();
    if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_- ".contains(c)) {
        return Err(syntax.mismatch("a name of letters, digits, `_`, `-` and spaces", "warm_up"));
    } else if taken.any(|other| other == name) {
        let problem = syntax.problem(format!("the name `{name}` is taken"));
        return Err(problem.hint("thresholds find figures by it, so choose another"));
    }
    Ok(name)
}
