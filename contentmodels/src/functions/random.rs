//! Random numbers and durations.

use rand::{Rng, RngExt};
use rand_distr::{Distribution, Exp1, Pareto, Poisson, StandardNormal, Weibull, Zipf};

use super::call::{Call, Function, Prepared, function};
use crate::unboxed::{Unboxed, Unit};
use crate::value::{finite, whole};
use crate::{
    Context, Effects, Fault, Nanos, Node, Problem, Random, Reads, Span, Tree, Type, Value, encode,
};

pub const FUNCTIONS: &[Function] = &[
    function("int(a, b)", 2..=2, int_call),
    function("uniform(a, b)", 2..=2, |call| draw(call, 2, Type::Float, uniform)),
    function("normal(mean, sd)", 2..=2, |call| draw(call, 2, Type::Float, normal)),
    function("exponential(mean)", 1..=1, |call| draw(call, 1, Type::Float, exponential)),
    function("lognormal(mu, sigma)", 2..=2, |call| draw(call, 1, Type::Float, lognormal)),
    function("pareto(scale, shape)", 2..=2, |call| draw(call, 1, Type::Float, pareto)),
    function("weibull(scale, shape)", 2..=2, |call| draw(call, 1, Type::Float, weibull)),
    function("poisson(mean)", 1..=1, |call| draw(call, 0, Type::Int, poisson)),
    function("zipf(n, s)", 2..=2, |call| draw(call, 0, Type::Int, zipf)),
    function("chance(p)", 1..=1, |call| draw(call, 0, Type::Bool, chance)),
];

/// A distribution, and whether its numbers are nanoseconds.
struct Sampler(Shape, bool);

enum Shape {
    Int(i64, i64),
    Real(Continuous),
    Poisson(Poisson<f64>),
    Zipf(Zipf<f64>),
    Chance(f64),
}

#[derive(Clone, Copy)]
pub(super) enum Continuous {
    Uniform { low: f64, width: f64 },
    Normal { mean: f64, sd: f64 },
    Exponential { mean: f64 },
    LogNormal { mu: f64, sigma: f64 },
    Pareto(Pareto<f64>),
    Weibull(Weibull<f64>),
}

impl Continuous {
    /// Returns the distribution of `tree`, if it draws plain numbers with constant arguments.
    pub fn of_tree(tree: &Tree) -> Option<Self> {
        match tree.node::<Draw>()?.0 {
            Prepared::Once(Sampler(Shape::Real(sampler), false)) => Some(sampler),
            _ => None,
        }
    }

    #[inline]
    pub fn sample(&self, random: &mut Random) -> f64 {
        let normal = |random: &mut Random| random.sample::<f64, _>(StandardNormal);
        match self {
            Self::Uniform { low, width } => low + width * random.random::<f64>(),
            Self::Normal { mean, sd } => mean + sd * normal(random),
            Self::Exponential { mean } => mean * random.sample::<f64, _>(Exp1),
            Self::LogNormal { mu, sigma } => (mu + sigma * normal(random)).exp(),
            Self::Pareto(sampler) => sampler.sample(random),
            Self::Weibull(sampler) => sampler.sample(random),
        }
    }
}

impl Sampler {
    #[inline]
    fn sample(&self, random: &mut Random) -> Result<Value, Fault> {
        match self {
            Self(Shape::Int(low, high), true) => Ok(Value::Duration(between(*low, *high, random))),
            Self(Shape::Int(low, high), false) => Ok(Value::Int(between(*low, *high, random))),
            // A heavy tail may exceed the 292 years that `Nanos` holds. The cast then saturates,
            // which means never.
            Self(Shape::Real(sampler), true) => {
                Ok(Value::Duration(sampler.sample(random) as Nanos))
            }
            Self(Shape::Real(sampler), false) => finite(sampler.sample(random)),
            Self(Shape::Poisson(sampler), _) => whole(sampler.sample(random)).map(Value::Int),
            Self(Shape::Zipf(sampler), _) => whole(sampler.sample(random)).map(Value::Int),
            Self(Shape::Chance(p), _) => Ok(Value::Bool(random.random::<f64>() < *p)),
        }
    }
}

