//! Expressions, and strings with expressions in them, compiled to trees.

mod names;
pub(crate) mod operators;
pub(crate) mod parse;

use self::operators::Operator;
use self::parse::{Expr, Kind, Mistake};
use crate::{
    Compiler, Context, Effects, Fault, Node, Problem, Span, Syntax, Tree, Type, Value, functions,
    nodes,
};

/// The two sides of an `==` in a guard.
pub type Equality = [Tree; 2];

/// A string with `${...}` in it. One that is nothing else keeps the value's type.
pub(crate) fn template(compiler: &mut Compiler, syntax: &Syntax) -> Result<Tree, Problem> {
    let text = syntax.name();
    let mut source = Source { compiler, syntax };
    let (mut parts, mut literal, mut at) = (Vec::new(), String::new(), 0);
    while let Some(found) = text[at..].find("${") {
        literal += &text[at..at + found];
        at += found + 2;
        if literal.ends_with('$') {
            literal.push('{');
            continue;
        }
        let (expr, end) = source.braced(at)?;
        let tree = source.compile(&expr)?;
        if at == 2 && end == text.len() {
            return Ok(tree);
        }
        parts
            .extend([Tree::constant(Value::text(std::mem::take(&mut literal)), syntax.span), tree]);
        at = end;
    }
    parts.push(Tree::constant(Value::text(literal + &text[at..]), syntax.span));
    Ok(compiler.fold(nodes::joined(parts, syntax.span)))
}

/// An expression that needs no `${...}` around it, though it may have one.
pub(crate) fn bare(compiler: &mut Compiler, syntax: &Syntax) -> Result<Tree, Problem> {
    if syntax.is_null() {
        return Err(syntax.mismatch("an expression", "exponential(2s)"));
    }
    let mut source = Source { compiler, syntax };
    let expr = source.whole()?;
    source.compile(&expr)
}

pub(crate) fn equalities(
    compiler: &mut Compiler,
    syntax: &Syntax,
) -> Result<Vec<Equality>, Problem> {
    if syntax.scalar().is_none() {
        return Ok(Vec::new());
    }
    let mut source = Source { compiler, syntax };
    let (mut terms, mut found) = (vec![source.whole()?], Vec::new());
    while let Some(term) = terms.pop() {
        match term.kind {
            Kind::And(a, b) => terms.extend([*b, *a]),
            Kind::Binary(Operator::Equal, a, b) => {
                found.push([source.compile(&a)?, source.compile(&b)?]);
            }
            _ => {}
        }
    }
    Ok(found)
}

/// The scalar that expressions are being compiled from.
pub(crate) struct Source<'a, 'c> {
    pub compiler: &'a mut Compiler<'c>,
    syntax: &'a Syntax,
}

impl Source<'_, '_> {
    pub fn span(&self, expr: &Expr) -> Span {
        self.syntax.span_of(expr.range.clone())
    }

    fn mistaken(&self, mistake: Mistake) -> Problem {
        Problem::new(self.syntax.span_of(mistake.range), mistake.message).hint(mistake.hint)
    }

    /// The expression that starts at `at`, and the place after its closing brace.
    fn braced(&self, at: usize) -> Result<(Expr, usize), Problem> {
        let text = self.syntax.name();
        match parse::expression(text, at).map_err(|mistake| self.mistaken(mistake))? {
            (expr, end) if text[end..].starts_with('}') => Ok((expr, end + 1)),
            (_, end) => Err(self.mistaken(parse::leftover(text, end))),
        }
    }

    fn whole(&self) -> Result<Expr, Problem> {
        let text = self.syntax.name().trim_end();
        let (expr, end) = if text.starts_with("${") {
            self.braced(2)?
        } else {
            parse::expression(text, 0).map_err(|mistake| self.mistaken(mistake))?
        };
        match end {
            _ if end == text.len() => Ok(expr),
            _ if text.starts_with("${") => Err(self
                .mistaken(parse::leftover(text, end))
                .hint("this is one expression: write its names without `${...}`")),
            _ => Err(self.mistaken(parse::leftover(text, end))),
        }
    }

