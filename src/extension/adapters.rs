//! Adapts a program's own node or factory to the traits that the engine uses.

use std::marker::PhantomData;

use rand::Rng;
use serde::de::DeserializeOwned;
use throng_contentmodels::{
    Compiler, Context, Fault, Fields, Key, Nanos, NodeKind, Problem, Reads, Takes, Tree, Type,
    Value,
};
use throng_datafactories::{Channels, Command, FactoryKind, Format, Job, Outputs, Payload};

use super::traits::{Factory, Node};

const KEYS: &[Key] = &[
    Key::required("output", Takes::Scalar, "the name of an output"),
    Key::required("value", Takes::Tree, "what the item is made from"),
];

/// Draws `tree`, and gives that to `make` with a seed.
fn apply<I: DeserializeOwned, O>(
    tree: &Tree,
    cx: &mut Context,
    make: impl FnOnce(I, u64) -> Result<O, String>,
) -> Result<O, Fault> {
    let input = cx
        .with_buffer(|cx, json| tree.write_json(cx, json).map(|()| serde_json::from_slice(json)))?;
    let input = input.map_err(|error| format!("this value does not suit: {error}"));
    input
        .and_then(|input| make(input, cx.random.next_u64()))
        .map_err(|cause| Fault::new(cause).at(tree.span))
}

struct Drawn<N>(Tree, PhantomData<fn() -> N>);

pub fn node<N: Node>() -> NodeKind {
    NodeKind {
        name: N::NAME,
        takes: Takes::Tree,
        about: N::ABOUT,
        compile: |compiler, body| {
            let input = compiler.tree(body)?;
            let effects = input.effects | Reads::RANDOM;
            Ok(Tree::new(Drawn::<N>(input, PhantomData), Type::Any, effects, body.span))
        },
    }
}

impl<N: Node> throng_contentmodels::Node for Drawn<N> {
    fn value(&self, cx: &mut Context) -> Result<Value, Fault> {
        let json = apply(&self.0, cx, |input, seed| {
            serde_json::to_value(N::draw(input, seed)?).map_err(|error| error.to_string())
        })?;
        Value::from_json(json).within_limits()
    }
}

struct Action {
    channel: usize,
    value: Tree,
}

impl Command for Action {
    fn channel(&self) -> usize {
        self.channel
    }

    fn reads(&self) -> Reads {
        self.value.effects.reads | Reads::RANDOM
    }
}

#[derive(Default)]
struct Maker<F> {
    factory: F,
    item: Vec<u8>,
}

pub fn factory<F: Factory>() -> FactoryKind {
    FactoryKind {
        action: F::ACTION,
        keys: KEYS,
        about: F::ABOUT,
        compile: compile::<F>,
        response: None,
        initialise: || Box::<Maker<F>>::default(),
    }
}

fn compile<F: Factory>(
    compiler: &mut Compiler,
    fields: Fields,
    channels: &mut Channels,
) -> Result<Box<dyn Command>, Problem> {
    let name = fields.need("output")?;
    let payload = if F::MAKES_FRAMES { Payload::Frames } else { Payload::Records };
    let channel = channels.output(compiler, name, payload)?;
    let spec = &channels.specs[channel];
    if !spec.subscriptions.is_empty() || !matches!(spec.format, None | Some(Format::Bytes)) {
        return Err(name
            .problem(format!(
                "`{}` makes its own bytes, so its output has no format or observer",
                F::ACTION
            ))
            .hint("score it by `label`s"));
    }
    Ok(Box::new(Action { channel, value: compiler.tree(fields.need("value")?)? }))
}

impl<F: Factory> throng_datafactories::Factory for Maker<F> {
    fn process(
        &mut self,
        command: &dyn Command,
        job: &Job,
        cx: &mut Context,
        outputs: &mut Outputs,
    ) -> Result<Nanos, Fault> {
        let Action { channel, value } = command.open::<Action>()?;
        let Self { factory, item } = self;
        item.clear();
        apply(value, cx, |input, seed| factory.process(input, seed, item))?;
        Fault::check_size(item.len())?;
        let is_enveloped = outputs.spec(*channel).is_enveloped();
        let out = outputs.buffer(*channel);
        let start = out.len();
        out.extend_from_slice(item);
        if is_enveloped {
            throng_datafactories::close_envelope(out.len(), cx.now(), out);
        }
        outputs.commit(*channel, start, job.order, Some(&cx.workspace.notes));
        Ok(0)
    }
}
