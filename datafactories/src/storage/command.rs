//! The `storage` action, compiled.

use throng_contentmodels::units::MILLISECOND;
use throng_contentmodels::{
    Compiler, Context, Effects, Fault, Fields, Form, Key, Nanos, Problem, Reads, Syntax, Takes,
    Tree, Type,
};

use super::arguments::{field_of, size_of};
use super::{Op, Status, Statuses};
use crate::{Channels, Command, Job, Payload};

const NAMES: Takes = Takes::Either(&[Takes::Scalar, Takes::List(&Takes::Scalar)]);
/// Those of [`Status::NAMES`] that are a store's own answer.
const EXPECTABLE: usize = 4;

const EXPECT: Key =
    Key::optional("expect", NAMES, "the statuses that are no failure; by default `ok`");

pub const KEYS: &[Key] = &[
    Key::required("output", NAMES, "the store, or several that the keys are placed on"),
    Key::required("op", Takes::Tree, "`write`, `insert`, `read`, `update`, `delete`, `scan`, ..."),
    Key::optional("key", Takes::Tree, "a key or a write's token; a write may leave it out"),
    Key::optional("value", Takes::Tree, "what is written, if not made up"),
    Key::optional("size", Takes::Tree, "the bytes in each made-up value; by default 100"),
    Key::optional("field", Takes::Tree, "the one field to read or write, by name or number"),
    Key::optional("read_field", Takes::Tree, "the one field that a `read_modify_write` reads"),
    Key::optional("structured", Takes::Tree, "`false` joins all fields into the first"),
    Key::optional("length", Takes::Tree, "the most records that a `scan` gives"),
    Key::optional("retention", Takes::Tree, "how long the value is to be kept"),
    Key::optional("importance", Takes::Tree, "a full store gives up the least important first"),
    Key::optional("invalid", Takes::Scalar, "the share replaced by commands that must be refused"),
    Key::optional("store", Takes::Tree, "the position in `output`; by default from the key's hash"),
    Key::optional("hot", Takes::Tree, "whether its latency counts as a hot key's or a cold one's"),
    Key::optional("due", Takes::Tree, "the `elapsed` that its response time counts from"),
    EXPECT,
];

pub struct Storage {
    pub channels: Vec<usize>,
    pub op: Result<Op, Tree>,
    pub key: Option<Tree>,
    pub value: Option<Tree>,
    pub size: Option<Tree>,
    pub field: Option<Tree>,
    pub read_field: Option<Tree>,
    pub structured: Option<Tree>,
    pub length: Option<Tree>,
    pub retention: Option<Tree>,
    pub importance: Option<Tree>,
    pub store: Option<Tree>,
    pub hot: Option<Tree>,
    pub due: Option<Tree>,
    pub invalid: f64,
    pub expected: Statuses,
    pub is_bound: bool,
}

pub fn compile(
    compiler: &mut Compiler,
    fields: Fields,
    channels: &mut Channels,
) -> Result<Box<dyn Command>, Problem> {
    let (names, written_op) = (fields.need("output")?, fields.need("op")?);
    let outputs = names.one_or_many().iter();
    let outputs = outputs.map(|name| channels.output(compiler, name, Payload::Commands));
    let outputs: Vec<usize> = outputs.collect::<Result<_, _>>()?;
    let fields_of = |channel: &usize| &channels.specs[*channel].layout.fields;
    if outputs.is_empty() || outputs.iter().any(|one| fields_of(one) != fields_of(&outputs[0])) {
        return Err(names.mismatch("one output, or several with the same `fields`", "[east, west]"));
    }
    let op = match compiler.tree(written_op)? {
        tree if tree.as_constant().is_none() => Err(tree.expect(&Type::Text)?),
        _ => Ok(Op::ALL[compiler.word(written_op, "op", &Op::NAMES)?]),
    };
    let mut tree =
        |key, ty| fields.get(key).map(|tree| compiler.tree(tree)?.expect(&ty)).transpose();
    let random_bytes = fields.get("value").and_then(length_of_random_bytes);
    let mut storage = Storage {
        key: tree("key", Type::Any)?,
        value: if random_bytes.is_some() { None } else { tree("value", Type::Any)? },
        size: tree("size", Type::Any)?,
        field: tree("field", Type::Any)?,
        read_field: tree("read_field", Type::Any)?,
        structured: tree("structured", Type::Bool)?,
        length: tree("length", Type::Int)?,
        retention: tree("retention", Type::Duration)?,
        importance: tree("importance", Type::Float)?,
        store: tree("store", Type::Int)?,
        hot: tree("hot", Type::Bool)?,
        due: tree("due", Type::Duration)?,
        invalid: fields.get("invalid").map_or(Ok(0.0), |share| compiler.share(share))?,
        expected: Statuses::default().and(Status::Ok),
        is_bound: false,
        channels: outputs,
        op,
    };
    if let Some(length) = random_bytes {
        storage.size = Some(compiler.expression(&length, &Type::Int)?);
    }
    if let Some(expect) = fields.get("expect") {
        storage.expect(compiler, expect)?;
    }
    storage.check(fields, written_op, &channels.specs[storage.channel()].layout)?;
    for channel in &storage.channels {
        let layout = &mut channels.specs[*channel].layout;
        layout.is_scanned |= storage.length.is_some();
        layout.is_written_to |= storage.may_be(Op::writes);
        layout.is_deleted_from |= storage.may_be(|op| op == Op::Delete);
        layout.is_looked_up |= storage.may_be(|op| !op.creates() && op != Op::Invalid);
        layout.has_unmarked_values |= storage.may_write_unmarked();
        layout.holds_text |= storage.value.as_ref().is_some_and(|value| value.ty != Type::Bytes);
        layout.has_retention |= storage.retention.is_some();
        layout.has_importance |= storage.importance.is_some();
    }
    Ok(Box::new(storage))
}