#[inline]
fn between(low: i64, high: i64, random: &mut Random) -> i64 {
    match high.abs_diff(low) {
        // This takes one multiplication, and its bias is below 2^-32.
        width @ ..0xffff_ffff => {
            low + ((u128::from(random.next_u64()) * u128::from(width + 1)) >> 64) as i64
        }
        _ => random.random_range(low..=high),
    }
}

struct Draw(Prepared<Sampler>, Span);

impl Node for Draw {
    fn value(&self, cx: &mut Context) -> Result<Value, Fault> {
        self.0.with(cx, |sampler, cx| sampler.sample(cx.random)).map_err(|fault| fault.at(self.1))
    }

    fn duration(&self, cx: &mut Context) -> Result<Nanos, Fault> {
        match &self.0 {
            Prepared::Once(Sampler(Shape::Real(sampler), true)) => {
                Ok(sampler.sample(cx.random) as Nanos)
            }
            _ => self.value(cx)?.as_duration(),
        }
    }

    fn write_json(&self, cx: &mut Context, out: &mut Vec<u8>) -> Result<(), Fault> {
        match self.0 {
            Prepared::Once(Sampler(Shape::Int(low, high), false)) => {
                encode::integer(between(low, high, cx.random), out);
            }
            _ => encode::json(&self.value(cx)?, out),
        }
        Ok(())
    }

    fn unboxed(&self) -> Option<Unboxed> {
        match self.0 {
            Prepared::Once(Sampler(Shape::Int(low, high), timed)) => {
                let unit = if timed { Unit::Duration } else { Unit::Int };
                Some(Unboxed::infallible(unit, move |cx| between(low, high, cx.random)))
            }
            Prepared::Once(Sampler(Shape::Real(sampler), false)) => {
                Some(Unboxed::float(self.1, move |cx| Ok(sampler.sample(cx.random))))
            }
            _ => None,
        }
    }
}

/// Compiles `int`, which is unboxed if its bounds vary and are unboxed themselves.
fn int_call(call: &mut Call) -> Result<Tree, Problem> {
    let tree = draw(call, 2, Type::Int, int)?;
    let Some(Draw(Prepared::EachTime(bounds, ..), _)) = tree.node() else { return Ok(tree) };
    let Some([low, high]) = Unboxed::integers(bounds.iter().map(Tree::unboxed)) else {
        return Ok(tree);
    };
    let node = Unboxed::new(Unit::Int, call.span, move |cx| {
        let (low, high) = (low.word(cx)?, high.word(cx)?);
        require(low <= high, IN_ORDER)?;
        Ok(between(low, high, cx.random))
    });
    Ok(Tree::new(node, tree.ty, tree.effects, call.span))
}

/// Compiles a call of a distribution. The first `scaled` arguments are locations or scales, and may
/// be durations.
fn draw(
    call: &mut Call,
    scaled: usize,
    plain: Type,
    prepare: fn(&[Value]) -> Result<Sampler, Fault>,
) -> Result<Tree, Problem> {
    let arguments = call.all(&[])?;
    let has = |ty: Type| arguments[..scaled].iter().any(|argument| argument.ty == ty);
    let timed = has(Type::Duration);
    let unknown = has(Type::Any);
    let checked = arguments.into_iter().enumerate().map(|(position, argument)| {
        argument.expect(if timed && position < scaled { &Type::Duration } else { &Type::Float })
    });
    let arguments = checked.collect::<Result<Vec<_>, _>>()?;
    let ty = match (timed, unknown) {
        (true, _) => Type::Duration,
        (_, true) => Type::Any,
        _ => plain,
    };
    let effects = Effects::of(&arguments) | Reads::RANDOM;
    let sampler = Prepared::new(arguments, prepare, call.span)?;
    Ok(Tree::new(Draw(sampler, call.span), ty, effects, call.span))
}

