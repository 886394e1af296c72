//! `say`: the name of a recording of a text, which is spoken when the file loads.

use rand::RngExt;
use rustc_hash::FxHashMap;

use crate::{
    Compiler, Context, Fault, Key, Node, NodeKind, Outcome, Problem, Reads, Seed, Span, Syntax,
    Takes, Text, Tree, Type, Value, Workspace,
};

const TEXTS: usize = 1000;
const TEXT_BYTES: usize = 10_000;
const SAMPLES: u64 = 20;

const KEYS: &[Key] = &[
    Key::required("text", Takes::Tree, "what is said"),
    Key::optional("voice", Takes::Scalar, "one of `espeak-ng --voices`; by default `en`"),
    Key::optional("samples", Takes::Scalar, "how many texts to draw ahead and choose among"),
];

pub const SAY: NodeKind = NodeKind {
    name: "say",
    takes: Takes::Either(&[Takes::Keys(KEYS), Takes::Tree]),
    about: "a recording of the text, spoken by espeak-ng before the run",
    compile,
};

struct Say {
    text: Tree,
    /// For each text, its recording and its `transcript` annotation.
    spoken: FxHashMap<Text, (Value, [(u32, Tree); 1])>,
    depth: u32,
}

fn compile(compiler: &mut Compiler, body: &Syntax) -> Result<Tree, Problem> {
    let written = match body.get("text") {
        Some(_) => body.fields(KEYS)?.need("text")?,
        None => body,
    };
    let voice = body.get("voice").map_or(Ok("en".into()), |voice| compiler.text(voice))?;
    let samples = body.get("samples").map(|n| compiler.count(n, TEXTS as u64)).transpose()?;
    let mut text = compiler.tree(written)?;
    if samples.is_some() || text.outcomes().is_none() {
        text = sampled(&text, samples.unwrap_or(SAMPLES).max(1))?;
    }
    let texts = text.outcomes().unwrap_or_default();
    if texts.len() > TEXTS {
        return Err(written
            .problem(format!("there are over {TEXTS} texts to say"))
            .hint("draw some of them ahead: `say: {text: ..., samples: 100}`"));
    }
    let field = compiler.annotation("transcript", body)?;
    let mut spoken = FxHashMap::default();
    for (value, span) in texts {
        let words = Text::from(value.to_string());
        if words.trim().is_empty() || value == Value::Null || words.len() > TEXT_BYTES {
            return Err(Problem::new(span, format!("a text to say has 1 to {TEXT_BYTES} bytes")));
        }
        let name = (compiler.inputs.speak(&words, &voice))
            .map_err(|cause| body.problem(format!("cannot make speech: {cause}")))?;
        spoken.insert(words, (Value::text(name), [(field, Tree::constant(value, span))]));
    }
    let effects = text.effects | Reads::NOTES;
    let depth = compiler.depth();
    let tree = Tree::new(Say { text, spoken, depth }, Type::Text, effects, body.span);
    compiler.mention(&tree);
    Ok(tree)
}

/// Makes a tree that chooses among `samples` draws of `text`. The draws ignore the run's seed, so
/// that their speech can be cached between runs.
fn sampled(text: &Tree, samples: u64) -> Result<Tree, Problem> {
    let reads = text.effects.reads.without(Reads::RANDOM | Reads::NOTES);
    if reads != Reads::NOTHING || text.effects.locals != 0 {
        let message = "speech is made before the run, so its text reads no variable, clock or pool";
        return Err(Problem::new(text.span, message)
            .hint("put the `say` where the text is drawn, and keep its result in the variable"));
    }
    let draw = |number| {
        let random = &mut Seed::new(number).stream();
        Context::detached(&mut Workspace::default(), random, |cx| text.value(cx))
            .map_err(|fault| Problem::from_fault(&fault, text.span))
    };
    let texts = Samples((0..samples).map(draw).collect::<Result<_, _>>()?);
    Ok(Tree::new(texts, text.ty.clone(), Reads::RANDOM, text.span))
}

struct Samples(Vec<Value>);

impl Node for Samples {
    fn value(&self, cx: &mut Context) -> Result<Value, Fault> {
        Ok(self.0[cx.random.random_range(0..self.0.len())].clone())
    }

    fn outcomes(&self, span: Span, found: &mut Vec<Outcome>) -> bool {
        found.extend(self.0.iter().map(|text| (text.clone(), span)));
        true
    }
}

impl Node for Say {
    fn value(&self, cx: &mut Context) -> Result<Value, Fault> {
        let (name, transcript) = self.text.get(cx, |text| {
            let spoken = self.spoken.get(text.to_string().as_str());
            spoken.ok_or_else(|| Fault::new("this text was not spoken before the run"))
        })?;
        cx.annotate(transcript, self.depth).map(|()| name.clone())
    }

    fn outcomes(&self, span: Span, found: &mut Vec<Outcome>) -> bool {
        found.extend(self.spoken.values().map(|(name, _)| (name.clone(), span)));
        true
    }
}
