//! Splits text into tokens, and defines how a token is spelled in a model.
//!
//! A token that had no space before it is spelled with a leading `+`, so that text in any script
//! is put together as it was written. A `\` protects a first character that would mean something.

use unicode_segmentation::UnicodeSegmentation;

use crate::Text;

/// Calls `each` with every token of `sentence`, and whether it is joined to the one before.
///
/// Punctuation at either end of a word becomes a token. Punctuation inside a word stays, as in
/// `it's` or a URL.
pub fn split(sentence: &str, mut each: impl FnMut(&str, bool)) {
    let is_gap = |c: char| c.is_whitespace() || c.is_control() || c == '\u{feff}';
    for run in sentence.split(is_gap).filter(|run| !run.is_empty()) {
        let pieces: Vec<(usize, &str)> = run.split_word_bound_indices().collect();
        let first_word = pieces.iter().position(|(_, piece)| is_word(piece));
        let last_word = pieces.iter().rposition(|(_, piece)| is_word(piece));
        let mut start = 0;
        for (before, pair) in pieces.windows(2).enumerate() {
            if first_word == Some(before + 1)
                || last_word == Some(before)
                || pair.iter().any(|(_, piece)| piece.starts_with(is_written_without_spaces))
            {
                each(&run[start..pair[1].0], start > 0);
                start = pair[1].0;
            }
        }
        each(&run[start..], start > 0);
    }
}

/// Thai, Lao, Tibetan, Myanmar, Khmer, Chinese and Japanese.
fn is_written_without_spaces(c: char) -> bool {
    matches!(u32::from(c), 0xe00..=0x109f | 0x1780..=0x17ff | 0x2e80..=0x9fff | 0xf900..=0xfaff
        | 0xff00..=0xffef | 0x20000..=0x3ffff)
}

/// Whether a token is a word and not punctuation.
pub fn is_word(text: &str) -> bool {
    text.chars().any(char::is_alphanumeric)
}

pub fn spell(text: &str, joined: bool) -> Text {
    let join = if joined { "+" } else { "" };
    let escape = if text.starts_with(['+', '\\', '<', '{']) { "\\" } else { "" };
    [join, escape, text].into_iter().collect()
}

pub fn is_joined(token: &str) -> bool {
    token.starts_with('+')
}

pub fn text(token: &str) -> &str {
    let token = token.strip_prefix('+').unwrap_or(token);
    token.strip_prefix('\\').unwrap_or(token)
}

/// The token number that marks the end of a sentence in a corpus.
pub(super) const BOUNDARY: u32 = 0;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_are_cut_from_words_and_unspaced_scripts_are_cut_up() {
        for (sentence, expected) in [
            ("\"It's a well-known fact...\" :-)", "\" +It's a well-known fact +...\" :-)"),
            ("see https://example.org/a?b=1.", "see https://example.org/a?b=1 +."),
            ("我用Rust写。", "我 +用 +Rust +写 +。"),
            ("नमस्ते, мир", "नमस्ते +, мир"),
            ("<s> c++ {x}", "\\< +s +> c +\\++ \\{ +x +}"),
        ] {
            let mut spelled = Vec::new();
            split(sentence, |text, joined| spelled.push(spell(text, joined)));
            assert_eq!(spelled.join(" "), expected);
        }
    }
}
