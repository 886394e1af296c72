//! Problems shown in the scenario's own text, as rustc shows them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use throng_contentmodels::{Fault, Problem, Span};

use crate::secrets;

/// The place of a problem that is on the command line, not in a file.
pub const NOWHERE: Span = Span { file: u32::MAX, start: 0, end: 0 };

/// The scenario's source files, numbered as spans number them, and its secrets.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// Each one's name and text.
    pub files: Vec<(String, String)>,
    pub(crate) env: BTreeMap<String, Option<String>>,
    /// The passwords in outputs' URLs and options, once the scenario has loaded.
    pub(crate) secrets: Box<[String]>,
}

impl Sources {
    /// `orders.yaml:12`
    pub fn place(&self, span: Span) -> String {
        let Some((name, text)) = self.files.get(span.file as usize) else {
            return "command line".into();
        };
        let before = text.get(..span.start as usize).unwrap_or_default();
        format!("{name}:{}", before.matches('\n').count() + 1)
    }

    /// A fault's message, after its place if it has one.
    pub fn describe(&self, fault: &Fault) -> String {
        let place = fault.span().map(|span| format!("{}: ", self.place(span)));
        place.unwrap_or_default() + &self.redact(fault.message())
    }

    /// Takes out of `text` whatever came from the environment, and any password.
    pub fn redact(&self, text: &str) -> String {
        // A very short value is no secret, and would be found inside other words.
        let values = self.env.iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
        let mut values = Vec::from_iter(values.filter(|(_, value)| value.len() >= 4));
        // One value may be part of another.
        values.sort_by_key(|(_, value)| Reverse(value.len()));
        let text = values.into_iter().fold(text.to_owned(), |text, (name, value)| {
            // A host is shown in lower case.
            let mask = format!("${{env(\"{name}\")}}");
            text.replace(value, &mask)
                .replace(&format!("//{}", value.to_lowercase()), &format!("//{mask}"))
        });
        self.without_secrets(&text)
    }

    /// Each file's name and text, fit to be stored.
    pub fn storable(&self) -> impl Iterator<Item = (String, String)> {
        let clean = |text| self.without_secrets(&secrets::masked(text));
        self.files.iter().map(move |(name, text)| (name.clone(), clean(text)))
    }

    fn without_secrets(&self, text: &str) -> String {
        let secrets = self.secrets.iter().filter(|secret| secret.len() >= 4);
        secrets.fold(without_passwords(text), |text, secret| text.replace(secret, "***"))
    }

    pub fn render(&self, problem: &Problem, coloured: bool) -> String {
        let (message, hint) =
            (self.redact(&problem.message), problem.hint.as_ref().map(|h| self.redact(h)));
        let mut group = Group::with_title(Level::ERROR.primary_title(&message));
        let file = self.files.get(problem.span.file as usize);
        let file = file.map(|(name, text)| (name, secrets::masked(text)));
        if let Some((name, text)) = &file {
            let start = text.floor_char_boundary(problem.span.start as usize);
            // A whole mapping is pointed at by its first line.
            let line_end = start + text[start..].find(['\r', '\n']).unwrap_or(text.len() - start);
            let end = text.floor_char_boundary(problem.span.end as usize).clamp(start, line_end);
            let snippet = Snippet::source(text)
                .path(*name)
                .annotation(AnnotationKind::Primary.span(start..end));
            group = group.element(snippet);
        }
        let group = group
            .elements(hint.iter().flat_map(|h| h.lines()).map(|line| Level::HELP.message(line)));
        (if coloured { Renderer::styled() } else { Renderer::plain() }).render(&[group])
    }
}

/// Masks the password of every URL in `text`.
fn without_passwords(text: &str) -> String {
    let mut masked = text.to_owned();
    secrets::url_passwords(text).into_iter().rev().for_each(|at| masked.replace_range(at, "***"));
    masked
}

#[derive(Debug)]
pub struct LoadError {
    pub(crate) problem: Problem,
    pub(crate) sources: Box<Sources>,
}

impl LoadError {
    /// Where it begins and ends in the main file, in the UTF-16 units that a browser counts.
    pub fn place_in_main(&self) -> Option<[usize; 2]> {
        let (span, (_, text)) = (self.problem.span, self.sources.files.first()?);
        let units =
            |byte: u32| text[..text.floor_char_boundary(byte as usize)].encode_utf16().count();
        (span.file == 0).then(|| [span.start, span.end].map(units))
    }

    pub fn render(&self, coloured: bool) -> String {
        self.sources.render(&self.problem, coloured)
    }
}

impl std::fmt::Display for LoadError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.render(false))
    }
}

impl std::error::Error for LoadError {}
