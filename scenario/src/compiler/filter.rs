//! An observer's `where`: which of the results are judged.

use throng_contentmodels::{
    Compiler, Context, Fault, Form, NODE_KINDS, Problem, Reads, Seed, Syntax, Tree, Type, Value,
    Workspace,
};

use crate::diagnostics::{LoadError, NOWHERE, Sources};
use crate::source::loader::SourceLoader;
use crate::source::recipe::Overrides;

#[derive(Clone)]
pub struct Filter {
    condition: Tree,
    /// The local that holds `result`.
    slot: usize,
}

impl Filter {
    /// Compiles the value of `--where`.
    pub fn from_flag(expression: &str) -> Result<Self, LoadError> {
        let mut loader = SourceLoader::new("--where", Overrides::default(), None);
        let form = Form::Scalar { text: expression.into(), plain: true, offset: None };
        let syntax = Syntax { span: NOWHERE, form };
        Self::compile(&mut Compiler::new(&mut loader, NODE_KINDS), &syntax).map_err(
            |mut problem| {
                problem.message += " in `--where`";
                LoadError::new(problem, &Sources::default())
            },
        )
    }

    pub(crate) fn compile(compiler: &mut Compiler, syntax: &Syntax) -> Result<Self, Problem> {
        let (slot, condition) = compiler.scoped(|compiler| {
            (compiler.declare("result", Type::Any), compiler.expression(syntax, &Type::Bool))
        });
        let condition = condition?;
        if condition.reads(Reads::STATE | Reads::INDEX | Reads::RANDOM | Reads::CLOCK) {
            return Err(syntax
                .problem("`where` must depend on the result alone")
                .hint("it may use `result` and params, as in `result.kind == \"total\"`"));
        }
        Ok(Self { condition, slot })
    }

    pub fn keeps(&self, result: &Value) -> Result<bool, Fault> {
        Context::detached(&mut Workspace::default(), &mut Seed::default().stream(), |cx| {
            cx.bind(self.slot, result.clone());
            self.condition.get(cx, Value::as_bool)
        })
    }
}
