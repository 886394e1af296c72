//! Rounding, with a short cut to the decimal text that prices and readings are written as.

use super::call::{Call, Function, function};
use super::random::Continuous;
use crate::unboxed::{Unboxed, Unit};
use crate::units::{SECOND, seconds};
use crate::value::{finite, whole};
use crate::{Context, Fault, Node, Problem, Tree, Type, Value, encode};

pub const FUNCTIONS: &[Function] = &[
    function("round(x, digits)", 1..=2, round),
    function("floor(x)", 1..=1, |call| to_whole(call, f64::floor)),
    function("ceil(x)", 1..=1, |call| to_whole(call, f64::ceil)),
];

/// Compiles the first argument, which must be a number or a duration.
fn quantity(call: &mut Call) -> Result<Tree, Problem> {
    let x = call.argument(0, &Type::Any)?;
    if x.ty == Type::Duration { Ok(x) } else { x.expect(&Type::Float) }
}

/// A number becomes an integer, and a duration whole seconds.
fn to_whole(
    call: &mut Call,
    rule: impl Fn(f64) -> f64 + Send + Sync + 'static,
) -> Result<Tree, Problem> {
    let x = quantity(call)?;
    let ty = if x.ty == Type::Float { Type::Int } else { x.ty.clone() };
    if let Some(float) = x.unboxed().filter(|x| x.unit == Unit::Float) {
        let node = Unboxed::new(Unit::Int, call.span, move |cx| whole(rule(float.number(cx)?)));
        return Ok(Tree::new(node, ty, x.effects, call.span));
    }
    call.pure(vec![x], ty, move |arguments| match &arguments[0] {
        Value::Int(int) => Ok(Value::Int(*int)),
        Value::Duration(nanos) => whole(rule(seconds(*nanos)) * SECOND as f64).map(Value::Duration),
        other => whole(rule(other.as_number()?)).map(Value::Int),
    })
}

fn round(call: &mut Call) -> Result<Tree, Problem> {
    if call.arguments.len() == 1 {
        return to_whole(call, f64::round);
    }
    let x = quantity(call)?;
    let digits = call.argument(1, &Type::Int)?;
    let ty = x.ty.clone();
    match digits.as_constant() {
        Some(&Value::Int(digits @ 1..=4)) => {
            let effects = x.effects;
            let scale = 10f64.powi(digits as i32);
            let node =
                Decimal { sampler: Continuous::of_tree(&x), x, digits: digits as usize, scale };
            Ok(Tree::new(node, ty, effects, call.span))
        }
        _ => call.pure(vec![x, digits], ty, |arguments| {
            rounded(&arguments[0], arguments[1].as_int()?.clamp(-300, 300) as i32)
        }),
    }
}

/// Rounds `x` to `digits` decimals, with halves going away from zero. The result has the type of
/// `x`.
fn rounded(x: &Value, digits: i32) -> Result<Value, Fault> {
    let scale = 10f64.powi(digits.abs());
    let to_digits = |x: f64| match digits {
        ..0 => (x / scale).round() * scale + 0.0,
        // From 2^52 up, a float has no fraction left to round.
        _ if (x * scale).abs() >= 4.5e15 => x,
        _ => (x * scale).round() / scale + 0.0,
    };
    match x {
        Value::Int(_) if digits >= 0 => Ok(x.clone()),
        Value::Int(int) => whole(to_digits(*int as f64)).map(Value::Int),
        Value::Duration(nanos) => {
            whole((to_digits(seconds(*nanos)) * SECOND as f64).round()).map(Value::Duration)
        }
        _ => finite(to_digits(x.as_number()?)),
    }
}

struct Decimal {
    x: Tree,
    sampler: Option<Continuous>,
    digits: usize,
    scale: f64,
}

impl Decimal {
    #[inline]
    fn write_float(&self, x: f64, out: &mut Vec<u8>) -> Result<(), Fault> {
        let scaled = x * self.scale;
        // With so few digits, the shortest exact form is the decimal itself.
        if (0.0..9e7).contains(&scaled) {
            let floor = scaled as i32;
            let units = floor + i32::from(scaled - f64::from(floor) >= 0.5);
            encode::decimal(units as u32, self.digits as u32, out);
            return Ok(());
        }
        self.write_other(&finite(x)?, out)
    }

    fn write_other(&self, x: &Value, out: &mut Vec<u8>) -> Result<(), Fault> {
        rounded(x, self.digits as i32).map(|x| encode::json(&x, out))
    }
}

impl Node for Decimal {
    fn value(&self, cx: &mut Context) -> Result<Value, Fault> {
        self.x.get(cx, |x| rounded(x, self.digits as i32))
    }

    fn write_json(&self, cx: &mut Context, out: &mut Vec<u8>) -> Result<(), Fault> {
        if let Some(sampler) = &self.sampler {
            return self.write_float(sampler.sample(cx.random), out).map_err(|f| f.at(self.x.span));
        }
        self.x.get(cx, |x| match x {
            Value::Float(x) => self.write_float(*x, out),
            _ => self.write_other(x, out),
        })
    }

    fn write_text(&self, cx: &mut Context, out: &mut Vec<u8>) -> Result<(), Fault> {
        self.write_json(cx, out)
    }
}
