//! What each operator does with each pair of values.

use std::cmp::Ordering;

use crate::unboxed::{Unboxed, Unit};
use crate::units::{SECOND, per_second, seconds};
use crate::value::{finite, whole};
use crate::{Fault, Span, Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

use Operator::*;

const SYMBOLS: [(Operator, &str); 11] = [
    (Add, "+"),
    (Subtract, "-"),
    (Multiply, "*"),
    (Divide, "/"),
    (Remainder, "%"),
    (Equal, "=="),
    (NotEqual, "!="),
    (Less, "<"),
    (LessOrEqual, "<="),
    (Greater, ">"),
    (GreaterOrEqual, ">="),
];

impl Operator {
    pub fn spelled(text: &str) -> Option<Self> {
        SYMBOLS.iter().find(|(_, symbol)| *symbol == text).map(|(operator, _)| *operator)
    }

    fn compares(self) -> bool {
        !matches!(self, Add | Subtract | Multiply | Divide | Remainder)
    }

    /// The type of the result, or why operands of these types have none.
    pub fn result(self, a: &Type, b: &Type) -> Result<Type, Fault> {
        let (Some(x), Some(y)) = (a.example_value(), b.example_value()) else {
            return Ok(if self.compares() { Type::Bool } else { Type::Any });
        };
        if matches!(self, Equal | NotEqual) && !a.fits(b) && ![a, b].contains(&&Type::Null) {
            return Err(Fault::new(format!("{a} is never equal to {b}")));
        }
        Ok(match Type::of(&self.apply(&x, &y)?) {
            Type::List(_) => Type::common([a.clone(), b.clone()]),
            other => other,
        })
    }

    #[inline]
    pub fn apply(self, a: &Value, b: &Value) -> Result<Value, Fault> {
        let ordered = |holds: fn(Ordering) -> bool| {
            a.compare(b).map(|order| Value::Bool(holds(order))).ok_or_else(|| self.type_error(a, b))
        };
        match self {
            Equal => Ok(Value::Bool(a == b)),
            NotEqual => Ok(Value::Bool(a != b)),
            Less => ordered(Ordering::is_lt),
            LessOrEqual => ordered(Ordering::is_le),
            Greater => ordered(Ordering::is_gt),
            GreaterOrEqual => ordered(Ordering::is_ge),
            _ => self.calculate(a, b),
        }
    }

    fn calculate(self, a: &Value, b: &Value) -> Result<Value, Fault> {
        use Value::{Bytes, Duration, Float, Int, List, Rate, Text, Time};
        let rate = |rate: f64| finite(rate).map(|_| Rate(rate));
        match (self, a, b) {
            (Add | Subtract | Multiply | Remainder, Int(x), Int(y)) => {
                self.on_integers(*x, *y).map(Int)
            }
            (_, Int(_) | Float(_), Int(_) | Float(_)) => {
                finite(self.on_floats(a.as_number()?, b.as_number()?)?)
            }

            (Add | Subtract | Remainder, Duration(x), Duration(y))
            | (Subtract, Time(x), Time(y))
            | (Remainder, Time(x), Duration(y))
            | (Multiply, Duration(x), Int(y))
            | (Multiply, Int(x), Duration(y)) => self.on_integers(*x, *y).map(Duration),
            (Add | Subtract, Time(x), Duration(y)) | (Add, Duration(x), Time(y)) => {
                self.on_integers(*x, *y).map(Time)
            }
            (Multiply | Divide, Duration(x), n @ (Int(_) | Float(_)))
            | (Multiply, n @ Float(_), Duration(x)) => {
                whole(self.on_floats(*x as f64, n.as_number()?)?.round()).map(Duration)
            }
            (Divide, Duration(x), Duration(y)) => finite(self.on_floats(*x as f64, *y as f64)?),

            (Add | Subtract, Rate(x), Rate(y)) => rate(self.on_floats(*x, *y)?),
            (Multiply | Divide, Rate(x), n @ (Int(_) | Float(_)))
            | (Multiply, n @ (Int(_) | Float(_)), Rate(x)) => {
                rate(self.on_floats(*x, n.as_number()?)?)
            }
            (Divide, Rate(x), Rate(y)) => finite(self.on_floats(*x, *y)?),
            (Multiply, Rate(x), Duration(y)) | (Multiply, Duration(y), Rate(x)) => {
                finite(x * seconds(*y))
            }
            (Divide, Int(_) | Float(_), Duration(0)) => Err(by_zero()),
            (Divide, Int(_) | Float(_), Duration(y)) => rate(per_second(a.as_number()?, *y)),
            (Divide, Int(_) | Float(_), Rate(y)) => {
                whole(self.on_floats(a.as_number()? * SECOND as f64, *y)?.round()).map(Duration)
            }

            (Add, Text(x), Text(y)) => Value::text([&**x, &**y].concat()).within_limits(),
            (Add, Bytes(x), Bytes(y)) => Bytes([&**x, &**y].concat().into()).within_limits(),
            (Add, List(x), List(y)) => Value::list([&x[..], &y[..]].concat()).within_limits(),
            _ => Err(self.type_error(a, b)),
        }
    }

    /// Compiles the common cases of [`Self::calculate`] for unboxed operands.
    pub(crate) fn unboxed(self, a: Unboxed, b: Unboxed, span: Span) -> Option<Unboxed> {
        use Unit::{Duration, Float, Int, Time};
        let unit = match (self, a.unit, b.unit) {
            (Add | Subtract | Multiply | Remainder, Int, Int) => Int,
            (Add | Subtract | Remainder, Duration, Duration)
            | (Subtract, Time, Time)
            | (Remainder, Time, Duration)
            | (Multiply, Duration, Int)
            | (Multiply, Int, Duration) => Duration,
            (Add | Subtract, Time, Duration) | (Add, Duration, Time) => Time,
            (_, Int | Float, Int | Float) if !self.compares() => Float,
            _ => return None,
        };
        // Each operator gets code of its own, so that none is looked up in a draw.
        macro_rules! specialised {
            ($operator:expr) => {
                if unit == Float {
                    Unboxed::float(span, move |cx| {
                        $operator.on_floats(a.number(cx)?, b.number(cx)?)
                    })
                } else {
                    Unboxed::new(unit, span, move |cx| {
                        $operator.on_integers(a.word(cx)?, b.word(cx)?)
                    })
                }
            };
        }
        Some(match self {
            Add => specialised!(Add),
            Subtract => specialised!(Subtract),
            Multiply => specialised!(Multiply),
            Divide => specialised!(Divide),
            _ => specialised!(Remainder),
        })
    }

    #[inline]
    fn on_integers(self, x: i64, y: i64) -> Result<i64, Fault> {
        match self {
            Add => x.checked_add(y),
            Subtract => x.checked_sub(y),
            Multiply => x.checked_mul(y),
            _ if y == 0 => return Err(by_zero()),
            _ => x.checked_rem_euclid(y),
        }
        .ok_or_else(Fault::overflow)
    }

    #[inline]
    fn on_floats(self, x: f64, y: f64) -> Result<f64, Fault> {
        Ok(match self {
            Add => x + y,
            Subtract => x - y,
            Multiply => x * y,
            _ if y == 0.0 => return Err(by_zero()),
            Divide => x / y,
            _ => x.rem_euclid(y),
        })
    }

    #[cold]
    fn type_error(self, a: &Value, b: &Value) -> Fault {
        let symbol = SYMBOLS[self as usize].1;
        Fault::new(format!("`{symbol}` cannot be used on {} and {}", Type::of(a), Type::of(b)))
    }
}

fn by_zero() -> Fault {
    Fault::new("division by zero")
}
