//! Builds the diagram of a net from its YAML.

use throng_contentmodels::{Compiler, Form, Problem, Syntax};
use throng_petrinet::{Diagram, Figure, Link, LinkKind, Shape};

pub fn of(compiler: &mut Compiler, name: &str, net: &Syntax) -> Result<Diagram, Problem> {
    let section = |key| net.get(key).map_or(Ok(&[][..]), Syntax::entries);
    let places = section("places")?;
    let figures = places.iter().map(|(name, body)| place(compiler, name, body)).collect();
    let mut diagram = Diagram { title: name.into(), figures, links: Vec::new() };
    for (name, body) in section("transitions")? {
        let transition = diagram.figures.len();
        let mut ends = Vec::new();
        diagram.figures.push(figure(name, body));
        for (key, kind) in [("take", LinkKind::Take), ("read", LinkKind::Read)] {
            match body.get(key).map(|inputs| (inputs, &inputs.form)) {
                Some((_, Form::Map(named))) => {
                    ends.extend(named.iter().map(|(name, at)| (kind, at, Some(flow(name)))));
                }
                Some((inputs, _)) => ends.extend(unnamed(inputs, kind)),
                None => {}
            }
        }
        ends.extend(body.get("unless").into_iter().flat_map(|u| unnamed(u, LinkKind::Inhibit)));
        puts(body, LinkKind::Put, &mut ends);
        let mut arcs: Vec<(LinkKind, usize, Vec<String>, usize)> = Vec::new();
        for (kind, place, label) in ends {
            let text = compiler.text(place)?;
            let names = places.iter().map(|(name, _)| name.name());
            let place = (names.clone().position(|name| name == text))
                .ok_or_else(|| Problem::unknown(place.span, "place", &text, names))?;
            let at = arcs.iter().position(|arc| (arc.0, arc.1) == (kind, place));
            let at = at.unwrap_or_else(|| {
                arcs.push((kind, place, Vec::new(), 0));
                arcs.len() - 1
            });
            arcs[at].3 += usize::from(label.is_none());
            arcs[at].2.extend(label);
        }
        for (kind, place, mut labels, plain) in arcs {
            let weighed = matches!(kind, LinkKind::Take | LinkKind::Read | LinkKind::Put);
            if weighed && plain > usize::from(labels.is_empty()) {
                labels.push(plain.to_string());
            }
            diagram.links.push(Link { place, transition, kind, label: labels.join(", ") });
        }
    }
    Ok(diagram)
}

/// An arc for one token: its place, and the token's name or value.
type End<'a> = (LinkKind, &'a Syntax, Option<String>);

fn unnamed(places: &Syntax, kind: LinkKind) -> impl Iterator<Item = End<'_>> {
    places.one_or_many().iter().map(move |place| (kind, place, None))
}

/// The `put` of a transition or action, and those in its blocks.
fn puts<'a>(holder: &'a Syntax, kind: LinkKind, ends: &mut Vec<End<'a>>) {
    match holder.get("put").map(|put| (put, &put.form)) {
        Some((_, Form::Map(filled))) => {
            for (place, tokens) in filled.iter() {
                ends.extend(tokens.one_or_many().iter().map(|t| (kind, place, Some(flow(t)))));
            }
        }
        Some((places, _)) => ends.extend(unnamed(places, kind)),
        None => {}
    }
    let blocks = ["do", "branch"].into_iter().filter_map(|key| holder.get(key));
    blocks.flat_map(Syntax::one_or_many).for_each(|inner| puts(inner, LinkKind::MayPut, ends));
}

fn place(compiler: &mut Compiler, name: &Syntax, body: &Syntax) -> Figure {
    let mut notes = details(body, &["order", "token"]);
    let mut tokens = Some(0);
    if let Form::List(listed) = &body.form {
        tokens = Some(listed.len() as u64);
        notes.extend((!listed.is_empty()).then(|| flow(body)));
    } else if let Some(count) = body.scalar().map(|_| body).or(body.get("count")) {
        if !count.is_null() {
            tokens = compiler.count(count, u64::MAX >> 1).ok();
            notes.extend(tokens.is_none().then(|| format!("count: {}", flow(count))));
        }
    } else if body.get("token").is_some() {
        tokens = Some(1);
    }
    Figure { name: name.name().into(), shape: Shape::Place { tokens }, notes }
}

fn figure(name: &Syntax, body: &Syntax) -> Figure {
    let timed = body.get("delay").or(body.get("rate")).is_some();
    let keys = ["when", "delay", "rate", "arrivals", "per", "priority", "weight", "hold"];
    let shape = if timed { Shape::Timed } else { Shape::Immediate };
    Figure { name: name.name().into(), shape, notes: details(body, &keys) }
}

fn details(body: &Syntax, keys: &[&str]) -> Vec<String> {
    keys.iter().filter_map(|key| Some(format!("{key}: {}", flow(body.get(key)?)))).collect()
}

/// Formats syntax on one line, leaving out the `${}` around a lone expression.
fn flow(syntax: &Syntax) -> String {
    match &syntax.form {
        Form::Scalar { text, .. } => {
            let inner = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
            inner.filter(|inner| !inner.contains('}')).unwrap_or(text).trim().into()
        }
        Form::List(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Form::Map(entries) => match &entries[..] {
            [(kind, fields)] if kind.name() == "record" => flow(fields),
            _ => {
                let pairs = entries.iter().map(|(k, v)| format!("{}: {}", k.name(), flow(v)));
                format!("{{{}}}", pairs.collect::<Vec<_>>().join(", "))
            }
        },
    }
}
