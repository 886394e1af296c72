//! Finds known secrets in a text, however they are escaped there.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use crate::builtin;

/// The contexts in which text that equals a secret is masked. Masking a short or common secret
/// everywhere would garble other text, and so reveal what the secret is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MatchScope {
    /// Only between quotes, or as the whole text.
    Quoted,
    WholeWord,
    Anywhere,
}

static COMMON_WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    let model = builtin::find("english/words.model").map_or(&[][..], |(_, content)| content);
    let lines = str::from_utf8(model).unwrap_or_default().lines();
    lines.filter_map(|line| Some(line.split_once(' ')?.1)).chain(["throng"]).collect()
});

impl MatchScope {
    /// Chooses the scope for a secret. Returns `None` if it is too short to be told from other
    /// text.
    pub fn of(value: &str) -> Option<Self> {
        let length = value.chars().count();
        let letters = value.chars().filter(|c| c.is_alphabetic()).count();
        Some(match length {
            0..4 => return None,
            _ if letters == length && COMMON_WORDS.contains(value.to_lowercase().as_str()) => {
                Self::Quoted
            }
            4..8 if letters == 0 => Self::Quoted,
            4..6 => Self::WholeWord,
            6..12 if letters == length => Self::WholeWord,
            _ => Self::Anywhere,
        })
    }

    fn covers(self, text: &[u8], found: Range<usize>) -> bool {
        let beside = [found.start.checked_sub(1).map(|at| &text[at]), text.get(found.end)];
        match self {
            Self::Anywhere => true,
            Self::WholeWord => !beside.into_iter().flatten().any(u8::is_ascii_alphanumeric),
            Self::Quoted => beside[0] == beside[1] && beside[0].is_none_or(|c| b"`'\"".contains(c)),
        }
    }
}

#[derive(Clone, PartialEq)]
pub struct KnownSecret {
    pub reach: MatchScope,
    /// The variable of the environment that it was read from.
    pub variable: Option<String>,
    /// Whether the value reaches a place that takes a secret, as opposed to merely coming from the
    /// environment.
    pub is_credential: bool,
}

#[derive(Default)]
pub struct Searcher {
    values: BTreeMap<String, KnownSecret>,
    /// Each automaton, with the secret behind each of its patterns. Secrets that match only in some
    /// contexts have an automaton of their own, so that a rejected match cannot hide a secret that
    /// matches anywhere.
    automata: Vec<(AhoCorasick, Vec<KnownSecret>)>,
}

impl Searcher {
    pub fn new(values: BTreeMap<String, KnownSecret>) -> Self {
        let automaton = |is_anywhere: bool| {
            let mut patterns = Vec::new();
            let mut meanings = Vec::new();
            for (value, known) in &values {
                if (known.reach == MatchScope::Anywhere) == is_anywhere {
                    let spellings = spellings(value);
                    meanings.extend(spellings.iter().map(|_| known.clone()));
                    patterns.extend(spellings);
                }
            }
            // Hosts and the values of some options are shown in lower case.
            let automaton = AhoCorasick::builder()
                .ascii_case_insensitive(true)
                .match_kind(MatchKind::LeftmostLongest)
                .kind(Some(AhoCorasickKind::NoncontiguousNFA))
                .build(&patterns)
                .expect("a scenario's limits are far below the automaton's");
            (!patterns.is_empty()).then_some((automaton, meanings))
        };
        let automata = [true, false].into_iter().filter_map(automaton).collect();
        Self { values, automata }
    }

    pub fn learn(&mut self, other: &Self) {
        let mut values = other.values.clone();
        values.extend(self.values.clone());
        if values.len() > self.values.len() {
            *self = Self::new(values);
        }
    }

    /// Finds the secrets in `text`. The ranges may overlap, and are not sorted.
    pub fn find(&self, text: &str) -> Vec<(Range<usize>, &KnownSecret)> {
        if self.automata.is_empty() {
            return Vec::new();
        }
        let (unescaped, origins) = unescape(text);
        let mut found = Vec::new();
        for (automaton, meanings) in &self.automata {
            for (haystack, origins) in [(text.as_bytes(), None), (&unescaped[..], Some(&origins))] {
                let origin = |at: usize| origins.map_or(at, |origins| origins[at]);
                for hit in automaton.find_iter(haystack) {
                    let known = &meanings[hit.pattern().as_usize()];
                    if known.reach.covers(haystack, hit.range()) {
                        let start = text.floor_char_boundary(origin(hit.start()));
                        found.push((start..text.ceil_char_boundary(origin(hit.end())), known));
                    }
                }
            }
        }
        found
    }
}

