//! Selects one net of a scenario, and compiles it so that it can be explored or drawn.

use throng_contentmodels::{Problem, Reads, Syntax, Text, Tree, Type, Value};
use throng_engine::{Entry, Kind, Load, Subject};
use throng_petrinet::Diagram;

use crate::compiler::builder::{Builder, Pending};
use crate::diagnostics::NOWHERE;
use crate::inspect::net_diagram;
use crate::{Extensions, LoadError, Overrides, Scenario};

/// The most undefined names that are taken for variables in a net that nothing uses.
const UNKNOWN_NAMES: usize = 256;

pub struct ChosenNet {
    pub scenario: Scenario,
    pub name: Text,
    /// The load entry that starts the net's first actor, or `None` if no entry runs the net as it
    /// was asked for.
    pub entry: Option<Text>,
    pub subject: Subject,
    pub diagram: Diagram,
}

impl ChosenNet {
    /// `name` defaults to the first net that a load entry runs, or the only one.
    /// `with` gives variables, as in a load entry.
    pub fn load(
        path: &str,
        overrides: Overrides,
        name: Option<&str>,
        with: &[(String, String)],
    ) -> Result<Self, LoadError> {
        let mut chosen = None;
        let loader = crate::source::loader::SourceLoader::new(path, overrides, None);
        let scenario = Scenario::from_loader(loader, &Extensions::default(), &mut |builder| {
            let (name, body) = builder.choose_net(name)?;
            let (entry, subject) = builder.subject(&name, &body, with)?;
            let diagram = net_diagram::of(&mut builder.compiler, &name, &body)?;
            chosen = Some((name, entry, subject, diagram));
            Ok(())
        })?;
        let (name, entry, subject, mut diagram) = chosen.expect("a load that ends well has chosen");
        scenario.sources.redact_diagram(&mut diagram);
        Ok(Self { scenario, name, entry, subject, diagram })
    }
}

impl Builder<'_> {
    fn choose_net(&self, name: Option<&str>) -> Result<(Text, Syntax), Problem> {
        let programs = |net: &Syntax| self.variants.get(&net.span).into_iter().flatten();
        let run = self.plan.entries.iter().find_map(|entry| {
            self.nets.iter().find(|(_, net)| programs(net).any(|v| v.2 == entry.program))
        });
        let own: Vec<_> = self.nets.iter().filter(|(_, net)| net.span.file == 0).collect();
        let likely = match run {
            Some(run) => vec![run],
            None if own.is_empty() => self.nets.iter().collect(),
            None => own,
        };
        let (name, body) = match (name, &likely[..]) {
            (Some(name), _) => (self.nets.get_key_value(name))
                .ok_or_else(|| Problem::unknown(NOWHERE, "net", name, self.nets.keys()))?,
            (None, [only]) => *only,
            (None, []) => {
                return Err(
                    Problem::new(NOWHERE, "the scenario has no net").hint("write one under `nets`")
                );
            }
            (None, _) => {
                let names: Vec<_> = self.nets.keys().map(|name| format!("`{name}`")).collect();
                return Err(Problem::new(NOWHERE, "the scenario has several nets")
                    .hint(format!("choose with `--net`: {}", names.join(", "))));
            }
        };
        Ok((name.clone(), body.clone()))
    }

    fn subject(
        &mut self,
        name: &Text,
        body: &Syntax,
        with: &[(String, String)],
    ) -> Result<(Option<Text>, Subject), Problem> {
        let transitions = body.get("transitions").map_or(Ok(&[][..]), Syntax::entries)?;
        let slots = transitions.iter().map(|(_, written)| bound_names(written)).collect();
        let variants = self.variants.get(&body.span).cloned().unwrap_or_default();
        let users = self.plan.entries.iter().enumerate();
        let mut users = users.filter(|(_, e)| variants.iter().any(|v| v.2 == e.program));
        if let Some((entry, user)) = users.next().filter(|_| with.is_empty()) {
            let subject = Subject { entry, variables: Vec::new(), unknown: 0, slots };
            return Ok((Some(user.name.clone()), subject));
        }
        let mut unknown: Vec<Text> =
            variants.iter().flat_map(|v| &v.0).map(|(name, _)| name.clone()).collect();
        unknown.retain(|name| with.iter().all(|(given, _)| given != name));
        unknown.sort();
        unknown.dedup();
        let (program, variables) = self.compile_alone(name, body, unknown, with)?;
        let first_op = self.here();
        let unknown = variables.len() - with.len();
        for (variable, (_, text)) in (unknown..).zip(with) {
            let value = Tree::constant(given_value(text), body.span);
            self.op_of(value, |value| Kind::Set { variable, value });
        }
        self.op(Kind::Start, Reads::NOTHING, body.span);
        self.op(Kind::End, Reads::NOTHING, body.span);
        self.plan.entries.push(Entry {
            name: name.clone(),
            span: body.span,
            load: Load::Count(1),
            program,
            first_op,
            selector: None,
            begin: 0,
            window: None,
            after: None,
        });
        Ok((None, Subject { entry: self.plan.entries.len() - 1, variables, unknown, slots }))
    }

    /// Gives the net's program and variables. If nothing uses the net, any name that it reads and
    /// that nothing defines is taken for a variable.
    fn compile_alone(
        &mut self,
        name: &Text,
        body: &Syntax,
        mut unknown: Vec<Text>,
        with: &[(String, String)],
    ) -> Result<(usize, Vec<Text>), Problem> {
        loop {
            let given = with.iter().map(|(name, _)| Text::new(name));
            let names: Vec<Text> = unknown.iter().cloned().chain(given).collect();
            let variables = names.iter().map(|name| (name.clone(), Type::Any)).collect();
            let net = Some(name.clone());
            let body = body.clone();
            let wanted =
                Pending { program: 0, net, body, variables, central: true, lenient: false };
            let program = self.request(wanted, "");
            let Err(problem) = self.compile_pending() else { return Ok((program, names)) };
            let lacking =
                problem.message.strip_prefix("unknown name `").map(|n| n.trim_matches('`'));
            match lacking.map(Text::new) {
                Some(new) if !names.contains(&new) && names.len() < UNKNOWN_NAMES => {
                    unknown.push(new)
                }
                _ => return Err(problem),
            }
        }
    }
}

fn bound_names(transition: &Syntax) -> Vec<Text> {
    let arcs = ["take", "read"].into_iter().filter_map(|key| transition.get(key)?.entries().ok());
    arcs.flatten().map(|(name, _)| name.name().into()).collect()
}

/// A scalar, or a list or record in YAML's flow style.
fn given_value(text: &str) -> Value {
    fn constant(syntax: &Syntax) -> Value {
        match (syntax.literal(), syntax.entries()) {
            (Some(value), _) => value,
            (_, Ok(fields)) => {
                Value::record(fields.iter().map(|(k, v)| (k.name().into(), constant(v))).collect())
            }
            _ => Value::list(syntax.one_or_many().iter().map(constant).collect()),
        }
    }
    let parsed = crate::source::yaml::parse(text, NOWHERE.file)
        .ok()
        .filter(|_| text.starts_with(['[', '{']));
    parsed.map_or_else(|| Syntax::spelled(text), |syntax| constant(&syntax))
}
