//! What a scenario and its included files define for later use: params, trees, nets and pools.

use std::collections::BTreeMap;
use std::path::Path;

use throng_contentmodels::{
    Compiler, Form, Key, PoolOrder, PoolScope, PoolSpec, Problem, Syntax, Takes, Text, Value,
    limits,
};

use crate::builtin;
use crate::diagnostics::NOWHERE;

/// The most files that a scenario includes, directly or not.
const INCLUDES: usize = 256;

pub const INCLUDE: Takes =
    Takes::Either(&[Takes::Scalar, Takes::List(&Takes::Scalar), Takes::Named(&Takes::Scalar)]);

const SCOPES: &[&str] = &["actor", "agent", "cluster"];
const ORDERS: &[&str] = &["random", "fifo", "lifo"];

pub const POOL_KEYS: &[Key] = &[
    Key::optional("scope", Takes::Word(SCOPES), "who shares it; by default the cluster"),
    Key::optional("order", Takes::Word(ORDERS), "which value is given; by default a random one"),
    Key::optional("capacity", Takes::Scalar, "a full pool evicts its oldest value"),
];

pub fn check_version(version: &Syntax) -> Result<(), Problem> {
    if version.scalar() == Some("1") {
        return Ok(());
    }
    Err(version.mismatch("version 1, the only one that this release reads", "version: 1"))
}

/// Adds the params, trees and pools of the scenario and its includes to the compiler, and returns
/// the nets by name. An included file may have any of `top_level_keys`.
pub fn define(
    compiler: &mut Compiler,
    root: &Syntax,
    top_level_keys: &[Key],
    set: &[(String, String)],
) -> Result<BTreeMap<Text, Syntax>, Problem> {
    let mut files = vec![(Text::default(), root.clone())];
    let mut params: Vec<(Text, Syntax)> = Vec::new();
    let mut next = 0;
    let mut known = std::collections::BTreeSet::new();
    while let Some((_, file)) = files.get(next).cloned() {
        for (name, value) in section(&file, "params")? {
            if known.insert(Text::from(name.name())) {
                params.push((name.name().into(), value.clone()));
            }
        }
        // An `include` may use the params known so far. Those that fail are tried again below.
        let _ = evaluate_params(compiler, &params, set);
        include(compiler, &file, top_level_keys, &mut files)?;
        next += 1;
    }
    evaluate_params(compiler, &params, set)?;
    if let Some((name, _)) =
        set.iter().find(|(name, _)| !compiler.params.contains_key(name.as_str()))
    {
        let mut problem = Problem::unknown(NOWHERE, "param", name, compiler.params.keys());
        problem.message += " in `--set`";
        return Err(problem);
    }
    let mut nets = BTreeMap::new();
    for (prefix, file) in &files {
        for (key, defined) in [("content", &mut compiler.content), ("nets", &mut nets)] {
            for (name, syntax) in section(file, key)? {
                defined
                    .entry(format!("{prefix}{}", name.name()).into())
                    .or_insert_with(|| syntax.clone());
            }
        }
        for (name, syntax) in section(file, "pools")? {
            if !compiler.pools.iter().any(|pool| pool.name == name.name()) {
                let pool = pool(compiler, name.name(), syntax)?;
                compiler.pools.push(pool);
            }
        }
    }
    Ok(nets)
}

fn section<'a>(file: &'a Syntax, key: &str) -> Result<&'a [(Syntax, Syntax)], Problem> {
    file.get(key).map_or(Ok(&[]), Syntax::entries)
}

