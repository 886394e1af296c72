//! `ref`: another tree, drawn here or on other agents.

use super::NodeKind;
use crate::{
    Compiler, Context, Fault, Frame, Key, Need, Node, Problem, Reads, RemoteTree, Site, Syntax,
    Takes, Tree, Value,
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
    let (span, name) = (name.span, compiler.text(name)?);
    let Some(agent) = agent else { return compiler.named_tree(&name, span) };
    let (agent, name) =
        (compiler.text(agent)?, compiler.qualify("tree", &name, span, &compiler.content)?);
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
            compiler.remotes.push(RemoteTree { name, agent, tree });
            compiler.remotes.len() - 1
        }
    };
    let ty = compiler.remotes[remote].tree.ty.clone();
    let node = Remote { tree: remote as u32, site: compiler.site() };
    Ok(Tree::new(node, ty, Reads::FEEDBACK | Reads::WAITS, body.span))
}

struct Remote {
    tree: u32,
    site: Site,
}

impl Node for Remote {
    fn value(&self, cx: &mut Context) -> Result<Value, Fault> {
        let Self { tree, site } = *self;
        let drawn = cx.once(site, None, |cx| {
            let stocked = cx.workspace.stock.get_mut(tree as usize).and_then(|s| s.pop_front());
            stocked.map(Some).ok_or_else(|| Fault::blocked(site, Need::Remote { tree }))
        })?;
        Ok(drawn.unwrap_or_default())
    }
}
