//! `popular`: a key's number, from a baseline popularity that a spike shifts to a few hot keys.
//!
//! At multiplier m a key comes from (1 − c)·B + c·H, with c = (m − 1)/m. So where the rate follows
//! the same spike, all of the added load is on the hot keys.

mod key_table;
mod shares;

use std::sync::Arc;

use rand::RngExt;

use self::key_table::KeyTable;
use crate::{
    AliasTable, Compiler, Context, Export, Fault, Key, Node, NodeKind, Problem, Reads, Seed, Spike,
    Syntax, Takes, Text, Tree, Type, Value,
};

const SHARES: Takes = Takes::List(&Takes::Scalar);

const KEYS: &[Key] = &[
    Key::optional("keys", Takes::Scalar, "how many keys there are, numbered from 0"),
    Key::optional("powerlaw", Takes::Scalar, "how steeply popularity falls; by default 1.2"),
    Key::optional("max_pop", Takes::Scalar, "the greatest share of one key in the baseline"),
    Key::optional("spike", Takes::Scalar, "the spike that shifts the load to the hot keys"),
    Key::optional("hot", Takes::Scalar, "how many keys are hot; by default 1 with a spike"),
    Key::optional("variance", Takes::Scalar, "of the hot keys' shares; 0 makes them equal"),
    Key::optional("locality", Takes::Scalar, "the chance that a hot key is beside the last"),
    Key::optional("baseline", SHARES, "forces the baseline: a weight for each key from 0"),
    Key::optional("surge", SHARES, "forces the hot keys: a weight for each key from 0"),
    Key::optional("stores", Takes::Scalar, "how many stores the keys are placed on"),
    Key::optional(
        "placement",
        Takes::Scalar,
        "0 spreads keys evenly, 1 puts all on the first store",
    ),
    Key::optional("structured", Takes::Scalar, "the share of keys whose records have fields"),
    Key::optional("seed", Takes::Scalar, "of the keys' properties; by default the run's"),
    Key::optional("export", Takes::Scalar, "a CSV file in `--out` for the keys' properties"),
    Key::optional("from", Takes::Scalar, "such a file, to use in place of drawing them"),
    Key::optional("details", Takes::Scalar, "`true` gives `{number, hot, store, structured}`"),
    Key::optional("number", Takes::Tree, "gives this key, and draws none"),
];

/// These say how the node is used, and not what its keys are like.
const USAGE: [&str; 4] = ["export", "details", "number", "spike"];
const DETAILS: [(&str, Type); 4] =
    [("number", Type::Int), ("hot", Type::Bool), ("store", Type::Int), ("structured", Type::Bool)];

pub const POPULAR: NodeKind = NodeKind {
    name: "popular",
    takes: Takes::Keys(KEYS),
    about: "a key's number, by a long-tailed popularity with hot spots",
    compile,
};

struct Keys {
    table: KeyTable,
    baseline: AliasTable,
    surge: Option<AliasTable>,
}

fn compile(compiler: &mut Compiler, body: &Syntax) -> Result<Tree, Problem> {
    let fields = body.fields(KEYS)?;
    let spike = fields.get("spike").map(|name| Spike::named(compiler, name)).transpose()?;
    let defining = body.entries()?.iter().filter(|(key, _)| !USAGE.contains(&key.name()));
    let identity =
        defining.fold(Seed::default(), |seed, (key, value)| value.digest(key.digest(seed)));
    let identity = format!("{identity:?} {}", spike.is_some());
    let keys = match compiler.known::<Keys>(&identity) {
        Some(keys) => keys,
        None => {
            let table = KeyTable::compile(compiler, body, fields, spike.is_some())?;
            let surge = AliasTable::new(&Vec::from_iter(table.hot.iter().map(|(_, share)| *share)));
            let baseline = AliasTable::new(&table.baseline).ok_or_else(|| {
                body.problem("no key has any popularity").hint("give one a weight above 0")
            })?;
            compiler.shared(&identity, || Ok(Keys { table, baseline, surge }))?
        }
    };
    if let Some(file) = fields.get("export") {
        let name = compiler.text(file)?;
        let keys = keys.clone();
        let write = Arc::new(move |out: &mut dyn std::io::Write| keys.table.write_csv(out));
        compiler.export(file, Export { name, identity, write })?;
    }
    let details = fields.get("details").map_or(Ok(false), |flag| compiler.flag(flag))?;
    let number = fields.get("number").map(|n| compiler.expression(n, &Type::Int)).transpose()?;
    let clock = if spike.is_some() { Reads::CLOCK } else { Reads::NOTHING };
    let effects = number.as_ref().map_or((Reads::RANDOM | clock).into(), |n| n.effects);
    let record = Type::Record(DETAILS.map(|(name, ty)| (name.into(), ty)).into());
    let ty = if details { record } else { Type::Int };
    compiler.has_hot_keys |= keys.surge.is_some();
    Ok(Tree::new(Popular { keys, spike, details, number }, ty, effects, body.span))
}

struct Popular {
    keys: Arc<Keys>,
    spike: Option<Arc<Spike>>,
    details: bool,
    number: Option<Tree>,
}

impl Popular {
    fn draw(&self, cx: &mut Context) -> usize {
        let multiplier = self.spike.as_ref().map_or(1.0, |spike| spike.multiplier(cx.elapsed));
        match &self.keys.surge {
            Some(surge) if cx.random.random::<f64>() * multiplier >= 1.0 => {
                self.keys.table.hot[surge.draw(cx.random)].0
            }
            _ => self.keys.baseline.draw(cx.random),
        }
    }
}

impl Node for Popular {
    fn value(&self, cx: &mut Context) -> Result<Value, Fault> {
        let table = &self.keys.table;
        let number = match &self.number {
            None => self.draw(cx),
            Some(number) => number.get(cx, |value| {
                usize::try_from(value.as_int()?).map_err(|_| value.mismatch("a number, 0 or more"))
            })?,
        };
        let is_hot = table.is_hot(number);
        cx.workspace.drew_hot_key = self.keys.surge.is_some().then_some(is_hot);
        if !self.details {
            return Ok(Value::Int(number as i64));
        }
        let (store, structured) = table.properties(number);
        let values = [
            Value::Int(number as i64),
            Value::Bool(is_hot),
            Value::Int(store.into()),
            Value::Bool(structured),
        ];
        Ok(Value::record(
            DETAILS.map(|(name, _)| Text::new_inline(name)).into_iter().zip(values).collect(),
        ))
    }
}
