//! Parses YAML 1.2 into a syntax tree with source spans. Where YAML has split an unquoted
//! expression, the error says how to quote it.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use saphyr_parser::{Event, Parser, ScalarStyle, ScanError};
use throng_contentmodels::{Form, Problem, Span, Syntax, limits};

pub fn parse(text: &str, file: u32) -> Result<Syntax, Problem> {
    let mut offsets: Vec<u32> = text.char_indices().map(|(at, _)| at as u32).collect();
    offsets.push(text.len() as u32);
    let mut reader = Reader {
        text,
        file,
        offsets,
        open: Vec::new(),
        anchors: HashMap::new(),
        nodes: 0,
        root: None,
    };
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| reader.not_yaml(&error))?;
        reader.read(event, reader.span(span.start.index(), span.end.index()))?;
    }
    let nothing = Problem::new(reader.span(0, 0), "the file is empty");
    reader.root.ok_or_else(|| nothing.hint("`throng init` writes a scenario to start from"))
}

struct Reader<'a> {
    text: &'a str,
    file: u32,
    /// The parser counts characters; this gives each one's byte.
    offsets: Vec<u32>,
    open: Vec<Open>,
    anchors: HashMap<usize, (Syntax, Size)>,
    /// The number of nodes so far, counting each alias as a copy of its anchor.
    nodes: usize,
    root: Option<Syntax>,
}

/// A list or mapping whose end has not come yet.
struct Open {
    start: u32,
    anchor: usize,
    items: Vec<Syntax>,
    nodes_before: usize,
    deepest: usize,
}

#[derive(Clone, Copy)]
struct Size {
    nodes: usize,
    depth: usize,
}

