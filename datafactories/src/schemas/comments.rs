//! The `/* ... */` and `// ...` comments of schema files.

/// `text` with each comment replaced by spaces, so that lines and columns stay where they were.
pub fn blank_out(text: &str) -> String {
    let mut result = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let comment = if rest.starts_with("//") {
            Some(rest.find('\n').unwrap_or(rest.len()))
        } else {
            rest.strip_prefix("/*").and_then(|body| body.find("*/")).map(|end| end + 4)
        };
        let length = match comment {
            Some(length) => {
                result.extend(rest[..length].chars().map(|c| if c == '\n' { c } else { ' ' }));
                length
            }
            None => {
                // A comment that never closes is left for the parser to report.
                let length = match first {
                    '"' | '\'' => string_length(rest),
                    _ if rest.starts_with("/*") => rest.len(),
                    _ => first.len_utf8(),
                };
                result.push_str(&rest[..length]);
                length
            }
        };
        rest = &rest[length..];
    }
    result
}

/// The length of the quoted string that `text` begins with, including its quotes.
pub fn string_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut at = 1;
    while at < bytes.len() && bytes[at] != bytes[0] {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    bytes.len().min(at + 1)
}

#[cfg(test)]
mod tests {
    #[test]
    fn comments_go_and_strings_that_look_like_them_stay() {
        let blanked = super::blank_out("/* é\n*/\"http://a\\\"/*\" // b\n1");
        assert_eq!(blanked, "    \n  \"http://a\\\"/*\"     \n1");
    }
}
