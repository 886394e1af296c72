//! A model compiled to a state machine.
//!
//! A state is a run of entries that form an alias table. An entry holds its token's bytes and the
//! next state, so a word costs one random number and at most two reads (twice that in a class).

use rand::Rng;
use rustc_hash::FxHashMap;

use super::{Counts, END, Model, shifted, tokens};
use crate::{AliasTable, Fault, Random, encode};

/// As many bytes as keep an [`Entry`] at half a cache line.
const SHORT: usize = 13;
/// These bound a text whose model can give marks for ever without a word.
const TOKENS_PER_WORD: usize = 8;
const SPARE_TOKENS: usize = 1000;

pub struct Machine {
    entries: Vec<Entry>,
    /// The tokens that do not fit in an entry.
    long: Vec<Box<[u8]>>,
    start: State,
    pub order: usize,
    /// No token needs escaping in JSON.
    pub clean: bool,
}

#[derive(Clone, Copy, Default)]
struct State {
    first: u32,
    len: u32,
}

#[repr(align(32))]
struct Entry {
    /// The share of this column that is its own, in 2^-32. The entry at `other` has the rest.
    own: u32,
    other: u32,
    next: State,
    gives: Gives,
}

/// A token's bytes begin with the space before it, if it has one.
enum Gives {
    Short { is_word: bool, len: u8, bytes: [u8; SHORT] },
    Long { is_word: bool, index: u32 },
    WordOf(State),
    End,
}

#[derive(Clone, Copy)]
pub struct Length {
    pub words: usize,
    /// Starts another sentence when one ends short of `words`.
    pub exact: bool,
}

impl Machine {
    pub fn new(model: &Model) -> Self {
        let mut first = 0;
        let mut place = |counts: &Counts| {
            let state = State { first, len: counts.len() as u32 };
            first += state.len;
            state
        };
        let classes: FxHashMap<_, _> = model.classes.iter().map(|(k, v)| (k, place(v))).collect();
        let states: FxHashMap<_, _> = model.after.iter().map(|(k, v)| (k, place(v))).collect();
        let (entries, start) = (Vec::with_capacity(first as usize), states[&model.start()]);
        let mut machine =
            Self { entries, long: Vec::new(), start, order: model.order, clean: true };
        let within_classes = model.classes.values().map(|words| (None, words));
        for (context, counts) in within_classes.chain(model.after.iter().map(|(k, v)| (Some(k), v)))
        {
            let weights: Vec<f64> = counts.iter().map(|(_, count)| *count as f64).collect();
            let table = AliasTable::new(&weights).expect("a model's counts are above zero");
            let first = machine.entries.len() as u32;
            for ((symbol, _), &(own, other)) in counts.iter().zip(table.columns()) {
                let gives = match classes.get(symbol) {
                    Some(class) => Gives::WordOf(*class),
                    None if symbol == END => Gives::End,
                    None => machine.pack(symbol),
                };
                let next = match context {
                    Some(context) if symbol != END => states[&shifted(context, symbol)],
                    _ => start,
                };
                machine.entries.push(Entry { own, other: first + other, next, gives });
            }
        }
        machine
    }

    fn pack(&mut self, token: &str) -> Gives {
        let space = if tokens::is_joined(token) { "" } else { " " };
        let text = [space, tokens::text(token)].concat();
        let is_word = tokens::is_word(&text);
        self.clean &= encode::is_clean(text.as_bytes());
        if text.len() > SHORT {
            self.long.push(text.into_bytes().into());
            return Gives::Long { is_word, index: self.long.len() as u32 - 1 };
        }
        let mut bytes = [0; SHORT];
        bytes[..text.len()].copy_from_slice(text.as_bytes());
        Gives::Short { is_word, len: text.len() as u8, bytes }
    }

    #[inline]
    fn draw(&self, state: State, random: &mut Random) -> &Entry {
        let product = u128::from(random.next_u64()) * u128::from(state.len);
        let (column, height) = (state.first + (product >> 64) as u32, (product >> 32) as u32);
        let Entry { own, other, .. } = self.entries[column as usize];
        &self.entries[std::hint::select_unpredictable(height < own, column, other) as usize]
    }

    /// One word of a dictionary, whose tokens all begin with a space.
    #[inline]
    pub fn write_word(&self, random: &mut Random, out: &mut Vec<u8>) {
        match &self.draw(self.start, random).gives {
            Gives::Short { len, bytes: [_, bytes @ ..], .. } => {
                encode::first_of(bytes, usize::from(*len) - 1, out);
            }
            Gives::Long { index, .. } => out.extend_from_slice(&self.long[*index as usize][1..]),
            Gives::WordOf(_) | Gives::End => unreachable!("a dictionary holds only words"),
        }
    }

    #[inline]
    pub fn write(
        &self,
        length: Length,
        random: &mut Random,
        out: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        let (begin, mut state, mut words) = (out.len(), self.start, 0);
        for _ in 0..length.words * TOKENS_PER_WORD + SPARE_TOKENS {
            if words == length.words {
                break;
            }
            let mut entry = self.draw(state, random);
            state = entry.next;
            if let Gives::WordOf(class) = entry.gives {
                entry = self.draw(class, random);
            }
            let is_first = out.len() == begin;
            match &entry.gives {
                Gives::Short { is_word, len, bytes } => {
                    encode::first_of(bytes, usize::from(*len), out);
                    words += usize::from(*is_word);
                }
                Gives::Long { is_word, index } => {
                    out.extend_from_slice(&self.long[*index as usize]);
                    Fault::check_size(out.len() - begin)?;
                    words += usize::from(*is_word);
                }
                _ if length.exact => continue,
                _ => break,
            }
            if is_first && out[begin] == b' ' {
                out.remove(begin);
            }
        }
        Fault::check_size(out.len() - begin)
    }
}
