//! What an experiment varies, and every combination of it.

use throng_contentmodels::units::{SECOND, seconds};
use throng_contentmodels::{Compiler, Form, Key, Problem, Syntax, Takes, Text, Value};

pub const TRIALS: usize = 10_000;
/// A factor cannot have these names, because commands and templates are already given values under
/// them.
const RESERVED: [&str; 2] = ["host", "trial"];

const RANGE_KEYS: &[Key] = &[
    Key::required("from", Takes::Scalar, "the first level"),
    Key::required("to", Takes::Scalar, "no level is above this"),
    Key::optional("step", Takes::Scalar, "what is added each time"),
    Key::optional("times", Takes::Scalar, "what it is multiplied by each time"),
];
const CAPACITY_KEYS: &[Key] = &[
    Key::required("factor", Takes::Scalar, "the name of the load, such as a param of the scenario"),
    Key::required("from", Takes::Scalar, "the lowest load to try"),
    Key::required("to", Takes::Scalar, "the highest load to try"),
    Key::optional("precision", Takes::Scalar, "the width of the bracket; by default 5%"),
];

/// Factors with their values.
pub type FactorValues = Vec<(Text, Value)>;

#[derive(Default)]
pub struct Factors {
    pub constants: FactorValues,
    pub varied: Vec<(Text, Vec<Value>)>,
    /// The factors that are expressions of other factors.
    pub derived: Vec<(Text, Syntax)>,
    pub ladder: Option<Ladder>,
}

/// The loads that a capacity search may try, from the lowest to the highest. Each is called a rung.
pub struct Ladder {
    pub name: Text,
    pub rungs: Vec<Value>,
    /// How many rungs it takes to double the load.
    pub stride: usize,
}

/// Formats a value with its unit, as `--set` reads it.
pub fn spelled(value: &Value) -> String {
    match value {
        Value::Duration(nanos) => format!("{}s", seconds(*nanos)),
        Value::Rate(rate) => format!("{rate}/s"),
        other => other.to_string(),
    }
}

pub fn json(value: &Value) -> serde_json::Value {
    match value {
        Value::Null => serde_json::Value::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) => (*number).into(),
        Value::Float(number) => (*number).into(),
        other => spelled(other).into(),
    }
}

/// Returns the size of a number, a rate or a duration. A duration is given in seconds.
pub fn magnitude(value: &Value) -> Option<f64> {
    match value {
        Value::Duration(nanos) => Some(seconds(*nanos)),
        Value::Rate(rate) => Some(*rate),
        other => other.as_number().ok(),
    }
}

pub fn unit(value: &Value) -> &'static str {
    match value {
        Value::Duration(_) => "s",
        Value::Rate(_) => "/s",
        _ => "",
    }
}

/// Formats factors with their values, as in `workers 2, size 252`.
pub fn label<'a>(setting: impl IntoIterator<Item = &'a (Text, Value)>) -> String {
    Vec::from_iter(setting.into_iter().map(|(name, value)| format!("{name} {}", spelled(value))))
        .join(", ")
}

fn like(model: &Value, size: f64, digits: usize) -> Value {
    let rounded = format!("{size:.0$e}", digits - 1).parse().unwrap_or(size);
    match model {
        Value::Int(_) => Value::Int(size.round() as i64),
        Value::Duration(_) => Value::Duration((rounded * SECOND as f64).round() as i64),
        Value::Rate(_) => Value::Rate(rounded),
        _ => Value::Float(rounded),
    }
}

/// Reads values that must be all numbers, all rates or all durations. Returns a sample of that
/// kind, which is an integer only if all are, and their sizes.
fn sizes<const N: usize>(
    compiler: &mut Compiler,
    written: [&Syntax; N],
) -> Result<(Value, [f64; N]), Problem> {
    let mut model = compiler.constant(written[0])?;
    let mut sizes = [0.0; N];
    for (syntax, size) in written.into_iter().zip(&mut sizes) {
        let value = compiler.constant(syntax)?;
        *size = magnitude(&value).filter(|_| unit(&value) == unit(&model)).ok_or_else(|| {
            syntax
                .problem("the ends and the step must be all numbers, all rates or all durations")
                .hint("write them like `8`, `500/s` or `20ms`")
        })?;
        if matches!(value, Value::Float(_)) {
            model = value;
        }
    }
    if sizes[1] < sizes[0] {
        return Err(written[1]
            .problem("`to` is below `from`")
            .hint("swap them; trials run in a shuffled order anyway"));
    }
    Ok((model, sizes))
}

fn range(compiler: &mut Compiler, syntax: &Syntax) -> Result<Vec<Value>, Problem> {
    let fields = syntax.fields(RANGE_KEYS)?;
    let ends = [fields.need("from")?, fields.need("to")?];
    let (model, [from, to, step], times) = match (fields.get("step"), fields.get("times")) {
        (Some(step), None) => {
            sizes(compiler, [ends[0], ends[1], step]).map(|(model, all)| (model, all, 1.0))?
        }
        (None, times) => {
            let (model, [from, to]) = sizes(compiler, ends)?;
            let step = f64::from(times.is_none() && unit(&model).is_empty());
            (model, [from, to, step], times.map_or(Ok(1.0), |times| compiler.number(times))?)
        }
        _ => return Err(syntax.problem("a range has a `step` or `times`, not both")),
    };
    if !(step > 0.0 || (times > 1.0 && from > 0.0)) {
        return Err(syntax
            .problem("this range would never reach its end")
            .hint("give it a `step` above 0, or `times` above 1 with a `from` above 0"));
    }
    let sizes = (0..=TRIALS as i32).map(|n| from * times.powi(n) + step * f64::from(n));
    let sizes = Vec::from_iter(sizes.take_while(|size| *size <= to + 1e-9 * (to - from)));
    if sizes.len() > TRIALS {
        return Err(syntax
            .problem(format!("this range has over {TRIALS} levels"))
            .hint("take larger steps"));
    }
    let mut levels = Vec::from_iter(sizes.into_iter().map(|size| like(&model, size, 12)));
    levels.dedup();
    Ok(levels)
}

