//! Finds the names in a query, so that only the outputs that it may read are recorded.

pub struct Word<'a> {
    pub text: &'a str,
    pub is_quoted: bool,
}

/// Returns the keywords and names of `sql`, and leaves out its comments and constants.
pub fn words(sql: &str) -> impl Iterator<Item = Word<'_>> {
    let is_letter = |c: char| c.is_alphanumeric() || c == '_';
    let mut rest = sql;
    std::iter::from_fn(move || {
        loop {
            let first = rest.chars().next()?;
            if is_letter(first) {
                let text;
                (text, rest) = rest.split_at(rest.find(|c| !is_letter(c)).unwrap_or(rest.len()));
                return Some(Word { text, is_quoted: false });
            }
            let pairs = [("\"", "\""), ("'", "'"), ("--", "\n"), ("/*", "*/")];
            let Some((open, close)) = pairs.into_iter().find(|(open, _)| rest.starts_with(open))
            else {
                rest = &rest[first.len_utf8()..];
                continue;
            };
            let text;
            let inside = &rest[open.len()..];
            (text, rest) = inside.split_once(close).unwrap_or((inside, ""));
            if open == "\"" {
                return Some(Word { text, is_quoted: true });
            }
        }
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn comments_and_constants_hold_no_names() {
        let sql = "SELECT 'it''s a' -- b's\nFROM \"my-sales\", /* c */ é_1 'open";
        let found = Vec::from_iter(super::words(sql).map(|word| word.text));
        assert_eq!(found, ["SELECT", "FROM", "my-sales", "é_1"]);
    }
}
