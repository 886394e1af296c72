//! Inscriptions, markings and conditions, read from their `<structure>` with their sorts checked.

use std::rc::Rc;

use throng_contentmodels::{Problem, Text};

use super::sorts::{Declarations, Sort, Variable};
use super::xml::{Element, find};

/// A term that stands for one colour. False and true are 0 and 1.
pub(super) enum Colour {
    Constant(i64),
    /// A variable, by its number within the transition.
    Variable(usize),
    /// The colour `by` steps after `of`, wrapping around a sort of `size` colours.
    Shift {
        of: Box<Colour>,
        by: i64,
        size: i64,
    },
    /// A tuple's parts, each with the size of its sort.
    Tuple(Vec<(Colour, i64)>),
    /// A test of the first against the second, of that result against the third, and so on.
    Test(fn(i64, i64) -> bool, Vec<Colour>),
}

pub(super) enum Multiset {
    One(Colour),
    /// One of each colour of a sort of this size.
    All(i64),
    Times(i64, Box<Multiset>),
    Sum(Vec<Multiset>),
    /// The first without the others.
    Difference(Vec<Multiset>),
    /// Every tuple of these, each with the size of its sort.
    Product(Vec<(Multiset, i64)>),
}

impl Multiset {
    pub fn plain(count: i64) -> Self {
        Self::Times(count, Box::new(Self::All(1)))
    }
}

/// A term, its sort, and how it is written for people.
pub(super) struct ParsedTerm<T> {
    pub term: T,
    pub sort: Sort,
    pub shown: String,
}

/// Reads the terms of one transition, or one marking.
pub(super) struct TermReader<'a> {
    pub declarations: &'a Declarations<'a>,
    pub variables: &'a mut Vec<Rc<Variable>>,
}

