//! `rows`: a file's records as a list.

use crate::table::{self, Table};
use crate::{Compiler, Key, NodeKind, Problem, Syntax, Takes, Tree, Type, Value, limits};

const KEYS: &[Key] = &[
    Key::required("file", Takes::Scalar, "a CSV, JSON Lines or JSON file"),
    table::SEPARATOR,
    table::DECIMAL,
    table::HEADER,
    table::TOTALS,
    table::QUOTES,
    table::TEXT,
];

pub const ROWS: NodeKind = NodeKind {
    name: "rows",
    takes: Takes::Either(&[Takes::Scalar, Takes::Keys(KEYS)]),
    about: "the records of a CSV, JSON Lines or JSON file, as a list to index or choose from",
    compile,
};

fn compile(compiler: &mut Compiler, body: &Syntax) -> Result<Tree, Problem> {
    let (list, row) = compiler.table(body, KEYS, |input, options| {
        let table = Table::survey(input, options, Some(limits::TABLE_CELLS))?;
        let mut rows = Vec::new();
        table.each(|_, row| {
            rows.push(row);
            Ok(())
        })?;
        Ok((Value::list(rows), table.ty))
    })?;
    compiler.mention_table(Tree::unencoded(list, Type::list(row), body.span), body)
}