    pub fn compile(&mut self, expr: &Expr) -> Result<Tree, Problem> {
        let (span, syntax) = (self.span(expr), self.syntax);
        self.compiler.nested(span, |compiler| {
            let tree = Source { compiler, syntax }.unfolded(expr, span)?;
            let tree = compiler.fold(tree);
            compiler.mention_constant(&tree);
            Ok(tree)
        })
    }

    pub fn typed(&mut self, expr: &Expr, wanted: &Type) -> Result<Tree, Problem> {
        self.compile(expr)?.expect(wanted)
    }

    fn unfolded(&mut self, expr: &Expr, span: Span) -> Result<Tree, Problem> {
        match &expr.kind {
            Kind::Literal(value) => Ok(Tree::constant(value.clone(), span)),
            Kind::Name(name) => names::resolve(self.compiler, name, span),
            Kind::List(items) => {
                let items = items.iter().map(|item| self.compile(item));
                Ok(nodes::listed(items.collect::<Result<_, _>>()?, span))
            }
            Kind::Field(of, name) => names::field(self.compile(of)?, name, span),
            Kind::Index(of, index) => names::item(self.compile(of)?, self.compile(index)?, span),
            Kind::Call(name, arguments) => functions::compile(self, name, arguments, span),
            Kind::Not(operand) => {
                let operand = self.typed(operand, &Type::Bool)?;
                let effects = operand.effects;
                Ok(Tree::new(Not(operand), Type::Bool, effects, span))
            }
            Kind::Negate(operand) => {
                let minus_one = Tree::constant(Value::Int(-1), span);
                binary(Operator::Multiply, minus_one, self.compile(operand)?, span)
            }
            Kind::And(a, b) | Kind::Or(a, b) => {
                let sides = [self.typed(a, &Type::Bool)?, self.typed(b, &Type::Bool)?];
                let (effects, settles) = (Effects::of(&sides), matches!(expr.kind, Kind::Or(..)));
                Ok(Tree::new(Logic { sides, settles }, Type::Bool, effects, span))
            }
            Kind::Binary(operator, a, b) => {
                binary(*operator, self.compile(a)?, self.compile(b)?, span)
            }
        }
    }
}

fn binary(operator: Operator, a: Tree, b: Tree, span: Span) -> Result<Tree, Problem> {
    let ty = operator.result(&a.ty, &b.ty).map_err(|fault| {
        Problem::from_fault(&fault, span).hint(if [&a.ty, &b.ty].contains(&&Type::Text) {
            "a string and another value are joined by \"${a}${b}\", and never compared"
        } else {
            "a duration needs a unit, as in `5s`; `seconds(d)` turns one into a number"
        })
    })?;
    let effects = a.effects | b.effects;
    Ok(Tree::new(Binary { operator, a, b, span }, ty, effects, span))
}

struct Binary {
    operator: Operator,
    a: Tree,
    b: Tree,
    span: Span,
}

impl Node for Binary {
    fn value(&self, cx: &mut Context) -> Result<Value, Fault> {
        let a = self.a.value(cx)?;
        match self.b.as_constant() {
            Some(b) => self.operator.apply(&a, b),
            None => self.operator.apply(&a, &self.b.value(cx)?),
        }
        .map_err(|fault| fault.at(self.span))
    }
}

struct Not(Tree);

impl Node for Not {
    fn value(&self, cx: &mut Context) -> Result<Value, Fault> {
        Ok(Value::Bool(!self.0.get(cx, Value::as_bool)?))
    }
}

/// `&&` or `||`. The second side is not drawn if the first gives `settles`.
struct Logic {
    sides: [Tree; 2],
    settles: bool,
}

impl Node for Logic {
    fn value(&self, cx: &mut Context) -> Result<Value, Fault> {
        if self.sides[0].get(cx, Value::as_bool)? == self.settles {
            return Ok(Value::Bool(self.settles));
        }
        self.sides[1].get(cx, Value::as_bool).map(Value::Bool)
    }
}
