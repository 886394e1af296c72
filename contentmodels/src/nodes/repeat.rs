//! `repeat`: one tree drawn many times, as a list, or joined as text or bytes.

use super::binary::Joiner;
use crate::value::ListBuilder;
use crate::{
    Compiler, Context, Fault, Key, Node, NodeKind, Problem, Syntax, Takes, Tree, Type, Value,
    Writer, encode, limits,
};

/// Up to this many words are drawn without checking the size between them.
const SHORT_RUN: usize = 64;

const KEYS: &[Key] = &[
    Key::required("times", Takes::Tree, "how many draws"),
    Key::required("of", Takes::Tree, "the tree to draw"),
    Key::optional("as", Takes::Scalar, "a name for the draw's number, from 0"),
    Key::optional("join", Takes::Scalar, "gives text or bytes with this between the draws"),
];

pub const REPEAT: NodeKind = NodeKind {
    name: "repeat",
    takes: Takes::Keys(KEYS),
    about: "a tree drawn many times, as a list, or joined as text or bytes",
    compile,
};

fn compile(compiler: &mut Compiler, body: &Syntax) -> Result<Tree, Problem> {
    let fields = body.fields(KEYS)?;
    let times = compiler.tree(fields.need("times")?)?.expect(&Type::Int)?;
    let known = times.as_constant().map(rounds).transpose().map_err(|fault| {
        Problem::from_fault(&fault, times.span).hint("write a whole number, 0 or more")
    })?;
    let outer = compiler.repeats;
    let total = outer.saturating_mul(known.unwrap_or(1).max(1) as u64);
    if total > limits::ROUNDS.into() {
        return Err(Problem::new(times.span, format!("this asks for {total} draws in one value"))
            .hint(format!("the limit is {}, with nested repeats multiplied", limits::ROUNDS)));
    }
    compiler.repeats = total;
    let first = compiler.frame.locals.len();
    let parts = compiler.scoped(|compiler| {
        let name = fields.get("as").map(|name| compiler.text(name)).transpose()?;
        let slot = name.map(|name| compiler.declare(&name, Type::Int));
        Ok::<_, Problem>((slot, compiler.tree(fields.need("of")?)?))
    });
    compiler.repeats = outer;
    let (slot, of) = parts?;
    let effects = times.effects | of.effects.binding(first);
    let repeat = Repeat { times, slot, of };
    let Some(join) = fields.get("join") else {
        let ty = Type::list(repeat.of.ty.clone());
        return Ok(Tree::new(repeat, ty, effects, body.span));
    };
    let between = compiler.text(join)?.as_bytes().to_vec();
    let result = Joiner::result_type(&repeat.of.ty);
    if result != Type::Text {
        let node = JoinedValues { repeat, between, result: result.clone() };
        return Ok(Tree::new(node, result, effects, body.span));
    }
    let clean = repeat.of.clean && encode::is_clean(&between);
    Ok(Tree::written(Sentence { repeat, between }, clean, effects, body.span))
}

#[inline]
fn rounds(times: &Value) -> Result<usize, Fault> {
    usize::try_from(times.as_int()?).map_err(|_| Fault::new("`times` cannot be negative"))
}

struct Repeat {
    times: Tree,
    slot: Option<usize>,
    of: Tree,
}

impl Repeat {
    #[inline]
    fn times(&self, cx: &mut Context) -> Result<usize, Fault> {
        let times = self.times.get(cx, rounds)?;
        cx.spend(times).map(|()| times).map_err(|fault| fault.at(self.times.span))
    }

    #[inline]
    fn each(
        &self,
        times: usize,
        cx: &mut Context,
        mut draw: impl FnMut(usize, &mut Context) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        (0..times).try_for_each(|round| {
            if let Some(slot) = self.slot {
                cx.bind(slot, Value::Int(round as i64));
            }
            draw(round, cx)
        })
    }
}

impl Node for Repeat {
    fn value(&self, cx: &mut Context) -> Result<Value, Fault> {
        let mut items = ListBuilder::default();
        self.each(self.times(cx)?, cx, |_, cx| items.push(self.of.value(cx)?))?;
        items.into_list()
    }

    fn write_json(&self, cx: &mut Context, out: &mut Vec<u8>) -> Result<(), Fault> {
        let start = out.len();
        out.push(b'[');
        self.each(self.times(cx)?, cx, |_, cx| {
            self.of.write_json(cx, out)?;
            out.push(b',');
            Fault::check_size(out.len() - start)
        })?;
        encode::close(out, b']');
        Ok(())
    }
}

/// Joins draws that may be bytes.
struct JoinedValues {
    repeat: Repeat,
    between: Vec<u8>,
    result: Type,
}

impl Node for JoinedValues {
    fn value(&self, cx: &mut Context) -> Result<Value, Fault> {
        let Self { repeat, between, result } = self;
        cx.with_buffer(|cx, buffer| {
            let mut joiner = Joiner::new(between, result, buffer);
            repeat
                .each(repeat.times(cx)?, cx, |_, cx| repeat.of.get(cx, |item| joiner.push(item)))?;
            Ok(joiner.finish())
        })
    }
}

struct Sentence {
    repeat: Repeat,
    between: Vec<u8>,
}

impl Writer for Sentence {
    #[inline]
    fn write(&self, cx: &mut Context, out: &mut Vec<u8>) -> Result<(), Fault> {
        let start = out.len();
        let times = self.repeat.times(cx)?;
        if let ([after], 1..=SHORT_RUN) = (&self.between[..], times)
            && self.repeat.of.write_many(times, *after, cx, out)
        {
            out.pop();
            return Fault::check_size(out.len() - start);
        }
        self.repeat.each(times, cx, |round, cx| {
            match self.between[..] {
                _ if round == 0 => {}
                [byte] => out.push(byte),
                _ => out.extend_from_slice(&self.between),
            }
            self.repeat.of.write_text(cx, out)?;
            Fault::check_size(out.len() - start)
        })
    }
}
