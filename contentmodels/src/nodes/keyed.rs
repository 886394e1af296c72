//! `keyed`: a value that depends on a key alone, so every agent agrees on it with no state.

use crate::{
    Compiler, Context, Fault, Key, Node, NodeKind, Problem, Reads, Seed, Syntax, Takes, Tree, Value,
};

const KEYS: &[Key] = &[
    Key::required("key", Takes::Tree, "what the value belongs to, such as an account"),
    Key::required("of", Takes::Tree, "the tree to draw for each key"),
];

pub const KEYED: NodeKind = NodeKind {
    name: "keyed",
    takes: Takes::Keys(KEYS),
    about: "the same value wherever the key and the tree are the same",
    compile,
};

fn compile(compiler: &mut Compiler, body: &Syntax) -> Result<Tree, Problem> {
    let fields = body.fields(KEYS)?;
    let key = compiler.tree(fields.need("key")?)?;
    let written = fields.need("of")?;
    let of = compiler.tree(written)?;
    let unstable = of.effects.reads.without(Reads::RANDOM | Reads::SEED | Reads::NOTES);
    if unstable != Reads::NOTHING || of.effects.locals != 0 {
        return Err(written
            .problem("the `of` of a keyed value reads a variable, the clock or a pool")
            .hint("it must give the same value everywhere; move what varies into `key`"));
    }
    let identity = followed(compiler, written).digest(Seed::default()).short();
    let effects = key.effects | of.effects.reads.without(Reads::RANDOM) | Reads::SEED;
    let ty = of.ty.clone();
    let clean = of.clean;
    Ok(Tree::new(Keyed { key, of, identity }, ty, effects, body.span).cleanly(clean))
}

/// Follows `ref`s, so that a reference and the tree that it names give the same values. Compiling
/// has already ruled out a cycle.
fn followed<'a>(compiler: &'a Compiler, mut syntax: &'a Syntax) -> &'a Syntax {
    while let Some(name) = syntax.get("ref").filter(|name| name.scalar().is_some())
        && let Ok(name) = compiler.qualify("tree", name.name(), name.span, &compiler.content)
    {
        syntax = &compiler.content[&name];
    }
    syntax
}

struct Keyed {
    key: Tree,
    of: Tree,
    identity: u64,
}

impl Keyed {
    fn seed(&self, cx: &mut Context) -> Result<Seed, Fault> {
        Ok(self.key.value(cx)?.digest(cx.workspace.seed.with(self.identity)))
    }
}

impl Node for Keyed {
    fn outcomes(&self, _: crate::Span, found: &mut Vec<crate::Outcome>) -> bool {
        self.of.add_outcomes(found)
    }

    fn value(&self, cx: &mut Context) -> Result<Value, Fault> {
        let seed = self.seed(cx)?;
        cx.aside(seed, |cx| self.of.value(cx))
    }

    fn write_json(&self, cx: &mut Context, out: &mut Vec<u8>) -> Result<(), Fault> {
        let seed = self.seed(cx)?;
        cx.aside(seed, |cx| self.of.write_json(cx, out))
    }
}
