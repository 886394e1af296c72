//! Functions of records.

use super::call::{Call, Function, function};
use crate::{Context, Effects, Fault, Node, Problem, Text, Tree, Type, Value};

pub const FUNCTIONS: &[Function] = &[
    function("merge(a, b)", 2..=2, merge),
    function("has(record, name)", 2..=2, |call| {
        let arguments = vec![record_or_null(call)?, call.argument(1, &Type::Text)?];
        call.pure(arguments, Type::Bool, |arguments| {
            Ok(Value::Bool(present(&arguments[0], arguments[1].as_text()?)?.is_some()))
        })
    }),
    function("get(record, name, default)", 3..=3, get),
];

fn record(call: &mut Call, position: usize) -> Result<Tree, Problem> {
    expect_record(call.argument(position, &Type::Any)?)
}

/// Compiles the first argument of `has` or `get`, to which null is a record with no fields.
fn record_or_null(call: &mut Call) -> Result<Tree, Problem> {
    let tree = call.argument(0, &Type::Any)?;
    if tree.ty == Type::Null { Ok(tree) } else { expect_record(tree) }
}

fn expect_record(tree: Tree) -> Result<Tree, Problem> {
    match &tree.ty {
        Type::Any | Type::Record(_) => Ok(tree),
        other => Err(Problem::new(tree.span, format!("expected a record, found {other}"))),
    }
}

fn fields_of(value: &Value) -> Result<&[(Text, Value)], Fault> {
    match value {
        Value::Record(fields) => Ok(fields),
        other => Err(other.mismatch("a record")),
    }
}

/// The field's value, unless it is absent or null. An empty cell of a table is null, and a field
/// that a line of JSON leaves out is absent, and a scenario should not have to tell them apart.
fn present<'a>(record: &'a Value, name: &str) -> Result<Option<&'a Value>, Fault> {
    match record {
        Value::Null | Value::Record(_) => {
            Ok(record.field(name).filter(|value| !matches!(value, Value::Null)))
        }
        other => Err(other.mismatch("a record")),
    }
}

/// Gives `a`'s fields in their order, each replaced by `b`'s of the same name, and then `b`'s others.
fn overlay<T: Clone>(a: &[(Text, T)], b: &[(Text, T)]) -> Vec<(Text, T)> {
    let mut merged = a.to_vec();
    for (name, newer) in b {
        match merged[..a.len()].iter_mut().find(|(known, _)| known == name) {
            Some((_, older)) => *older = newer.clone(),
            None => merged.push((name.clone(), newer.clone())),
        }
    }
    merged
}

fn merge(call: &mut Call) -> Result<Tree, Problem> {
    let arguments = vec![record(call, 0)?, record(call, 1)?];
    // The type of a choice among records has the fields of them all, so `b` may turn out to lack a
    // field whose type it was to decide. These fields are checked in each result.
    let mut retyped = Vec::new();
    let ty = match (&arguments[0].ty, &arguments[1].ty) {
        (Type::Record(a), Type::Record(b)) => {
            let mut merged = overlay(a, b);
            for ((name, older), (_, newer)) in a.iter().zip(&mut merged) {
                match (older, &*newer) {
                    (Type::Float, Type::Int) => *newer = Type::Float,
                    (Type::Null, _) | (_, Type::Any) => {}
                    _ if older == newer => {}
                    _ => retyped.push((name.clone(), newer.clone())),
                }
            }
            Type::Record(merged.into())
        }
        _ => Type::Any,
    };
    call.pure(arguments, ty, move |arguments| {
        let [a, b] = [&arguments[0], &arguments[1]];
        for (name, ty) in retyped.iter().filter(|(name, _)| b.field(name).is_none()) {
            if let Some(kept) = present(a, name)?.map(Type::of).filter(|kept| kept != ty) {
                return Err(Fault::new(format!(
                    "`{name}` should be {ty}, but the second record lacks it, and in the first it is {kept}"
                )));
            }
        }
        Value::record(overlay(fields_of(a)?, fields_of(b)?)).within_limits()
    })
}

fn get(call: &mut Call) -> Result<Tree, Problem> {
    let record = record_or_null(call)?;
    let name = call.argument(1, &Type::Text)?;
    let default = call.argument(2, &Type::Any)?;
    let field = match (&record.ty, name.as_constant()) {
        (Type::Null, _) => Type::Null,
        (Type::Record(fields), Some(Value::Text(name))) => {
            let field = fields.iter().find(|(known, _)| known == name);
            field.map_or(Type::Null, |(_, ty)| ty.clone())
        }
        _ => Type::Any,
    };
    let ty = match field {
        Type::Null => default.ty.clone(),
        field => Type::common([field, default.ty.clone()]),
    };
    let effects = Effects::of([&record, &name, &default]);
    Ok(Tree::new(Get { record, name, default }, ty, effects, call.span))
}

/// The default is drawn only if it is needed.
struct Get {
    record: Tree,
    name: Tree,
    default: Tree,
}

impl Node for Get {
    fn value(&self, cx: &mut Context) -> Result<Value, Fault> {
        let record = self.record.value(cx)?;
        let found = self.name.get(cx, |name| {
            let found = present(&record, name.as_text()?);
            Ok(found.map_err(|fault| fault.at(self.record.span))?.cloned())
        })?;
        found.map_or_else(|| self.default.value(cx), Ok)
    }
}
