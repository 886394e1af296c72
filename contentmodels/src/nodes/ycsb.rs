//! `ycsb`: a number from those of YCSB's distributions that no expression gives.
//!
//! Its Zipfian is the approximation of Gray and others (1994), so it differs a little from `zipf`.

use rand::RngExt;

use crate::functions::fnv;
use crate::{
    Compiler, Context, Fault, Key, Node, NodeKind, Problem, Reads, Syntax, Takes, Tree, Type, Value,
};

const THETA: f64 = 0.99;
/// The number of ranks in YCSB's scrambled Zipfian, and YCSB's constant for their zeta.
const SCRAMBLED: (f64, f64) = (10_000_000_001.0, 26.469_028_201_783_02);
const DISTRIBUTIONS: &[&str] = &["zipfian", "ranked", "latest", "exponential"];

const KEYS: &[Key] = &[
    Key::required("distribution", Takes::Word(DISTRIBUTIONS), "which of YCSB's"),
    Key::required("count", Takes::Scalar, "how many numbers there are at the beginning"),
    Key::optional("first", Takes::Scalar, "the lowest; by default 0"),
    Key::optional("spare", Takes::Scalar, "for `zipfian`, room for numbers that are yet to come"),
    Key::optional("mean", Takes::Scalar, "for `exponential`, the mean distance from the newest"),
    Key::optional("inserted", Takes::Tree, "how many keys this actor has added"),
    Key::optional(
        "records",
        Takes::Scalar,
        "the number of the first added key; by default the next",
    ),
    Key::optional("clients", Takes::Scalar, "how many actors take turns at the added numbers"),
];

pub const YCSB: NodeKind = NodeKind {
    name: "ycsb",
    takes: Takes::Keys(KEYS),
    about: "a key's number, from one of YCSB's skewed distributions",
    compile,
};

/// The sum of i^-θ up to `n`: the first terms, and the rest by Euler and Maclaurin's formula.
fn zeta(n: f64) -> f64 {
    const TERMS: f64 = 64.0;
    let exactly = |n: f64| (1..=n as u32).map(|i| f64::from(i).powf(-THETA)).sum::<f64>();
    let edge = |x: f64| x.powf(-THETA) * (x / (1.0 - THETA) + 0.5 - THETA / 12.0 / x);
    static HEAD: std::sync::OnceLock<f64> = std::sync::OnceLock::new();
    if n <= TERMS {
        exactly(n)
    } else {
        HEAD.get_or_init(|| exactly(TERMS) - edge(TERMS)) + edge(n)
    }
}

#[derive(Clone, Copy)]
struct Zipfian {
    items: f64,
    zeta: f64,
    second: f64,
    /// The numerator of η, which keeps the first count of items as the table grows.
    spread: f64,
    eta: f64,
}

impl Zipfian {
    fn new(items: f64, zeta: f64) -> Self {
        let second = 1.0 + 0.5f64.powf(THETA);
        let spread = 1.0 - (2.0 / items).powf(1.0 - THETA);
        Self { items, zeta, second, spread, eta: 0.0 }.grown(items, zeta)
    }

    fn grown(self, items: f64, zeta: f64) -> Self {
        Self { items, zeta, eta: self.spread / (1.0 - self.second / zeta), ..self }
    }

    #[inline]
    fn rank(&self, uniform: f64) -> u64 {
        match uniform * self.zeta {
            ..1.0 => 0,
            scaled if scaled < self.second => 1,
            // The power is 1 / (1 − θ).
            _ => (self.items * (self.eta * uniform - self.eta + 1.0).powi(100)) as u64,
        }
    }
}

enum Distribution {
    Scrambled { ranks: Zipfian, modulus: u64 },
    Ranked(Zipfian),
    Latest(Zipfian),
    Exponential { mean: f64 },
}

struct Numbers {
    distribution: Distribution,
    first: u64,
    records: u64,
    clients: u64,
    inserted: Option<Tree>,
}

