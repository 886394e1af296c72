//! Checks a tree against a schema when the scenario loads.

use throng_contentmodels::{Problem, Span, Text, Tree, Type};

use super::avro_write;
use super::outline::{Field, Outline, Shape};

impl Outline {
    /// Refuses a tree whose types, fields or fixed values cannot fit. Other misfits show only
    /// when a value is drawn.
    pub(crate) fn check(&self, tree: &Tree) -> Result<(), Problem> {
        self.check_part(self.root, &tree.ty, Some(tree), tree.span)
    }

    fn check_part(
        &self,
        shape: usize,
        ty: &Type,
        tree: Option<&Tree>,
        span: Span,
    ) -> Result<(), Problem> {
        let span = tree.map_or(span, |tree| tree.span);
        let tree = tree.map(Tree::unannotated);
        if let Some(outcomes) = tree.and_then(Tree::outcomes) {
            // Every shape can be written as Avro, so that is the test of a value.
            return outcomes.iter().try_for_each(|(value, span)| {
                avro_write::write(self, shape, value, &mut Vec::new())
                    .map_err(|error| Problem::new(*span, error.to_string()))
            });
        }
        match (&self.shapes[shape], ty) {
            (Shape::Union(branches), _) => {
                let fitting =
                    Vec::from_iter(branches.iter().filter(|b| self.shapes[**b].takes(ty, false)));
                // A record with one field names a branch, unless some branch can hold that field.
                let holds = |shape: &&usize, name: &Text| match &self.shapes[**shape] {
                    Shape::Record(_, fields) => fields.iter().any(|field| field.name == *name),
                    _ => true,
                };
                if let Type::Record(given) = ty
                    && let [(name, ty)] = &given[..]
                    && let Some((_, branch)) = self.branch_named(branches, name)
                {
                    let inner = tree.and_then(Tree::fields).and_then(<[_]>::first);
                    let named = self.check_part(branch, ty, inner.map(|(_, tree)| tree), span);
                    if named.is_ok() || !fitting.iter().any(|shape| holds(shape, name)) {
                        return named;
                    }
                }
                match fitting[..] {
                    [only] => self.check_part(*only, ty, tree, span),
                    [] => {
                        let names =
                            Vec::from_iter(branches.iter().map(|b| self.shapes[*b].to_string()));
                        Err(Problem::new(
                            span,
                            format!("the schema wants {}, not {ty}", names.join(" or ")),
                        ))
                    }
                    _ => Ok(()),
                }
            }
            (Shape::Record(_, wanted), Type::Record(given)) => {
                let written = tree.and_then(Tree::fields).unwrap_or_default();
                for (name, ty) in given.iter() {
                    let tree =
                        written.iter().find(|(field, _)| field == name).map(|(_, tree)| tree);
                    let unknown = || {
                        let span = tree.map_or(span, |tree| tree.span);
                        Problem::unknown(
                            span,
                            "field of the schema",
                            name,
                            wanted.iter().map(|f| &f.name),
                        )
                    };
                    let field =
                        wanted.iter().find(|field| field.name == *name).ok_or_else(unknown)?;
                    self.check_part(field.shape, ty, tree, span)?;
                }
                let is_absent = |field: &&Field| {
                    field.default.is_none() && given.iter().all(|(n, _)| *n != field.name)
                };
                wanted.iter().find(is_absent).map_or(Ok(()), |field| {
                    let message = format!(
                        "the schema's field `{}` is missing, and has no default",
                        field.name
                    );
                    Err(Problem::new(span, message)
                        .hint(format!("give it {}", self.shapes[field.shape])))
                })
            }
            (Shape::List(item), Type::List(ty)) => self.check_part(*item, ty, None, span),
            (Shape::Map(item), Type::Record(given)) => {
                given.iter().try_for_each(|(_, ty)| self.check_part(*item, ty, None, span))
            }
            (shape, _) if shape.takes(ty, false) => Ok(()),
            (shape, _) => {
                let problem = Problem::new(span, format!("the schema wants {shape}, not {ty}"));
                Err(match (shape, ty) {
                    (Shape::Int(_), Type::Float) => problem.hint("`floor(x)` gives an integer"),
                    (Shape::Text, _) => problem.hint("`{concat: [...]}` gives a string"),
                    _ => problem,
                })
            }
        }
    }
}
