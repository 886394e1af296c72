//! Compiles the entries under `load`.

use throng_contentmodels::{Fields, Frame, Key, Problem, Reads, Span, Syntax, Takes};
use throng_engine::{Entry, Kind, Load, limits};

use crate::compiler::builder::Builder;
use crate::compiler::{rates, replay};

pub const KEYS: &[Key] = &[
    rates::RATE,
    rates::ARRIVALS,
    replay::REPLAY,
    Key::optional("count", Takes::Scalar, "so many actors, all at the beginning"),
    Key::optional(
        "central",
        Takes::Scalar,
        "one actor on the coordinator, whose work runs on agents",
    ),
    Key::optional("do", Takes::Actions, "what each actor does"),
    Key::optional("net", Takes::Scalar, "the net that each actor runs"),
    Key::optional("with", Takes::Named(&Takes::Tree), "each actor's variables, drawn in order"),
    Key::optional("agent", Takes::Scalar, "the name or tag of the agents that run it"),
    Key::optional("begin", Takes::Scalar, "how long before the first actor"),
    Key::optional("for", Takes::Scalar, "how long actors go on arriving"),
    Key::optional("after", Takes::Scalar, "an entry that must end before this one begins"),
];

/// Compiles every entry. Returns the span of one whose actors would never stop arriving, if there
/// is one.
pub fn compile(
    builder: &mut Builder,
    entries: &[(Syntax, Syntax)],
) -> Result<Option<Span>, Problem> {
    if let Some((name, _)) = entries.get(limits::ENTRIES) {
        return Err(name
            .problem("too many load entries")
            .hint(format!("the limit is {}", limits::ENTRIES)));
    }
    let names: Vec<&str> = entries.iter().map(|(name, _)| name.name()).collect();
    for (name, body) in entries {
        let entry = entry(builder, name, body, &names)?;
        builder.plan.entries.push(entry);
    }
    let plan = &builder.plan;
    for (first, (_, body)) in entries.iter().enumerate() {
        let mut earlier =
            std::iter::successors(plan.entries[first].after, |at| plan.entries[*at].after)
                .take(names.len());
        if let Some(after) = body.get("after").filter(|_| earlier.any(|at| at == first)) {
            return Err(after
                .problem(format!("`{}` waits for itself, in a cycle of `after`", names[first]))
                .hint("one entry of the cycle must begin without waiting"));
        }
    }
    let endless = |entry: &&Entry| {
        matches!(entry.load, Load::Rate(_)) && entry.window.or(plan.duration).is_none()
    };
    Ok(plan.entries.iter().find(endless).map(|entry| entry.span))
}

fn entry(
    builder: &mut Builder,
    name: &Syntax,
    body: &Syntax,
    names: &[&str],
) -> Result<Entry, Problem> {
    let fields = body.fields(KEYS)?;
    builder.compiler.frame = Frame::default();
    let load = load(builder, name, fields)?;
    let compiler = &mut builder.compiler;
    let central = matches!(load, Load::Central);
    let begin = fields.get("begin").map_or(Ok(0), |begin| compiler.duration(begin))?;
    let mut window = fields.get("for").map(|window| compiler.duration(window)).transpose()?;
    // With nothing else to end them, ramps end with their last stage.
    if let (Load::Rate(rate), None) = (&load, window.or(builder.plan.duration)) {
        window = rate.span();
    }
    let after = fields.get("after").map(|after| {
        let text = compiler.text(after)?;
        names
            .iter()
            .position(|name| *name == text)
            .ok_or_else(|| Problem::unknown(after.span, "load entry", &text, names))
    });
    let after = after.transpose()?;
    let selector = match fields.get("agent") {
        Some(agent) if central => {
            return Err(agent
                .problem("a central actor runs on the coordinator")
                .hint("name the `agent` in its `spawn` actions"));
        }
        agent => {
            agent.map(|agent| compiler.text(agent)).transpose()?.map(|name| builder.selector(name))
        }
    };

    let first_op = builder.here();
    for (name, value) in fields.entries("with")? {
        let value = builder.compiler.tree(value)?;
        let variables = &mut builder.compiler.frame.variables;
        let variable = variables.len();
        variables.push((name.name().into(), value.ty.clone()));
        builder.op_of(value, |value| Kind::Set { variable, value });
    }
    let variables = std::mem::take(&mut builder.compiler.frame).variables;
    let program = builder.program(
        body,
        fields,
        &format!("load entry `{}`", name.name()),
        variables,
        central,
    )?;
    let drawn = &builder.plan.ops[first_op as usize..];
    builder.plan.programs[program].feedback |= drawn.iter().any(|op| op.reads.any(Reads::FEEDBACK));
    let start = builder.op(Kind::Start, Reads::NOTHING, name.span) as u32;
    // An actor whose variables cannot be drawn does nothing.
    builder.fail_to_here(first_op..start);
    builder.op(Kind::End, Reads::NOTHING, name.span);
    Ok(Entry {
        name: name.name().into(),
        span: name.span,
        load,
        program,
        first_op,
        selector,
        begin,
        window,
        after,
    })
}

fn load(builder: &mut Builder, name: &Syntax, fields: Fields) -> Result<Load, Problem> {
    let compiler = &mut builder.compiler;
    let mut given: Vec<Load> =
        rates::compile(compiler, fields)?.map(Load::Rate).into_iter().collect();
    if let Some(count) = fields.get("count") {
        given.push(Load::Count(compiler.count(count, 1 << limits::INDEX_BITS)?));
    }
    if let Some(body) = fields.get("replay") {
        let (load, row) = replay::compile(compiler, body)?;
        // The engine gives the row to the actor as its first variable.
        compiler.frame.variables.push(("row".into(), row));
        given.push(load);
    }
    if fields.get("central").map_or(Ok(false), |flag| compiler.flag(flag))? {
        given.push(Load::Central);
    }
    given.pop().filter(|_| given.is_empty()).ok_or_else(|| {
        name.problem(format!("load entry `{}` needs exactly one way to start actors", name.name()))
            .hint("give it one of `rate: 100/s`, `count: 100`, `replay: {...}` and `central: true`")
    })
}
