//! The secrets of a file that is not valid YAML, found line by line.
//!
//! A password with punctuation in it is a common cause of such an error, and the message shows
//! that very line. Where a value ends cannot be known, so the rest of its line is masked.

use std::collections::HashSet;
use std::ops::Range;

use throng_contentmodels::Text;

use super::names::{auth_scheme_length, takes_secret};
use super::url;

/// How many params, variables or anchors in a row a secret is followed through.
const ROUNDS: usize = 8;

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '-' | '.')
}

/// Returns the ranges of `text` that may be secrets. `names` are those that are known to feed a
/// secret in other files.
pub fn secrets_in(text: &str, mut names: HashSet<Text>) -> Vec<Range<usize>> {
    let mut literals = Vec::new();
    for _ in 0..ROUNDS {
        let known = names.len();
        literals.clear();
        for value in values(text, &names).into_iter().chain(url::secrets_in(text)) {
            split(text, value, &mut literals, &mut names);
        }
        if names.len() == known {
            break;
        }
    }
    literals
}

/// What follows each key or anchor of a secret, with the lines that are indented under it.
fn values(text: &str, names: &HashSet<Text>) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut start = 0;
    let mut open_indent = None;
    for line in text.split_inclusive('\n') {
        let indent = line.len() - line.trim_start().len();
        if open_indent.is_some_and(|open| indent > open) {
            found.push(start + indent..start + line.len());
        } else {
            let value = value_start(line, names);
            found.extend(value.map(|at| start + at..start + line.len()));
            let is_below = |at: &usize| !line[*at..].contains(char::is_alphanumeric);
            open_indent = value.filter(is_below).map(|_| indent);
        }
        start += line.len();
    }
    found
}

fn value_start(line: &str, names: &HashSet<Text>) -> Option<usize> {
    line.match_indices([':', '&']).find_map(|(at, mark)| {
        let after = &line[at + 1..];
        if mark == "&" {
            let anchor = after.split(|c| !is_in_name(c)).next().unwrap_or_default();
            return names.contains(anchor).then_some(at + 1 + anchor.len());
        }
        let before = line[..at].trim_end_matches(['"', '\'']);
        let key = before.rsplit(|c| !is_in_name(c)).next().unwrap_or_default();
        // A record has a `key`, and a place of a net has a `token` that is a tree.
        let is_other = key == "key" || (key == "token" && after.trim_start().starts_with("{ "));
        (names.contains(key) || (takes_secret(key) && !is_other)).then_some(at + 1)
    })
}

/// Splits a value into its literal text and the names that it refers to.
fn split(
    text: &str,
    value: Range<usize>,
    literals: &mut Vec<Range<usize>>,
    names: &mut HashSet<Text>,
) {
    let mut at = value.end - text[value.clone()].trim_start_matches([' ', '"', '\'']).len();
    at += auth_scheme_length(&text[at..value.end]);
    if let Some(alias) = text[at..value.end].strip_prefix('*') {
        names.extend(alias.split(|c| !is_in_name(c)).next().map(Text::from));
    }
    while at < value.end {
        let rest = &text[at..value.end];
        let (literal, expression) = rest.split_once("${").unwrap_or((rest, ""));
        if literal.contains(char::is_alphanumeric) {
            literals.push(at..at + literal.trim_end().len());
        }
        at += literal.len() + "${".len();
        let inner = expression.split('}').next().unwrap_or_default();
        let words = inner.split(|c: char| !c.is_alphanumeric() && c != '_');
        names.extend(words.filter(|word| !word.is_empty()).map(Text::from));
        // Anything but a plain name, or `env()` with no default, may hold a literal.
        let is_reference =
            inner.chars().all(is_in_name) || (inner.starts_with("env(") && !inner.contains(','));
        if !is_reference {
            literals.push(at..at + inner.trim_end().len());
        }
        at += inner.len() + usize::from(inner.len() < expression.len());
    }
}
