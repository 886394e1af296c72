//! Counting a corpus into a model. Nothing depends on the order of the sentences.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use rustc_hash::FxHashMap;
use unicode_segmentation::UnicodeSegmentation;

use super::tokens::BOUNDARY;
use super::{Counts, END, Model, START, cluster, tokens};
use crate::Text;

pub struct Training {
    /// The length of the n-grams, from 1 (a dictionary) to [`super::MAX_ORDER`].
    pub order: usize,
    pub classes: Classes,
    pub lowercase: bool,
    /// A word is kept if it was seen this often, and is among the `top` most frequent.
    pub min_count: u64,
    pub top: usize,
}

pub enum Classes {
    None,
    /// Each word's class. Any other word stands for itself.
    Given(HashMap<String, String>),
    /// This many classes are found by [`cluster`].
    Found(usize),
}

pub struct Corpus {
    training: Training,
    numbers: FxHashMap<Text, u32>,
    /// Each token's spelling, by number.
    spellings: Vec<Text>,
    /// The sentences' tokens, with a [`BOUNDARY`] after each sentence.
    stream: Vec<u32>,
}

pub struct Trained {
    pub model: Model,
    pub sentences: usize,
    /// The sentences left out of an n-gram model for holding a word that was not kept.
    pub left_out: usize,
    /// The number of distinct words in the model.
    pub words: usize,
}

impl Corpus {
    pub fn new(training: Training) -> Self {
        let (numbers, stream) = Default::default();
        Self { training, numbers, spellings: vec![END.into()], stream }
    }

    pub fn add_paragraph(&mut self, paragraph: &str) {
        paragraph.split_sentence_bounds().for_each(|sentence| self.add_sentence(sentence));
    }

