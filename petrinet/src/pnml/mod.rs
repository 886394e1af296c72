//! Place/transition and symmetric nets in PNML (ISO/IEC 15909-2).
//!
//! Whatever is not understood is refused, since passing over it could change the answer.

mod sorts;
mod terms;
mod unfold;
mod xml;

use std::rc::Rc;

use rustc_hash::FxHashMap;
use sorts::{Declarations, Sort, Variable};
use terms::{Colour, Multiset, ParsedTerm, TermReader};
use throng_contentmodels::{Problem, Span, Text};
use xml::{Element, find, repeated};

use crate::{Diagram, Figure, Link, LinkKind, Shape};

/// The last part of the `type` of the nets that are read.
const NET_TYPES: [&str; 4] = ["ptnet", "symmetricnet", "pnmlcoremodel", "ptNetb"];
const OBJECTS: [&str; 5] = ["place", "transition", "arc", "referencePlace", "referenceTransition"];
/// The longest chain of references that is followed.
const REFERENCES: usize = 100;

pub struct Pnml {
    pub name: Text,
    pub diagram: Diagram,
    places: Vec<PnmlPlace>,
    transitions: Vec<PnmlTransition>,
}

struct PnmlPlace {
    name: Text,
    span: Span,
    sort: Sort,
    initial: Multiset,
}

struct PnmlTransition {
    name: Text,
    span: Span,
    variables: Vec<Rc<Variable>>,
    condition: Option<Colour>,
    arcs: Vec<(LinkKind, usize, Multiset)>,
}

#[derive(Clone, Copy)]
enum Node<'x> {
    Place(usize),
    Transition(usize),
    Reference(&'x Element),
}

impl Pnml {
    /// The most text that [`Pnml::parse`] should be given.
    pub const BYTES: u64 = 32 << 20;

    pub fn parse(text: &str) -> Result<Self, Problem> {
        let root = xml::parse(text)?;
        let net = only_net(&root)?;
        let mut objects = Vec::new();
        gather(net, &mut objects)?;
        let tagged = |tag| objects.iter().copied().filter(|o| o.tag == tag).collect::<Vec<_>>();
        let declarations = Declarations::read(&tagged("declaration"))?;
        let name = name_of(net).or(net.attribute("id").cloned()).unwrap_or_else(|| "net".into());
        let diagram = Diagram { title: name.clone(), figures: Vec::new(), links: Vec::new() };
        let mut pnml = Self { name, diagram, places: Vec::new(), transitions: Vec::new() };
        let mut nodes = FxHashMap::default();
        let mut define =
            |element: &Element, node| match nodes.insert(element.required("id")?.clone(), node) {
                Some(_) => Err(repeated(element)),
                None => Ok(()),
            };
        for (element, name) in named(tagged("place"))? {
            define(element, Node::Place(pnml.places.len()))?;
            pnml.place(element, name, &declarations)?;
        }
        for (element, name) in named(tagged("transition"))? {
            define(element, Node::Transition(pnml.transitions.len()))?;
            pnml.transition(element, name, &declarations)?;
        }
        for element in objects.iter().filter(|object| object.tag.starts_with("reference")) {
            element.allow(&[])?;
            define(element, Node::Reference(element))?;
        }
        tagged("arc").iter().try_for_each(|arc| pnml.arc(arc, &nodes, &declarations))?;
        Ok(pnml)
    }

    fn place(
        &mut self,
        element: &Element,
        name: Text,
        declarations: &Declarations,
    ) -> Result<(), Problem> {
        element.allow(&["type", "initialMarking", "hlinitialMarking"])?;
        element.allow_attributes(&["id"])?;
        let sort = match element.one_of(&["type"])? {
            Some(label) => declarations.sort(label.structure()?)?,
            None => Sort::Dot,
        };
        let mut initial = Multiset::plain(0);
        let mut count = Some(0);
        let mut notes = Vec::new();
        if let Some(label) = element.one_of(&["initialMarking", "hlinitialMarking"])? {
            let mut variables = Vec::new();
            let read =
                tokens(label, &sort, TermReader { declarations, variables: &mut variables })?;
            if let Some(variable) = variables.first() {
                return Err(label.problem(format!("has the variable `{}`", variable.name)));
            }
            count = read.shown.parse().ok().filter(|_| sort == Sort::Dot);
            notes.extend(count.is_none().then_some(read.shown));
            initial = read.term;
        }
        let shape = Shape::Place { tokens: count };
        self.diagram.figures.push(Figure { name: name.clone(), shape, notes });
        self.places.push(PnmlPlace { name, span: element.span, sort, initial });
        Ok(())
    }

    fn transition(
        &mut self,
        element: &Element,
        name: Text,
        declarations: &Declarations,
    ) -> Result<(), Problem> {
        element.allow(&["condition"])?;
        element.allow_attributes(&["id"])?;
        let mut variables = Vec::new();
        let mut condition = None;
        let mut notes = Vec::new();
        if let Some(label) = element.one_of(&["condition"])? {
            let read = TermReader { declarations, variables: &mut variables }
                .colour(label.structure()?)?;
            if read.sort != Sort::Bool {
                return Err(label.problem("must be true or false"));
            }
            notes.push(format!("[{}]", read.shown));
            condition = Some(read.term);
        }
        self.diagram.figures.push(Figure { name: name.clone(), shape: Shape::Timed, notes });
        let span = element.span;
        let arcs = Vec::new();
        self.transitions.push(PnmlTransition { name, span, variables, condition, arcs });
        Ok(())
    }