fn compile(compiler: &mut Compiler, body: &Syntax) -> Result<Tree, Problem> {
    let fields = body.fields(KEYS)?;
    let mut whole =
        |key, default| fields.get(key).map_or(Ok(default), |n| compiler.count(n, 1 << 48));
    let first = whole("first", 0)?;
    let count = whole("count", 0)?;
    let spare = whole("spare", 0)?;
    let records = whole("records", first + count)?;
    let clients = whole("clients", 1)?;
    if count == 0 || clients == 0 || records < first + count || spare / 1000 > count {
        return Err(body.problem("there are too few numbers to draw from").hint(
            "`count` and `clients` are at least 1, `records` at least `first` + `count`, and \
             `spare` at most a thousand times `count`",
        ));
    }
    let over = |items: u64| Zipfian::new(items as f64, zeta(items as f64));
    let distribution =
        match compiler.word(fields.need("distribution")?, "distribution", DISTRIBUTIONS)? {
            0 => Distribution::Scrambled {
                ranks: Zipfian::new(SCRAMBLED.0, SCRAMBLED.1),
                modulus: count + spare + 1,
            },
            1 => Distribution::Ranked(over(count)),
            2 => Distribution::Latest(over((records - 1).max(3))),
            _ => {
                Distribution::Exponential { mean: compiler.number(fields.need("mean")?)?.max(1e-9) }
            }
        };
    let inserted =
        fields.get("inserted").map(|n| compiler.expression(n, &Type::Int)).transpose()?;
    let effects = inserted
        .as_ref()
        .map_or(Reads::RANDOM.into(), |n| n.effects | Reads::RANDOM | Reads::INDEX);
    Ok(Tree::new(
        Numbers { distribution, first, records, clients, inserted },
        Type::Int,
        effects,
        body.span,
    ))
}

impl Node for Numbers {
    fn value(&self, cx: &mut Context) -> Result<Value, Fault> {
        let own = self.inserted.as_ref().map_or(Ok(0), |count| count.get(cx, Value::as_int))?;
        // The newest key is estimated as if every client had inserted as many keys as this one.
        let last = self.records - 1 + (own.max(0) as u64).saturating_mul(self.clients).min(1 << 62);
        let number = loop {
            let uniform: f64 = cx.random.random();
            let number = match &self.distribution {
                Distribution::Scrambled { ranks, modulus } => {
                    self.first + fnv(ranks.rank(uniform) as i64).unsigned_abs() % modulus
                }
                Distribution::Ranked(ranks) => self.first + ranks.rank(uniform),
                Distribution::Latest(ranks) => {
                    let ranks = match last as f64 {
                        items if items > ranks.items => ranks.grown(items, zeta(items)),
                        _ => *ranks,
                    };
                    last.saturating_sub(ranks.rank(uniform))
                }
                // The distribution is truncated where YCSB would draw again.
                Distribution::Exponential { mean } => {
                    let within = -(-(last as f64 + 1.0) / mean).exp_m1();
                    last.saturating_sub((-mean * (-uniform * within).ln_1p()) as u64)
                }
            };
            if number <= last {
                break number;
            }
        };
        // Only this client's own inserts are sure to exist, so it takes its own key from the same
        // round of inserts.
        let own_turn = |added| number - added % self.clients + cx.index as u64 % self.clients;
        Ok(Value::Int(number.checked_sub(self.records).map_or(number, own_turn) as i64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zeta_is_the_plain_sum_and_ycsbs_constant() {
        for n in [1, 2, 64, 65, 1000, 100_000] {
            let sum: f64 = (1..=n).map(|i| f64::from(i).powf(-THETA)).sum();
            assert!((zeta(n.into()) - sum).abs() < 1e-8, "{n}");
        }
        assert!((zeta(1e10) - SCRAMBLED.1).abs() < 1e-6);
    }
}
