//! The functions that expressions call.

mod identifiers;
mod lists;
mod plain;
mod random;
mod round;
mod time;

use std::ops::RangeInclusive;

use smallvec::SmallVec;

pub(crate) use self::plain::fnv;
use crate::expression::Source;
use crate::expression::parse::{Expr, Kind};
use crate::{Context, Effects, Fault, Node, Problem, Reads, Span, Syntax, Tree, Type, Value};

struct Function {
    /// How it is called. The name is what stands before the bracket.
    usage: &'static str,
    arguments: RangeInclusive<usize>,
    compile: fn(&mut Call) -> Result<Tree, Problem>,
}

const fn function(
    usage: &'static str,
    arguments: RangeInclusive<usize>,
    compile: fn(&mut Call) -> Result<Tree, Problem>,
) -> Function {
    Function { usage, arguments, compile }
}

const LOOKUPS: &[Function] = &[
    function("if(condition, a, b)", 3..=3, conditional),
    function("count(place)", 1..=1, count),
    function("ref(tree)", 1..=1, |call| {
        let (name, span) = call.name(0)?;
        call.source.compiler.named_tree(&name, span)
    }),
    function("env(name, default)", 1..=2, env),
];

fn all() -> impl Iterator<Item = (&'static str, &'static Function)> {
    let tables = [
        random::FUNCTIONS,
        identifiers::FUNCTIONS,
        round::FUNCTIONS,
        plain::FUNCTIONS,
        time::FUNCTIONS,
        lists::FUNCTIONS,
        LOOKUPS,
    ];
    tables.into_iter().flatten().map(|f| (f.usage.split('(').next().unwrap_or_default(), f))
}

pub(crate) fn compile(
    source: &mut Source,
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

/// One call being compiled.
struct Call<'a, 's, 'c> {
    source: &'a mut Source<'s, 'c>,
    arguments: &'a [Expr],
    span: Span,
}

impl Call<'_, '_, '_> {
    fn argument(&mut self, position: usize, wanted: &Type) -> Result<Tree, Problem> {
        self.source.typed(&self.arguments[position], wanted)
    }

    /// Every argument given, each of its type in `wanted`, or of any type beyond those.
    fn all(&mut self, wanted: &[Type]) -> Result<Vec<Tree>, Problem> {
        let positions = 0..self.arguments.len();
        positions.map(|at| self.argument(at, wanted.get(at).unwrap_or(&Type::Any))).collect()
    }

    /// An argument that names something rather than giving a value.
    fn name(&self, position: usize) -> Result<(String, Span), Problem> {
        fn dotted(expr: &Expr) -> Option<String> {
            match &expr.kind {
                Kind::Name(name) | Kind::Literal(Value::Text(name)) => Some(name.to_string()),
                Kind::Field(of, name) => Some(format!("{}.{name}", dotted(of)?)),
                _ => None,
            }
        }
        let span = self.source.span(&self.arguments[position]);
        let name = dotted(&self.arguments[position]);
        Ok((name.ok_or_else(|| Problem::new(span, "expected a name"))?, span))
    }

    fn refused(&self, fault: &Fault) -> Problem {
        Problem::from_fault(fault, self.span)
    }

    /// A function of its arguments' values alone.
    fn pure(
        &mut self,
        arguments: Vec<Tree>,
        result: Type,
        apply: impl Fn(&[Value]) -> Result<Value, Fault> + Send + Sync + 'static,
    ) -> Result<Tree, Problem> {
        let (effects, span) = (Effects::of(&arguments), self.span);
        Ok(Tree::new(Pure { arguments, apply, span }, result, effects, span))
    }
}

fn values(arguments: &[Tree], cx: &mut Context) -> Result<SmallVec<[Value; 3]>, Fault> {
    let mut values = SmallVec::new();
    for argument in arguments {
        values.push(argument.value(cx)?);
    }
    Ok(values)
}