    fn arc(
        &mut self,
        element: &Element,
        nodes: &FxHashMap<Text, Node>,
        declarations: &Declarations,
    ) -> Result<(), Problem> {
        element.allow(&["inscription", "hlinscription", "type", "arctype"])?;
        element.allow_attributes(&["id", "source", "target", "type"])?;
        let ends = (follow(nodes, element, "source")?, follow(nodes, element, "target")?);
        let (kind, place, number) = match (ends, arc_kind(element)?) {
            ((Node::Place(place), Node::Transition(number)), kind) => (kind, place, number),
            ((Node::Transition(number), Node::Place(place)), LinkKind::Take) => {
                (LinkKind::Put, place, number)
            }
            ((Node::Transition(_), Node::Place(_)), _) => {
                return Err(element.problem("of this type must start at a place"));
            }
            _ => return Err(element.problem("must join a place and a transition")),
        };
        let sort = &self.places[place].sort;
        let transition = &mut self.transitions[number];
        let terms = TermReader { declarations, variables: &mut transition.variables };
        let (term, shown) = match element.one_of(&["inscription", "hlinscription"])? {
            Some(label) => tokens(label, sort, terms).map(|read| (read.term, read.shown))?,
            None if *sort == Sort::Dot => (Multiset::plain(1), "1".into()),
            None => return Err(element.problem("of a coloured place needs an `<hlinscription>`")),
        };
        let single = *sort == Sort::Dot && matches!(shown.as_str(), "1" | "dot");
        if kind == LinkKind::Inhibit && !single {
            return Err(element.unsupported("an inhibitor arc with a weight or a colour"));
        }
        transition.arcs.push((kind, place, term));
        let transition = self.places.len() + number;
        let label = if single { "".into() } else { shown };
        self.diagram.links.push(Link { place, transition, kind, label });
        Ok(())
    }
}

fn only_net(root: &Element) -> Result<&Element, Problem> {
    if root.tag != "pnml" {
        return Err(root.problem("is not `<pnml>`, so this is no PNML file"));
    }
    root.allow(&["net"])?;
    let net = root.one_of(&["net"])?.ok_or_else(|| root.problem("holds no `<net>`"))?;
    match net.attribute("type") {
        Some(kind) if !NET_TYPES.contains(&kind.rsplit('/').next().unwrap_or_default()) => {
            Err(net.unsupported(format!("the net type `{kind}`")))
        }
        _ => Ok(net),
    }
}

/// Collects the objects of a page and of its nested pages, which only group them. `finalmarkings`,
/// which process-mining tools add, is allowed and ignored.
fn gather<'x>(page: &'x Element, objects: &mut Vec<&'x Element>) -> Result<(), Problem> {
    page.allow(&[&OBJECTS[..], &["page", "declaration", "finalmarkings"]].concat())?;
    for child in &page.children {
        if child.tag == "page" {
            gather(child, objects)?;
        } else {
            objects.push(child);
        }
    }
    Ok(())
}

fn name_of(element: &Element) -> Option<Text> {
    element.all("name").next()?.label().filter(|name| !name.is_empty()).map(Text::new)
}

/// Pairs each element with its name, or with its id if the name is not unique.
fn named(elements: Vec<&Element>) -> Result<Vec<(&Element, Text)>, Problem> {
    let mut claims = FxHashMap::<Text, usize>::default();
    for element in &elements {
        let id = element.required("id")?;
        for name in name_of(element).filter(|name| name != id).into_iter().chain([id.clone()]) {
            *claims.entry(name).or_default() += 1;
        }
    }
    let name = |element| name_of(element).filter(|name| claims[name] == 1);
    let names = elements.into_iter().map(|e| Ok((e, name(e).unwrap_or(e.required("id")?.clone()))));
    names.collect()
}

/// The place or transition that an attribute leads to.
fn follow<'x>(
    nodes: &FxHashMap<Text, Node<'x>>,
    from: &Element,
    attribute: &str,
) -> Result<Node<'x>, Problem> {
    let mut node = *find(nodes, from, attribute, "place or transition")?;
    for _ in 0..REFERENCES {
        let Node::Reference(reference) = node else { return Ok(node) };
        node = *find(nodes, reference, "ref", "place or transition")?;
    }
    Err(from.problem(format!("leads to a circle of references, or to over {REFERENCES}")))
}

/// Reads an arc's type, which tools write in three different ways.
fn arc_kind(arc: &Element) -> Result<LinkKind, Problem> {
    let kind = match arc.one_of(&["type", "arctype"])? {
        Some(label) => {
            label.attribute("value").map(Text::as_str).or(label.label()).unwrap_or(&label.text)
        }
        None => arc.attribute("type").map_or("normal", Text::as_str),
    };
    match kind.trim() {
        "normal" => Ok(LinkKind::Take),
        "read" | "test" => Ok(LinkKind::Read),
        "inhibitor" => Ok(LinkKind::Inhibit),
        other => Err(arc.unsupported(format!("the arc type `{other}`"))),
    }
}

/// Reads a marking or an inscription for a place of this sort.
fn tokens(
    label: &Element,
    sort: &Sort,
    mut terms: TermReader,
) -> Result<ParsedTerm<Multiset>, Problem> {
    let read = if label.tag.starts_with("hl") {
        terms.multiset(label.structure()?)?
    } else {
        label.allow(&[])?;
        label.one_of(&["text"])?;
        let text = label.label().ok_or_else(|| label.problem("needs a `<text>`"))?;
        let count = text.parse::<i64>().ok().filter(|count| *count >= 0).ok_or_else(|| {
            label.problem(format!("has `{text}` for a count")).hint("write digits only, as in 1200")
        })?;
        ParsedTerm { term: Multiset::plain(count), sort: Sort::Dot, shown: count.to_string() }
    };
    if read.sort != *sort {
        return Err(
            label.problem(format!("has `{}`, which is not of its place's sort", read.shown))
        );
    }
    Ok(read)
}
