//! Compiles a parsed expression into a tree.

use super::names;
use super::operators::Operator;
use super::parse::{self, Expr, Kind, Mistake};
use crate::{
    Compiler, Context, Effects, Fault, Node, Problem, Span, Syntax, Tree, Type, Value, nodes,
};

/// Compiles a call, given the function's name and its arguments. The table of functions supplies it.
type CompileCall = fn(&mut Source, &str, &[Expr], Span) -> Result<Tree, Problem>;

/// The scalar that expressions are being compiled from.
pub(crate) struct Source<'a, 'c> {
    pub compiler: &'a mut Compiler<'c>,
    syntax: &'a Syntax,
    compile_call: CompileCall,
}

impl<'a, 'c> Source<'a, 'c> {
    pub fn new(
        compiler: &'a mut Compiler<'c>,
        syntax: &'a Syntax,
        compile_call: CompileCall,
    ) -> Self {
        Self { compiler, syntax, compile_call }
    }

    pub fn span(&self, expr: &Expr) -> Span {
        self.syntax.span_of(expr.range.clone())
    }

    fn mistaken(&self, mistake: Mistake) -> Problem {
        Problem::new(self.syntax.span_of(mistake.range), mistake.message).hint(mistake.hint)
    }

    /// The expression that starts at `at`, and the place after its closing brace.
    pub fn braced(&self, at: usize) -> Result<(Expr, usize), Problem> {
        let text = self.syntax.name();
        match parse::expression(text, at).map_err(|mistake| self.mistaken(mistake))? {
            (expr, end) if text[end..].starts_with('}') => Ok((expr, end + 1)),
            (_, end) => Err(self.mistaken(parse::leftover(text, end))),
        }
    }

    pub fn whole(&self) -> Result<Expr, Problem> {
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
        let span = self.span(expr);
        let Self { syntax, compile_call, .. } = *self;
        self.compiler.nested(span, |compiler| {
            let tree = Source { compiler, syntax, compile_call }.unfolded(expr, span)?;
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
            Kind::Call(name, arguments) => (self.compile_call)(self, name, arguments, span),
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
