//! `push`, `pick` and `pop`.

use crate::{
    Compiler, Context, Effects, Fault, Key, Need, Node, NodeKind, PoolScope, Problem, Reads, Site,
    Syntax, Takes, Tree, Type, Value,
};

const POOL: Key = Key::required("pool", Takes::Scalar, "the name of a pool");
const PUSH_KEYS: &[Key] = &[POOL, Key::required("value", Takes::Tree, "what to save")];
const TAKE_KEYS: &[Key] = &[
    POOL,
    Key::optional("else", Takes::Tree, "what an empty pool gives; without it the actor waits"),
];

pub const PUSH: NodeKind = NodeKind {
    name: "push",
    takes: Takes::Keys(PUSH_KEYS),
    about: "saves a value in a pool, and gives it",
    compile: push,
};

pub const PICK: NodeKind = NodeKind {
    name: "pick",
    takes: Takes::Keys(TAKE_KEYS),
    about: "a value of a pool, which stays there",
    compile: |compiler, body| take(compiler, body, false),
};

pub const POP: NodeKind = NodeKind {
    name: "pop",
    takes: Takes::Keys(TAKE_KEYS),
    about: "a value of a pool, which nobody else will get",
    compile: |compiler, body| take(compiler, body, true),
};

fn touches(scope: PoolScope) -> Reads {
    if scope == PoolScope::Actor { Reads::MEMORY } else { Reads::FEEDBACK }
}

fn push(compiler: &mut Compiler, body: &Syntax) -> Result<Tree, Problem> {
    let fields = body.fields(PUSH_KEYS)?;
    let pool = compiler.pool(fields.need("pool")?)?;
    let value = compiler.tree(fields.need("value")?)?;
    let effects = value.effects | touches(compiler.pools[pool as usize].scope);
    let ty = value.ty.clone();
    Ok(Tree::new(Push { pool, value, site: compiler.site() }, ty, effects, body.span))
}

struct Push {
    pool: u32,
    value: Tree,
    site: Site,
}

impl Node for Push {
    fn value(&self, cx: &mut Context) -> Result<Value, Fault> {
        let value = self.value.value(cx)?;
        // A repeated draw gives what was saved the first time, even if the clock has moved.
        let saved =
            cx.once(self.site, None, |cx| cx.push(self.pool, value.clone()).map(|()| Some(value)));
        Ok(saved.map_err(|fault| fault.at(self.value.span))?.unwrap_or_default())
    }
}

fn take(compiler: &mut Compiler, body: &Syntax, remove: bool) -> Result<Tree, Problem> {
    let fields = body.fields(TAKE_KEYS)?;
    let pool = compiler.pool(fields.need("pool")?)?;
    let scope = compiler.pools[pool as usize].scope;
    let otherwise = fields.get("else").map(|tree| compiler.tree(tree)).transpose()?;
    let mut effects = Effects::of(&otherwise) | touches(scope);
    if otherwise.is_none() || scope != PoolScope::Actor {
        effects |= Reads::WAITS;
    }
    let node = Take { pool, scope, remove, otherwise, site: compiler.site() };
    Ok(Tree::new(node, Type::Any, effects, body.span))
}

struct Take {
    pool: u32,
    scope: PoolScope,
    remove: bool,
    otherwise: Option<Tree>,
    site: Site,
}

impl Node for Take {
    fn value(&self, cx: &mut Context) -> Result<Value, Fault> {
        let Self { pool, remove, site, .. } = *self;
        let wait = self.otherwise.is_none();
        // The stream is advanced, so that two takes in one draw choose independently.
        rand::Rng::next_u64(cx.random);
        let found = cx.once(site, remove.then_some(pool), |cx| {
            let need = Need::Pooled { pool, remove, wait };
            if self.scope == PoolScope::Cluster {
                return Err(Fault::blocked(site, need));
            }
            match cx.take_local(pool, remove) {
                Some((time, value)) if time > cx.elapsed && cx.workspace.journaling => {
                    cx.workspace.journal.answer(site, need, Some(value));
                    Err(Fault::blocked(site, Need::Time(time)))
                }
                Some((_, value)) => Ok(Some(value)),
                None if wait => Err(Fault::blocked(site, need)),
                None => Ok(None),
            }
        })?;
        match (found, &self.otherwise) {
            (None, Some(otherwise)) => otherwise.value(cx),
            (found, _) => Ok(found.unwrap_or_default()),
        }
    }
}
