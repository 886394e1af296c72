//! Models of text: training them, their file, and drawing from them.

mod cluster;
mod file;
mod machine;
mod tokens;
mod train;

use std::collections::BTreeMap;

pub use file::ModelError;
pub(crate) use machine::{Length, Machine};
pub use train::{Classes, Corpus, Trained, Training};

use crate::Text;

/// The longest n-gram.
pub const MAX_ORDER: usize = 8;
/// The most classes that training finds by itself.
pub const MAX_CLASSES: usize = 500;

/// The symbol that pads the context at the start of a sentence.
const START: &str = "<s>";
const END: &str = "</s>";

/// Symbols, each with how often it was seen. A symbol is a token as [`tokens`] spells it, a
/// class as `{name}`, or [`END`].
type Counts = Vec<(Text, u64)>;

/// A trained n-gram model. Every counted symbol leads to a context that has counts, and every class
/// has words.
#[derive(Debug, Default, PartialEq)]
pub struct Model {
    order: usize,
    classes: BTreeMap<Text, Counts>,
    /// What followed each run of `order - 1` symbols.
    after: BTreeMap<Vec<Text>, Counts>,
}

impl Model {
    pub fn has_classes(&self) -> bool {
        !self.classes.is_empty()
    }

    fn start(&self) -> Vec<Text> {
        vec![START.into(); self.order - 1]
    }
}

fn is_class(symbol: &str) -> bool {
    symbol.starts_with('{')
}

/// The context once `symbol` has followed `context`.
fn shifted(context: &[Text], symbol: &Text) -> Vec<Text> {
    context.iter().chain([symbol]).skip(1).cloned().collect()
}