    pub fn add_sentence(&mut self, sentence: &str) {
        let lowered = self.training.lowercase.then(|| sentence.to_lowercase());
        let before = self.stream.len();
        let is_dictionary = self.training.order == 1;
        tokens::split(lowered.as_deref().unwrap_or(sentence), |text, joined| {
            if is_dictionary && !tokens::is_word(text) {
                return;
            }
            let spelling = tokens::spell(text, joined && !is_dictionary);
            self.stream.push(*self.numbers.entry(spelling).or_insert_with_key(|spelling| {
                self.spellings.push(spelling.clone());
                self.spellings.len() as u32 - 1
            }));
        });
        if self.stream.len() > before {
            self.stream.push(BOUNDARY);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.stream.is_empty()
    }

    /// Builds the model. Returns `None` if no word is left to count.
    pub fn train(mut self) -> Option<Trained> {
        let kept = self.kept_tokens();
        let order = self.training.order;
        let is_kept = |token: &u32| kept[*token as usize];
        let sentences = self.sentences().count();
        self.stream = match order {
            1 => self.stream.iter().copied().filter(is_kept).collect(),
            _ => self.sentences().filter(|s| s.iter().all(is_kept)).flatten().copied().collect(),
        };
        let counts = self.token_counts();
        let left_out = sentences - self.sentences().count();
        let words = self.word_counts(&counts).len();
        let mut model = Model { order, ..Model::default() };
        let seen = (1..counts.len()).filter(|token| counts[*token] > 0);
        let entry = |token: usize| (self.spellings[token].clone(), counts[token]);
        if order == 1 {
            model.after.insert(Vec::new(), seen.map(entry).collect());
        } else {
            let symbols = self.symbols(&counts);
            for token in seen.filter(|token| symbols[*token] != self.spellings[*token]) {
                model.classes.entry(symbols[token].clone()).or_default().push(entry(token));
            }
            model.after = self.ngrams(&symbols);
        }
        for counts in model.classes.values_mut().chain(model.after.values_mut()) {
            counts.sort_by(|a, b| (b.1, &a.0).cmp(&(a.1, &b.0)));
        }
        let is_empty = model.after.values().all(Vec::is_empty);
        (!is_empty).then_some(Trained { model, sentences, left_out, words })
    }

    fn sentences(&self) -> impl Iterator<Item = &[u32]> {
        self.stream.split_inclusive(|token| *token == BOUNDARY)
    }

    fn token_counts(&self) -> Vec<u64> {
        let mut counts = vec![0; self.spellings.len()];
        self.stream.iter().for_each(|token| counts[*token as usize] += 1);
        counts
    }

    /// Returns the text of a token, unless it is punctuation or the sentence boundary.
    fn word(&self, token: usize) -> Option<&str> {
        Some(tokens::text(&self.spellings[token]))
            .filter(|text| token != BOUNDARY as usize && tokens::is_word(text))
    }

    fn word_counts(&self, counts: &[u64]) -> FxHashMap<&str, u64> {
        let mut words = FxHashMap::default();
        for (token, count) in counts.iter().enumerate().filter(|(_, count)| **count > 0) {
            if let Some(word) = self.word(token) {
                *words.entry(word).or_default() += count;
            }
        }
        words
    }

    fn kept_tokens(&self) -> Vec<bool> {
        let mut ranked = Vec::from_iter(self.word_counts(&self.token_counts()));
        // Among equals the shorter word is likelier to be common, and no initial is favoured.
        ranked.sort_by_key(|&(word, count)| (Reverse(count), word.len(), word));
        ranked.retain(|(_, count)| *count >= self.training.min_count);
        let kept: FxHashMap<_, _> = ranked.into_iter().take(self.training.top).collect();
        let tokens = 0..self.spellings.len();
        tokens.map(|token| self.word(token).is_none_or(|word| kept.contains_key(word))).collect()
    }

    /// What stands for each token in the n-grams: its class, or itself.
    fn symbols(&self, counts: &[u64]) -> Vec<Text> {
        let tokens = 0..self.spellings.len();
        let classes: Vec<Option<String>> = match &self.training.classes {
            Classes::None => return self.spellings.clone(),
            Classes::Given(given) => {
                tokens.map(|token| given.get(self.word(token)?).cloned()).collect()
            }
            Classes::Found(classes) => {
                let mut words: Vec<usize> =
                    tokens.filter(|t| counts[*t] > 0 && self.word(*t).is_some()).collect();
                words.sort_by_key(|word| (Reverse(counts[*word]), &self.spellings[*word]));
                let found = cluster::exchange(&self.stream, counts, &words, *classes);
                found.into_iter().map(|class| Some((class? + 1).to_string())).collect()
            }
        };
        // Joined tokens get a class of their own, or spaces would come and go at random.
        let symbol = |(class, spelling): (Option<String>, &Text)| match class {
            Some(class) if tokens::is_joined(spelling) => format!("{{{class}}}+").into(),
            Some(class) => format!("{{{class}}}").into(),
            None => spelling.clone(),
        };
        classes.into_iter().zip(&self.spellings).map(symbol).collect()
    }

    fn ngrams(&self, symbols: &[Text]) -> BTreeMap<Vec<Text>, Counts> {
        let order = self.training.order;
        let mut counts: FxHashMap<Vec<&str>, u64> = FxHashMap::default();
        let mut padded = vec![START; order - 1];
        for sentence in self.sentences() {
            padded.truncate(order - 1);
            padded.extend(sentence.iter().map(|token| symbols[*token as usize].as_str()));
            for ngram in padded.windows(order) {
                match counts.get_mut(ngram) {
                    Some(count) => *count += 1,
                    None => drop(counts.insert(ngram.to_vec(), 1)),
                }
            }
        }
        let mut after: BTreeMap<_, Counts> = BTreeMap::new();
        for (ngram, count) in counts {
            let context = ngram[..order - 1].iter().map(Text::new).collect();
            after.entry(context).or_default().push((ngram[order - 1].into(), count));
        }
        after
    }
}
