//! Assembles a [`Compiler`] from the expression language and the kinds of node.

use crate::compiler::Grammar;
use crate::{Compiler, Inputs, NodeKind, expression, nodes};

impl<'a> Compiler<'a> {
    /// Makes a compiler that reads files through `inputs` and knows the nodes in `kinds`.
    pub fn new(inputs: &'a mut dyn Inputs, kinds: &'a [NodeKind]) -> Self {
        let grammar = Grammar {
            template: expression::template,
            bare_expression: expression::bare,
            node: nodes::compile,
        };
        Self::with_grammar(inputs, kinds, grammar)
    }
}
