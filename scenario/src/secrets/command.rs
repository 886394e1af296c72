//! The secrets that a disruption's shell command spells out, as in `PGPASSWORD=abc psql`,
//! `--password=abc` or `--api-key 'a b'`.

use std::ops::Range;

use throng_contentmodels::Syntax;

use super::flow::{Flow, Origin};
use super::names::is_named_as_secret;

/// Returns the flow of each secret value. A `${name}` in such a place is followed to its param.
pub fn secrets_of(command: &Syntax) -> Vec<Flow> {
    let text = command.name();
    let flow = |range: Range<usize>| {
        let value = &text[range.clone()];
        match value.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')) {
            Some(name) => Some(Flow::Name(name.trim().into())),
            // This names a variable of the shell, whose value is not in the scenario.
            None if value.starts_with('$') => None,
            None => Some(Flow::given(value, Origin::File(command.clone(), range))),
        }
    };
    secret_values(text).into_iter().filter_map(flow).collect()
}

fn secret_values(text: &str) -> Vec<Range<usize>> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    let mut values = Vec::new();
    for (at, separator) in text.match_indices(['=', ' ']) {
        let name = &text[text[..at].trim_end_matches(is_in_name).len()..at];
        let is_flag = name.starts_with("--") && !name.starts_with("--no-");
        let takes_value = separator == "=" || (is_flag && !text[at + 1..].starts_with('-'));
        if takes_value && is_named_as_secret(&name.replace('-', "_")) {
            values.push(word_at(text, at + 1));
        }
    }
    values.retain(|value| !value.is_empty());
    values
}

/// Returns the word that begins at `start`, without its quotes.
fn word_at(text: &str, start: usize) -> Range<usize> {
    let quote = text[start..].chars().next().filter(|c| "'\"".contains(*c));
    let start = start + usize::from(quote.is_some());
    let is_end =
        |c: char| quote.map_or(c.is_whitespace() || ";&|)".contains(c), |quote| c == quote);
    start..text[start..].find(is_end).map_or(text.len(), |length| start + length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_secret_by_the_name_of_their_variable_or_flag() {
        let text = "PGPASSWORD=a; x --password='b c' --api-key d --no-password db --token -v \
                    --key e PORT=1 é password f";
        let values = Vec::from_iter(secret_values(text).into_iter().map(|range| &text[range]));
        assert_eq!(values, ["a", "b c", "d"]);
    }
}
