//! A model as a text file. `docs/training.md` describes the format.

use std::collections::BTreeSet;
use std::fmt;

use super::{Counts, END, MAX_ORDER, Model, is_class, shifted, tokens};
use crate::Text;

const MAGIC: &str = "throng-model";
const VERSION: u64 = 1;

/// Why a file is not a model that this release can use.
#[derive(Debug)]
pub struct ModelError {
    pub line: usize,
    pub cause: String,
    pub hint: &'static str,
}

fn model_error(line: usize, cause: impl Into<String>) -> ModelError {
    ModelError { line, cause: cause.into(), hint: "make the model again with `throng train`" }
}

/// The lines under one `class` or `after`.
struct Section<'a> {
    line: usize,
    class: Option<&'a str>,
    context: Vec<Text>,
    /// Each entry's line number, symbol and count.
    entries: Vec<(usize, Text, u64)>,
}

impl Model {
    /// Whether a file that begins with `start` claims to be a model, of any version.
    pub fn is_in(start: &[u8]) -> bool {
        start.trim_ascii_start().starts_with(MAGIC.as_bytes())
    }

    pub fn parse(text: &str) -> Result<Self, ModelError> {
        let lines = text.lines().flat_map(|line| line.split('\r'));
        let mut lines = (1..).zip(lines).filter(|(_, line)| !line.trim().is_empty());
        let mut header = |key: &str| {
            let (number, line) = lines.next().unwrap_or((1, ""));
            (number, line.trim().strip_prefix(key).and_then(|n| n.trim().parse::<u64>().ok()))
        };
        match header(MAGIC) {
            (_, Some(VERSION)) => {}
            (line, Some(version @ VERSION..)) => {
                let cause = format!(
                    "this model is of version {version}, and this release reads up to {VERSION}"
                );
                return Err(ModelError { line, cause, hint: "upgrade Throng, or train it again" });
            }
            (line, _) => {
                let cause = format!("this is not a model, which starts `{MAGIC} {VERSION}`");
                return Err(ModelError {
                    line,
                    cause,
                    hint: "make one from text with `throng train`",
                });
            }
        }
        let (line, order) = header("order");
        let order = (order.filter(|order| (1..=MAX_ORDER as u64).contains(order)))
            .ok_or_else(|| model_error(line, format!("expected `order` and 1 to {MAX_ORDER}")))?;
        let sections = sections(lines, line, order as usize)?;
        let mut model = Self { order: order as usize, ..Self::default() };
        for section in &sections {
            model.add(section)?;
        }
        if !model.after.contains_key(&model.start()) {
            let start = model.start().join(" ");
            return Err(model_error(
                line,
                format!("no sentence can start: `after {start}` is missing"),
            ));
        }
        sections.iter().try_for_each(|section| model.check_symbols(section))?;
        Ok(model)
    }

    fn add(&mut self, section: &Section) -> Result<(), ModelError> {
        if section.entries.is_empty() {
            return Err(model_error(section.line, "no counts follow this line"));
        }
        let mut seen = BTreeSet::new();
        if let Some((line, symbol, _)) = section.entries.iter().find(|e| !seen.insert(&e.1)) {
            return Err(model_error(*line, format!("`{symbol}` is counted twice")));
        }
        let counts = section.entries.iter().map(|(_, symbol, n)| (symbol.clone(), *n)).collect();
        let earlier = match section.class {
            Some(name) => self.classes.insert(name.into(), counts),
            None => self.after.insert(section.context.clone(), counts),
        };
        earlier.map_or(Ok(()), |_| Err(model_error(section.line, "this heading comes twice")))
    }

    fn check_symbols(&self, section: &Section) -> Result<(), ModelError> {
        let only_words = section.class.is_some() || self.order == 1;
        for (line, symbol, _) in &section.entries {
            if symbol == END && !only_words {
                continue;
            }
            let unfit = symbol.starts_with('<') || is_class(symbol) && only_words;
            let unfit = unfit || self.order == 1 && tokens::is_joined(symbol);
            if unfit || tokens::text(symbol).is_empty() {
                return Err(model_error(*line, format!("`{symbol}` cannot stand here")));
            }
            if is_class(symbol) && !self.classes.contains_key(symbol) {
                return Err(model_error(*line, format!("`class {symbol}` is missing")));
            }
            let next = shifted(&section.context, symbol);
            if !only_words && !self.after.contains_key(&next) {
                return Err(model_error(*line, format!("`after {}` is missing", next.join(" "))));
            }
        }
        Ok(())
    }
}

/// Reads all that follows the header, which ended at line `last`.
fn sections<'a>(
    mut lines: impl Iterator<Item = (usize, &'a str)>,
    mut last: usize,
    order: usize,
) -> Result<Vec<Section<'a>>, ModelError> {
    let section = |line, class, context: &[&str]| {
        let context = context.iter().map(Text::new).collect();
        Section { line, class, context, entries: Vec::new() }
    };
    // A dictionary has one context, the empty one, which needs no heading.
    let mut sections = Vec::from_iter((order == 1).then(|| section(last, None, &[])));
    let mut fields = Vec::new();
    while let Some((line, text)) = lines.next() {
        last = line;
        fields.clear();
        fields.extend(text.split_whitespace());
        match fields[..] {
            ["end"] => {
                return lines.next().map_or(Ok(sections), |(line, _)| {
                    Err(model_error(line, "there is more after `end`"))
                });
            }
            ["class", name] if order > 1 && is_class(name) => {
                sections.push(section(line, Some(name), &[]));
            }
            ["after", ref context @ ..] if order > 1 && context.len() == order - 1 => {
                sections.push(section(line, None, context));
            }
            [count, symbol]
                if let (Ok(count @ 1..), Some(open)) = (count.parse(), sections.last_mut()) =>
            {
                open.entries.push((line, symbol.into(), count));
            }
            _ if order == 1 => {
                return Err(model_error(line, "expected a count above 0 and a word"));
            }
            _ => {
                let heading = format!("`after` and {} word(s)", order - 1);
                let cause = format!("expected {heading}, or under it a count above 0 and a word");
                return Err(model_error(line, cause));
            }
        }
    }
    Err(model_error(last, "the model is cut short: its last line should be `end`"))
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fn entries(f: &mut fmt::Formatter, counts: &Counts) -> fmt::Result {
            counts.iter().try_for_each(|(symbol, count)| writeln!(f, "{count} {symbol}"))
        }
        writeln!(f, "{MAGIC} {VERSION}\norder {}", self.order)?;
        for (name, words) in &self.classes {
            writeln!(f, "class {name}")?;
            entries(f, words)?;
        }
        for (context, followers) in &self.after {
            if !context.is_empty() {
                writeln!(f, "after {}", context.join(" "))?;
            }
            entries(f, followers)?;
        }
        writeln!(f, "end")
    }
}
