//! The functions that expressions call.

mod call;
mod identifiers;
mod letters;
mod lists;
mod lookups;
mod plain;
mod random;
mod records;
mod round;
mod time;

use self::call::{Call, Function};
use crate::expression::compile::ExprCompiler;
use crate::expression::parse::Expr;
use crate::{Problem, Span, Tree};

pub(crate) use self::plain::fnv;

fn all() -> impl Iterator<Item = (&'static str, &'static Function)> {
    let tables = [
        random::FUNCTIONS,
        identifiers::FUNCTIONS,
        letters::FUNCTIONS,
        round::FUNCTIONS,
        plain::FUNCTIONS,
        time::FUNCTIONS,
        lists::FUNCTIONS,
        records::FUNCTIONS,
        lookups::FUNCTIONS,
    ];
    tables.into_iter().flatten().map(|f| (f.usage.split('(').next().unwrap_or_default(), f))
}

pub(crate) fn compile(
    source: &mut ExprCompiler,
    name: &str,
    arguments: &[Expr],
    span: Span,
) -> Result<Tree, Problem> {
    let Some((_, function)) = all().find(|(known, _)| *known == name) else {
        return Err(Problem::unknown(span, "function", name, all().map(|(name, _)| name)));
    };
    let usage = format!("it is called as `{}`", function.usage);
    if !function.arguments.contains(&arguments.len()) {
        let message = format!("`{name}` does not take {} argument(s)", arguments.len());
        return Err(Problem::new(span, message).hint(usage));
    }
    (function.compile)(&mut Call { source, arguments, span })
        .map_err(|problem| if problem.hint.is_some() { problem } else { problem.hint(usage) })
}