struct Pure<F> {
    arguments: Vec<Tree>,
    apply: F,
    span: Span,
}

impl<F: Fn(&[Value]) -> Result<Value, Fault> + Send + Sync + 'static> Node for Pure<F> {
    fn value(&self, cx: &mut Context) -> Result<Value, Fault> {
        (self.apply)(&values(&self.arguments, cx)?).map_err(|fault| fault.at(self.span))
    }
}

/// An argument that costs something to interpret: done once if it is constant.
enum Prepared<T> {
    Once(T),
    EachTime(Vec<Tree>, fn(&[Value]) -> Result<T, Fault>, Span),
}

impl<T> Prepared<T> {
    fn new(
        arguments: Vec<Tree>,
        prepare: fn(&[Value]) -> Result<T, Fault>,
        span: Span,
    ) -> Result<Self, Problem> {
        let constants: Option<Vec<_>> =
            arguments.iter().map(|a| a.as_constant().cloned()).collect();
        match constants {
            Some(values) => prepare(&values).map(Self::Once),
            None => Ok(Self::EachTime(arguments, prepare, span)),
        }
        .map_err(|fault| Problem::from_fault(&fault, span))
    }

    #[inline]
    fn with<R>(
        &self,
        cx: &mut Context,
        apply: impl FnOnce(&T, &mut Context) -> Result<R, Fault>,
    ) -> Result<R, Fault> {
        let fresh;
        let prepared = match self {
            Self::Once(prepared) => prepared,
            Self::EachTime(arguments, prepare, span) => {
                fresh = prepare(&values(arguments, cx)?).map_err(|fault| fault.at(*span))?;
                &fresh
            }
        };
        apply(prepared, cx)
    }
}

fn conditional(call: &mut Call) -> Result<Tree, Problem> {
    struct If(Vec<Tree>);
    impl Node for If {
        fn value(&self, cx: &mut Context) -> Result<Value, Fault> {
            self.0[if self.0[0].get(cx, Value::as_bool)? { 1 } else { 2 }].value(cx)
        }
    }
    let parts = call.all(&[Type::Bool])?;
    let (ty, effects) =
        (Type::common(parts[1..].iter().map(|p| p.ty.clone())), Effects::of(&parts));
    Ok(Tree::new(If(parts), ty, effects, call.span))
}

fn count(call: &mut Call) -> Result<Tree, Problem> {
    struct Count(usize);
    impl Node for Count {
        fn value(&self, cx: &mut Context) -> Result<Value, Fault> {
            Ok(Value::Int(cx.counts.get(self.0).copied().unwrap_or(0)))
        }
    }
    let (name, span) = call.name(0)?;
    let compiler = &call.source.compiler;
    let unknowable = compiler.frame.lenient && compiler.frame.places.is_empty();
    let place = if unknowable { 0 } else { compiler.place(&name, span)? };
    Ok(Tree::new(Count(place), Type::Int, Reads::COUNTS, call.span))
}

fn env(call: &mut Call) -> Result<Tree, Problem> {
    let mut arguments = call.all(&[Type::Text])?;
    let Some(Value::Text(name)) = arguments[0].as_constant().cloned() else {
        return Err(Problem::new(call.span, "the name must be known when the file loads"));
    };
    let default = (arguments.len() == 2).then(|| arguments.remove(1));
    match (call.source.compiler.inputs.env(&name), default) {
        // The default shows what type is meant.
        (Some(text), Some(default)) if default.ty != Type::Text => {
            Ok(Tree::constant(Syntax::spelled(&text), call.span))
        }
        (Some(text), _) => Ok(Tree::constant(Value::text(text), call.span)),
        (None, Some(default)) => Ok(default),
        (None, None) => Err(Problem::new(call.span, format!("`{name}` is not in the environment"))
            .hint(format!("export it, or give a default: `env(\"{name}\", \"value\")`"))),
    }
}