/// Adds the files that `file` includes, each with the prefix of its names.
fn include(
    compiler: &mut Compiler,
    file: &Syntax,
    top_level_keys: &[Key],
    files: &mut Vec<(Text, Syntax)>,
) -> Result<(), Problem> {
    let Some(listed) = file.get("include") else { return Ok(()) };
    let mentions: Vec<(Option<&str>, &Syntax)> = match &listed.form {
        Form::Map(named) => named.iter().map(|(name, path)| (Some(name.name()), path)).collect(),
        _ => listed.one_or_many().iter().map(|path| (None, path)).collect(),
    };
    for (name, mention) in mentions {
        let path = compiler.text(mention)?;
        let (number, text) = compiler.inputs.source(&path, mention.span.file).map_err(|cause| {
            mention
                .problem(format!("cannot read `{path}`: {cause}"))
                .hint("a path is relative to the file that names it")
        })?;
        let stem =
            Path::new(path.trim_start_matches(builtin::PREFIX)).file_stem().unwrap_or_default();
        let prefix = Text::from(format!("{}.", name.map_or(stem.to_string_lossy(), Into::into)));
        match files.iter().find(|(known, _)| *known == prefix) {
            Some((_, known)) if known.span.file == number => continue,
            Some(_) => {
                return Err(mention
                    .problem(format!(
                        "another included file is also called `{}`",
                        prefix.trim_end_matches('.')
                    ))
                    .hint("give one a name of its own: `include: {other: path}`"));
            }
            None if files.len() > INCLUDES => {
                return Err(mention
                    .problem("too many files are included")
                    .hint(format!("the limit is {INCLUDES}")));
            }
            None => {}
        }
        let included = crate::source::yaml::parse(&text, number)?;
        let optional: Vec<Key> =
            top_level_keys.iter().map(|key| Key { required: false, ..*key }).collect();
        included.fields(&optional)?.get("version").map_or(Ok(()), check_version)?;
        if compiler.prefixes.len() <= number as usize && number > 0 {
            compiler.prefixes.resize(number as usize, Text::default());
            compiler.prefixes.push(prefix.clone());
        }
        files.push((prefix, included));
    }
    Ok(())
}

/// Evaluates the params. One may use any other, in whatever order they were written.
fn evaluate_params(
    compiler: &mut Compiler,
    params: &[(Text, Syntax)],
    set: &[(String, String)],
) -> Result<(), Problem> {
    loop {
        let known = compiler.params.len();
        let mut failure = None;
        for (name, syntax) in params {
            if compiler.params.contains_key(name) {
                continue;
            }
            let value = match set.iter().rfind(|(overridden, _)| overridden == name) {
                // A default in quotes shows that the param is text, even if this looks like a number.
                Some((_, text)) if is_quoted_text(syntax) => Ok(with_units(Value::text(text))),
                Some((_, text)) => Ok(Syntax::spelled(text)),
                None => param(compiler, syntax),
            };
            match value {
                Ok(value) => drop(compiler.params.insert(name.clone(), value)),
                Err(problem) => failure = failure.or(Some(problem)),
            }
        }
        match failure {
            Some(_) if compiler.params.len() > known => {}
            failure => return failure.map_or(Ok(()), Err),
        }
    }
}

fn is_quoted_text(syntax: &Syntax) -> bool {
    matches!(&syntax.form, Form::Scalar { plain: false, text, .. } if !text.contains("${"))
}

fn param(compiler: &mut Compiler, syntax: &Syntax) -> Result<Value, Problem> {
    let is_node = compiler.kinds.iter().any(|kind| syntax.get(kind.name).is_some());
    Ok(match &syntax.form {
        Form::List(items) => {
            Value::list(items.iter().map(|item| param(compiler, item)).collect::<Result<_, _>>()?)
        }
        Form::Map(fields) if !(is_node && fields.len() == 1) => {
            let fields = fields
                .iter()
                .map(|(name, value)| Ok((name.name().into(), param(compiler, value)?)));
            Value::record(fields.collect::<Result<_, Problem>>()?)
        }
        _ => with_units(compiler.constant(syntax)?),
    })
}

/// Turns text such as `5s` or `10/s` into a duration or a rate, and leaves other values alone.
fn with_units(value: Value) -> Value {
    match value.as_text().map(Syntax::spelled) {
        Ok(quantity @ (Value::Duration(_) | Value::Rate(_))) => quantity,
        _ => value,
    }
}

fn pool(compiler: &mut Compiler, name: &str, syntax: &Syntax) -> Result<PoolSpec, Problem> {
    let fields = syntax.fields(POOL_KEYS)?;
    let scope = fields.get("scope").map_or(Ok(2), |scope| compiler.word(scope, "scope", SCOPES))?;
    let order = fields.get("order").map_or(Ok(0), |order| compiler.word(order, "order", ORDERS))?;
    let capacity = fields.get("capacity").map(|capacity| {
        match compiler.count(capacity, limits::POOL_VALUES as u64)? {
            0 => Err(capacity.problem("a pool needs room for a value").hint("write 1 or more")),
            room => Ok(room as usize),
        }
    });
    Ok(PoolSpec {
        name: name.into(),
        scope: [PoolScope::Actor, PoolScope::Agent, PoolScope::Cluster][scope],
        order: [PoolOrder::Random, PoolOrder::Fifo, PoolOrder::Lifo][order],
        capacity: capacity.transpose()?,
    })
}
