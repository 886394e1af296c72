//! The data flow of a tree or an expression: the things that its value is made from. Whatever only
//! chooses among values, such as a weight or a condition, is left out, because it does not become
//! part of the value.

use std::ops::Range;

use throng_contentmodels::{Expr, ExprKind, Form, Operator, Syntax, Text, Value, parse_expression};

use crate::Extensions;

/// These functions give a number, a time or a drawn value that holds none of their arguments.
const OPAQUE_FUNCTIONS: &str = "abs bytes ceil chance contains cos count exp exponential floor fnv \
    format has hash hour int ip len ln lognormal micros millis normal pareto poisson pow round \
    seconds sin sqrt sum time uniform weekday weibull zipf";

/// The kinds of name, each of which has definitions of its own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Namespace {
    Param,
    Variable,
    Tree,
    Pool,
    Place,
    Env,
}

#[derive(Clone)]
pub enum Origin {
    /// These bytes of a scalar's text.
    File(Syntax, Range<usize>),
    /// The value that `--set` gives this param.
    Set(Text),
    /// The URL of a `--to`.
    To,
    Env,
}

#[derive(Clone)]
pub struct Literal {
    pub text: String,
    pub origin: Origin,
    /// Whether the text stands beside a `${...}`, and so is only a part of a value.
    pub is_fragment: bool,
}

pub enum Flow {
    Literal(Literal),
    /// All of these, one after the other.
    Joined(Vec<Flow>),
    /// Any of these, or a list of them. With none, it is made from nothing that was written.
    Either(Vec<Flow>),
    Record(Vec<(Text, Flow)>),
    Field(Box<Flow>, Text),
    /// An item of a list, or a field whose name is not known yet.
    Item(Box<Flow>),
    /// Something that is computed from any part of this.
    Computed(Box<Flow>),
    /// A name in an expression, which is a variable or a param.
    Name(Text),
    /// The definitions of this name.
    Defined(Namespace, Text),
    /// The definitions of the name that the inner flow gives.
    Lookup(Namespace, Box<Flow>),
}

const NOTHING: Flow = Flow::Either(Vec::new());

impl Flow {
    pub fn given(text: &str, origin: Origin) -> Self {
        Self::Literal(Literal { text: text.into(), origin, is_fragment: false })
    }

    /// A scalar's text from this byte on, in which `${` means nothing.
    pub fn verbatim(scalar: &Syntax, start: usize) -> Self {
        let text = scalar.name();
        Self::given(&text[start..], Origin::File(scalar.clone(), start..text.len()))
    }

    pub fn lookup(namespace: Namespace, name: &Syntax) -> Self {
        Self::Lookup(namespace, Self::of_tree(name).into())
    }

    pub fn of_tree(syntax: &Syntax) -> Self {
        match &syntax.form {
            Form::Scalar { .. } if syntax.is_null() => NOTHING,
            // A password that happens to hold `${` is a malformed template, and still a password.
            Form::Scalar { .. } => template(syntax).unwrap_or_else(|| Self::verbatim(syntax, 0)),
            Form::List(items) => Self::Either(items.iter().map(Self::of_tree).collect()),
            Form::Map(entries) => {
                let mut kinds = entries.iter().filter(|(key, _)| key.name() != "annotate");
                match (kinds.next(), kinds.next()) {
                    (Some((kind, body)), None) => node(kind.name(), body),
                    _ => None,
                }
                .unwrap_or_else(|| record(syntax))
            }
        }
    }

    /// Returns the flow of an expression that needs no `${...}` around it, or of a tree in its
    /// place.
    pub fn of_bare_expression(syntax: &Syntax) -> Self {
        match syntax.scalar().map(|text| parse_expression(text, 0)) {
            Some(Ok((expr, _))) => expression(syntax, &expr),
            _ => Self::of_tree(syntax),
        }
    }
}

fn entries(syntax: &Syntax) -> &[(Syntax, Syntax)] {
    syntax.entries().unwrap_or_default()
}

fn record(syntax: &Syntax) -> Flow {
    let field = |(name, tree): &(Syntax, Syntax)| (name.name().into(), Flow::of_tree(tree));
    Flow::Record(entries(syntax).iter().map(field).collect())
}

/// Returns the flow of a node, or `None` if `kind` is not a kind of node.
fn node(kind: &str, body: &Syntax) -> Option<Flow> {
    let child = |holder: &Syntax, key: &str| holder.get(key).map_or(NOTHING, Flow::of_tree);
    let items = body.one_or_many().iter();
    Some(match kind {
        "record" => record(body),
        "list" | "choice" | "sequence" => Flow::of_tree(body),
        "concat" => Flow::Joined(items.map(Flow::of_tree).collect()),
        "weighted" if matches!(body.form, Form::Map(_)) => {
            Flow::Either(entries(body).iter().map(|(value, _)| Flow::of_tree(value)).collect())
        }
        "weighted" | "schedule" => Flow::Either(items.map(|item| child(item, "value")).collect()),
        "select" => {
            let cases = body.get("cases").map_or(&[][..], entries);
            let cases = cases.iter().map(|(_, tree)| Flow::of_tree(tree));
            Flow::Either(cases.chain([child(body, "else")]).collect())
        }
        "let" => child(body, "in"),
        "repeat" | "keyed" => child(body, "of"),
        "push" => child(body, "value"),
        "pick" | "pop" => {
            let pool = Flow::lookup(Namespace::Pool, body.get("pool").unwrap_or(body));
            Flow::Either(vec![pool, child(body, "else")])
        }
        "ref" => Flow::lookup(Namespace::Tree, body.get("tree").unwrap_or(body)),
        "dictionary" | "ngram" | "popular" | "rows" | "say" | "ycsb" => NOTHING,
        // Any other node, such as an extension's, may give whatever is written under it.
        _ if Extensions::default().nodes.iter().any(|node| node.name == kind) => {
            Flow::Computed(Flow::of_tree(body).into())
        }
        _ => return None,
    })
}

