//! Word classes by the exchange algorithm.
//!
//! Words are dealt to the classes in order of frequency. Then each in turn moves to the class
//! that makes the corpus likeliest under a bigram model of classes, until none moves.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::tokens::BOUNDARY;

const PASSES: usize = 10;

/// The class of each token that is among `words`, which are in order of frequency.
pub fn exchange(
    stream: &[u32],
    counts: &[u64],
    words: &[usize],
    classes: usize,
) -> Vec<Option<usize>> {
    // Punctuation and the sentence boundary stay in one extra class, so that they still serve as
    // context.
    let mut class_of = vec![classes; counts.len()];
    words.iter().enumerate().for_each(|(rank, word)| class_of[*word] = rank % classes);
    let mut pairs: FxHashMap<(usize, usize), i64> = FxHashMap::default();
    for (first, second) in [BOUNDARY].iter().chain(stream).zip(stream) {
        *pairs.entry((*first as usize, *second as usize)).or_default() += 1;
    }
    let mut table =
        Table { pairs: vec![vec![0; classes + 1]; classes + 1], sizes: vec![0; classes + 1] };
    let mut followers = vec![Vec::new(); counts.len()];
    let mut leaders = followers.clone();
    for (&(first, second), &count) in &pairs {
        table.pairs[class_of[first]][class_of[second]] += count;
        table.sizes[class_of[first]] += count;
        if first != second {
            followers[first].push((second, count));
            leaders[second].push((first, count));
        }
    }
    for _ in 0..PASSES {
        let mut moved = false;
        for &word in words {
            let neighbours = Neighbours {
                followers: by_class(&followers[word], &class_of),
                leaders: by_class(&leaders[word], &class_of),
                doubled: pairs.get(&(word, word)).copied().unwrap_or(0),
                count: counts[word] as i64,
            };
            let old = class_of[word];
            table.add(&neighbours, old, -1);
            let gains = (0..classes).map(|class| (class, table.gain(&neighbours, class)));
            let stay = (old, table.gain(&neighbours, old));
            // The margin keeps rounding from moving a word between equally good classes.
            let (new, _) = gains.fold(stay, |a, b| if b.1 > a.1 + 1e-6 { b } else { a });
            table.add(&neighbours, new, 1);
            class_of[word] = new;
            moved |= new != old;
        }
        if !moved {
            break;
        }
    }
    class_of.into_iter().map(|class| (class < classes).then_some(class)).collect()
}

fn by_class(neighbours: &[(usize, i64)], class_of: &[usize]) -> BTreeMap<usize, i64> {
    let mut sums = BTreeMap::new();
    neighbours.iter().for_each(|(word, count)| *sums.entry(class_of[*word]).or_default() += count);
    sums
}

/// How often one word stands before and after each class, and after itself.
struct Neighbours {
    followers: BTreeMap<usize, i64>,
    leaders: BTreeMap<usize, i64>,
    doubled: i64,
    count: i64,
}

/// How often each class follows each other, and how often it occurs.
struct Table {
    pairs: Vec<Vec<i64>>,
    sizes: Vec<i64>,
}

impl Table {
    fn add(&mut self, word: &Neighbours, class: usize, sign: i64) {
        word.followers.iter().for_each(|(other, n)| self.pairs[class][*other] += sign * n);
        word.leaders.iter().for_each(|(other, n)| self.pairs[*other][class] += sign * n);
        self.pairs[class][class] += sign * word.doubled;
        self.sizes[class] += sign * word.count;
    }

    /// Returns how much the log-likelihood grows if the word joins `class`. Up to a constant, the
    /// log-likelihood is the sum of n ln n over pairs, minus twice that sum over sizes.
    fn gain(&self, word: &Neighbours, class: usize) -> f64 {
        let n_ln_n = |n: i64| n as f64 * (n.max(1) as f64).ln();
        let growth = |n: i64, by: i64| n_ln_n(n + by) - n_ln_n(n);
        let mut gain = -2.0 * growth(self.sizes[class], word.count);
        let mut within = word.doubled;
        let after = word.followers.iter().map(|(other, n)| (other, self.pairs[class][*other], n));
        let before = word.leaders.iter().map(|(other, n)| (other, self.pairs[*other][class], n));
        for (other, pairs, count) in after.chain(before) {
            if *other == class {
                within += count;
            } else {
                gain += growth(pairs, *count);
            }
        }
        gain + growth(self.pairs[class][class], within)
    }
}