impl Reader<'_> {
    fn span(&self, start: usize, end: usize) -> Span {
        let byte = |at: usize| self.offsets[at.min(self.offsets.len() - 1)];
        Span { file: self.file, start: byte(start), end: byte(end.max(start)) }
    }

    fn source(&self, span: Span) -> &str {
        &self.text[span.start as usize..span.end as usize]
    }

    fn line_at(&self, at: u32) -> (usize, &str) {
        let start = self.text[..at as usize].rfind('\n').map_or(0, |newline| newline + 1);
        (start, self.text[start..].lines().next().unwrap_or_default())
    }

    fn read(&mut self, event: Event, span: Span) -> Result<(), Problem> {
        let is_map = matches!(event, Event::MappingEnd);
        match event {
            Event::Scalar(.., Some(_))
            | Event::SequenceStart(_, Some(_))
            | Event::MappingStart(_, Some(_)) => Err(self.tagged(span)),
            Event::Scalar(text, style, anchor, None) => {
                let plain = style == ScalarStyle::Plain;
                let found = self.source(span).find(&*text).filter(|at| *at <= usize::from(!plain));
                let offset = found.map(|at| span.start + at as u32);
                let form = Form::Scalar { text: (*text).into(), plain, offset };
                self.nodes += 1;
                self.add(Syntax { span, form }, anchor, Size { nodes: 1, depth: 0 })
            }
            Event::Alias(anchor) => {
                let (syntax, size) = self.anchors.get(&anchor).cloned().ok_or_else(|| {
                    Problem::new(span, "this alias stands inside what it names")
                        .hint("remove the cycle")
                })?;
                self.nodes += size.nodes;
                self.within_limits(span, size.depth)?;
                self.add(syntax, 0, size)
            }
            Event::SequenceStart(anchor, None) | Event::MappingStart(anchor, None) => {
                let start = span.start;
                let nodes_before = self.nodes;
                self.open.push(Open { start, anchor, items: Vec::new(), nodes_before, deepest: 0 });
                self.nodes += 1;
                self.within_limits(span, 0)
            }
            Event::SequenceEnd | Event::MappingEnd => self.close(span, is_map),
            Event::DocumentStart(_) if self.root.is_some() => {
                Err(Problem::new(span, "a second YAML document begins here")
                    .hint("a file holds one scenario; use `include` to join files"))
            }
            _ => Ok(()),
        }
    }

    fn within_limits(&self, span: Span, further: usize) -> Result<(), Problem> {
        if self.nodes > limits::NODES {
            return Err(Problem::new(
                span,
                "the file is too large once its aliases are written out",
            )
            .hint(format!("the limit is {} nodes", limits::NODES)));
        }
        if self.open.len() + further > limits::NESTING {
            return Err(too_deep(span));
        }
        Ok(())
    }

    fn add(&mut self, syntax: Syntax, anchor: usize, size: Size) -> Result<(), Problem> {
        if anchor != 0 {
            self.anchors.insert(anchor, (syntax.clone(), size));
        }
        match self.open.last_mut() {
            Some(open) => {
                open.deepest = open.deepest.max(size.depth);
                open.items.push(syntax);
            }
            None => self.root = Some(syntax),
        }
        Ok(())
    }

    fn close(&mut self, closing: Span, is_map: bool) -> Result<(), Problem> {
        let Some(open) = self.open.pop() else { return Ok(()) };
        let flow = self.text[open.start as usize..].starts_with(['{', '[']);
        let ends = open.items.iter().rev().find(|item| !item.is_null()).map(|last| last.span.end);
        let end = if flow { closing.end } else { ends.unwrap_or(closing.start) };
        let span = Span { file: self.file, start: open.start, end: end.max(open.start) };
        if flow {
            self.check_brackets(&open.items, is_map)?;
        }
        let form = if is_map {
            Form::Map(merged(pairs(open.items)?)?.into())
        } else {
            Form::List(open.items.into())
        };
        let size = Size { nodes: self.nodes - open.nodes_before, depth: open.deepest + 1 };
        self.add(Syntax { span, form }, open.anchor, size)
    }

    /// Inside `{...}` or `[...]`, a comma ends a plain scalar even between a function's brackets.
    fn check_brackets(&self, items: &[Syntax], is_map: bool) -> Result<(), Problem> {
        let balance = |item: &Syntax| match &item.form {
            Form::Scalar { text, plain: true, .. } => {
                text.matches('(').count() as isize - text.matches(')').count() as isize
            }
            _ => 0,
        };
        let Some(first) = items.iter().position(|item| balance(item) > 0) else { return Ok(()) };
        let mut open = 0;
        let last = (first..items.len()).find(|at| {
            open += balance(&items[*at]);
            open <= 0
        });
        let Some(last) = last else { return Ok(()) };
        let span = Span { end: items[last].span.end, ..items[first].span };
        let key =
            first.checked_sub(1).filter(|_| is_map).map(|key| format!("{}: ", items[key].name()));
        Err(cut_apart(span, &format!("{}{}", key.unwrap_or_default(), quoted(self.source(span)))))
    }

    /// `! busy` is a tag to YAML, where a scenario means "not".
    fn tagged(&self, span: Span) -> Problem {
        let (start, line) = self.line_at(span.start);
        let Some(bang) = line.find('!') else {
            return Problem::new(span, "YAML tags are not supported").hint("remove the tag");
        };
        let before = line[..bang].trim_start();
        let operand = line[bang + 1..].trim();
        let key = before.rsplit([',', '{', '-']).next().unwrap_or_default().trim_start();
        let operand = if before.contains('{') {
            operand.split([',', '}']).next().unwrap_or_default()
        } else {
            operand
        };
        let span = Span { start: (start + bang) as u32, end: (start + line.len()) as u32, ..span };
        if operand.starts_with('!') {
            return Problem::new(span, "YAML tags are not supported")
                .hint("remove the tag; quotes make a value a string");
        }
        let bang = quoted(&format!("! {operand}"));
        let not = format!("not {}", operand.trim());
        Problem::new(span, "YAML reads `!` as the start of a tag")
            .hint(format!("write `{key}{not}`, or quote it: `{key}{bang}`"))
    }

    fn not_yaml(&self, error: &ScanError) -> Problem {
        let span = self.span(error.marker().index(), error.marker().index() + 1);
        // The parser looks ahead through brackets, and so meets its own limit before ours.
        if error.info().contains("recursion limit") {
            return too_deep(span);
        }
        let (start, line) = self.line_at(span.start);
        if let Some((range, key)) = unquoted_expression(line) {
            let fixed = format!("{key}{}", quoted(&line[range.clone()]));
            let (start, end) = ((start + range.start) as u32, (start + range.end) as u32);
            return cut_apart(Span { start, end, ..span }, &fixed);
        }
        if line.contains(": !") {
            return self.tagged(span);
        }
        // The parser notices a missing space after a colon only on the next line.
        let (above, _) = self.line_at(start.saturating_sub(1) as u32);
        if let Some(at) = self.text[above..start + line.len()].find(":\u{a0}") {
            let at = (above + at + 1) as u32;
            return Problem::new(
                Span { start: at, end: at + 2, ..span },
                "this is a no-break space",
            )
            .hint("replace it with an ordinary space");
        }
        let hint = match () {
            () if line.starts_with("```") => "remove the Markdown fence around the scenario",
            () if line.trim_start_matches(' ').starts_with('\t') => "indent with spaces, not tabs",
            () => "check the indentation, and quote a value that holds `: `, `#`, `{`, `[` or `,`",
        };
        Problem::new(span, format!("this is not valid YAML: {}", error.info())).hint(hint)
    }
}

