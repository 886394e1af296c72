//! Passwords in URLs and among an output's `options`, which no message or stored run may show.

use std::ops::Range;

use throng_contentmodels::{Form, Syntax};

use crate::yaml;

pub fn is_secret(option: &str) -> bool {
    let name = option.to_lowercase();
    ["password", "secret", "token", "authorization", "cookie"]
        .iter()
        .any(|word| name.contains(word))
        || ["key", "key.pem"].iter().any(|ending| name.ends_with(ending))
}

pub fn of_target(url: &str, options: &[(String, String)]) -> Vec<String> {
    let options =
        options.iter().filter(|(name, _)| is_secret(name)).map(|(_, value)| value.clone());
    options.chain(url_passwords(url).into_iter().map(|at| url[at].into())).collect()
}

/// Where `text` spells out the password of a URL.
pub fn url_passwords(text: &str) -> Vec<Range<usize>> {
    let password = |(before, _)| {
        let start: usize = before + "://".len();
        let authority = text[start..].split(['/', ' ', '\n']).next()?;
        let (colon, at) = (authority.find(':')?, authority.rfind('@')?);
        (colon < at && !authority[colon..at].contains("${"))
            .then_some(start + colon + 1..start + at)
    };
    text.match_indices("://").filter_map(password).collect()
}

/// A source file with a `*` for each byte of each password that it spells out, so that all else
/// keeps its place.
pub fn masked(text: &str) -> String {
    fn mask(syntax: &Syntax, in_options: bool, text: &mut [u8]) {
        let Form::Map(entries) = &syntax.form else { return };
        for (key, value) in entries.iter() {
            if in_options && is_secret(key.name()) && !value.name().starts_with("${") {
                let bytes = text.get_mut(value.span.start as usize..value.span.end as usize);
                bytes.into_iter().flatten().filter(|byte| **byte != b'\n').for_each(|b| *b = b'*');
            }
            mask(value, key.name() == "options", text);
        }
    }
    let mut bytes = text.as_bytes().to_vec();
    if let Ok(file) = yaml::parse(text, 0) {
        mask(&file, false, &mut bytes);
    }
    url_passwords(text).into_iter().for_each(|at| bytes[at].fill(b'*'));
    String::from_utf8_lossy(&bytes).into_owned()
}