fn level(compiler: &mut Compiler, syntax: &Syntax) -> Result<Value, Problem> {
    match compiler.constant(syntax) {
        Ok(Value::Null | Value::List(_) | Value::Record(_)) => {
            Err(syntax.mismatch("a number, a rate, a duration or text", "8"))
        }
        value => value,
    }
}

impl Ladder {
    fn read(compiler: &mut Compiler, syntax: &Syntax) -> Result<Self, Problem> {
        let fields = syntax.fields(CAPACITY_KEYS)?;
        let (model, [from, to]) = sizes(compiler, [fields.need("from")?, fields.need("to")?])?;
        let precision = fields.get("precision").map_or(Ok(0.05), |share| compiler.share(share))?;
        if from <= 0.0 || precision < 0.001 {
            return Err(syntax
                .problem("a search needs a `from` above 0, and a `precision` of 0.1% or more"));
        }
        // The growth is a little under the precision, so that each step is still within it after
        // rounding.
        let growth = 1.0 + 0.95 * precision;
        let digits = 3 - precision.log10().floor() as i32;
        let sizes = (0..).map(|n| from * growth.powi(n)).take_while(|size| *size < to).chain([to]);
        let mut rungs = Vec::from_iter(sizes.map(|size| like(&model, size, digits as usize)));
        rungs.dedup();
        let doublings = (to / from).log2().max(1.0);
        Ok(Self {
            name: compiler.text(fields.need("factor")?)?,
            stride: (rungs.len() as f64 / doublings).ceil() as usize,
            rungs,
        })
    }
}

impl Factors {
    /// Reads `factors` and `capacity`, and adds the constant factors to the compiler's params.
    pub fn read(
        compiler: &mut Compiler,
        written: &[(Syntax, Syntax)],
        capacity: Option<&Syntax>,
    ) -> Result<Self, Problem> {
        let mut factors = Self::default();
        for (key, body) in written {
            let name = Text::from(key.name());
            let is_plain = name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            if !is_plain || RESERVED.contains(&&*name) {
                return Err(key
                    .problem(format!("a factor cannot be called `{name}`"))
                    .hint("use letters, digits and `_`; `host` and `trial` are given"));
            }
            let mut levels = match &body.form {
                Form::List(items) => {
                    items.iter().map(|item| level(compiler, item)).collect::<Result<_, _>>()?
                }
                Form::Map(_) => range(compiler, body)?,
                // What is wrong with an expression shows when it is worked out for a trial.
                Form::Scalar { .. } => Vec::from_iter(level(compiler, body).ok()),
            };
            let distinct = std::collections::BTreeSet::from_iter(levels.iter().map(spelled)).len();
            match levels.len() {
                0 if body.scalar().is_some() => factors.derived.push((name, body.clone())),
                0 => return Err(body.mismatch("at least one level", "[1, 2, 4]")),
                1 => {
                    compiler.params.insert(name.clone(), levels[0].clone());
                    factors.constants.push((name, levels.remove(0)));
                }
                count if distinct < count => {
                    return Err(body
                        .problem("a level is listed twice")
                        .hint("`repetitions` repeats every level"));
                }
                _ => factors.varied.push((name, levels)),
            }
        }
        if let Some(capacity) = capacity {
            let ladder = factors.ladder.insert(Ladder::read(compiler, capacity)?);
            if let Some((key, _)) = written.iter().find(|(key, _)| key.name() == ladder.name) {
                return Err(key
                    .problem("the search chooses this factor's values")
                    .hint("remove it from `factors`"));
            }
        }
        Ok(factors)
    }

    /// Returns the number of combinations of levels. Each combination is called a point.
    pub fn points(&self) -> usize {
        self.varied.iter().fold(1, |count: usize, (_, levels)| count.saturating_mul(levels.len()))
    }

    /// Returns the values of the searched factor at `rung` and of the varied factors at `point`.
    /// The first varied factor changes fastest.
    pub fn chosen(&self, mut point: usize, rung: Option<usize>) -> FactorValues {
        let searched = self
            .ladder
            .iter()
            .zip(rung)
            .map(|(ladder, rung)| (ladder.name.clone(), ladder.rungs[rung].clone()));
        let varied = self.varied.iter().map(|(name, levels)| {
            let at = point % levels.len();
            point /= levels.len();
            (name.clone(), levels[at].clone())
        });
        searched.chain(varied).collect()
    }

    /// Adds the derived factors to `chosen`, and puts all into the compiler's params.
    pub fn bind(
        &self,
        compiler: &mut Compiler,
        mut chosen: FactorValues,
    ) -> Result<FactorValues, Problem> {
        compiler.params.extend(self.constants.iter().chain(&chosen).cloned());
        for (name, syntax) in &self.derived {
            let value = level(compiler, syntax)?;
            compiler.params.insert(name.clone(), value.clone());
            chosen.push((name.clone(), value));
        }
        Ok(chosen)
    }

    pub fn names(&self) -> impl Iterator<Item = &Text> {
        let searched = self.ladder.iter().map(|ladder| &ladder.name);
        (searched.chain(self.varied.iter().map(|(name, _)| name)))
            .chain(self.derived.iter().map(|(name, _)| name))
            .chain(self.constants.iter().map(|(name, _)| name))
    }
}