impl TermReader<'_> {
    pub fn multiset(&mut self, element: &Element) -> Result<ParsedTerm<Multiset>, Problem> {
        let (term, sort, shown) = match element.tag.as_str() {
            "all" | "empty" => {
                let sort = self.declarations.sort(element.only_child()?)?;
                let size = if element.tag == "all" { sort.size() } else { 0 };
                (Multiset::All(size), sort, element.tag.to_string())
            }
            "numberof" | "scalarproduct" => {
                let (times, of) = match &operands(element)?[..] {
                    [of] => (1, vec![*of]),
                    [times, of @ ..] if times.tag == "numberconstant" => {
                        (times.integer("value")?, of.to_vec())
                    }
                    [times, ..] => {
                        return Err(times.unsupported(format!("`<{}>` as a count", times.tag)));
                    }
                    [] => return Err(element.problem("is empty")),
                };
                if times < 0 {
                    return Err(element.problem("has a negative count"));
                }
                // Some tools put several terms after one count.
                let ParsedTerm { term, sort, shown } = match of[..] {
                    [only] => self.multiset(only)?,
                    _ => self.sum(&of, element)?,
                };
                let shown = match (times, &term) {
                    (1, _) => shown,
                    (_, Multiset::Sum(_) | Multiset::Difference(_)) => format!("{times}'({shown})"),
                    _ => format!("{times}'{shown}"),
                };
                (Multiset::Times(times, Box::new(term)), sort, shown)
            }
            "add" => return self.sum(&operands(element)?, element),
            "subtract" => {
                let parts = self.each(element, Self::multiset)?;
                let sort = common_sort(&parts, element)?;
                let shown = join(&parts, ") - (");
                (Multiset::Difference(bare(parts)), sort, format!("({shown})"))
            }
            "tuple" => tuple(self.each(element, Self::multiset)?, element, Multiset::Product)?,
            _ => {
                let ParsedTerm { term, sort, shown } = self.colour(element)?;
                (Multiset::One(term), sort, shown)
            }
        };
        Ok(ParsedTerm { term, sort, shown })
    }

    fn sum(&mut self, terms: &[&Element], at: &Element) -> Result<ParsedTerm<Multiset>, Problem> {
        let parts = terms.iter().map(|term| self.multiset(term)).collect::<Result<Vec<_>, _>>()?;
        let sort = common_sort(&parts, at)?;
        let shown = join(&parts, " + ");
        Ok(ParsedTerm { term: Multiset::Sum(bare(parts)), sort, shown })
    }

    pub fn colour(&mut self, element: &Element) -> Result<ParsedTerm<Colour>, Problem> {
        let declared = self.declarations;
        let constant = |sort: Sort, colour| {
            let shown = sort.value(colour).to_string();
            (Colour::Constant(colour), sort, shown)
        };
        let (term, sort, shown) = match element.tag.as_str() {
            "dotconstant" => constant(Sort::Dot, 0),
            "booleanconstant" => match element.required("value").map(Text::as_str)? {
                "false" | "0" => constant(Sort::Bool, 0),
                "true" | "1" => constant(Sort::Bool, 1),
                other => return Err(element.problem(format!("has `{other}` for true or false"))),
            },
            "useroperator" => {
                let (sort, colour) = find(&declared.constants, element, "declaration", "constant")?;
                constant(sort.clone(), *colour)
            }
            "finiteintrangeconstant" => {
                match (declared.sort(element.only_child()?)?, element.integer("value")?) {
                    (sort @ Sort::Range { start, size }, value)
                        if (0..size).contains(&value.saturating_sub(start)) =>
                    {
                        constant(sort, value - start)
                    }
                    _ => return Err(element.problem("is outside its range")),
                }
            }
            "variable" => {
                let found = find(&declared.variables, element, "refvariable", "variable")?;
                let number = self.variables.iter().position(|known| Rc::ptr_eq(known, found));
                let term = Colour::Variable(number.unwrap_or(self.variables.len()));
                self.variables.extend(number.is_none().then(|| found.clone()));
                (term, found.sort.clone(), found.name.to_string())
            }
            "successor" | "predecessor" => {
                let [of] = operands(element)?[..] else {
                    return Err(element.problem("needs one `<subterm>`"));
                };
                let ParsedTerm { term, sort, shown } = self.colour(of)?;
                let (by, sign) = if element.tag == "successor" { (1, "++") } else { (-1, "--") };
                (Colour::Shift { of: Box::new(term), by, size: sort.size() }, sort, shown + sign)
            }
            "tuple" => tuple(self.each(element, Self::colour)?, element, Colour::Tuple)?,
            _ => return self.test(element),
        };
        Ok(ParsedTerm { term, sort, shown })
    }

    fn test(&mut self, element: &Element) -> Result<ParsedTerm<Colour>, Problem> {
        let tag = element.tag.as_str();
        let (sign, test): (_, fn(i64, i64) -> bool) = match tag.trim_start_matches("finiteintrange")
        {
            "and" => (" and ", |a, b| a & b == 1),
            "or" => (" or ", |a, b| a | b == 1),
            "imply" => (" implies ", |a, b| a <= b),
            "not" | "equality" => (" = ", |a, b| a == b),
            "inequality" => (" != ", |a, b| a != b),
            "lessthan" => (" < ", |a, b| a < b),
            "lessthanorequal" => (" <= ", |a, b| a <= b),
            "greaterthan" => (" > ", |a, b| a > b),
            "greaterthanorequal" => (" >= ", |a, b| a >= b),
            _ => return Err(element.unsupported(format!("the operator `<{tag}>` here"))),
        };
        let parts = self.each(element, Self::colour)?;
        let logical = matches!(tag, "and" | "or" | "imply" | "not");
        if common_sort(&parts, element)? != Sort::Bool && logical {
            return Err(element.problem("needs booleans"));
        }
        let shown = join(&parts, sign);
        let mut terms = bare(parts);
        let shown = match (tag, terms.len()) {
            ("not", 1) => {
                terms.push(Colour::Constant(0));
                format!("not ({shown})")
            }
            ("not", _) => return Err(element.problem("needs one `<subterm>`")),
            ("or", _) | ("imply", 2) => format!("({shown})"),
            ("and", _) | (_, 2) => shown,
            _ => return Err(element.problem("needs two `<subterm>`s")),
        };
        Ok(ParsedTerm { term: Colour::Test(test, terms), sort: Sort::Bool, shown })
    }

    fn each<T>(
        &mut self,
        element: &Element,
        read: fn(&mut Self, &Element) -> Result<ParsedTerm<T>, Problem>,
    ) -> Result<Vec<ParsedTerm<T>>, Problem> {
        operands(element)?.into_iter().map(|operand| read(self, operand)).collect()
    }
}

fn operands(element: &Element) -> Result<Vec<&Element>, Problem> {
    element.allow(&["subterm"])?;
    element.all("subterm").map(Element::only_child).collect()
}

fn common_sort<T>(parts: &[ParsedTerm<T>], at: &Element) -> Result<Sort, Problem> {
    let first = parts.first().ok_or_else(|| at.problem("is empty"))?;
    match parts.iter().find(|part| part.sort != first.sort) {
        Some(other) => {
            Err(at.problem(format!("mixes the sorts of `{}` and `{}`", first.shown, other.shown)))
        }
        None => Ok(first.sort.clone()),
    }
}

fn tuple<T>(
    parts: Vec<ParsedTerm<T>>,
    at: &Element,
    make: fn(Vec<(T, i64)>) -> T,
) -> Result<(T, Sort, String), Problem> {
    let sort = Sort::product(parts.iter().map(|part| part.sort.clone()).collect(), at)?;
    let shown = format!("({})", join(&parts, ", "));
    Ok((make(parts.into_iter().map(|part| (part.term, part.sort.size())).collect()), sort, shown))
}

fn join<T>(parts: &[ParsedTerm<T>], sign: &str) -> String {
    parts.iter().map(|part| part.shown.as_str()).collect::<Vec<_>>().join(sign)
}

fn bare<T>(parts: Vec<ParsedTerm<T>>) -> Vec<T> {
    parts.into_iter().map(|part| part.term).collect()
}