fn pairs(items: Vec<Syntax>) -> Result<Vec<(Syntax, Syntax)>, Problem> {
    let mut entries = Vec::new();
    let mut seen = HashSet::new();
    let mut items = items.into_iter();
    while let (Some(key), Some(mut value)) = (items.next(), items.next()) {
        let name = key.scalar().ok_or_else(|| key.mismatch("a key", "name: value"))?;
        if !seen.insert(name.to_owned()) {
            return Err(key
                .problem(format!("the key `{name}` is given twice"))
                .hint("remove one; each action of a `do` list starts with its own `- `"));
        }
        // A missing value has no span, so it takes that of its key.
        if value.is_null() && (value.span.start == value.span.end || value.name().is_empty()) {
            value.span = key.span;
        }
        entries.push((key, value));
    }
    Ok(entries)
}

/// Replaces the merge key `<<` by the entries of the mapping or mappings that it names. A key of
/// the mapping itself wins, and then that of the earliest merged one. An overridden entry keeps its
/// position, since the order of fields and variables matters.
fn merged(entries: Vec<(Syntax, Syntax)>) -> Result<Vec<(Syntax, Syntax)>, Problem> {
    let is_merge_key =
        |key: &Syntax| matches!(&key.form, Form::Scalar { text, plain: true, .. } if text == "<<");
    if !entries.iter().any(|(key, _)| is_merge_key(key)) {
        return Ok(entries);
    }
    let mut all = IndexMap::<&str, &(Syntax, Syntax)>::new();
    for own @ (key, value) in &entries {
        if !is_merge_key(key) {
            all.insert(key.name(), own);
            continue;
        }
        let sources = match &value.form {
            Form::List(sources) => &sources[..],
            _ => std::slice::from_ref(value),
        };
        for source in sources {
            let Form::Map(inherited) = &source.form else {
                return Err(key
                    .problem("`<<` merges a mapping, or a list of mappings")
                    .hint("write it like `<<: *defaults`, or quote it for a key of that name"));
            };
            for entry in inherited.iter() {
                all.entry(entry.0.name()).or_insert(entry);
            }
        }
    }
    Ok(all.into_values().cloned().collect())
}

/// The first value on `line` that holds `${...}` with no quotes around it, and its `key: `.
fn unquoted_expression(line: &str) -> Option<(std::ops::Range<usize>, &str)> {
    line.match_indices("${").find_map(|(dollar, _)| {
        let after_key = line[..dollar].rfind(": ").map_or(0, |colon| colon + 2);
        let after_mark = line[..dollar].rfind(['[', ',', '{']).map_or(0, |mark| mark + 1);
        let start = dollar - line[after_key.max(after_mark)..dollar].trim_start().len();
        let quotes = |quote| line[..dollar].matches(quote).count() % 2 == 1;
        if quotes('"') || quotes('\'') {
            return None;
        }
        let mut depth = 0;
        let length = line[start..].find(|c| {
            depth += i32::from("{[(".contains(c)) - i32::from("}])".contains(c));
            depth < 0 || (depth == 0 && c == ',')
        });
        let end = start + line[start..length.map_or(line.len(), |l| start + l)].trim_end().len();
        let key = if after_key > after_mark {
            line[after_mark..start].trim_start_matches([' ', '-'])
        } else {
            ""
        };
        Some((start..end, key))
    })
}

fn quoted(text: &str) -> String {
    if text.contains(['"', '\\']) {
        format!("'{}'", text.replace('\'', "''"))
    } else {
        format!("\"{text}\"")
    }
}

fn too_deep(span: Span) -> Problem {
    Problem::new(span, "this is nested too deeply")
        .hint(format!("the limit is {} levels", limits::NESTING))
}

fn cut_apart(span: Span, fixed: &str) -> Problem {
    Problem::new(span, "YAML has cut this expression apart").hint(format!("quote it: `{fixed}`"))
}
