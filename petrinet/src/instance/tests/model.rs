//! Random nets, and the firing rule written the slow way: every combination, at every change.

use rand::RngExt;
use throng_contentmodels::{Context, Effects, Fault, Node, Random, Reads, Span, Tree, Type, Value};

use crate::{Arc, Net, Place, Timing, Transition};

/// Place 0 is plain, 1 and 2 are taken at random, and 3 and 4 are queues.
pub const PLACES: usize = 5;

/// Tokens are distinct integers. Guards read the first two bound tokens, place 0 or a variable.
#[derive(Clone, Copy, Debug)]
pub enum Guard {
    None,
    SameKey,
    Less,
    Rare,
    AboveCount,
    LikeVariable,
}

impl Guard {
    fn holds(self, a: i64, b: i64, count: i64, variable: i64) -> bool {
        match self {
            Self::None => true,
            Self::SameKey => a % 23 == b % 23,
            Self::Less => a % 7 < b % 5,
            Self::Rare => (a + 3 * b) % 61 == 0,
            Self::AboveCount => a % 9 > count,
            Self::LikeVariable => b % 4 == variable,
        }
    }
}

struct Formula<F>(F);

impl<F: Fn(&Context) -> Result<Value, Fault> + Send + Sync + 'static> Node for Formula<F> {
    fn value(&self, cx: &mut Context) -> Result<Value, Fault> {
        self.0(cx)
    }
}

fn tree(
    effects: Effects,
    formula: impl Fn(&Context) -> Result<Value, Fault> + Send + Sync + 'static,
) -> Tree {
    Tree::new(Formula(formula), Type::Any, effects, Span::default())
}

#[derive(Clone, Debug)]
pub struct Rule {
    /// Each coloured arc's place, and whether it takes.
    pub arcs: Vec<(usize, bool)>,
    /// The weight of an arc from place 0, and whether it takes.
    pub plain: (i64, bool),
    pub unless: Vec<usize>,
    pub guard: Guard,
    pub priority: i64,
    pub weight: i64,
    /// If there is none, it is immediate.
    pub delay: Option<i64>,
}

impl Rule {
    pub fn immediate(arcs: &[(usize, bool)], guard: Guard) -> Self {
        let arcs = arcs.to_vec();
        let plain = (0, true);
        let unless = Vec::new();
        Self { arcs, plain, unless, guard, priority: 0, weight: 1, delay: None }
    }

    pub fn random(random: &mut Random) -> Self {
        use Guard::{AboveCount, Less, LikeVariable, Rare, SameKey};
        let arcs: Vec<_> = (0..[0, 1, 2, 2, 2, 2, 3][random.random_range(0..7)])
            .map(|_| (random.random_range(1..PLACES), random.random_bool(0.8)))
            .collect();
        let guards = [Guard::None, SameKey, SameKey, Less, Rare, AboveCount, LikeVariable];
        Self {
            guard: guards[if arcs.len() < 2 { 0 } else { random.random_range(0..guards.len()) }],
            plain: (random.random_range(i64::from(arcs.is_empty())..3), random.random_bool(0.8)),
            arcs,
            unless: (0..PLACES).filter(|_| random.random_bool(0.06)).collect(),
            priority: random.random_range(-1..2),
            weight: random.random_range(0..6),
            delay: random.random_bool(0.4).then(|| random.random_range(0..5)),
        }
    }

    fn transition(&self) -> Transition {
        let guard = self.guard;
        let span = Span::default();
        let bound = self.arcs.iter().enumerate();
        let mut arcs: Vec<_> = bound
            .map(|(n, &(place, takes))| Arc { place, weight: 1, takes, slot: Some(n) })
            .collect();
        let (weight, takes) = self.plain;
        arcs.extend((weight > 0).then_some(Arc { place: 0, weight, takes, slot: None }));
        let effects = Effects::local(0)
            | Effects::local(1)
            | match guard {
                Guard::AboveCount => Reads::COUNTS.into(),
                Guard::LikeVariable => Effects::variable(0),
                _ => Effects::default(),
            };
        let test = tree(effects, move |cx| {
            let a = cx.locals[0].as_int()?;
            let b = cx.locals[1].as_int()?;
            Ok(Value::Bool(guard.holds(a, b, cx.counts[0], cx.variables[0].as_int()?)))
        });
        let key = |slot: usize| {
            tree(Effects::local(slot), move |cx| Ok(Value::Int(cx.locals[slot].as_int()? % 23)))
        };
        let weight = Tree::constant(Value::Int(self.weight), span);
        Transition {
            name: "t".into(),
            span,
            arcs,
            unless: self.unless.clone(),
            guard: (!matches!(guard, Guard::None)).then_some(test),
            equalities: matches!(guard, Guard::SameKey)
                .then(|| [key(0), key(1)])
                .into_iter()
                .collect(),
            timing: match self.delay {
                Some(delay) => Timing::Delay(Tree::constant(Value::Duration(delay), span)),
                None => Timing::Immediate { priority: self.priority, weight },
            },
            per: Vec::new(),
        }
    }
}

pub fn net(rules: &[Rule]) -> Net {
    let places = (0..PLACES).map(|n| Place { name: "p".into(), fifo: n >= 3, coloured: n > 0 });
    Net::new("net".into(), places.collect(), rules.iter().map(Rule::transition).collect())
}

/// Each place's tokens, oldest first. A later token is always a greater number.
#[derive(Default)]
pub struct Marking {
    pub tokens: [Vec<i64>; PLACES],
    pub variable: i64,
}

impl Marking {
    /// The bindings that the rule may fire with, in order.
    pub fn bindings(&self, rule: &Rule) -> Vec<Vec<i64>> {
        let count = self.tokens[0].len() as i64;
        if count < rule.plain.0 || rule.unless.iter().any(|place| !self.tokens[*place].is_empty()) {
            return Vec::new();
        }
        let mut all = vec![Vec::new()];
        for (place, _) in &rule.arcs {
            let longer = all.iter().flat_map(|chosen: &Vec<i64>| {
                let unused = self.tokens[*place].iter().filter(|token| !chosen.contains(token));
                unused.map(|token| [&chosen[..], &[*token]].concat())
            });
            all = longer.collect();
        }
        all.retain(|b| b.len() < 2 || rule.guard.holds(b[0], b[1], count, self.variable));
        let queued = |binding: &Vec<i64>| -> Vec<i64> {
            binding.iter().zip(&rule.arcs).filter(|(_, arc)| arc.0 >= 3).map(|(t, _)| *t).collect()
        };
        let oldest = all.iter().map(queued).min();
        all.retain(|binding| Some(queued(binding)) == oldest);
        all
    }

    pub fn take(&mut self, rule: &Rule, binding: &[i64]) {
        for (token, (place, takes)) in binding.iter().zip(&rule.arcs) {
            self.tokens[*place].retain(|other| !takes || other != token);
        }
        self.tokens[0].drain(..if rule.plain.1 { rule.plain.0 as usize } else { 0 });
    }
}
