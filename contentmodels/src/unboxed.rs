//! Arithmetic on machine words, for expressions whose every value is of one known kind.
//!
//! A [`crate::Type`] is too loose for this, since a "number" may be an integer or a float and a variable
//! may be null. So only constants, the built-in names, and what is computed or drawn from them are
//! unboxed. Each must give the same values and faults, and take the same random numbers, as the
//! general form of its expression.

use std::sync::Arc;

use crate::{Context, Fault, Span, Value, encode};

/// What a word stands for. A float is held as its bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Int,
    Float,
    Duration,
    Time,
}

type Compute = dyn Fn(&mut Context) -> Result<i64, Fault> + Send + Sync;

#[derive(Clone)]
enum Source {
    Constant(i64),
    Index,
    Computed(Arc<Compute>),
}

/// An expression that gives a word in a register, where a node gives a [`Value`] in memory.
#[derive(Clone)]
pub struct Unboxed {
    pub(crate) unit: Unit,
    source: Source,
}

impl Unboxed {
    pub(crate) const INDEX: Self = Self { unit: Unit::Int, source: Source::Index };

    pub(crate) fn constant(value: &Value) -> Option<Self> {
        let (unit, word) = match *value {
            Value::Int(int) => (Unit::Int, int),
            Value::Float(float) => (Unit::Float, float.to_bits() as i64),
            Value::Duration(nanos) => (Unit::Duration, nanos),
            Value::Time(nanos) => (Unit::Time, nanos),
            _ => return None,
        };
        Some(Self { unit, source: Source::Constant(word) })
    }

    pub(crate) fn infallible(
        unit: Unit,
        compute: impl Fn(&mut Context) -> i64 + Send + Sync + 'static,
    ) -> Self {
        Self { unit, source: Source::Computed(Arc::new(move |cx| Ok(compute(cx)))) }
    }

    /// Makes an expression whose faults point at `span`, unless they have a place already.
    pub(crate) fn new(
        unit: Unit,
        span: Span,
        compute: impl Fn(&mut Context) -> Result<i64, Fault> + Send + Sync + 'static,
    ) -> Self {
        let placed = move |cx: &mut Context| compute(cx).map_err(|fault| fault.at(span));
        Self { unit, source: Source::Computed(Arc::new(placed)) }
    }

    /// Makes an expression of floats. One that is not finite is a fault.
    pub(crate) fn float(
        span: Span,
        compute: impl Fn(&mut Context) -> Result<f64, Fault> + Send + Sync + 'static,
    ) -> Self {
        Self::new(Unit::Float, span, move |cx| {
            let float = compute(cx)?;
            if !float.is_finite() {
                crate::value::finite(float)?;
            }
            Ok(float.to_bits() as i64)
        })
    }

    /// Returns a call's arguments, if there are `N` and all are unboxed integers.
    pub(crate) fn integers<const N: usize>(
        arguments: impl Iterator<Item = Option<Self>>,
    ) -> Option<[Self; N]> {
        let integers = arguments.map(|argument| argument.filter(|it| it.unit == Unit::Int));
        integers.collect::<Option<Vec<_>>>()?.try_into().ok()
    }

    pub(crate) fn is_number(&self) -> bool {
        matches!(self.unit, Unit::Int | Unit::Float)
    }

    #[inline]
    pub(crate) fn word(&self, cx: &mut Context) -> Result<i64, Fault> {
        match &self.source {
            Source::Constant(word) => Ok(*word),
            Source::Index => Ok(cx.index),
            Source::Computed(compute) => compute(cx),
        }
    }

    /// Draws an integer or a float, as a float.
    #[inline]
    pub(crate) fn number(&self, cx: &mut Context) -> Result<f64, Fault> {
        let word = self.word(cx)?;
        Ok(if self.unit == Unit::Float { f64::from_bits(word as u64) } else { word as f64 })
    }

    #[inline]
    pub(crate) fn boxed(&self, cx: &mut Context) -> Result<Value, Fault> {
        let word = self.word(cx)?;
        Ok(match self.unit {
            Unit::Int => Value::Int(word),
            Unit::Float => Value::Float(f64::from_bits(word as u64)),
            Unit::Duration => Value::Duration(word),
            Unit::Time => Value::Time(word),
        })
    }

    #[inline]
    pub(crate) fn append_json(&self, cx: &mut Context, out: &mut Vec<u8>) -> Result<(), Fault> {
        match self.unit {
            Unit::Int => encode::integer(self.word(cx)?, out),
            Unit::Time => {
                let time = self.word(cx)?;
                cx.workspace.write_instant(time, out);
            }
            Unit::Float | Unit::Duration => encode::json(&self.boxed(cx)?, out),
        }
        Ok(())
    }
}
