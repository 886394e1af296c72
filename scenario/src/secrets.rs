//! Passwords among an output's `options`, which no message or stored run may show.

use throng_contentmodels::{Form, Syntax};

use crate::yaml;

pub fn is_secret(option: &str) -> bool {
    option.contains("password")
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
    String::from_utf8_lossy(&bytes).into_owned()
}
