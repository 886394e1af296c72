//! `dictionary`: a line of a file, by weight.

use std::sync::Arc;

use crate::table::{self, TableError};
use crate::{
    AliasTable, Compiler, Context, Fault, Key, NodeKind, Problem, Reads, Syntax, Takes, Text, Tree,
    Writer, encode,
};

const KEYS: &[Key] = &[
    Key::required("file", Takes::Scalar, "a value on each line, with or without a weight"),
    table::SEPARATOR,
    table::DECIMAL,
    table::HEADER,
    table::TOTALS,
    table::QUOTES,
];

pub const DICTIONARY: NodeKind = NodeKind {
    name: "dictionary",
    takes: Takes::Either(&[Takes::Scalar, Takes::Keys(KEYS)]),
    about: "a line of a file; an optional second column is its weight",
    compile,
};

fn compile(compiler: &mut Compiler, body: &Syntax) -> Result<Tree, Problem> {
    let words = compiler.table(body, KEYS, |input, options| {
        Dictionary::new(&table::weighted_words(input, options)?).map(Arc::new).ok_or_else(|| {
            let hint = "each line is a value, or a value, a tab and a weight";
            TableError::whole("it has no line with a weight above zero", hint)
        })
    })?;
    let clean = words.clean;
    compiler.mention_table(Tree::written(words, clean, Reads::RANDOM, body.span), body)
}

const SHORT: usize = 15;

struct Dictionary {
    table: AliasTable,
    /// Each word's bytes, with its length in the last byte, so that one move copies it. A length
    /// over [`SHORT`] means that the word must be read from `words`.
    packed: Vec<[u8; SHORT + 1]>,
    words: Vec<Text>,
    clean: bool,
}

impl Dictionary {
    fn new(entries: &[(Text, f64)]) -> Option<Self> {
        let (words, weights): (Vec<Text>, Vec<f64>) = entries.iter().cloned().unzip();
        let pack = |word: &Text| {
            let mut packed = [u8::MAX; SHORT + 1];
            if word.len() <= SHORT {
                packed[..word.len()].copy_from_slice(word.as_bytes());
                packed[SHORT] = word.len() as u8;
            }
            packed
        };
        Some(Self {
            table: AliasTable::new(&weights)?,
            packed: words.iter().map(pack).collect(),
            clean: words.iter().all(|word| encode::is_clean(word.as_bytes())),
            words,
        })
    }
}

impl Writer for Arc<Dictionary> {
    #[inline]
    fn write(&self, cx: &mut Context, out: &mut Vec<u8>) -> Result<(), Fault> {
        self.append(self.table.draw(cx.random), out);
        Ok(())
    }

    fn texts(&self) -> Option<&[Text]> {
        Some(&self.words)
    }

    /// Looks several words up before writing any, so that their cache misses overlap.
    fn write_many(&self, mut times: usize, after: u8, cx: &mut Context, out: &mut Vec<u8>) -> bool {
        const GROUP: usize = 8;
        let mut random = cx.random.clone();
        while times > 0 {
            let mut drawn = [(0, [0; SHORT + 1]); GROUP];
            let drawn = &mut drawn[..times.min(GROUP)];
            for (position, packed) in &mut *drawn {
                *position = self.table.draw(&mut random);
                *packed = self.packed[*position];
            }
            times -= drawn.len();
            if drawn.iter().any(|(_, packed)| usize::from(packed[SHORT]) > SHORT) {
                for (position, _) in drawn {
                    self.append(*position, out);
                    out.push(after);
                }
                continue;
            }
            let mut end = out.len();
            out.extend_from_slice(&[0; GROUP * (SHORT + 1)]);
            let room = &mut out[..];
            for (_, packed) in drawn {
                room[end..][..SHORT + 1].copy_from_slice(packed);
                end += usize::from(packed[SHORT]) + 1;
                room[end - 1] = after;
            }
            out.truncate(end);
        }
        *cx.random = random;
        true
    }
}

impl Dictionary {
    #[inline]
    fn append(&self, position: usize, out: &mut Vec<u8>) {
        let packed = &self.packed[position];
        match usize::from(packed[SHORT]) {
            length @ ..=SHORT => encode::first_of(packed, length, out),
            _ => out.extend_from_slice(self.words[position].as_bytes()),
        }
    }
}