/// The leading arguments as numbers, and whether they were durations.
fn scales<const N: usize>(arguments: &[Value]) -> Result<([f64; N], bool), Fault> {
    let timed = arguments[..N].iter().any(|value| matches!(value, Value::Duration(_)));
    let mut numbers = [0.0; N];
    for (number, value) in numbers.iter_mut().zip(arguments) {
        *number = if timed { value.as_duration()? as f64 } else { value.as_number()? };
    }
    Ok((numbers, timed))
}

fn require(holds: bool, rule: &str) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(Fault::new(rule)) }
}

const IN_ORDER: &str = "the first bound must not be above the second";
const POSITIVE: &str = "the scale and the shape must be above zero";

fn int(arguments: &[Value]) -> Result<Sampler, Fault> {
    let (_, timed) = scales::<2>(arguments)?;
    let bound = if timed { Value::as_duration } else { Value::as_int };
    let low = bound(&arguments[0])?;
    let high = bound(&arguments[1])?;
    require(low <= high, IN_ORDER)?;
    Ok(Sampler(Shape::Int(low, high), timed))
}

fn uniform(arguments: &[Value]) -> Result<Sampler, Fault> {
    let ([low, high], timed) = scales(arguments)?;
    require(low <= high, IN_ORDER)?;
    Ok(Sampler(Shape::Real(Continuous::Uniform { low, width: high - low }), timed))
}

fn normal(arguments: &[Value]) -> Result<Sampler, Fault> {
    let ([mean, sd], timed) = scales(arguments)?;
    require(sd >= 0.0, "the standard deviation must not be negative")?;
    Ok(Sampler(Shape::Real(Continuous::Normal { mean, sd }), timed))
}

fn exponential(arguments: &[Value]) -> Result<Sampler, Fault> {
    let ([mean], timed) = scales(arguments)?;
    require(mean >= 0.0, "the mean must not be negative")?;
    Ok(Sampler(Shape::Real(Continuous::Exponential { mean }), timed))
}

/// A duration has no logarithm, so one in the place of `mu` is the median.
fn lognormal(arguments: &[Value]) -> Result<Sampler, Fault> {
    let ([mu], timed) = scales(arguments)?;
    let sigma = arguments[1].as_number()?;
    require(sigma >= 0.0, "sigma must not be negative")?;
    require(!timed || mu > 0.0, "the median must be above zero")?;
    Ok(Sampler(
        Shape::Real(Continuous::LogNormal { mu: if timed { mu.ln() } else { mu }, sigma }),
        timed,
    ))
}

fn pareto(arguments: &[Value]) -> Result<Sampler, Fault> {
    let ([scale], timed) = scales(arguments)?;
    let sampler =
        Pareto::new(scale, arguments[1].as_number()?).map_err(|_| Fault::new(POSITIVE))?;
    Ok(Sampler(Shape::Real(Continuous::Pareto(sampler)), timed))
}

fn weibull(arguments: &[Value]) -> Result<Sampler, Fault> {
    let ([scale], timed) = scales(arguments)?;
    let sampler =
        Weibull::new(scale, arguments[1].as_number()?).map_err(|_| Fault::new(POSITIVE))?;
    Ok(Sampler(Shape::Real(Continuous::Weibull(sampler)), timed))
}

fn poisson(arguments: &[Value]) -> Result<Sampler, Fault> {
    let shape = match arguments[0].as_number()? {
        0.0 => Shape::Int(0, 0),
        mean => Poisson::new(mean)
            .map(Shape::Poisson)
            .map_err(|_| Fault::new("the mean must be from 0 to 1e19"))?,
    };
    Ok(Sampler(shape, false))
}

fn zipf(arguments: &[Value]) -> Result<Sampler, Fault> {
    let sampler = Zipf::new(arguments[0].as_int()? as f64, arguments[1].as_number()?)
        .map_err(|_| Fault::new("n must be 1 or more, and s must not be negative"))?;
    Ok(Sampler(Shape::Zipf(sampler), false))
}

fn chance(arguments: &[Value]) -> Result<Sampler, Fault> {
    let p = arguments[0].as_number()?;
    require((0.0..=1.0).contains(&p), "a probability must be from 0 to 1")?;
    Ok(Sampler(Shape::Chance(p), false))
}
