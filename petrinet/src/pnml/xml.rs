//! An XML document as a tree of elements that know their places in the text.
//!
//! `quick-xml` does the parsing, but has no tree. Its serde support drops the positions that
//! diagnostics point at, and cannot limit the depth or the number of elements while it reads.

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion, escape};
use rustc_hash::FxHashMap;
use throng_contentmodels::{Problem, Span, Text};

/// The deepest nesting allowed, which keeps every recursion over elements well within the stack.
const DEPTH: usize = 200;
const ELEMENTS: usize = 1_000_000;
/// Elements that may be anywhere, and have no bearing on what a net does.
const DECORATION: [&str; 4] = ["name", "text", "graphics", "toolspecific"];

#[derive(Default)]
pub(super) struct Element {
    /// The element's name, without its namespace prefix.
    pub tag: Text,
    /// The attributes that belong to no namespace.
    pub attributes: Vec<(Text, Text)>,
    pub children: Vec<Element>,
    pub text: String,
    /// The start tag.
    pub span: Span,
}

/// Gives the root element.
pub(super) fn parse(text: &str) -> Result<Element, Problem> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let mut current = Element::default();
    let mut outer = Vec::new();
    let mut count = 0;
    loop {
        let start = reader.buffer_position() as u32;
        let event = reader.read_event();
        let span = Span { file: 0, start, end: reader.buffer_position() as u32 };
        let malformed = |cause: String| Problem::new(span, format!("malformed XML: {cause}"));
        match event.map_err(|error| malformed(error.to_string()))? {
            Event::Start(_) if outer.len() == DEPTH => {
                let message = format!("elements are nested more than {DEPTH} levels deep");
                return Err(Problem::new(span, message));
            }
            Event::Start(_) if count == ELEMENTS => {
                return Err(Problem::new(span, format!("more than {ELEMENTS} elements")));
            }
            Event::Start(tag) => {
                let inner = Element::new(&tag, span).map_err(|e| malformed(e.to_string()))?;
                outer.push(std::mem::replace(&mut current, inner));
                count += 1;
            }
            Event::End(_) => {
                let parent = outer.pop().ok_or_else(|| malformed("nothing is open".into()))?;
                let closed = std::mem::replace(&mut current, parent);
                current.children.push(closed);
            }
            Event::Text(text) => current.text.push_str(&text),
            Event::CData(text) => current.text.push_str(&text),
            Event::GeneralRef(name) => {
                let reference = format!("&{};", &*name);
                let text = escape::unescape(&reference).map_err(|e| malformed(e.to_string()))?;
                current.text.push_str(&text);
            }
            Event::Eof if !outer.is_empty() => return Err(current.problem("is never closed")),
            Event::Eof => break,
            _ => {}
        }
    }
    let mut roots = current.children.into_iter();
    match (roots.next(), roots.next()) {
        (Some(root), None) => Ok(root),
        (_, Some(second)) => Err(second.problem("comes after the end of the document")),
        _ => Err(Problem::new(Span::default(), "the file holds no XML element")),
    }
}

impl Element {
    fn new(tag: &BytesStart, span: Span) -> Result<Self, quick_xml::Error> {
        let mut attributes = Vec::new();
        for attribute in tag.attributes() {
            let attribute = attribute?;
            let key = attribute.key.into_inner();
            if key != "xmlns" && !key.contains(':') {
                let value = attribute.normalized_value(XmlVersion::Explicit1_0)?;
                attributes.push((key.into(), Text::new(value)));
            }
        }
        Ok(Self { tag: tag.local_name().into_inner().into(), attributes, span, ..Self::default() })
    }

    /// Makes an error whose message is the element's name followed by `complaint`.
    pub fn problem(&self, complaint: impl std::fmt::Display) -> Problem {
        Problem::new(self.span, format!("`<{}>` {complaint}", self.tag))
    }

    pub fn unsupported(&self, what: impl std::fmt::Display) -> Problem {
        Problem::new(self.span, format!("unsupported PNML: {what}"))
            .hint("docs/net-tools.md lists what is read")
    }

    pub fn attribute(&self, name: &str) -> Option<&Text> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    pub fn required(&self, name: &str) -> Result<&Text, Problem> {
        self.attribute(name).ok_or_else(|| self.problem(format!("needs the attribute `{name}`")))
    }

    pub fn integer(&self, name: &str) -> Result<i64, Problem> {
        let text = self.required(name)?;
        text.trim().parse().map_err(|_| self.problem(format!("has `{text}` for an integer")))
    }

    pub fn all<'a>(&'a self, tag: &'a str) -> impl Iterator<Item = &'a Element> {
        self.children.iter().filter(move |child| child.tag == tag)
    }

    /// The child that has one of these tags. A second would be lost, so it is refused.
    pub fn one_of(&self, tags: &[&str]) -> Result<Option<&Element>, Problem> {
        let mut found = self.children.iter().filter(|child| tags.contains(&child.tag.as_str()));
        match (found.next(), found.next()) {
            (Some(first), Some(second)) => {
                Err(second.problem(format!("follows `<{}>`; keep one of the two", first.tag)))
            }
            (first, _) => Ok(first),
        }
    }

    pub fn only_child(&self) -> Result<&Element, Problem> {
        match &self.children[..] {
            [only] => Ok(only),
            _ => Err(self.problem("must hold one element")),
        }
    }

    /// What a label's `<structure>` holds.
    pub fn structure(&self) -> Result<&Element, Problem> {
        let missing = || self.unsupported(format!("`<{}>` with no `<structure>`", self.tag));
        self.one_of(&["structure"])?.ok_or_else(missing)?.only_child()
    }

    /// What a label's `<text>` holds.
    pub fn label(&self) -> Option<&str> {
        self.all("text").next().map(|text| text.text.trim())
    }

    /// Refuses any child whose tag is not in `tags`, since it may change what the net does.
    pub fn allow(&self, tags: &[&str]) -> Result<(), Problem> {
        let known = |tag: &str| tags.contains(&tag) || DECORATION.contains(&tag);
        match self.children.iter().find(|child| !known(&child.tag)) {
            Some(other) => Err(other.unsupported(format!("`<{}>` in `<{}>`", other.tag, self.tag))),
            None => Ok(()),
        }
    }

    /// Refuses any attribute that is not in `names`.
    pub fn allow_attributes(&self, names: &[&str]) -> Result<(), Problem> {
        match self.attributes.iter().find(|(key, _)| !names.contains(&key.as_str())) {
            Some((key, _)) => Err(self.unsupported(format!("`{key}` on `<{}>`", self.tag))),
            None => Ok(()),
        }
    }
}

/// Looks up the id that `attribute` refers to. `what` names the kind of thing, for the error.
pub(super) fn find<'m, K: std::borrow::Borrow<str> + std::hash::Hash + Eq, T>(
    known: &'m FxHashMap<K, T>,
    element: &Element,
    attribute: &str,
    what: &str,
) -> Result<&'m T, Problem> {
    let id = element.required(attribute)?.as_str();
    let ids = known.keys().map(|key| key.borrow());
    known.get(id).ok_or_else(|| Problem::unknown::<&str>(element.span, what, id, ids))
}

/// Makes the error for an element whose id is already taken.
pub(super) fn repeated(element: &Element) -> Problem {
    let id = element.attribute("id").cloned().unwrap_or_default();
    element.problem(format!("repeats the id `{id}`"))
}