/// The forms that a value can have in a text, or in that text with its escapes undone. The search
/// itself ignores the case of ASCII letters only.
fn spellings(value: &str) -> BTreeSet<Vec<u8>> {
    let cases = [value.to_owned(), value.to_lowercase(), value.to_uppercase()];
    let forms =
        |text: &String| [text.clone().into(), text.replace('+', " ").into(), unescape(text).0];
    cases.iter().flat_map(forms).map(|form: Vec<u8>| form.to_ascii_lowercase()).collect()
}

/// Undoes the escapes of URLs, JSON, Rust, YAML, the shell and HTML. It also gives the place in
/// `text` of each byte of the result, and of its end.
fn unescape(text: &str) -> (Vec<u8>, Vec<usize>) {
    let mut bytes = Vec::new();
    let mut origins = Vec::new();
    let mut at = 0;
    while let Some(c) = text[at..].chars().next() {
        let rest = &text[at..];
        if let Some(byte) = rest.strip_prefix('%').and_then(|rest| hexadecimal(rest.get(..2)?)) {
            bytes.push(byte as u8);
            origins.push(at);
            at += 3;
        } else {
            let (meant, length) = escape(rest).unwrap_or((c, c.len_utf8()));
            bytes.extend(meant.encode_utf8(&mut [0; 4]).bytes());
            origins.resize(bytes.len(), at);
            at += length;
        }
    }
    origins.push(text.len());
    (bytes, origins)
}

fn hexadecimal(digits: &str) -> Option<u32> {
    u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
}

/// The character that `text` begins with an escape for, and the length of that escape.
fn escape(text: &str) -> Option<(char, usize)> {
    const ESCAPES: &[(&str, char)] = &[
        ("+", ' '),
        ("'\\''", '\''),
        ("'\"'\"'", '\''),
        ("''", '\''),
        ("\\n", '\n'),
        ("\\r", '\r'),
        ("\\t", '\t'),
        ("&amp;", '&'),
        ("&lt;", '<'),
        ("&gt;", '>'),
        ("&quot;", '"'),
        ("&apos;", '\''),
        ("&#39;", '\''),
    ];
    if !text.starts_with(['+', '\'', '\\', '&']) {
        return None;
    }
    if let Some((escape, meant)) = ESCAPES.iter().find(|(escape, _)| text.starts_with(escape)) {
        return Some((*meant, escape.len()));
    }
    if let Some(rest) = text.strip_prefix("\\u{") {
        let length = rest.bytes().take(7).position(|byte| byte == b'}')?;
        return Some((char::from_u32(hexadecimal(&rest[..length])?)?, length + 4));
    }
    if let Some(rest) = text.strip_prefix("\\u") {
        return Some((char::from_u32(hexadecimal(rest.get(..4)?)?)?, 6));
    }
    let escaped = text.strip_prefix('\\')?.chars().next().filter(char::is_ascii_punctuation)?;
    Some((escaped, 2))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn searcher(secret: &str) -> Searcher {
        let known = |reach| KnownSecret { reach, variable: None, is_credential: true };
        Searcher::new(
            MatchScope::of(secret).map(|r| (secret.into(), known(r))).into_iter().collect(),
        )
    }

    #[test]
    fn a_secret_is_found_whole_in_each_of_its_escaped_spellings() {
        let alphabet: Vec<char> = "aZ09 /\\\"'&<>+@:?#\té€\u{7f}".chars().collect();
        let mut random = throng_contentmodels::Seed::new(1).stream();
        for _ in 0..300 {
            let mut draw = || alphabet[rand::RngExt::random_range(&mut random, 0..alphabet.len())];
            let secret = format!("k{}9z", String::from_iter((0..8).map(|_| draw())));
            let unquoted = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
            for spelling in [
                secret.clone(),
                secret.to_ascii_uppercase(),
                url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
                unquoted(serde_json::to_string(&secret).unwrap()),
                unquoted(format!("{secret:?}")),
                secret.replace('\\', "\\\\").replace('\'', "'\\''"),
            ] {
                let text = format!("é {spelling} é");
                let searcher = searcher(&secret);
                let mut found = searcher.find(&text).into_iter();
                assert!(found.any(|(range, _)| text[range] == spelling), "{secret:?} in {text}");
            }
        }
    }

    #[test]
    fn the_commoner_a_secret_is_the_fewer_places_it_is_looked_for_in() {
        for (secret, text, is_found) in [
            ("hunter2", "xhunter2x", true),
            ("sesame", "464 :sesame is wrong", true),
            ("sesame", "sesames", false),
            ("failed", "3 requests failed", false),
            ("failed", "`failed` is no network", true),
            ("1000", "1000 were sent", false),
            ("abc", "`abc`", false),
        ] {
            assert_eq!(!searcher(secret).find(text).is_empty(), is_found, "{secret} in {text}");
        }
    }
}
