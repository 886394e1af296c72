//! The sorts and variables that a symmetric net declares. A colour is a number within its sort.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use throng_contentmodels::{Problem, Text, Value};

use super::xml::{Element, find, repeated};

const COLOURS: i64 = 1 << 40;
/// The most sorts that one sort may be made of, at any depth. The limit also stops a sort that
/// contains itself.
const PARTS: usize = 100;

#[derive(Clone)]
pub(super) enum Sort {
    Dot,
    Bool,
    Enumeration(Rc<[Text]>),
    Range { start: i64, size: i64 },
    Product(Rc<[Sort]>),
}

impl PartialEq for Sort {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Dot, Self::Dot) | (Self::Bool, Self::Bool) => true,
            (Self::Enumeration(a), Self::Enumeration(b)) => Rc::ptr_eq(a, b),
            (Self::Range { start: a, size: m }, Self::Range { start: b, size: n }) => {
                (a, m) == (b, n)
            }
            (Self::Product(a), Self::Product(b)) => a == b,
            _ => false,
        }
    }
}

impl Sort {
    pub fn product(mut parts: Vec<Sort>, at: &Element) -> Result<Self, Problem> {
        let size = parts.iter().fold(1i64, |size, part| size.saturating_mul(part.size()));
        match parts.len() {
            0 => Err(at.problem("is empty")),
            1 => Ok(parts.remove(0)),
            _ if size > COLOURS => Err(at.problem(format!("has more than {COLOURS} colours"))),
            _ => Ok(Self::Product(parts.into())),
        }
    }

    pub fn size(&self) -> i64 {
        match self {
            Self::Dot => 1,
            Self::Bool => 2,
            Self::Enumeration(names) => names.len() as i64,
            Self::Range { size, .. } => *size,
            Self::Product(parts) => parts.iter().map(Self::size).product(),
        }
    }

    pub fn value(&self, mut colour: i64) -> Value {
        match self {
            Self::Dot => Value::text("dot"),
            Self::Bool => Value::Bool(colour != 0),
            Self::Enumeration(names) => Value::Text(names[colour as usize].clone()),
            Self::Range { start, .. } => Value::Int(start + colour),
            Self::Product(parts) => {
                let mut values = Vec::new();
                for part in parts.iter().rev() {
                    values.insert(0, part.value(colour % part.size()));
                    colour /= part.size();
                }
                Value::list(values)
            }
        }
    }
}

pub(super) struct Variable {
    pub name: Text,
    pub sort: Sort,
}

/// The declared sorts, constants and variables, by id.
#[derive(Default)]
pub(super) struct Declarations<'x> {
    named: FxHashMap<&'x str, &'x Element>,
    /// The enumerations, by their offset in the file, since an enumeration is equal only to itself.
    enumerations: FxHashMap<u32, Sort>,
    pub constants: FxHashMap<&'x str, (Sort, i64)>,
    pub variables: FxHashMap<&'x str, Rc<Variable>>,
}

impl<'x> Declarations<'x> {
    pub fn read(labels: &[&'x Element]) -> Result<Self, Problem> {
        let mut this = Self::default();
        let mut declared = Vec::new();
        for label in labels {
            let list = label.structure()?;
            list.allow(&["namedsort", "variabledecl"])?;
            declared.extend(&list.children);
        }
        for named in declared.iter().filter(|element| element.tag == "namedsort") {
            if this.named.insert(named.required("id")?, named.only_child()?).is_some() {
                return Err(repeated(named));
            }
            this.enumerate(named)?;
        }
        for element in declared.iter().filter(|element| element.tag == "variabledecl") {
            this.enumerate(element)?;
            let id = element.required("id")?;
            let name = element.attribute("name").unwrap_or(id).clone();
            let variable = Variable { name, sort: this.sort(element.only_child()?)? };
            if this.variables.insert(id, Rc::new(variable)).is_some() {
                return Err(repeated(element));
            }
        }
        Ok(this)
    }

    fn enumerate(&mut self, element: &'x Element) -> Result<(), Problem> {
        if !matches!(element.tag.as_str(), "cyclicenumeration" | "finiteenumeration") {
            return element.children.iter().try_for_each(|child| self.enumerate(child));
        }
        element.allow(&["feconstant"])?;
        let name = |c: &Element| Ok(c.attribute("name").unwrap_or(c.required("id")?).clone());
        let names = element.all("feconstant").map(name).collect::<Result<_, Problem>>()?;
        let sort = Sort::Enumeration(names);
        if sort.size() == 0 {
            return Err(element.problem("is empty"));
        }
        for (colour, constant) in (0..).zip(element.all("feconstant")) {
            if self.constants.insert(constant.required("id")?, (sort.clone(), colour)).is_some() {
                return Err(repeated(constant));
            }
        }
        self.enumerations.insert(element.span.start, sort);
        Ok(())
    }

    pub fn sort(&self, element: &Element) -> Result<Sort, Problem> {
        self.resolve(element, &mut 0)
    }

    fn resolve(&self, element: &Element, parts: &mut usize) -> Result<Sort, Problem> {
        *parts += 1;
        if *parts > PARTS {
            return Err(element.problem(format!("is made of itself, or of over {PARTS} sorts")));
        }
        match element.tag.as_str() {
            "dot" => Ok(Sort::Dot),
            "bool" => Ok(Sort::Bool),
            "finiteintrange" => {
                let start = element.integer("start")?;
                let end = element.integer("end")?;
                match end.saturating_sub(start).saturating_add(1) {
                    size @ 1..=COLOURS => Ok(Sort::Range { start, size }),
                    _ => Err(element.problem(format!("must have from 1 to {COLOURS} colours"))),
                }
            }
            "productsort" => {
                let sorts = element.children.iter().map(|part| self.resolve(part, parts));
                Sort::product(sorts.collect::<Result<_, _>>()?, element)
            }
            "usersort" => self.resolve(find(&self.named, element, "declaration", "sort")?, parts),
            tag => (self.enumerations.get(&element.span.start).cloned())
                .ok_or_else(|| element.unsupported(format!("the sort `<{tag}>`"))),
        }
    }
}
