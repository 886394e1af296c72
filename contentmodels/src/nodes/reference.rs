//! `ref`: another tree, drawn here or on other agents.

use crate::{
    Compiler, Context, Fault, Frame, Key, Need, Node, NodeKind, Note, Problem, Reads, RemoteTree,
    Site, Syntax, Takes, Tree, Type, Value,
};

const KEYS: &[Key] = &[
    Key::required("tree", Takes::Scalar, "the name of a tree under `content`"),
    Key::optional("agent", Takes::Scalar, "the name or tag of the agents that draw it"),
];

pub const REF: NodeKind = NodeKind {
    name: "ref",
    takes: Takes::Either(&[Takes::Scalar, Takes::Keys(KEYS)]),
    about: "another tree, drawn here or on the agents of a name or tag",
    compile,
};

fn compile(compiler: &mut Compiler, body: &Syntax) -> Result<Tree, Problem> {
    let (name, agent) = match body.scalar() {
        Some(_) => (body, None),
        None => {
            body.fields(KEYS).and_then(|fields| Ok((fields.need("tree")?, fields.get("agent"))))?
        }
    };
    let span = name.span;
    let name = compiler.text(name)?;
    let Some(agent) = agent else { return compiler.named_tree(&name, span) };
    let agent = compiler.text(agent)?;
    let name = compiler.qualify("tree", &name, span, &compiler.content)?;
    let known = compiler.remotes.iter().position(|r| r.name == name && r.agent == agent);
    let remote = match known {
        Some(remote) => remote,
        None => {
            let tree =
                compiler.within(Frame::default(), |compiler| compiler.named_tree(&name, span));
            let tree = tree.map_err(|mut problem| {
                if problem.message.starts_with("unknown name") {
                    let hint = problem.hint.get_or_insert_default();
                    *hint += "\na tree drawn on another agent does not see the caller's variables";
                }
                problem
            })?;
            let tree = WithNotes::wrap(tree, compiler.depth());
            compiler.remotes.push(RemoteTree { name, agent, tree });
            compiler.remotes.len() - 1
        }
    };
    let served = &compiler.remotes[remote].tree;
    let (ty, has_notes) = match served.node::<WithNotes>() {
        Some(annotated) => (annotated.tree.ty.clone(), true),
        None => (served.ty.clone(), false),
    };
    let notes_depth = has_notes.then(|| compiler.depth());
    let node = Remote { tree: remote as u32, site: compiler.site(), notes_depth };
    let notes = if has_notes { Reads::NOTES } else { Reads::NOTHING };
    Ok(Tree::new(node, ty, Reads::FEEDBACK | Reads::WAITS | notes, body.span))
}

/// A tree as the serving agent draws it if it has annotations. It gives one list: the value, and
/// then the field, depth and value of each annotation. So the annotations go wherever the value
/// does: into a message, a batch that is fetched ahead, or the journal of a repeated draw.
struct WithNotes {
    tree: Tree,
    /// The depth of the `ref` that the tree was compiled for. Other `ref`s share the tree, so depths
    /// are sent relative to this.
    depth: u32,
}

impl WithNotes {
    fn wrap(tree: Tree, depth: u32) -> Tree {
        if !tree.reads(Reads::NOTES) {
            return tree;
        }
        let effects = tree.effects;
        let span = tree.span;
        Tree::new(Self { tree, depth }, Type::list(Type::Any), effects, span)
    }
}

impl Node for WithNotes {
    fn value(&self, cx: &mut Context) -> Result<Value, Fault> {
        let wanted = std::mem::replace(&mut cx.workspace.wanted, cx.workspace.wanted_remotely);
        let drawn = self.tree.value(cx);
        cx.workspace.wanted = wanted;
        let notes = cx.workspace.notes.drain(..).flat_map(|Note { field, depth, value }| {
            let depth = depth.saturating_sub(self.depth);
            [Value::Int(field.into()), Value::Int(depth.into()), value]
        });
        Ok(Value::list(std::iter::once(drawn?).chain(notes).collect()))
    }
}

struct Remote {
    tree: u32,
    site: Site,
    /// The depth of this `ref`, if the tree is served [`WithNotes`].
    notes_depth: Option<u32>,
}

impl Node for Remote {
    fn value(&self, cx: &mut Context) -> Result<Value, Fault> {
        let Self { tree, site, notes_depth } = *self;
        let drawn = cx.once(site, None, |cx| {
            let stocked =
                cx.workspace.prefetched.get_mut(tree as usize).and_then(|s| s.pop_front());
            stocked.map(Some).ok_or_else(|| Fault::blocked(site, Need::Remote { tree }))
        })?;
        let drawn = drawn.unwrap_or_default();
        let Some(own_depth) = notes_depth else { return Ok(drawn) };
        let [value, notes @ ..] = drawn.as_list()? else { return Ok(Value::Null) };
        for [field, depth, value] in notes.as_chunks::<3>().0 {
            let field = field.as_int()? as u32;
            let depth = own_depth + depth.as_int()? as u32;
            if cx.workspace.wanted >> field & 1 == 1 {
                cx.add_note(Note { field, depth, value: value.clone() });
            }
        }
        Ok(value.clone())
    }
}