/// Returns the flow of text with `${...}` in it, or `None` if one of its expressions is malformed.
fn template(scalar: &Syntax) -> Option<Flow> {
    let text = scalar.name();
    let literal = |range: Range<usize>| {
        Flow::Literal(Literal {
            text: text[range.clone()].replace("$${", "${"),
            is_fragment: range.len() < text.len(),
            origin: Origin::File(scalar.clone(), range),
        })
    };
    let mut parts = Vec::new();
    let mut literal_start = 0;
    let mut at = 0;
    while let Some(found) = text[at..].find("${") {
        let dollar = at + found;
        at = dollar + 2;
        if text[..dollar].ends_with('$') {
            continue;
        }
        let (expr, end) = parse_expression(text, at).ok()?;
        if !text[end..].starts_with('}') {
            return None;
        }
        parts.extend((literal_start < dollar).then(|| literal(literal_start..dollar)));
        parts.push(expression(scalar, &expr));
        at = end + 1;
        literal_start = at;
    }
    parts.extend((literal_start < text.len()).then(|| literal(literal_start..text.len())));
    Some(if parts.len() == 1 { parts.remove(0) } else { Flow::Joined(parts) })
}

fn expression(scalar: &Syntax, expr: &Expr) -> Flow {
    let of = |inner: &Expr| expression(scalar, inner);
    match &expr.kind {
        ExprKind::Literal(Value::Text(text)) => {
            let written = &scalar.name()[expr.range.clone()];
            let opening = written.find(['"', '\'']).map_or(0, |quote| quote + 1);
            let closing = written.rfind(['"', '\'']).unwrap_or(written.len());
            let range = expr.range.start + opening..expr.range.start + closing;
            Flow::given(text, Origin::File(scalar.clone(), range))
        }
        ExprKind::Literal(Value::Int(number)) => {
            Flow::given(&number.to_string(), Origin::File(scalar.clone(), expr.range.clone()))
        }
        ExprKind::Name(name) => Flow::Name(name.clone()),
        ExprKind::List(items) => Flow::Either(items.iter().map(of).collect()),
        ExprKind::Record(fields) => {
            Flow::Record(fields.iter().map(|(name, field)| (name.clone(), of(field))).collect())
        }
        ExprKind::Field(record, name) => Flow::Field(of(record).into(), name.clone()),
        ExprKind::Index(whole, index) => match &index.kind {
            ExprKind::Literal(Value::Text(name)) => Flow::Field(of(whole).into(), name.clone()),
            _ => Flow::Item(of(whole).into()),
        },
        ExprKind::Binary(Operator::Add, a, b) => {
            let is_number = |side: &Expr| matches!(side.kind, ExprKind::Literal(Value::Int(_)));
            if is_number(a) || is_number(b) { NOTHING } else { Flow::Joined(vec![of(a), of(b)]) }
        }
        ExprKind::Call(function, arguments) => call(function, arguments.iter().map(of).collect()),
        _ => NOTHING,
    }
}

fn call(function: &str, mut arguments: Vec<Flow>) -> Flow {
    if arguments.is_empty() || OPAQUE_FUNCTIONS.split(' ').any(|opaque| opaque == function) {
        return NOTHING;
    }
    let first = arguments.remove(0);
    match function {
        "if" => Flow::Either(arguments),
        "env" => {
            arguments.insert(0, Flow::Lookup(Namespace::Env, first.into()));
            Flow::Either(arguments)
        }
        "ref" => {
            // The tree's name is written bare, and may have the prefix of an included file.
            match first {
                Flow::Name(name) | Flow::Field(_, name) => Flow::Defined(Namespace::Tree, name),
                quoted => Flow::Lookup(Namespace::Tree, quoted.into()),
            }
        }
        "merge" => {
            arguments.insert(0, first);
            Flow::Either(arguments)
        }
        "get" if !arguments.is_empty() => {
            arguments[0] = match &arguments[0] {
                Flow::Literal(name) => Flow::Field(first.into(), name.text.as_str().into()),
                _ => Flow::Item(first.into()),
            };
            Flow::Either(arguments)
        }
        "filter" => first,
        "pad" | "split" | "join" => Flow::Computed(first.into()),
        _ => {
            arguments.insert(0, first);
            Flow::Computed(Flow::Either(arguments).into())
        }
    }
}
