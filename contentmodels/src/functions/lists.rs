//! Functions of lists.

use super::call::{Call, Function, function};
use crate::expression::operators::Operator;
use crate::nodes::Joiner;
use crate::{Context, Fault, Node, Problem, Tree, Type, Value, limits};

pub const FUNCTIONS: &[Function] = &[
    function("sum(list)", 1..=1, sum),
    function("map(list, x, expr)", 3..=3, |call| over_items(call, false)),
    function("filter(list, x, expr)", 3..=3, |call| over_items(call, true)),
    function("split(text, separator)", 2..=2, split),
    function("join(list, separator)", 2..=2, join),
    function("contains(list or text, x)", 2..=2, |call| {
        let arguments = call.all(&[])?;
        call.pure(arguments, Type::Bool, |arguments| match &arguments[0] {
            Value::Text(text) => Ok(Value::Bool(text.contains(arguments[1].as_text()?))),
            other => Ok(Value::Bool(other.as_list()?.contains(&arguments[1]))),
        })
    }),
];

fn sum(call: &mut Call) -> Result<Tree, Problem> {
    let arguments = call.all(&[Type::list(Type::Any)])?;
    let item = arguments[0].ty.item();
    let zero = match item {
        Type::Any | Type::Int | Type::Float => Value::Int(0),
        Type::Duration => Value::Duration(0),
        _ => return Err(Problem::new(call.span, format!("cannot sum items that are {item}"))),
    };
    call.pure(arguments, item, move |arguments| match arguments[0].as_list()? {
        [] => Ok(zero.clone()),
        [first, rest @ ..] => {
            rest.iter().try_fold(first.clone(), |total, item| Operator::Add.apply(&total, item))
        }
    })
}

fn over_items(call: &mut Call, filters: bool) -> Result<Tree, Problem> {
    let list = call.argument(0, &Type::list(Type::Any))?;
    let slot = call.source.compiler.declare(&call.name(1)?.0, list.ty.item());
    let body = call.argument(2, if filters { &Type::Bool } else { &Type::Any });
    call.source.compiler.frame.locals.truncate(slot);
    let body = body?;
    let ty = Type::list(if filters { list.ty.item() } else { body.ty.clone() });
    let effects = list.effects | body.effects.binding(slot);
    Ok(Tree::new(OverItems { list, slot, body, filters }, ty, effects, call.span))
}

struct OverItems {
    list: Tree,
    slot: usize,
    body: Tree,
    filters: bool,
}

impl Node for OverItems {
    fn value(&self, cx: &mut Context) -> Result<Value, Fault> {
        let list = self.list.value(cx)?;
        let items = list.as_list().map_err(|fault| fault.at(self.list.span))?;
        cx.spend(items.len())?;
        let mut results = crate::value::ListBuilder::default();
        for item in items {
            cx.bind(self.slot, item.clone());
            if !self.filters {
                results.push(self.body.value(cx)?)?;
            } else if self.body.get(cx, Value::as_bool)? {
                results.push(item.clone())?;
            }
        }
        results.into_list()
    }
}

/// An empty separator splits into characters.
fn split(call: &mut Call) -> Result<Tree, Problem> {
    let arguments = call.all(&[Type::Text, Type::Text])?;
    call.pure(arguments, Type::list(Type::Text), |arguments| {
        let text = arguments[0].as_text()?;
        let separator = arguments[1].as_text()?;
        let parts = text.split(separator).filter(|part| !(separator.is_empty() && part.is_empty()));
        let most = limits::VALUE_BYTES / 8 + 1;
        Value::list(parts.take(most).map(Value::text).collect()).within_limits()
    })
}

fn join(call: &mut Call) -> Result<Tree, Problem> {
    let arguments = call.all(&[Type::list(Type::Any), Type::Text])?;
    let result = Joiner::result_type(&arguments[0].ty.item());
    call.pure(arguments, result.clone(), move |arguments| {
        let mut buffer = Vec::new();
        let mut joiner = Joiner::new(arguments[1].as_text()?.as_bytes(), &result, &mut buffer);
        arguments[0].as_list()?.iter().try_for_each(|item| joiner.push(item))?;
        Ok(joiner.finish())
    })
}