/// The `n` of a value that is `${bytes(n)}`. Such a value is made as `size` makes it, so that it
/// describes itself and is never held whole.
fn length_of_random_bytes(value: &Syntax) -> Option<Syntax> {
    let Form::Scalar { text, offset, .. } = &value.form else { return None };
    let inner = text.strip_prefix("${bytes(")?.strip_suffix(")}")?;
    inner.bytes().try_fold(0u32, |depth, byte| match byte {
        b'(' => Some(depth + 1),
        b')' => depth.checked_sub(1),
        _ => Some(depth),
    })?;
    let offset = offset.map(|offset| offset + "${bytes(".len() as u32);
    Some(Syntax {
        span: value.span,
        form: Form::Scalar { text: inner.into(), plain: true, offset },
    })
}

impl Storage {
    /// An op that a tree draws may be any.
    fn may_be(&self, is_wanted: impl Fn(Op) -> bool) -> bool {
        self.op.as_ref().map_or(true, |op| is_wanted(*op))
    }

    fn may_write_unmarked(&self) -> bool {
        let is_long = |size: &Tree| {
            let size = size.as_constant().and_then(|size| size_of(size).ok());
            size.is_some_and(|size| size >= super::datum::SHORTEST)
        };
        self.value.is_some() || !self.size.as_ref().is_none_or(is_long)
    }

    fn expect(&mut self, compiler: &mut Compiler, expect: &Syntax) -> Result<(), Problem> {
        self.expected = Statuses::default();
        for name in expect.one_or_many() {
            let status = compiler.word(name, "status", &Status::NAMES[..EXPECTABLE])?;
            self.expected = self.expected.and(Status::ALL[status]);
        }
        Ok(())
    }

    fn check(&self, fields: Fields, op: &Syntax, layout: &super::Layout) -> Result<(), Problem> {
        if let (Some(_), Some(size)) = (fields.get("value"), fields.get("size")) {
            return Err(size.problem("a `value` has its own size").hint("remove one of the two"));
        }
        let mut of_records =
            ["field", "read_field", "structured"].map(|key| fields.get(key)).into_iter().flatten();
        if let Some(key) = of_records.next().filter(|_| layout.fields.is_empty()) {
            return Err(key
                .problem("this is about a record's fields, and the output has none")
                .hint("give the output `fields: 10`, or a list of names"));
        }
        let constants = [&self.field, &self.read_field].into_iter().flatten();
        for (tree, value) in constants.filter_map(|tree| Some((tree, tree.as_constant()?))) {
            field_of(value, layout).map_err(|fault| Problem::from_fault(&fault, tree.span))?;
        }
        if let Some((tree, value)) =
            self.size.as_ref().and_then(|tree| Some((tree, tree.as_constant()?)))
        {
            size_of(value).map_err(|fault| Problem::from_fault(&fault, tree.span))?;
        }
        let Ok(known) = self.op else { return Ok(()) };
        if let Some(key) = self.lacks(known) {
            return Err(op.problem(format!("`{}` needs a `{key}`", known.name())).hint("add one"));
        }
        let idle = [
            (&["value", "size", "retention", "importance"][..], !known.writes()),
            (&["length"], known != Op::Scan),
            (&["read_field"], known != Op::ReadModifyWrite),
        ];
        let mut idle = idle.into_iter().filter(|(_, is_idle)| *is_idle).flat_map(|(keys, _)| keys);
        match idle.find_map(|key| Some((key, fields.get(key)?))) {
            Some((key, given)) => {
                Err(given.problem(format!("`{}` takes no `{key}`", known.name())).hint("remove it"))
            }
            None => Ok(()),
        }
    }

    /// A key that `op` needs, and the action does not have.
    pub fn lacks(&self, op: Op) -> Option<&'static str> {
        match op {
            Op::Write | Op::Insert | Op::Invalid => None,
            _ if self.key.is_none() => Some("key"),
            Op::Scan if self.length.is_none() => Some("length"),
            _ => None,
        }
    }
}

impl Command for Storage {
    fn channel(&self) -> usize {
        self.channels[0]
    }

    fn reads(&self) -> Reads {
        let Self { key, value, size, field, read_field, structured, length, .. } = self;
        let Self { retention, importance, store, hot, due, op, .. } = self;
        let trees = [key, value, size, field, read_field, structured, length];
        let trees = trees.into_iter().chain([retention, importance, store, hot, due]);
        Effects::of(trees.flatten().chain(op.as_ref().err())).reads
    }

    /// Of one that is not made, so that a client whose every command fails does not spin.
    fn lasts(&self, _: &Job, _: &mut Context) -> Result<Nanos, Fault> {
        Ok(MILLISECOND)
    }

    fn read_siblings(&mut self, compiler: &mut Compiler, siblings: Fields) -> Result<(), Problem> {
        self.is_bound = siblings.get("as").is_some();
        siblings.get("expect").map_or(Ok(()), |expect| self.expect(compiler, expect))
    }
}
